//! Turns a request into settings that are known to be allowed.

use std::time::{Duration, SystemTime};

use super::layers::Override;
use super::request::{Action, read_edits};
use super::revision::{as_typed, differences};
use super::{Change, Difference, Layers, Revision, SettingsHistory, Subject, Trigger};
use crate::config::{self, Config, Key, Values};
use crate::guard::Verdict;
use crate::{Error, ErrorKind};

/// A change that has passed every check.
#[derive(Debug)]
pub(crate) struct Plan {
    pub(super) layers: Layers,
    pub(crate) values: Values,
    pub(crate) pause: Option<bool>,
    pub(crate) differences: Vec<Difference>,
    pub(super) trigger: Trigger,
    pub(super) author: Option<String>,
    pub(super) reason: Option<String>,
    pub(crate) expires: Option<SystemTime>,
    pub(crate) guard: Option<Duration>,
    /// What the asker may not expect.
    caveat: Option<String>,
}

impl Plan {
    /// Whether these are the first settings, which replace all that the pool was built with.
    pub(crate) fn is_start(&self) -> bool {
        self.trigger == Trigger::Start
    }

    /// Whether it leaves any override in force.
    pub(crate) fn has_overrides(&self) -> bool {
        !self.layers.overrides.is_empty()
    }

    pub(crate) fn warnings(&self, name: &str) -> Vec<String> {
        let lint = config::lint(name, &self.values, self.layers.section.critical);
        lint.into_iter().chain(self.caveat.clone()).collect()
    }
}

impl SettingsHistory {
    /// A plan that is not checked yet.
    pub(super) fn draft(&self, layers: Layers, trigger: Trigger, reason: Option<String>) -> Plan {
        let values = layers.resolve();
        let differences = differences(&self.values, &values);
        let (pause, author, expires, guard, caveat) = (None, None, None, None, None);
        Plan { layers, values, pause, differences, trigger, author, reason, expires, guard, caveat }
    }

    /// What somebody asked for.
    pub(crate) fn plan(&self, change: &Change, now: SystemTime) -> Result<Plan, Error> {
        let subject = &self.subject;
        change.check().map_err(|error| self.error(error.kind(), error))?;
        if let Some(expected) = change.revision.filter(|expected| *expected != self.revision()) {
            let problem = format!(
                "the revision is {} by now, not {expected}; look at what changed, and try again",
                self.revision()
            );
            return Err(self.error(ErrorKind::Conflict, problem));
        }
        let (mut layers, expires) = (self.layers.clone(), change.life.map(|life| now + life));
        let mut caveat = None;
        match change.action {
            Action::Edit => self.edit(&mut layers, &change.edits, expires)?,
            Action::Rollback(to) => {
                let record = self.record_before(to)?;
                layers.restore(&self.values_of(record), expires);
                caveat = (record.expires.is_some() && expires.is_none()).then(|| {
                    format!("revision {} was temporary, but this rollback lasts", record.revision)
                });
            }
            Action::Pause(_) => {}
        }
        let mut plan = self.draft(layers, change.trigger, change.reason.clone());
        self.check(&plan, |key| plan.values.get(&key) != self.values.get(&key))?;
        if let Action::Pause(pause) = change.action {
            plan.differences.extend(self.pausing(subject, pause)?);
            plan.pause = Some(pause);
        }
        let guard = change.guard.filter(|_| !plan.differences.is_empty());
        Ok(Plan { author: change.author.clone(), expires, guard, caveat, ..plan })
    }

    /// What a config asks for.
    pub(crate) fn plan_config(&self, config: &Config, source: &str) -> Result<Plan, Error> {
        let mut layers = self.layers.clone();
        layers.follow(config, self.subject.name());
        let plan = self.draft(layers, Trigger::Config, None);
        self.check(&plan, |_| true).map_err(|error| {
            let overridden: Vec<_> = plan.layers.overrides.iter().map(|o| o.key.name()).collect();
            let fleets: Vec<_> = plan.layers.fleet.keys().map(|key| key.name()).collect();
            let above = [("overridden live", overridden), ("set by the fleet", fleets)];
            let above = above.iter().filter(|(_, keys)| !keys.is_empty());
            let notes = above.map(|(how, keys)| format!(" ({how}: {})", keys.join(", ")));
            Error::new(error.kind(), error.to_string() + &notes.collect::<String>())
        })?;
        Ok(Plan { author: Some(source.to_owned()), ..plan })
    }

    /// Takes over what code has changed behind the registry's back. No bounds can undo that.
    pub(crate) fn plan_drift(&self) -> Option<Plan> {
        let live = Some(self.subject.values()).filter(|live| *live != self.values)?;
        let mut layers = self.layers.clone();
        layers.restore(&live, None);
        for over in &mut layers.overrides {
            over.is_from_code |= !self.layers.overrides.contains(over);
        }
        Some(self.draft(layers, Trigger::Code, Some("`reconfigure` was called directly".into())))
    }

