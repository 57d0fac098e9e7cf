//! One named pool or limiter, with the history of its settings and its samples.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use millpond::{Quota, State};

use crate::clock::Clock;
use crate::lock::Lock;
use crate::settings::{SettingsHistory, Subject, settings_of};
use crate::stacks::Captures;
use crate::window::Series;
use crate::{Error, ErrorKind, Permits, RunningTask, Stacks, Status, TuningStatus, config};

/// The period of a status's `recent` figures.
pub(crate) const RECENT: Duration = Duration::from_secs(10);

pub(crate) struct Entry {
    pub(crate) subject: Subject,
    pub(crate) history: Lock<SettingsHistory>,
    pub(crate) series: Lock<Series>,
    /// What limits a limiter that has a budget in a fleet.
    pub(crate) quota: Option<Arc<Quota>>,
    /// The registry built it, from the config.
    pub(crate) described: bool,
    /// The program has it. Set under the lock of the catalog, and never unset.
    in_use: AtomicBool,
    /// What the subject was last told of guards.
    is_guarded: AtomicBool,
    closed: OnceLock<Instant>,
    captures: Arc<Captures>,
    clock: Arc<Clock>,
}

impl Entry {
    pub(crate) fn new(
        subject: Subject,
        history: SettingsHistory,
        described: bool,
        quota: Option<Quota>,
        clock: &Arc<Clock>,
    ) -> Arc<Self> {
        let (series, in_use) =
            (Lock::new(Series::new(subject.read())), AtomicBool::new(!described));
        Arc::new(Self {
            subject,
            history: Lock::new(history),
            series,
            quota: quota.map(Arc::new),
            described,
            in_use,
            is_guarded: AtomicBool::new(false),
            closed: OnceLock::new(),
            captures: Arc::default(),
            clock: Arc::clone(clock),
        })
    }

    pub(crate) fn in_use(&self) -> bool {
        self.in_use.load(Ordering::Relaxed)
    }

    /// Fails unless the program has no more use for it, or never had.
    pub(crate) fn check_replaceable(&self) -> Result<(), Error> {
        let is_shut_down = self.subject.pool().is_some_and(|pool| pool.state() != State::Running);
        if !self.in_use() || is_shut_down {
            return Ok(());
        }
        let problem = "the name is taken, and only once its pool is shut down can another have it";
        Err(Error::new(ErrorKind::Conflict, format!("{}: {problem}", self.subject.title())))
    }

    /// How long ago its pool was first seen to have terminated.
    pub(crate) fn closed_for(&self, now: Instant) -> Option<Duration> {
        self.subject.pool().filter(|pool| pool.state() == State::Terminated)?;
        Some(now - *self.closed.get_or_init(|| now))
    }

    pub(super) fn mark_in_use(&self) {
        self.in_use.store(true, Ordering::Relaxed);
    }

    /// Keeps an adaptive limit still for as long as a guard is watching. The change lock is held.
    pub(crate) fn follow_guards(&self) {
        let is_on_trial = self.history.lock().is_on_trial();
        if self.is_guarded.swap(is_on_trial, Ordering::Relaxed) != is_on_trial {
            self.subject.set_guarded(is_on_trial);
        }
    }

    /// Oldest first. A limiter has none.
    pub(crate) fn running(&self) -> Vec<RunningTask> {
        let tasks = self.subject.pool().map(millpond::Pool::running);
        tasks.iter().flatten().map(RunningTask::of).collect()
    }

    /// Where a pool's tasks are now. It waits for at most `patience`.
    pub(crate) fn stacks(&self, patience: Duration) -> Result<Arc<Stacks>, Error> {
        let title = self.subject.title();
        let Some(pool) = self.subject.pool() else {
            let problem = "has no threads; its status says which pools hold its permits";
            return Err(Error::new(ErrorKind::Invalid, format!("{title} {problem}")));
        };
        self.captures.current(pool, &self.clock, patience).ok_or_else(|| {
            let problem = "are not ready, as while symbols are being loaded; ask again";
            Error::new(ErrorKind::Io, format!("the stacks of {title} {problem}"))
        })
    }

    /// The stacks that have been captured lately, oldest first.
    pub(super) fn recent_stacks(&self) -> Vec<Arc<Stacks>> {
        self.captures.recent(&self.clock)
    }

    /// A pool has none.
    pub(crate) fn permits(&self) -> Permits {
        self.subject.limiter().map(Permits::of).unwrap_or_default()
    }

    pub(crate) fn status(&self) -> Status {
        let (now, values) = (self.subject.read(), self.subject.values());
        let recent = self.series.lock().last(RECENT);
        let state = match self.subject.pool().map(millpond::Pool::state) {
            _ if now.gauges.paused => "paused",
            None | Some(State::Running) => "running",
            Some(State::ShuttingDown) => "shutting-down",
            Some(State::Stopping) => "stopping",
            Some(_) => "terminated",
        };
        let tuning = self.subject.tuning().map(TuningStatus::of);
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
            tuning,
            totals: now.counts,
            recent: recent.summary(),
        }
    }
}
