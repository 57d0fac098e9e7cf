//! What an operator does to stored jobs.

use super::store::Change;
use super::{JobFilter, JobId, JobState, Jobs, limits};
use crate::{Error, ErrorKind};

/// Jobs that one commit changes, so that workers get their turns in between.
const BATCH: usize = 1000;

/// How far [`Jobs::retry_all`] or [`Jobs::delete_all`] has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Bulk {
    /// The jobs that matched when it began.
    pub total: u64,
    /// Those that it has changed.
    pub done: u64,
    /// Those that it has passed over: their state had changed, or another job has their unique key.
    pub skipped: u64,
}

impl Jobs {
    /// Cancels a job. A running one is signalled at its worker's next poll, and what it returns is
    /// not recorded. It is a `Conflict` if the job has succeeded or is dead.
    pub fn cancel(&self, id: JobId) -> Result<(), Error> {
        match self.change_one(Change::Cancel, id)? {
            None | Some(JobState::Cancelled) => Ok(()),
            Some(state) => Err(conflict(id, "cancelled", &format!("its state is {state}"))),
        }
    }

    /// Gives a dead or cancelled job a fresh set of attempts, now. It keeps its id and its errors.
    pub fn retry(&self, id: JobId) -> Result<(), Error> {
        let why = match self.change_one(Change::Retry, id)? {
            None => return Ok(()),
            Some(JobState::Dead | JobState::Cancelled) => match self.0.store.key_holder(id)? {
                Some(other) => format!("job {other} now has its unique key"),
                None => "it was changed at the same moment; try again".to_owned(),
            },
            Some(state) => format!("its state is {state}, not dead or cancelled"),
        };
        Err(conflict(id, "retried", &why))
    }

    /// Makes a job that is delayed, or is backing off between attempts, due now. It is a `Conflict`
    /// if the job is running or has finished.
    pub fn run_now(&self, id: JobId) -> Result<(), Error> {
        match self.change_one(Change::RunNow, id)? {
            None | Some(JobState::Waiting) => Ok(()),
            Some(state) => Err(conflict(id, "run now", &format!("its state is {state}"))),
        }
    }

    /// Deletes a job for good. It is a `Conflict` while the job is running: cancel it first.
    pub fn delete(&self, id: JobId) -> Result<(), Error> {
        match self.change_one(Change::Delete(None), id)? {
            None => Ok(()),
            Some(_) => Err(conflict(id, "deleted", "it is running; cancel it first")),
        }
    }

    /// Retries every job that matches `filter`, whose state must be dead or cancelled. The filter's
    /// limit does not apply. `progress` is called after each thousand.
    ///
    /// An error leaves what was done so far. A job that dies again meanwhile is not retried twice.
    pub fn retry_all(&self, filter: &JobFilter, progress: impl FnMut(Bulk)) -> Result<Bulk, Error> {
        if !matches!(filter.state, Some(JobState::Dead | JobState::Cancelled)) {
            let message = "to retry many jobs, give the state dead or cancelled";
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        self.change_all(Change::Retry, filter, progress)
    }

    /// Deletes every job that matches `filter`, which must have a state other than running. It works
    /// as [`retry_all`](Self::retry_all) does.
    pub fn delete_all(
        &self,
        filter: &JobFilter,
        progress: impl FnMut(Bulk),
    ) -> Result<Bulk, Error> {
        if matches!(filter.state, None | Some(JobState::Running)) {
            let message = "to delete many jobs, give a state other than running";
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        self.change_all(Change::Delete(filter.state), filter, progress)
    }

    /// Keeps every worker from starting jobs of this kind, from its next poll until
    /// [`resume`](Self::resume). Running jobs finish, and enqueuing goes on. It is stored, so it
    /// outlasts restarts.
    pub fn pause(&self, kind: &str) -> Result<(), Error> {
        limits::check("kind", kind, limits::KIND)?;
        self.0.store.set_paused(kind, true)
    }

    /// Ends a [`pause`](Self::pause), if there is one.
    pub fn resume(&self, kind: &str) -> Result<(), Error> {
        limits::check("kind", kind, limits::KIND)?;
        self.0.store.set_paused(kind, false)?;
        self.0.wakers.wake_all();
        Ok(())
    }

    /// Gives the job's state if the change did not apply.
    fn change_one(&self, change: Change, id: JobId) -> Result<Option<JobState>, Error> {
        if self.0.store.change(change, &[id])? == 0 {
            return Ok(Some(self.status(id)?.state));
        }
        self.0.wakers.wake_all();
        Ok(None)
    }

    fn change_all(
        &self,
        change: Change,
        filter: &JobFilter,
        mut progress: impl FnMut(Bulk),
    ) -> Result<Bulk, Error> {
        filter.check_kind()?;
        let ids = self.0.store.ids(filter)?;
        let mut bulk = Bulk { total: ids.len() as u64, done: 0, skipped: 0 };
        for batch in ids.chunks(BATCH) {
            let changed = self.0.store.change(change, batch)?;
            bulk.done += changed;
            bulk.skipped += batch.len() as u64 - changed;
            self.0.wakers.wake_all();
            progress(bulk);
        }
        Ok(bulk)
    }
}

fn conflict(id: JobId, done_to: &str, why: &str) -> Error {
    Error::new(ErrorKind::Conflict, format!("job {id} cannot be {done_to}: {why}"))
}
