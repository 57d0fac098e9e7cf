//! All the samples that are kept of one pool: the newest as they are, and the rest packed.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::block::Block;
use super::sample::PROMPT;
use super::sparse_histogram::Shortfalls;
use super::{Downstream, MAX_BEFORE, MAX_SAMPLES, Reading, Sample, Tick, Window};

/// The samples that are not packed. The alert rules read as many each second.
pub(crate) const FRESH: usize = 20;

#[derive(Debug)]
pub(crate) struct Series {
    last: Reading,
    /// Oldest first, as are the blocks.
    fresh: VecDeque<Arc<Sample>>,
    blocks: VecDeque<Block>,
    /// The last quiet samples of the blocks that have been dropped.
    before: Block,
    /// For each of a sample's histograms.
    shortfalls: [Shortfalls; 3],
}

impl Series {
    pub(crate) fn new(first: Reading) -> Self {
        Self {
            last: first,
            fresh: VecDeque::new(),
            blocks: VecDeque::new(),
            before: Block::default(),
            shortfalls: Default::default(),
        }
    }

    pub(crate) fn add(
        &mut self,
        now: Reading,
        tick: &Tick,
        gauges: Vec<Downstream>,
    ) -> Arc<Sample> {
        let sample = Arc::new(Sample::between(&self.last, &now, tick, gauges));
        self.last = now;
        self.push(Arc::clone(&sample));
        sample
    }

    fn push(&mut self, sample: Arc<Sample>) {
        if self.fresh.len() == FRESH
            && let Some(oldest) = self.fresh.pop_front()
        {
            self.pack(Arc::unwrap_or_clone(oldest));
        }
        self.fresh.push_back(sample);
    }

    fn pack(&mut self, mut sample: Sample) {
        let histograms = [&mut sample.queue_wait, &mut sample.run_time, &mut sample.patience];
        for (histogram, shortfalls) in histograms.into_iter().zip(&mut self.shortfalls) {
            histogram.thin_out(PROMPT, shortfalls);
        }
        let mut newest =
            self.blocks.pop_back_if(|block| block.len() < Block::FULL).unwrap_or_default();
        newest.push(sample);
        self.blocks.push_back(newest);

        let len = FRESH + self.blocks.iter().map(Block::len).sum::<usize>();
        if let Some(oldest) = self.blocks.pop_front_if(|oldest| len - oldest.len() >= MAX_SAMPLES) {
            let quiet = oldest.samples().filter(|sample| sample.is_quiet());
            let quiet: Vec<Arc<Sample>> = self.before.samples().chain(quiet).collect();
            self.before = Block::default();
            for sample in &quiet[quiet.len().saturating_sub(MAX_BEFORE)..] {
                self.before.push(Sample::clone(sample));
            }
        }
    }

    /// Its last `length`. That is cheap for as long as the [`FRESH`] samples are enough.
    pub(crate) fn last(&self, length: Duration) -> Window {
        let mut window = Window::of(self.fresh.iter().cloned());
        for block in self.blocks.iter().rev() {
            if window.seconds() + 0.5 >= length.as_secs_f64() {
                break;
            }
            window = Window::of(block.samples().chain(window.samples));
        }
        let window = window.last(length);
        window.slice(window.len().saturating_sub(MAX_SAMPLES), window.len())
    }

    /// All of it, unpacked.
    pub(crate) fn whole(&self) -> Window {
        let mut window = Window { before: self.before.samples().collect(), ..Window::default() };
        for sample in self.blocks.iter().flat_map(Block::samples).chain(self.fresh.iter().cloned())
        {
            window.push(sample);
        }
        window
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::window::SparseHistogram;
    use crate::{Diagnosis, Percentiles, Summary};

    /// The samples of real pools, one for each cause of trouble.
    fn recorded() -> impl Iterator<Item = Window> {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/ops/diagnosis/windows");
        let files =
            folder.read_dir().unwrap().map(|file| std::fs::read(file.unwrap().path()).unwrap());
        files.map(|json| serde_json::from_slice(&json).unwrap())
    }

    /// As it is once all of its samples have been packed.
    fn packed(window: &Window) -> Window {
        let mut series = Series::new(Reading::default());
        let padding = std::iter::repeat_n(Arc::default(), FRESH);
        window.samples.iter().cloned().chain(padding).for_each(|sample| series.push(sample));
        series.whole().slice(0, window.len())
    }

    #[track_caller]
    fn assert_near(left: f64, right: f64, part: f64) {
        assert!((left - right).abs() <= part * left.abs() + 1e-9, "{left} and {right}");
    }

    fn histograms(summary: &Summary) -> impl Iterator<Item = Percentiles> {
        let all = [summary.queue_wait_seconds, summary.run_time_seconds, summary.patience_seconds];
        all.into_iter().map(Option::unwrap_or_default)
    }

    #[test]
    fn each_packed_second_keeps_its_counts_and_percentiles() {
        let second = Duration::from_secs(1);
        for window in recorded() {
            for (was, is) in window.series(second).iter().zip(packed(&window).series(second)) {
                assert_eq!(
                    (was.time, was.counts, was.delayed_starts),
                    (is.time, is.counts, is.delayed_starts)
                );
                assert_eq!(
                    (&was.hot_key, &was.heaviest_tenant),
                    (&is.hot_key, &is.heaviest_tenant)
                );
                assert_eq!(
                    (was.gauges.backlog(), was.kinds.len()),
                    (is.gauges.backlog(), is.kinds.len())
                );
                assert_near(was.mean_busy_threads, is.mean_busy_threads, 0.004);
                for (was, is) in histograms(was).zip(histograms(&is)) {
                    assert_eq!([was.p50, was.p95, was.p99], [is.p50, is.p95, is.p99]);
                    assert_near(was.mean, is.mean, 0.002);
                }
            }
        }
    }

    #[test]
    fn packed_seconds_merge_to_the_same_figures_and_the_same_cause() {
        for window in recorded() {
            let packed = packed(&window);
            assert_eq!(Diagnosis::of(&window).cause, Diagnosis::of(&packed).cause);
            let histograms: [fn(&Sample) -> &SparseHistogram; 2] =
                [|it| &it.queue_wait, |it| &it.run_time];
            for histogram in histograms {
                let exact = SparseHistogram::sum(window.samples().map(histogram));
                let Some(is) = SparseHistogram::merge(packed.samples().map(histogram)) else {
                    continue;
                };
                // A percentile may fall in a gap between the values, so it is judged by its rank.
                let part_above = |seconds| exact.count_above(seconds) as f64 / exact.count() as f64;
                for (value, part, error) in
                    [(is.p50, 0.5, 0.05), (is.p95, 0.05, 0.01), (is.p99, 0.01, 0.002)]
                {
                    assert!(
                        part_above(value) >= part - error
                            && part_above(value * 1.07) <= part + error
                    );
                }
            }
        }
    }

    #[test]
    fn it_keeps_what_a_plain_window_would() {
        let (mut series, mut plain) = (Series::new(Reading::default()), Window::default());
        for second in 0..1300 {
            let mut sample = Sample::default();
            sample.time += Duration::from_secs(second);
            sample.counts.submitted = second << (second % 50);
            sample.counts.rejected = u64::from(second > 100 && second % 7 > 0);
            series.push(Arc::new(sample.clone()));
            plain.push(Arc::new(sample));
            if second % 97 == 0 {
                assert_eq!(series.whole(), plain);
                for length in [0, 19, 20, 21, 50, 900, 2000].map(Duration::from_secs) {
                    assert_eq!(series.last(length), plain.last(length));
                }
            }
        }
    }
}
