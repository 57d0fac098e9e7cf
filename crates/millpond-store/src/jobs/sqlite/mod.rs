//! Jobs in a SQLite file.
//!
//! Queries name their index, so that statistics which a user gathers cannot change the plans.

mod exchange;
mod read;
mod write;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::store::{Counting, Exchange, Exchanged, Retried, Row, Store};
use super::wakers::Wakers;
use super::{JobFilter, JobId, JobStatus, KindStats};
use crate::Error;
use crate::reply::{self, Reply};
use crate::sqlite::{Database, OpenMode, Watcher};

const STEPS: &[&str] = &[include_str!("1.sql")];

#[derive(Debug)]
pub(super) struct Sqlite(Database);

impl Sqlite {
    pub(super) fn open(
        path: &Path,
        open_mode: OpenMode,
        wakers: &Arc<Wakers>,
    ) -> Result<Self, Error> {
        Database::open(path, open_mode, STEPS, wakers.clone()).map(Self)
    }
}

impl Watcher for Wakers {
    fn is_watching(&self) -> bool {
        self.has_worker()
    }

    fn changed(&self) {
        self.wake_all();
    }
}

impl Store for Sqlite {
    fn insert(&self, rows: Vec<Row>, reply: Reply<Vec<JobId>>) {
        self.0.write(move |db| write::insert(db, &rows, now()), reply);
    }

    fn exchange(&self, exchange: Arc<Exchange>, reply: Reply<Exchanged>) {
        self.0.write(move |db| exchange::run(db, &exchange, now()), reply);
    }

    /// The writer sees that the wakers are heard when the worker's first exchange wakes it.
    fn listen(&self) {}

    fn status(&self, id: JobId) -> Result<Option<JobStatus>, Error> {
        self.0.read(|db| read::status(db, id, now()))
    }

    fn list(&self, filter: &JobFilter) -> Result<Vec<JobStatus>, Error> {
        self.0.read(|db| read::list(db, filter, now()))
    }

    fn stats(&self, counting: Counting) -> Result<Vec<KindStats>, Error> {
        self.0.read(|db| read::stats(db, counting, now()))
    }

    fn cancel(&self, id: JobId) -> Result<bool, Error> {
        reply::wait(|reply| self.0.write(move |db| write::cancel(db, id, now()), reply))
    }

    fn retry(&self, id: JobId) -> Result<Retried, Error> {
        reply::wait(|reply| self.0.write(move |db| write::retry(db, id, now()), reply))
    }
}

/// The host's clock, which every process on the file shares.
fn now() -> i64 {
    millis(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default())
}

fn millis(duration: Duration) -> i64 {
    duration.as_millis() as i64
}

/// When a delay from `now` ends. Both are rounded down, so it adds to be sure of not being early.
fn due(now: i64, delay: Duration) -> i64 {
    if delay.is_zero() { now } else { now + millis(delay) + 2 }
}

/// The time from `earlier` to `later`, or zero.
fn between(earlier: i64, later: i64) -> Duration {
    Duration::from_millis(later.saturating_sub(earlier).try_into().unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    #[test]
    fn a_full_disk_refuses_a_job_and_keeps_the_others() {
        let folder = tempfile::tempdir().unwrap();
        let store =
            Sqlite::open(&folder.path().join("db"), OpenMode::Empty, &Arc::default()).unwrap();
        // SQLite reports its own cap on a file as it does a full disk.
        let cap = |pages: i64| {
            let set =
                move |db: &rusqlite::Connection| db.pragma_update(None, "max_page_count", pages);
            reply::wait(|reply| store.0.write(set, reply)).unwrap();
        };
        let insert = |bytes| {
            let row = Row {
                kind: "work",
                payload: "1".repeat(bytes),
                delay: Duration::ZERO,
                priority: 0,
                unique_key: None,
                trace: None,
                error: None,
                dead: false,
            };
            reply::wait(|reply| store.insert(vec![row], reply))
        };
        insert(10).unwrap();
        cap(20);
        let error = insert(500_000).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::DiskFull);
        assert!(error.to_string().contains("free some disk space"), "{error}");
        cap(1000);
        insert(500_000).unwrap();
        assert_eq!(store.stats(Counting::Everything).unwrap()[0].waiting, 2);
    }
}
