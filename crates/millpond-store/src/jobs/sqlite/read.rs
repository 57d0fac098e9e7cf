//! Status, lists and counts.

use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, OptionalExtension, Result, Row, params};

use super::between;
use crate::jobs::status::moment;
use crate::jobs::store::Counting;
use crate::jobs::{AttemptError, JobFilter, JobId, JobState, JobStatus, KindStats, Progress};

/// The state as users see it at the time `?1`.
const STATE: &str = "iif(state = 'scheduled' AND due_at <= ?1, 'waiting', state)";

fn select(condition: &str) -> String {
    format!(
        "SELECT id, kind, {STATE}, priority, CAST(unique_key AS BLOB), attempts, max_attempts,
             created_at, due_at, finished_at, progress_done, progress_total, CAST(payload AS BLOB),
             result, errors, CAST(trace AS BLOB)
         FROM millpond_jobs WHERE {condition}"
    )
}

pub(super) fn status(db: &Connection, id: JobId, now: i64) -> Result<Option<JobStatus>> {
    db.prepare_cached(&select("id = ?2"))?.query_row([now, id.0], decode).optional()
}

pub(super) fn list(db: &Connection, filter: &JobFilter, now: i64) -> Result<Vec<JobStatus>> {
    // Rare states are found by their index, and common ones by walking back from the newest job.
    let among = match filter.state {
        Some(state @ (JobState::Dead | JobState::Cancelled)) => {
            format!("id IN (SELECT id {} AND state = '{state}')", indexed(state))
        }
        Some(state @ (JobState::Running | JobState::Scheduled)) => {
            format!("id IN (SELECT id {})", indexed(state))
        }
        _ => "1".to_owned(),
    };
    let sql = select(&format!(
        "{among} AND (?2 IS NULL OR {STATE} = ?2) AND (?3 IS NULL OR kind = ?3) AND id < ?4
         ORDER BY id DESC LIMIT ?5"
    ));
    let (state, before) =
        (filter.state.map(JobState::name), filter.before.map_or(i64::MAX, i64::from));
    let arguments = params![now, state, filter.kind, before, filter.limit as i64];
    db.prepare(&sql)?.query_map(arguments, decode)?.collect()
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
    groups.map(KindStats::sum)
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
    })
}

impl FromSql for State {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_str()?.parse().map(Self).map_err(FromSqlError::other)
    }
}

/// Keeps rusqlite's trait off the public type.
struct State(JobState);
