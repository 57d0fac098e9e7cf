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
    ///
    /// A migration is one transaction. A newer schema, and a foreign, damaged or deleted file, each
    /// give an error that says so.
    ///
    /// # PostgreSQL
    ///
    /// Each of libpq's options comes from the URL, or else from the service file, or else from its
    /// environment variable. `sslmode` may be `disable`, `allow`, `prefer`, `require`, `verify-ca`
    /// or `verify-full`. These are the differences from `psql`:
    ///
    /// | Case | Millpond |
    /// |---|---|
    /// | Several hosts, and no `target_session_attrs` | Takes `read-write` as the default, where `psql` takes `any` |
    /// | `verify-full` with no file of roots | Trusts the system's roots |
    /// | `sslrootcert` or `sslcrl` names a missing file, or `sslkey` cannot be used | Refuses, where `psql` may skip the check or go on in plain text |
    /// | `gssencmode=require`, `requirepeer` on a socket, `replication`, or `min_protocol_version` above 3.0 | Refuses |
    /// | A login by GSSAPI, SSPI, OAuth or `scram_client_key` | Refuses |
    /// | TLS before 1.2, a P-521 key, an RSA key under 2,048 bits, or a chain signed with SHA-1 | Fails the handshake |
    /// | An authority with name constraints, above a certificate with no `subjectAltName` | Fails the handshake |
    /// | A revocation list that is partial or a delta | Does not count it |
    /// | A key that is encrypted other than as PKCS #8 with AES | Refuses; convert it with `openssl pkcs8 -topk8` |
    /// | `client_encoding`, `sslcompression`, `sslkeylogfile`, `PGTZ`, `PGDATESTYLE` and `PGGEQO` | Ignores them |
    /// | An unescaped `@` | Takes it as a part of the password, and refuses it in the database's name |
    ///
    /// Of several hosts, the one that took writes last is tried first. If a host is silent for two
    /// seconds, the next is tried beside it. Unused connections are closed.
    ///
    /// With `pgbouncer=true`, or where the session has unusual defaults, each statement is sent
    /// inside a transaction that replaces those defaults, in the same round trip. Jobs are written
    /// to the primary's disk even under `synchronous_commit = off`.
    ///
    /// A migration that waits for another transaction tries for five minutes, and blocks other
    /// users of the tables for a second at a time.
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
