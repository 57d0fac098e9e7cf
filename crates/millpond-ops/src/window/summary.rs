//! A window's figures: rates, percentiles and averages.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::sample::PROMPT;
use super::{
    Counts, Downstream, Gauges, KindSample, Occupant, Percentiles, Process, SparseHistogram, Window,
};

/// The figures of a period. Rates are a second.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(default)]
#[non_exhaustive]
pub struct Summary {
    /// Its end; `None` before the first sample.
    #[serde(with = "crate::time::optional")]
    #[cfg_attr(test, ts(type = "string | null"))]
    pub time: Option<SystemTime>,
    /// Its length.
    pub seconds: f64,
    /// The gauges at its end.
    pub gauges: Gauges,
    /// What was counted during it.
    pub counts: Counts,
    /// Submissions, refused ones included, and jobs that fell due and are still waiting.
    pub arrival_rate: f64,
    /// Tasks that ran to an outcome: succeeded, failed, panicked or timed out.
    pub completion_rate: f64,
    /// Results that reached a caller who still wanted them.
    pub goodput_rate: f64,
    /// The waits of the tasks that started.
    pub queue_wait_seconds: Option<Percentiles>,
    /// Those of them that did not find a thread free at once.
    pub delayed_starts: u64,
    /// The runs of the tasks that ended.
    pub run_time_seconds: Option<Percentiles>,
    /// How long the callers who gave up had waited.
    pub patience_seconds: Option<Percentiles>,
    /// Threads in a task, on average.
    pub mean_busy_threads: f64,
    /// Those of them whose task was cancelled, timed out or unwanted.
    pub mean_wasted_threads: f64,
    /// Tasks, callers and jobs waiting, on average.
    pub mean_backlog: f64,
    /// CPU used by the pool's threads, in cores.
    pub cpu_cores: Option<f64>,
    /// Tasks waiting on each limiter, on average.
    pub limiter_waiters: BTreeMap<String, f64>,
    /// The average of each downstream gauge.
    pub downstream: Vec<Downstream>,
    /// The whole process: averages, and the last memory.
    pub process: Process,
    /// The kinds that were active, those that took the most time first.
    pub kinds: Vec<KindSummary>,
    /// The key with the longest line at its end.
    pub hot_key: Option<Occupant>,
    /// The tenant with the most tasks at its end.
    pub heaviest_tenant: Option<Occupant>,
}

impl Summary {
    /// The arrivals that need a thread, which async jobs do not.
    pub(crate) fn thread_arrival_rate(&self) -> f64 {
        match self.counts.ran_async {
            0 => self.arrival_rate,
            jobs => (self.arrival_rate - jobs as f64 / self.seconds).max(0.0),
        }
    }

    /// The share of the busy threads' time that nobody had a use for, from 0 to 1.
    pub fn wasted_share(&self) -> f64 {
        self.share_of_busy_threads(self.mean_wasted_threads)
    }

    /// The share of it that went on waiting for limiters.
    pub(crate) fn limiter_share(&self) -> f64 {
        self.share_of_busy_threads(self.limiter_waiters.values().sum())
    }

    /// A run is found to be wasted only after some of it has been counted as busy, so in a short
    /// period the part can exceed the whole.
    fn share_of_busy_threads(&self, threads: f64) -> f64 {
        if threads > 0.0 { threads / self.mean_busy_threads.max(threads) } else { 0.0 }
    }

    /// Whether nearly every task has a caller waiting for it. That shows only for tasks that queue:
    /// the others start before their callers have begun to wait.
    pub(crate) fn serves_callers(&self) -> bool {
        let with_caller = (self.counts.awaited + self.counts.unwanted) as f64;
        self.gauges.job_workers == 0 && with_caller >= (0.8 * self.delayed_starts as f64).max(1.0)
    }

    /// Whether clearly more arrives than is answered. Callers that send a new task only when they
    /// have a result can keep a long queue, but are never ahead of the pool.
    pub(crate) fn is_overloaded(&self) -> bool {
        let arrivals = self.arrival_rate * self.seconds;
        let unanswered = arrivals - (self.counts.goodput() + self.counts.errors()) as f64;
        unanswered >= (0.04 * arrivals).max(5.0)
    }
}

