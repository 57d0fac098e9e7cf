//! Alerts: rules that are pure functions of a window, and the notifiers that carry them.

mod message;
mod notify;
mod rules;
mod trackers;

use std::mem;
use std::sync::Arc;

pub use message::{Alert, AlertState, Severity};
use notify::Notifiers;
pub use notify::{Notifier, NotifierHealth};
pub(crate) use trackers::Observed;
use trackers::{SharedTunings, Trackers};

use crate::catalog::{Entry, diagnose};
pub use crate::config::Rule;
use crate::lock::Lock;
use crate::{Config, Revision};

/// The most events between two samples: a reload that changes every pool, with room to spare.
const MAX_EVENTS: usize = 8192;

/// Runs the rules after each sample, and hands what they say to the notifiers.
pub(crate) struct Alerts {
    /// Only the sampling thread takes this lock.
    trackers: Lock<Trackers>,
    firing: Lock<Arc<[Alert]>>,
    /// Changes since the last sample.
    events: Lock<Vec<Alert>>,
    tunings: Lock<Arc<SharedTunings>>,
    pub(crate) notifiers: Notifiers,
}

impl Alerts {
    pub(crate) fn new(is_manual: bool) -> Self {
        Self {
            trackers: Lock::default(),
            firing: Lock::default(),
            events: Lock::default(),
            tunings: Lock::default(),
            notifiers: Notifiers::new(is_manual),
        }
    }

    pub(crate) fn follow(&self, config: &Config) {
        let tunings =
            SharedTunings { defaults: config.alerts.clone(), queues: config.jobs.clone() };
        *self.tunings.lock() = Arc::new(tunings);
    }

    /// The job queues that the config names.
    pub(crate) fn tuned_queues(&self) -> Vec<String> {
        self.tunings.lock().queues.keys().cloned().collect()
    }

    /// Keeps a revision, if it is news, for the next second's messages.
    pub(crate) fn note(&self, entry: &Entry, record: &Revision) {
        let Some(mut event) = rules::event(record) else { return };
        let history = entry.history.lock();
        if event.rule == Rule::Revert && history.layers.section.critical {
            event.severity = Severity::Critical;
        }
        let is_enabled = history.layers.policy(event.rule).enabled;
        drop(history);
        let mut events = self.events.lock();
        if is_enabled && events.len() < MAX_EVENTS {
            events.push(event);
        }
    }

    /// Gives the alerts that are firing.
    pub(crate) fn evaluate(&self, seen: &Observed<'_>) -> Arc<[Alert]> {
        let mut news = mem::take(&mut *self.events.lock());
        for event in &mut news {
            let entry = event.name.as_deref().and_then(|name| seen.entry(name));
            event.diagnosis = entry.map(|entry| diagnose(entry, seen.patience));
        }
        let tunings = Arc::clone(&self.tunings.lock());
        let mut trackers = self.trackers.lock();
        trackers.step(seen, &tunings, &mut news);
        let firing: Arc<[Alert]> = trackers.firing().into();
        *self.firing.lock() = Arc::clone(&firing);
        self.notifiers.send(news, &firing);
        firing
    }

    /// Worst first, and then oldest first.
    pub(crate) fn firing(&self) -> Vec<Alert> {
        let firing = Arc::clone(&self.firing.lock());
        firing.to_vec()
    }
}
