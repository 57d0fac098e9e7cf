//! The run times at one limit, and what two limits' run times say about adding threads.

use super::story::Finding;

/// Run times never repeat more closely than this share, however many there are.
const LEAST_NOISE: f64 = 0.015;

/// The runs of one kind.
#[derive(Clone, Copy, Debug, Default)]
struct Runs {
    count: f64,
    sum: f64,
    sum_of_squares: f64,
}

impl Runs {
    fn mean(&self) -> f64 {
        self.sum / self.count
    }

    fn squared_deviations(&self) -> f64 {
        (self.sum_of_squares - self.sum * self.mean()).max(0.0)
    }
}

/// Run times in seconds, by the row of their kind.
#[derive(Clone, Debug, Default)]
pub(super) struct Tally(Vec<Runs>);

impl Tally {
    /// Adds `count` runs that each took `seconds`.
    #[inline]
    pub(super) fn add(&mut self, kind: usize, seconds: f64, count: f64) {
        if self.0.len() <= kind {
            self.0.resize(kind + 1, Runs::default());
        }
        let runs = &mut self.0[kind];
        runs.count += count;
        runs.sum += count * seconds;
        runs.sum_of_squares += count * seconds * seconds;
    }

    pub(super) fn count(&self) -> f64 {
        self.0.iter().map(|runs| runs.count).sum()
    }

    pub(super) fn seconds(&self) -> f64 {
        self.0.iter().map(|runs| runs.sum).sum()
    }

    pub(super) fn mean(&self) -> Option<f64> {
        let count = self.count();
        (count > 0.0).then(|| self.seconds() / count)
    }
}

/// What was measured at one limit.
#[derive(Clone, Debug)]
pub(super) struct Level {
    pub(super) limit: usize,
    /// The mean number of tasks that ran at once.
    pub(super) busy: f64,
    /// Callers found no room. With no queue, threads idle between tasks even then.
    pub(super) has_refused: bool,
    pub(super) tally: Tally,
}

impl Level {
    /// Whether it was the limit, and not the demand, that decided how many ran.
    pub(super) fn was_full(&self) -> bool {
        self.is_busy_for(0.95)
    }

    /// Whether it was nearly so.
    pub(super) fn was_saturated(&self) -> bool {
        self.is_busy_for(0.9)
    }

    fn is_busy_for(&self, share: f64) -> bool {
        self.busy >= self.limit as f64 * if self.has_refused { 0.5 } else { share }
    }

    /// What `elasticity` means for a step from this level up to `higher`.
    pub(super) fn finding(&self, higher: &Self, elasticity: f64, helped: bool) -> Finding {
        let used = if higher.was_full() { higher.limit } else { higher.busy.ceil() as usize };
        let gain = (higher.busy / self.busy).powf(elasticity) - 1.0;
        Finding { lower: self.limit, higher: used.max(self.limit + 1), gain, helped }
    }
}

/// A higher level against a lower one. Both figures are natural logarithms of ratios.
#[derive(Clone, Copy, Debug)]
pub(super) struct Comparison {
    pub(super) threads: f64,
    pub(super) throughput: f64,
    /// That of `throughput`.
    pub(super) variance: f64,
}

impl Comparison {
    /// Throughput is threads over run time. Kinds are compared one by one, so that a change in their
    /// mix is not taken for the effect of the threads.
    pub(super) fn of(low: &Level, high: &Level) -> Option<Self> {
        let (mut low_time, mut high_time, mut variance) = (0.0, 0.0, 0.0);
        for (below, above) in low.tally.0.iter().zip(&high.tally.0) {
            let weight = below.count + above.count;
            if below.count == 0.0 || above.count == 0.0 || weight < 4.0 {
                continue;
            }
            let spread = (below.squared_deviations() + above.squared_deviations()) / (weight - 2.0);
            low_time += weight * below.mean();
            high_time += weight * above.mean();
            variance += weight * weight * spread * (1.0 / below.count + 1.0 / above.count);
        }
        let threads = (high.busy / low.busy).ln();
        (low_time > 0.0 && high_time > 0.0 && threads > 0.0 && threads.is_finite()).then(|| Self {
            threads,
            throughput: threads - (high_time / low_time).ln(),
            variance: variance / (low_time * high_time) + LEAST_NOISE * LEAST_NOISE,
        })
    }

    /// The percent of throughput for each percent of threads: 1 where threads help, 0 on a plateau,
    /// and below 0 where the backend thrashes.
    pub(super) fn elasticity(&self) -> f64 {
        self.throughput / self.threads
    }
}
