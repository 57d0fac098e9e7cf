//! Lets a registry watch a store's backlog, and its admin API operate the jobs.

use std::collections::BTreeMap;

use millpond::BoxError;
use millpond_ops::{
    JobAdmin, JobAdminError, JobBulk, JobContent, JobCounts, JobFailure, JobKindTotals,
    JobProgress, JobQuery, JobQueue, JobSchedule, StoredJob, StoredJobState,
};

use super::store::Counting;
use super::{AttemptError, Bulk, JobFilter, JobState, JobStatus, Jobs, KindStats, ScheduleStatus};
use crate::{Error, ErrorKind};

impl JobQueue for Jobs {
    fn read(&self) -> Result<BTreeMap<String, JobCounts>, BoxError> {
        let kinds = self.0.store.stats(Counting::Backlog)?;
        let mut kinds: BTreeMap<String, JobCounts> =
            kinds.iter().map(|stats| (stats.kind.clone(), counts(stats))).collect();
        // A slot that waits is no job yet, so a hung run would otherwise stop its schedule unseen.
        for (kind, waited) in self.held_up_slots()? {
            let counts = kinds.entry(kind).or_default();
            if waited > counts.oldest_wait {
                counts.oldest_wait = waited;
                counts.is_slot_oldest = true;
            }
        }
        Ok(kinds)
    }

    fn as_admin(&self) -> Option<&dyn JobAdmin> {
        Some(self)
    }
}

// Where `Jobs` has a method of the same name, `Jobs::name` calls that one and not the trait's.
impl JobAdmin for Jobs {
    fn kinds(&self) -> Result<Vec<JobKindTotals>, JobAdminError> {
        Ok(self.stats().map_err(admin_error)?.into_iter().map(totals).collect())
    }

    fn schedules(&self) -> Result<Vec<JobSchedule>, JobAdminError> {
        Ok(Jobs::schedules(self).map_err(admin_error)?.into_iter().map(schedule).collect())
    }

    fn list(&self, query: &JobQuery, limit: usize) -> Result<Vec<StoredJob>, JobAdminError> {
        let filter = filter(query)?.limit(limit).without_payloads();
        Ok(Jobs::list(self, &filter).map_err(admin_error)?.into_iter().map(stored_job).collect())
    }

    fn job(&self, id: i64) -> Result<StoredJob, JobAdminError> {
        self.status(id.into()).map(stored_job).map_err(admin_error)
    }

    fn retry(&self, id: i64) -> Result<(), JobAdminError> {
        Jobs::retry(self, id.into()).map_err(admin_error)
    }

    fn cancel(&self, id: i64) -> Result<(), JobAdminError> {
        Jobs::cancel(self, id.into()).map_err(admin_error)
    }

    fn delete(&self, id: i64) -> Result<(), JobAdminError> {
        Jobs::delete(self, id.into()).map_err(admin_error)
    }

    fn run_now(&self, id: i64) -> Result<(), JobAdminError> {
        Jobs::run_now(self, id.into()).map_err(admin_error)
    }

    fn retry_all(&self, query: &JobQuery) -> Result<JobBulk, JobAdminError> {
        Jobs::retry_all(self, &filter(query)?, |_| {}).map(bulk).map_err(admin_error)
    }

    fn delete_all(&self, query: &JobQuery) -> Result<JobBulk, JobAdminError> {
        Jobs::delete_all(self, &filter(query)?, |_| {}).map(bulk).map_err(admin_error)
    }

    fn pause(&self, kind: &str) -> Result<(), JobAdminError> {
        Jobs::pause(self, kind).map_err(admin_error)
    }

    fn resume(&self, kind: &str) -> Result<(), JobAdminError> {
        Jobs::resume(self, kind).map_err(admin_error)
    }

    fn delete_schedule(&self, name: &str) -> Result<(), JobAdminError> {
        Jobs::delete_schedule(self, name).map_err(admin_error)
    }
}

fn admin_error(error: Error) -> JobAdminError {
    let message = error.to_string();
    match error.kind() {
        ErrorKind::Invalid => JobAdminError::Invalid(message),
        ErrorKind::NotFound => JobAdminError::NotFound(message),
        ErrorKind::Conflict => JobAdminError::Conflict(message),
        _ => JobAdminError::Failed(message),
    }
}

fn filter(query: &JobQuery) -> Result<JobFilter, JobAdminError> {
    let mut filter = JobFilter::default();
    if let Some(state) = query.state {
        // Both crates give a state the same name, and one that this store lacks is refused.
        filter = filter.state(state.to_string().parse().map_err(admin_error)?);
    }
    if let Some(kind) = &query.kind {
        filter = filter.kind(kind);
    }
    if let Some(id) = query.before {
        filter = filter.before(id.into());
    }
    Ok(filter)
}

fn stored_state(state: JobState) -> StoredJobState {
    match state {
        JobState::Scheduled => StoredJobState::Scheduled,
        JobState::Waiting => StoredJobState::Waiting,
        JobState::Running => StoredJobState::Running,
        JobState::Succeeded => StoredJobState::Succeeded,
        JobState::Dead => StoredJobState::Dead,
        JobState::Cancelled => StoredJobState::Cancelled,
    }
}

fn counts(stats: &KindStats) -> JobCounts {
    let mut counts = JobCounts::default();
    counts.waiting = stats.waiting;
    counts.scheduled = stats.scheduled;
    counts.running = stats.running;
    counts.dead = stats.dead;
    counts.oldest_wait = stats.oldest_wait;
    counts.paused = stats.paused;
    counts
}

fn totals(stats: KindStats) -> JobKindTotals {
    let mut totals = JobKindTotals::default();
    totals.counts = counts(&stats);
    totals.kind = stats.kind;
    totals.succeeded = stats.succeeded;
    totals.cancelled = stats.cancelled;
    totals
}

fn schedule(status: ScheduleStatus) -> JobSchedule {
    let mut schedule = JobSchedule::default();
    schedule.name = status.name;
    schedule.kind = status.kind;
    schedule.expression = status.expression;
    schedule.zone = status.zone;
    schedule.last_run = status.last_run;
    schedule.last_job = status.last_job.map(i64::from);
    schedule.last_state = status.last_state.map(stored_state);
    schedule.next_run = status.next_run;
    schedule.active = status.is_active;
    schedule
}

fn stored_job(status: JobStatus) -> StoredJob {
    let failure = |error: AttemptError| JobFailure::new(error.attempt, error.time, error.message);
    let mut content = JobContent::default();
    content.payload = Some(status.payload);
    content.result = status.result;
    content.errors = status.errors.into_iter().map(failure).collect();
    content.unique_key = status.unique_key;
    content.trace = status.trace;

    let state = stored_state(status.state);
    let mut job = StoredJob::new(status.id.into(), status.kind, state, status.created);
    job.priority = status.priority;
    job.attempts = status.attempts;
    job.max_attempts = status.max_attempts;
    job.due = status.due;
    job.finished = status.finished;
    job.slot = status.slot;
    job.suspect = status.suspect;
    job.progress = status.progress.map(|progress| JobProgress::new(progress.done, progress.total));
    job.content = Some(content);
    job
}

fn bulk(progress: Bulk) -> JobBulk {
    let mut bulk = JobBulk::default();
    bulk.total = progress.total;
    bulk.done = progress.done;
    bulk.skipped = progress.skipped;
    bulk
}
