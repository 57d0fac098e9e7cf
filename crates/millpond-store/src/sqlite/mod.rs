//! A SQLite file: one thread writes to it, in grouped commits, and callers read beside it.
//!
//! Only SQLite opens the file, since closing any other descriptor would drop the process's locks.

mod errors;
mod files;
mod open;
mod privacy;
mod writer;

use std::path::Path;
use std::sync::{Arc, Mutex};

pub(crate) use files::{Files, Leaving};
pub(crate) use open::OpenMode;
use rusqlite::Connection;
pub(crate) use writer::Watcher;

use self::writer::Writer;
use crate::Error;
use crate::lock::Lock;
use crate::reply::Reply;

#[derive(Debug)]
pub(crate) struct Database {
    files: Arc<Files>,
    /// Declared first so that it closes first: the last connection folds the log into the file.
    reader: Lock<Connection>,
    writer: Writer,
}

impl Database {
    /// `steps[n]` takes the schema from version `n` to the next.
    pub(crate) fn open(
        path: &Path,
        open_mode: OpenMode,
        steps: &[&str],
        watcher: Arc<dyn Watcher>,
    ) -> Result<Self, Error> {
        let writing = open::migrated(path, open_mode, steps)?;
        let explain = |error: rusqlite::Error| errors::explain(path, &error);
        let reader = Lock(Mutex::new(open::connect(path, false).map_err(explain)?));
        let files = Arc::new(Files::find(path)?);
        let writer = Writer::start(Arc::clone(&files), writing, watcher)?;
        Ok(Self { files, reader, writer })
    }

    pub(crate) fn read<T>(
        &self,
        query: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, Error> {
        self.files.check_unchanged()?;
        query(&self.reader.lock()).map_err(|error| self.files.explain(&error))
    }

    /// Runs `change` in a transaction that others may share, and answers after the commit.
    pub(crate) fn write<T: Send + 'static>(
        &self,
        change: impl FnMut(&Connection, &Files) -> rusqlite::Result<T> + Send + 'static,
        reply: Reply<T>,
    ) {
        self.writer.send(change, reply);
    }
}
