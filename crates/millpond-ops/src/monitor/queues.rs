//! The job queues of a registry. Each is read on a thread of its own, so a database that hangs holds
//! up nothing else.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use crate::background::Background;
use crate::clock::Clock;
use crate::jobs::Watch;
use crate::lock::Lock;
use crate::names::check_room;
use crate::{Error, ErrorKind, JobQueue, JobQueueStatus};

pub(crate) struct Queues {
    clock: Arc<Clock>,
    by_name: Lock<BTreeMap<String, Arc<Watch>>>,
    threads: Lock<Vec<Background>>,
}

impl Queues {
    pub(super) fn new(clock: &Arc<Clock>) -> Self {
        Self { clock: Arc::clone(clock), by_name: Lock::default(), threads: Lock::default() }
    }

    pub(crate) fn add(&self, name: String, queue: impl JobQueue) -> Result<(), Error> {
        let watch = Arc::new(Watch::new(name.clone(), queue, self.now()));
        let mut by_name = self.by_name.lock();
        check_room("job queue", &name, by_name.contains_key(&name), by_name.len())?;
        if !self.clock.is_manual() {
            let watch = Arc::clone(&watch);
            let poll = move || watch.poll(Instant::now);
            self.threads.lock().push(Background::start("millpond-queue", Instant::now(), poll)?);
        }
        by_name.insert(name, watch);
        Ok(())
    }

    /// Makes the reads that are due, in the caller.
    pub(super) fn poll(&self) {
        for watch in self.all() {
            watch.poll(|| self.now());
        }
    }

    /// In order of name.
    pub(crate) fn statuses(&self) -> Vec<JobQueueStatus> {
        self.all().iter().map(|watch| watch.status(self.now())).collect()
    }

    pub(crate) fn has(&self, name: &str) -> bool {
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
        self.clock.instant()
    }
}
