//! Pools, limiters, executors and tasks, as they are now.

use std::collections::BTreeMap;
use std::fmt;

use millpond::TaskInfo;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::health::Health;
use super::tuning::TuningStatus;
use crate::{
    Counts, Downstream, Gauges, GuardReport, JobQueueStatus, Origin, Process, Resource, Summary,
};

/// An id may come from a request, and is repeated in every alert and incident.
const LONGEST_ID: usize = 256;

/// Everything in a registry, now.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Overview {
    /// By name.
    pub pools: Vec<Status>,
    /// By name.
    pub limiters: Vec<Status>,
    /// The foreign executors, by name.
    pub executors: Vec<ExecutorStatus>,
    /// The queues of durable jobs, by name.
    #[serde(default)]
    pub jobs: Vec<JobQueueStatus>,
    /// The name of the fleet that it has joined.
    #[serde(default)]
    pub fleet: Option<String>,
    /// Each downstream gauge, as last read.
    pub downstream: Vec<Downstream>,
    /// The process in the last second.
    pub process: Process,
    /// The config source and the history file.
    pub health: Health,
}

/// One pool or limiter, now.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Status {
    /// Its name.
    pub name: String,
    /// Which of the two it is.
    pub resource: Resource,
    /// `running`, `paused`, `shutting-down`, `stopping` or `terminated`.
    pub state: String,
    /// Whether the config marks it `critical`.
    pub critical: bool,
    /// Whether the program has asked for it. One that it never does may be misspelt.
    pub in_use: bool,
    /// The revision in force.
    pub revision: u64,
    /// Every setting, keyed and written as in the config file.
    #[cfg_attr(test, ts(type = "Record<string, Value>"))]
    pub settings: BTreeMap<String, Json>,
    /// Why each has its value.
    pub origins: BTreeMap<String, Origin>,
    /// The least and the most that a live change may set.
    #[cfg_attr(test, ts(type = "Record<string, [Value, Value] | undefined>"))]
    pub bounds: BTreeMap<String, [Json; 2]>,
    /// The guard of the revision in force.
    pub guard: Option<GuardReport>,
    /// What is allowed but looks wrong.
    pub warnings: Vec<String>,
    /// What is so at this moment.
    pub gauges: Gauges,
    /// Its limit and the reasons for that, if it is adaptive.
    #[serde(default)]
    pub tuning: Option<TuningStatus>,
    /// The ledger since the start.
    pub totals: Counts,
    /// The last ten seconds.
    pub recent: Summary,
}

/// A foreign executor, as last read.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct ExecutorStatus {
    /// Its name.
    pub name: String,
    /// Its threads.
    pub threads: usize,
    /// Tasks waiting for one.
    pub queued: usize,
    /// Tasks that exist.
    pub tasks: usize,
    /// Threads at work, on average over the last ten seconds.
    pub mean_busy_threads: f64,
    /// How long its latest probe waited to be run, or has waited so far. It is `None` if it takes
    /// no probes.
    #[serde(default)]
    pub scheduling_delay_seconds: Option<f64>,
    /// The longest such delay of the last ten seconds.
    #[serde(default)]
    pub worst_delay_seconds: Option<f64>,
}

/// A task that is on a thread.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct RunningTask {
    /// Its label.
    pub kind: String,
    /// Its id, if it has one, cut to 256 characters.
    pub id: Option<String>,
    /// Its priority.
    pub priority: i32,
    /// Where it was submitted, as `file:line:column`.
    pub location: String,
    /// How long it waited.
    pub queue_wait_seconds: f64,
    /// How long it has run.
    pub run_time_seconds: f64,
}

impl RunningTask {
    pub(crate) fn of(task: &TaskInfo) -> Self {
        Self {
            kind: task.kind().to_owned(),
            id: task.id().map(|id| id.chars().take(LONGEST_ID).collect()),
            priority: task.priority(),
            location: task.location().to_string(),
            queue_wait_seconds: task.queue_wait().as_secs_f64(),
            run_time_seconds: task.run_time().unwrap_or_default().as_secs_f64(),
        }
    }
}

/// `export "order-7", from src/api.rs:31:10, for 15s`.
impl fmt::Display for RunningTask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let id = self.id.as_ref().map(|id| format!(" {id:?}")).unwrap_or_default();
        let age = crate::text::seconds(self.run_time_seconds);
        write!(f, "{}{id}, from {}, for {age}", self.kind, self.location)
    }
}
