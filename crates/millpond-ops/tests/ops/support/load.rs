//! Steady traffic on a real pool, in which every task takes one second of the manual clock.

use std::sync::{Arc, Condvar, Mutex};

use millpond::{Limiter, Pool};
use millpond_ops::Registry;

use super::eventually;

pub(crate) struct Load {
    registry: Registry,
    pool: Pool,
    limiter: Option<Limiter>,
    shared: Arc<(Mutex<Progress>, Condvar)>,
    /// Tasks that were accepted and have not been let go.
    outstanding: usize,
}

#[derive(Default)]
struct Progress {
    second: u64,
    /// Tasks that began their work in this second.
    working: usize,
    over: bool,
}

impl Load {
    pub(crate) fn on(registry: &Registry, pool: &str) -> Self {
        let (registry, pool) = (registry.clone(), registry.pool(pool).unwrap());
        Self { registry, pool, limiter: None, shared: Arc::default(), outstanding: 0 }
    }

    /// Each task works while it holds a permit.
    pub(crate) fn through(mut self, limiter: &str) -> Self {
        self.limiter = Some(self.registry.limiter(limiter).unwrap());
        self
    }

    pub(crate) fn run(&mut self, seconds: usize, arrivals: usize) {
        for _ in 0..seconds {
            for _ in 0..arrivals {
                self.submit();
            }
            self.settle();
            self.registry.tick();
            let mut progress = self.shared.0.lock().unwrap();
            self.outstanding -= std::mem::take(&mut progress.working);
            progress.second += 1;
            drop(progress);
            self.shared.1.notify_all();
            self.settle();
        }
    }

    fn submit(&mut self) {
        let (shared, limiter) = (Arc::clone(&self.shared), self.limiter.clone());
        let accepted = self.pool.execute(move || {
            let _permit = limiter.map(|limiter| limiter.acquire().join().unwrap());
            let mut progress = shared.0.lock().unwrap();
            progress.working += 1;
            let began = progress.second;
            drop(shared.1.wait_while(progress, |now| now.second == began && !now.over));
        });
        self.outstanding += usize::from(accepted.is_ok());
    }

    /// Waits until every task that can start has, and every one that was let go has ended.
    fn settle(&self) {
        let busy = self.outstanding.min(self.pool.settings().max_threads);
        let permits =
            |it: &Limiter| it.settings().concurrency.min(it.snapshot().share.unwrap_or(busy));
        let working = self.limiter.iter().map(permits).fold(busy, usize::min);
        eventually(|| {
            self.shared.0.lock().unwrap().working == working
                && self.pool.snapshot().busy_threads == busy
                && self.limiter.iter().all(|it| it.snapshot().waiters == busy - working)
        });
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.shared.0.lock().unwrap().over = true;
        self.shared.1.notify_all();
    }
}
