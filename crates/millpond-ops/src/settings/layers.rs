//! Where each setting comes from, and which source wins.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::request::read_values;
use super::revision::{Expiry, differences};
use crate::config::{self, Config, Key, Policy, Resource, Rule, Section, Tunings, Value, Values};

/// A source of settings. Each wins over those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Layer {
    /// Millpond's own default.
    BuiltIn,
    /// The config's `[defaults]`.
    Defaults,
    /// What the program chose when it built the pool.
    Code,
    /// The pool's own section of the config.
    Config,
    /// The fleet's settings, for a program that has joined one.
    Fleet,
    /// A live change.
    Override,
}

impl fmt::Display for Layer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Why a setting has its value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Origin {
    /// The source that wins.
    pub layer: Layer,
    /// When an override ends.
    #[serde(default, with = "crate::time::optional")]
    #[cfg_attr(test, ts(type = "string | null"))]
    pub expires: Option<SystemTime>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Override {
    pub(super) key: Key,
    pub(super) value: Value,
    pub(super) expires: Option<SystemTime>,
    /// What the config said for this key at the time. Once that changes, the override is over.
    pub(super) config: Option<Value>,
    /// Code called `reconfigure`. It is for the code to do that again after a restart.
    pub(super) is_from_code: bool,
}

impl Override {
    pub(super) fn has_expired(&self, now: SystemTime) -> bool {
        self.expires.is_some_and(|end| end <= now)
    }
}

/// What the layers that change live say of one key.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct LiveValues {
    fleet: Option<Value>,
    overrides: Vec<Override>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Layers {
    resource: Resource,
    defaults: Values,
    alert_defaults: Tunings,
    code: Values,
    pub(crate) section: Section,
    pub(super) fleet: Values,
    /// Later ones win, so an override that expires uncovers the one before it.
    pub(super) overrides: Vec<Override>,
}

impl Layers {
    pub(crate) fn new(resource: Resource, code: Values) -> Self {
        let section = Section { resource, ..Section::default() };
        let (defaults, alert_defaults) = (Values::new(), Tunings::new());
        Self {
            resource,
            defaults,
            alert_defaults,
            code,
            section,
            fleet: Values::new(),
            overrides: Vec::new(),
        }
    }

    /// These layers with another of the fleet's, or what is wrong with its text.
    pub(crate) fn with_fleet(&self, typed: &BTreeMap<String, String>) -> Result<Self, String> {
        Ok(Self { fleet: read_values(self.resource, typed)?, ..self.clone() })
    }

    /// The keys whose values from the config or the code differ from the fleet's, each with that
    /// value and its source.
    #[cfg(feature = "fleet")]
    pub(crate) fn hidden_by_fleet(&self) -> Vec<(&'static str, String, Layer)> {
        let is_hidden = |(key, own): &(Key, Value)| self.fleet.get(key).is_some_and(|it| it != own);
        let hidden = self.given().into_iter().filter(is_hidden).map(|(key, own)| {
            let layer = if self.configured(key).is_some() { Layer::Config } else { Layer::Code };
            (key.name(), own.shown(), layer)
        });
        hidden.collect()
    }

    /// Takes in a config, which ends the overrides of the keys that it changes.
    pub(crate) fn follow(&mut self, config: &Config, name: &str) {
        if self.resource == Resource::Pool {
            self.defaults = config.defaults.clone();
            self.alert_defaults = config.alerts.clone();
        }
        let blank = || Section { resource: self.resource, ..Section::default() };
        self.section = config.sections.get(name).cloned().unwrap_or_else(blank);
        self.drop_outdated();
    }

    pub(crate) fn policy(&self, rule: Rule) -> Policy {
        Policy::of(rule, &self.alert_defaults, &self.section)
    }

    pub(super) fn drop_outdated(&mut self) {
        let mut overrides = std::mem::take(&mut self.overrides);
        overrides.retain(|over| over.config == self.configured(over.key));
        self.overrides = overrides;
    }

    fn configured(&self, key: Key) -> Option<Value> {
        let default = || self.defaults.get(&key).filter(|_| !self.code.contains_key(&key));
        self.section.values.get(&key).or_else(default).copied()
    }

