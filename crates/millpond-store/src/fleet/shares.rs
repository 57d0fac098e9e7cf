//! The SQL of budgets.

use std::time::Duration;

use millpond_ops::fleet::{
    Division, Ledger, Renewal, Renewed, ShareAnswer, ShareRequest, ShareRow,
};
use tokio_postgres::Row;

use super::json::to_json;
use crate::postgres::{Connection, Param, Result};

pub(super) async fn renew(db: &Connection, fleet: &str, renewal: &Renewal) -> Result<Renewed> {
    let sql = "SELECT * FROM millpond._fleet_renew($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)";
    let requests: &[ShareRequest] = &renewal.shares;
    let column = |field: fn(&ShareRequest) -> u32| -> Vec<i32> {
        requests.iter().map(|request| field(request).cast_signed()).collect()
    };
    let names: Vec<&str> = requests.iter().map(|request| request.budget.as_str()).collect();
    let params: [&dyn Param; 13] = [
        &fleet,
        &renewal.id,
        &renewal.instance,
        &renewal.turn.cast_signed(),
        &renewal.lease.as_secs_f64(),
        &renewal.floor_lease.as_secs_f64(),
        &renewal.floor_part,
        &renewal.is_leaving,
        &names,
        &column(|request| request.configured),
        &column(|request| request.demand),
        &column(|request| request.held),
        &column(|request| request.floor),
    ];
    let row = db.query_one(sql, &params).await?;

    let shares: Vec<Option<i32>> = row.try_get("shares")?;
    let floors: Vec<Option<i32>> = row.try_get("floors")?;
    let since_divisions: Vec<Option<f64>> = row.try_get("since_divisions")?;
    let summaries: Vec<Option<&str>> = row.try_get("summaries")?;
    let answer = |index: usize| {
        Some(ShareAnswer {
            share: shares[index]?.unsigned_abs(),
            floor: floors[index]?.unsigned_abs(),
            since_division: since_divisions[index].map_or(Duration::MAX, seconds),
            summary: summaries[index].and_then(|json| serde_json::from_str(json).ok()),
        })
    };
    let revision: Option<i64> = row.try_get("last_revision")?;
    Ok(Renewed {
        revision: revision.map(i64::unsigned_abs).zip(row.try_get("revised_at")?),
        shares: (0..requests.len()).map(answer).collect(),
    })
}

pub(super) async fn begin_division(
    db: &Connection,
    fleet: &str,
    budget: &str,
    gap: Duration,
) -> Result<Option<Ledger>> {
    let sql = "SELECT * FROM millpond._fleet_begin_division($1, $2, $3, $4)";
    let kept = ShareRow::KEPT.as_secs_f64();
    let rows = db.query(sql, &[&fleet, &budget, &gap.as_secs_f64(), &kept]).await?;
    let Some(first) = rows.first() else { return Ok(None) };
    let read = |row: &Row| -> Result<ShareRow> {
        let time = |column: &str| row.try_get::<_, Option<f64>>(column).map(|it| it.map(seconds));
        Ok(ShareRow {
            floor_part: row.try_get("floor_part")?,
            granted: count(row, "granted")?,
            granted_floor: count(row, "granted_floor")?,
            is_leaving: row.try_get("is_leaving")?,
            // An instance of format 1 does not say, and is taken to be old and punctual.
            age: time("age")?.unwrap_or(Duration::MAX),
            silence: time("silence")?.unwrap_or_default(),
            lease: time("lease")?.unwrap_or_default(),
            ..holdings(row)?
        })
    };
    Ok(Some(Ledger {
        round: first.try_get::<_, i64>("new_round")?.unsigned_abs(),
        time: first.try_get("began")?,
        set_live: first.try_get::<_, Option<i32>>("set_live")?.map(i32::unsigned_abs),
        rows: rows.iter().map(read).collect::<Result<_>>()?,
    }))
}

pub(super) async fn finish_division(
    db: &Connection,
    fleet: &str,
    budget: &str,
    division: &Division,
) -> Result<()> {
    let sql = "SELECT millpond._fleet_finish_division($1, $2, $3, $4, $5, $6, $7, $8, $9)";
    let grants = || division.grants.iter();
    let params: [&dyn Param; 9] = [
        &fleet,
        &budget,
        &division.round.cast_signed(),
        &division.limit.cast_signed(),
        &division.floor_limit.cast_signed(),
        &to_json(&division.summary)?,
        &grants().map(|grant| grant.id.as_str()).collect::<Vec<&str>>(),
        &grants().map(|grant| grant.share.cast_signed()).collect::<Vec<i32>>(),
        &grants().map(|grant| grant.floor.cast_signed()).collect::<Vec<i32>>(),
    ];
    db.execute(sql, &params).await.map(drop)
}

/// It reads only the columns of format 1, which are all that a status shows.
pub(super) async fn read(db: &Connection, fleet: &str) -> Result<Vec<(String, ShareRow)>> {
    let sql = "SELECT name, id, instance, configured, demand, held, floor,
                   lease_until >= now() AS is_live
               FROM millpond.fleet_shares WHERE fleet = $1 AND floor_until >= now()";
    let rows = db.query(sql, &[&fleet]).await?;
    rows.iter().map(|row| Ok((row.try_get("name")?, holdings(row)?))).collect()
}

fn holdings(row: &Row) -> Result<ShareRow> {
    Ok(ShareRow {
        id: row.try_get("id")?,
        instance: row.try_get("instance")?,
        configured: count(row, "configured")?,
        demand: count(row, "demand")?,
        held: count(row, "held")?,
        floor: count(row, "floor")?,
        is_live: row.try_get("is_live")?,
        ..ShareRow::default()
    })
}

fn count(row: &Row, column: &str) -> Result<u32> {
    Ok(row.try_get::<_, i32>(column)?.unsigned_abs())
}

/// A renewal may commit after a division has read the clock, so a time can be slightly negative.
fn seconds(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or_default()
}
