//! Rayon's scheduler behind a pool's admission.
//!
//! Rayon owns the threads. Each of the pool's workers is a job that runs one task and is spawned
//! again for the next, so that a thread waiting in one of rayon's joins is never kept for longer.

use std::sync::{Arc, mpsc};
use std::{io, mem};

use rayon_core::{ThreadBuilder, ThreadPool, ThreadPoolBuilder};

use crate::pool::launch::body_dropped;
use crate::pool::state::{Body, Shared};
use crate::sync::Lock;
use crate::sync::thread::JoinHandle;

#[derive(Default)]
pub(in crate::pool) struct Scheduler(Lock<Inner>);

#[derive(Default)]
struct Inner {
    rayon: Option<Arc<ThreadPool>>,
    /// Workers that wait for the threads. Whoever adds the first one builds them.
    early: Vec<Body>,
    threads: Vec<JoinHandle<()>>,
}

impl Scheduler {
    /// Spawns a new worker, after starting the threads if it is the first.
    pub(in crate::pool) fn start(
        &self,
        shared: &Shared,
        size: usize,
        worker: Body,
    ) -> io::Result<()> {
        let mut inner = self.0.lock();
        if let Some(rayon) = inner.rayon.clone() {
            drop(inner);
            rayon.spawn(worker);
            return Ok(());
        }
        inner.early.push(worker);
        if inner.early.len() > 1 {
            return Ok(());
        }
        drop(inner);

        let built = ThreadPoolBuilder::new()
            .num_threads(size)
            .spawn_handler(|thread| self.start_thread(shared, thread))
            // Without a handler, a panic in a job from `rayon::spawn` would abort the process.
            .panic_handler(crate::sync::dispose)
            .build()
            .map(Arc::new);
        let mut inner = self.0.lock();
        inner.rayon = built.as_ref().ok().cloned();
        inner.threads.retain(|thread| !thread.is_finished());
        let early = mem::take(&mut inner.early);
        drop(inner);
        let rayon = built.map_err(io::Error::other)?;
        early.into_iter().for_each(|worker| rayon.spawn(worker));
        Ok(())
    }

    /// Waits for the thread to begin, since rayon would not notice one that never does.
    fn start_thread(&self, shared: &Shared, thread: ThreadBuilder) -> io::Result<()> {
        let (began, beginning) = mpsc::channel();
        let number = thread.index() as u64 + 1;
        let life = move || {
            if began.send(()).is_ok() {
                thread.run();
            }
        };
        let handle = shared.spawn_thread(number, Box::new(life))?;
        self.0.lock().threads.push(handle);
        beginning.recv().map_err(|_| body_dropped())
    }

    pub(in crate::pool) fn resume(&self, worker: Body) {
        let rayon = self.0.lock().rayon.clone();
        rayon.expect("the threads outlive every worker").spawn(worker);
    }

    /// Lets the threads end, and gives them to be joined.
    pub(in crate::pool) fn stop(&self) -> Vec<JoinHandle<()>> {
        let Inner { threads, .. } = mem::take(&mut *self.0.lock());
        threads
    }
}
