//! Closes every pool, in order, under one deadline.

use std::time::{Duration, Instant};

use millpond::{Pool, ShutdownReport};

use super::Registry;
use crate::{Error, ErrorKind};

/// What [`Registry::close`] left behind.
#[derive(Debug)]
#[non_exhaustive]
pub struct CloseReport {
    /// Each pool's name and report, in the order that they were closed.
    pub pools: Vec<(String, ShutdownReport)>,
}

impl CloseReport {
    /// Whether every pool finished all the work that it had accepted, and its threads are gone.
    pub fn is_clean(&self) -> bool {
        self.pools.iter().all(|(_, left)| left.is_clean())
    }
}

impl Registry {
    /// Closes the pools in `order`, each once the one before has ended, and then the rest together.
    ///
    /// A pool goes on taking tasks until its turn, so name first those that feed the others. When
    /// `grace` is over, every pool that is left is stopped, and the report comes at most `force`
    /// later. An unknown name is an error, and closes nothing.
    ///
    /// It blocks. Call it from async code with `spawn_blocking`, and never from one of these pools.
    pub fn close(
        &self,
        order: &[&str],
        grace: Duration,
        force: Duration,
    ) -> Result<CloseReport, Error> {
        let start = Instant::now();
        let grace_left = || grace.saturating_sub(start.elapsed());
        let mut pools = order.iter().map(|name| self.pool(name)).collect::<Result<Vec<_>, _>>()?;
        for pool in &pools {
            pool.shutdown();
            pool.terminated().wait_timeout(grace_left());
        }
        pools.extend(self.entries().iter().filter_map(|entry| entry.subject.pool().cloned()));

        let mut closing: Vec<(&Pool, _)> = Vec::new();
        for pool in &pools {
            if closing.iter().all(|(other, _)| other.name() != pool.name()) {
                closing.push((pool, pool.close(grace_left(), force)));
            }
        }
        let reports = closing.into_iter().map(|(pool, report)| match report.join() {
            Ok(report) => Ok((pool.name().to_owned(), report)),
            Err(error) => Err(Error::new(ErrorKind::Invalid, error.to_string())),
        });
        Ok(CloseReport { pools: reports.collect::<Result<_, _>>()? })
    }
}
