//! Stores new jobs.

use rusqlite::{Connection, OptionalExtension, Result, params};

use super::due;
use crate::jobs::store::{Receipt, Row};
use crate::jobs::{Enqueued, JobId};

/// Ids are near the microseconds since this time, the start of 2025.
const ID_EPOCH: i64 = 1_735_689_600_000;
/// How long after a worker's last batch its receipt is kept: 30 days.
const KEEP_RECEIPTS: i64 = 30 * 86_400_000;

/// Moves past every id that could have been given out before `time`, even by a file that a backup
/// has since replaced.
pub(super) fn skip_old_ids(db: &Connection, time: i64) -> Result<()> {
    let sql = "UPDATE sqlite_sequence SET seq = ?1 WHERE name = 'millpond_jobs' AND seq < ?1";
    db.prepare_cached(sql)?.execute([(time - ID_EPOCH) * 1000]).map(drop)
}

pub(super) fn batch(
    db: &Connection,
    rows: &[Row],
    receipt: Option<Receipt>,
    now: i64,
) -> Result<Vec<Enqueued>> {
    if let Some(receipt) = receipt
        && !is_first_delivery(db, receipt, now)?
    {
        return Ok(Vec::new());
    }
    all(db, rows, None, now)
}

fn is_first_delivery(db: &Connection, receipt: Receipt, now: i64) -> Result<bool> {
    if receipt.batch == 1 {
        db.execute("DELETE FROM millpond_receipts WHERE stored_at < ?1", [now - KEEP_RECEIPTS])?;
    }
    let mut record = db.prepare_cached(
        "INSERT INTO millpond_receipts VALUES (?1, ?2, ?3)
         ON CONFLICT (sender) DO UPDATE SET batch = ?2, stored_at = ?3 WHERE batch < ?2",
    )?;
    Ok(record.execute([receipt.sender, receipt.batch, now])? > 0)
}

/// `slot` is the time that they are for, if a schedule enqueues them.
pub(super) fn all(
    db: &Connection,
    rows: &[Row],
    slot: Option<i64>,
    now: i64,
) -> Result<Vec<Enqueued>> {
    let mut insert = db.prepare_cached(
        "INSERT INTO millpond_jobs (kind, state, priority, created_at, due_at, finished_at,
             unique_key, trace, payload, slot_at, attempts, errors)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11 IS NOT NULL, iif(?11 IS NULL, '[]',
             json_array(json_object('attempt', 1, 'time', ?4, 'message', ?11))))",
    )?;
    let mut answers: Vec<Enqueued> = Vec::with_capacity(rows.len());
    for row in rows {
        let Row { kind, payload, delay, priority, unique_key, trace, error, dead } = row;
        if let Some(id) = holder(db, kind, unique_key.as_deref())? {
            answers.push(Enqueued { id, is_new: false });
            continue;
        }
        let state = match (dead, delay.is_zero()) {
            (true, _) => "dead",
            (false, true) => "waiting",
            (false, false) => "scheduled",
        };
        let due = due(now, *delay);
        let finished = dead.then_some(now);
        let id = insert.insert(params![
            kind, state, priority, now, due, finished, unique_key, trace, payload, slot, error
        ])?;
        answers.push(Enqueued { id: JobId(id), is_new: true });
    }
    Ok(answers)
}

/// The unfinished job that has this unique key.
fn holder(db: &Connection, kind: &str, unique_key: Option<&str>) -> Result<Option<JobId>> {
    let Some(key) = unique_key else { return Ok(None) };
    db.prepare_cached(
        "SELECT id FROM millpond_jobs INDEXED BY millpond_jobs_unique
         WHERE kind = ?1 AND unique_key = ?2 AND finished_at IS NULL",
    )?
    .query_row([kind, key], |row| row.get(0).map(JobId))
    .optional()
}
