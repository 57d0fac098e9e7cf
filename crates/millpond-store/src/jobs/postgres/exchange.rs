//! A worker's exchange: a call of `millpond._exchange_2`, and then a read of the jobs that it claimed.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use futures_util::future::join;
use tokio_postgres::Row;

use super::{column, duration};
use crate::Error;
use crate::jobs::JobId;
use crate::jobs::exchange::{
    CHORE_BATCH, Chores, Claim, Claimed, Exchange, Exchanged, Kind, LEASE_ENDED, Lease, Outcome,
    Update,
};
use crate::postgres::{Connection, LIMIT, Param, Pool, Result};

/// From this many updates and as many claims, the two go to the server side by side.
const LARGE: usize = 64;

/// The parts of an exchange that go in one call.
#[derive(Clone, Copy)]
struct Parts<'a> {
    updates: &'a [Update],
    chores: Option<Chores>,
    claim: Option<&'a Claim>,
}

pub(super) async fn run(pool: &Pool, exchange: &Exchange) -> Result<Exchanged, Error> {
    let Exchange { updates, chores, claim, .. } = exchange;
    let all = Parts { updates, chores: *chores, claim: claim.as_ref() };
    if updates.len().min(all.claim.map_or(0, |claim| claim.jobs)) < LARGE {
        return send(pool, exchange, all).await;
    }
    let update = || send(pool, exchange, Parts { updates, chores: None, claim: None });
    match join(update(), send(pool, exchange, Parts { updates: &[], ..all })).await {
        (Ok(Exchanged { lost, .. }), Ok(claimed)) => Ok(Exchanged { lost, ..claimed }),
        // To fail now would leave these claims to their leases.
        (Err(_), Ok(claimed)) => Ok(Exchanged { lost: update().await?.lost, ..claimed }),
        (updated, Err(error)) => Ok(Exchanged { claim_error: Some(error), ..updated? }),
    }
}

async fn send(pool: &Pool, exchange: &Exchange, parts: Parts<'_>) -> Result<Exchanged, Error> {
    // A silent connection is given up while another can still renew the leases.
    let limit = (exchange.lease / 3).clamp(LIMIT / 2, LIMIT);
    let (answer, leases) = pool.call(limit, async |db| call(db, exchange, parts).await).await?;
    if leases.is_empty() {
        return Ok(answer);
    }
    Ok(match pool.call(limit, async |db| read(db, &exchange.kinds, &leases).await).await {
        Ok(claimed) => Exchanged { claimed, ..answer },
        Err(error) => Exchanged { unread: leases, claim_error: Some(error), ..answer },
    })
}

/// Gives the new leases beside the rest of the answer.
async fn call(
    db: &Connection,
    Exchange { kinds, lease, forgets, .. }: &Exchange,
    Parts { updates, chores, claim }: Parts<'_>,
) -> Result<(Exchanged, Vec<Lease>)> {
    let wanted_kinds = claim.iter().flat_map(|claim| &claim.kinds).map(|&index| kinds[index].name);
    let rescues = chores.is_some_and(|chores| Instant::now() < chores.rescue_before);
    let params: [&dyn Param; 20] = [
        &column(&**kinds, |kind| kind.name),
        &column(&**kinds, |kind| i64::from(kind.max_attempts)),
        &lease.as_secs_f64(),
        forgets,
        &column(updates, |update| update.lease.id.0),
        &column(updates, |update| update.lease.token),
        &column(updates, |update| update.has_started),
        &column(updates, |update| change(update).0),
        &column(updates, |update| change(update).1),
        &column(updates, |update| change(update).2.map(|pause| pause.as_secs_f64())),
        &column(updates, |update| update.progress.map(|progress| progress.done as i64)),
        &column(updates, |update| update.progress.map(|progress| progress.total as i64)),
        &chores.map(|chores| chores.retention.finished.as_secs_f64()),
        &chores.and_then(|chores| chores.retention.dead).map(|age| age.as_secs_f64()),
        &rescues.then_some(LEASE_ENDED),
        &(CHORE_BATCH as i32),
        &Vec::from_iter(wanted_kinds),
        &claim.map_or(0, |claim| claim.jobs as i32),
        &claim.map_or(0, |claim| claim.bytes as i64),
        &claim.is_some_and(|claim| claim.takes_suspect),
    ];
    let sql = "SELECT * FROM millpond._exchange_2($1, $2, $3, $4, $5, $6, $7, $8, $9, $10,
                   $11, $12, $13, $14, $15, $16, $17, $18, $19, $20)";
    let row = db.query_one(sql, &params).await?;

    let numbers = |name| row.try_get::<_, Option<Vec<i64>>>(name).map(Option::unwrap_or_default);
    let paused: Vec<&str> = row.try_get("paused")?;
    let answer = Exchanged {
        lost: numbers("lost")?.into_iter().map(|place| updates[place as usize - 1].lease).collect(),
        more_chores: row.try_get("more_chores")?,
        more_jobs: row.try_get("more_jobs")?,
        next_due: row.try_get::<_, Option<f64>>("next_due")?.map(duration),
        paused: paused.into_iter().filter_map(|name| index_of(kinds, name)).collect(),
        ..Exchanged::default()
    };
    let leases = numbers("ids")?.into_iter().zip(numbers("tokens")?);
    Ok((answer, leases.map(|(id, token)| Lease { id: JobId(id), token }).collect()))
}

/// The job's next state, its result or error, and the pause before its next attempt.
fn change(update: &Update) -> (&'static str, Option<&str>, Option<Duration>) {
    match update.outcome.as_deref() {
        None => ("running", None, None),
        Some(Outcome::Succeeded(result)) => ("succeeded", Some(result), None),
        Some(Outcome::Failed { error, retry_in: None }) => ("dead", Some(error), None),
        Some(Outcome::Failed { error, retry_in }) => ("scheduled", Some(error), *retry_in),
        Some(Outcome::HandedBack) => ("waiting", None, None),
    }
}

fn index_of(kinds: &[Kind], name: &str) -> Option<usize> {
    kinds.iter().position(|kind| kind.name == name)
}

/// Leaves out a job that has been cancelled or rescued since its claim.
async fn read(db: &Connection, kinds: &[Kind], leases: &[Lease]) -> Result<Vec<Claimed>> {
    let sql =
        "SELECT id, token, kind, payload, trace, slot_at, priority, attempts, crashes > 0, alone
               FROM millpond.jobs WHERE id = ANY ($1) AND lease_until IS NOT NULL
               ORDER BY priority DESC, due_at, id";
    let rows: Vec<Row> = db.query(sql, &[&column(leases, |lease| lease.id.0)]).await?;
    let tokens: HashMap<JobId, i64> = leases.iter().map(|lease| (lease.id, lease.token)).collect();
    let mut claimed: Vec<Claimed> = Vec::with_capacity(rows.len());
    for row in rows {
        let lease = Lease { id: JobId(row.try_get(0)?), token: row.try_get(1)? };
        let is_ours = tokens.get(&lease.id) == Some(&lease.token);
        let Some(kind) = index_of(kinds, row.try_get(2)?).filter(|_| is_ours) else { continue };
        claimed.push(Claimed {
            lease,
            kind,
            payload: row.try_get(3)?,
            trace: row.try_get(4)?,
            slot: row.try_get(5)?,
            priority: row.try_get(6)?,
            attempt: row.try_get::<_, i32>(7)? as u32,
            has_crashed: row.try_get(8)?,
            is_suspect: row.try_get(9)?,
        });
    }
    Ok(claimed)
}
