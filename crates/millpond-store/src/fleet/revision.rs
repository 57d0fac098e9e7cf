//! The log of revisions, whose last entry is the fleet's state.

pub(super) use millpond_ops::fleet::{difference, differences};

use super::{FleetRevision, from_json, to_json};
use crate::postgres::{Connection, Result};
use crate::{Error, ErrorKind};

/// Newest first, from `newest` or else from the last.
pub(super) async fn up_to(
    db: &Connection,
    fleet: &str,
    newest: Option<u64>,
    limit: usize,
) -> Result<Vec<FleetRevision>> {
    let sql = "SELECT to_jsonb(r)::text FROM millpond.fleet_revisions r
               WHERE fleet = $1 AND revision <= $2 ORDER BY revision DESC LIMIT $3";
    let newest = newest.and_then(|newest| i64::try_from(newest).ok()).unwrap_or(i64::MAX);
    let rows = db.query(sql, &[&fleet, &newest, &(limit as i64)]).await?;
    rows.iter().map(|row| Ok(from_json(row.try_get(0)?)?)).collect()
}

pub(super) async fn last(db: &Connection, fleet: &str) -> Result<FleetRevision> {
    Ok(up_to(db, fleet, None, 1).await?.pop().unwrap_or_else(FleetRevision::zero))
}

/// Fails with `Conflict` if its number is taken.
pub(super) async fn append(
    db: &Connection,
    fleet: &str,
    next: &FleetRevision,
) -> Result<FleetRevision> {
    let sql = "INSERT INTO millpond.fleet_revisions AS r
               SELECT * FROM jsonb_populate_record(NULL::millpond.fleet_revisions,
                   $2::jsonb || jsonb_build_object('fleet', $1, 'time', now()))
               ON CONFLICT DO NOTHING RETURNING to_jsonb(r)::text";
    let row = db.query_opt(sql, &[&fleet, &to_json(next)?]).await?.ok_or_else(|| {
        let message = format!("another change became revision {} first; look again", next.revision);
        Error::new(ErrorKind::Conflict, message)
    })?;
    Ok(from_json(row.try_get(0)?)?)
}
