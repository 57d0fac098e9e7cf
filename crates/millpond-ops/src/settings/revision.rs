//! What is remembered of a change.

use std::collections::BTreeMap;
use std::fmt;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::config::{Key, Values};
use crate::guard::GuardReport;

/// One revision of a pool or limiter: who, when, why, old and new.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Revision {
    /// The pool or limiter.
    pub name: String,
    /// Each name counts its own, from 1.
    pub revision: u64,
    /// When it was applied.
    #[serde(with = "crate::time")]
    #[cfg_attr(test, ts(type = "string"))]
    pub time: SystemTime,
    /// What brought it about.
    pub trigger: Trigger,
    /// Who asked, by their own word.
    pub author: Option<String>,
    /// Why.
    pub reason: Option<String>,
    /// What changed.
    pub differences: Vec<Difference>,
    /// Every setting afterwards, keyed as in the config file.
    #[cfg_attr(test, ts(type = "Record<string, Value>"))]
    pub settings: BTreeMap<String, Json>,
    /// When its overrides end.
    #[serde(default, with = "crate::time::optional")]
    #[cfg_attr(test, ts(type = "string | null"))]
    pub expires: Option<SystemTime>,
    /// Its guard, if it had one.
    pub guard: Option<GuardReport>,
    /// For a rollback that brings back a change which had been undone, that change's revision.
    #[serde(default)]
    pub redoes: Option<u64>,
    /// What was then due to change by itself, earliest first. The first release did not record it.
    #[serde(default)]
    pub(crate) expiries: Option<Vec<Expiry>>,
}

impl Revision {
    /// Whether it took a change back, as a revert does, or a rollback that is not a redo.
    pub(super) fn is_undo(&self) -> bool {
        matches!(self.trigger, Trigger::Guard | Trigger::Rollback) && self.redoes.is_none()
    }

    pub(super) fn change_of(&self, key: &str) -> Option<&Difference> {
        self.differences.iter().find(|difference| difference.key == key)
    }
}

/// What changes when temporary overrides end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(crate) struct Expiry {
    #[serde(with = "crate::time")]
    #[cfg_attr(test, ts(type = "string"))]
    pub(super) time: SystemTime,
    pub(super) differences: Vec<Difference>,
}

/// What brought a revision about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Trigger {
    /// The pool or limiter joined the registry.
    Start,
    /// The config changed.
    Config,
    /// The fleet's settings changed.
    Fleet,
    /// Somebody set or unset an override.
    Set,
    /// Somebody rolled back.
    Rollback,
    /// An override expired.
    Expiry,
    /// A guard reverted a change.
    Guard,
    /// Code called `reconfigure` directly, and the registry noticed.
    Code,
    /// Somebody paused the pool.
    Pause,
    /// Somebody resumed it.
    Resume,
}

impl fmt::Display for Trigger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One setting, before and after. It displays as `max_threads 16 → 32`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Difference {
    /// The key, as in the config file, or `paused`.
    pub key: String,
    /// Its value before.
    #[cfg_attr(test, ts(type = "Value"))]
    pub old: Json,
    /// Its value after.
    #[cfg_attr(test, ts(type = "Value"))]
    pub new: Json,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { key, old, new } = self;
        write!(f, "{key} {} → {}", show_setting(key, old), show_setting(key, new))
    }
}

/// The answer to a [`Change`](crate::Change) that was not refused.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Receipt {
    /// The pool or limiter.
    pub name: String,
    /// False after a dry run, or if there was nothing to change.
    pub applied: bool,
    /// The revision now in force.
    pub revision: u64,
    /// What changed, or would.
    pub differences: Vec<Difference>,
    /// When its overrides end.
    #[serde(default, with = "crate::time::optional")]
    #[cfg_attr(test, ts(type = "string | null"))]
    pub expires: Option<SystemTime>,
    /// The guard that now watches it.
    pub guard: Option<GuardReport>,
    /// For a rollback that brings back a change which had been undone, that change's revision.
    #[serde(default)]
    pub redoes: Option<u64>,
    /// What is allowed but looks wrong.
    pub warnings: Vec<String>,
}

/// A value as it would be typed.
pub(super) fn as_typed(value: &Json) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// A setting's JSON value as people write it: `100/min` and `64MiB`, which JSON has as numbers.
pub fn show_setting(key: &str, value: &Json) -> String {
    let typed = as_typed(value);
    let with_unit = [Key::Rate, Key::QueueBytes].into_iter().find(|it| it.name() == key);
    with_unit.and_then(|key| key.parse_bound(&typed).ok()).map_or(typed, |value| value.shown())
}

pub(crate) fn settings_of(values: &Values) -> BTreeMap<String, Json> {
    values.iter().map(|(key, value)| (key.name().to_owned(), value.to_json())).collect()
}

pub(super) fn differences(old: &Values, new: &Values) -> Vec<Difference> {
    let changed = new.iter().filter_map(|(key, new)| {
        let old = old.get(key).filter(|old| *old != new)?;
        Some(Difference { key: key.name().to_owned(), old: old.to_json(), new: new.to_json() })
    });
    changed.collect()
}
