//! The parts of a registry, and the work that needs more than one of them.
//!
//! # Threads
//!
//! | Thread | Does | Can be held up by |
//! |---|---|---|
//! | `millpond-sample` | Samples, and then the alert rules | Stacks for an alert, by at most half a second |
//! | `millpond-change` | Guards' verdicts and expiries | The user code that a change runs |
//! | `millpond-config` | Reads the config source | That source |
//! | `millpond-queue` | Reads one job queue | That queue |
//! | `millpond-gauge` | Reads one gauge or executor | That one |
//! | `millpond-history` | Writes the history file | Its disk |
//! | `millpond-record` | Writes incident files | Their disk |
//! | `millpond-stacks` | Captures stacks, for every registry of the process | Loading symbols |
//! | `millpond-fleet` | Renews a fleet's leases, and divides its budgets | Its database |
//! | `millpond-follow` | Applies a fleet's settings | Other changes, and the cache's disk |
//!
//! # Lock order
//!
//! 1. The follower of the config source
//! 2. The change lock, or else the alerts' trackers, or else the incidents' evidence
//! 3. Any one other lock: the catalog's, an entry's `history` or `series`, or a part's own. These are
//!    held only to read or replace data, and no user code runs under them.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use millpond::ManualClock;

use crate::alerts::{Alerts, Observed};
use crate::catalog::{Catalog, diagnose};
use crate::changes::{Changes, Context, Hook};
use crate::clock::{Clock, SECOND};
use crate::export::{self, ExecutorView, HostView, LimiterView, Peaks, PoolView, Scrape};
use crate::incidents::Incidents;
use crate::membership::Membership;
use crate::monitor::Monitor;
use crate::probe::Usage;
use crate::settings::Subject;
use crate::window::{Series, Tick};
use crate::{
    Diagnosis, Error, ExecutorReading, Health, Overview, Resource, Revision, Stacks, Window,
};

/// How long the alert rules of one second wait for stacks, in all.
const ALERT_PATIENCE: Duration = Duration::from_millis(500);
/// How long a diagnosis that somebody has asked for waits for them.
const DIAGNOSIS_PATIENCE: Duration = Duration::from_secs(1);
/// How long a request for the stacks themselves waits.
const STACKS_PATIENCE: Duration = Duration::from_secs(8);

/// Where a registry keeps its files, unless its config says otherwise.
#[derive(Default)]
pub(crate) struct Files {
    /// What relative paths in the config start from.
    pub(crate) base: PathBuf,
    pub(crate) history: Option<PathBuf>,
    pub(crate) incidents: Option<PathBuf>,
}

pub(crate) struct Parts {
    pub(crate) clock: Arc<Clock>,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) changes: Changes,
    pub(crate) monitor: Monitor,
    pub(crate) alerts: Arc<Alerts>,
    pub(crate) incidents: Arc<Incidents>,
    pub(crate) fleet: Arc<Membership>,
}

impl Parts {
    pub(crate) fn new(
        clock: Option<ManualClock>,
        hooks: Vec<(String, Hook)>,
        files: Files,
        fleet: Membership,
    ) -> Result<Self, Error> {
        let clock = Arc::new(Clock::new(clock));
        let catalog: Arc<Catalog> = Arc::default();
        let alerts = Arc::new(Alerts::new(clock.is_manual()));
        let incidents = Arc::new(Incidents::new(&catalog, &clock, files.base, files.incidents));
        let fleet = Arc::new(fleet);
        let context = Context {
            catalog: Arc::clone(&catalog),
            clock: Arc::clone(&clock),
            alerts: Arc::clone(&alerts),
            incidents: Arc::clone(&incidents),
            fleet: Arc::clone(&fleet),
        };
        Ok(Self {
            changes: Changes::new(context, hooks, files.history.as_deref())?,
            monitor: Monitor::new(&catalog, &clock),
            fleet,
            clock,
            catalog,
            alerts,
            incidents,
        })
    }

    /// Does on a manual clock what the threads do in one second.
    pub(crate) fn tick(&self) {
        self.clock.tick();
        self.alerts.notifiers.advance(SECOND);
        let tick = self.monitor.sample();
        self.do_what_is_due();
        self.raise_alerts(&tick);
        self.record_incidents();
        self.changes.poll_source();
        self.changes.wait_for_disk();
    }

    pub(crate) fn sample(&self) {
        self.raise_alerts(&self.monitor.sample());
    }

    pub(crate) fn do_what_is_due(&self) {
        self.fleet.tick(&self.catalog);
        self.changes.do_what_is_due();
    }

    pub(crate) fn record_incidents(&self) {
        self.incidents.write_what_is_due(|| self.overview());
    }

