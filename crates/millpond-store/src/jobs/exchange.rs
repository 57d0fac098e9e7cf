//! What a worker and its store say to each other.
//!
//! # Lost leases
//!
//! A claim adds one to a job's attempts at once, and leaves it marked as not started. Any worker
//! *rescues* a job whose lease has ended:
//!
//! | The job | Becomes |
//! |---|---|
//! | Had not started | `waiting`, with the attempt given back. It counts as having had one crash. |
//! | Was on its last attempt | `dead` |
//! | Had a crash before, or has one attempt left | A *suspect*, `scheduled` in 2^crashes seconds, up to 2¹¹ |
//! | Any other | `waiting` |
//!
//! The last three add a crash and the error [`LEASE_ENDED`]. A crash takes every job in the process,
//! so one says little about a job. A suspect runs with no other job beside it, which shields the
//! others from it, and it from them. An ordinary failure clears a job's crashes.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use super::{JobId, JobState, Progress};
use crate::Error;

/// The most rows that one exchange promotes, rescues, or prunes for one kind and state.
pub(super) const CHORE_BATCH: usize = 1000;

/// The error that a rescue records.
pub(super) const LEASE_ENDED: &str = "its lease ended: the worker crashed, froze or was cut off";

/// One claim of one job. A write under it applies only while the job is `running` with this token.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Lease {
    pub(super) id: JobId,
    pub(super) token: i64,
}

/// How an attempt ended.
#[derive(Clone, Debug)]
pub(super) enum Outcome {
    /// To `succeeded`, with this JSON as its result.
    Succeeded(String),
    /// Records the error. To `scheduled` for `retry_in` from now, or `dead`.
    Failed { error: String, retry_in: Option<Duration> },
    /// To `waiting`, with the attempt given back, and its due time and crashes kept.
    HandedBack,
}

impl Outcome {
    /// The size of its text.
    pub(super) fn bytes(&self) -> usize {
        match self {
            Self::Succeeded(text) | Self::Failed { error: text, .. } => text.len(),
            Self::HandedBack => 0,
        }
    }
}

/// A write under a lease.
#[derive(Clone, Debug)]
pub(super) struct Update {
    pub(super) lease: Lease,
    /// Replaces the stored progress, if it is `Some`.
    pub(super) progress: Option<Progress>,
    /// Whether its handler has begun, or is about to.
    pub(super) has_started: bool,
    /// `None` renews the lease.
    pub(super) outcome: Option<Arc<Outcome>>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Kind {
    pub(super) name: &'static str,
    pub(super) max_attempts: u32,
}

/// How long after finishing a job is deleted.
#[derive(Clone, Copy, Debug)]
pub(super) struct Retention {
    /// For `succeeded` and `cancelled`.
    pub(super) finished: Duration,
    pub(super) dead: Option<Duration>,
}

/// All that a worker has to say and to ask at one time.
#[derive(Debug)]
pub(super) struct Exchange {
    /// The kinds that it handles.
    pub(super) kinds: Arc<[Kind]>,
    /// How long a claim or a renewal lasts.
    pub(super) lease: Duration,
    /// No lease appears twice.
    pub(super) updates: Vec<Update>,
    /// Finished jobs are not kept, so one that has succeeded may be deleted at once.
    pub(super) forgets: bool,
    pub(super) chores: Option<Chores>,
    pub(super) claim: Option<Claim>,
}

/// Prunes finished jobs of the worker's kinds, and rescues jobs of any kind.
#[derive(Clone, Copy, Debug)]
pub(super) struct Chores {
    pub(super) retention: Retention,
    /// Nothing is rescued once this has passed. Whatever held this exchange up has held up other
    /// workers' renewals too.
    pub(super) rescue_before: Instant,
}

/// First makes `scheduled` jobs of any kind that are due `waiting`. If there are too many for one
/// batch it claims nothing, since the most urgent may be among the rest.
///
/// Then it takes jobs of kinds that are not paused, by highest priority, earliest due time and lowest
/// id. Each gets a higher token and the worker's `max_attempts`, and loses its progress.
#[derive(Clone, Debug)]
pub(super) struct Claim {
    /// Indexes into [`Exchange::kinds`].
    pub(super) kinds: Vec<usize>,
    /// The most jobs.
    pub(super) jobs: usize,
    /// It takes no further job once their payloads have this many bytes.
    pub(super) bytes: usize,
    /// Whether it takes a suspect, if one is waiting. It then takes nothing else.
    pub(super) takes_suspect: bool,
}

impl Claim {
    /// Whether taking these jobs has brought it to one of its limits.
    pub(super) fn is_filled_by(&self, claimed: &[Claimed]) -> bool {
        claimed.len() >= self.jobs
            || claimed.iter().any(|job| job.is_suspect)
            || claimed.iter().map(|job| job.payload.len()).sum::<usize>() >= self.bytes
    }
}

#[derive(Debug, Default)]
pub(super) struct Exchanged {
    /// The updates that did not apply.
    pub(super) lost: Vec<Lease>,
    pub(super) rescued: Vec<Rescued>,
    /// Whether a chore filled its batch.
    pub(super) more_chores: bool,
    /// In the order in which they should start.
    pub(super) claimed: Vec<Claimed>,
    /// Jobs that were claimed, and whose payloads then did not arrive.
    pub(super) unread: Vec<Lease>,
    /// Whether the claim stopped at one of its limits, so that more jobs may be waiting.
    pub(super) more_jobs: bool,
    /// Why the claim was cut short by a failure, though the rest of the exchange was done.
    pub(super) claim_error: Option<Error>,
    /// The time until the first `scheduled` job of any kind is due.
    pub(super) next_due: Option<Duration>,
    /// Indexes into [`Exchange::kinds`].
    pub(super) paused: Vec<usize>,
}

/// A job whose lease had ended, and what it has become.
#[derive(Debug)]
pub(super) struct Rescued {
    pub(super) id: JobId,
    /// `scheduled` is a suspect.
    pub(super) state: JobState,
}

#[derive(Debug)]
pub(super) struct Claimed {
    pub(super) lease: Lease,
    /// An index into [`Exchange::kinds`].
    pub(super) kind: usize,
    pub(super) payload: String,
    pub(super) trace: Option<String>,
    pub(super) slot: Option<SystemTime>,
    pub(super) priority: i32,
    /// Counts from 1.
    pub(super) attempt: u32,
    pub(super) has_crashed: bool,
    pub(super) is_suspect: bool,
}
