//! Queues of durable jobs, which the registry watches and does not own.

mod admin;
mod stored;
mod watch;

use std::collections::BTreeMap;
use std::time::Duration;

use millpond::BoxError;
use serde::{Deserialize, Serialize};

pub use admin::{JobAdmin, JobAdminError};
pub use stored::{
    JobBulk, JobContent, JobFailure, JobKindTotals, JobProgress, JobQuery, JobSchedule, StoredJob,
    StoredJobState,
};
pub(crate) use watch::Watch;

/// A queue of durable jobs, for [`Registry::watch_jobs`](crate::Registry::watch_jobs).
///
/// With its `ops` feature, `millpond-store` implements this for its `Jobs`.
pub trait JobQueue: Send + Sync + 'static {
    /// The unfinished and dead jobs of each kind, now. A kind that has none may be left out,
    /// unless it is paused.
    ///
    /// It may block. The error's text goes to the admin API and the notifiers, so it must hold no
    /// password.
    fn read(&self) -> Result<BTreeMap<String, JobCounts>, BoxError>;

    /// Lets the admin API and the console list this queue's jobs and change them. Without it they
    /// show only the counts. It must not block.
    #[doc(hidden)]
    fn as_admin(&self) -> Option<&dyn JobAdmin> {
        None
    }
}

/// Jobs by state. Start from the default, and fill in what there is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct JobCounts {
    /// Due, and not yet claimed by a worker.
    pub waiting: u64,
    /// Not yet due: delayed, or waiting to be retried.
    pub scheduled: u64,
    /// Claimed by a worker.
    pub running: u64,
    /// Failed for good, and kept until somebody acts.
    pub dead: u64,
    /// How long the oldest waiting job, or slot of a schedule, has been due. It is zero with none.
    #[serde(rename = "oldest_wait_seconds", with = "crate::time::seconds")]
    #[cfg_attr(test, ts(type = "number"))]
    pub oldest_wait: Duration,
    /// Whether workers have been told to start none of them. In a sum, whether any kind is paused.
    #[serde(default)]
    pub paused: bool,
    /// Whether `oldest_wait` is that of a schedule's slot, which waits for the run before it.
    #[doc(hidden)]
    #[serde(skip)]
    #[cfg_attr(test, ts(skip))]
    pub is_slot_oldest: bool,
}

impl JobCounts {
    fn plus(self, other: Self) -> Self {
        Self {
            waiting: self.waiting.saturating_add(other.waiting),
            scheduled: self.scheduled.saturating_add(other.scheduled),
            running: self.running.saturating_add(other.running),
            dead: self.dead.saturating_add(other.dead),
            oldest_wait: self.oldest_wait.max(other.oldest_wait),
            paused: self.paused || other.paused,
            is_slot_oldest: if other.oldest_wait > self.oldest_wait {
                other.is_slot_oldest
            } else {
                self.is_slot_oldest
            },
        }
    }
}

/// A [`JobQueue`], as last read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct JobQueueStatus {
    /// Its name.
    pub name: String,
    /// Why there are no fresh figures. The counts are then zero, and there are no kinds.
    pub error: Option<String>,
    /// Of every kind together.
    #[serde(flatten)]
    pub counts: JobCounts,
    /// Each that has been seen, by name. Past 63, the rest are `other`.
    pub kinds: Vec<JobKindStatus>,
    /// The first 63 paused kinds by name, including any that are counted as `other`.
    #[serde(default)]
    pub paused_kinds: Vec<String>,
    /// Whether the admin API can list and change its jobs, as it can those of `millpond-store`.
    #[serde(default)]
    pub operable: bool,
}

/// The jobs of one kind in a queue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct JobKindStatus {
    /// Its name.
    pub kind: String,
    /// Its jobs.
    #[serde(flatten)]
    pub counts: JobCounts,
}
