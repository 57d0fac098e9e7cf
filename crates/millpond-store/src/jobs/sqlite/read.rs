//! Status, lists and counts.

use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, OptionalExtension, Result, Row, params};

use super::between;
use crate::jobs::status::moment;
use crate::jobs::store::Counting;
use crate::jobs::{AttemptError, JobFilter, JobId, JobState, JobStatus, KindStats, Progress};

/// The state as users see it at the time `?1`.
pub(super) const STATE: &str = "iif(state = 'scheduled' AND due_at <= ?1, 'waiting', state)";

fn columns(has_payloads: bool) -> String {
    let payloads = if has_payloads { "CAST(payload AS BLOB), result" } else { "NULL, NULL" };
    format!(
        "id, kind, {STATE}, priority, CAST(unique_key AS BLOB), attempts, max_attempts, created_at,
         due_at, finished_at, progress_done, progress_total, {payloads}, errors,
         CAST(trace AS BLOB), slot_at, alone AND finished_at IS NULL"
    )
}

pub(super) fn status(db: &Connection, id: JobId, now: i64) -> Result<Option<JobStatus>> {
    let sql = format!("SELECT {} FROM millpond_jobs WHERE id = ?2", columns(true));
    db.prepare_cached(&sql)?.query_row([now, id.0], decode).optional()
}

pub(super) fn list(db: &Connection, filter: &JobFilter, now: i64) -> Result<Vec<JobStatus>> {
    let order = format!("id DESC LIMIT {}", filter.limit);
    matching(db, filter, &columns(filter.has_payloads), &order, decode, now)
}

pub(super) fn ids(db: &Connection, filter: &JobFilter, now: i64) -> Result<Vec<JobId>> {
    matching(db, filter, "id", "id", |row| row.get(0).map(JobId), now)
}

fn matching<T>(
    db: &Connection,
    filter: &JobFilter,
    columns: &str,
    order: &str,
    decode: impl FnMut(&Row<'_>) -> Result<T>,
    now: i64,
) -> Result<Vec<T>> {
    // Rare states are found by their index, and common ones by walking back from the newest job.
    let among = match filter.state {
        Some(state @ (JobState::Dead | JobState::Cancelled)) => {
            format!("WHERE id IN (SELECT id {} AND state = '{state}')", indexed(state))
        }
        Some(state @ (JobState::Running | JobState::Scheduled)) => {
            format!("WHERE id IN (SELECT id {})", indexed(state))
        }
        _ => "WHERE 1".to_owned(),
    };
    let sql = format!(
        "SELECT {columns} FROM millpond_jobs {among}
             AND (?2 IS NULL OR {STATE} = ?2) AND (?3 IS NULL OR kind = ?3) AND id < ?4
         ORDER BY {order}"
    );
    let state = filter.state.map(JobState::name);
    let before = filter.before.map_or(i64::MAX, i64::from);
    db.prepare(&sql)?.query_map(params![now, state, filter.kind, before], decode)?.collect()
}

pub(super) fn key_holder(db: &Connection, id: JobId) -> Result<Option<JobId>> {
    let sql = "SELECT holder.id FROM millpond_jobs AS job
                   JOIN millpond_jobs AS holder INDEXED BY millpond_jobs_unique USING (kind, unique_key)
               WHERE job.id = ?1 AND holder.id != ?1 AND holder.finished_at IS NULL";
    db.query_row(sql, [id.0], |row| row.get(0).map(JobId)).optional()
}

pub(super) fn paused_kinds(db: &Connection) -> Result<Vec<String>> {
    let mut kinds = db.prepare_cached("SELECT kind FROM millpond_paused_kinds")?;
    kinds.query_map([], |row| row.get(0))?.collect()
}

/// `FROM` and `WHERE` for the index that holds the jobs in `state`.
fn indexed(state: JobState) -> String {
    if state.is_finished() {
        "FROM millpond_jobs INDEXED BY millpond_jobs_finished WHERE finished_at IS NOT NULL".into()
    } else {
        format!("FROM millpond_jobs INDEXED BY millpond_jobs_{state} WHERE state = '{state}'")
    }
}

pub(super) fn stats(db: &Connection, counting: Counting, now: i64) -> Result<Vec<KindStats>> {
    let [scheduled, waiting, running, finished] =
        [JobState::Scheduled, JobState::Waiting, JobState::Running, JobState::Dead].map(indexed);
    let only = if counting == Counting::Backlog { "AND state = 'dead'" } else { "" };
    let sql = format!(
        "SELECT kind, iif(due_at <= ?1, 'waiting', 'scheduled') AS seen, count(*), min(due_at)
             {scheduled} GROUP BY kind, seen
         UNION ALL SELECT kind, 'waiting', count(*), min(due_at) {waiting} GROUP BY kind
         UNION ALL SELECT kind, 'running', count(*), ?1 {running} GROUP BY kind
         UNION ALL SELECT kind, state, count(*), ?1 {finished} {only} GROUP BY state, kind"
    );
    let group = |row: &Row<'_>| {
        let (kind, State(state), count, due): (String, State, i64, i64) = row.try_into()?;
        Ok((kind, state, count as u64, between(due, now)))
    };
    let groups: Result<Vec<_>> = db.prepare_cached(&sql)?.query_map([now], group)?.collect();
    Ok(KindStats::sum(groups?, paused_kinds(db)?))
}

fn decode(row: &Row<'_>) -> Result<JobStatus> {
    let text = |column| -> Result<Option<String>> {
        Ok(row.get_ref(column)?.as_blob_or_null()?.map(|text| String::from_utf8_lossy(text).into()))
    };
    let progress = row.get::<_, Option<i64>>(10)?.zip(row.get::<_, Option<i64>>(11)?);
    Ok(JobStatus {
        id: JobId(row.get(0)?),
        kind: row.get(1)?,
        state: row.get::<_, State>(2)?.0,
        priority: row.get(3)?,
        unique_key: text(4)?,
        attempts: row.get(5)?,
        max_attempts: row.get(6)?,
        created: moment(row.get(7)?),
        due: moment(row.get(8)?),
        finished: row.get::<_, Option<i64>>(9)?.map(moment),
        progress: progress.map(|(done, total)| Progress { done: done as u64, total: total as u64 }),
        payload: text(12)?.unwrap_or_default(),
        result: row.get(13)?,
        errors: AttemptError::decode_all(row.get_ref(14)?.as_str()?)
            .map_err(FromSqlError::other)?,
        trace: text(15)?,
        slot: row.get::<_, Option<i64>>(16)?.map(moment),
        suspect: row.get(17)?,
    })
}

impl FromSql for State {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_str()?.parse().map(Self).map_err(FromSqlError::other)
    }
}

/// Keeps rusqlite's trait off the public type.
pub(super) struct State(pub(super) JobState);
