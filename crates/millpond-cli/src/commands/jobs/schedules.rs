//! `millpond jobs schedules`

use std::time::SystemTime;

use millpond_store::{Jobs, ScheduleStatus};
use serde_json::{Value as Json, json};

use super::view::timestamp;
use crate::failure::Failure;
use crate::report::Report;
use crate::show::figures::{MISSING, utc};
use crate::show::{Page, Table};

pub(super) fn list(jobs: &Jobs) -> Result<Report, Failure> {
    let schedules = jobs.schedules()?;
    let kinds = if schedules.is_empty() { Vec::new() } else { jobs.stats()? };
    let mut table = Table::new(&[
        "SCHEDULE",
        "KIND",
        "WHEN",
        "LAST RUN (UTC)",
        "ITS JOB",
        "NEXT RUN (UTC)",
        "NOTES",
    ]);
    let mut json = Vec::new();
    for schedule in &schedules {
        let is_paused = kinds.iter().any(|stats| stats.paused && stats.kind == schedule.kind);
        table.row([
            schedule.name.clone(),
            schedule.kind.clone(),
            format!("{} ({})", schedule.expression, schedule.zone),
            schedule.last_run.map_or_else(|| "never".to_owned(), utc),
            schedule.last_state.map(|state| state.to_string()).unwrap_or_default(),
            schedule.next_run.map_or_else(|| MISSING.to_owned(), utc),
            notes(schedule, is_paused),
        ]);
        json.push(json!({
            "name": schedule.name, "kind": schedule.kind, "expression": schedule.expression,
            "zone": schedule.zone, "last_run": schedule.last_run.map(timestamp),
            "last_job": schedule.last_job, "last_state": schedule.last_state,
            "next_run": schedule.next_run.map(timestamp), "active": schedule.is_active,
            "paused": is_paused,
        }));
    }
    let mut page = Page::from(table);
    page.lines("", schedules.is_empty().then_some("There are no schedules."));
    Ok(Report::new(page, Json::from(json)))
}

/// Why the next run may not happen at its time.
fn notes(schedule: &ScheduleStatus, is_paused: bool) -> String {
    let is_overdue = schedule.next_run.is_some_and(|next| next < SystemTime::now());
    let is_unfinished = schedule.last_state.is_some_and(|state| !state.is_finished());
    let notes = [
        (!schedule.is_active).then_some("NO WORKER has it"),
        is_paused.then_some("its kind is PAUSED"),
        (is_overdue && is_unfinished).then_some("its last run has not finished"),
    ];
    notes.into_iter().flatten().collect::<Vec<_>>().join("; ")
}

pub(super) fn delete(jobs: &Jobs, name: &str) -> Result<Report, Failure> {
    jobs.delete_schedule(name)?;
    let mut page = Page::default();
    page.line(format!("Deleted the schedule {name:?}. Its jobs stay."));
    Ok(Report::new(page, json!({ "deleted": name })))
}
