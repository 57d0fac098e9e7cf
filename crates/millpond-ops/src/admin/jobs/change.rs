//! Makes a change to a queue's jobs, and logs who made it.

use std::fmt;
use std::sync::Arc;

use axum::Extension;
use axum::extract::Request;
use serde::{Deserialize, Serialize};

use super::target::Target;
use crate::admin::access::Role;
use crate::admin::api::Shared;
use crate::admin::body;
use crate::admin::connection::Activity;
use crate::admin::job_store::{Call, Encoded};
use crate::admin::refusal::Refusal;
use crate::config::printable;
use crate::{JobAdmin, JobAdminError, JobBulk, JobQuery, StoredJobState};

/// Characters of an author or a reason that the log keeps.
const MAX_NOTE: usize = 200;

#[derive(Clone, Copy)]
pub(super) enum Verb {
    Retry,
    Cancel,
    Delete,
    RunNow,
    RetryAll,
    DeleteAll,
    Pause,
    Resume,
    DeleteSchedule,
}

/// The fields of every verb.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Fields {
    state: Option<StoredJobState>,
    kind: Option<String>,
    before: Option<i64>,
    name: Option<String>,
    author: Option<String>,
    reason: Option<String>,
}

/// As text, it is what the log says was asked for.
enum Action {
    Retry(i64),
    Cancel(i64),
    Delete(i64),
    RunNow(i64),
    RetryAll(JobQuery),
    DeleteAll(JobQuery),
    Pause(String),
    Resume(String),
    DeleteSchedule(String),
}

/// The answer to any change. One that is not to many jobs has a `total` of 1.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(in crate::admin) struct JobOutcome {
    #[serde(flatten)]
    counts: JobBulk,
    warnings: Vec<String>,
}

pub(super) async fn apply(
    verb: Verb,
    api: Shared,
    Extension(role): Extension<Role>,
    target: Target,
    request: Request,
) -> Result<Encoded, Refusal> {
    let activity = request.extensions().get::<Arc<Activity>>().cloned();
    let mut fields: Fields = body::read(request.into_body()).await?;
    api.access.check_writable(role)?;
    let action = fields.take_action(verb, &target)?;
    let author = note(fields.author).unwrap_or_else(|| "unknown".to_owned());
    let reason = note(fields.reason);

    let _owed = activity.as_deref().map(Activity::owe_answer);
    // The thread writes the log, so a change is logged even if its request has given up.
    let answer = target.store.call(Call::Change, move |store, admin| {
        let result = action.run(admin);
        store.watch.note_change();
        log(store.watch.name(), &action, &author, reason.as_deref(), &result);
        Encoded::of(&JobOutcome { counts: result?, warnings: action.warnings(admin) })
    });
    answer.await
}

fn note(text: Option<String>) -> Option<String> {
    let text: String = text?.trim().chars().take(MAX_NOTE).collect();
    (!text.is_empty()).then(|| printable(&text))
}

fn log(
    queue: &str,
    action: &Action,
    author: &str,
    reason: Option<&str>,
    result: &Result<JobBulk, JobAdminError>,
) {
    match result {
        Ok(JobBulk { done, skipped, .. }) => tracing::info!(
            target: "millpond", queue, %action, author, reason, done, skipped, "jobs changed"
        ),
        // The store's own message is left to the caller, because it may quote a job.
        Err(JobAdminError::Failed(_)) => millpond::report!(
            warn,
            target: "millpond", queue, %action, author, reason,
            "a change to jobs failed, and may have been made in whole or in part"
        ),
        // The other errors are refusals, which change nothing.
        Err(_) => {}
    }
}

