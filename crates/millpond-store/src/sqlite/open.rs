//! Opens a file, decides whether it is ours, and brings its schema up to date.

use std::path::Path;
use std::thread;
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};

use super::errors::explain;
use crate::{Error, ErrorKind};

/// A locked file is tried again this many times, a millisecond apart. SQLite's own pauses grow to
/// 100 ms, which lets a busy process starve the others.
const TRIES: i32 = 10_000;

/// The files that may be opened, besides those that hold a store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OpenMode {
    /// No others.
    Existing,
    /// Missing and empty ones.
    Empty,
    /// Any SQLite database.
    Any,
}

enum Failure {
    Sqlite(rusqlite::Error),
    Refused(Error),
}

impl From<rusqlite::Error> for Failure {
    fn from(error: rusqlite::Error) -> Self {
        Self::Sqlite(error)
    }
}

pub(super) fn connect(path: &Path, open_mode: OpenMode) -> rusqlite::Result<Connection> {
    let mut flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    flags.set(OpenFlags::SQLITE_OPEN_CREATE, open_mode != OpenMode::Existing);
    let mut connection = Connection::open_with_flags(path, flags)?;
    connection.busy_handler(Some(pause))?;
    connection.set_prepared_statement_cache_capacity(32);
    connection.execute_batch(
        "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA journal_size_limit = 67108864",
    )?;
    Ok(connection)
}

fn pause(tries: i32) -> bool {
    thread::sleep(Duration::from_millis(1));
    tries < TRIES
}

pub(super) fn migrated(
    path: &Path,
    open_mode: OpenMode,
    steps: &[&str],
) -> Result<Connection, Error> {
    migrate(path, open_mode, steps).map_err(|failure| match failure {
        Failure::Sqlite(error) => explain(path, &error),
        Failure::Refused(error) => error,
    })
}

fn migrate(path: &Path, open_mode: OpenMode, steps: &[&str]) -> Result<Connection, Failure> {
    let mut connection = connect(path, open_mode)?;
    // Nothing is written, the journal mode included, until the file is known to suit the mode.
    let found = version(&*connection.transaction()?, path, open_mode, steps.len())?;
    let mode = use_wal(&connection)?;
    if mode != "wal" {
        let message = format!(
            "{path:?} cannot hold a store: it must be a file on a local disk, where SQLite can keep \
             a write-ahead log (its journal mode is {mode:?})"
        );
        return Err(Failure::Refused(Error::new(ErrorKind::Invalid, message)));
    }
    if found < steps.len() {
        let locked = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        locked.execute_batch(
            "CREATE TABLE IF NOT EXISTS millpond_schema (version INTEGER NOT NULL)",
        )?;
        let found = version(&locked, path, OpenMode::Any, steps.len())?;
        for (step, next) in steps.iter().zip(1_i64..).skip(found) {
            locked.execute_batch(step)?;
            locked.execute("INSERT INTO millpond_schema VALUES (?1)", [next])?;
        }
        locked.commit()?;
    }
    Ok(connection)
}

/// Changing the mode does not wait for a lock, as other statements do.
fn use_wal(connection: &Connection) -> rusqlite::Result<String> {
    let mut tries = 0;
    loop {
        match connection.query_row("PRAGMA journal_mode = WAL", [], |row| row.get(0)) {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) && pause(tries) =>
            {
                tries += 1;
            }
            mode => return mode,
        }
    }
}

/// 0 for a file that has no store and may get one.
fn version(
    connection: &Connection,
    path: &Path,
    open_mode: OpenMode,
    known: usize,
) -> Result<usize, Failure> {
    let count = |sql| connection.query_row(sql, [], |row| row.get::<_, i64>(0));
    if count("SELECT count(*) FROM sqlite_schema WHERE name = 'millpond_schema'")? > 0 {
        let found = count("SELECT coalesce(max(version), 0) FROM millpond_schema")?;
        return usize::try_from(found).ok().filter(|&found| found <= known).ok_or_else(|| {
            Failure::Refused(Error::newer_schema(&format!("the store {path:?}"), found, known))
        });
    }
    let (kind, problem) = match (open_mode, count("SELECT count(*) FROM sqlite_schema")?) {
        (OpenMode::Any, _) | (OpenMode::Empty, 0) => return Ok(0),
        (OpenMode::Existing, _) => (ErrorKind::NotFound, "holds no job store"),
        (OpenMode::Empty, _) => (
            ErrorKind::Unreadable,
            "is another program's database; choose another path, or open it with \
             `beside_other_tables` to add the store to it",
        ),
    };
    Err(Failure::Refused(Error::new(kind, format!("{path:?} {problem}"))))
}
