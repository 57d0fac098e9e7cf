//! The rows of schedules.

use std::slice;
use std::time::SystemTime;

use rusqlite::{Connection, Result, params};

use super::read::{STATE, State};
use super::{insert, unix_millis};
use crate::jobs::JobId;
use crate::jobs::status::moment;
use crate::jobs::store::{Definition, Row, ScheduleWrite, StoredSchedule};

pub(super) fn read(db: &Connection, now: i64) -> Result<(SystemTime, Vec<StoredSchedule>)> {
    let sql = format!(
        "SELECT name, kind, expression, zone, handled_until, seen_at, last_slot, last_job,
             (SELECT {STATE} FROM millpond_jobs WHERE id = last_job)
         FROM millpond_schedules ORDER BY name"
    );
    let decode = |row: &rusqlite::Row<'_>| {
        Ok(StoredSchedule {
            name: row.get(0)?,
            definition: Definition {
                kind: row.get(1)?,
                expression: row.get(2)?,
                zone: row.get(3)?,
            },
            handled_until: moment(row.get(4)?),
            seen: moment(row.get(5)?),
            last_slot: row.get::<_, Option<i64>>(6)?.map(moment),
            last_job: row.get::<_, Option<i64>>(7)?.map(JobId),
            last_state: row.get::<_, Option<State>>(8)?.map(|State(state)| state),
        })
    };
    let schedules: Result<Vec<_>> = db.prepare_cached(&sql)?.query_map([now], decode)?.collect();
    Ok((moment(now), schedules?))
}

pub(super) fn write(db: &Connection, name: &str, write: &ScheduleWrite, now: i64) -> Result<bool> {
    let changed = match write {
        ScheduleWrite::Define { definition, handled_until } => {
            let Definition { kind, expression, zone } = definition;
            db.execute(
                "INSERT INTO millpond_schedules (name, kind, expression, zone, handled_until, seen_at)
                 VALUES (?1, ?2, ?3, ?4, ?5, ?6)
                 ON CONFLICT (name) DO UPDATE SET kind = ?2, expression = ?3, zone = ?4,
                     handled_until = max(handled_until, ?5), seen_at = ?6",
                params![name, kind, expression, zone, unix_millis(*handled_until), now],
            )
        }
        ScheduleWrite::Confirm(Definition { kind, expression, zone }) => db.execute(
            "UPDATE millpond_schedules SET seen_at = ?5
             WHERE name = ?1 AND kind = ?2 AND expression = ?3 AND zone = ?4",
            params![name, kind, expression, zone, now],
        ),
        ScheduleWrite::Advance { from, to, job } => {
            return advance(db, name, unix_millis(*from), unix_millis(*to), job.as_ref(), now);
        }
        ScheduleWrite::Delete => {
            db.execute("DELETE FROM millpond_schedules WHERE name = ?1", [name])
        }
    };
    Ok(changed? > 0)
}

fn advance(
    db: &Connection,
    name: &str,
    from: i64,
    to: i64,
    job: Option<&Row>,
    now: i64,
) -> Result<bool> {
    let unmoved = "SELECT 1 FROM millpond_schedules WHERE name = ?1 AND handled_until = ?2";
    if !db.prepare_cached(unmoved)?.exists(params![name, from])? {
        return Ok(false);
    }
    if let Some(job) = job {
        let enqueued = insert::all(db, slice::from_ref(job), Some(to), now)?[0];
        if !enqueued.is_new {
            return Ok(false);
        }
        let sql = "UPDATE millpond_schedules SET last_slot = ?2, last_job = ?3 WHERE name = ?1";
        db.execute(sql, params![name, to, enqueued.id.0])?;
    }
    db.execute(
        "UPDATE millpond_schedules SET handled_until = ?2 WHERE name = ?1",
        params![name, to],
    )?;
    Ok(true)
}
