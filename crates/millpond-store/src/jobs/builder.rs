//! Opens a job store, by its path or URL.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::sync::Arc;

use super::store::Store;
use super::trace::Tracer;
use super::wakers::Wakers;
use super::{Jobs, Shared};
use crate::{Error, ErrorKind};

/// Options for opening [`Jobs`].
#[must_use]
pub struct JobsBuilder {
    location: OsString,
    /// Whether a store that is missing is made.
    create: bool,
    beside_other_tables: bool,
    tracer: Tracer,
}

impl JobsBuilder {
    pub(super) fn new(location: &OsStr) -> Self {
        let (location, tracer) = (location.to_owned(), Tracer::default());
        Self { location, create: true, beside_other_tables: false, tracer }
    }

    /// Fails with `NotFound`, and makes nothing, where there is no store yet.
    pub fn must_exist(self) -> Self {
        Self { create: false, ..self }
    }

    /// Adds the store to a SQLite file that has tables of your own, so that a job can be enqueued in
    /// your transactions. Without this such a file is refused, as a likely slip.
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
        let wakers = Arc::default();
        let text = self.location.to_string_lossy();
        let store = match text.trim().split_once("://") {
            Some(("postgres" | "postgresql", _)) => self.postgres(text.trim(), &wakers)?,
            None if !text.split_whitespace().any(is_libpq_setting) => self.sqlite(&wakers)?,
            // What was given may hold a password, so it is not repeated.
            _ => return Err(invalid("a job store is a file's path, or a postgres:// URL")),
        };
        let shared = Shared { store, wakers, tracer: self.tracer, unwritten: Arc::default() };
        Ok(Jobs(Arc::new(shared)))
    }

    #[cfg(feature = "sqlite")]
    fn sqlite(&self, wakers: &Arc<Wakers>) -> Result<Box<dyn Store>, Error> {
        use crate::sqlite::OpenMode;

        let open_mode = match (self.create, self.beside_other_tables) {
            (false, _) => OpenMode::Existing,
            (true, false) => OpenMode::Empty,
            (true, true) => OpenMode::Any,
        };
        Ok(Box::new(super::sqlite::Sqlite::open(self.location.as_ref(), open_mode, wakers)?))
    }

    #[cfg(not(feature = "sqlite"))]
    fn sqlite(&self, _: &Arc<Wakers>) -> Result<Box<dyn Store>, Error> {
        Err(invalid("a job store in a file needs the `sqlite` feature of millpond-store"))
    }

    #[cfg(feature = "postgres")]
    fn postgres(&self, url: &str, wakers: &Arc<Wakers>) -> Result<Box<dyn Store>, Error> {
        use crate::postgres::IfMissing;

        let missing = if self.create { IfMissing::Create } else { IfMissing::Fail };
        Ok(Box::new(super::postgres::Postgres::open(url, missing, wakers)?))
    }

    #[cfg(not(feature = "postgres"))]
    fn postgres(&self, _: &str, _: &Arc<Wakers>) -> Result<Box<dyn Store>, Error> {
        Err(invalid("a postgres:// URL needs the `postgres` feature of millpond-store"))
    }
}

fn is_libpq_setting(word: &str) -> bool {
    ["host=", "dbname=", "password="].iter().any(|key| word.starts_with(key))
}

fn invalid(message: &str) -> Error {
    Error::new(ErrorKind::Invalid, message)
}

/// Leaves out the location, which may hold a password.
impl fmt::Debug for JobsBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JobsBuilder").finish_non_exhaustive()
    }
}
