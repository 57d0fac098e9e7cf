//! One fleet's tables in PostgreSQL.
//!
//! What an operator does works on format 1 too, so the command never has to migrate a database.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use millpond_ops::fleet::{
    Division, FleetRevision, FleetStore, Ledger, Neighbour, Outcome, REMEMBERED, Renewal, Renewed,
    Report, RosterEntry, ShareRow,
};

use super::json::{from_json, to_json};
use super::shares;
use crate::postgres::{self, Connection, Database, LIMIT, Schema};
use crate::setup::Setup;
use crate::{Error, ErrorKind};

static SCHEMA: Schema =
    Schema { component: "fleet", steps: &[include_str!("1.sql"), include_str!("2.sql")] };

#[derive(Debug)]
pub(super) struct PostgresFleet {
    database: Database,
    pub(super) name: Arc<str>,
    /// The longest that one call may take.
    limit: Duration,
    is_migrated: AtomicBool,
}

impl PostgresFleet {
    pub(super) fn new(database: Database, name: &str, limit: Duration) -> Self {
        Self { database, name: name.into(), limit, is_migrated: AtomicBool::new(false) }
    }

    /// Runs `call` with a connection and the fleet's name.
    fn call<T: Send + 'static>(
        &self,
        call: impl AsyncFnOnce(&Connection, &str) -> postgres::Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        let name = Arc::clone(&self.name);
        self.database.wait(self.limit, async move |db| call(db, &name).await)
    }
}

pub(super) fn fleet_names(database: &Database) -> Result<Vec<String>, Error> {
    match database.migrate(&SCHEMA, Setup::NOTHING) {
        Err(error) if error.kind() != ErrorKind::OlderSchema => return Err(error),
        _ => {}
    }
    let sql = "SELECT fleet FROM millpond.fleet_revisions
               UNION SELECT fleet FROM millpond.fleet_instances
               UNION SELECT fleet FROM millpond.fleet_budgets ORDER BY 1";
    database.wait(LIMIT, async |db| {
        db.query(sql, &[]).await?.iter().map(|row| Ok(row.try_get(0)?)).collect()
    })
}

impl FleetStore for PostgresFleet {
    type Error = Error;

    fn is_outage(error: &Error) -> bool {
        error.kind() == ErrorKind::Unavailable
    }

    fn now(&self) -> Result<SystemTime, Error> {
        self.call(async |db, _| Ok(db.query_one("SELECT now()", &[]).await?.try_get(0)?))
    }

    fn renew(&self, renewal: &Renewal) -> Result<Renewed, Error> {
        if !self.is_migrated.load(Ordering::Relaxed) {
            self.database.migrate(&SCHEMA, Setup::ALL)?;
        }
        let renewal = renewal.clone();
        let renewed = self.call(async move |db, fleet| shares::renew(db, fleet, &renewal).await);
        // The database may have been replaced by an empty one, or by an older backup.
        let is_missing = renewed.as_ref().is_err_and(|error| error.kind() == ErrorKind::Unreadable);
        self.is_migrated.store(!is_missing, Ordering::Relaxed);
        renewed
    }

    fn begin_division(&self, budget: &str, gap: Duration) -> Result<Option<Ledger>, Error> {
        let budget = budget.to_owned();
        self.call(async move |db, fleet| shares::begin_division(db, fleet, &budget, gap).await)
    }

    fn finish_division(&self, budget: &str, division: &Division) -> Result<(), Error> {
        let (budget, division) = (budget.to_owned(), division.clone());
        self.call(async move |db, fleet| {
            shares::finish_division(db, fleet, &budget, &division).await
        })
    }

    fn shares(&self) -> Result<Vec<(String, ShareRow)>, Error> {
        self.call(async |db, fleet| shares::read(db, fleet).await)
    }

    fn report(
        &self,
        id: &str,
        lease: Duration,
        report: &Report,
        outcome: Option<&Outcome>,
    ) -> Result<Option<Neighbour>, Error> {
        let sql = "SELECT * FROM millpond._fleet_report($1, $2, $3, $4, $5, $6)";
        let (id, report, outcome) =
            (id.to_owned(), to_json(report)?, outcome.map(to_json).transpose()?);
        self.call(async move |db, fleet| {
            let [lease, remembered] = [lease, REMEMBERED].map(|time| time.as_secs_f64());
            let row =
                db.query_one(sql, &[&fleet, &id, &lease, &remembered, &report, &outcome]).await?;
            let is_last: bool = row.try_get("is_first")?;
            let neighbour: Option<&str> = row.try_get("neighbour")?;
            Ok(neighbour.map(|json| Neighbour { is_last, report: Report::from_json(json) }))
        })
    }

