//! Real processes: this test binary again, running one function.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{self, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::{env, thread};

use super::PATIENCE;

const ARGUMENT: &str = "MILLPOND_TEST_CHILD";
/// Sets what a child says apart from what the test harness does.
const MARK: &str = "child> ";

/// It is killed when dropped, and exits by itself if this process dies.
pub(crate) struct Child {
    process: process::Child,
    lines: Receiver<String>,
}

impl Child {
    /// Runs the test `test`, in which [`argument`] gives `argument`.
    pub(crate) fn start(test: &str, argument: &str) -> Self {
        Self::start_with(test, argument, |_| {})
    }

    /// As `start`, after `prepare` has changed the command, as to give it another environment.
    pub(crate) fn start_with(
        test: &str,
        argument: &str,
        prepare: impl FnOnce(&mut Command),
    ) -> Self {
        let mut command = Command::new(env::current_exe().unwrap());
        prepare(&mut command);
        command.args([test, "--exact", "--include-ignored", "--nocapture"]).env(ARGUMENT, argument);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (output, (heard, lines)) = (process.stdout.take().unwrap(), mpsc::channel());
        thread::spawn(move || {
            let mut lines = BufReader::new(output).lines().map_while(Result::ok);
            lines.try_for_each(|line| match line.split_once(MARK) {
                Some((_, said)) => heard.send(said.to_owned()),
                None => Ok(()),
            })
        });
        Self { process, lines }
    }

    /// The next thing that it says, or `None` once it has died.
    pub(crate) fn hear(&self) -> Option<String> {
        match self.lines.recv_timeout(PATIENCE) {
            Err(mpsc::RecvTimeoutError::Timeout) => panic!("the child says nothing"),
            line => line.ok(),
        }
    }

    pub(crate) fn has_died(&mut self) -> bool {
        self.exit_status().is_some()
    }

    /// `None` while it runs.
    pub(crate) fn exit_status(&mut self) -> Option<ExitStatus> {
        self.process.try_wait().unwrap()
    }

    /// Sends SIGKILL, and gives its last words.
    pub(crate) fn kill(mut self) -> Vec<String> {
        self.process.kill().unwrap();
        self.lines.iter().collect()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}

/// `Some` in a child, which from then on exits when its parent does.
pub(crate) fn argument() -> Option<String> {
    let argument = env::var(ARGUMENT).ok()?;
    thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        process::exit(0);
    });
    Some(argument)
}

/// Tells the parent, in one write, so that a kill cannot cut the line.
pub(crate) fn say(line: &str) {
    let _ = io::stdout().write_all(format!("{MARK}{line}\n").as_bytes());
}

pub(crate) fn stay() -> ! {
    loop {
        thread::park();
    }
}
