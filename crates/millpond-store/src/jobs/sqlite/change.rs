//! What an operator does to jobs.

use rusqlite::{Connection, Result};

use super::read::STATE;
use crate::jobs::JobId;
use crate::jobs::store::Change;

pub(super) fn apply(db: &Connection, change: Change, ids: &[JobId], now: i64) -> Result<u64> {
    let sql: String = match change {
        Change::Cancel => {
            "UPDATE millpond_jobs SET state = 'cancelled', finished_at = ?1, lease_until = NULL
             WHERE id = ?2 AND finished_at IS NULL"
                .into()
        }
        // `OR IGNORE` passes over a job whose unique key is taken.
        Change::Retry => {
            "UPDATE OR IGNORE millpond_jobs SET state = 'waiting', due_at = ?1, finished_at = NULL,
                 attempts = 0, started = 1, alone = 0, crashes = 0,
                 progress_done = NULL, progress_total = NULL
             WHERE id = ?2 AND state IN ('dead', 'cancelled')"
                .into()
        }
        Change::RunNow => "UPDATE millpond_jobs SET state = 'waiting', due_at = min(due_at, ?1)
             WHERE id = ?2 AND state = 'scheduled'"
            .into(),
        Change::Delete(only) => {
            let and_state = only.map_or(String::new(), |state| format!("AND {STATE} = '{state}'"));
            format!("DELETE FROM millpond_jobs WHERE id = ?2 AND state != 'running' {and_state}")
        }
    };
    let mut statement = db.prepare(&sql)?;
    ids.iter().map(|id| Ok(statement.execute([now, id.0])? as u64)).sum()
}

pub(super) fn set_paused(db: &Connection, kind: &str, is_paused: bool) -> Result<()> {
    let sql = if is_paused {
        "INSERT OR IGNORE INTO millpond_paused_kinds VALUES (?1)"
    } else {
        "DELETE FROM millpond_paused_kinds WHERE kind = ?1"
    };
    db.execute(sql, [kind]).map(drop)
}
