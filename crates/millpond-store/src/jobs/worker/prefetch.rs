//! How many jobs to hold beyond those that can run at once.
//!
//! It is about as many as finish during two exchanges. So quick jobs go in large batches, and slow
//! ones stay in the store for other workers.

use std::time::{Duration, Instant};

const PREFETCH: usize = 1024;
/// About the most bytes of their payloads.
const PREFETCH_BYTES: usize = 8 << 20;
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
        self.recent = self.recent * fade + jobs as f64;
        self.counted = now;
    }

    pub(super) fn exchanged(&mut self, took: Duration, jobs: usize, bytes: usize) {
        self.horizon = (took * 2).clamp(SHORTEST_HORIZON, LONGEST_HORIZON);
        self.mean_payload = bytes.checked_div(jobs).unwrap_or(self.mean_payload).max(1);
    }

    pub(super) fn jobs(&self) -> usize {
        // The job that has just ended is no sign that jobs are quick.
        ((self.recent - 1.0) as usize).min(PREFETCH).min(self.jobs_in(PREFETCH_BYTES))
    }

    /// About how many jobs have this many bytes.
    pub(super) fn jobs_in(&self, bytes: usize) -> usize {
        bytes.div_ceil(self.mean_payload)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slow_jobs_are_not_prefetched() {
        let start = Instant::now();
        let mut prefetch = Prefetch::new(start);
        for second in 1..10 {
            prefetch.finished(1, start + Duration::from_secs(second));
            assert_eq!(prefetch.jobs(), 0);
        }
    }

    #[test]
    fn quick_jobs_open_the_window_and_a_lull_shuts_it() {
        let mut now = Instant::now();
        let mut prefetch = Prefetch::new(now);
        for _ in 0..14 {
            now += Duration::from_millis(50);
            prefetch.exchanged(Duration::from_millis(50), 1, 100);
            prefetch.finished(4 + prefetch.jobs(), now);
        }
        assert_eq!(prefetch.jobs(), PREFETCH);
        prefetch.exchanged(Duration::from_millis(50), 2, 2 << 20);
        assert_eq!(prefetch.jobs(), 8);
        prefetch.finished(0, now + Duration::from_secs(1));
        assert_eq!(prefetch.jobs(), 0);
    }
}
