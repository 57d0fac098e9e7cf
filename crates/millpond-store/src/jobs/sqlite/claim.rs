//! Chooses waiting jobs, and gives them to a worker.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use rusqlite::{Connection, Result, Row, params};

use super::due;
use crate::jobs::JobId;
use crate::jobs::exchange::{Claim, Claimed, Exchange, Kind, Lease};
use crate::jobs::status::moment;

/// A job's id, and the index of its kind.
type Chosen = (i64, usize);

/// `among` are indexes into `kinds`.
pub(super) fn choose(
    db: &Connection,
    kinds: &[Kind],
    among: &[usize],
    claim: &Claim,
) -> Result<Vec<Chosen>> {
    let mut heads = db.prepare_cached(
        "SELECT priority, due_at, id FROM millpond_jobs INDEXED BY millpond_jobs_waiting
         WHERE state = 'waiting' AND kind = ?1 AND alone = ?2
         ORDER BY priority DESC, due_at, id LIMIT ?3",
    )?;
    let mut first_waiting = |are_suspects: bool, limit: usize| -> Result<Vec<Chosen>> {
        let mut found: Vec<(Reverse<i64>, i64, i64, usize)> = Vec::new();
        for &index in among {
            let mut rows = heads.query(params![kinds[index].name, are_suspects, limit as i64])?;
            while let Some(row) = rows.next()? {
                found.push((Reverse(row.get(0)?), row.get(1)?, row.get(2)?, index));
            }
        }
        found.sort();
        Ok(found.into_iter().take(limit).map(|(_, _, id, kind)| (id, kind)).collect())
    };
    let suspect = first_waiting(true, claim.takes_suspect.into())?;
    if suspect.is_empty() { first_waiting(false, claim.jobs) } else { Ok(suspect) }
}

/// Claims the jobs in order, until their payloads have `bytes`.
pub(super) fn take(
    db: &Connection,
    exchange: &Exchange,
    chosen: &[Chosen],
    mut bytes: usize,
    now: i64,
) -> Result<Vec<Claimed>> {
    // It reads them as they will be. One statement for many jobs opens the table and its indexes once.
    let mut read = db.prepare_cached(
        "SELECT max(token + 1, ?2), CAST(payload AS BLOB), CAST(trace AS BLOB), slot_at, priority,
             attempts + 1, crashes > 0, alone
         FROM json_each(?1) AS chosen CROSS JOIN millpond_jobs ON millpond_jobs.id = chosen.value",
    )?;
    let mut take = db.prepare_cached(
        "UPDATE millpond_jobs SET state = 'running', attempts = attempts + 1, started = 0,
             token = max(token + 1, ?2), lease_until = ?3, max_attempts = ?4,
             progress_done = NULL, progress_total = NULL
         WHERE id IN (SELECT value FROM json_each(?1))",
    )?;
    let micros = now * 1000;
    let lease_until = due(now, exchange.lease);
    let mut claimed: Vec<Claimed> = Vec::with_capacity(chosen.len());
    let mut rows = read.query(params![json_array(chosen.iter().map(|&(id, _)| id)), micros])?;
    for &(id, kind) in chosen {
        let Some(row) = rows.next()?.filter(|_| bytes > 0) else { break };
        let job = decode(row, JobId(id), kind)?;
        bytes = bytes.saturating_sub(job.payload.len());
        claimed.push(job);
    }
    drop(rows);
    for kind in BTreeSet::from_iter(claimed.iter().map(|job| job.kind)) {
        let ids = claimed.iter().filter(|job| job.kind == kind).map(|job| job.lease.id.0);
        let max_attempts = exchange.kinds[kind].max_attempts;
        take.execute(params![json_array(ids), micros, lease_until, max_attempts])?;
    }
    Ok(claimed)
}

fn json_array(ids: impl Iterator<Item = i64>) -> String {
    serde_json::Value::from_iter(ids).to_string()
}

fn decode(row: &Row<'_>, id: JobId, kind: usize) -> Result<Claimed> {
    // Text that an outside writer got wrong must fail its own job, not every claim.
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Ok(Claimed {
        lease: Lease { id, token: row.get(0)? },
        kind,
        payload: text(row.get_ref(1)?.as_blob()?),
        trace: row.get_ref(2)?.as_blob_or_null()?.map(text),
        slot: row.get::<_, Option<i64>>(3)?.map(moment),
        priority: row.get(4)?,
        attempt: row.get(5)?,
        has_crashed: row.get(6)?,
        is_suspect: row.get(7)?,
    })
}
