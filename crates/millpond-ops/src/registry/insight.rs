//! Gives the diagnosis what it needs to know of an entry.

use std::time::{Duration, SystemTime};

use super::{Entry, Registry, RunningTask, SECOND};
use crate::config::Key;
use crate::diagnose::Facts;
use crate::{Change, Diagnosis, Error, Revision, Trigger};

impl Entry {
    pub(super) fn diagnose(&self) -> Diagnosis {
        let tasks = self.subject.pool().map(millpond::Pool::running);
        let running: Vec<_> = tasks.iter().flatten().map(RunningTask::of).collect();
        let (name, resource) = (self.subject.name(), self.subject.resource());
        let (most_threads, held_by_budget) = (self.most_threads(), self.subject.held_by_budget());
        let critical = self.history.lock().layers.section.critical;
        let facts =
            Facts { name, resource, critical, running: &running, most_threads, held_by_budget };
        let window = self.series.lock().window.clone();
        let mut diagnosis = Diagnosis::with(&window, &facts);
        diagnosis.findings.extend(diagnosis.since.and_then(|since| self.change_before(since)));
        if let Some(refusal) = self.refusal_of(&diagnosis) {
            diagnosis.findings.push(format!("The advised change would be refused: {refusal}."));
            diagnosis.change.clear();
            diagnosis.command = None;
        }
        diagnosis
    }

    /// Why the advised change cannot be made, as when it is outside the bounds.
    fn refusal_of(&self, diagnosis: &Diagnosis) -> Option<Error> {
        let now = diagnosis.recent.time.filter(|_| !diagnosis.change.is_empty())?;
        let settings = diagnosis.change.iter();
        let change = settings.fold(Change::to(&diagnosis.name), |all, (key, to)| all.set(key, to));
        self.history.lock().plan(&change, now).err()
    }

    /// A change just before the trouble is the first thing to suspect.
    fn change_before(&self, trouble: SystemTime) -> Option<String> {
        const LEAD: Duration = Duration::from_secs(10);

        let history = self.history.lock();
        let began = trouble - LEAD..=trouble + SECOND;
        let is_suspect = |r: &&Revision| r.trigger != Trigger::Start && began.contains(&r.time);
        let record = history.records.iter().rfind(is_suspect)?;
        let changes: Vec<_> = record.differences.iter().map(ToString::to_string).collect();
        (!changes.is_empty())
            .then(|| format!("It began with revision {}: {}.", record.revision, changes.join(", ")))
    }

    fn most_threads(&self) -> Option<usize> {
        if let Some(pool) = self.subject.pool() {
            let mut larger = pool.settings();
            let now = larger.max_threads;
            larger.max_threads = now.saturating_add(1);
            if pool.check(&larger).is_err() {
                return Some(now);
            }
        }
        let bounds = self.history.lock().layers.section.bounds.clone();
        let keys = [Key::CoreThreads, Key::MaxThreads, Key::Concurrency];
        let most = keys.iter().filter_map(|key| bounds.get(key)?.most.to_json().as_u64());
        most.min().and_then(|most| most.try_into().ok())
    }
}

impl Registry {
    /// Why a pool or limiter is in trouble, if it is, and what to do.
    ///
    /// ```
    /// # let registry = millpond_ops::Registry::builder().build()?;
    /// # registry.register(&millpond::Pool::builder("orders").build()?)?;
    /// let diagnosis = registry.diagnose("orders")?;
    /// println!("{}: {} {}", diagnosis.cause, diagnosis.summary, diagnosis.advice);
    /// # Ok::<(), millpond::BoxError>(())
    /// ```
    pub fn diagnose(&self, name: &str) -> Result<Diagnosis, Error> {
        Ok(self.entry(name)?.diagnose())
    }

    /// The diagnosis of every pool and limiter, by name.
    pub fn diagnoses(&self) -> Vec<Diagnosis> {
        self.entries().iter().map(|entry| entry.diagnose()).collect()
    }
}
