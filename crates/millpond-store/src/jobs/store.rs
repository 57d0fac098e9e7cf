//! What a database must do for jobs. Every time is read from the database's own clock.
//!
//! ```text
//! scheduled ──due──▶ waiting ──claim──▶ running ──▶ succeeded | dead
//!     ▲                 ▲─hand back, rescue─┤
//!     └──────────failure, rescue────────────┘       any unfinished ──▶ cancelled
//! ```
//!
//! A failover, or a restored backup, takes a store back in time, while workers and other systems
//! remember what it has forgotten. So ids and tokens come from the clock, and not from counters
//! alone: whatever is handed out afterwards is above all that was handed out before.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::exchange::{Exchange, Exchanged};
use super::{Enqueued, JobFilter, JobId, JobState, JobStatus, KindStats};
use crate::Error;
use crate::reply::Reply;

/// Methods that take a [`Reply`] never block. The others do, for a bounded time.
///
/// Text has been checked against `limits` and holds no NUL. No duration exceeds `limits::FOREVER`.
pub(super) trait Store: Debug + Send + Sync {
    /// Stores all of `rows` or none, and answers for each, in order, once they are on disk.
    ///
    /// A row whose kind and unique key match an unfinished job, or an earlier row, is not stored,
    /// and gets that job's id. A batch that an earlier call with the same `receipt` has stored is
    /// not stored again, and its answer is empty.
    fn insert(&self, rows: Vec<Row>, receipt: Option<Receipt>, reply: Reply<Vec<Enqueued>>);

    /// Does the parts of `exchange` in the order of its fields, or its updates beside the rest.
    fn exchange(&self, exchange: Arc<Exchange>, reply: Reply<Exchanged>);

    /// Says that there is a worker. From now on the store wakes its `Wakers` when other
    /// connections may have added work. It may be called again.
    fn listen(&self);

    fn status(&self, id: JobId) -> Result<Option<JobStatus>, Error>;

    /// Highest id first.
    fn list(&self, filter: &JobFilter) -> Result<Vec<JobStatus>, Error>;

    /// Of every job that matches, whatever the filter's limit, lowest first.
    fn ids(&self, filter: &JobFilter) -> Result<Vec<JobId>, Error>;

    /// Sorted by kind. The wait of a `waiting` job counts from when it was due. A `scheduled` job
    /// that is past due counts as `waiting`, here and in every other read.
    fn stats(&self, counting: Counting) -> Result<Vec<KindStats>, Error>;

    /// Applies `change` to those of `ids` that allow it, in one commit, and counts them.
    fn change(&self, change: Change, ids: &[JobId]) -> Result<u64, Error>;

    /// The other, unfinished job that has this job's unique key.
    fn key_holder(&self, id: JobId) -> Result<Option<JobId>, Error>;

    fn set_paused(&self, kind: &str, is_paused: bool) -> Result<(), Error>;

    /// The database's time, and every schedule by name.
    fn schedules(&self) -> Result<(SystemTime, Vec<StoredSchedule>), Error>;

    /// True if it applied.
    fn write_schedule(&self, name: &str, write: ScheduleWrite) -> Result<bool, Error>;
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

impl Row {
    /// About what it costs in memory while it waits.
    pub(super) fn weight(&self) -> usize {
        let texts = [&self.unique_key, &self.trace, &self.error];
        512 + self.payload.len() + texts.into_iter().flatten().map(String::len).sum::<usize>()
    }
}

/// Names a batch that is sent until it is acknowledged, though it may have been stored already.
#[derive(Clone, Copy, Debug)]
pub(super) struct Receipt {
    /// A random number.
    pub(super) sender: i64,
    /// It counts the sender's batches, from 1.
    pub(super) batch: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Counting {
    Everything,
    /// Leaves `succeeded` and `cancelled` at 0, and does not read those rows.
    Backlog,
}

/// What an operator does to jobs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Change {
    /// Makes an unfinished job `cancelled`.
    Cancel,
    /// Makes a `dead` or `cancelled` job `waiting`, unless an unfinished job has its unique key. It
    /// is due now, with no attempts, progress or crashes, and keeps its errors and token.
    Retry,
    /// Makes a `scheduled` job `waiting`, and due no later than now.
    RunNow,
    /// Deletes a job that is not `running`, if it is in this state or none is given.
    Delete(Option<JobState>),
}

/// What a schedule enqueues, and when.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Definition {
    pub(super) kind: String,
    pub(super) expression: String,
    pub(super) zone: String,
}

#[derive(Clone, Debug)]
pub(super) struct StoredSchedule {
    pub(super) name: String,
    pub(super) definition: Definition,
    /// Every slot up to this time has been enqueued or passed over.
    pub(super) handled_until: SystemTime,
    /// When a worker last said that it has this definition.
    pub(super) seen: SystemTime,
    pub(super) last_slot: Option<SystemTime>,
    pub(super) last_job: Option<JobId>,
    /// `None` once that job is gone.
    pub(super) last_state: Option<JobState>,
}

#[derive(Clone, Debug)]
pub(super) enum ScheduleWrite {
    /// Makes the schedule or replaces its definition, and marks it seen. Its `handled_until` is
    /// raised to this one, and never lowered.
    Define {
        definition: Definition,
        handled_until: SystemTime,
    },
    /// Marks it seen, if it still has this definition.
    Confirm(Definition),
    /// Moves `handled_until` on, and stores `job` for the slot `to` in the same commit. It does
    /// neither unless `handled_until` is still `from`, and the job's unique key is free. So of all
    /// the workers that try a slot, however often, one succeeds.
    Advance {
        from: SystemTime,
        to: SystemTime,
        job: Option<Row>,
    },
    Delete,
}
