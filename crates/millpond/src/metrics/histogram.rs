//! Durations in log-linear buckets: eight to each doubling, from a nanosecond up.

use std::fmt;
use std::time::Duration;

use crate::time::{Nanos, total};

/// A bucket is at most an eighth as wide as its values, so its middle is within 6.25% of them.
const STEP_BITS: u32 = 3;
const STEPS: usize = 1 << STEP_BITS;

/// Durations in fixed buckets. Quantiles are within 7%, and any two histograms merge.
///
/// A pool's histograms only grow. Take [`since`](Self::since) an earlier one to see a period.
#[derive(Clone, Default)]
pub struct Histogram {
    /// As long as the highest bucket used.
    counts: Vec<u64>,
    sum: u128,
}

#[inline]
fn bucket_of(nanos: Nanos) -> usize {
    let shift = (nanos | STEPS as u64).ilog2() - STEP_BITS;
    shift as usize * STEPS + (nanos >> shift) as usize
}

/// The least and the greatest value of a bucket.
fn bounds(bucket: usize) -> (Nanos, Nanos) {
    let shift = (bucket / STEPS).saturating_sub(1);
    let least = ((bucket - shift * STEPS) as Nanos) << shift;
    (least, least + ((1 << shift) - 1))
}

impl Histogram {
    /// Samples recorded.
    pub fn count(&self) -> u64 {
        self.counts.iter().fold(0, |count, n| count.saturating_add(*n))
    }

    /// Their total.
    pub fn sum(&self) -> Duration {
        total(self.sum)
    }

    /// The duration that a share `q` of the samples do not exceed, or `None` when empty or `q` is
    /// NaN. A `q` outside 0 to 1 is clamped.
    pub fn quantile(&self, q: f64) -> Option<Duration> {
        let count = self.count();
        if count == 0 || q.is_nan() {
            return None;
        }
        let mut rank = ((q * count as f64).ceil() as u64).clamp(1, count);
        let bucket = self.counts.iter().position(|n| {
            rank = rank.saturating_sub(*n);
            rank == 0
        })?;
        let (least, greatest) = bounds(bucket);
        Some(Duration::from_nanos(least.midpoint(greatest)))
    }

    /// What was recorded after `earlier`.
    #[must_use]
    pub fn since(&self, earlier: &Self) -> Self {
        let mut counts = self.counts.clone();
        for (now, then) in counts.iter_mut().zip(&earlier.counts) {
            *now = now.saturating_sub(*then);
        }
        Self { counts, sum: self.sum.saturating_sub(earlier.sum) }
    }

    /// Adds another's samples.
    pub fn merge(&mut self, other: &Self) {
        self.extend_to(other.counts.len());
        for (mine, theirs) in self.counts.iter_mut().zip(&other.counts) {
            *mine = mine.saturating_add(*theirs);
        }
        self.sum = self.sum.saturating_add(other.sum);
    }

    /// The inclusive upper bound and the count of each bucket that is not empty, ascending.
    pub fn buckets(&self) -> impl Iterator<Item = (Duration, u64)> {
        let used = self.counts.iter().enumerate().filter(|(_, n)| **n > 0);
        used.map(|(bucket, n)| (Duration::from_nanos(bounds(bucket).1), *n))
    }

    #[inline]
    pub(crate) fn record_nanos(&mut self, nanos: Nanos) {
        let bucket = bucket_of(nanos);
        if bucket >= self.counts.len() {
            self.extend_to(bucket + 1);
        }
        self.counts[bucket] += 1;
        self.sum = self.sum.wrapping_add(nanos.into());
    }

    pub(crate) fn record_zeros(&mut self, n: u64) {
        self.extend_to(1);
        self.counts[0] += n;
    }

    #[cold]
    fn extend_to(&mut self, len: usize) {
        self.counts.resize(len.max(self.counts.len()), 0);
    }
}

impl fmt::Debug for Histogram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Histogram")
            .field("count", &self.count())
            .field("p50", &self.quantile(0.5))
            .field("p99", &self.quantile(0.99))
            .finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buckets_tile_every_duration() {
        let mut next = 0;
        for bucket in 0..=bucket_of(Nanos::MAX) {
            let (least, greatest) = bounds(bucket);
            assert_eq!((least, bucket_of(least), bucket_of(greatest)), (next, bucket, bucket));
            next = greatest.wrapping_add(1);
        }
        assert_eq!(next, 0);
    }
}
