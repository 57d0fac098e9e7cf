//! What an operator does to jobs.

use tokio_postgres::error::SqlState;

use super::CHANNEL;
use super::read::STATE;
use crate::jobs::store::Change;
use crate::postgres::{Connection, Param, Result};

/// Of jobs that share a unique key it takes the first, and only if no unfinished job has that key.
const RETRY: &str = "
    UPDATE millpond.jobs SET state = 'waiting', due_at = now(), finished_at = NULL, attempts = 0,
        started = true, alone = false, crashes = 0, progress_done = NULL, progress_total = NULL
    WHERE state IN ('dead', 'cancelled') AND id = ANY (ARRAY(
        SELECT min(id) FROM millpond.jobs AS job
        WHERE id = ANY ($1) AND state IN ('dead', 'cancelled') AND (
            SELECT id FROM millpond.jobs
            WHERE kind = job.kind AND unique_key = job.unique_key AND finished_at IS NULL) IS NULL
        GROUP BY kind, unique_key, CASE WHEN unique_key IS NULL THEN id END))";

pub(super) async fn apply(db: &Connection, change: Change, ids: &Vec<i64>) -> Result<u64> {
    let sql: String = match change {
        Change::Cancel => {
            "UPDATE millpond.jobs SET state = 'cancelled', finished_at = now(), lease_until = NULL
             WHERE id = ANY ($1) AND finished_at IS NULL"
                .into()
        }
        Change::Retry => RETRY.into(),
        Change::RunNow => {
            "UPDATE millpond.jobs SET state = 'waiting', due_at = least(due_at, now())
             WHERE id = ANY ($1) AND state = 'scheduled'"
                .into()
        }
        Change::Delete(only) => {
            let and_state = only.map_or(String::new(), |state| format!("AND {STATE} = '{state}'"));
            format!(
                "DELETE FROM millpond.jobs WHERE id = ANY ($1) AND state <> 'running' {and_state}"
            )
        }
    };
    loop {
        match commit(db, &sql, ids).await {
            // A job with one of the keys was enqueued meanwhile, and the next try sees it.
            Err(failure) if failure.code() == Some(&SqlState::UNIQUE_VIOLATION) => {}
            changed => return changed,
        }
    }
}

pub(super) async fn set_paused(db: &Connection, kind: &str, is_paused: bool) -> Result<()> {
    let sql = if is_paused {
        "INSERT INTO millpond.paused_kinds VALUES ($1) ON CONFLICT DO NOTHING"
    } else {
        "DELETE FROM millpond.paused_kinds WHERE kind = $1"
    };
    commit(db, sql, &kind).await.map(drop)
}

/// Runs `sql`, and tells the workers.
async fn commit(db: &Connection, sql: &str, argument: &dyn Param) -> Result<u64> {
    db.transaction(async || {
        // Statistics lag behind a queue, and a scan of the table for each batch would be quadratic.
        db.batch(&format!(
            "SET LOCAL enable_seqscan = off; SET LOCAL jit = off;
             SELECT millpond._commit_durably(); NOTIFY {CHANNEL}"
        ))
        .await?;
        db.execute(sql, &[argument]).await
    })
    .await
}
