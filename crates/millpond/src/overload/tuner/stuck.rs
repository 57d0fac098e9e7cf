//! Makes up for threads whose tasks hang, without feeding ever more to a backend that is down.

use super::input::Situation;
use super::memory::Memory;

/// No run is stuck before this many seconds.
const STUCK_AFTER: f64 = 1.0;
/// How long the longest run is remembered, so that others like it are not taken to be stuck.
const LONGEST_LIFE: f64 = 60.0;
/// The first and the longest pause, in seconds, between probes that get stuck too.
const PROBE_PAUSES: [f64; 2] = [2.0, 30.0];

#[derive(Clone, Debug, Default)]
pub(super) struct Stuck {
    /// The threads that are allowed beyond the limit.
    extra: usize,
    /// The longest recent run that was in time.
    longest: Memory,
    /// The pause after the last probe.
    pause: Memory,
}

impl Stuck {
    pub(super) fn extra(&self) -> usize {
        self.extra
    }

    /// Some runs have ended, so the backend works, and every stuck thread is replaced.
    pub(super) fn replace_all(&mut self, run_time: f64, longest: f64, pool: &Situation<'_>) {
        if self.longest.at(pool.now).is_none_or(|before| longest >= before) {
            self.longest = Memory { value: longest, until: pool.now + LONGEST_LIFE };
        }
        self.extra = self.count(run_time, pool);
        self.pause = Memory::default();
    }

    /// No run has ended. If all `limit` are stuck, only one more can tell whether the backend is back.
    pub(super) fn probe(&mut self, limit: usize, run_time: f64, pool: &Situation<'_>) {
        if self.pause.at(pool.now).is_none() && self.count(run_time, pool) >= limit {
            let value = (2.0 * self.pause.value).clamp(PROBE_PAUSES[0], PROBE_PAUSES[1]);
            self.pause = Memory { value, until: pool.now + value };
            self.extra += 1;
        }
    }

    fn count(&self, run_time: f64, pool: &Situation<'_>) -> usize {
        let longest = self.longest.at(pool.now).unwrap_or(0.0);
        (pool.count_stuck)((10.0 * run_time).max(2.0 * longest).max(STUCK_AFTER))
    }
}
