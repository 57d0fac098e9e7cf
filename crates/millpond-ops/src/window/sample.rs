//! What happened between two readings, about a second apart.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::reading::KindReading;
use super::{Counts, Gauges, Occupant, Reading, SparseHistogram};

/// The most kinds that one sample keeps: those that took the most time, then the most numerous.
const MAX_KINDS: usize = 16;
/// A task that starts within this time found a thread free.
pub(super) const PROMPT: f64 = 0.001;
/// No caller minds a wait that is shorter than this.
pub(crate) const NOTICEABLE: f64 = 0.05;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Sample {
    /// Its end, when the gauges were read.
    #[serde(with = "crate::time")]
    pub(crate) time: SystemTime,
    pub(crate) seconds: f64,
    pub(crate) gauges: Gauges,
    /// With this many threads busy, the next task gets no new one. A limiter has `None`.
    pub(crate) queues_from: Option<usize>,
    /// The key with the longest line.
    pub(crate) hot_key: Option<Occupant>,
    pub(crate) heaviest_tenant: Option<Occupant>,
    pub(crate) counts: Counts,
    /// The change in `gauges.jobs_waiting`.
    pub(crate) job_growth: f64,
    pub(crate) queue_wait: SparseHistogram,
    pub(crate) run_time: SparseHistogram,
    /// How long the callers who gave up had waited.
    pub(crate) patience: SparseHistogram,
    pub(crate) busy_seconds: f64,
    pub(crate) wasted_seconds: f64,
    pub(crate) cpu_seconds: Option<f64>,
    pub(crate) kinds: Vec<KindSample>,
    /// Seconds waited on each limiter.
    pub(crate) limiter_waits: Vec<(String, f64)>,
    pub(crate) downstream: Vec<Downstream>,
    pub(crate) process: Process,
}

impl Default for Sample {
    fn default() -> Self {
        let tick = Tick { time: SystemTime::UNIX_EPOCH, seconds: 1.0, process: Process::default() };
        Self::between(&Reading::default(), &Reading::default(), &tick, Vec::new())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct KindSample {
    pub(crate) kind: Cow<'static, str>,
    pub(crate) submitted: u64,
    pub(crate) started: u64,
    pub(crate) returned: u64,
    pub(crate) completions: u64,
    pub(crate) goodput: u64,
    pub(crate) given_up: u64,
    pub(crate) failures: u64,
    pub(crate) turned_away: u64,
    pub(crate) wait_seconds: f64,
    /// The whole length of the runs that ended in this sample.
    pub(crate) run_seconds: f64,
    /// The thread time within this sample, whether or not its runs have ended.
    pub(crate) busy_seconds: f64,
}

/// The whole process over a period. What the platform does not report is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(default)]
#[non_exhaustive]
pub struct Process {
    /// CPU in use, in cores.
    pub cpu_cores: Option<f64>,
    /// The cores that it may use: its cgroup's quota, or else its CPUs.
    pub cpu_quota_cores: Option<f64>,
    /// The share of its cgroup's periods in which the quota ran out, from 0 to 1. It is `None` with no
    /// quota.
    pub cpu_throttled_share: Option<f64>,
    /// Resident memory.
    pub memory_bytes: Option<u64>,
    /// Context switches a second, voluntary or not.
    pub context_switch_rate: Option<f64>,
}

/// One reading of a [`DownstreamGauge`](crate::DownstreamGauge).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Downstream {
    /// The gauge's name.
    pub name: Arc<str>,
    /// What it said.
    pub value: f64,
    /// The value from which the resource has nothing to spare.
    pub saturated_at: f64,
}

/// What every sample of one tick shares.
pub(crate) struct Tick {
    pub(crate) time: SystemTime,
    pub(crate) seconds: f64,
    pub(crate) process: Process,
}

fn seconds(earlier: Duration, later: Duration) -> f64 {
    later.saturating_sub(earlier).as_secs_f64()
}

impl Sample {
    pub(crate) fn between(
        earlier: &Reading,
        later: &Reading,
        tick: &Tick,
        downstream: Vec<Downstream>,
    ) -> Self {
        let waits = later.limiter_waits.iter().filter_map(|(name, total)| {
            let before = earlier.limiter_waits.iter().find(|(other, _)| other == name);
            let waited = seconds(before.map_or(Duration::ZERO, |(_, total)| *total), *total);
            (waited > 0.0).then(|| (name.clone(), waited))
        });
        Self {
            time: tick.time,
            seconds: tick.seconds,
            gauges: later.gauges,
            queues_from: later.queues_from,
            hot_key: later.hot_key.clone(),
            heaviest_tenant: later.heaviest_tenant.clone(),
            counts: later.counts.since(&earlier.counts),
            job_growth: later.gauges.jobs_waiting as f64 - earlier.gauges.jobs_waiting as f64,
            queue_wait: SparseHistogram::between(&earlier.queue_wait, &later.queue_wait),
            run_time: SparseHistogram::between(&earlier.run_time, &later.run_time),
            patience: SparseHistogram::between(&earlier.patience, &later.patience),
            busy_seconds: seconds(earlier.busy_time, later.busy_time),
            wasted_seconds: seconds(earlier.wasted_time, later.wasted_time),
            cpu_seconds: later.cpu_time.map(|t| seconds(earlier.cpu_time.unwrap_or_default(), t)),
            kinds: active_kinds(&earlier.kinds, &later.kinds),
            limiter_waits: waits.collect(),
            downstream,
            process: tick.process,
        }
    }

