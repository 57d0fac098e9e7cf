//! The holder of the change lock. Every change, from any source, ends in [`Editor::carry_out`].

use std::collections::BTreeMap;
use std::sync::{Arc, MutexGuard};

use millpond::Builder;

use crate::alerts::Alerts;
use crate::catalog::{Catalog, Entry};
use crate::clock::Clock;
use crate::lock::Lock;
use crate::settings::{Journal, Line, Plan, SavedHistory};
use crate::{Change, Config, Error, Receipt, Trigger, Verdict, Window};

pub(crate) type Hook = Box<dyn Fn(Builder) -> Builder + Send + Sync>;

/// What only the holder of the change lock may touch.
#[derive(Default)]
pub(crate) struct State {
    /// The last good config.
    pub(super) config: Config,
    pub(super) hooks: Vec<(String, Hook)>,
    pub(super) journal: Option<Journal>,
    /// Of the names that have no entry now.
    pub(super) saved: BTreeMap<String, SavedHistory>,
    /// What the fleet sets, by name, for the pools and limiters that come later.
    pub(crate) fleet: BTreeMap<String, BTreeMap<String, String>>,
}

/// What a change acts on.
pub(crate) struct Context {
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) clock: Arc<Clock>,
    pub(crate) alerts: Arc<Alerts>,
}

pub(crate) struct Editor<'a> {
    pub(crate) context: &'a Context,
    pub(super) history_error: &'a Lock<Option<String>>,
    pub(crate) state: MutexGuard<'a, State>,
}

impl Editor<'_> {
    pub(super) fn apply(&mut self, change: &Change) -> Result<Receipt, Error> {
        let entry = self.context.catalog.entry(&change.name)?;
        self.notice_drift(&entry);
        let history = entry.history.lock();
        let plan = history.plan(change, self.context.clock.now())?;
        let applied = !change.dry_run && history.is_news(&plan);
        drop(history);

        let differences = plan.differences.clone();
        let expires = plan.expires;
        let mut warnings = plan.warnings(&change.name);
        if applied {
            self.carry_out(&entry, plan)?;
            warnings.extend(self.history_error.lock().clone());
        }
        let history = entry.history.lock();
        let revision = history.revision();
        let guard = history.guard().filter(|_| applied).cloned();
        let name = change.name.clone();
        Ok(Receipt { name, applied, revision, differences, expires, guard, warnings })
    }

    /// Applies a plan and records it.
    pub(crate) fn carry_out(&mut self, entry: &Entry, plan: Plan) -> Result<(), Error> {
        entry.subject.retune(&plan.values)?;
        match (entry.subject.pool(), plan.pause) {
            (Some(pool), Some(true)) => pool.pause(),
            (Some(pool), Some(false)) => pool.resume(),
            _ => {}
        }
        let window = entry.series.lock().window.last(plan.guard.unwrap_or_default());
        entry.history.lock().commit(plan, &window, self.context.clock.now());
        self.publish(entry);
        Ok(())
    }

    /// What the registry does of its own accord: reverts, expiries, and noticing direct changes.
    pub(super) fn do_what_is_due(&mut self) {
        for entry in self.context.catalog.entries() {
            self.notice_drift(&entry);
            let revert = entry.history.lock().plan_verdict();
            self.undo(&entry, revert);
            let expiry = entry.history.lock().plan_expiry(self.context.clock.now());
            self.undo(&entry, expiry);
        }
        self.write(&[]);
    }

    /// Records what code has changed with `reconfigure`.
    pub(crate) fn notice_drift(&mut self, entry: &Entry) {
        let drift = entry.history.lock().plan_drift();
        if let Some(plan) = drift {
            // It is in force already, and applying it could undo a later call.
            entry.history.lock().commit(plan, &Window::default(), self.context.clock.now());
            self.publish(entry);
        }
    }

    fn undo(&mut self, entry: &Entry, plan: Option<Plan>) {
        if let Some(Err(error)) = plan.map(|plan| self.carry_out(entry, plan)) {
            tracing::error!(target: "millpond", %error, "a change could not be undone");
        }
        self.publish(entry);
    }

    fn publish(&mut self, entry: &Entry) {
        let mut history = entry.history.lock();
        // `register` may yet replace it, and then its settings were never anyone's.
        if !entry.in_use() && history.is_untouched() {
            return;
        }
        let news = history.take_news();
        drop(history);
        for line in &news {
            log(line);
            self.context.alerts.note(entry, &line.record);
        }
        if !news.is_empty() {
            self.write(&news);
        }
    }

    fn write(&mut self, lines: &[Line]) {
        if let Some(journal) = &mut self.state.journal {
            journal.append(lines);
            *self.history_error.lock() = journal.problem().map(str::to_owned);
        }
    }
}

fn log(Line { record, .. }: &Line) {
    let (name, revision, trigger) = (record.name.as_str(), record.revision, record.trigger);
    let (author, reason) = (record.author.as_deref(), record.reason.as_deref());
    let changes: Vec<_> = record.differences.iter().map(ToString::to_string).collect();
    let changes = changes.join(", ");
    match record.guard.as_ref().filter(|guard| guard.verdict != Verdict::Watching) {
        Some(guard) => {
            let (verdict, findings) = (guard.verdict, guard.findings.join("; "));
            tracing::info!(target: "millpond", name, revision, %verdict, findings, "a guard ended");
        }
        None if trigger == Trigger::Guard => {
            tracing::warn!(target: "millpond", name, revision, changes, reason, "change reverted");
        }
        None => tracing::info!(
            target: "millpond", name, revision, %trigger, author, reason, changes, "new revision"
        ),
    }
}
