//! Closes every pool, in order, under one deadline.

use std::time::{Duration, Instant};

use millpond::{Pool, ShutdownReport};

use crate::{Error, ErrorKind};

/// What [`Registry::close`](crate::Registry::close) left behind.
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

/// Closes `in_order` one after another, and then whatever else is among `all`.
pub(super) fn close_pools(
    in_order: &[Pool],
    all: &[Pool],
    grace: Duration,
    force: Duration,
) -> Result<CloseReport, Error> {
    let start = Instant::now();
    let grace_left = || grace.saturating_sub(start.elapsed());
    for pool in in_order {
        pool.shutdown();
        pool.terminated().wait_timeout(grace_left());
    }

    let mut closing: Vec<(&Pool, _)> = Vec::new();
    for pool in in_order.iter().chain(all) {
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
