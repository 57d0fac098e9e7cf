//! What happens while one limit is in force.

use super::input::{Ending, Run, Situation};
use super::tally::{Level, Tally};

/// It begins once the runs of the limit before have had time to end.
#[derive(Clone, Debug, Default)]
pub(super) struct Measurement {
    began: f64,
    busy_before: f64,
    refused_before: u64,
    tally: Tally,
    overloaded: u32,
    overloaded_seconds: f64,
    late: u32,
    /// The most that were running when a run started that then succeeded.
    most_running: usize,
    /// The longest run that was in time.
    longest: f64,
}

impl Measurement {
    pub(super) fn begin(pool: &Situation<'_>) -> Self {
        let (began, busy_before, refused_before) = (pool.now, pool.busy_seconds, pool.refused);
        Self { began, busy_before, refused_before, ..Self::default() }
    }

    /// `is_telling` is false for a run whose time says nothing of this limit.
    #[inline]
    pub(super) fn record(&mut self, run: Run, is_telling: bool) {
        match run.ending {
            Ending::InTime if run.seconds > self.longest => self.longest = run.seconds,
            Ending::InTime => {}
            Ending::Late => self.late = self.late.saturating_add(run.count),
            Ending::Overloaded => {
                self.overloaded = self.overloaded.saturating_add(run.count);
                self.overloaded_seconds += run.seconds * f64::from(run.count);
                return;
            }
        }
        self.most_running = self.most_running.max(run.running);
        if is_telling {
            self.tally.add(run.kind, run.seconds, run.count.into());
        }
    }

    pub(super) fn longest(&self) -> f64 {
        self.longest
    }

    pub(super) fn has_late_runs(&self) -> bool {
        self.late > 0
    }

    pub(super) fn is_mostly_late(&self) -> bool {
        self.late >= 3 && f64::from(self.late) > self.tally.count() / 2.0
    }

    /// If the dependency has answered "too many" often under `limit`, how many at once it accepted.
    /// `brake` is what the limit has been cut to since, if it has.
    pub(super) fn accepted(
        &self,
        limit: usize,
        brake: Option<usize>,
        pool: &Situation<'_>,
    ) -> Option<usize> {
        if let Some(brake) = brake.filter(|brake| *brake < limit) {
            // A moment in which everything is refused says less than the runs that have succeeded.
            return Some(brake.max(self.most_running));
        }
        if self.overloaded < 3 || f64::from(self.overloaded) <= 0.05 * self.tally.count() {
            return None;
        }
        // The calls that are being turned away count as running too, so a pool that is always full
        // does better to go by the time of the others.
        let busy = self.busy(pool)?;
        let accepted = busy - self.overloaded_seconds / (pool.now - self.began);
        let is_full = busy >= 0.9 * limit as f64;
        Some(if is_full {
            self.most_running.min(accepted.ceil() as usize)
        } else {
            self.most_running
        })
    }

    /// Whether more than a stray caller has found no room.
    pub(super) fn has_refused(&self, pool: &Situation<'_>) -> bool {
        let refused = pool.refused.saturating_sub(self.refused_before) as f64;
        refused >= 2.0 && refused > 0.03 * self.tally.count()
    }

    /// The mean number that have run at once. `None` if no time has passed.
    pub(super) fn busy(&self, pool: &Situation<'_>) -> Option<f64> {
        let seconds = pool.now - self.began;
        (seconds > 0.0).then(|| (pool.busy_seconds - self.busy_before) / seconds)
    }

    /// Whether the runs that have ended account for most of the busy time. If not, only the short
    /// ones have had time to, and their mean is far too low.
    pub(super) fn is_representative(&self, pool: &Situation<'_>) -> bool {
        self.tally.seconds() >= 0.7 * (pool.busy_seconds - self.busy_before)
    }

    /// What it says of `limit`, with `stuck` more running beside those.
    pub(super) fn level(&self, limit: usize, stuck: usize, pool: &Situation<'_>) -> Option<Level> {
        let busy = self.busy(pool)? - stuck as f64;
        Some(Level { limit, busy, has_refused: self.has_refused(pool), tally: self.tally.clone() })
    }
}
