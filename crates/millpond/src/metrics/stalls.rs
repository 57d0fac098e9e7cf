//! How long a pool's tasks have waited on each limiter.

use std::time::Duration;

use super::kinds::MAX_KINDS;
use crate::time::{Nanos, total};

#[derive(Debug, Default)]
pub(crate) struct Stalls(Vec<Row>);

#[derive(Debug)]
struct Row {
    limiter: String,
    waiting: u64,
    /// The end of each finished wait, less the start of every wait.
    balance: i128,
}

impl Stalls {
    /// Notes that a wait began, and gives the row to pass to [`end`](Self::end).
    pub(crate) fn begin(&mut self, limiter: &str, now: Nanos) -> usize {
        let find = |name: &str| self.0.iter().position(|row| row.limiter == name);
        let has_row = self.0.len() < MAX_KINDS - 1 || find(limiter).is_some();
        let name = if has_row { limiter } else { "other" };
        let index = find(name).unwrap_or_else(|| {
            self.0.push(Row { limiter: name.to_owned(), waiting: 0, balance: 0 });
            self.0.len() - 1
        });
        self.0[index].waiting += 1;
        self.0[index].balance -= i128::from(now);
        index
    }

    pub(crate) fn end(&mut self, row: usize, now: Nanos) {
        self.0[row].waiting -= 1;
        self.0[row].balance += i128::from(now);
    }

    pub(crate) fn read(&self, now: Nanos) -> Vec<(String, Duration)> {
        let waited = |row: &Row| row.balance + i128::from(row.waiting) * i128::from(now);
        let rows =
            self.0.iter().map(|row| (row.limiter.clone(), waited(row).max(0).unsigned_abs()));
        let mut rows: Vec<_> = rows.map(|(name, nanos)| (name, total(nanos))).collect();
        rows.sort();
        rows
    }
}
