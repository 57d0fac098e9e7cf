//! How many jobs to claim.
//!
//! A worker holds a job for each of the pool's threads, plus about as many as it finishes during two
//! exchanges. So quick jobs go in large batches, and slow ones stay in the store for other workers.
//! It fills at most half of the pool's queue, and leaves the rest to the pool's other users.

use std::time::{Duration, Instant};

use millpond::{Growth, Pool, Settings};

/// The most jobs held beyond one a thread.
const PREFETCH: usize = 1024;
/// About the most bytes of their payloads.
const PREFETCH_BYTES: usize = 32 << 20;
const SHORTEST_HORIZON: Duration = Duration::from_millis(20);
const LONGEST_HORIZON: Duration = Duration::from_secs(1);

pub(super) struct Prefetch {
    /// Jobs finished, fading with `horizon` as the time constant, as of `counted`.
    recent: f64,
    counted: Instant,
    horizon: Duration,
    mean_payload: usize,
}

impl Prefetch {
    pub(super) fn new(now: Instant) -> Self {
        Self { recent: 0.0, counted: now, horizon: SHORTEST_HORIZON, mean_payload: 1 }
    }

    pub(super) fn finished(&mut self, jobs: usize, now: Instant) {
        let fade = (-(now - self.counted).div_duration_f64(self.horizon)).exp();
        (self.recent, self.counted) = (self.recent * fade + jobs as f64, now);
    }

    pub(super) fn exchanged(&mut self, took: Duration, jobs: usize, bytes: usize) {
        self.horizon = (took * 2).clamp(SHORTEST_HORIZON, LONGEST_HORIZON);
        self.mean_payload = bytes.checked_div(jobs).unwrap_or(self.mean_payload).max(1);
    }

    /// How many unfinished jobs to hold.
    pub(super) fn window(&self, settings: &Settings) -> usize {
        // The job that has just ended is no sign that jobs are quick.
        let prefetch = (self.recent - 1.0) as usize;
        threads(settings) + prefetch.min(PREFETCH).min(PREFETCH_BYTES / self.mean_payload)
    }
}

/// The threads that jobs can count on. A pool that queues first grows only once its queue is full.
fn threads(settings: &Settings) -> usize {
    let stays_at_core = settings.growth == Growth::QueueFirst
        && settings.core_threads > 0
        && settings.queue_capacity >= settings.max_threads;
    // Far above any real pool, and safe to add to.
    if stays_at_core { settings.core_threads } else { settings.max_threads }.min(1 << 16)
}

/// How many more tasks a worker may give the pool now.
pub(super) fn room(pool: &Pool, settings: &Settings) -> usize {
    let now = pool.snapshot();
    if now.paused || now.state != millpond::State::Running {
        return 0;
    }
    let taken = now.busy_threads + now.queued + now.reserved + now.waiters;
    (threads(settings) + settings.queue_capacity / 2).saturating_sub(taken)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings() -> Settings {
        Pool::builder("jobs").threads(4).build().unwrap().settings()
    }

    #[test]
    fn slow_jobs_are_not_prefetched() {
        let start = Instant::now();
        let mut prefetch = Prefetch::new(start);
        for second in 1..10 {
            prefetch.finished(1, start + Duration::from_secs(second));
            assert_eq!(prefetch.window(&settings()), 4);
        }
    }

    #[test]
    fn quick_jobs_open_the_window_and_a_lull_shuts_it() {
        let (mut now, settings) = (Instant::now(), settings());
        let mut prefetch = Prefetch::new(now);
        for _ in 0..14 {
            now += Duration::from_millis(50);
            prefetch.exchanged(Duration::from_millis(50), 1, 100);
            prefetch.finished(prefetch.window(&settings), now);
        }
        assert_eq!(prefetch.window(&settings), 4 + PREFETCH);
        prefetch.exchanged(Duration::from_millis(50), 2, 2 << 20);
        assert_eq!(prefetch.window(&settings), 4 + 32);
        prefetch.finished(0, now + Duration::from_secs(1));
        assert_eq!(prefetch.window(&settings), 4);
    }
}
