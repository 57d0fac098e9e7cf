//! What instances say of themselves. It is stored, so fields are only added.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Digest, PoolReport};
use crate::Verdict;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub revision: u64,
    pub refusal: Option<String>,
    pub pools: BTreeMap<String, PoolReport>,
}

/// How one instance, canary or not, did over a rollout's guard.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    /// The revision that began the rollout.
    pub revision: u64,
    /// A canary's own. A refusal is `Reverted`.
    pub verdict: Verdict,
    pub findings: Vec<String>,
    pub before: Digest,
    pub after: Digest,
}

#[derive(Debug)]
pub struct Entry {
    pub id: String,
    pub is_live: bool,
    pub silent_seconds: f64,
    pub report: Report,
    pub outcome: Option<Outcome>,
}
