//! What happened between two readings, about a second apart.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::reading::KindReading;
use super::{Counts, Gauges, Reading, Spread};

/// The most kinds that one sample keeps: those that took the most time, then the most numerous.
const MAX_KINDS: usize = 16;
/// A task that starts within this time found a thread free.
const PROMPT: f64 = 0.001;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sample {
    /// Its end, when the gauges were read.
    #[serde(with = "crate::time")]
    pub(crate) time: SystemTime,
    pub(crate) seconds: f64,
    pub(crate) gauges: Gauges,
    pub(crate) counts: Counts,
    pub(crate) queue_wait: Spread,
    pub(crate) run_time: Spread,
    pub(crate) busy_seconds: f64,
    pub(crate) cpu_seconds: Option<f64>,
    pub(crate) kinds: Vec<KindSample>,
    /// Seconds waited on each limiter.
    pub(crate) limiter_waits: Vec<(String, f64)>,
    pub(crate) downstream: Vec<Downstream>,
    pub(crate) process: Process,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct KindSample {
    pub(crate) kind: Cow<'static, str>,
    pub(crate) submitted: u64,
    pub(crate) started: u64,
    pub(crate) completions: u64,
    pub(crate) failures: u64,
    pub(crate) turned_away: u64,
    pub(crate) wait_seconds: f64,
    pub(crate) run_seconds: f64,
}

/// The whole process over a period. What the platform does not report is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Process {
    /// CPU in use, in cores.
    pub cpu_cores: Option<f64>,
    /// The cores that it may use: its cgroup's quota, or else its CPUs.
    pub cpu_quota_cores: Option<f64>,
    /// Resident memory.
    pub memory_bytes: Option<u64>,
    /// Context switches a second, voluntary or not.
    pub context_switch_rate: Option<f64>,
}

/// One reading of a [`DownstreamGauge`](crate::DownstreamGauge).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
            counts: later.counts.since(&earlier.counts),
            queue_wait: Spread::between(&earlier.queue_wait, &later.queue_wait),
            run_time: Spread::between(&earlier.run_time, &later.run_time),
            busy_seconds: seconds(earlier.busy_time, later.busy_time),
            cpu_seconds: later.cpu_time.map(|t| seconds(earlier.cpu_time.unwrap_or_default(), t)),
            kinds: active_kinds(&earlier.kinds, &later.kinds),
            limiter_waits: waits.collect(),
            downstream,
            process: tick.process,
        }
    }
}

impl Sample {
    /// The queue did not empty in this second: nothing started promptly, or something outwaited it.
    pub(crate) fn has_standing_backlog(&self) -> bool {
        let gauges = &self.gauges;
        let none_prompt = self.queue_wait.least().is_none_or(|least| least > PROMPT);
        gauges.queued > 0 && (none_prompt || gauges.oldest_wait_seconds >= self.seconds)
            || gauges.waiters > 0 && gauges.busy_threads >= gauges.threads
    }

    /// Tasks that found no room or no time, wherever they went instead.
    pub(crate) fn shed(&self) -> u64 {
        self.counts.turned_away() + self.counts.ran_in_caller + self.counts.forwarded
    }
}

fn active_kinds(earlier: &[KindReading], later: &[KindReading]) -> Vec<KindSample> {
    let none = KindReading::default();
    let active = later.iter().filter_map(|now| {
        let before = earlier.iter().find(|other| other.kind == now.kind).unwrap_or(&none);
        let counts = now.counts.since(&before.counts);
        (counts != Counts::default()).then(|| KindSample {
            kind: now.kind.into(),
            submitted: counts.submitted,
            started: counts.started,
            completions: counts.completions(),
            failures: counts.failures(),
            turned_away: counts.turned_away(),
            wait_seconds: seconds(before.queue_wait, now.queue_wait),
            run_seconds: seconds(before.run_time, now.run_time),
        })
    });
    let mut kinds: Vec<_> = active.collect();
    kinds.sort_by(|a, b| {
        b.run_seconds.total_cmp(&a.run_seconds).then(b.submitted.cmp(&a.submitted))
    });
    kinds.truncate(MAX_KINDS);
    kinds.shrink_to_fit();
    kinds
}
