//! Changes to every job in one state, with their progress.

use std::collections::BTreeMap;
use std::time::{Duration, Instant, SystemTime};

use indicatif::{ProgressBar, ProgressStyle};
use millpond_store::{Bulk, Error, JobFilter, JobId, JobState, Jobs, KindStats};
use serde_json::{Value as Json, json};

use crate::failure::{Exit, Failure};
use crate::options::Options;
use crate::report::Report;
use crate::show::Page;
use crate::show::figures::count;
use crate::streams::to_stderr;

/// Jobs in each page of a search. Each comes with its errors, which may take 80 KiB.
const PAGE: usize = 500;
/// How often progress is written where stderr is not a terminal.
const LINE_EVERY: Duration = Duration::from_secs(2);

const NOT_RETRIED: &str = "another job has its unique key, or its state changed meanwhile";

pub(super) fn retry_dead(
    jobs: &Jobs,
    kind: Option<&str>,
    options: &Options,
) -> Result<Report, Failure> {
    warn_of_unknown_kind(jobs, kind)?;
    let filter = filter(JobState::Dead, kind);
    // The JSON names every job, but the store only counts them, so they are listed beforehand.
    let before = if options.json { finish_times(jobs, &filter)? } else { BTreeMap::new() };
    let bulk = with_progress("Retried", options, |progress| jobs.retry_all(&filter, progress))?;

    // A job that was retried and has died again has a new finish time.
    let has_refusals = options.json && bulk.skipped > 0;
    let after = if has_refusals { finish_times(jobs, &filter)? } else { BTreeMap::new() };
    let (refused, done): (Vec<JobId>, Vec<JobId>) =
        before.keys().partition(|id| after.get(id) == before.get(id));
    let refusal =
        |id| json!({ "id": id, "message": format!("job {id} cannot be retried: {NOT_RETRIED}") });
    let refused: Vec<Json> = refused.into_iter().map(refusal).collect();

    let json = json!({ "done": done, "refused": refused });
    Ok(report("Retried", bulk, NOT_RETRIED, json))
}

pub(super) fn delete(
    jobs: &Jobs,
    state: JobState,
    kind: Option<&str>,
    is_confirmed: bool,
    options: &Options,
) -> Result<Report, Failure> {
    if state == JobState::Running {
        return Err(Failure::usage("running jobs cannot be deleted").hint("cancel them first"));
    }
    warn_of_unknown_kind(jobs, kind)?;
    if !is_confirmed {
        let kinds = jobs.stats()?;
        let matching = kinds.iter().filter(|stats| kind.is_none_or(|kind| kind == stats.kind));
        let total: u64 = matching.map(|stats| jobs_in(stats, state)).sum();
        let what = count(total as usize, &format!("{state} job"));
        let failure = Failure::usage(format!("this would delete {what} for good"));
        return Err(failure.hint("nothing was deleted; add --yes to go ahead"));
    }
    let filter = filter(state, kind);
    let bulk = with_progress("Deleted", options, |progress| jobs.delete_all(&filter, progress))?;
    let json = json!({ "total": bulk.total, "deleted": bulk.done, "skipped": bulk.skipped });
    Ok(report("Deleted", bulk, "its state changed meanwhile", json))
}

/// "Retried 0 jobs" would not tell a misspelt kind from one with nothing to retry.
fn warn_of_unknown_kind(jobs: &Jobs, kind: Option<&str>) -> Result<(), Failure> {
    let Some(kind) = kind else { return Ok(()) };
    if jobs.list(&JobFilter::default().kind(kind).limit(1).without_payloads())?.is_empty() {
        to_stderr(&format!("warning: the store has no job of kind {kind:?}; check the spelling\n"));
    }
    Ok(())
}

fn filter(state: JobState, kind: Option<&str>) -> JobFilter {
    let filter = JobFilter::default().state(state);
    match kind {
        Some(kind) => filter.kind(kind),
        None => filter,
    }
}

fn jobs_in(stats: &KindStats, state: JobState) -> u64 {
    match state {
        JobState::Scheduled => stats.scheduled,
        JobState::Waiting => stats.waiting,
        JobState::Succeeded => stats.succeeded,
        JobState::Dead => stats.dead,
        JobState::Cancelled => stats.cancelled,
        _ => stats.running,
    }
}

/// When each job that matches finished.
fn finish_times(
    jobs: &Jobs,
    filter: &JobFilter,
) -> Result<BTreeMap<JobId, Option<SystemTime>>, Error> {
    let mut filter = filter.clone().limit(PAGE).without_payloads();
    let mut times = BTreeMap::new();
    loop {
        let page = jobs.list(&filter)?;
        times.extend(page.iter().map(|job| (job.id, job.finished)));
        match page.last() {
            Some(last) if page.len() == PAGE => filter = filter.before(last.id),
            _ => return Ok(times),
        }
    }
}

/// Shows on stderr how far `change` has come: as a bar in a terminal, and otherwise as a line now
/// and then, unless a program is reading JSON.
fn with_progress(
    did: &str,
    options: &Options,
    change: impl FnOnce(&mut dyn FnMut(Bulk)) -> Result<Bulk, Error>,
) -> Result<Bulk, Failure> {
    let style = ProgressStyle::with_template("{bar:40} {pos}/{len} jobs, {elapsed}");
    let bar = ProgressBar::no_length().with_style(style.expect("the template is valid"));
    let writes_lines = bar.is_hidden() && !options.json;
    let mut next_line = Instant::now();
    let mut so_far = Bulk::default();

    let outcome = change(&mut |bulk| {
        so_far = bulk;
        let handled = bulk.done + bulk.skipped;
        bar.set_length(bulk.total);
        bar.set_position(handled);
        if writes_lines && handled < bulk.total && Instant::now() >= next_line {
            to_stderr(&format!("{did} {} of {} jobs so far.\n", bulk.done, bulk.total));
            next_line = Instant::now() + LINE_EVERY;
        }
    });
    bar.finish_and_clear();
    outcome.map_err(|error| match so_far.done {
        0 => error.into(),
        done => Failure::from(error)
            .hint(format!("it stopped after {done} of {} jobs; run it again", so_far.total)),
    })
}

fn report(did: &str, bulk: Bulk, why_skipped: &str, json: Json) -> Report {
    let mut page = Page::default();
    page.line(format!("{did} {}.", count(bulk.done as usize, "job")));
    if bulk.skipped == 0 {
        return Report::new(page, json);
    }
    let skipped = count(bulk.skipped as usize, "job");
    page.line(format!("Skipped {skipped}. A job is skipped if {why_skipped}."));
    Report::new(page, json).exit(Exit::Refused)
}
