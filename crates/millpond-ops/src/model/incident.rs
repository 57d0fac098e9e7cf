//! The record of a time of trouble. This is a stored format: a new field needs a default, here and
//! in every type within.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::health::Health;
use super::stacks::{Permits, Stacks};
use super::status::{ExecutorStatus, RunningTask};
use super::tuning::LimitMove;
use crate::{Alert, Diagnosis, JobQueueStatus, Resource, Revision, Severity, Summary};

/// What one incident file holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Incident {
    /// The version of the file's format.
    pub format: u32,
    /// What a list of incidents shows.
    pub summary: IncidentSummary,
    /// In the order that they fired; the first 100.
    pub alerts: Vec<IncidentAlert>,
    /// The revisions of any pool or limiter from 15 minutes before it, oldest first; the last 100.
    pub changes: Vec<Revision>,
    /// The first eight pools and limiters that it involved.
    pub subjects: Vec<IncidentSubject>,
    /// What a shutdown left undone.
    pub left_behind: Vec<LeftBehind>,
    /// The watched executors, each at the worst delay that was seen when the file was written.
    pub executors: Vec<ExecutorStatus>,
    /// The job queues that it involved, when the file was last written.
    pub jobs: Vec<JobQueueStatus>,
    /// The registry's health at that time.
    pub health: Health,
}

/// An incident in brief.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct IncidentSummary {
    /// Its file is `incident-ID.json`.
    pub id: String,
    /// The machine.
    pub host: String,
    /// The process.
    pub process_id: u32,
    /// How it ended, if it has.
    pub state: IncidentState,
    /// That of its worst alert.
    pub severity: Severity,
    /// The pools, limiters, job queues and executors that it is about.
    pub names: Vec<String>,
    /// What happened, in the words of its worst alert.
    pub headline: String,
    /// When its first alert fired.
    #[serde(with = "crate::time")]
    #[cfg_attr(test, ts(type = "string"))]
    pub began: SystemTime,
    /// When its last alert resolved, or the registry was closed.
    #[serde(default, with = "crate::time::optional")]
    #[cfg_attr(test, ts(type = "string | null"))]
    pub ended: Option<SystemTime>,
    /// When its file was last written.
    #[serde(with = "crate::time")]
    #[cfg_attr(test, ts(type = "string"))]
    pub written: SystemTime,
}

/// How an incident ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum IncidentState {
    /// It goes on. Only its own registry can tell, so no file says this.
    Open,
    /// Its file has no end: the process was killed, or is still running.
    NoEnd,
    /// Its alerts resolved.
    Over,
    /// The registry was closed.
    ShutDown,
}

/// An alert of an incident.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct IncidentAlert {
    /// As it was when it fired.
    pub alert: Alert,
    /// When it resolved.
    #[serde(default, with = "crate::time::optional")]
    #[cfg_attr(test, ts(type = "string | null"))]
    pub ended: Option<SystemTime>,
}

/// A pool or limiter in an incident.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct IncidentSubject {
    /// Its name.
    pub name: String,
    /// Which of the two it is.
    pub resource: Resource,
    /// Its settings when it was first recorded.
    #[cfg_attr(test, ts(type = "Record<string, Value>"))]
    pub settings: BTreeMap<String, Json>,
    /// Each second of the two minutes before that, and then up to 120 longer steps. They have no
    /// `kinds`.
    pub series: Vec<Summary>,
    /// The moves of its adaptive limit: the last 16 before that, and those after, up to 100 in all.
    #[serde(default)]
    pub limit_moves: Vec<LimitMove>,
    /// When it was first recorded.
    pub first: IncidentMoment,
    /// Between that and `last`, the latest moment of each other cause that it had, oldest first.
    #[serde(default)]
    pub between: Vec<IncidentMoment>,
    /// The last time after that when it was seen in trouble.
    pub last: Option<IncidentMoment>,
}

/// The inside of a pool or limiter at one moment.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct IncidentMoment {
    /// When that was.
    #[serde(with = "crate::time")]
    #[cfg_attr(test, ts(type = "string"))]
    pub time: SystemTime,
    /// The diagnosis.
    pub diagnosis: Diagnosis,
    /// A pool's oldest 100 running tasks.
    pub running: Vec<RunningTask>,
    /// Where they were.
    pub stacks: Option<Stacks>,
    /// A limiter's holders and waiters.
    pub permits: Permits,
}

/// The work that a shutdown left in one pool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct LeftBehind {
    /// The pool.
    pub name: String,
    /// Tasks that never started.
    pub unstarted: TaskList,
    /// Tasks that stopped when they were told to.
    pub interrupted: TaskList,
    /// Tasks that had not returned.
    pub still_running: TaskList,
}

/// A number of tasks, and the first of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct TaskList {
    /// How many there were.
    pub count: usize,
    /// At most 100.
    pub first: Vec<RunningTask>,
}

/// The incident files in a folder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct IncidentList {
    /// It is `None` if the registry records no incidents.
    pub dir: Option<String>,
    /// Newest first.
    pub incidents: Vec<IncidentSummary>,
    /// Each file that cannot be read or written, and why.
    pub unreadable: Vec<String>,
}
