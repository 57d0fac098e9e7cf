//! How many jobs a pool or a limiter can take.
//!
//! A job that waits behind stuck work is kept from other workers. So jobs are queued only where the
//! queue has been seen to move lately, and otherwise are claimed only if they can start at once.

use std::time::{Duration, Instant};

use millpond::{Growth, Histogram, Limiter, Pool, Settings};

/// The most async jobs that run at once under one limiter.
const MOST_ASYNC: usize = 1024;

/// Watches the place where some jobs run.
pub(super) struct Gauge {
    pool: Pool,
    /// `None` if they run on the pool's threads.
    limiter: Option<Limiter>,
    poll: Duration,
    /// Tasks started, or permits given, at the last look.
    starts: u64,
    last_moved: Option<Instant>,
}

pub(super) struct Room {
    /// How many more jobs it may be given now.
    pub(super) jobs: usize,
    /// Whether those that it has queued should go back to the store.
    pub(super) is_stuck: bool,
}

impl Gauge {
    pub(super) fn new(pool: &Pool, limiter: Option<&Limiter>, poll: Duration) -> Self {
        Self { pool: pool.clone(), limiter: limiter.cloned(), poll, starts: 0, last_moved: None }
    }

    /// Whether it watches this limiter, or with `None` the pool.
    pub(super) fn watches(&self, limiter: Option<&Limiter>) -> bool {
        // Clones of a limiter share its name's memory, and two limiters may have equal names.
        let identity = |limiter: &Limiter| limiter.name().as_ptr();
        self.limiter.as_ref().map(identity) == limiter.map(identity)
    }

    /// How many jobs can run at once, with those that a tuner needs in waiting.
    pub(super) fn slots(&self) -> usize {
        match (self.adaptive_limit(), &self.limiter) {
            (Some(limit), None) => limit.saturating_add(spare_for(limit)),
            (None, None) => threads(&self.pool.settings()),
            (Some(limit), Some(_)) => limit.min(MOST_ASYNC) + spare_for(limit),
            (None, Some(limiter)) => limiter.settings().concurrency.min(MOST_ASYNC),
        }
    }

    fn adaptive_limit(&self) -> Option<usize> {
        self.limiter.as_ref().map_or_else(|| self.pool.adaptive_limit(), Limiter::adaptive_limit)
    }

    /// Notes that one of the worker's jobs has ended there.
    pub(super) fn moved(&mut self, now: Instant) {
        self.last_moved = Some(now);
    }

    /// `may_wait` says how many more of the worker's jobs may wait for a limiter that is full, if
    /// its tuner needs so many in waiting.
    pub(super) fn look(&mut self, may_wait: impl FnOnce(usize) -> usize, now: Instant) -> Room {
        let pool = self.pool.snapshot();
        if pool.paused || pool.state != millpond::State::Running {
            return Room { jobs: 0, is_stuck: true };
        }
        match self.limiter.clone() {
            None => self.look_at_threads(&pool, now),
            Some(limiter) => self.look_at_permits(&limiter, may_wait, now),
        }
    }

    /// A worker fills at most half of the queue, and leaves the rest to the pool's other users.
    fn look_at_threads(&mut self, pool: &millpond::Snapshot, now: Instant) -> Room {
        let settings = self.pool.settings();
        let threads = pool.tuning.as_ref().map_or_else(|| threads(&settings), |it| it.limit);
        let starts = pool.tasks.started - pool.tasks.ran_async;
        let is_moving =
            self.is_moving(starts, &pool.tasks.run_time, now) && pool.lingering < threads;
        let queue = if is_moving { settings.queue_capacity / 2 } else { 0 };
        let taken = pool.busy_threads + pool.queued + pool.reserved + pool.waiters;
        // Tasks that wait for their key or their tenant's cap hold places, but cannot use a thread.
        let runnable = pool.queued.saturating_sub(pool.waiting_for_key + pool.held_back);
        let idle = threads.saturating_sub(pool.busy_threads + runnable + pool.reserved);
        let is_stuck = !is_moving && pool.busy_threads >= threads;
        Room { jobs: (threads + queue).saturating_sub(taken).max(idle), is_stuck }
    }

    fn look_at_permits(
        &mut self,
        limiter: &Limiter,
        may_wait: impl FnOnce(usize) -> usize,
        now: Instant,
    ) -> Room {
        let settings = limiter.settings();
        let state = limiter.snapshot();
        let limit = state.tuning.as_ref().map(|tuning| tuning.limit);
        let slots =
            [limit, state.share].into_iter().flatten().fold(settings.concurrency, usize::min);
        let burst = if settings.rate.is_some() { settings.burst } else { usize::MAX };
        let free =
            if state.waiters > 0 { 0 } else { slots.saturating_sub(state.in_use).min(burst) };
        let is_moving = self.is_moving(state.acquired, &state.hold_time, now);
        let places = settings.max_waiters.saturating_sub(state.waiters);
        let queue = if is_moving { may_wait(limit.map_or(0, spare_for)).min(places) } else { 0 };
        // Under a low rate, permits are far apart and nothing is stuck.
        let is_stuck = !is_moving && state.in_use >= slots;
        Room { jobs: free.saturating_add(queue), is_stuck }
    }

    /// Whether something has started there within a poll, or within twice the usual time of one.
    fn is_moving(&mut self, starts: u64, times: &Histogram, now: Instant) -> bool {
        if starts != self.starts {
            self.starts = starts;
            self.last_moved = Some(now);
        }
        let usual = times.sum().div_f64(times.count().max(1) as f64);
        self.last_moved.is_some_and(|moved| now - moved <= self.poll.max(usual * 2))
    }
}

/// A tuner experiments only while work waits, and does not see the jobs that wait in the store.
fn spare_for(limit: usize) -> usize {
    limit.min(MOST_ASYNC) / 4 + 1
}

/// The threads that jobs can count on. A pool that queues first grows only once its queue is full.
fn threads(settings: &Settings) -> usize {
    let stays_at_core = settings.growth == Growth::QueueFirst
        && settings.core_threads > 0
        && settings.queue_capacity >= settings.max_threads;
    // Far above any real pool, and safe to add to.
    if stays_at_core { settings.core_threads } else { settings.max_threads }.min(1 << 16)
}
