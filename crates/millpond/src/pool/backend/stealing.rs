//! Rayon's scheduler behind a pool's admission.
//!
//! Rayon owns the threads. Each of the pool's workers is a job that runs one task and is spawned
//! again for the next, so that a thread waiting in one of rayon's joins is never kept for longer.

use std::sync::{Arc, mpsc};
use std::{io, mem};

use rayon_core::{ThreadBuilder, ThreadPool, ThreadPoolBuilder};

use super::factory::{Body, body_dropped};
use crate::sync::Lock;
use crate::sync::thread::JoinHandle;

type Spawn<'a> = &'a dyn Fn(u64, Body) -> io::Result<JoinHandle<()>>;

pub(in crate::pool) struct Scheduler {
    threads: usize,
    inner: Lock<Inner>,
}

#[derive(Default)]
struct Inner {
    rayon: Option<Arc<ThreadPool>>,
    /// Workers that wait for the threads. Whoever adds the first one builds them.
    early: Vec<Body>,
    threads: Vec<JoinHandle<()>>,
}

impl Scheduler {
    pub(super) fn new(threads: usize) -> Self {
        Self { threads, inner: Lock::default() }
    }

    pub(super) fn threads(&self) -> usize {
        self.threads
    }

    /// Spawns a new worker, after starting the threads if it is the first.
    pub(super) fn start(&self, worker: Body, spawn: Spawn) -> io::Result<()> {
        let mut inner = self.inner.lock();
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
            .num_threads(self.threads)
            .spawn_handler(|thread| self.start_thread(thread, spawn))
            // Without a handler, a panic in a job from `rayon::spawn` would abort the process.
            .panic_handler(crate::sync::dispose)
            .build()
            .map(Arc::new);
        let mut inner = self.inner.lock();
        inner.rayon = built.as_ref().ok().cloned();
        inner.threads.retain(|thread| !thread.is_finished());
        let early = mem::take(&mut inner.early);
        drop(inner);
        let rayon = built.map_err(io::Error::other)?;
        for worker in early {
            rayon.spawn(worker);
        }
        Ok(())
    }

    /// Waits for the thread to begin, since rayon would not notice one that never does.
    fn start_thread(&self, thread: ThreadBuilder, spawn: Spawn) -> io::Result<()> {
        let (began, beginning) = mpsc::channel();
        let number = thread.index() as u64 + 1;
        let life = move || {
            if began.send(()).is_ok() {
                thread.run();
            }
        };
        let handle = spawn(number, Box::new(life))?;
        self.inner.lock().threads.push(handle);
        beginning.recv().map_err(|_| body_dropped())
    }

    pub(super) fn resume(&self, worker: Body) {
        let rayon = self.inner.lock().rayon.clone();
        rayon.expect("the threads outlive every worker").spawn(worker);
    }

    /// Lets the threads end, and gives them to be joined.
    pub(super) fn stop(&self) -> Vec<JoinHandle<()>> {
        let Inner { threads, .. } = mem::take(&mut *self.inner.lock());
        threads
    }
}
