//! Where changes take turns: every one, from any source, ends in [`Registry::carry_out`].

use std::collections::BTreeMap;

use millpond::Builder;

use super::{Entry, Registry};
use crate::settings::{Journal, Line, Plan, SavedHistory};
use crate::{Change, Config, Error, Receipt, Trigger, Verdict};

pub(crate) type Hook = Box<dyn Fn(Builder) -> Builder + Send + Sync>;

#[derive(Default)]
pub(crate) struct Desk {
    /// The last good config.
    pub(super) config: Config,
    pub(crate) hooks: Vec<(String, Hook)>,
    pub(crate) journal: Option<Journal>,
    /// Of the names that have no entry now.
    pub(crate) pasts: BTreeMap<String, SavedHistory>,
    /// What the fleet sets, by name, for the pools and limiters that come later.
    pub(crate) fleet: BTreeMap<String, BTreeMap<String, String>>,
}

impl Registry {
    pub(super) fn apply_change(&self, change: &Change) -> Result<Receipt, Error> {
        let mut desk = self.0.desk.lock();
        let entry = self.entry(&change.name)?;
        self.notice_drift(&mut desk, &entry);
        let history = entry.history.lock();
        let plan = history.plan(change, self.now())?;
        let applied = !change.dry_run && history.is_news(&plan);
        drop(history);

        let (differences, expires) = (plan.differences.clone(), plan.expires);
        let mut warnings = plan.warnings(&change.name);
        if applied {
            self.carry_out(&mut desk, &entry, plan)?;
            warnings.extend(desk.journal.iter().filter_map(Journal::problem).map(str::to_owned));
        }
        let history = entry.history.lock();
        let (revision, guard) = (history.revision(), history.guard().filter(|_| applied).cloned());
        let name = change.name.clone();
        Ok(Receipt { name, applied, revision, differences, expires, guard, warnings })
    }

    /// Applies a plan and records it.
    pub(crate) fn carry_out(
        &self,
        desk: &mut Desk,
        entry: &Entry,
        plan: Plan,
    ) -> Result<(), Error> {
        entry.subject.retune(&plan.values)?;
        match (entry.subject.pool(), plan.pause) {
            (Some(pool), Some(true)) => pool.pause(),
            (Some(pool), Some(false)) => pool.resume(),
            _ => {}
        }
        let window = entry.series.lock().window.last(plan.guard.unwrap_or_default());
        entry.history.lock().commit(plan, &window, self.now());
        self.publish(desk, entry);
        Ok(())
    }

    /// What the registry does of its own accord: reverts, expiries, and noticing direct changes.
    /// It waits for no other change, and so may leave them to the next second.
    pub(super) fn keep_books(&self) {
        let Some(mut desk) = self.0.desk.try_lock() else { return };
        for entry in self.entries() {
            self.notice_drift(&mut desk, &entry);
            let revert = entry.history.lock().plan_verdict();
            self.settle(&mut desk, &entry, revert);
            let expiry = entry.history.lock().plan_expiry(self.now());
            self.settle(&mut desk, &entry, expiry);
        }
        self.write(&mut desk, &[]);
    }

    pub(crate) fn notice_drift(&self, desk: &mut Desk, entry: &Entry) {
        let drift = entry.history.lock().plan_drift();
        if let Some(plan) = drift {
            // It is in force already, and applying it could undo a later call.
            entry.history.lock().commit(plan, &crate::Window::default(), self.now());
            self.publish(desk, entry);
        }
    }

    fn settle(&self, desk: &mut Desk, entry: &Entry, plan: Option<Plan>) {
        if let Some(Err(error)) = plan.map(|plan| self.carry_out(desk, entry, plan)) {
            tracing::error!(target: "millpond", %error, "a change could not be undone");
        }
        self.publish(desk, entry);
    }

    fn publish(&self, desk: &mut Desk, entry: &Entry) {
        let mut history = entry.history.lock();
        // `register` may yet replace it, and then its settings were never anyone's.
        if !entry.in_use() && history.is_untouched() {
            return;
        }
        let news = history.take_news();
        drop(history);
        if !news.is_empty() {
            news.iter().for_each(log);
            news.iter().for_each(|line| self.0.alerting.note(entry, &line.record));
            self.write(desk, &news);
        }
    }

    fn write(&self, desk: &mut Desk, lines: &[Line]) {
        if let Some(journal) = &mut desk.journal {
            journal.append(lines);
            self.0.health.lock().history_file_error = journal.problem().map(str::to_owned);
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
