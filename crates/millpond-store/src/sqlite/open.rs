//! Opens a file, decides whether it is ours, and brings its schema up to date.

use std::path::Path;
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};

use super::errors::explain;
use super::privacy;
use crate::setup::Setup;
use crate::{Error, ErrorKind};

/// A locked file is tried again this many times, a millisecond apart. SQLite's own pauses grow to
/// 100 ms, which lets a busy process starve the others.
const TRIES: i32 = 10_000;

/// Which files may be opened, and what may be done to them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct OpenMode {
    pub(crate) setup: Setup,
    /// Whether a store may be added to a database that has other tables.
    pub(crate) beside_other_tables: bool,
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

pub(super) fn connect(path: &Path, creates: bool) -> rusqlite::Result<Connection> {
    let mut flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    flags.set(OpenFlags::SQLITE_OPEN_CREATE, creates);
    let mut connection = {
        // Closing a descriptor of the file drops this process's locks on it, so no connection may
        // open while another thread is creating it.
        static OPENING: Mutex<()> = Mutex::new(());
        let _turn = OPENING.lock();
        if creates {
            privacy::create_if_missing(path);
        }
        Connection::open_with_flags(path, flags)?
    };
    connection.busy_handler(Some(pause))?;
    connection.set_prepared_statement_cache_capacity(48);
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
    let mut connection = connect(path, open_mode.setup.creates)?;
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
        let found = version(&locked, path, open_mode, steps.len())?;
        locked.execute_batch(
            "CREATE TABLE IF NOT EXISTS millpond_schema (version INTEGER NOT NULL)",
        )?;
        for (step, next) in steps.iter().zip(1_i64..).skip(found) {
            locked.execute_batch(step)?;
            locked.execute("INSERT INTO millpond_schema VALUES (?1)", [next])?;
        }
        locked.commit()?;
        if !open_mode.beside_other_tables {
            privacy::tighten(path);
        }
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
        let place = format!("the store {path:?}");
        return match usize::try_from(found) {
            Ok(version) if version < known && !open_mode.setup.migrates => {
                Err(Failure::Refused(Error::older_schema(&place, version, known)))
            }
            Ok(version) if version <= known => Ok(version),
            _ => Err(Failure::Refused(Error::newer_schema(&place, found, known))),
        };
    }
    let (kind, problem) = if !open_mode.setup.creates {
        (ErrorKind::NotFound, "holds no job store")
    } else if open_mode.beside_other_tables || count("SELECT count(*) FROM sqlite_schema")? == 0 {
        return Ok(0);
    } else {
        let problem = "is another program's database; choose another path, or open it with \
                       `beside_other_tables` to add the store to it";
        (ErrorKind::Unreadable, problem)
    };
    Err(Failure::Refused(Error::new(kind, format!("{path:?} {problem}"))))
}
