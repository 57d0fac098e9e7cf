//! Reads a queue's kinds, schedules and jobs, and keeps their content from callers who may only read.

use std::time::{Duration, Instant, SystemTime};

use axum::Extension;
use axum::extract::Query;
use axum::extract::rejection::QueryRejection;
use serde::{Deserialize, Serialize};

use super::target::Target;
use crate::admin::access::Role;
use crate::admin::api::Shared;
use crate::admin::job_store::{CachedTotals, Call, Encoded};
use crate::admin::refusal::Refusal;
use crate::config::printable;
use crate::{JobAdminError, JobKindTotals, JobQuery, JobSchedule, StoredJob, StoredJobState};

const DEFAULT_LIMIT: usize = 50;
const MAX_LIMIT: usize = 500;
/// Characters of the last error that a list keeps.
const BRIEF: usize = 300;

/// A count visits every job. Its answer is reused for this many times as long as it took, within
/// the limits below, so that any number of consoles put little load on the store.
const REUSE_FACTOR: u32 = 9;
const LEAST_REUSE: Duration = Duration::from_secs(1);
const MOST_REUSE: Duration = Duration::from_secs(60);

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(in crate::admin) struct JobTotals<'a> {
    name: &'a str,
    #[serde(with = "crate::time")]
    #[cfg_attr(test, ts(type = "string"))]
    time: SystemTime,
    kinds: Vec<JobKindTotals>,
    schedules: Vec<JobSchedule>,
}

pub(super) async fn totals(api: Shared, target: Target) -> Result<Encoded, Refusal> {
    let asked = api.parts()?.monitor.queues.now();
    let answer = target.store.call(Call::Count, move |store, admin| {
        let changes = store.watch.changes();
        if let Some(cached) = &*store.totals.lock()
            && cached.changes == changes
            && asked < cached.expires
        {
            return Ok(cached.answer.clone());
        }
        let start = Instant::now();
        let answer = Encoded::of(&JobTotals {
            name: store.watch.name(),
            time: SystemTime::now(),
            kinds: admin.kinds()?,
            schedules: admin.schedules()?,
        })?;
        let took = start.elapsed();
        let expires = asked + took + (took * REUSE_FACTOR).clamp(LEAST_REUSE, MOST_REUSE);
        *store.totals.lock() = Some(CachedTotals { answer: answer.clone(), changes, expires });
        Ok(answer)
    });
    answer.await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Filters {
    state: Option<StoredJobState>,
    kind: Option<String>,
    before: Option<i64>,
    limit: Option<usize>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(in crate::admin) struct JobPage {
    jobs: Vec<StoredJob>,
    /// The `before` of the next page, if there is one.
    next: Option<i64>,
}

pub(super) async fn list(
    Extension(role): Extension<Role>,
    target: Target,
    filters: Result<Query<Filters>, QueryRejection>,
) -> Result<Encoded, Refusal> {
    let Query(Filters { state, kind, before, limit }) =
        filters.map_err(|why| Refusal::invalid(printable(&why.body_text())))?;
    let limit = limit.unwrap_or(DEFAULT_LIMIT);
    if !(1..=MAX_LIMIT).contains(&limit) {
        return Err(Refusal::invalid(format!("`limit` is from 1 to {MAX_LIMIT}, not {limit}")));
    }
    let reader = Reader(role);
    let answer = target.store.call(Call::Read, move |_, admin| {
        // One more than the page holds shows whether another page follows.
        let found = admin.list(&JobQuery { state, kind, before }, limit + 1);
        let found = found.map_err(|error| reader.error(error))?;
        let next = (found.len() > limit).then(|| found[limit - 1].id);
        let jobs = found.into_iter().take(limit).map(|job| reader.job(abridge(job))).collect();
        Encoded::of(&JobPage { jobs, next })
    });
    answer.await
}

pub(super) async fn job(
    Extension(role): Extension<Role>,
    target: Target,
) -> Result<Encoded, Refusal> {
    let (id, reader) = (target.id()?, Reader(role));
    let answer = target.store.call(Call::Read, move |_, admin| {
        let job = admin.job(id).map_err(|error| reader.error(error))?;
        Encoded::of(&reader.job(job))
    });
    answer.await
}

/// Keeps only what a list shows, so that a page stays small.
fn abridge(mut job: StoredJob) -> StoredJob {
    if let Some(content) = &mut job.content {
        content.payload = None;
        content.result = None;
        content.errors = content.errors.pop().into_iter().collect();
        if let Some(last) = content.errors.first_mut()
            && let Some((cut, _)) = last.message.char_indices().nth(BRIEF)
        {
            last.message.replace_range(cut.., "…");
        }
    }
    job
}

/// Decides how much of a job the caller sees. Every job in an answer passes through it.
#[derive(Clone, Copy)]
struct Reader(Role);

impl Reader {
    fn job(self, job: StoredJob) -> StoredJob {
        if self.0 == Role::Operator { job } else { StoredJob { content: None, ..job } }
    }

    /// A database that fails to decode a row may quote that row.
    fn error(self, error: JobAdminError) -> JobAdminError {
        match error {
            JobAdminError::Failed(_) if self.0 != Role::Operator => JobAdminError::Failed(
                "the cause may quote a job, so only a caller with the full token is told it"
                    .to_owned(),
            ),
            error => error,
        }
    }
}