    fn raise_alerts(&self, tick: &Tick) {
        let fleet = self.fleet.config.as_ref().map(|_| self.fleet.health());
        let firing = self.alerts.evaluate(&Observed {
            tick,
            entries: &self.catalog.entries(),
            queues: &self.monitor.queues.statuses(),
            executors: &self.monitor.executor_statuses(),
            source: self.changes.source().as_ref(),
            fleet: fleet.as_ref(),
            has_budgets: self.fleet.has_budgets(),
            patience: Instant::now() + ALERT_PATIENCE,
        });
        self.incidents.observe(&firing);
    }

    pub(crate) fn history(&self, name: &str) -> Result<Vec<Revision>, Error> {
        Ok(self.catalog.entry(name)?.history.lock().records.iter().cloned().collect())
    }

    /// All of the samples of a pool, limiter or executor, or their last `length`.
    pub(crate) fn window(&self, name: &str, length: Option<Duration>) -> Result<Window, Error> {
        let read = |series: &Series| length.map_or_else(|| series.whole(), |it| series.last(it));
        Ok(match self.monitor.executor(name) {
            Some(executor) => read(&executor.series.lock()),
            None => read(&self.catalog.entry(name)?.series.lock()),
        })
    }

    /// Until when a diagnosis that is asked for now usually waits for stacks.
    pub(crate) fn patience() -> Instant {
        Instant::now() + DIAGNOSIS_PATIENCE
    }

    pub(crate) fn diagnose(&self, name: &str, patience: Instant) -> Result<Diagnosis, Error> {
        Ok(diagnose(&*self.catalog.entry(name)?, patience))
    }

    pub(crate) fn diagnoses(&self, patience: Instant) -> Vec<Diagnosis> {
        self.catalog.entries().iter().map(|entry| diagnose(entry, patience)).collect()
    }

    pub(crate) fn stacks(&self, name: &str) -> Result<Stacks, Error> {
        self.catalog.entry(name)?.stacks(STACKS_PATIENCE).map(Arc::unwrap_or_clone)
    }

    pub(crate) fn prometheus(&self) -> String {
        export::render(self.scrape().families())
    }

    pub(crate) fn overview(&self) -> Overview {
        let statuses = self.catalog.entries().into_iter().map(|entry| entry.status());
        let (pools, limiters) = statuses.partition(|status| status.resource == Resource::Pool);
        let fleet = self.fleet.joined();
        Overview {
            pools,
            limiters,
            executors: self.monitor.executor_statuses(),
            jobs: self.monitor.queues.statuses(),
            fleet,
            downstream: self.monitor.downstream(),
            process: self.monitor.process(),
            health: self.health(),
        }
    }

    pub(crate) fn health(&self) -> Health {
        let mut health =
            Health { notifiers: self.alerts.notifiers.health(), ..self.changes.health() };
        let unwatched =
            self.alerts.tuned_queues().into_iter().filter(|name| !self.monitor.queues.has(name));
        health.warnings.extend(unwatched.map(|name| {
            format!("the config tunes job queue {name:?}, which the program does not watch")
        }));
        let fleet = self.fleet.health();
        health.warnings.extend(fleet.warnings);
        health.problems.extend(fleet.cut_off.into_iter().chain(fleet.no_permits));
        health.problems.extend(self.monitor.problems());
        health.problems.extend(self.incidents.problem());
        health
    }

    pub(crate) fn scrape(&self) -> Scrape {
        let (mut pools, mut limiters) = (Vec::new(), Vec::new());
        for entry in self.catalog.entries() {
            let name = entry.subject.name().to_owned();
            let peaks = Peaks::of(&entry.series.lock());
            let (revision, reverts, critical) = {
                let history = entry.history.lock();
                (history.revision(), history.reverts, history.layers.section.critical)
            };
            match &entry.subject {
                Subject::Pool(pool) => {
                    let (now, settings) = (pool.snapshot(), pool.settings());
                    pools.push(PoolView {
                        name,
                        now,
                        settings,
                        peaks,
                        revision,
                        reverts,
                        critical,
                    });
                }
                Subject::Limiter(limiter) => {
                    let (now, settings) = (limiter.snapshot(), limiter.settings());
                    limiters.push(LimiterView { name, now, settings, peaks, revision, reverts });
                }
            }
        }
        Scrape { pools, limiters, jobs: self.monitor.queues.statuses(), host: self.host() }
    }

    fn host(&self) -> HostView {
        let executors = self.monitor.executors().into_iter().map(|watched| {
            let (ExecutorReading { threads, queued, tasks, busy_time }, delay) = watched.latest();
            ExecutorView { name: watched.name.clone(), threads, queued, tasks, busy_time, delay }
        });
        let health = self.health();
        HostView {
            executors: executors.collect(),
            downstream: self.monitor.downstream(),
            alerts: self.alerts.firing(),
            process: self.monitor.process(),
            // On a manual clock the real process has nothing to do with the time that passes.
            usage: if self.clock.is_manual() { None } else { Usage::now() },
            config_healthy: health.source.is_none_or(|source| source.error.is_none()),
            config_warnings: health.warnings.len(),
            history_file_healthy: health.history_file_error.is_none(),
            notifiers: health.notifiers,
        }
    }
}
