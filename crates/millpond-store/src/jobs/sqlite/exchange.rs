//! A worker's exchange: outcomes and renewals, chores, and claims.

use std::time::Instant;

use rusqlite::{Connection, OptionalExtension, Result, Row, params};

use super::{between, claim, due, millis, read};
use crate::jobs::JobId;
use crate::jobs::exchange::{
    CHORE_BATCH, Chores, Exchange, Exchanged, Kind, LEASE_ENDED, Lease, Outcome, Rescued,
    Retention, Update,
};
use crate::sqlite::{Files, Leaving};

const BATCH: i64 = CHORE_BATCH as i64;

/// Adds the message `?1`, at the time `?2`, to a job's errors, of which it keeps the latest 20.
macro_rules! add_error {
    () => {
        "errors = json_insert(
             iif(json_array_length(errors) < 20, errors, json_remove(errors, '$[0]')),
             '$[#]', json_object('attempt', attempts, 'time', ?2, 'message', ?1))"
    };
}

pub(super) fn run(
    db: &Connection,
    files: &Files,
    exchange: &Exchange,
    now: i64,
) -> Result<Exchanged> {
    let mut answer = Exchanged::default();
    let lease_until = due(now, exchange.lease);
    for update in &exchange.updates {
        if !apply(db, update, exchange.forgets, now, lease_until)? {
            answer.lost.push(update.lease);
        }
    }
    if let Some(Chores { retention, rescue_before }) = exchange.chores {
        if Instant::now() < rescue_before {
            answer.rescued = rescue(db, now)?;
        }
        let more_to_rescue = answer.rescued.len() >= CHORE_BATCH;
        answer.more_chores = prune(db, &exchange.kinds, retention, now)? || more_to_rescue;
    }
    let paused: Vec<String> = read::paused_kinds(db)?;
    let is_paused = |&index: &usize| paused.iter().any(|name| name == exchange.kinds[index].name);
    answer.paused = (0..exchange.kinds.len()).filter(is_paused).collect();

    let mut next_due = first_scheduled(db)?;
    if let Some(wanted) = &exchange.claim {
        // A job that is run and cannot be recorded would be run again.
        answer.claim_error = files.lack_of_room(db, 0, Leaving::AQuarter)?;
        if answer.claim_error.is_none() && next_due.is_some_and(|due| due <= now) {
            answer.more_jobs = promote(db, now)? == CHORE_BATCH;
            next_due = first_scheduled(db)?;
        }
        if answer.claim_error.is_none() && !answer.more_jobs {
            let kinds: Vec<usize> =
                wanted.kinds.iter().copied().filter(|kind| !is_paused(kind)).collect();
            let chosen = claim::choose(db, &exchange.kinds, &kinds, wanted)?;
            answer.claimed = claim::take(db, exchange, &chosen, wanted.bytes, now)?;
            answer.more_jobs = wanted.is_filled_by(&answer.claimed);
        }
    }
    answer.next_due = next_due.map(|due| between(now, due));
    Ok(answer)
}

fn apply(
    db: &Connection,
    update: &Update,
    forgets: bool,
    now: i64,
    lease_until: i64,
) -> Result<bool> {
    let Lease { id: JobId(id), token } = update.lease;
    if let Some(progress) = update.progress {
        db.prepare_cached(
            "UPDATE millpond_jobs SET progress_done = ?3, progress_total = ?4
             WHERE id = ?1 AND token = ?2 AND state = 'running'",
        )?
        .execute([id, token, progress.done as i64, progress.total as i64])?;
    }
    let changed = match update.outcome.as_deref() {
        None => db
            .prepare_cached(
                "UPDATE millpond_jobs SET lease_until = ?3, started = started OR ?4
                 WHERE id = ?1 AND token = ?2 AND state = 'running'",
            )?
            .execute([id, token, lease_until, update.has_started.into()]),
        Some(Outcome::Succeeded(_)) if forgets => db
            .prepare_cached(
                "DELETE FROM millpond_jobs WHERE id = ?1 AND token = ?2 AND state = 'running'",
            )?
            .execute([id, token]),
        Some(Outcome::Succeeded(result)) => db
            .prepare_cached(
                "UPDATE millpond_jobs
                 SET state = 'succeeded', lease_until = NULL, finished_at = ?3, result = ?4, alone = 0
                 WHERE id = ?1 AND token = ?2 AND state = 'running'",
            )?
            .execute(params![id, token, now, result]),
        Some(Outcome::Failed { error, retry_in }) => db
            .prepare_cached(concat!(
                "UPDATE millpond_jobs SET state = iif(?5 IS NULL, 'dead', 'scheduled'), alone = 0,
                     crashes = 0, started = 1, lease_until = NULL, due_at = coalesce(?5, due_at),
                     finished_at = iif(?5 IS NULL, ?2, NULL), ",
                add_error!(),
                " WHERE id = ?3 AND token = ?4 AND state = 'running'"
            ))?
            .execute(params![error, now, id, token, retry_in.map(|pause| due(now, pause))]),
        Some(Outcome::HandedBack) => db
            .prepare_cached(
                "UPDATE millpond_jobs
                 SET state = 'waiting', lease_until = NULL, attempts = attempts - 1, started = 1
                 WHERE id = ?1 AND token = ?2 AND state = 'running'",
            )?
            .execute([id, token]),
    };
    Ok(changed? > 0)
}

