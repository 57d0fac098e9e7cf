//! A job store that records what it is asked, and that a test can make fail or hang.

use std::collections::BTreeMap;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::SystemTime;

use millpond::BoxError;
use millpond_ops::{
    JobAdmin, JobAdminError, JobBulk, JobContent, JobCounts, JobFailure, JobKindTotals, JobQuery,
    JobQueue, JobSchedule, StoredJob, StoredJobState,
};

/// Every private part of a job has this in it.
pub(super) const SECRET: &str = "s3cret";
pub(super) const PAYLOAD: &str = r#"{"card":"s3cret","n":12345678901234567890}"#;

/// Jobs 1 to 5 are dead, and of kind "mail".
#[derive(Clone, Default)]
pub(super) struct MockStore(Arc<(Mutex<State>, Condvar)>);

#[derive(Default)]
struct State {
    calls: Vec<String>,
    error: Option<JobAdminError>,
    hangs: bool,
    paused: bool,
}

impl MockStore {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.0.lock().unwrap()
    }

    /// The calls that have begun, in order.
    pub(super) fn calls(&self) -> Vec<String> {
        self.state().calls.clone()
    }

    pub(super) fn fail(&self, error: JobAdminError) {
        self.state().error = Some(error);
    }

    pub(super) fn set_hanging(&self, hangs: bool) {
        self.state().hangs = hangs;
        self.0.1.notify_all();
    }

    fn record(&self, call: impl Into<String>) -> Result<(), JobAdminError> {
        let mut state = self.state();
        state.calls.push(call.into());
        let state = self.0.1.wait_while(state, |state| state.hangs).unwrap();
        state.error.clone().map_or(Ok(()), Err)
    }

    fn bulk(&self, verb: &str, query: &JobQuery) -> Result<JobBulk, JobAdminError> {
        self.record(format!(
            "{verb} {} {:?} {:?}",
            query.state.unwrap(),
            query.kind,
            query.before
        ))?;
        let mut bulk = JobBulk::default();
        (bulk.total, bulk.done, bulk.skipped) = (5, 4, 1);
        Ok(bulk)
    }
}

fn dead_job(id: i64) -> StoredJob {
    let time = SystemTime::UNIX_EPOCH;
    let mut content = JobContent::default();
    content.payload = Some(PAYLOAD.to_owned());
    content.result = Some(format!("{SECRET:?}"));
    content.unique_key = Some(SECRET.to_owned());
    content.trace = Some(SECRET.to_owned());
    content.errors = vec![
        JobFailure::new(1, time, SECRET),
        JobFailure::new(2, time, format!("{SECRET}{}", "é".repeat(1000))),
    ];
    let mut job = StoredJob::new(id, "mail", StoredJobState::Dead, time);
    job.content = Some(content);
    job
}

impl JobQueue for MockStore {
    fn read(&self) -> Result<BTreeMap<String, JobCounts>, BoxError> {
        let mut counts = JobCounts::default();
        counts.dead = 5;
        counts.paused = self.state().paused;
        Ok([("mail".to_owned(), counts)].into())
    }

    fn as_admin(&self) -> Option<&dyn JobAdmin> {
        Some(self)
    }
}

impl JobAdmin for MockStore {
    fn kinds(&self) -> Result<Vec<JobKindTotals>, JobAdminError> {
        self.record("kinds")?;
        let mut mail = JobKindTotals::default();
        mail.kind = "mail".to_owned();
        mail.counts = self.read().unwrap()["mail"];
        mail.succeeded = 7;
        Ok(vec![mail])
    }

    fn schedules(&self) -> Result<Vec<JobSchedule>, JobAdminError> {
        let mut nightly = JobSchedule::default();
        nightly.name = "nightly".to_owned();
        nightly.next_run = Some(SystemTime::UNIX_EPOCH);
        Ok(vec![nightly])
    }

    fn list(&self, query: &JobQuery, limit: usize) -> Result<Vec<StoredJob>, JobAdminError> {
        self.record("list")?;
        let matches = |job: &StoredJob| {
            query.state.is_none_or(|state| state == job.state)
                && query.kind.as_ref().is_none_or(|kind| *kind == job.kind)
                && query.before.is_none_or(|before| job.id < before)
        };
        Ok((1..=5).rev().map(dead_job).filter(matches).take(limit).collect())
    }

    fn job(&self, id: i64) -> Result<StoredJob, JobAdminError> {
        self.record(format!("job {id}")).map(|()| dead_job(id))
    }

    fn retry(&self, id: i64) -> Result<(), JobAdminError> {
        self.record(format!("retry {id}"))
    }

    fn cancel(&self, id: i64) -> Result<(), JobAdminError> {
        self.record(format!("cancel {id}"))
    }

    fn delete(&self, id: i64) -> Result<(), JobAdminError> {
        self.record(format!("delete {id}"))
    }

    fn run_now(&self, id: i64) -> Result<(), JobAdminError> {
        self.record(format!("run_now {id}"))
    }

    fn retry_all(&self, query: &JobQuery) -> Result<JobBulk, JobAdminError> {
        self.bulk("retry_all", query)
    }

    fn delete_all(&self, query: &JobQuery) -> Result<JobBulk, JobAdminError> {
        self.bulk("delete_all", query)
    }

    fn pause(&self, kind: &str) -> Result<(), JobAdminError> {
        self.state().paused = true;
        self.record(format!("pause {kind}"))
    }

    fn resume(&self, kind: &str) -> Result<(), JobAdminError> {
        self.record(format!("resume {kind}"))
    }

    fn delete_schedule(&self, name: &str) -> Result<(), JobAdminError> {
        self.record(format!("delete_schedule {name}"))
    }
}
