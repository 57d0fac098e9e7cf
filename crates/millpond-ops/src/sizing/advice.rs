//! The answer, and how its figures are rounded and written.

use std::time::Duration;

use serde::Serialize;

use super::invalid;
use crate::Error;
use crate::config::show_duration;

/// What a [`Sizing`](crate::Sizing) comes to. A figure is `None`, and absent from the JSON, unless
/// its inputs were there.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Advice {
    /// Tasks that run at once, by Little's law: rate × task time, rounded up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub concurrency: Option<u64>,
    /// A first guess: N + 1 for tasks that compute, 2N for those that wait.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub starting_threads: Option<u64>,
    /// The threads that fill the CPUs: N × U × (1 + W/C), rounded up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu_threads: Option<u64>,
    /// The tasks that a burst leaves waiting: (burst rate − drain rate) × burst, rounded up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub burst_queue: Option<u64>,
    /// The wait of the last task in a full queue: queue ÷ drain rate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tail_wait_seconds: Option<f64>,
    /// The memory of a full queue.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queue_bytes: Option<u64>,
    /// An instance's share of the downstream's connections, less its reserve.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub downstream_threads: Option<u64>,
    /// The threads to set, all things considered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub threads: Option<u64>,
    /// The queue capacity to set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queue_capacity: Option<u64>,
    /// The `deadline` to set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deadline_seconds: Option<f64>,
    /// The inputs that were measured, a line each.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub measured: Vec<String>,
    /// How each figure was reached, a line each.
    pub working: Vec<String>,
    /// Where the inputs conflict, and which went unused.
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub(super) deadline: Option<Duration>,
    /// The most threads that were seen to be of use, and what limits them.
    #[serde(skip)]
    pub(super) measured_ceiling: Option<(u64, &'static str)>,
    /// The threads that what was seen of the pool calls for, and why.
    #[serde(skip)]
    pub(super) measured_threads: Option<(u64, &'static str)>,
    /// The queue is a running pool's. Its bursts may need all of it, and a deadline keeps it short.
    #[serde(skip)]
    pub(super) keeps_queue: bool,
    /// The memory of `queue_capacity` tasks, which need not be the queue that was asked about.
    #[serde(skip)]
    pub(super) byte_limit: Option<u64>,
}

impl Advice {
    pub(super) fn limit_threads(&mut self, most: u64, limited_by: &'static str) {
        let ceiling = (most.max(1), limited_by);
        self.measured_ceiling = Some(self.measured_ceiling.map_or(ceiling, |old| old.min(ceiling)));
    }

    /// The settings as a section of a TOML config file, for the pool of this name.
    pub fn config(&self, pool: &str) -> String {
        let lines = [
            self.threads.map(|n| format!("threads = {n}\n")),
            self.queue_capacity.map(|n| format!("queue_capacity = {n}\n")),
            self.byte_limit.map(|n| format!("queue_bytes = {n}\n")),
            self.deadline.map(|time| format!("deadline = \"{}\"\n", show_duration(time))),
        ];
        let bare = pool.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        let key = if bare { pool.to_owned() } else { toml::Value::from(pool).to_string() };
        format!("[pools.{key}]\n{}", lines.into_iter().flatten().collect::<String>())
    }
}

/// Binary fractions miss whole numbers by a hair: 100 × 0.07 is 7.000000000000001.
pub(super) fn snap(value: f64) -> f64 {
    if (value - value.round()).abs() <= value.abs() * 1e-9 { value.round() } else { value }
}

/// `value` rounded up, if it is small enough to be exact.
pub(super) fn whole(name: &str, value: f64) -> Result<u64, Error> {
    if value > 1e15 {
        return Err(invalid(format!("{name} comes to {value:.1e}; check the inputs' units")));
    }
    Ok(snap(value).ceil() as u64)
}

/// `1234`, `56.7`, `0.0891`.
pub(super) fn figure(value: f64) -> String {
    let decimals = if value == 0.0 { 0.0 } else { (3.0 - value.log10().floor()).clamp(0.0, 12.0) };
    let scale = 10_f64.powf(decimals);
    ((value * scale).round() / scale).to_string()
}

/// `80ms`, `1.5s`.
pub(super) fn time(seconds: f64) -> String {
    if seconds < 1.0 { figure(seconds * 1e3) + "ms" } else { figure(seconds) + "s" }
}
