//! Jobs in PostgreSQL. What runs often is a function in the schema: one round trip, and a plan that
//! the server keeps, through PgBouncer too.

mod exchange;
mod insert;
mod read;
mod write;

use std::sync::{Arc, Once};
use std::time::Duration;

use self::insert::Inserter;
use super::store::{Counting, Exchange, Exchanged, Retried, Row, Store};
use super::wakers::Wakers;
use super::{JobFilter, JobId, JobStatus, KindStats};
use crate::Error;
use crate::postgres::{Database, IfMissing, LIMIT, Schema};
use crate::reply::Reply;

const SCHEMA: Schema = Schema { component: "jobs", steps: &[include_str!("1.sql")] };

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
    pub(super) fn open(url: &str, missing: IfMissing, wakers: &Arc<Wakers>) -> Result<Self, Error> {
        let database = Database::new(url)?;
        database.migrate(&SCHEMA, missing)?;
        let inserter = Inserter::start(&database);
        Ok(Self { database, inserter, wakers: Arc::clone(wakers), listening: Once::new() })
    }
}

impl Store for Postgres {
    fn insert(&self, rows: Vec<Row>, reply: Reply<Vec<JobId>>) {
        self.inserter.send(rows, reply);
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

    fn cancel(&self, id: JobId) -> Result<bool, Error> {
        self.database.wait(LIMIT, async move |db| write::cancel(db, id).await)
    }

    fn retry(&self, id: JobId) -> Result<Retried, Error> {
        self.database.wait(LIMIT, async move |db| write::retry(db, id).await)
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
