//! The rows of schedules.

use std::time::SystemTime;

use tokio_postgres::Row;

use super::read::STATE;
use crate::jobs::JobId;
use crate::jobs::store::{Definition, ScheduleWrite, StoredSchedule};
use crate::postgres::{Connection, Param, Result};

pub(super) async fn read(db: &Connection) -> Result<(SystemTime, Vec<StoredSchedule>)> {
    // The join gives a row with the time even where there is no schedule.
    let sql = format!(
        "SELECT now(), name, kind, expression, zone, handled_until, seen_at, last_slot, last_job,
             (SELECT {STATE} FROM millpond.jobs WHERE id = last_job)
         FROM (SELECT) AS one LEFT JOIN millpond.schedules ON true ORDER BY name"
    );
    let rows: Vec<Row> = db.query(&sql, &[]).await?;
    let schedules: Result<Vec<_>> = rows.iter().filter_map(|row| decode(row).transpose()).collect();
    Ok((rows[0].try_get(0)?, schedules?))
}

fn decode(row: &Row) -> Result<Option<StoredSchedule>> {
    let Some(name) = row.try_get(1)? else { return Ok(None) };
    Ok(Some(StoredSchedule {
        name,
        definition: Definition {
            kind: row.try_get(2)?,
            expression: row.try_get(3)?,
            zone: row.try_get(4)?,
        },
        handled_until: row.try_get(5)?,
        seen: row.try_get(6)?,
        last_slot: row.try_get(7)?,
        last_job: row.try_get::<_, Option<i64>>(8)?.map(JobId),
        last_state: row.try_get::<_, Option<&str>>(9)?.map(str::parse).transpose()?,
    }))
}

pub(super) async fn write(db: &Connection, name: &str, write: &ScheduleWrite) -> Result<bool> {
    let changed = match write {
        ScheduleWrite::Define { definition, handled_until } => {
            let Definition { kind, expression, zone } = definition;
            let sql = "INSERT INTO millpond.schedules AS old VALUES ($1, $2, $3, $4, $5, now())
                       ON CONFLICT (name) DO UPDATE SET kind = $2, expression = $3, zone = $4,
                           handled_until = greatest(old.handled_until, $5), seen_at = now()";
            db.execute(sql, &[&name, kind, expression, zone, handled_until]).await
        }
        ScheduleWrite::Confirm(Definition { kind, expression, zone }) => {
            let sql = "UPDATE millpond.schedules SET seen_at = now()
                       WHERE name = $1 AND kind = $2 AND expression = $3 AND zone = $4";
            db.execute(sql, &[&name, kind, expression, zone]).await
        }
        ScheduleWrite::Advance { from, to, job } => {
            let job = job.as_ref();
            let params: [&dyn Param; 9] = [
                &name,
                from,
                to,
                &job.map(|job| job.kind),
                &job.map(|job| job.payload.as_str()),
                &job.map(|job| job.delay.as_secs_f64()),
                &job.map(|job| job.priority),
                &job.and_then(|job| job.unique_key.as_deref()),
                &job.and_then(|job| job.trace.as_deref()),
            ];
            let sql = "SELECT millpond._advance($1, $2, $3, $4, $5, $6, $7, $8, $9)";
            return Ok(db.query_one(sql, &params).await?.try_get(0)?);
        }
        ScheduleWrite::Delete => {
            db.execute("DELETE FROM millpond.schedules WHERE name = $1", &[&name]).await
        }
    };
    Ok(changed? > 0)
}
