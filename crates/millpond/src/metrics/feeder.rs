//! Work that waits for a pool or a limiter somewhere else, such as durable jobs in their store.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use slab::Slab;

#[derive(Clone, Copy, Debug, Default)]
struct Report {
    waiting: usize,
    /// How long the oldest had waited when it was counted.
    oldest_wait: Duration,
}

/// The latest report of each [`Feeder`]. No other lock is taken under this one.
#[derive(Clone, Debug, Default)]
pub(crate) struct Feeders(Arc<Mutex<Slab<Report>>>);

/// All the reports together.
pub(crate) struct Fed {
    pub(crate) feeders: usize,
    pub(crate) waiting: usize,
    pub(crate) oldest_wait: Duration,
}

impl Feeders {
    pub(crate) fn add(&self) -> Feeder {
        Feeder { id: self.lock().insert(Report::default()), all: self.clone() }
    }

    pub(crate) fn total(&self) -> Fed {
        let reports = self.lock();
        let all = || reports.iter().map(|(_, report)| report);
        Fed {
            feeders: reports.len(),
            waiting: all().fold(0, |sum, report| sum.saturating_add(report.waiting)),
            oldest_wait: all().map(|report| report.oldest_wait).max().unwrap_or_default(),
        }
    }

    fn lock(&self) -> MutexGuard<'_, Slab<Report>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Reports work that waits outside, for as long as this lives. It changes only snapshots, and
/// what a limiter asks of a budget.
#[derive(Debug)]
pub struct Feeder {
    all: Feeders,
    id: usize,
}

impl Feeder {
    /// Replaces the last report.
    pub fn report(&self, waiting: usize, oldest_wait: Duration) {
        self.all.lock()[self.id] = Report { waiting, oldest_wait };
    }
}

impl Drop for Feeder {
    fn drop(&mut self) {
        self.all.lock().remove(self.id);
    }
}