impl Fields {
    /// Takes the fields that `verb` uses, and refuses any other. To ignore a filter would change
    /// more jobs than the caller meant.
    fn take_action(&mut self, verb: Verb, target: &Target) -> Result<Action, Refusal> {
        let action = match verb {
            Verb::Retry => Action::Retry(target.id()?),
            Verb::Cancel => Action::Cancel(target.id()?),
            Verb::Delete => Action::Delete(target.id()?),
            Verb::RunNow => Action::RunNow(target.id()?),
            Verb::RetryAll => Action::RetryAll(self.take_query()?),
            Verb::DeleteAll => Action::DeleteAll(self.take_query()?),
            Verb::Pause => Action::Pause(required("kind", self.kind.take())?),
            Verb::Resume => Action::Resume(required("kind", self.kind.take())?),
            Verb::DeleteSchedule => Action::DeleteSchedule(required("name", self.name.take())?),
        };
        let left = [
            ("state", self.state.is_some()),
            ("kind", self.kind.is_some()),
            ("before", self.before.is_some()),
            ("name", self.name.is_some()),
        ];
        match left.into_iter().find(|(_, given)| *given) {
            Some((field, _)) => Err(Refusal::invalid(format!("this path does not take `{field}`"))),
            None => Ok(action),
        }
    }

    fn take_query(&mut self) -> Result<JobQuery, Refusal> {
        let state = Some(required("state", self.state.take())?);
        Ok(JobQuery { state, kind: self.kind.take(), before: self.before.take() })
    }
}

fn required<T>(field: &str, value: Option<T>) -> Result<T, Refusal> {
    value.ok_or_else(|| Refusal::invalid(format!("the body needs `{field}`")))
}

impl Action {
    fn run(&self, admin: &dyn JobAdmin) -> Result<JobBulk, JobAdminError> {
        match self {
            Self::RetryAll(query) => return admin.retry_all(query),
            Self::DeleteAll(query) => return admin.delete_all(query),
            Self::Retry(id) => admin.retry(*id)?,
            Self::Cancel(id) => admin.cancel(*id)?,
            Self::Delete(id) => admin.delete(*id)?,
            Self::RunNow(id) => admin.run_now(*id)?,
            Self::Pause(kind) => admin.pause(kind)?,
            Self::Resume(kind) => admin.resume(kind)?,
            Self::DeleteSchedule(name) => admin.delete_schedule(name)?,
        }
        Ok(JobBulk { total: 1, done: 1, skipped: 0 })
    }

    /// A kind may be paused before it has jobs, but that is more often a typing mistake, which
    /// leaves the kind that was meant running.
    fn warnings(&self, admin: &dyn JobAdmin) -> Vec<String> {
        let Self::Pause(kind) = self else { return Vec::new() };
        let query = JobQuery { kind: Some(kind.clone()), ..JobQuery::default() };
        if admin.list(&query, 1).is_ok_and(|jobs| jobs.is_empty()) {
            return vec![format!("the store has no job of kind {kind:?}; check the spelling")];
        }
        Vec::new()
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Retry(id) => write!(f, "retry job {id}"),
            Self::Cancel(id) => write!(f, "cancel job {id}"),
            Self::Delete(id) => write!(f, "delete job {id}"),
            Self::RunNow(id) => write!(f, "run job {id} now"),
            Self::RetryAll(query) => write!(f, "retry {}", describe(query)),
            Self::DeleteAll(query) => write!(f, "delete {}", describe(query)),
            Self::Pause(kind) => write!(f, "pause kind {kind:?}"),
            Self::Resume(kind) => write!(f, "resume kind {kind:?}"),
            Self::DeleteSchedule(name) => write!(f, "delete schedule {name:?}"),
        }
    }
}

/// As in `all dead jobs of kind "mail" before job 42`.
fn describe(query: &JobQuery) -> String {
    let state = query.state.map(|state| format!(" {state}")).unwrap_or_default();
    let kind = query.kind.as_ref().map(|kind| format!(" of kind {kind:?}")).unwrap_or_default();
    let before = query.before.map(|id| format!(" before job {id}")).unwrap_or_default();
    format!("all{state} jobs{kind}{before}")
}
