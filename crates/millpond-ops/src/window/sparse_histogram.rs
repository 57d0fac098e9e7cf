//! Durations over a period, small enough to keep one for every second.

use std::collections::BTreeMap;
use std::time::Duration;

use millpond::Histogram;
use serde::{Deserialize, Serialize};

use super::codec::{Codec, lengthen, shorten};

/// A bucket's values are at least 8/9 of its bound, so this share of it is within 7% of them all.
const MIDDLE: f64 = 0.945;
/// A [`Histogram`] has two to the power of this many buckets for each doubling.
const BUCKET_BITS: u32 = 3;
/// Thinning out leaves the buckets of these quantiles as they are.
const KEPT: [f64; 5] = [0.0, 0.5, 0.95, 0.99, 1.0];
/// It merges the other buckets, but not across these.
const DIVIDERS: [f64; 2] = [0.25, 0.75];

/// The buckets of a [`Histogram`] that are not empty, as their upper bound in seconds and count.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct SparseHistogram {
    sum_seconds: f64,
    buckets: Vec<(f32, u32)>,
}

/// How long something took, in seconds. Percentiles are within 7%.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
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

/// How many values thinning has moved out of each bucket, by the bits of its bound.
#[derive(Debug, Default)]
pub(super) struct Shortfalls(BTreeMap<u32, i64>);

impl SparseHistogram {
    pub(crate) fn between(earlier: &Histogram, later: &Histogram) -> Self {
        let period = later.since(earlier);
        let narrow = |n: u64| u32::try_from(n).unwrap_or(u32::MAX);
        let mut buckets: Vec<_> =
            period.buckets().map(|(bound, n)| (bound.as_secs_f32(), narrow(n))).collect();
        buckets.shrink_to_fit();
        Self { sum_seconds: period.sum().as_secs_f64(), buckets }
    }

    /// Merges a wide histogram down to about a dozen buckets. Its percentiles, its ends and its count
    /// above `divider` seconds stay as they are.
    ///
    /// Each group of buckets goes to the one that earlier seconds have left shortest, so that a sum
    /// of many seconds keeps its shape too.
    pub(super) fn thin_out(&mut self, divider: f64, Shortfalls(shortfalls): &mut Shortfalls) {
        if self.buckets.len() <= 2 * KEPT.len() + DIVIDERS.len() {
            return;
        }
        let kept = KEPT.map(|quantile| index_of(&self.buckets, quantile));
        let above = self.buckets.partition_point(|(bound, _)| f64::from(*bound) <= divider);
        let mut cuts: Vec<usize> = kept.iter().flat_map(|&index| [index, index + 1]).collect();
        cuts.extend(DIVIDERS.map(|quantile| index_of(&self.buckets, quantile)));
        cuts.push(above);
        cuts.sort_unstable();
        cuts.dedup();
        let groups = cuts.windows(2).map(|cut| {
            let group = &self.buckets[cut[0]..cut[1]];
            let count = group.iter().fold(0, |count: u32, (_, n)| count.saturating_add(*n));
            let mut shortest = (i64::MIN, group[0].0);
            for &(bound, n) in group {
                let shortfall = shortfalls.entry(bound.to_bits()).or_default();
                *shortfall += i64::from(n);
                if *shortfall > shortest.0 {
                    shortest = (*shortfall, bound);
                }
            }
            let (shortfall, bound) = shortest;
            shortfalls.insert(bound.to_bits(), shortfall - i64::from(count));
            (bound, count)
        });
        self.buckets = groups.collect();
    }

    pub(super) fn visit(&mut self, codec: &mut impl Codec) {
        codec.amount(&mut self.sum_seconds);
        let mut previous = 0;
        codec.list(&mut self.buckets, Default::default, |codec, (bound, count)| {
            // A bound is the last nanosecond before a round number.
            let mut bucket = shorten((f64::from(*bound) * 1e9).round() as u128 + 1, BUCKET_BITS);
            codec.near(&mut bucket, previous);
            previous = bucket;
            let nanos = u64::try_from(lengthen(bucket, BUCKET_BITS) - 1).unwrap_or(u64::MAX);
            *bound = Duration::from_nanos(nanos).as_secs_f32();
            let mut wide = u64::from(*count);
            codec.count(&mut wide);
            *count = wide as u32;
        });
    }

    pub(crate) fn count(&self) -> u64 {
        self.buckets.iter().map(|(_, count)| u64::from(*count)).sum()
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
        let all = Self::sum(spreads);
        let quantile = |quantile: f64| {
            let (bound, _) = all.buckets.get(index_of(&all.buckets, quantile))?;
            Some(f64::from(*bound) * MIDDLE)
        };
        let (p50, p95, p99) = (quantile(0.5)?, quantile(0.95)?, quantile(0.99)?);
        Some(Percentiles { mean: all.sum_seconds / all.count() as f64, p50, p95, p99 })
    }
}

/// The bucket that holds a quantile, or 0 if there is none.
fn index_of(buckets: &[(f32, u32)], quantile: f64) -> usize {
    let count: f64 = buckets.iter().map(|(_, n)| f64::from(*n)).sum();
    let mut rank = quantile * count;
    let index = buckets.iter().position(|(_, n)| {
        rank -= f64::from(*n);
        rank <= 0.0
    });
    index.unwrap_or(0)
}
