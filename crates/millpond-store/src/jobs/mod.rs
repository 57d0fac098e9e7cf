//! Jobs that are stored first and then run on a pool.

mod builder;
mod enqueue;
mod exchange;
mod isolation;
mod job;
mod json;
mod limits;
mod location;
mod operate;
mod permanent;
#[cfg(feature = "postgres")]
mod postgres;
mod schedule;
#[cfg(feature = "sqlite")]
mod sqlite;
mod status;
mod store;
mod trace;
mod unwritten;
mod wakers;
#[cfg(feature = "ops")]
mod watch;
mod worker;

use std::ffi::OsStr;
use std::sync::Arc;

pub use builder::JobsBuilder;
pub use enqueue::Enqueued;
pub use job::{Job, NewJob};
use millpond::Pool;
pub use operate::Bulk;
pub use permanent::Permanent;
pub use schedule::{Cron, ScheduleStatus};
pub use status::{AttemptError, JobFilter, JobId, JobState, JobStatus, KindStats, Progress};
pub use worker::{Attempt, Spilled, Worker, WorkerBuilder, WorkerReport};

use self::isolation::Isolation;
use self::store::{Counting, Store};
use self::trace::Tracer;
use self::unwritten::Unwritten;
use self::wakers::Wakers;
use crate::{Error, ErrorKind};

/// The most jobs in one answer of [`Jobs::list`].
const PAGE: usize = 1000;

/// A store of jobs. Clones share its connections.
///
/// Every method blocks on the database, except those whose name ends in `_async`. None panics in
/// async code, where the others are best run on a pool.
#[derive(Clone, Debug)]
pub struct Jobs(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    store: Box<dyn Store>,
    wakers: Arc<Wakers>,
    tracer: Tracer,
    unwritten: Arc<Unwritten>,
    isolation: Arc<Isolation>,
}

impl Jobs {
    /// Opens a SQLite file or a `postgres://` URL, and creates or migrates the store.
    pub fn open(location: impl AsRef<OsStr>) -> Result<Self, Error> {
        Self::builder(location).open()
    }

    /// [`open`](Self::open), with options.
    pub fn builder(location: impl AsRef<OsStr>) -> JobsBuilder {
        JobsBuilder::new(location.as_ref())
    }

    /// Sets up a worker that runs this store's jobs on `pool`, which it keeps alive.
    pub fn worker(&self, pool: &Pool) -> WorkerBuilder {
        WorkerBuilder::new(self.clone(), pool.clone())
    }

    /// A job's state, progress, result and errors. It is `NotFound` once the job is pruned.
    pub fn status(&self, id: JobId) -> Result<JobStatus, Error> {
        self.0.store.status(id)?.ok_or_else(|| {
            let message = format!("there is no job {id}; a finished job may have been pruned");
            Error::new(ErrorKind::NotFound, message)
        })
    }

    /// The jobs that match, newest first.
    pub fn list(&self, filter: &JobFilter) -> Result<Vec<JobStatus>, Error> {
        if filter.limit > PAGE {
            let message = format!("a list has at most {PAGE} jobs, not {}", filter.limit);
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        filter.check_kind()?;
        self.0.store.list(filter)
    }

    /// Counts by kind, sorted. It reads an index entry for every job, so it is not for a hot path.
    pub fn stats(&self) -> Result<Vec<KindStats>, Error> {
        self.0.store.stats(Counting::Everything)
    }
}
