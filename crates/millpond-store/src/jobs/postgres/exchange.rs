//! A worker's exchange: a call of `millpond._exchange_2`, and then, for a large claim, a read of its jobs.

use std::collections::HashSet;
use std::time::{Duration, Instant, SystemTime};

use futures_util::future::join;
use tokio_postgres::Row;

use super::{column, duration};
use crate::Error;
use crate::jobs::JobId;
use crate::jobs::exchange::{
    CHORE_BATCH, Chores, Claim, Claimed, Exchange, Exchanged, Kind, LEASE_ENDED, Lease, Outcome,
    Rescued, Update,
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

/// Claimed jobs that were too large to come with the answer.
struct Unread {
    leases: Vec<Lease>,
    /// Where their rows are, as a `tid[]`.
    places: String,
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
    let (answer, unread) = pool.call(limit, async |db| call(db, exchange, parts).await).await?;
    let Some(unread) = unread else { return Ok(answer) };
    Ok(match pool.call(limit, async |db| read(db, &exchange.kinds, &unread).await).await {
        Ok(claimed) => Exchanged { claimed, ..answer },
        Err(error) => Exchanged { unread: unread.leases, claim_error: Some(error), ..answer },
    })
}

async fn call(
    db: &Connection,
    Exchange { kinds, lease, forgets, .. }: &Exchange,
    Parts { updates, chores, claim }: Parts<'_>,
) -> Result<(Exchanged, Option<Unread>)> {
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

    let (lost, paused): (Vec<i64>, Vec<&str>) = (row.try_get("lost")?, row.try_get("paused")?);
    let answer = Exchanged {
        lost: lost.into_iter().map(|place| updates[place as usize - 1].lease).collect(),
        rescued: rescued(&row)?,
        more_chores: row.try_get("more_chores")?,
        more_jobs: row.try_get("more_jobs")?,
        next_due: row.try_get::<_, Option<f64>>("next_due")?.map(duration),
        paused: (0..kinds.len()).filter(|&index| paused.contains(&kinds[index].name)).collect(),
        ..Exchanged::default()
    };
    Ok(match row.try_get("places")? {
        Some(places) => (answer, Some(Unread { leases: leases(&row)?, places })),
        None => (Exchanged { claimed: claimed(&row)?, ..answer }, None),
    })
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

/// Leaves out a job that has been cancelled or rescued since its claim.
async fn read(db: &Connection, kinds: &[Kind], unread: &Unread) -> Result<Vec<Claimed>> {
    let sql = "SELECT * FROM millpond._claimed($1, $2::tid[])";
    let row = db.query_one(sql, &[&column(kinds, |kind| kind.name), &unread.places]).await?;
    let ours: HashSet<&Lease> = unread.leases.iter().collect();
    Ok(claimed(&row)?.into_iter().filter(|job| ours.contains(&job.lease)).collect())
}

fn rescued(row: &Row) -> Result<Vec<Rescued>> {
    let Some(ids) = row.try_get::<_, Option<Vec<i64>>>("rescued")? else { return Ok(Vec::new()) };
    let states: Vec<&str> = row.try_get("rescued_states")?;
    let job = |(id, state): (i64, &str)| Ok(Rescued { id: JobId(id), state: state.parse()? });
    ids.into_iter().zip(states).map(job).collect()
}

fn leases(row: &Row) -> Result<Vec<Lease>> {
    let Some(ids) = row.try_get::<_, Option<Vec<i64>>>("ids")? else { return Ok(Vec::new()) };
    let tokens: Vec<i64> = row.try_get("tokens")?;
    Ok(ids.into_iter().zip(tokens).map(|(id, token)| Lease { id: JobId(id), token }).collect())
}

fn claimed(row: &Row) -> Result<Vec<Claimed>> {
    let leases: Vec<Lease> = leases(row)?;
    if leases.is_empty() {
        return Ok(Vec::new());
    }
    let kinds: Vec<Option<i32>> = row.try_get("kind_places")?;
    let payloads: Vec<&str> = row.try_get("payloads")?;
    let traces: Vec<Option<&str>> = row.try_get("traces")?;
    let slots: Vec<Option<SystemTime>> = row.try_get("slots")?;
    let priorities: Vec<i32> = row.try_get("priorities")?;
    let numbers: Vec<i32> = row.try_get("numbers")?;
    let crashed: Vec<bool> = row.try_get("crashed")?;
    let suspects: Vec<bool> = row.try_get("suspects")?;
    let job = |(index, lease): (usize, Lease)| {
        Some(Claimed {
            lease,
            kind: kinds[index]? as usize - 1,
            payload: payloads[index].to_owned(),
            trace: traces[index].map(str::to_owned),
            slot: slots[index],
            priority: priorities[index],
            attempt: numbers[index] as u32,
            has_crashed: crashed[index],
            is_suspect: suspects[index],
        })
    };
    Ok(leases.into_iter().enumerate().filter_map(job).collect())
}
