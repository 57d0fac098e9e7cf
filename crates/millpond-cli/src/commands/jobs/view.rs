//! Jobs as tables and as JSON.

use std::time::SystemTime;

use millpond_store::{JobStatus, KindStats};
use serde_json::{Value as Json, json};

use crate::report::Report;
use crate::show::figures::{MISSING, moment, seconds, utc};
use crate::show::{Page, Table};

/// Characters of an error that fit in a list.
const BRIEF: usize = 48;

pub(super) fn stats(kinds: &[KindStats]) -> Report {
    let mut table = Table::new(&[
        "KIND",
        ">SCHEDULED",
        ">WAITING",
        ">RUNNING",
        ">SUCCEEDED",
        ">DEAD",
        ">CANCELLED",
        ">OLDEST WAIT",
        "NOTES",
    ]);
    let mut json = Vec::new();
    for stats in kinds {
        let KindStats { kind, scheduled, waiting, running, succeeded, dead, cancelled, .. } = stats;
        let oldest = stats.oldest_wait.as_secs_f64();
        let counts = [scheduled, waiting, running, succeeded, dead, cancelled].map(u64::to_string);
        let wait = if *waiting > 0 { seconds(oldest) } else { MISSING.to_owned() };
        let notes = if stats.paused { "PAUSED" } else { "" }.to_owned();
        table.row([kind].into_iter().chain(&counts).chain([&wait, &notes]));
        json.push(json!({
            "kind": kind, "scheduled": scheduled, "waiting": waiting, "running": running,
            "succeeded": succeeded, "dead": dead, "cancelled": cancelled, "oldest_wait_seconds": oldest,
            "paused": stats.paused,
        }));
    }
    let mut page = Page::from(table);
    page.lines("", kinds.is_empty().then_some("There are no jobs."));
    Report::new(page, Json::from(json))
}

pub(super) fn list(jobs: &[JobStatus], limit: usize) -> Report {
    let mut table =
        Table::new(&[">ID", "KIND", "STATE", ">ATTEMPTS", "PROGRESS", "DUE (UTC)", "LAST ERROR"]);
    for job in jobs {
        let error = job.errors.last().map_or("", |error| &error.message);
        let cut = if error.chars().nth(BRIEF).is_some() { "…" } else { "" };
        table.row([
            job.id.to_string(),
            job.kind.clone(),
            job.state.to_string(),
            attempts(job),
            progress(job).unwrap_or_default(),
            utc(job.due),
            error.chars().take(BRIEF).chain(cut.chars()).collect(),
        ]);
    }
    let mut page = Page::from(table);
    match jobs.last() {
        None => page.line("No job matches."),
        Some(last) if jobs.len() == limit => page.line(format!("(--before {} goes on)", last.id)),
        Some(_) => {}
    }
    Report::new(page, Json::from_iter(jobs.iter().map(to_json)))
}

pub(super) fn job(job: &JobStatus) -> Report {
    let mut page = Page::default();
    page.line(format!("Job {} ({}) is {}.", job.id, job.kind, job.state));
    if job.suspect {
        page.line(
            "It may be crashing its process, so it backs off and runs with no job beside it.",
        );
    }
    let mut facts = Table::new(&["", ""]);
    for (name, value) in [
        ("attempts", Some(attempts(job))),
        ("progress", progress(job)),
        ("priority", Some(job.priority.to_string())),
        ("unique key", job.unique_key.clone()),
        ("trace", job.trace.clone()),
        ("created", Some(moment(job.created))),
        ("scheduled for", job.slot.map(moment)),
        ("due", Some(moment(job.due))),
        ("finished", job.finished.map(moment)),
    ] {
        value.into_iter().for_each(|value| facts.row([name, &value]));
    }
    page.section(facts);
    let mut texts = Page::default();
    texts.line(format!("payload: {}", job.payload));
    texts.lines("result: ", &job.result);
    page.section(texts);
    let mut errors = Table::new(&[">ATTEMPT", "FAILED (UTC)", "ERROR"]);
    for error in &job.errors {
        errors.row([&error.attempt.to_string(), &utc(error.time), &error.message]);
    }
    page.section(errors);
    Report::new(page, to_json(job))
}

fn attempts(job: &JobStatus) -> String {
    job.max_attempts.map_or(job.attempts.to_string(), |most| format!("{}/{most}", job.attempts))
}

fn progress(job: &JobStatus) -> Option<String> {
    job.progress.map(|progress| format!("{} of {}", progress.done, progress.total))
}

pub(super) fn timestamp(time: SystemTime) -> Option<jiff::Timestamp> {
    time.try_into().ok()
}

/// The payload and the result are strings, since a payload that does not decode must show too.
fn to_json(job: &JobStatus) -> Json {
    let errors = job.errors.iter().map(|error| {
        json!({ "attempt": error.attempt, "time": timestamp(error.time), "message": error.message })
    });
    json!({
        "id": job.id, "kind": job.kind, "state": job.state, "priority": job.priority,
        "unique_key": job.unique_key, "attempts": job.attempts, "max_attempts": job.max_attempts,
        "created": timestamp(job.created), "due": timestamp(job.due),
        "finished": job.finished.map(timestamp), "slot": job.slot.map(timestamp),
        "progress": job.progress, "payload": job.payload, "result": job.result,
        "errors": Json::from_iter(errors), "trace": job.trace, "suspect": job.suspect,
    })
}
