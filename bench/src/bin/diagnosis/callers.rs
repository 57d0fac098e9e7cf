//! Gives tasks to the pool as a scenario's callers would, and counts the results that they get in time.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{Context, Waker};
use std::time::{Duration, Instant};

use millpond::{BoxError, Handle, Pool, Submitter};
use millpond_store::{Job, Jobs, Worker};
use tempfile::TempDir;

use crate::backend::{Backend, Work};
use crate::scenario::Callers;

impl Job for Work {
    const KIND: &'static str = "work";
    type Output = ();
}

pub struct Door {
    callers: Callers,
    backend: Backend,
    in_time: Arc<AtomicU64>,
    /// With the moment at which each was submitted, oldest first.
    waiting: VecDeque<(Instant, Handle<()>)>,
    store: Option<(Jobs, Worker, TempDir)>,
}

impl Door {
    pub fn open(callers: Callers, pool: &Pool, backend: &Backend) -> Result<Self, BoxError> {
        let (backend, in_time) = (backend.clone(), Arc::<AtomicU64>::default());
        let mut door = Self { callers, backend, in_time, waiting: VecDeque::new(), store: None };
        if callers == Callers::Jobs {
            let folder: TempDir = tempfile::tempdir()?;
            let jobs: Jobs = Jobs::open(folder.path().join("jobs.db"))?;
            let (backend, in_time) = (door.backend.clone(), Arc::clone(&door.in_time));
            let worker = jobs.worker(pool).handle(move |work: Work, _| {
                backend.run(work).map(|()| _ = in_time.fetch_add(1, Relaxed))
            });
            door.store = Some((jobs, worker.start()?, folder));
        }
        Ok(door)
    }

    pub fn in_time(&self) -> u64 {
        self.in_time.load(Relaxed)
    }

    pub fn submit(&mut self, tasks: Vec<(Submitter, Work)>) -> Result<(), BoxError> {
        if let Some((jobs, ..)) = &self.store {
            let batch: Vec<Work> = tasks.into_iter().map(|(_, work)| work).collect();
            return Ok(jobs.enqueue_all(&batch).map(drop)?);
        }
        for (on, work) in tasks {
            let (backend, in_time) = (self.backend.clone(), Arc::clone(&self.in_time));
            let (sent, patience) = (Instant::now(), self.patience());
            let mut handle: Handle<()> = on.run_fallible(move || -> Result<(), BoxError> {
                backend.run(work)?;
                in_time.fetch_add(u64::from(sent.elapsed() <= patience), Relaxed);
                Ok(())
            });
            if self.callers == Callers::Nobody {
                handle.detach();
            } else if Pin::new(&mut handle)
                .poll(&mut Context::from_waker(Waker::noop()))
                .is_pending()
            {
                self.waiting.push_back((sent, handle));
            }
        }
        Ok(())
    }

    /// Drops the handles of the callers who cancel now, and those that have settled.
    pub fn sweep(&mut self) {
        let (cancels, patience) = (matches!(self.callers, Callers::Cancel(_)), self.patience());
        let is_over = |(sent, handle): &mut (Instant, Handle<()>)| {
            handle.is_finished() || cancels && sent.elapsed() >= patience
        };
        while self.waiting.pop_front_if(is_over).is_some() {}
    }

    fn patience(&self) -> Duration {
        match self.callers {
            Callers::Cancel(seconds) | Callers::Leave(seconds) => Duration::from_secs_f64(seconds),
            Callers::Nobody | Callers::Jobs => Duration::MAX,
        }
    }
}
