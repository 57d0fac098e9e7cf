//! The holder of the change lock. Every change, from any source, ends in [`Editor::carry_out`].

use std::sync::{Arc, MutexGuard};
use std::time::Duration;

use millpond::{Builder, Growth};

use super::history_file;
use super::history_writer::HistoryWriter;
use crate::alerts::Alerts;
use crate::catalog::{Catalog, Entry};
use crate::clock::Clock;
use crate::config::{Key, Value};
use crate::incidents::Incidents;
use crate::membership::{FleetSettings, Membership};
use crate::settings::{Line, Plan, SavedHistories};
use crate::{Change, Config, Error, Receipt, Trigger, Verdict, Window};

/// A pool that has terminated stays for this long, so that its last figures are scraped.
const KEEP_CLOSED: Duration = Duration::from_secs(60);

pub(crate) type Hook = Box<dyn Fn(Builder) -> Builder + Send + Sync>;

/// What only the holder of the change lock may touch.
#[derive(Default)]
pub(crate) struct State {
    /// The last good config.
    pub(super) config: Config,
    pub(super) hooks: Vec<(String, Hook)>,
    /// Of the names that have no entry now.
    pub(super) saved: SavedHistories,
    /// What the fleet sets, for the pools and limiters that come later. It is `None` until that is
    /// known, from the cache or the database.
    pub(crate) fleet: Option<FleetSettings>,
}

/// What a change acts on.
pub(crate) struct Context {
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) clock: Arc<Clock>,
    pub(crate) alerts: Arc<Alerts>,
    pub(crate) incidents: Arc<Incidents>,
    pub(crate) fleet: Arc<Membership>,
}

pub(crate) struct Editor<'a> {
    pub(crate) context: &'a Context,
    pub(super) writer: Option<&'a HistoryWriter>,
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
        let (expires, redoes) = (plan.expires, plan.redoes);
        let mut warnings = plan.warnings(&change.name);
        let is_adaptive = plan.values.get(&Key::Growth) == Some(&Value::Growth(Growth::Adaptive))
            || plan.values.get(&Key::Adaptive) == Some(&Value::Flag(true));
        if is_adaptive && plan.guard.is_some() {
            warnings.push("its adaptive limit holds still until the guard has judged".to_owned());
        }
        let sets_deadline = differences.iter().any(|it| it.key == Key::Deadline.name())
            && plan.values.get(&Key::Deadline) != Some(&Value::None);
        if sets_deadline && entry.subject.pool().is_some_and(|it| it.snapshot().job_workers > 0) {
            let harm = "each that takes longer loses an attempt; give jobs a pool with no deadline";
            warnings.push(format!("it runs durable jobs, and {harm}"));
        }
        if plan.pause == Some(true) {
            warnings.push("a restart will resume it".to_owned());
        } else if self.writer.is_none() && plan.has_overrides() && !differences.is_empty() {
            let advice = "put it in the config, or set `[history] file`";
            warnings.push(format!("a restart will undo this change; to keep it, {advice}"));
        }
        if applied {
            self.carry_out(&entry, plan)?;
        }
        let history = entry.history.lock();
        let revision = history.revision();
        let guard = history.guard().filter(|_| applied).cloned();
        let name = change.name.clone();
        Ok(Receipt { name, applied, revision, differences, expires, guard, redoes, warnings })
    }

    /// Applies a plan and records it.
    pub(crate) fn carry_out(&mut self, entry: &Entry, plan: Plan) -> Result<(), Error> {
        // The other keys are left alone, since code may have called `reconfigure` a moment ago.
        let mut changed = plan.values.clone();
        if !plan.is_start() {
            let history = entry.history.lock();
            changed.retain(|key, value| history.values.get(key) != Some(value));
        }
        entry.subject.retune(&changed)?;
        match (entry.subject.pool(), plan.pause) {
            (Some(pool), Some(true)) => pool.pause(),
            (Some(pool), Some(false)) => pool.resume(),
            _ => {}
        }
        let window = entry.series.lock().last(plan.guard.unwrap_or_default());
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
        self.release_closed_pools(KEEP_CLOSED);
        self.write(Vec::new());
    }

    /// Forgets the registered pools that terminated at least `age` ago, and saves their histories.
    pub(super) fn release_closed_pools(&mut self, age: Duration) {
        let now = self.context.clock.instant();
        let mut closed = self.context.catalog.entries();
        closed.retain(|entry| {
            !entry.described && entry.closed_for(now).is_some_and(|time| time >= age)
        });
        if self.context.catalog.replace(&closed, &[]).is_ok() {
            for entry in closed {
                self.state.saved.insert(entry.subject.name(), entry.history.lock().saved());
            }
        }
    }

    /// Records what code has changed with `reconfigure`.
    pub(crate) fn notice_drift(&mut self, entry: &Entry) {
        let drift = entry.history.lock().plan_drift();
        if let Some(plan) = drift {
            let clock = &self.context.clock;
            let called = entry.subject.reconfigured_at().filter(|_| !clock.is_manual());
            // It is in force already, and applying it could undo a later call.
            entry.history.lock().commit(plan, &Window::default(), called.unwrap_or(clock.now()));
            self.publish(entry);
        }
    }

    fn undo(&mut self, entry: &Entry, plan: Option<Plan>) {
        if let Some(Err(error)) = plan.map(|plan| self.carry_out(entry, plan)) {
            millpond::report!(error, target: "millpond", %error, "a change could not be undone");
        }
        self.publish(entry);
    }

    fn publish(&mut self, entry: &Entry) {
        entry.follow_guards();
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
            self.write(news);
        }
    }

    fn write(&self, lines: Vec<Line>) {
        if let Some(writer) = self.writer {
            writer.append(&history_file::encode(lines));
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
            millpond::report!(warn, target: "millpond", name, revision, changes, reason, "change reverted");
        }
        None if trigger == Trigger::Start && reason.is_some() => {
            millpond::report!(warn, target: "millpond", name, revision, changes, reason, "started again");
        }
        None => tracing::info!(
            target: "millpond", name, revision, %trigger, redoes = record.redoes, author, reason, changes,
            "new revision"
        ),
    }
}
