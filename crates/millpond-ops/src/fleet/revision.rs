//! The log of revisions, whose last entry is the fleet's state.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::settings::{Proposal, Settings};

/// All that a fleet set at one time, and who made it so.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FleetRevision {
    /// It counts from 1. Revision 0 sets nothing, and is not stored.
    pub revision: u64,
    /// By the database's clock.
    #[serde(with = "crate::time")]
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
}

/// What made a [`FleetRevision`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
}

impl fmt::Display for FleetAction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A change that only the canaries have.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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

impl FleetRevision {
    pub fn zero() -> Self {
        Self {
            revision: 0,
            time: SystemTime::UNIX_EPOCH,
            action: FleetAction::Set,
            author: None,
            reason: None,
            changes: Vec::new(),
            settings: Settings::new(),
            budgets: BTreeMap::new(),
            rollout: None,
        }
    }

    /// The revision after this one, so far with the same state.
    pub fn next(&self, action: FleetAction) -> Self {
        let (revision, time) = (self.revision + 1, SystemTime::now());
        let (author, reason, changes) = (None, None, Vec::new());
        Self { revision, time, action, author, reason, changes, ..self.clone() }
    }

    /// Ends the rollout with `Promote` or `Rollback`.
    pub fn end_rollout(&self, action: FleetAction) -> Option<Self> {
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

    pub fn proposal(&self, settings: &Settings) -> Proposal {
        let (author, reason) = (self.author.clone(), self.reason.clone());
        Proposal { revision: self.revision, settings: settings.clone(), author, reason }
    }
}

/// `orders: max_threads 8 → 16`, for each key that differs.
pub fn differences(old: &Settings, new: &Settings) -> Vec<String> {
    let keys = old.iter().chain(new).flat_map(|(name, keys)| keys.keys().map(move |k| (name, k)));
    let differing = BTreeSet::from_iter(keys).into_iter().filter_map(|(name, key)| {
        let [old, new] = [old, new].map(|all| all.get(name).and_then(|keys| keys.get(key)));
        (old != new).then(|| difference(name, key, old, new))
    });
    differing.collect()
}

pub fn difference<T: ToString>(name: &str, key: &str, old: Option<&T>, new: Option<&T>) -> String {
    let [old, new] = [old, new].map(|value| value.map_or("(config)".into(), T::to_string));
    format!("{name}: {key} {old} → {new}")
}
