//! The plain data that a [`JobAdmin`](super::JobAdmin) takes and gives, as the admin API shows it.

use std::fmt;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::JobCounts;

/// Where a [`StoredJob`] is in its life. As text and as JSON it is its name in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum StoredJobState {
    /// Not yet due: delayed, or waiting to be retried.
    Scheduled,
    /// Due, and not yet claimed by a worker.
    Waiting,
    /// Claimed by a worker.
    Running,
    /// Its handler finished without an error.
    Succeeded,
    /// Failed for good.
    Dead,
    /// Cancelled before it finished.
    Cancelled,
}

impl fmt::Display for StoredJobState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Selects the jobs that meet all of its conditions.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct JobQuery {
    /// Only jobs in this state.
    pub state: Option<StoredJobState>,
    /// Only jobs of this kind.
    pub kind: Option<String>,
    /// Only jobs with a lower id.
    pub before: Option<i64>,
}

/// One job in a queue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct StoredJob {
    /// Its id. It is below 2⁵³, so that JavaScript reads it exactly.
    pub id: i64,
    /// Its kind.
    pub kind: String,
    /// Where it is in its life.
    pub state: StoredJobState,
    /// Higher starts first.
    pub priority: i32,
    /// Attempts spent, a running one included.
    pub attempts: u32,
    /// Attempts allowed, once that is known.
    pub max_attempts: Option<u32>,
    /// When it was stored.
    #[serde(with = "crate::time")]
    #[cfg_attr(test, ts(type = "string"))]
    pub created: SystemTime,
    /// When its latest or next attempt is due.
    #[serde(with = "crate::time")]
    #[cfg_attr(test, ts(type = "string"))]
    pub due: SystemTime,
    /// When it finished.
    #[serde(with = "crate::time::optional")]
    #[cfg_attr(test, ts(type = "string | null"))]
    pub finished: Option<SystemTime>,
    /// The time that it is for, if a schedule enqueued it.
    #[serde(with = "crate::time::optional")]
    #[cfg_attr(test, ts(type = "string | null"))]
    pub slot: Option<SystemTime>,
    /// Whether it was running when processes crashed, and so runs with no other job beside it.
    pub suspect: bool,
    /// What its latest attempt reported.
    pub progress: Option<JobProgress>,
    /// Everything that may be private. The admin API gives it only to a caller who has the token.
    pub content: Option<JobContent>,
}

impl StoredJob {
    /// A job that was due when it was created, and has not been attempted. Fill in the rest.
    pub fn new(
        id: i64,
        kind: impl Into<String>,
        state: StoredJobState,
        created: SystemTime,
    ) -> Self {
        Self {
            id,
            kind: kind.into(),
            state,
            priority: 0,
            attempts: 0,
            max_attempts: None,
            created,
            due: created,
            finished: None,
            slot: None,
            suspect: false,
            progress: None,
            content: None,
        }
    }
}

/// How far an attempt has come, in units of the handler's choice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct JobProgress {
    /// Units done.
    pub done: u64,
    /// Units in all.
    pub total: u64,
}

impl JobProgress {
    /// `done` of `total`.
    pub fn new(done: u64, total: u64) -> Self {
        Self { done, total }
    }
}

/// The parts of a [`StoredJob`] that may be private. `Debug` leaves them all out.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct JobContent {
    /// Its payload, as JSON text. A list leaves it out.
    pub payload: Option<String>,
    /// What its handler returned, as JSON text. A list leaves it out.
    pub result: Option<String>,
    /// Its failed attempts, oldest first. A list has only the start of the last.
    pub errors: Vec<JobFailure>,
    /// Its unique key.
    pub unique_key: Option<String>,
    /// Its trace context.
    pub trace: Option<String>,
}

impl fmt::Debug for JobContent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JobContent").finish_non_exhaustive()
    }
}

/// One failed attempt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct JobFailure {
    /// The attempt's number, from 1.
    pub attempt: u32,
    /// When it failed.
    #[serde(with = "crate::time")]
    #[cfg_attr(test, ts(type = "string"))]
    pub time: SystemTime,
    /// Why it failed.
    pub message: String,
}

impl JobFailure {
    /// Attempt number `attempt` failed at `time` with `message`.
    pub fn new(attempt: u32, time: SystemTime, message: impl Into<String>) -> Self {
        Self { attempt, time, message: message.into() }
    }
}

/// The jobs of one kind in every state. Start from the default, and fill in what there is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct JobKindTotals {
    /// Its name.
    pub kind: String,
    /// Its unfinished and dead jobs.
    #[serde(flatten)]
    pub counts: JobCounts,
    /// Succeeded, and not yet pruned.
    pub succeeded: u64,
    /// Cancelled, and not yet pruned.
    pub cancelled: u64,
}

/// A schedule that enqueues jobs. Start from the default, and fill in what there is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct JobSchedule {
    /// Its name.
    pub name: String,
    /// The kind of its jobs.
    pub kind: String,
    /// Its cron expression.
    pub expression: String,
    /// The time zone of that expression.
    pub zone: String,
    /// The time of its last run.
    #[serde(with = "crate::time::optional")]
    #[cfg_attr(test, ts(type = "string | null"))]
    pub last_run: Option<SystemTime>,
    /// The job of that run.
    pub last_job: Option<i64>,
    /// That job's state, until it is pruned.
    pub last_state: Option<StoredJobState>,
    /// The time of its next run. It is in the past while that run is held up.
    #[serde(with = "crate::time::optional")]
    #[cfg_attr(test, ts(type = "string | null"))]
    pub next_run: Option<SystemTime>,
    /// Whether some worker has had it within the last few minutes.
    pub active: bool,
}

/// How a change to many jobs went. Start from the default, and fill in what there is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct JobBulk {
    /// Jobs that matched at the start.
    pub total: u64,
    /// Jobs that were changed.
    pub done: u64,
    /// Jobs that were left, because their state had changed or another job had their unique key.
    pub skipped: u64,
}
