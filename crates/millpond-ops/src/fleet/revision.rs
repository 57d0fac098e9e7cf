//! The log of revisions, whose last entry is the fleet's state.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::membership::{FleetSettings, Proposal};
use crate::settings::show_setting;

/// Stands for a limiter's budget among its keys.
pub(super) const BUDGET_KEY: &str = "budget";

/// By pool or limiter and then by key, the different values that instances had.
type OwnValues = BTreeMap<String, BTreeMap<String, BTreeSet<String>>>;

/// All that a fleet set at one time, and who made it so.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct FleetRevision {
    /// It counts from 1. Revision 0 sets nothing, and is not stored.
    pub revision: u64,
    /// By the database's clock.
    #[serde(with = "crate::time")]
    #[cfg_attr(test, ts(type = "string"))]
    pub time: SystemTime,
    /// What made it.
    pub action: FleetAction,
    /// Who asked. The end of a rollout that nobody asked for has none.
    pub author: Option<String>,
    /// Why.
    pub reason: Option<String>,
    /// What it changed, in words.
    pub changes: Vec<String>,
    /// For every instance, by pool or limiter and then by key, each as it would be typed.
    pub settings: BTreeMap<String, BTreeMap<String, String>>,
    /// The budgets that were set live, and so win over the config.
    pub budgets: BTreeMap<String, u32>,
    /// The rollout in progress.
    pub rollout: Option<Rollout>,
    /// What the configs said of each key when the fleet set it, by which a later edit is known.
    #[serde(default)]
    configured: Option<OwnValues>,
}

/// What made a [`FleetRevision`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FleetAction {
    /// Settings changed everywhere at once.
    Set,
    /// A rollout began.
    Canary,
    /// A rollout went to every instance.
    Promote,
    /// A rollout was given up, or earlier settings came back.
    Rollback,
    /// A budget changed.
    Budget,
    /// Something that only a later version of Millpond has a name for.
    #[serde(other)]
    Other,
}

impl fmt::Display for FleetAction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A change that only the canaries have.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Rollout {
    /// The revision that began it.
    pub revision: u64,
    /// The pool or limiter that it changes.
    pub name: String,
    /// What it changes, in words.
    pub changes: Vec<String>,
    /// All that the fleet sets on the canaries.
    pub settings: BTreeMap<String, BTreeMap<String, String>>,
    /// The name of each, by its id.
    pub canaries: BTreeMap<String, String>,
    /// How long they are watched.
    pub guard_seconds: f64,
    /// It is promoted only by hand.
    pub hold: bool,
}

impl Rollout {
    pub(super) fn guard(&self) -> Duration {
        Duration::try_from_secs_f64(self.guard_seconds).unwrap_or_default()
    }
}

impl FleetRevision {
    pub(super) fn zero() -> Self {
        Self {
            revision: 0,
            time: SystemTime::UNIX_EPOCH,
            action: FleetAction::Set,
            author: None,
            reason: None,
            changes: Vec::new(),
            settings: FleetSettings::new(),
            budgets: BTreeMap::new(),
            rollout: None,
            configured: None,
        }
    }

    /// The revision after this one, so far with the same state.
    pub(super) fn next(&self, action: FleetAction) -> Self {
        Self {
            revision: self.revision + 1,
            time: SystemTime::now(),
            action,
            author: None,
            reason: None,
            changes: Vec::new(),
            ..self.clone()
        }
    }

    /// Takes the settings and budgets of an earlier revision.
    pub(super) fn restore(&mut self, earlier: Self) {
        self.settings = earlier.settings;
        self.budgets = earlier.budgets;
        self.configured = earlier.configured;
    }

    /// Notes what the instances' own configs say of a key that this revision sets.
    pub(super) fn note_given(&mut self, name: &str, key: &str, values: BTreeSet<String>) {
        let keys = self.configured.get_or_insert_default().entry(name.to_owned()).or_default();
        keys.insert(key.to_owned(), values);
    }

    /// Whether some instance's config said `value` when the fleet set the key.
    pub(super) fn was_given(&self, name: &str, key: &str, value: &str) -> bool {
        let values = self.configured.as_ref().and_then(|all| all.get(name)?.get(key));
        values.is_some_and(|values| values.contains(value))
    }

    /// Ends the rollout with `Promote` or `Rollback`.
    pub(super) fn end_rollout(&self, action: FleetAction) -> Option<Self> {
        let mut next = self.next(action);
        let Rollout { settings, .. } = next.rollout.take()?;
        if action == FleetAction::Promote {
            next.changes = differences(&self.settings, &settings);
            next.settings = settings;
        } else {
            next.changes = differences(&settings, &self.settings);
        }
        Some(next)
    }

    pub(super) fn proposal(&self, settings: &FleetSettings) -> Proposal {
        let (author, reason) = (self.author.clone(), self.reason.clone());
        Proposal { revision: self.revision, settings: settings.clone(), author, reason }
    }
}

/// `orders: max_threads 8 → 16`, for each key that differs.
pub(super) fn differences(old: &FleetSettings, new: &FleetSettings) -> Vec<String> {
    let keys = old.iter().chain(new).flat_map(|(name, keys)| keys.keys().map(move |k| (name, k)));
    let differing = BTreeSet::from_iter(keys).into_iter().filter_map(|(name, key)| {
        let [old, new] = [old, new].map(|all| all.get(name).and_then(|keys| keys.get(key)));
        (old != new).then(|| difference(name, key, old, new))
    });
    differing.collect()
}

pub(super) fn difference<T: ToString>(
    name: &str,
    key: &str,
    old: Option<&T>,
    new: Option<&T>,
) -> String {
    let shown = |value: &T| show_setting(key, &value.to_string().into());
    let [old, new] = [old, new].map(|value| value.map_or("(config)".into(), shown));
    format!("{name}: {key} {old} → {new}")
}
