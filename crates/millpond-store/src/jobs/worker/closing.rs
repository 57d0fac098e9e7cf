//! The deadlines of a worker's end, and what it leaves behind.

use std::time::{Duration, Instant};

use crate::jobs::limits::FOREVER;

/// How long a worker with nothing left running waits for the store.
pub(super) const LAST_WORDS: Duration = Duration::from_secs(5);

/// How long it goes on trying after it has reported.
pub(super) const LINGER: Duration = Duration::from_secs(3600);

/// What [`Worker::close`](super::Worker::close) did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct WorkerReport {
    /// Jobs that closing gave to the store, with no attempt spent.
    pub handed_back: usize,
    /// Jobs that ignored the signal. Claimed ones keep their leases, and spilled ones are stored.
    pub still_running: usize,
    /// Outcomes that the store did not take in time. The worker keeps trying for an hour, and if the
    /// process ends first, those jobs run again.
    pub unrecorded: usize,
    /// Jobs of [`spill`](super::Worker::spill) that the store did not take in time. If the process
    /// ends first, they are lost.
    pub unstored: usize,
    /// Jobs that were cancelled or given to another worker while this one held them, in all its life.
    pub lost_leases: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Deadlines {
    pub(super) signal: Instant,
    pub(super) give_up: Instant,
}

impl Deadlines {
    pub(super) fn from_now(grace: Duration, force: Duration) -> Self {
        let signal = Instant::now() + grace.min(FOREVER);
        Self { signal, give_up: signal + force.min(FOREVER) }
    }

    pub(super) fn never() -> Self {
        Self::from_now(FOREVER, FOREVER)
    }

    pub(super) fn signal_now() -> Self {
        Self::from_now(Duration::ZERO, FOREVER)
    }

    pub(super) fn or_sooner(self, other: Option<Self>) -> Self {
        let other = other.unwrap_or(self);
        Self { signal: self.signal.min(other.signal), give_up: self.give_up.min(other.give_up) }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Stage {
    Open,
    /// Running jobs may finish.
    Grace(Deadlines),
    /// They have been signalled.
    Force(Deadlines),
    /// The store has until then to take the outcomes.
    Flush(Instant),
    /// The worker has reported, and the process goes on. It renews the leases of the jobs that ignored
    /// their signal, and until then it offers the store what that has not taken.
    Linger(Instant),
}

impl Stage {
    pub(super) fn is_open(self) -> bool {
        matches!(self, Self::Open)
    }

    pub(super) fn deadline(self) -> Option<Instant> {
        match self {
            Self::Open | Self::Linger(_) => None,
            Self::Grace(deadlines) => Some(deadlines.signal),
            Self::Force(deadlines) => Some(deadlines.give_up),
            Self::Flush(until) => Some(until),
        }
    }

    /// A second close may bring the deadlines forward.
    pub(super) fn closed_by(self, deadlines: Deadlines) -> Self {
        match self {
            Self::Open => Self::Grace(deadlines),
            Self::Grace(old) => Self::Grace(old.or_sooner(Some(deadlines))),
            Self::Force(old) => Self::Force(old.or_sooner(Some(deadlines))),
            Self::Flush(_) | Self::Linger(_) => self,
        }
    }
}
