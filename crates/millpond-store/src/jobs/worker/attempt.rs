//! What a handler knows of the attempt that it is in.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use crate::jobs::exchange::{Claimed, Lease};
use crate::jobs::{JobId, Progress};
use crate::lock::Lock;

/// One run of one job. Clones are the same attempt. The default is a first attempt in memory, for
/// testing a handler.
///
/// A cancel, a lost lease, a timeout and a shutdown all show through [`millpond::current`]. For an
/// async handler, they drop its future.
#[derive(Clone, Debug)]
pub struct Attempt {
    facts: Arc<Facts>,
}

#[derive(Debug, Default)]
struct Facts {
    lease: Option<Lease>,
    number: u32,
    trace: Option<String>,
    slot: Option<SystemTime>,
    progress: Lock<Option<Progress>>,
    is_overloaded: AtomicBool,
}

impl Attempt {
    pub(super) fn of_claim(job: &Claimed) -> Self {
        let (lease, trace) = (Some(job.lease), job.trace.clone());
        let facts = Facts { lease, number: job.attempt, trace, slot: job.slot, ..Facts::default() };
        Self { facts: Arc::new(facts) }
    }

    pub(super) fn in_memory(trace: Option<String>) -> Self {
        Self { facts: Arc::new(Facts { number: 1, trace, ..Facts::default() }) }
    }

    /// The job's id, which no other job of this store has had or will have. A job that
    /// [`spill`](super::Worker::spill) runs in memory has none.
    pub fn id(&self) -> Option<JobId> {
        self.facts.lease.map(|lease| lease.id)
    }

    /// Which attempt this is, from 1.
    pub fn number(&self) -> u32 {
        self.facts.number
    }

    /// A number that grows with every claim of this job, and is 0 in memory. Keep it with what you
    /// write elsewhere, and refuse writes with a lower one, to shut out an attempt that froze.
    ///
    /// Tokens and ids need 64 bits. Neither is given twice, even after a failover or a restored
    /// backup, as long as the new server's clock is right.
    pub fn token(&self) -> i64 {
        self.facts.lease.map_or(0, |lease| lease.token)
    }

    /// The trace context that the job was enqueued with.
    pub fn trace(&self) -> Option<&str> {
        self.facts.trace.as_deref()
    }

    /// The time that the job is for, if a [schedule](super::WorkerBuilder::schedule) enqueued it. It
    /// is the same however late or often the job runs.
    pub fn slot(&self) -> Option<SystemTime> {
        self.facts.slot
    }

    /// Says how far it has come. It does not wait: the latest value is stored at the next poll.
    pub fn progress(&self, done: u64, total: u64) {
        *self.facts.progress.lock() = Some(Progress { done, total });
    }

    /// Says that the job's dependency has answered "too many". The adaptive pool or limiter that the
    /// job runs under takes that as it does [`current::report_overload`](millpond::current::report_overload).
    pub fn report_overload(&self) {
        self.facts.is_overloaded.store(true, Ordering::Relaxed);
    }

    pub(super) fn is_overloaded(&self) -> bool {
        self.facts.is_overloaded.load(Ordering::Relaxed)
    }

    pub(super) fn latest_progress(&self) -> Option<Progress> {
        *self.facts.progress.lock()
    }

    pub(super) fn lease(&self) -> Option<Lease> {
        self.facts.lease
    }
}

impl Default for Attempt {
    fn default() -> Self {
        Self::in_memory(None)
    }
}
