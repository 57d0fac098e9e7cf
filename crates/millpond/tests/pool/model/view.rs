//! What the model predicts and the rig observes.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use millpond::{ErrorKind, State};

/// `Ok`, or why not.
pub(super) type Outcome = Result<(), ErrorKind>;

/// Everything that can be seen of a pool at rest.
#[derive(Debug, PartialEq)]
pub(super) struct View {
    /// What the last call returned.
    pub(super) reply: Reply,
    pub(super) state: State,
    pub(super) threads: usize,
    pub(super) largest_threads: usize,
    pub(super) busy_threads: usize,
    pub(super) queued: usize,
    pub(super) queued_bytes: usize,
    pub(super) oldest_wait: Duration,
    pub(super) scheduled: usize,
    pub(super) lingering: usize,
    pub(super) reserved: usize,
    pub(super) waiters: usize,
    /// The tasks whose closure is on a thread.
    pub(super) on_threads: Vec<usize>,
    /// The outcome of each settled task, as its observer was told.
    pub(super) outcomes: BTreeMap<usize, Outcome>,
    /// The tasks that found themselves signalled when they were told to end.
    pub(super) signalled: BTreeSet<usize>,
    /// Closures that have not been dropped.
    pub(super) closures: usize,
    pub(super) counts: Counts,
}

/// The result of a step's call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Reply {
    Done,
    Refused(ErrorKind),
    /// Threads started, tasks returned, or handles cancelled.
    Count(usize),
}

/// The ledger's outcomes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Counts {
    pub(super) succeeded: u64,
    pub(super) failed: u64,
    pub(super) panicked: u64,
    pub(super) cancelled: u64,
    pub(super) expired: u64,
    pub(super) timed_out: u64,
    pub(super) discarded: u64,
    pub(super) rejected: u64,
    pub(super) abandoned: u64,
    pub(super) ran_in_caller: u64,
}

impl Counts {
    pub(super) fn add(&mut self, outcome: Outcome) {
        *match outcome {
            Ok(()) => &mut self.succeeded,
            Err(ErrorKind::Failed) => &mut self.failed,
            Err(ErrorKind::Panicked) => &mut self.panicked,
            Err(ErrorKind::Cancelled) => &mut self.cancelled,
            Err(ErrorKind::Expired) => &mut self.expired,
            Err(ErrorKind::TimedOut) => &mut self.timed_out,
            Err(ErrorKind::Discarded) => &mut self.discarded,
            Err(ErrorKind::Full | ErrorKind::ShutDown) => &mut self.rejected,
            Err(ErrorKind::Abandoned) => &mut self.abandoned,
            Err(other) => panic!("the model has no {other:?}"),
        } += 1;
    }
}
