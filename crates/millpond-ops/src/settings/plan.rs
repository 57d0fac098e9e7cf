//! Turns a request into settings that are known to be allowed.

use std::collections::BTreeMap;
use std::slice;
use std::time::{Duration, SystemTime};

use serde_json::Value as Json;

use super::layers::Override;
use super::request::{Action, read_edits};
use super::revision::{as_typed, differences};
use super::rollback::Rollback;
use super::{Change, Difference, Layers, SettingsHistory, Subject, Trigger};
use crate::config::{self, Config, Key, Value, Values};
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
    /// The revision that a rollback brings back, after it had been undone.
    pub(crate) redoes: Option<u64>,
    /// What the asker may not expect.
    caveats: Vec<String>,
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
        self.caveats.iter().cloned().chain(lint).collect()
    }
}

impl SettingsHistory {
    /// A plan that is not checked yet.
    pub(super) fn draft(&self, layers: Layers, trigger: Trigger, reason: Option<String>) -> Plan {
        let values = layers.resolve();
        let differences = differences(&self.values, &values);
        Plan {
            layers,
            values,
            pause: None,
            differences,
            trigger,
            author: None,
            reason,
            expires: None,
            guard: None,
            redoes: None,
            caveats: Vec::new(),
        }
    }

    /// What somebody asked for.
    pub(crate) fn plan(&self, change: &Change, now: SystemTime) -> Result<Plan, Error> {
        let subject = &self.subject;
        change.check().map_err(|error| error.about(&subject.title()))?;
        if let Some(expected) = change.revision.filter(|expected| *expected != self.revision()) {
            let problem = format!(
                "the revision is {} by now, not {expected}; look at what changed, and try again",
                self.revision()
            );
            return Err(self.error(ErrorKind::Conflict, problem));
        }
        let expires = change.life.map(|life| now + life);
        let draft = |layers| self.draft(layers, change.trigger, change.reason.clone());
        let mut plan = match change.action {
            Action::Edit => {
                let layers = self.edited(&change.edits, expires)?;
                let caveats = Vec::from_iter(expires.and_then(|end| idle_end(&layers, end)));
                Plan { expires, caveats, ..draft(layers) }
            }
            Action::Rollback(to) => {
                let Rollback { layers, expires, redoes, caveats } =
                    self.rollback(to, expires, now)?;
                Plan { expires, redoes, caveats, ..draft(layers) }
            }
            Action::Pause(_) => draft(self.layers.clone()),
        };
        self.check(&plan, |key| plan.values.get(&key) != self.values.get(&key))?;
        if let Action::Pause(pause) = change.action {
            plan.differences.extend(self.pausing(subject, pause)?);
            plan.pause = Some(pause);
        }
        let guard = change.guard.filter(|_| !plan.differences.is_empty());
        Ok(Plan { author: change.author.clone(), guard, ..plan })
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
        let outside = Vec::from_iter(outside_bounds(&plan.layers, new_values));
        if let Some((_, first)) = outside.first() {
            return Err(self.error(ErrorKind::OutOfBounds, first).with_fields(outside));
        }
        self.subject.check(&plan.values)?;
        plan.layers.expiries().try_for_each(|end| {
            self.subject.check(&plan.layers.at(end).resolve()).map_err(|error| {
                let message = format!("this would break when an override expires: {error}");
                Error::new(error.kind(), message)
            })
        })
    }

    /// The layers after `edits`. The error names every edit that is wrong, and not only the first.
    fn edited(
        &self,
        edits: &[(String, Option<String>)],
        expires: Option<SystemTime>,
    ) -> Result<Layers, Error> {
        let read = read_edits(self.subject.resource(), edits).map_err(|problem| {
            let wrong = edits.iter().filter_map(|it| Some((it.0.clone(), self.problem_with(it)?)));
            self.error(ErrorKind::Invalid, problem).with_fields(wrong)
        })?;
        let (mut layers, mut values) = (self.layers.clone(), Values::new());
        for (key, value) in read {
            match value {
                Some(value) => values.extend([(key, value)]),
                None => layers.unset(key),
            }
        }
        layers.set(&values, expires);
        Ok(layers)
    }

    /// What is wrong with one edit, whatever the others are.
    fn problem_with(&self, edit: &(String, Option<String>)) -> Option<String> {
        let read = match read_edits(self.subject.resource(), slice::from_ref(edit)) {
            Ok(read) => read,
            Err(problem) => return Some(problem),
        };
        let values = read.iter().filter_map(|(key, value)| Some((key, value.as_ref()?)));
        let new_values = values.filter(|(key, value)| self.values.get(key) != Some(value));
        config::out_of_bounds(&self.layers.section.bounds, new_values)
    }

    /// A key whose stored value cannot be read, because a later release wrote it, keeps its own.
    pub(super) fn values_of(&self, settings: &BTreeMap<String, Json>) -> Values {
        let stored = |key: Key| key.parse(&as_typed(settings.get(key.name())?)).ok();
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

/// The name of each key whose value is outside its bounds, with what to say of it.
fn outside_bounds<'a>(
    layers: &Layers,
    values: impl Iterator<Item = (&'a Key, &'a Value)>,
) -> impl Iterator<Item = (String, String)> {
    values.filter_map(|(key, value)| {
        let problem = config::out_of_bounds(&layers.section.bounds, [(key, value)])?;
        Some((key.name().to_owned(), problem))
    })
}

/// A warning if no value changes at `end`, as when somebody tries to bring an end forward.
fn idle_end(layers: &Layers, end: SystemTime) -> Option<String> {
    let warning = "nothing will change when this ends, as the same values are set for longer; \
                   to end an override sooner, unset it first";
    layers.coming_expiries().iter().all(|expiry| expiry.time != end).then(|| warning.to_owned())
}
