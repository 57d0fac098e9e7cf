//! How each pool and limiter is doing, in one word, and which is worst. The command and the console
//! only display this.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Alert, Cause, Diagnosis, Resource, Rule, Severity, Status};

/// A diagnosis, with the verdict that it comes to beside the pool's state and alerts.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Assessment {
    /// Its fields are at the top level of the JSON.
    #[serde(flatten)]
    pub diagnosis: Diagnosis,
    /// A cause, the rule of an alert that no cause explains, a state such as `paused`, or one of
    /// `recovering`, `unused` and `no-data`. A service of the first release gives none.
    #[serde(default)]
    pub verdict: String,
    /// How much attention it needs.
    #[serde(default)]
    pub concern: Concern,
    /// Its place among all pools and limiters, from 0 for the worst.
    ///
    /// The order is by `concern`, then those marked `critical`, then pools before limiters, then by
    /// name.
    #[serde(default)]
    pub rank: usize,
}

/// How much attention a pool or limiter needs, least first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Concern {
    /// It is unused, has no samples yet, or is shutting down or closed.
    #[default]
    Idle,
    /// It is healthy.
    None,
    /// It is backed up or paused, or a warning fires.
    Warning,
    /// It is stalled, failing or losing work, or is `critical` and in trouble, or a critical alert fires.
    Critical,
}

/// Assesses each status that has a diagnosis, in the order of `diagnoses`. `alerts` are worst first.
pub(crate) fn assess(
    statuses: &[Status],
    diagnoses: Vec<Diagnosis>,
    alerts: &[Alert],
) -> Vec<Assessment> {
    let statuses = BTreeMap::from_iter(statuses.iter().map(|status| (&status.name, status)));
    let assess_one = |diagnosis: Diagnosis| {
        let status = statuses.get(&diagnosis.name)?;
        // A job queue may have the same name as a pool.
        let is_own = |alert: &&Alert| {
            alert.name.as_ref() == Some(&status.name)
                && !alert.rule.is_for_jobs()
                && alert.rule != Rule::ExecutorBlocked
        };
        let own = Vec::from_iter(alerts.iter().filter(is_own));
        let (verdict, concern) = judge(status, diagnosis.cause, &own);
        Some(Assessment { diagnosis, verdict, concern, rank: 0 })
    };
    let mut all: Vec<_> = diagnoses.into_iter().filter_map(assess_one).collect();

    // Ties go by name and not by a live figure, so that rows keep still.
    let mut ranked = Vec::from_iter(&mut all);
    ranked.sort_by_cached_key(|Assessment { concern, diagnosis, .. }| {
        let status = statuses[&diagnosis.name];
        (Reverse((*concern, status.critical)), status.resource == Resource::Limiter, &status.name)
    });
    for (rank, assessment) in ranked.into_iter().enumerate() {
        assessment.rank = rank;
    }
    all
}

fn judge(status: &Status, cause: Cause, alerts: &[&Alert]) -> (String, Concern) {
    let is_urgent = |alert: &&Alert| alert.severity == Severity::Critical && !alert.recovering;
    let alerted = if alerts.iter().any(is_urgent) { Concern::Critical } else { Concern::Warning };
    let is_grave = matches!(cause, Cause::Stalled | Cause::Failing)
        || status.critical
        || status.recent.counts.turned_away() > 0;
    match status.state.as_str() {
        "terminated" => ("terminated".into(), Concern::Idle),
        "paused" => ("paused".into(), alerted),
        _ if status.recent.time.is_none() => ("no-data".into(), Concern::Idle),
        _ if cause != Cause::Healthy => {
            (cause.to_string(), if is_grave { Concern::Critical } else { alerted })
        }
        _ if !alerts.is_empty() => {
            let lasting = alerts.iter().find(|alert| !alert.recovering);
            (lasting.map_or("recovering".into(), |alert| alert.rule.to_string()), alerted)
        }
        "running" if status.in_use => ("healthy".into(), Concern::None),
        "running" => ("unused".into(), Concern::Idle),
        closing => (closing.into(), Concern::Idle),
    }
}