    /// What the config and the code set.
    pub(crate) fn given(&self) -> Values {
        let mut given = self.defaults.clone();
        given.extend(self.code.iter().chain(&self.section.values));
        given
    }

    /// The value of every key.
    pub(crate) fn resolve(&self) -> Values {
        let mut given = self.given();
        given.extend(&self.fleet);
        given.extend(self.overrides.iter().map(|over| (over.key, over.value)));
        config::complete(self.resource, &given)
    }

    pub(crate) fn origins(&self) -> BTreeMap<String, Origin> {
        let below = [
            (Layer::Fleet, &self.fleet),
            (Layer::Config, &self.section.values),
            (Layer::Code, &self.code),
            (Layer::Defaults, &self.defaults),
        ];
        let origin = |key: Key| match self.overrides.iter().rfind(|over| over.key == key) {
            Some(over) => Origin { layer: Layer::Override, expires: over.expires },
            None => {
                let found = below.iter().find(|(_, values)| values.contains_key(&key));
                Origin { layer: found.map_or(Layer::BuiltIn, |(layer, _)| *layer), expires: None }
            }
        };
        self.resolve().into_keys().map(|key| (key.name().to_owned(), origin(key))).collect()
    }

    /// Overrides these keys. A lasting override that the layers below agree with is left out.
    pub(super) fn set(&mut self, values: &Values, expires: Option<SystemTime>) {
        for (&key, &value) in values {
            let outlasts = |over: &Override| match (over.expires, expires) {
                (_, None) => false,
                (None, Some(_)) => true,
                (Some(old), Some(new)) => old > new,
            };
            self.overrides.retain(|over| over.key != key || outlasts(over));
            let config = self.configured(key);
            self.overrides.push(Override { key, value, expires, config, is_from_code: false });
        }
        let wanted = self.resolve();
        for key in values.keys().filter(|_| expires.is_none()) {
            let mut without = self.clone();
            without.unset(*key);
            if without.resolve() == wanted {
                *self = without;
            }
        }
    }

    /// Makes every key as in `wanted`, with as few overrides as that takes.
    pub(super) fn restore(&mut self, wanted: &Values, expires: Option<SystemTime>) {
        let mut edits = Values::new();
        // Setting one thread count can move the default of the other, so it may take two turns.
        for _ in 0..2 {
            let now = self.resolve();
            edits.extend(wanted.iter().filter(|(key, value)| now.get(key) != Some(value)));
            self.set(&edits, expires);
        }
    }

    pub(super) fn unset(&mut self, key: Key) {
        self.overrides.retain(|over| over.key != key);
    }

    /// The keys on which `later` says something else live, with what these layers say.
    pub(super) fn replaced_in(&self, later: &Self) -> BTreeMap<Key, LiveValues> {
        let keys = self.resolve().into_keys().map(|key| (key, self.live(key)));
        keys.filter(|(key, before)| *before != later.live(*key)).collect()
    }

    fn live(&self, key: Key) -> LiveValues {
        let overrides = self.overrides.iter().filter(|over| over.key == key).cloned().collect();
        LiveValues { fleet: self.fleet.get(&key).copied(), overrides }
    }

    pub(super) fn put_back(&mut self, key: Key, LiveValues { fleet, overrides }: &LiveValues) {
        self.unset(key);
        self.overrides.extend(overrides.iter().cloned());
        self.fleet.remove(&key);
        self.fleet.extend(fleet.map(|value| (key, value)));
    }

    pub(super) fn expiries(&self) -> impl Iterator<Item = SystemTime> {
        self.overrides.iter().filter_map(|over| over.expires)
    }

    /// What changes as the temporary overrides end, earliest first.
    pub(super) fn coming_expiries(&self) -> Vec<Expiry> {
        let (mut before, mut coming) = (self.resolve(), Vec::new());
        for time in BTreeSet::from_iter(self.expiries()) {
            let after = self.at(time).resolve();
            if after != before {
                coming.push(Expiry { time, differences: differences(&before, &after) });
            }
            before = after;
        }
        coming
    }

    /// These layers as they are at `time`.
    pub(super) fn at(&self, time: SystemTime) -> Self {
        let mut later = self.clone();
        later.overrides.retain(|over| !over.has_expired(time));
        later
    }
}
