//! Durations over a period, small enough to keep one for every second.

use millpond::Histogram;
use serde::{Deserialize, Serialize};

/// A bucket's values are at least 8/9 of its bound, so this share of it is within 7% of them all.
const MIDDLE: f64 = 0.945;

/// The buckets of a [`Histogram`] that are not empty, as their upper bound in seconds and count.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct SparseHistogram {
    sum_seconds: f64,
    buckets: Vec<(f32, u32)>,
}

/// How long something took, in seconds. Percentiles are within 7%.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Percentiles {
    /// The average.
    pub mean: f64,
    /// The median.
    pub p50: f64,
    /// What 95% did not exceed.
    pub p95: f64,
    /// What 99% did not exceed.
    pub p99: f64,
}

impl SparseHistogram {
    pub(crate) fn between(earlier: &Histogram, later: &Histogram) -> Self {
        let period = later.since(earlier);
        let narrow = |n: u64| u32::try_from(n).unwrap_or(u32::MAX);
        let mut buckets: Vec<_> =
            period.buckets().map(|(bound, n)| (bound.as_secs_f32(), narrow(n))).collect();
        buckets.shrink_to_fit();
        Self { sum_seconds: period.sum().as_secs_f64(), buckets }
    }

    /// The shortest, in seconds; `None` if it is empty.
    pub(crate) fn least(&self) -> Option<f64> {
        self.buckets.first().map(|(bound, _)| f64::from(*bound))
    }

    /// The longest, in seconds; `None` if it is empty.
    pub(crate) fn most(&self) -> Option<f64> {
        self.buckets.last().map(|(bound, _)| f64::from(*bound))
    }

    pub(crate) fn count_above(&self, seconds: f64) -> u64 {
        let above = self.buckets.iter().filter(|(bound, _)| f64::from(*bound) > seconds);
        above.map(|(_, count)| u64::from(*count)).sum()
    }

    /// All of them as one.
    pub(crate) fn sum<'a>(spreads: impl Iterator<Item = &'a Self>) -> Self {
        let mut all = Self::default();
        for spread in spreads {
            all.buckets.extend_from_slice(&spread.buckets);
            all.sum_seconds += spread.sum_seconds;
        }
        all.buckets.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        all.buckets.dedup_by(|(bound, n), (kept, total)| {
            let sum = total.checked_add(*n).filter(|_| bound == kept);
            sum.inspect(|sum| *total = *sum).is_some()
        });
        all
    }

    /// `None` if they are all empty.
    pub(crate) fn merge<'a>(spreads: impl Iterator<Item = &'a Self>) -> Option<Percentiles> {
        let Self { sum_seconds: sum, buckets } = Self::sum(spreads);
        let count: f64 = buckets.iter().map(|(_, n)| f64::from(*n)).sum();
        let quantile = |q: f64| {
            let mut rank = q * count;
            let (bound, _) = buckets.iter().find(|(_, n)| {
                rank -= f64::from(*n);
                rank <= 0.0
            })?;
            Some(f64::from(*bound) * MIDDLE)
        };
        let (p50, p95, p99) = (quantile(0.5)?, quantile(0.95)?, quantile(0.99)?);
        Some(Percentiles { mean: sum / count, p50, p95, p99 })
    }
}