    /// Submissions, and the jobs that fell due and are still in their store. Jobs are counted now and
    /// then, so for one sample this may be negative.
    pub(crate) fn arrivals(&self) -> f64 {
        // A worker cancels the jobs that it hands back, and they do not arrive a second time.
        let handed_back = if self.gauges.job_workers > 0 { self.counts.cancelled } else { 0 };
        self.counts.submitted as f64 - handed_back as f64 + self.job_growth
    }

    /// Some task or job waited throughout this second, or until its caller gave up.
    pub(crate) fn has_standing_backlog(&self) -> bool {
        let gauges = &self.gauges;
        let oldest = gauges.oldest_wait_seconds;
        let none_prompt = self.queue_wait.least().is_none_or(|least| least > PROMPT);
        // The line of one key or tenant can lose its callers while other tasks start at once.
        let loses_callers =
            self.patience.least().is_some_and(|least| oldest > (least / 2.0).max(NOTICEABLE));
        gauges.queued > 0 && (none_prompt || loses_callers || oldest >= self.seconds)
            || gauges.waiters > 0 && gauges.busy_threads >= gauges.usable_threads()
            || gauges.jobs_waiting > 0 && gauges.oldest_job_wait_seconds >= self.seconds
    }

    /// Whether it can stand for a healthy pool.
    pub(super) fn is_quiet(&self) -> bool {
        !self.has_standing_backlog() && self.unplaced() == 0
    }

    /// Every thread is in a task, and the next task would not get a new one.
    pub(crate) fn has_no_free_thread(&self) -> bool {
        let (threads, busy_threads) = (self.gauges.usable_threads(), self.gauges.busy_threads);
        busy_threads >= threads.max(1) && self.queues_from.is_some_and(|from| threads >= from)
    }

    /// Tasks that found no room or no time, wherever they went instead.
    pub(crate) fn unplaced(&self) -> u64 {
        self.counts.turned_away() + self.counts.ran_in_caller + self.counts.forwarded
    }
}

fn active_kinds(earlier: &[KindReading], later: &[KindReading]) -> Vec<KindSample> {
    let none = KindReading::default();
    let active = later.iter().filter_map(|now| {
        let before = earlier.iter().find(|other| other.kind == now.kind).unwrap_or(&none);
        let counts = now.counts.since(&before.counts);
        let busy_seconds = seconds(before.busy_time, now.busy_time);
        (counts != Counts::default() || busy_seconds > 0.0).then(|| KindSample {
            kind: now.kind.into(),
            submitted: counts.submitted,
            started: counts.started,
            returned: counts.returned,
            completions: counts.completions(),
            goodput: counts.goodput(),
            given_up: counts.given_up(),
            failures: counts.failures(),
            turned_away: counts.turned_away(),
            wait_seconds: seconds(before.queue_wait, now.queue_wait),
            run_seconds: seconds(before.run_time, now.run_time),
            busy_seconds,
        })
    });
    let mut kinds: Vec<_> = active.collect();
    kinds.sort_by(|a, b| {
        b.busy_seconds.total_cmp(&a.busy_seconds).then(b.submitted.cmp(&a.submitted))
    });
    kinds.truncate(MAX_KINDS);
    kinds.shrink_to_fit();
    kinds
}
