//! What instances say of themselves. It is stored, so fields are only added.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::digest::Digest;
use crate::{Resource, Verdict};

/// How long a silent instance stays listed. It outlasts the longest guard, which asks after it.
pub const REMEMBERED: Duration = Duration::from_secs(20 * 60);

/// One instance's state.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    pub(super) name: String,
    /// The name of its executable.
    pub(super) program: Option<String>,
    pub(super) labels: BTreeMap<String, String>,
    pub(super) revision: u64,
    pub(super) refusal: Option<String>,
    pub(super) warnings: Vec<String>,
    pub(super) pools: BTreeMap<String, PoolReport>,
}

impl Report {
    /// Reads a stored one. If that is from a version that this one cannot follow, the instance is
    /// still listed, with a warning.
    pub fn from_json(json: &str) -> Self {
        #[derive(Deserialize)]
        struct Named {
            name: String,
        }

        serde_json::from_str(json).unwrap_or_else(|error| Self {
            name: serde_json::from_str(json).map(|Named { name }| name).unwrap_or_default(),
            warnings: vec![format!("this version of Millpond cannot read its report: {error}")],
            ..Self::default()
        })
    }
}

/// One pool or limiter. Values are as they would be typed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct PoolReport {
    pub(super) resource: Resource,
    /// Every setting in force.
    pub(super) settings: BTreeMap<String, String>,
    /// What the config and the code set. The first release did not say.
    pub(super) given: Option<BTreeMap<String, String>>,
    pub(super) bounds: BTreeMap<String, [String; 2]>,
    pub(super) serial: bool,
    /// The size of a work-stealing pool.
    pub(super) fixed_threads: Option<usize>,
    /// The keys that a live change on this instance decides.
    pub(super) overridden: Vec<String>,
    /// The last ten seconds.
    pub(super) recent: Digest,
}

impl PoolReport {
    /// What it would have without the fleet, as nearly as its report says.
    pub(super) fn own_settings(&self) -> &BTreeMap<String, String> {
        self.given.as_ref().unwrap_or(&self.settings)
    }
}

/// How one instance, canary or not, did over a rollout's guard.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    /// The revision that began the rollout.
    pub(super) revision: u64,
    /// A canary's own. A refusal is `Reverted`.
    pub(super) verdict: Verdict,
    pub(super) findings: Vec<String>,
    pub(super) before: Digest,
    pub(super) after: Digest,
}

/// One process on the roster.
#[derive(Clone, Debug)]
pub struct RosterEntry {
    /// It is new with each start.
    pub id: String,
    /// Its lease has not ended.
    pub is_live: bool,
    /// Since it last reported.
    pub silent_seconds: f64,
    /// What it said then.
    pub report: Report,
    /// Its part in the latest rollout that it saw to the end.
    pub outcome: Option<Outcome>,
}
