//! What the registry tells of itself. The admin API's JSON is these types.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use millpond::{State, TaskInfo};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::{Entry, Registry};
use crate::settings::settings_of;
use crate::{
    Counts, Downstream, Error, Gauges, GuardReport, JobQueueStatus, NotifierHealth, Origin,
    Process, Resource, Summary, config,
};

/// The period of a status's `recent` figures.
const RECENT: Duration = Duration::from_secs(10);

/// Everything in a registry, now.
#[derive(Clone, Debug, Serialize, Deserialize)]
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
    pub settings: BTreeMap<String, Json>,
    /// Why each has its value.
    pub origins: BTreeMap<String, Origin>,
    /// The least and the most that a live change may set.
    pub bounds: BTreeMap<String, [Json; 2]>,
    /// The guard of the revision in force.
    pub guard: Option<GuardReport>,
    /// What is allowed but looks wrong.
    pub warnings: Vec<String>,
    /// What is so at this moment.
    pub gauges: Gauges,
    /// The ledger since the start.
    pub totals: Counts,
    /// The last ten seconds.
    pub recent: Summary,
}

/// A foreign executor, as last read.
#[derive(Clone, Debug, Serialize, Deserialize)]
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
}

/// Whether the registry can follow its config and keep its record. The pools run either way.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Health {
    /// `None` for a registry with no config.
    pub source: Option<SourceHealth>,
    /// Why the history file cannot be written.
    pub history_file_error: Option<String>,
    /// What the last good config asks and does not get.
    pub warnings: Vec<String>,
    /// How each notifier is doing.
    #[serde(default)]
    pub notifiers: Vec<NotifierHealth>,
}

impl Health {
    /// Whether nothing is failing. Warnings and notifiers do not count.
    pub fn is_healthy(&self) -> bool {
        self.history_file_error.is_none() && self.source.iter().all(|source| source.error.is_none())
    }
}

/// How reading the config last went.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SourceHealth {
    /// The file or URL.
    pub name: String,
    /// Why it is missing, broken or refused. The last good settings are in force.
    pub error: Option<String>,
    /// Since when.
    #[serde(default, with = "crate::time::optional")]
    pub failing_since: Option<SystemTime>,
}

/// A task that is on a thread.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RunningTask {
    /// Its label.
    pub kind: String,
    /// Its id, if it has one.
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
    pub(super) fn of(task: &TaskInfo) -> Self {
        Self {
            kind: task.kind().to_owned(),
            id: task.id().map(str::to_owned),
            priority: task.priority(),
            location: task.location().to_string(),
            queue_wait_seconds: task.queue_wait().as_secs_f64(),
            run_time_seconds: task.run_time().unwrap_or_default().as_secs_f64(),
        }
    }
}

impl Entry {
    fn status(&self) -> Status {
        let (now, values) = (self.subject.read(), self.subject.values());
        let recent = self.series.lock().window.last(RECENT);
        let state = match self.subject.pool().map(millpond::Pool::state) {
            _ if now.gauges.paused => "paused",
            None | Some(State::Running) => "running",
            Some(State::ShuttingDown) => "shutting-down",
            Some(State::Stopping) => "stopping",
            Some(_) => "terminated",
        };
        let history = self.history.lock();
        let (name, section) = (self.subject.name(), &history.layers.section);
        let bounds = section.bounds.iter().map(|(key, bound)| {
            (key.name().to_owned(), [bound.least.to_json(), bound.most.to_json()])
        });
        Status {
            name: name.to_owned(),
            resource: self.subject.resource(),
            state: state.to_owned(),
            critical: section.critical,
            in_use: self.in_use(),
            revision: history.revision(),
            settings: settings_of(&values),
            origins: history.layers.origins(),
            bounds: bounds.collect(),
            guard: history.guard().cloned(),
            warnings: config::lint(name, &values, section.critical),
            gauges: now.gauges,
            totals: now.counts,
            recent: recent.summary(),
        }
    }
}

impl Registry {
    /// Everything, now.
    pub fn overview(&self) -> Overview {
        let statuses = self.entries().into_iter().map(|entry| entry.status());
        let (pools, limiters) = statuses.partition(|status| status.resource == Resource::Pool);
        let executors = self.executors().into_iter().map(|watched| {
            let super::ExecutorReading { threads, queued, tasks, .. } = *watched.latest.lock();
            let mean_busy_threads =
                watched.series.lock().window.last(RECENT).summary().mean_busy_threads;
            ExecutorStatus { name: watched.name.clone(), threads, queued, tasks, mean_busy_threads }
        });
        let (downstream, process, health) = (self.downstream(), self.process(), self.health());
        let (executors, jobs) = (executors.collect(), self.0.queues.statuses());
        let fleet = self.0.fleet.lock().joined();
        Overview { pools, limiters, executors, jobs, fleet, downstream, process, health }
    }

    /// One pool or limiter, now.
    pub fn status(&self, name: &str) -> Result<Status, Error> {
        Ok(self.entry(name)?.status())
    }

    /// A pool's running tasks, oldest first. A limiter has none.
    pub fn running(&self, name: &str) -> Result<Vec<RunningTask>, Error> {
        let tasks = self.entry(name)?.subject.pool().map(millpond::Pool::running);
        Ok(tasks.iter().flatten().map(RunningTask::of).collect())
    }

    /// Whether the config source and the history file work.
    pub fn health(&self) -> Health {
        let notifiers = self.0.notifiers.health();
        let mut health = Health { notifiers, ..self.0.health.lock().clone() };
        let unwatched = self.0.alerting.tuned_queues().filter(|name| !self.0.queues.has(name));
        health.warnings.extend(unwatched.map(|name| {
            format!("the config tunes job queue {name:?}, which the program does not watch")
        }));
        health.warnings.extend(self.0.fleet.lock().warnings());
        health
    }
}