    pub(crate) fn plan_expiry(&self, now: SystemTime) -> Option<Plan> {
        self.layers.expiries().find(|end| *end <= now)?;
        Some(self.fall_back(self.layers.at(now).overrides, Trigger::Expiry, None))
    }

    /// Goes back to earlier overrides, or to none if those no longer fit the config.
    pub(super) fn fall_back(
        &self,
        overrides: Vec<Override>,
        trigger: Trigger,
        reason: Option<String>,
    ) -> Plan {
        let mut layers = self.layers.clone();
        layers.overrides = overrides;
        self.return_to(layers, trigger, reason)
    }

    /// [`fall_back`](Self::fall_back) to layers that may differ in more than their overrides.
    pub(super) fn return_to(
        &self,
        mut layers: Layers,
        trigger: Trigger,
        reason: Option<String>,
    ) -> Plan {
        layers.drop_outdated();
        let plan = self.draft(layers.clone(), trigger, reason);
        match self.check(&plan, |key| plan.values.get(&key) != self.values.get(&key)) {
            Ok(()) => plan,
            Err(error) => {
                layers.overrides.clear();
                self.draft(layers, trigger, Some(format!("all overrides ended: {error}")))
            }
        }
    }

    /// The bounds of the keys that `is_new` picks; then a dry run, of now and of after each expiry.
    pub(super) fn check(&self, plan: &Plan, is_new: impl Fn(Key) -> bool) -> Result<(), Error> {
        let new_values = plan.values.iter().filter(|(key, _)| is_new(**key));
        if let Some(problem) = config::out_of_bounds(&plan.layers.section.bounds, new_values) {
            return Err(self.error(ErrorKind::OutOfBounds, problem));
        }
        self.subject.check(&plan.values)?;
        plan.layers.expiries().try_for_each(|end| {
            self.subject.check(&plan.layers.at(end).resolve()).map_err(|error| {
                let message = format!("this would break when an override expires: {error}");
                Error::new(error.kind(), message)
            })
        })
    }

    fn edit(
        &self,
        layers: &mut Layers,
        edits: &[(String, Option<String>)],
        expires: Option<SystemTime>,
    ) -> Result<(), Error> {
        let edits = read_edits(self.subject.resource(), edits);
        let mut values = Values::new();
        for (key, value) in edits.map_err(|problem| self.error(ErrorKind::Invalid, problem))? {
            match value {
                Some(value) => values.extend([(key, value)]),
                None => layers.unset(key),
            }
        }
        layers.set(&values, expires);
        Ok(())
    }

    /// Revision `to`, or else the last one whose settings differ from those in force.
    fn record_before(&self, to: Option<u64>) -> Result<&Revision, Error> {
        let mut records = self.records.iter().rev();
        let now = super::settings_of(&self.values);
        let (record, missing) = match to {
            Some(to) => (
                records.find(|record| record.revision == to),
                format!("revision {to} is not in the history"),
            ),
            None => (
                records.find(|record| record.settings != now),
                "the settings have never changed, so there is nothing to roll back to".into(),
            ),
        };
        let record = record.ok_or_else(|| self.error(ErrorKind::NotFound, missing))?;
        // Whoever is a moment slower than the guard must not bring the harm back.
        if to.is_none() && record.guard.as_ref().is_some_and(|g| g.verdict == Verdict::Reverted) {
            let problem = format!(
                "its guard has already reverted revision {}; name the revision to go back to",
                record.revision
            );
            return Err(self.error(ErrorKind::Conflict, problem));
        }
        Ok(record)
    }

    /// A key that the record lacks, because it is from an older release, keeps its value.
    pub(super) fn values_of(&self, record: &Revision) -> Values {
        let stored = |key: Key| key.parse(&as_typed(record.settings.get(key.name())?)).ok();
        self.values.iter().map(|(key, value)| (*key, stored(*key).unwrap_or(*value))).collect()
    }

    fn pausing(&self, subject: &Subject, pause: bool) -> Result<Option<Difference>, Error> {
        let refuse = |problem| Err(self.error(ErrorKind::Invalid, problem));
        let Some(pool) = subject.pool() else {
            return refuse("only a pool can be paused; set concurrency to 0 instead");
        };
        let now = pool.snapshot();
        if now.state != millpond::State::Running {
            return refuse("it is shut down");
        }
        let (old, new) = (now.paused.into(), pause.into());
        Ok((old != new).then(|| Difference { key: "paused".into(), old, new }))
    }

    pub(super) fn error(&self, kind: ErrorKind, problem: impl std::fmt::Display) -> Error {
        Error::new(kind, format!("{}: {problem}", self.subject.title()))
    }
}
