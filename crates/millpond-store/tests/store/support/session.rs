//! A connection that stays open, so that a test can be in the middle of a transaction.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use super::postgres::program;

/// Dropping it rolls back what it has not committed.
pub(crate) struct Session(Child);

impl Session {
    pub(crate) fn open(url: &str) -> Self {
        let mut psql = Command::new(program("psql"));
        psql.args(["-XqAt", "-v", "ON_ERROR_STOP=1", url]);
        Self(psql.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap())
    }

    /// Gives the rows of the statements, one a line.
    #[track_caller]
    pub(crate) fn run(&mut self, statements: &str) -> String {
        writeln!(self.0.stdin.as_mut().unwrap(), "{statements}; SELECT 'end';").unwrap();
        let mut rows = Vec::new();
        for line in BufReader::new(self.0.stdout.as_mut().unwrap()).lines() {
            match line.unwrap() {
                end if end == "end" => return rows.join("\n"),
                row => rows.push(row),
            }
        }
        panic!("{statements} failed");
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        drop(self.0.stdin.take());
        let _ = self.0.wait();
    }
}
