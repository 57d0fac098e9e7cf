//! What an adaptive pool or limiter has chosen, and why.

use std::fmt;
use std::time::SystemTime;

use millpond::{Move, Tuning};
use serde::{Deserialize, Serialize};

/// An adaptive limit, as in [`millpond::Tuning`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct TuningStatus {
    /// How many tasks may run, or permits may be out, now.
    pub limit: usize,
    /// How much of that makes up for work that is stuck.
    pub stuck: usize,
    /// Whether it is being held still, as by a pause or a guard.
    pub held: bool,
    /// What is known of a higher limit, such as "19 threads gave 1% more than 15".
    pub evidence: Option<String>,
    /// How long ago that was found.
    pub evidence_age_seconds: Option<f64>,
    /// The last 16 moves, oldest first.
    pub moves: Vec<LimitMove>,
}

impl TuningStatus {
    pub(crate) fn of(tuning: Tuning) -> Self {
        let refusal =
            tuning.overloaded_at.map(|at| format!("its dependency answered \"too many\" at {at}"));
        let experiment = tuning.experiment.filter(|_| refusal.is_none());
        Self {
            limit: tuning.limit,
            stuck: tuning.stuck,
            held: tuning.is_held,
            evidence: refusal.or(experiment.map(|it| it.to_string())),
            evidence_age_seconds: experiment.map(|it| it.age.as_secs_f64()),
            moves: tuning.moves.into_iter().map(LimitMove::of).collect(),
        }
    }
}

/// A settled move of an adaptive limit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct LimitMove {
    /// When it settled.
    #[serde(with = "crate::time")]
    #[cfg_attr(test, ts(type = "string"))]
    pub time: SystemTime,
    /// The limit before.
    pub from: usize,
    /// The limit after.
    pub to: usize,
    /// Why, in words.
    pub evidence: String,
}

impl LimitMove {
    pub(crate) fn of(Move { time, from, to, evidence, .. }: Move) -> Self {
        Self { time, from, to, evidence }
    }
}

/// `limit 20 → 15: 19 threads gave 1% more than 15`.
impl fmt::Display for LimitMove {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "limit {} → {}: {}", self.from, self.to, self.evidence)
    }
}
