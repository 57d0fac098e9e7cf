//! Jobs in a SQLite file.
//!
//! Queries name their index, so that statistics which a user gathers cannot change the plans.

mod change;
mod claim;
mod exchange;
mod insert;
mod read;
mod schedules;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use rusqlite::Connection;

use super::exchange::{Exchange, Exchanged};
use super::store::{Change, Counting, Receipt, Row, ScheduleWrite, Store, StoredSchedule};
use super::wakers::Wakers;
use super::{Enqueued, JobFilter, JobId, JobStatus, KindStats};
use crate::Error;
use crate::reply::{self, Reply};
use crate::sqlite::{Database, Files, Leaving, OpenMode, Watcher};

const STEPS: &[&str] = &[include_str!("1.sql"), include_str!("2.sql")];

#[derive(Debug)]
pub(super) struct Sqlite {
    database: Database,
    /// Whether it is known that the next id is past the old ones.
    has_new_ids: Arc<AtomicBool>,
}

impl Sqlite {
    pub(super) fn open(
        path: &Path,
        open_mode: OpenMode,
        wakers: &Arc<Wakers>,
    ) -> Result<Self, Error> {
        let database = Database::open(path, open_mode, STEPS, wakers.clone())?;
        let has_new_ids: Arc<AtomicBool> = Arc::default();
        if open_mode.setup.migrates {
            // A full or locked file must still open. If this fails, each insert does it.
            let flag = Arc::clone(&has_new_ids);
            let reply = Reply::new(move |done| flag.store(done.is_ok(), Ordering::Relaxed));
            database.write(|db, _| insert::skip_old_ids(db, now()), reply);
        }
        Ok(Self { database, has_new_ids })
    }

    /// Blocks until `change` is committed.
    fn write<T: Send + 'static>(
        &self,
        mut change: impl FnMut(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        reply::wait(|reply| self.database.write(move |db, _| change(db), reply))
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
    fn insert(&self, rows: Vec<Row>, receipt: Option<Receipt>, reply: Reply<Vec<Enqueued>>) {
        let has_new_ids = self.has_new_ids.load(Ordering::Relaxed);
        let insert = move |db: &Connection, files: &Files| {
            // Spilled jobs have been accepted already, so they may use the reserve.
            let bytes: usize = rows.iter().map(|row| row.payload.len()).sum();
            if receipt.is_none()
                && let Some(refusal) = files.lack_of_room(db, bytes, Leaving::All)?
            {
                return Ok(Err(refusal));
            }
            if !has_new_ids {
                insert::skip_old_ids(db, now())?;
            }
            insert::batch(db, &rows, receipt, now()).map(Ok)
        };
        self.database.write(insert, Reply::new(|answer| reply.send(answer.flatten())));
    }

    fn exchange(&self, exchange: Arc<Exchange>, reply: Reply<Exchanged>) {
        self.database.write(move |db, files| exchange::run(db, files, &exchange, now()), reply);
    }

    /// The writer sees that there is a worker when the first exchange wakes it.
    fn listen(&self) {}

    fn status(&self, id: JobId) -> Result<Option<JobStatus>, Error> {
        self.database.read(|db| read::status(db, id, now()))
    }

    fn list(&self, filter: &JobFilter) -> Result<Vec<JobStatus>, Error> {
        self.database.read(|db| read::list(db, filter, now()))
    }

    fn ids(&self, filter: &JobFilter) -> Result<Vec<JobId>, Error> {
        self.database.read(|db| read::ids(db, filter, now()))
    }

    fn stats(&self, counting: Counting) -> Result<Vec<KindStats>, Error> {
        self.database.read(|db| read::stats(db, counting, now()))
    }

    fn change(&self, change: Change, ids: &[JobId]) -> Result<u64, Error> {
        let ids = ids.to_vec();
        self.write(move |db| change::apply(db, change, &ids, now()))
    }

    fn key_holder(&self, id: JobId) -> Result<Option<JobId>, Error> {
        self.database.read(|db| read::key_holder(db, id))
    }

    fn set_paused(&self, kind: &str, is_paused: bool) -> Result<(), Error> {
        let kind = kind.to_owned();
        self.write(move |db| change::set_paused(db, &kind, is_paused))
    }

    fn schedules(&self) -> Result<(SystemTime, Vec<StoredSchedule>), Error> {
        self.database.read(|db| schedules::read(db, now()))
    }

    fn write_schedule(&self, name: &str, write: ScheduleWrite) -> Result<bool, Error> {
        let name = name.to_owned();
        self.write(move |db| {
            insert::skip_old_ids(db, now())?;
            schedules::write(db, &name, &write, now())
        })
    }
}

/// The host's clock, which every process on the file shares.
fn now() -> i64 {
    unix_millis(SystemTime::now())
}

fn unix_millis(time: SystemTime) -> i64 {
    millis(time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default())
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
    use crate::setup::Setup;

    #[test]
    fn a_full_disk_refuses_a_job_and_keeps_the_others() {
        let folder = tempfile::tempdir().unwrap();
        let mode = OpenMode { setup: Setup::ALL, beside_other_tables: false };
        let store = Sqlite::open(&folder.path().join("db"), mode, &Arc::default()).unwrap();
        // SQLite reports its own cap on a file as it does a full disk.
        let cap = |pages: i64| {
            store.write(move |db| db.pragma_update(None, "max_page_count", pages)).unwrap();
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
            reply::wait(|reply| store.insert(vec![row], None, reply))
        };
        insert(10).unwrap();
        cap(40);
        let error = insert(500_000).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::DiskFull);
        assert!(error.to_string().contains("free some disk space"), "{error}");
        cap(1000);
        insert(500_000).unwrap();
        assert_eq!(store.stats(Counting::Everything).unwrap()[0].waiting, 2);
    }
}
