//! Jobs in PostgreSQL. What runs often is a function in the schema: one round trip, and a plan that
//! the server keeps, through PgBouncer too.

mod change;
mod exchange;
mod held_keys;
mod insert;
mod read;
mod schedules;

use std::sync::{Arc, Once};
use std::time::{Duration, SystemTime};

use self::insert::Inserter;
use super::exchange::{Exchange, Exchanged};
use super::store::{Change, Counting, Receipt, Row, ScheduleWrite, Store, StoredSchedule};
use super::wakers::Wakers;
use super::{Enqueued, JobFilter, JobId, JobStatus, KindStats};
use crate::Error;
use crate::postgres::{Database, LIMIT, Schema};
use crate::reply::Reply;
use crate::setup::Setup;

const SCHEMA: Schema =
    Schema { component: "jobs", steps: &[include_str!("1.sql"), include_str!("2.sql")] };

/// The schema's functions notify it.
const CHANNEL: &str = "millpond_jobs";

/// Lists and counts may read much of a large table.
const SCAN_LIMIT: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub(super) struct Postgres {
    database: Database,
    inserter: Inserter,
    wakers: Arc<Wakers>,
    listening: Once,
}

impl Postgres {
    pub(super) fn open(url: &str, setup: Setup, wakers: &Arc<Wakers>) -> Result<Self, Error> {
        let database = Database::new(url)?;
        database.migrate(&SCHEMA, setup)?;
        let inserter = Inserter::start(&database);
        Ok(Self { database, inserter, wakers: Arc::clone(wakers), listening: Once::new() })
    }
}

impl Store for Postgres {
    fn insert(&self, rows: Vec<Row>, receipt: Option<Receipt>, reply: Reply<Vec<Enqueued>>) {
        self.inserter.send(rows, receipt, reply);
    }

    fn exchange(&self, exchange: Arc<Exchange>, reply: Reply<Exchanged>) {
        self.database.spawn(async move |pool| reply.send(exchange::run(pool, &exchange).await));
    }

    fn listen(&self) {
        let wakers = Arc::clone(&self.wakers);
        self.listening.call_once(|| self.database.listen(CHANNEL, move || wakers.wake_all()));
    }

    fn status(&self, id: JobId) -> Result<Option<JobStatus>, Error> {
        self.database.wait(LIMIT, async move |db| read::status(db, id).await)
    }

    fn list(&self, filter: &JobFilter) -> Result<Vec<JobStatus>, Error> {
        let filter = filter.clone();
        self.database.wait(SCAN_LIMIT, async move |db| read::list(db, &filter).await)
    }

    fn stats(&self, counting: Counting) -> Result<Vec<KindStats>, Error> {
        self.database.wait(SCAN_LIMIT, async move |db| read::stats(db, counting).await)
    }

    fn ids(&self, filter: &JobFilter) -> Result<Vec<JobId>, Error> {
        let filter = filter.clone();
        self.database.wait(SCAN_LIMIT, async move |db| read::ids(db, &filter).await)
    }

    fn change(&self, change: Change, ids: &[JobId]) -> Result<u64, Error> {
        let ids: Vec<i64> = column(ids, |id| id.0);
        self.database.wait(LIMIT, async move |db| change::apply(db, change, &ids).await)
    }

    fn key_holder(&self, id: JobId) -> Result<Option<JobId>, Error> {
        self.database.wait(LIMIT, async move |db| read::key_holder(db, id).await)
    }

    fn set_paused(&self, kind: &str, is_paused: bool) -> Result<(), Error> {
        let kind = kind.to_owned();
        self.database.wait(LIMIT, async move |db| change::set_paused(db, &kind, is_paused).await)
    }

    fn schedules(&self) -> Result<(SystemTime, Vec<StoredSchedule>), Error> {
        self.database.wait(LIMIT, async |db| schedules::read(db).await)
    }

    fn write_schedule(&self, name: &str, write: ScheduleWrite) -> Result<bool, Error> {
        let name = name.to_owned();
        self.database.wait(LIMIT, async move |db| schedules::write(db, &name, &write).await)
    }
}

/// Seconds from the server. Less than nothing is nothing.
fn duration(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or_default()
}

/// One field of each of `items`, as the array that a function takes.
fn column<'a, I: 'a, T>(items: impl IntoIterator<Item = &'a I>, field: fn(&'a I) -> T) -> Vec<T> {
    items.into_iter().map(field).collect()
}
