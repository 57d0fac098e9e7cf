//! Jobs that are stored first and then run on a pool.

mod builder;
mod enqueue;
mod job;
mod limits;
mod permanent;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "sqlite")]
mod sqlite;
mod status;
mod store;
mod trace;
mod wakers;
#[cfg(feature = "ops")]
mod watch;
mod worker;

use std::ffi::OsStr;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

pub use builder::JobsBuilder;
pub use job::{Job, NewJob};
use millpond::Pool;
pub use permanent::Permanent;
pub use status::{AttemptError, JobFilter, JobId, JobState, JobStatus, KindStats, Progress};
pub use worker::{Attempt, Spilled, Worker, WorkerBuilder, WorkerReport};

use self::store::{Counting, Retried, Store};
use self::trace::Tracer;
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
    /// The weight of the rows that the store has not answered for.
    unwritten: Arc<AtomicUsize>,
}

impl Jobs {
    /// Opens a SQLite file or a `postgres://` URL, and creates the store if it is not there.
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
        if let Some(kind) = &filter.kind {
            limits::check("kind", kind, limits::KIND)?;
        }
        self.0.store.list(filter)
    }

    /// Counts by kind, sorted. It reads an index entry for every job, so it is not for a hot path.
    pub fn stats(&self) -> Result<Vec<KindStats>, Error> {
        self.0.store.stats(Counting::Everything)
    }

    /// Cancels a job. A running one is signalled at its worker's next poll, and what it returns is
    /// not recorded. It is a `Conflict` if the job has succeeded or is dead.
    pub fn cancel(&self, id: JobId) -> Result<(), Error> {
        if self.0.store.cancel(id)? {
            return Ok(());
        }
        match self.status(id)?.state {
            JobState::Cancelled => Ok(()),
            state => Err(conflict(format!("job {id} cannot be cancelled: its state is {state}"))),
        }
    }

    /// Gives a dead or cancelled job a fresh set of attempts, now. It keeps its id and its errors.
    pub fn retry(&self, id: JobId) -> Result<(), Error> {
        let why = match self.0.store.retry(id)? {
            Retried::Yes => {
                self.0.wakers.wake_all();
                return Ok(());
            }
            Retried::No => {
                format!("its state is {}, not dead or cancelled", self.status(id)?.state)
            }
            Retried::KeyTakenBy(other) => format!("job {other} now has its unique key"),
        };
        Err(conflict(format!("job {id} cannot be retried: {why}")))
    }
}

fn conflict(message: String) -> Error {
    Error::new(ErrorKind::Conflict, message)
}
