//! Status, lists and counts.

use tokio_postgres::Row;

use super::duration;
use crate::jobs::store::Counting;
use crate::jobs::{AttemptError, JobFilter, JobId, JobState, JobStatus, KindStats, Progress};
use crate::postgres::{Connection, Result};
use crate::{Error, ErrorKind};

/// The state as users see it.
pub(super) const STATE: &str =
    "CASE WHEN state = 'scheduled' AND due_at <= now() THEN 'waiting' ELSE state END";

fn columns(has_payloads: bool) -> String {
    let payloads = if has_payloads { "payload, result" } else { "''::text, NULL::text" };
    format!(
        "id, kind, {STATE}, priority, unique_key, attempts, max_attempts, created_at, due_at,
         finished_at, progress_done, progress_total, {payloads}, errors::text, trace, slot_at,
         alone AND finished_at IS NULL"
    )
}

pub(super) async fn status(db: &Connection, id: JobId) -> Result<Option<JobStatus>> {
    let sql = format!("SELECT {} FROM millpond.jobs WHERE id = $1", columns(true));
    db.query_opt(&sql, &[&id.0]).await?.as_ref().map(decode).transpose()
}

pub(super) async fn list(db: &Connection, filter: &JobFilter) -> Result<Vec<JobStatus>> {
    let order = format!("id DESC LIMIT {}", filter.limit);
    matching(db, filter, &columns(filter.has_payloads), &order).await?.iter().map(decode).collect()
}

pub(super) async fn ids(db: &Connection, filter: &JobFilter) -> Result<Vec<JobId>> {
    let rows: Vec<Row> = matching(db, filter, "id", "id").await?;
    rows.iter().map(|row| Ok(JobId(row.try_get(0)?))).collect()
}

pub(super) async fn key_holder(db: &Connection, id: JobId) -> Result<Option<JobId>> {
    let sql = "SELECT holder.id FROM millpond.jobs AS job
                   JOIN millpond.jobs AS holder USING (kind, unique_key)
               WHERE job.id = $1 AND holder.id <> $1 AND holder.finished_at IS NULL";
    db.query_opt(sql, &[&id.0]).await?.map(|row| Ok(JobId(row.try_get(0)?))).transpose()
}

async fn matching(
    db: &Connection,
    filter: &JobFilter,
    columns: &str,
    order: &str,
) -> Result<Vec<Row>> {
    // Each is written as its index is, so that the planner may use it.
    let among = match filter.state {
        None => "true".to_owned(),
        Some(JobState::Scheduled) => "state = 'scheduled' AND due_at > now()".to_owned(),
        Some(JobState::Waiting) => {
            "(state = 'waiting' OR state = 'scheduled' AND due_at <= now())".to_owned()
        }
        Some(JobState::Running) => "state = 'running'".to_owned(),
        Some(finished) => format!("state = '{finished}' AND finished_at IS NOT NULL"),
    };
    let sql = format!(
        "SELECT {columns} FROM millpond.jobs
         WHERE {among} AND ($1 IS NULL OR kind = $1) AND id < $2 ORDER BY {order}"
    );
    db.query(&sql, &[&filter.kind, &filter.before.map_or(i64::MAX, i64::from)]).await
}

pub(super) async fn stats(db: &Connection, counting: Counting) -> Result<Vec<KindStats>> {
    let only = if counting == Counting::Backlog { "AND state = 'dead'" } else { "" };
    let wait = "extract(epoch FROM now() - min(due_at))::float8";
    let sql = format!(
        "SELECT kind, {STATE}, count(*), {wait} FROM millpond.jobs
             WHERE state = 'scheduled' GROUP BY 1, 2
         UNION ALL SELECT kind, 'waiting', count(*), {wait} FROM millpond.jobs
             WHERE state = 'waiting' GROUP BY 1
         UNION ALL SELECT kind, 'running', count(*), 0 FROM millpond.jobs
             WHERE state = 'running' GROUP BY 1
         UNION ALL SELECT kind, state, count(*), 0 FROM millpond.jobs
             WHERE finished_at IS NOT NULL {only} GROUP BY 1, 2"
    );
    let group = |row: &Row| {
        let (state, count): (&str, i64) = (row.try_get(1)?, row.try_get(2)?);
        Ok((row.try_get(0)?, state.parse()?, count as u64, duration(row.try_get(3)?)))
    };
    let groups: Result<Vec<_>> = db.query(&sql, &[]).await?.iter().map(group).collect();
    let paused = db.query_one("SELECT ARRAY(TABLE millpond.paused_kinds)", &[]).await?;
    Ok(KindStats::sum(groups?, paused.try_get(0)?))
}

fn decode(row: &Row) -> Result<JobStatus> {
    let id = JobId(row.try_get(0)?);
    let number = |column| row.try_get::<_, Option<i64>>(column);
    let progress = number(10)?.zip(number(11)?);
    let unreadable =
        |error| Error::new(ErrorKind::Unreadable, format!("job {id} has damaged errors: {error}"));
    Ok(JobStatus {
        id,
        kind: row.try_get(1)?,
        state: row.try_get::<_, &str>(2)?.parse()?,
        priority: row.try_get(3)?,
        unique_key: row.try_get(4)?,
        attempts: row.try_get::<_, i32>(5)? as u32,
        max_attempts: number(6)?.map(|most| most as u32),
        created: row.try_get(7)?,
        due: row.try_get(8)?,
        finished: row.try_get(9)?,
        progress: progress.map(|(done, total)| Progress { done: done as u64, total: total as u64 }),
        payload: row.try_get(12)?,
        result: row.try_get(13)?,
        errors: AttemptError::decode_all(row.try_get(14)?).map_err(unreadable)?,
        trace: row.try_get(15)?,
        slot: row.try_get(16)?,
        suspect: row.try_get(17)?,
    })
}
