//! The table of instances.

use std::time::Duration;

pub(super) use millpond_ops::fleet::{Entry, Outcome, Report};

use super::{from_json, to_json};
use crate::postgres::{Connection, Result};

/// How long a silent instance stays listed. It outlasts the longest guard, which asks after it.
const REMEMBERED: Duration = Duration::from_secs(20 * 60);

pub(super) async fn read(db: &Connection, fleet: &str) -> Result<Vec<Entry>> {
    let sql = "SELECT id, lease_until >= now(), extract(epoch FROM now() - seen_at)::float8,
                   report, trial
               FROM millpond.fleet_instances
               WHERE fleet = $1 AND lease_until > now() - make_interval(secs => $2) ORDER BY id";
    let rows = db.query(sql, &[&fleet, &REMEMBERED.as_secs_f64()]).await?;
    let entries = rows.iter().map(|row| {
        Ok(Entry {
            id: row.try_get(0)?,
            is_live: row.try_get(1)?,
            silent_seconds: row.try_get::<_, f64>(2)?.max(0.0),
            report: from_json(row.try_get(3)?)?,
            outcome: row.try_get::<_, Option<&str>>(4)?.map(from_json).transpose()?,
        })
    });
    entries.collect()
}

/// Renews the lease. It is true for the live instance with the first id, which does the chores.
pub(super) async fn renew(
    db: &Connection,
    (fleet, id): (&str, &str),
    lease: Duration,
    report: &Report,
    outcome: Option<&Outcome>,
) -> Result<bool> {
    let sql = "INSERT INTO millpond.fleet_instances
               VALUES ($1, $2, now(), now() + make_interval(secs => $3), $4, $5)
               ON CONFLICT (fleet, id) DO UPDATE SET seen_at = excluded.seen_at,
                   lease_until = excluded.lease_until, report = excluded.report, trial = excluded.trial
               RETURNING NOT EXISTS (SELECT FROM millpond.fleet_instances
                   WHERE fleet = $1 AND id < $2 AND lease_until >= now())";
    let (report, outcome) = (to_json(report)?, outcome.map(to_json).transpose()?);
    let row = db.query_one(sql, &[&fleet, &id, &lease.as_secs_f64(), &report, &outcome]).await?;
    let is_first = row.try_get(0)?;
    if is_first {
        let sql = "DELETE FROM millpond.fleet_instances
                   WHERE fleet = $1 AND lease_until < now() - make_interval(secs => $2)";
        db.execute(sql, &[&fleet, &REMEMBERED.as_secs_f64()]).await?;
    }
    Ok(is_first)
}

pub(super) async fn leave(db: &Connection, fleet: &str, id: &str) -> Result<()> {
    let sql = "DELETE FROM millpond.fleet_instances WHERE fleet = $1 AND id = $2";
    db.execute(sql, &[&fleet, &id]).await.map(drop)
}