fn rescue(db: &Connection, now: i64) -> Result<Vec<Rescued>> {
    let mut unstarted = db.prepare_cached(
        "UPDATE millpond_jobs SET state = 'waiting', lease_until = NULL, attempts = attempts - 1,
             started = 1, crashes = max(crashes, 1)
         WHERE id IN (SELECT id FROM millpond_jobs INDEXED BY millpond_jobs_running
                      WHERE state = 'running' AND lease_until < ?1 AND NOT started LIMIT ?2)
         RETURNING id, state",
    )?;
    let mut started = db.prepare_cached(concat!(
        "UPDATE millpond_jobs SET state = ended.next, lease_until = NULL, crashes = crashes + 1,
             alone = iif(ended.next = 'dead', alone, ended.next = 'scheduled'),
             due_at = iif(ended.next = 'scheduled', ?2 + (2000 << min(crashes, 10)), due_at),
             finished_at = iif(ended.next = 'dead', ?2, NULL), ",
        add_error!(),
        " FROM (SELECT id, CASE
                    WHEN attempts >= max_attempts THEN 'dead'
                    WHEN crashes > 0 OR attempts + 1 = max_attempts THEN 'scheduled'
                    ELSE 'waiting' END AS next
                FROM millpond_jobs INDEXED BY millpond_jobs_running
                WHERE state = 'running' AND lease_until < ?2 AND started LIMIT ?3) AS ended
          WHERE millpond_jobs.id = ended.id RETURNING id, state"
    ))?;
    let decode = |row: &Row<'_>| {
        Ok(Rescued { id: JobId(row.get(0)?), state: row.get::<_, read::State>(1)?.0 })
    };
    let mut rescued: Vec<Rescued> =
        unstarted.query_map([now, BATCH], decode)?.collect::<Result<_>>()?;
    for job in started.query_map(params![LEASE_ENDED, now, BATCH], decode)? {
        rescued.push(job?);
    }
    Ok(rescued)
}

/// True if there may be more.
fn prune(db: &Connection, kinds: &[Kind], retention: Retention, now: i64) -> Result<bool> {
    let mut prune = db.prepare_cached(
        "DELETE FROM millpond_jobs WHERE id IN (
             SELECT id FROM millpond_jobs INDEXED BY millpond_jobs_finished
             WHERE state = ?1 AND kind = ?2 AND finished_at <= ?3 LIMIT ?4)",
    )?;
    let Retention { finished, dead } = retention;
    let mut more = false;
    for (state, age) in
        [("succeeded", Some(finished)), ("cancelled", Some(finished)), ("dead", dead)]
    {
        let Some(age) = age else { continue };
        for kind in kinds {
            let pruned = prune.execute(params![state, kind.name, now - millis(age), BATCH])?;
            more |= pruned == CHORE_BATCH;
        }
    }
    Ok(more)
}

fn first_scheduled(db: &Connection) -> Result<Option<i64>> {
    db.prepare_cached(
        "SELECT due_at FROM millpond_jobs INDEXED BY millpond_jobs_scheduled
         WHERE state = 'scheduled' ORDER BY due_at LIMIT 1",
    )?
    .query_row([], |row| row.get(0))
    .optional()
}

fn promote(db: &Connection, now: i64) -> Result<usize> {
    db.prepare_cached(
        "UPDATE millpond_jobs SET state = 'waiting' WHERE id IN (
             SELECT id FROM millpond_jobs INDEXED BY millpond_jobs_scheduled
             WHERE state = 'scheduled' AND due_at <= ?1 ORDER BY due_at LIMIT ?2)",
    )?
    .execute([now, BATCH])
}
