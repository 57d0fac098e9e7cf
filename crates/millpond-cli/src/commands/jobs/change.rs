//! Changes to jobs that are named by id, and to one kind.

use millpond_store::{Error, ErrorKind, JobFilter, JobId, Jobs, KindStats};
use serde_json::{Value as Json, json};

use crate::failure::{Exit, Failure};
use crate::report::Report;
use crate::show::Page;
use crate::show::figures::count;

/// One job's refusal does not stop the others.
pub(super) fn each(
    ids: Vec<JobId>,
    did: &str,
    act: impl Fn(JobId) -> Result<(), Error>,
) -> Result<Report, Failure> {
    let (mut page, mut done, mut refused) = (Page::default(), Vec::new(), Vec::<Json>::new());
    for id in ids {
        match act(id) {
            Ok(()) => done.push(id),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Conflict) => {
                page.line(format!("refused: {error}"));
                refused.push(json!({ "id": id, "message": error.to_string() }));
            }
            Err(error) => {
                let so_far = format!("it stopped at job {id}, after {}", count(done.len(), "job"));
                return Err(Failure::from(error).hint(so_far));
            }
        }
    }
    page.line(format!("{did} {}.", count(done.len(), "job")));
    let exit = if refused.is_empty() { Exit::Done } else { Exit::Refused };
    Ok(Report::new(page, json!({ "done": done, "refused": refused })).exit(exit))
}

pub(super) fn pause(jobs: &Jobs, kind: &str) -> Result<Report, Failure> {
    // The pause comes first, because it may be urgent and the search below may be slow.
    jobs.pause(kind)?;
    let mut page = Page::default();
    page.line(format!(
        "Kind {kind:?} is paused until `millpond jobs resume`, even after restarts."
    ));
    page.line(
        "Each worker stops starting it at its next poll. Running jobs finish, and new ones wait.",
    );

    // A kind may be paused before it has jobs, but that is more often a typing mistake.
    let any = JobFilter::default().kind(kind).limit(1).without_payloads();
    let is_unknown = jobs.list(&any).is_ok_and(|found| found.is_empty());
    let warning =
        is_unknown.then(|| format!("the store has no job of kind {kind:?}; check the spelling"));
    Ok(switched(page, kind, true, warning))
}

pub(super) fn resume(jobs: &Jobs, kind: &str) -> Result<Report, Failure> {
    let paused: Vec<KindStats> = jobs.stats()?.into_iter().filter(|stats| stats.paused).collect();
    jobs.resume(kind)?;
    let mut page = Page::default();
    if paused.iter().any(|stats| stats.kind == kind) {
        page.line(format!("Kind {kind:?} is resumed."));
        return Ok(switched(page, kind, false, None));
    }
    page.line(format!("Nothing to change: kind {kind:?} is not paused."));
    // After a typing mistake, the kind that was meant is among these.
    let names: Vec<String> = paused.iter().map(|stats| format!("{:?}", stats.kind)).collect();
    let warning = (!names.is_empty()).then(|| format!("still paused: {}", names.join(", ")));
    Ok(switched(page, kind, false, warning))
}

fn switched(mut page: Page, kind: &str, paused: bool, warning: Option<String>) -> Report {
    page.lines("warning: ", &warning);
    Report::new(page, json!({ "kind": kind, "paused": paused, "warnings": warning.as_slice() }))
}