/// One task kind over a period. Rates are a second.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(default)]
#[non_exhaustive]
pub struct KindSummary {
    /// Its label.
    pub kind: String,
    /// Submissions.
    pub arrival_rate: f64,
    /// Tasks that ran to an outcome.
    pub completion_rate: f64,
    /// Results that reached a caller who still wanted them.
    pub goodput_rate: f64,
    /// Tasks that were cancelled or unwanted.
    pub cancellation_rate: f64,
    /// Tasks that failed, panicked or timed out.
    pub failure_rate: f64,
    /// Tasks that were rejected, discarded or expired.
    pub rejection_rate: f64,
    /// The average wait of those that started.
    pub mean_queue_wait_seconds: Option<f64>,
    /// The average run of those that ended.
    pub mean_run_time_seconds: Option<f64>,
    /// The threads that it holds, on average.
    pub mean_busy_threads: f64,
}

impl Window {
    /// Its figures. Those of an empty window are zero.
    pub fn summary(&self) -> Summary {
        let Some(last) = self.samples().last() else { return Summary::default() };
        let counts = self.counts();
        let mut limiter_waiters = BTreeMap::new();
        for (name, waited) in self.samples().flat_map(|sample| &sample.limiter_waits) {
            *limiter_waiters.entry(name.clone()).or_default() += self.rate(*waited);
        }
        let downstream = last.downstream.iter().map(|gauge| {
            let value = self.mean(|sample| {
                sample.downstream.iter().find(|other| other.name == gauge.name).map(|g| g.value)
            });
            Downstream { value: value.unwrap_or(gauge.value), ..gauge.clone() }
        });
        Summary {
            time: Some(last.time),
            seconds: self.seconds(),
            gauges: last.gauges,
            counts,
            arrival_rate: self.rate(self.arrivals()),
            completion_rate: self.rate(counts.completions() as f64),
            goodput_rate: self.rate(counts.goodput() as f64),
            queue_wait_seconds: SparseHistogram::merge(
                self.samples().map(|sample| &sample.queue_wait),
            ),
            delayed_starts: self.samples().map(|it| it.queue_wait.count_above(PROMPT)).sum(),
            run_time_seconds: SparseHistogram::merge(self.samples().map(|sample| &sample.run_time)),
            patience_seconds: SparseHistogram::merge(self.samples().map(|sample| &sample.patience)),
            mean_busy_threads: self.rate(self.samples().map(|sample| sample.busy_seconds).sum()),
            mean_wasted_threads: self.rate(self.samples().map(|it| it.wasted_seconds).sum()),
            mean_backlog: self.mean(|s| Some(s.gauges.backlog() as f64)).unwrap_or(0.0),
            cpu_cores: self.mean(|sample| Some(sample.cpu_seconds? / sample.seconds)),
            limiter_waiters,
            downstream: downstream.collect(),
            process: Process {
                cpu_cores: self.mean(|sample| sample.process.cpu_cores),
                cpu_throttled_share: self.mean(|sample| sample.process.cpu_throttled_share),
                context_switch_rate: self.mean(|sample| sample.process.context_switch_rate),
                ..last.process
            },
            kinds: self.kinds(),
            hot_key: last.hot_key.clone(),
            heaviest_tenant: last.heaviest_tenant.clone(),
        }
    }

    fn kinds(&self) -> Vec<KindSummary> {
        let mut totals: BTreeMap<&str, KindSample> = BTreeMap::new();
        for kind in self.samples().flat_map(|sample| &sample.kinds) {
            let total = totals.entry(&kind.kind).or_default();
            total.submitted += kind.submitted;
            total.started += kind.started;
            total.completions += kind.completions;
            total.returned += kind.returned;
            total.goodput += kind.goodput;
            total.given_up += kind.given_up;
            total.failures += kind.failures;
            total.turned_away += kind.turned_away;
            total.wait_seconds += kind.wait_seconds;
            total.run_seconds += kind.run_seconds;
            total.busy_seconds += kind.busy_seconds;
        }
        let each = |seconds: f64, tasks: u64| (tasks > 0).then(|| seconds / tasks as f64);
        let kinds = totals.into_iter().map(|(kind, total)| KindSummary {
            kind: kind.to_owned(),
            arrival_rate: self.rate(total.submitted as f64),
            completion_rate: self.rate(total.completions as f64),
            goodput_rate: self.rate(total.goodput as f64),
            cancellation_rate: self.rate(total.given_up as f64),
            failure_rate: self.rate(total.failures as f64),
            rejection_rate: self.rate(total.turned_away as f64),
            mean_queue_wait_seconds: each(total.wait_seconds, total.started),
            mean_run_time_seconds: each(total.run_seconds, total.returned),
            mean_busy_threads: self.rate(total.busy_seconds),
        });
        let mut kinds: Vec<_> = kinds.collect();
        kinds.sort_by(|a, b| b.mean_busy_threads.total_cmp(&a.mean_busy_threads));
        kinds
    }
}
