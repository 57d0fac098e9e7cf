//! What a database must do for jobs. Every time is read from the database's own clock.
//!
//! ```text
//! scheduled ──due──▶ waiting ──claim──▶ running ──▶ succeeded | dead
//!     ▲                 ▲─hand back, rescue─┤
//!     └──────────────failure────────────────┘       any unfinished ──▶ cancelled
//! ```
//!
//! A crash spends an attempt of every job that the process held, the innocent too. So a rescued job
//! that has at most one attempt left is marked `alone`. A worker holds one such job at a time, and
//! only a job that is lost while `alone` dies of a lost lease.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use super::{JobFilter, JobId, JobStatus, KindStats, Progress};
use crate::Error;
use crate::reply::Reply;

/// The most rows that one exchange promotes, rescues, or prunes for one kind and state.
pub(super) const CHORE_BATCH: usize = 1000;

/// A job keeps this many of its latest errors. PostgreSQL's schema has its own copy.
#[cfg(feature = "sqlite")]
pub(super) const KEPT_ERRORS: usize = 20;

/// The error that a rescue records.
pub(super) const LEASE_ENDED: &str = "its lease ended: the worker crashed, froze or was cut off";

/// Methods that take a [`Reply`] never block. The others do, for a bounded time.
///
/// Text has been checked against `limits` and holds no NUL. No duration exceeds `limits::FOREVER`.
pub(super) trait Store: Debug + Send + Sync {
    /// Stores all of `rows` or none, and answers with their ids, in order, once they are on disk.
    ///
    /// A row whose kind and unique key match an unfinished job, or an earlier row, is not stored,
    /// and gets that job's id. Ids are never used twice.
    fn insert(&self, rows: Vec<Row>, reply: Reply<Vec<JobId>>);

    /// Does the parts of `exchange` in the order of its fields, or its updates beside the rest.
    fn exchange(&self, exchange: Arc<Exchange>, reply: Reply<Exchanged>);

    /// Says that there is a worker. From now on the store rings its `Wakers` when other
    /// connections may have added work. It may be called again.
    fn listen(&self);

    fn status(&self, id: JobId) -> Result<Option<JobStatus>, Error>;

    /// Highest id first.
    fn list(&self, filter: &JobFilter) -> Result<Vec<JobStatus>, Error>;

    /// Sorted by kind. The wait of a `waiting` job counts from when it was due. A `scheduled` job
    /// that is past due counts as `waiting`, here and in `status` and `list`.
    fn stats(&self, counting: Counting) -> Result<Vec<KindStats>, Error>;

    /// Makes an unfinished job `cancelled`. False if there is no such job.
    fn cancel(&self, id: JobId) -> Result<bool, Error>;

    /// Makes a `dead` or `cancelled` job `waiting`: due now, with no attempts or progress, not
    /// `alone`, and with its errors and token kept.
    fn retry(&self, id: JobId) -> Result<Retried, Error>;
}

/// A job to store: `scheduled` if it has a delay, else `waiting`.
#[derive(Clone, Debug)]
pub(super) struct Row {
    pub(super) kind: &'static str,
    pub(super) payload: String,
    pub(super) delay: Duration,
    pub(super) priority: i32,
    pub(super) unique_key: Option<String>,
    pub(super) trace: Option<String>,
    /// It failed once in memory: it is stored with one attempt spent, and this error.
    pub(super) error: Option<String>,
    /// It is stored as `dead`. Such a row has no unique key.
    pub(super) dead: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Counting {
    Everything,
    /// Leaves `succeeded` and `cancelled` at 0, and does not read those rows.
    Backlog,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Retried {
    Yes,
    /// It is missing, or neither dead nor cancelled.
    No,
    /// This unfinished job has its unique key.
    KeyTakenBy(JobId),
}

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
    /// Records the error and clears `alone`. To `scheduled` for `retry_in` from now, or `dead`.
    Failed { error: String, retry_in: Option<Duration> },
    /// To `waiting`, with the attempt given back, and its due time and `alone` kept.
    HandedBack,
}

/// A write under a lease.
#[derive(Clone, Debug)]
pub(super) struct Update {
    pub(super) lease: Lease,
    /// Replaces the stored progress, if it is `Some`.
    pub(super) progress: Option<Progress>,
    /// `None` renews the lease.
    pub(super) outcome: Option<Outcome>,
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
    /// The kinds that it claims and prunes.
    pub(super) kinds: Arc<[Kind]>,
    /// How long a claim or a renewal lasts.
    pub(super) lease: Duration,
    /// No lease appears twice.
    pub(super) updates: Vec<Update>,
    /// Finished jobs are not kept, so one that has succeeded may be deleted at once.
    pub(super) forgets: bool,
    /// Prunes, and rescues `running` jobs of any kind whose lease has ended: each gets the error
    /// [`LEASE_ENDED`], and is `dead` if it was `alone`. Otherwise it is `waiting`, with its due
    /// time kept, and `alone` if `attempts + 1 >= max_attempts`.
    pub(super) chores: Option<Retention>,
    /// If above 0, first makes `scheduled` jobs of any kind that are due `waiting`. Then claims at
    /// most this many, by highest priority, earliest due time and lowest id. A claim adds one to
    /// the job's attempts and token, clears its progress, and stamps it with `max_attempts`.
    pub(super) claim: usize,
    /// Whether one of those may be a job that is `alone`, which then goes first.
    pub(super) claim_alone: bool,
}

#[derive(Debug, Default)]
pub(super) struct Exchanged {
    /// The updates that did not apply.
    pub(super) lost: Vec<Lease>,
    /// Whether a chore filled its batch.
    pub(super) more_chores: bool,
    /// In the order in which they should start.
    pub(super) claimed: Vec<Claimed>,
    /// The time until the first `scheduled` job of any kind is due.
    pub(super) next_due: Option<Duration>,
}

#[derive(Debug)]
pub(super) struct Claimed {
    pub(super) lease: Lease,
    /// An index into [`Exchange::kinds`].
    pub(super) kind: usize,
    pub(super) payload: String,
    pub(super) trace: Option<String>,
    pub(super) priority: i32,
    /// Counts from 1.
    pub(super) attempt: u32,
    pub(super) alone: bool,
}
