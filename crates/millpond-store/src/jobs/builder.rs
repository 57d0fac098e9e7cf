//! Opens a job store, by its path or URL.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use super::isolation::Isolation;
use super::location::Location;
use super::store::Store;
use super::trace::Tracer;
use super::unwritten::Unwritten;
use super::wakers::Wakers;
use super::{Jobs, Shared};
use crate::Error;
use crate::setup::Setup;

/// Options for opening [`Jobs`].
#[must_use]
pub struct JobsBuilder {
    location: OsString,
    setup: Setup,
    beside_other_tables: bool,
    tracer: Tracer,
}

impl JobsBuilder {
    pub(super) fn new(location: &OsStr) -> Self {
        let location = location.to_owned();
        let tracer = Tracer::default();
        Self { location, setup: Setup::ALL, beside_other_tables: false, tracer }
    }

    /// Fails with `NotFound`, and makes nothing, where there is no store yet.
    pub fn must_exist(self) -> Self {
        Self { setup: Setup { creates: false, ..self.setup }, ..self }
    }

    /// Fails with `OlderSchema`, and changes nothing, where an earlier version of Millpond wrote the
    /// store. This is for tools, which must not migrate a store under the service that uses it.
    pub fn without_migrating(self) -> Self {
        Self { setup: Setup { migrates: false, ..self.setup }, ..self }
    }

    /// Adds the store to a SQLite file that has tables of your own, so that a job can be enqueued in
    /// your transactions. Without this such a file is refused, as a likely slip.
    ///
    /// Insert into `millpond_enqueue`, whose columns are `kind`, `payload`, `delay`, `priority`,
    /// `unique_key` and `trace`. A job with a unique key was stored if `total_changes()` has grown.
    pub fn beside_other_tables(self) -> Self {
        Self { beside_other_tables: true, ..self }
    }

    /// Carries a trace context, such as OpenTelemetry's. `get` runs where a job is enqueued, and
    /// gives at most 1,024 bytes. `wrap` runs around each attempt, and must call it once.
    pub fn propagate(
        self,
        get: impl Fn() -> Option<String> + Send + Sync + 'static,
        wrap: impl Fn(&str, &mut dyn FnMut()) + Send + Sync + 'static,
    ) -> Self {
        Self { tracer: Tracer(Some((Box::new(get), Box::new(wrap)))), ..self }
    }

    /// Connects, and creates or migrates the schema.
    pub fn open(self) -> Result<Jobs, Error> {
        let wakers: Arc<Wakers> = Arc::default();
        let store = match Location::of(&self.location)? {
            Location::Postgres(url) => self.postgres(url, &wakers)?,
            Location::File(path) => self.sqlite(path, &wakers)?,
        };
        let unwritten = Unwritten::new();
        let isolation = Isolation::new(&wakers);
        Ok(Jobs(Arc::new(Shared { store, wakers, tracer: self.tracer, unwritten, isolation })))
    }

    #[cfg(feature = "sqlite")]
    fn sqlite(&self, path: &Path, wakers: &Arc<Wakers>) -> Result<Box<dyn Store>, Error> {
        let setup = self.setup;
        let beside_other_tables = self.beside_other_tables;
        let mode = crate::sqlite::OpenMode { setup, beside_other_tables };
        Ok(Box::new(super::sqlite::Sqlite::open(path, mode, wakers)?))
    }

    #[cfg(not(feature = "sqlite"))]
    fn sqlite(&self, _: &Path, _: &Arc<Wakers>) -> Result<Box<dyn Store>, Error> {
        let message = "a job store in a file needs the `sqlite` feature of millpond-store";
        Err(Error::new(crate::ErrorKind::Invalid, message))
    }

    #[cfg(feature = "postgres")]
    fn postgres(&self, url: &str, wakers: &Arc<Wakers>) -> Result<Box<dyn Store>, Error> {
        Ok(Box::new(super::postgres::Postgres::open(url, self.setup, wakers)?))
    }

    #[cfg(not(feature = "postgres"))]
    fn postgres(&self, _: &str, _: &Arc<Wakers>) -> Result<Box<dyn Store>, Error> {
        let message = "a postgres:// URL needs the `postgres` feature of millpond-store";
        Err(Error::new(crate::ErrorKind::Invalid, message))
    }
}

/// Leaves out the location, which may hold a password.
impl fmt::Debug for JobsBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JobsBuilder").finish_non_exhaustive()
    }
}