    fn roster(&self) -> Result<Vec<RosterEntry>, Error> {
        let sql = "SELECT id, lease_until >= now(), extract(epoch FROM now() - seen_at)::float8,
                       report, trial
                   FROM millpond.fleet_instances
                   WHERE fleet = $1 AND lease_until > now() - make_interval(secs => $2) ORDER BY id";
        self.call(async |db, fleet| {
            let rows = db.query(sql, &[&fleet, &REMEMBERED.as_secs_f64()]).await?;
            let entries = rows.iter().map(|row| {
                let outcome: Option<&str> = row.try_get(4)?;
                Ok(RosterEntry {
                    id: row.try_get(0)?,
                    is_live: row.try_get(1)?,
                    silent_seconds: row.try_get::<_, f64>(2)?.max(0.0),
                    report: Report::from_json(row.try_get(3)?),
                    // One that only a later version can read is left for that version to judge.
                    outcome: outcome.and_then(|json| from_json(json).ok()),
                })
            });
            entries.collect()
        })
    }

    fn leave_roster(&self, id: &str) -> Result<(), Error> {
        let sql = "DELETE FROM millpond.fleet_instances WHERE fleet = $1 AND id = $2";
        let id = id.to_owned();
        self.call(async move |db, fleet| db.execute(sql, &[&fleet, &id]).await.map(drop))
    }

    fn forget(&self, ids: &[String]) -> Result<(), Error> {
        let sql = "WITH shares AS (
                       DELETE FROM millpond.fleet_shares
                       WHERE fleet = $1 AND id = ANY($2) AND lease_until < now())
                   DELETE FROM millpond.fleet_instances
                   WHERE fleet = $1 AND id = ANY($2) AND lease_until < now()";
        let ids: Vec<String> = ids.to_vec();
        self.call(async move |db, fleet| db.execute(sql, &[&fleet, &ids]).await.map(drop))
    }

    fn revisions(&self, newest: Option<u64>, limit: usize) -> Result<Vec<FleetRevision>, Error> {
        let sql = "SELECT to_jsonb(r)::text FROM millpond.fleet_revisions r
                   WHERE fleet = $1 AND revision <= $2 ORDER BY revision DESC LIMIT $3";
        let newest = newest.and_then(|newest| i64::try_from(newest).ok()).unwrap_or(i64::MAX);
        self.call(async move |db, fleet| {
            let rows = db.query(sql, &[&fleet, &newest, &(limit as i64)]).await?;
            rows.iter().map(|row| Ok(from_json(row.try_get(0)?)?)).collect()
        })
    }

    fn append(&self, next: &FleetRevision) -> Result<Option<FleetRevision>, Error> {
        // A revision that a crash forgot would come undone after its author was told of it.
        let durable = "SELECT set_config('synchronous_commit', 'local', true)
                       WHERE current_setting('synchronous_commit') = 'off'";
        let sql = "INSERT INTO millpond.fleet_revisions AS r
                   SELECT * FROM jsonb_populate_record(NULL::millpond.fleet_revisions,
                       $2::jsonb || jsonb_build_object('fleet', $1, 'time', now()))
                   ON CONFLICT DO NOTHING RETURNING to_jsonb(r)::text";
        let next = to_json(next)?;
        self.call(async move |db, fleet| {
            let insert = async || {
                db.batch(durable).await?;
                db.query_opt(sql, &[&fleet, &next]).await
            };
            let row = db.transaction(insert).await?;
            row.map(|row| Ok(from_json(row.try_get(0)?)?)).transpose()
        })
    }
}

impl From<millpond_ops::Error> for Error {
    fn from(error: millpond_ops::Error) -> Self {
        let kind = match error.kind() {
            millpond_ops::ErrorKind::NotFound => ErrorKind::NotFound,
            millpond_ops::ErrorKind::Conflict => ErrorKind::Conflict,
            millpond_ops::ErrorKind::Io => ErrorKind::Other,
            _ => ErrorKind::Invalid,
        };
        Self::new(kind, error.to_string())
    }
}
