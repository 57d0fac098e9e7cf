//! A window boiled down to one period that keeps its histograms, so that instances' periods merge.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::guard::Waits;
use crate::window::{Sample, SparseHistogram};
use crate::{Counts, Downstream, Evidence, Gauges, Summary, Verdict, Window};

/// One pool or limiter of one instance, over one period. It is stored, so fields are only added.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Digest {
    seconds: f64,
    /// The share of them with a backlog.
    pressed: f64,
    gauges: Gauges,
    counts: Counts,
    job_growth: f64,
    queue_wait: SparseHistogram,
    run_time: SparseHistogram,
    busy_seconds: f64,
    wasted_seconds: f64,
    cpu_seconds: Option<f64>,
    limiter_waits: BTreeMap<String, f64>,
    downstream: Vec<Downstream>,
}

impl Digest {
    pub(super) fn of(window: &Window) -> Self {
        let Summary { seconds, gauges, counts, cpu_cores, downstream, limiter_waiters, .. } =
            window.summary();
        let waits = limiter_waiters.into_iter().map(|(name, waiters)| (name, waiters * seconds));
        Self {
            seconds,
            pressed: window.share(|sample| sample.gauges.backlog() > 0),
            gauges,
            counts,
            job_growth: window.samples().map(|sample| sample.job_growth).sum(),
            queue_wait: SparseHistogram::sum(window.samples().map(|sample| &sample.queue_wait)),
            run_time: SparseHistogram::sum(window.samples().map(|sample| &sample.run_time)),
            busy_seconds: window.samples().map(|sample| sample.busy_seconds).sum(),
            wasted_seconds: window.samples().map(|sample| sample.wasted_seconds).sum(),
            cpu_seconds: cpu_cores.map(|cores| cores * seconds),
            limiter_waits: waits.collect(),
            downstream,
        }
    }

    /// The figures of these periods laid end to end: rates are those of the average instance, and
    /// percentiles those of all their tasks. The gauges are of the one with the median oldest wait.
    pub(super) fn summary(group: &[&Self]) -> Summary {
        let mut group: Vec<_> = group.iter().filter(|digest| digest.seconds > 0.0).collect();
        group.sort_by(|a, b| a.gauges.oldest_wait_seconds.total_cmp(&b.gauges.oldest_wait_seconds));
        let gauges = group.get(group.len() / 2).map(|digest| digest.gauges).unwrap_or_default();
        let window = Window::of(group.iter().map(|digest| Arc::new(digest.sample(gauges))));
        Summary { time: None, ..window.summary() }
    }

    /// What a guard would say if `subject` had come after `baseline`.
    pub(super) fn compare(baseline: &[&Self], subject: &[&Self]) -> (Verdict, Vec<String>) {
        let pressed: f64 = subject.iter().map(|digest| digest.pressed).sum();
        let evidence = Evidence { before: Self::summary(baseline), after: Self::summary(subject) };
        evidence.verdict(pressed / subject.len().max(1) as f64, Waits::Count)
    }

    fn sample(&self, gauges: Gauges) -> Sample {
        Sample {
            seconds: self.seconds,
            gauges,
            counts: self.counts,
            job_growth: self.job_growth,
            queue_wait: self.queue_wait.clone(),
            run_time: self.run_time.clone(),
            busy_seconds: self.busy_seconds,
            wasted_seconds: self.wasted_seconds,
            cpu_seconds: self.cpu_seconds,
            limiter_waits: self.limiter_waits.clone().into_iter().collect(),
            downstream: self.downstream.clone(),
            ..Sample::default()
        }
    }
}
