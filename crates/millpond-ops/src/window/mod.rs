//! Recent samples as plain data. Everything that judges a pool is a pure function of it.

mod block;
mod codec;
mod counts;
pub(crate) mod progress;
mod reading;
mod sample;
mod series;
mod sparse_histogram;
mod summary;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use counts::Counts;
pub(crate) use reading::Reading;
pub use reading::{Gauges, Occupant};
pub use sample::{Downstream, Process};
pub(crate) use sample::{KindSample, NOTICEABLE, Sample, Tick};
pub(crate) use series::{FRESH, Series};
pub use sparse_histogram::Percentiles;
pub(crate) use sparse_histogram::SparseHistogram;
pub use summary::{KindSummary, Summary};

/// The samples that a window keeps: 16 minutes.
const MAX_SAMPLES: usize = 960;
const MAX_BEFORE: usize = 60;

/// A run of one-second samples of a pool or limiter, oldest first. Clones share the samples.
///
/// A registry packs the samples that are older than 20 s. Their counts and each second's percentiles
/// are unchanged, and their times are within 0.2%. A percentile over several such seconds is an
/// estimate, which lies between those of the seconds themselves.
///
/// It can be stored with serde and judged again later.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Window {
    samples: VecDeque<Arc<Sample>>,
    /// The last quiet samples that have aged out, so that long trouble still has a baseline.
    #[serde(default, skip_serializing_if = "VecDeque::is_empty")]
    before: VecDeque<Arc<Sample>>,
}

impl Window {
    /// Its last `length`, to the nearest sample.
    pub fn last(&self, length: Duration) -> Self {
        let mut left = length.as_secs_f64();
        let taken = self.samples().rev().take_while(|sample| {
            left -= sample.seconds;
            left > -sample.seconds / 2.0
        });
        self.slice(self.len() - taken.count(), self.len())
    }

    /// The figures of each `step` of it, for a chart. The last one ends where the window does.
    pub fn series(&self, step: Duration) -> Vec<Summary> {
        let step = usize::try_from(step.as_secs()).unwrap_or(usize::MAX).max(1);
        let ends: Vec<_> = (1..=self.len()).rev().step_by(step).collect();
        ends.iter().rev().map(|end| self.slice(end.saturating_sub(step), *end).summary()).collect()
    }

    pub(crate) fn of(samples: impl Iterator<Item = Arc<Sample>>) -> Self {
        Self { samples: samples.collect(), ..Self::default() }
    }

    /// Adds the newest sample, and forgets the oldest if there are too many.
    pub(crate) fn push(&mut self, sample: Arc<Sample>) {
        if self.len() == MAX_SAMPLES
            && let Some(oldest) = self.samples.pop_front()
            && oldest.is_quiet()
        {
            self.before.push_back(oldest);
            self.before.drain(..self.before.len().saturating_sub(MAX_BEFORE));
        }
        self.samples.push_back(sample);
    }

    pub(crate) fn len(&self) -> usize {
        self.samples.len()
    }

    pub(crate) fn slice(&self, start: usize, end: usize) -> Self {
        Self { samples: self.samples.range(start..end).cloned().collect(), ..Self::default() }
    }

    pub(crate) fn pick(&self, indices: &[usize]) -> Self {
        let samples = indices.iter().filter_map(|index| self.samples.get(*index)).cloned();
        Self { samples: samples.collect(), ..Self::default() }
    }

    pub(crate) fn before(&self) -> Self {
        Self { samples: self.before.clone(), ..Self::default() }
    }

    pub(crate) fn samples(&self) -> impl DoubleEndedIterator<Item = &Sample> + Clone {
        self.samples.iter().map(|sample| &**sample)
    }

    pub(crate) fn seconds(&self) -> f64 {
        self.samples().map(|sample| sample.seconds).sum()
    }

    pub(crate) fn counts(&self) -> Counts {
        self.samples().fold(Counts::default(), |total, sample| total.plus(&sample.counts))
    }

    pub(crate) fn arrivals(&self) -> f64 {
        self.samples().map(Sample::arrivals).sum::<f64>().max(0.0)
    }

    /// `total` spread over the window's seconds; 0 if it has none.
    pub(crate) fn rate(&self, total: f64) -> f64 {
        if self.len() == 0 { 0.0 } else { total / self.seconds() }
    }

    /// The average over time of a figure, where the samples have it.
    pub(crate) fn mean(&self, figure: impl Fn(&Sample) -> Option<f64>) -> Option<f64> {
        let known = self.samples().filter_map(|sample| Some((figure(sample)?, sample.seconds)));
        let (sum, seconds) =
            known.fold((0.0, 0.0), |(sum, all), (value, time)| (sum + value * time, all + time));
        (seconds > 0.0).then(|| sum / seconds)
    }

    /// The share of its time for which `holds`.
    pub(crate) fn share(&self, holds: impl Fn(&Sample) -> bool) -> f64 {
        self.mean(|sample| Some(f64::from(u8::from(holds(sample))))).unwrap_or(0.0)
    }
}
