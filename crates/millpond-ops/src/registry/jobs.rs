//! The job queues of a registry. Each is read on a thread of its own, which does not hold the
//! registry, so a database that hangs holds up nothing else.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Instant;

use super::foreign::check_room;
use super::{Registry, SECOND};
use crate::jobs::Watch;
use crate::lock::Lock;
use crate::{Error, ErrorKind, JobQueue, JobQueueStatus};

pub(crate) struct Queues {
    by_name: Lock<BTreeMap<String, Arc<Watch>>>,
    /// The time, if a test moves it.
    manual: Option<Lock<Instant>>,
}

impl Queues {
    pub(super) fn new(manual: bool) -> Self {
        Self { by_name: Lock::default(), manual: manual.then(|| Lock::new(Instant::now())) }
    }

    /// A second on the manual clock. Reads that are due happen in the caller.
    pub(super) fn tick(&self) {
        self.manual.iter().for_each(|now| *now.lock() += SECOND);
        for watch in self.all() {
            watch.poll(|| self.now());
        }
    }

    /// In order of name.
    pub(crate) fn statuses(&self) -> Vec<JobQueueStatus> {
        self.all().iter().map(|watch| watch.status(self.now())).collect()
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.by_name.lock().contains_key(name)
    }

    pub(crate) fn find(&self, name: &str) -> Result<Arc<Watch>, Error> {
        self.by_name.lock().get(name).cloned().ok_or_else(|| {
            let message = format!("there is no job queue named {name:?}; /api/jobs lists them");
            Error::new(ErrorKind::NotFound, message)
        })
    }

    fn all(&self) -> Vec<Arc<Watch>> {
        self.by_name.lock().values().cloned().collect()
    }

    pub(crate) fn now(&self) -> Instant {
        self.manual.as_ref().map_or_else(Instant::now, |now| *now.lock())
    }
}

impl Registry {
    pub(crate) fn job_queues(&self) -> &Queues {
        &self.0.queues
    }

    /// Shows a queue of durable jobs in the overview and the metrics, and alerts on it. If it has a
    /// [`JobAdmin`](crate::JobAdmin), the admin API and the console can also list and change its jobs.
    ///
    /// It is read every 5 seconds on a thread of its own, and less often if reads are slow. On a
    /// manual clock, [`tick`](Self::tick) reads it. It may share its name with the pool that runs
    /// its jobs; another queue's name is a `Conflict`.
    ///
    /// ```
    /// use std::collections::BTreeMap;
    /// use millpond::{BoxError, ManualClock};
    /// use millpond_ops::{JobCounts, JobQueue, Registry};
    ///
    /// struct Outbox;
    ///
    /// impl JobQueue for Outbox {
    ///     fn read(&self) -> Result<BTreeMap<String, JobCounts>, BoxError> {
    ///         let mut receipts = JobCounts::default();
    ///         receipts.waiting = 3;
    ///         Ok(BTreeMap::from([("send-receipt".to_owned(), receipts)]))
    ///     }
    /// }
    ///
    /// let registry = Registry::builder().clock(&ManualClock::default()).build()?;
    /// registry.watch_jobs("outbox", Outbox)?;
    /// registry.tick();
    /// assert_eq!(registry.overview().jobs[0].counts.waiting, 3);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn watch_jobs(&self, name: impl Into<String>, queue: impl JobQueue) -> Result<(), Error> {
        let (name, queues) = (name.into(), &self.0.queues);
        let watch = Arc::new(Watch::new(name.clone(), queue, queues.now()));
        let mut by_name = queues.by_name.lock();
        check_room("job queue", &name, by_name.contains_key(&name), by_name.len())?;
        if queues.manual.is_none() {
            let (watch, (stop, stopped)) = (Arc::clone(&watch), mpsc::channel());
            self.spawn("millpond-queue", stop, move || {
                let rest = || watch.poll(Instant::now).saturating_duration_since(Instant::now());
                // It wakes every second, because a change to the jobs brings the next read forward.
                while stopped.recv_timeout(rest().min(SECOND)) == Err(RecvTimeoutError::Timeout) {}
            })?;
        }
        by_name.insert(name, watch);
        Ok(())
    }
}
