//! Creates and migrates the parts of the schema `millpond`, each of which has its own version.

use std::time::{Duration, Instant};

use tokio_postgres::error::SqlState;

use super::{Connection, Database, Failure, Result};
use crate::setup::Setup;
use crate::{Error, ErrorKind};

/// The advisory lock under which every part migrates: "millpond" in ASCII.
const LOCK: i64 = i64::from_be_bytes(*b"millpond");

/// A migration may wait for others, and rewrite a table.
const MIGRATION_LIMIT: Duration = Duration::from_secs(300);

/// Every other user of a table queues behind a migration that waits for it, so that wait is short.
const LOCK_WAIT: Duration = Duration::from_secs(1);

/// One part of the schema.
#[derive(Debug)]
pub(crate) struct Schema {
    /// Its row in `millpond.versions`, and its name in messages.
    pub(crate) component: &'static str,
    /// `steps[n]` takes it from version `n` to the next. Every name in it is qualified.
    pub(crate) steps: &'static [&'static str],
}

impl Database {
    /// Brings `schema` up to date, and blocks meanwhile.
    pub(crate) fn migrate(&self, schema: &'static Schema, setup: Setup) -> Result<(), Error> {
        crate::reply::wait(|reply| {
            self.spawn(async move |pool| reply.send(pool.migrate(schema, setup).await));
        })
    }
}

impl super::Pool {
    /// Brings `schema` up to date. If it already is, this takes no lock and only reads.
    pub(crate) async fn migrate(&self, schema: &Schema, setup: Setup) -> Result<(), Error> {
        let place = &self.target.place;
        let version = async |db: &Connection| schema.version(db, place, setup).await;
        if self.call(super::LIMIT, &version).await? == schema.steps.len() {
            return Ok(());
        }
        let migrate = async |db: &Connection| {
            let in_transaction = async || {
                db.execute("SELECT pg_advisory_xact_lock($1)", &[&LOCK]).await?;
                db.batch(&format!("SET LOCAL lock_timeout = {}", LOCK_WAIT.as_millis())).await?;
                let from = version(db).await?;
                schema.apply(db, from).await.map_err(|failure| explain(failure, place, from))
            };
            match db.transaction(in_transaction).await {
                Err(failure) if failure.code() == Some(&SqlState::LOCK_NOT_AVAILABLE) => Ok(false),
                answer => answer.map(|()| true),
            }
        };
        let began = Instant::now();
        while !self.call(MIGRATION_LIMIT, &migrate).await? {
            let problem = "cannot be migrated while an open transaction uses Millpond's tables";
            if began.elapsed() >= MIGRATION_LIMIT {
                let message = format!("{place} {problem}; nothing was changed");
                return Err(Error::new(ErrorKind::Unavailable, message));
            }
            millpond::report!(warn, "{place} {problem}; trying again");
            tokio::time::sleep(LOCK_WAIT * 2).await;
        }
        Ok(())
    }
}

impl Schema {
    /// 0 where the part is to be created.
    async fn version(&self, db: &Connection, place: &str, setup: Setup) -> Result<usize> {
        let Self { component, steps } = self;
        let Catalog { encoding, has_versions, .. } = Catalog::read(db).await?;
        if encoding != "UTF8" {
            let message = format!("{place} has the encoding {encoding}, and Millpond needs UTF8");
            return Err(Error::new(ErrorKind::Invalid, message).into());
        }
        let sql = "SELECT version::bigint FROM millpond.versions WHERE component = $1";
        let row = if has_versions { db.query_opt(sql, &[component]).await? } else { None };
        let found: i64 = row.map_or(Ok(0), |row| row.try_get(0))?;
        let part = format!("{place}, for {component},");
        match usize::try_from(found) {
            Ok(0) if !setup.creates => {
                let message = format!("{place} has no Millpond tables for {component}");
                Err(Error::new(ErrorKind::NotFound, message).into())
            }
            Ok(version @ 1..) if version < steps.len() && !setup.migrates => {
                Err(Error::older_schema(&part, version, steps.len()).into())
            }
            Ok(version) if version <= steps.len() => Ok(version),
            _ => Err(Error::newer_schema(&part, found, steps.len()).into()),
        }
    }

    async fn apply(&self, db: &Connection, from: usize) -> Result<()> {
        // `IF NOT EXISTS` would need the privilege to create even where there is nothing to do.
        let Catalog { has_schema, has_versions, .. } = Catalog::read(db).await?;
        if !has_schema {
            db.batch("CREATE SCHEMA millpond").await?;
        }
        if !has_versions {
            let columns = "component text PRIMARY KEY, version integer NOT NULL";
            db.batch(&format!("CREATE TABLE millpond.versions ({columns})")).await?;
        }
        for step in &self.steps[from..] {
            db.batch(step).await?;
        }
        let sql = "INSERT INTO millpond.versions VALUES ($1, $2)
                   ON CONFLICT (component) DO UPDATE SET version = excluded.version";
        db.execute(sql, &[&self.component, &(self.steps.len() as i32)]).await.map(drop)
    }
}

struct Catalog {
    encoding: String,
    has_schema: bool,
    has_versions: bool,
}

impl Catalog {
    /// It reads tables, because `to_regclass` may answer from before the wait for the lock.
    async fn read(db: &Connection) -> Result<Self> {
        let sql = "SELECT current_setting('server_encoding'),
            EXISTS (SELECT FROM pg_namespace WHERE nspname = 'millpond'),
            EXISTS (SELECT FROM pg_tables WHERE schemaname = 'millpond' AND tablename = 'versions')";
        let row = db.query_one(sql, &[]).await?;
        Ok(Self {
            encoding: row.try_get(0)?,
            has_schema: row.try_get(1)?,
            has_versions: row.try_get(2)?,
        })
    }
}

/// Explains why a part could not be brought up to date from the version `from`.
fn explain(failure: Failure, place: &str, from: usize) -> Failure {
    let taken =
        [SqlState::DUPLICATE_TABLE, SqlState::DUPLICATE_FUNCTION, SqlState::DUPLICATE_OBJECT];
    let Some(refusal) = failure.refusal() else { return failure };
    let (kind, problem) = if taken.contains(refusal.code()) {
        (ErrorKind::Unreadable, "has a schema `millpond` that belongs to something else")
    } else if from > 0 && refusal.code() == &SqlState::INSUFFICIENT_PRIVILEGE {
        let problem = "needs a migration, which this user may not make; start this version once as \
                       the owner of the schema `millpond`";
        (ErrorKind::Denied, problem)
    } else {
        return failure;
    };
    Error::new(kind, format!("{place} {problem} ({}); nothing was changed", refusal.message()))
        .into()
}
