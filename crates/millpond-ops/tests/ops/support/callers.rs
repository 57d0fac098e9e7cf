//! Callers who await their tasks on a real pool. Every task takes one second of the manual clock.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::{Arc, Condvar, Mutex};
use std::task::{Context, Waker};

use millpond::{Handle, Pool, Submitter};
use millpond_ops::Registry;

use super::eventually;

pub(crate) struct Callers {
    registry: Registry,
    pool: Pool,
    shared: Arc<(Mutex<Progress>, Condvar)>,
    /// With the second in which each was submitted, oldest first.
    waiting: VecDeque<(u64, Handle<()>)>,
    /// The seconds after which a caller cancels.
    pub(crate) patience: u64,
    /// Whether tasks return an error.
    pub(crate) fail: bool,
}

#[derive(Default)]
struct Progress {
    second: u64,
    /// Tasks that began their work in this second.
    working: usize,
    over: bool,
}

impl Callers {
    pub(crate) fn of(registry: &Registry, pool: &str) -> Self {
        let (registry, pool) = (registry.clone(), registry.pool(pool).unwrap());
        let (shared, waiting) = Default::default();
        Self { registry, pool, shared, waiting, patience: u64::MAX, fail: false }
    }

    pub(crate) fn run(&mut self, seconds: usize, arrivals: usize) {
        self.run_with(seconds, arrivals, |task, _| task);
    }

    /// `options` is also told which of its second's arrivals the task is.
    pub(crate) fn run_with(
        &mut self,
        seconds: usize,
        arrivals: usize,
        options: impl Fn(Submitter, usize) -> Submitter,
    ) {
        for _ in 0..seconds {
            let second = self.shared.0.lock().unwrap().second;
            for arrival in 0..arrivals {
                self.submit(options(self.pool.task("request"), arrival), second);
            }
            self.settle();
            self.registry.tick();
            let has_left = |(since, _): &mut (u64, _)| second + 1 - *since >= self.patience;
            while self.waiting.pop_front_if(has_left).is_some() {}
            let mut progress = self.shared.0.lock().unwrap();
            (progress.second, progress.working) = (second + 1, 0);
            drop(progress);
            self.shared.1.notify_all();
            self.settle();
        }
    }

    fn submit(&mut self, on: Submitter, second: u64) {
        let (shared, fail) = (Arc::clone(&self.shared), self.fail);
        let mut handle = on.run_fallible(move || {
            let mut progress = shared.0.lock().unwrap();
            progress.working += 1;
            let began = progress.second;
            drop(shared.1.wait_while(progress, |now| now.second == began && !now.over));
            if fail { Err("it failed") } else { Ok(()) }
        });
        if Pin::new(&mut handle).poll(&mut Context::from_waker(Waker::noop())).is_pending() {
            self.waiting.push_back((second, handle));
        }
    }

    /// Waits until every task that can start has, and every one that was let go has ended.
    fn settle(&self) {
        eventually(|| {
            let working = self.shared.0.lock().unwrap().working;
            let now = self.pool.snapshot();
            let is_ready = now.queued > now.waiting_for_key + now.held_back;
            working == now.busy_threads && !(is_ready && now.busy_threads < now.threads)
        });
    }
}

impl Drop for Callers {
    fn drop(&mut self) {
        self.shared.0.lock().unwrap().over = true;
        self.shared.1.notify_all();
    }
}
