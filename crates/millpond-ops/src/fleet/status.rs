//! The whole fleet at one moment.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::budget::{ShareRow, budget_size, disagreement};
use super::digest::Digest;
use super::judge::verdict_so_far;
use super::revision::FleetRevision;
use super::roster::{PoolReport, RosterEntry};
use super::store::FleetStore;
use crate::names::some_of;
use crate::{Percentiles, Resource, Verdict};

/// A fleet's instances, and what they share.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct FleetStatus {
    /// The fleet's name.
    pub name: String,
    /// Its last revision, with the rollout in progress.
    pub last: FleetRevision,
    /// Where that rollout stands. `Reverted` is about to be rolled back.
    pub verdict: Option<Verdict>,
    /// The reasons for the verdict.
    pub findings: Vec<String>,
    /// By name. One that has gone silent is listed for twenty minutes.
    pub instances: Vec<Instance>,
    /// The pools and limiters of the live instances, by name.
    pub pools: Vec<FleetPool>,
    /// By name.
    pub budgets: Vec<Budget>,
    /// What somebody should look at, such as a config that is not in force.
    pub warnings: Vec<String>,
}

/// One process of a fleet.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Instance {
    /// It is new with each start.
    pub id: String,
    /// From its config.
    pub name: String,
    /// From its config.
    pub labels: BTreeMap<String, String>,
    /// Its lease has not ended.
    pub live: bool,
    /// Since it last reported.
    pub silent_seconds: f64,
    /// It is one of the rollout's canaries.
    pub canary: bool,
    /// The last revision that it applied.
    pub revision: u64,
    /// Why it did not apply the last.
    pub refusal: Option<String>,
    /// The keys that a live change on it decides, by pool or limiter.
    pub overridden: BTreeMap<String, Vec<String>>,
}

/// One pool or limiter over all live instances, in about the last ten seconds.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct FleetPool {
    /// Its name on each.
    pub name: String,
    /// Which of the two it is.
    pub resource: Resource,
    /// How many have it.
    pub instances: usize,
    /// Tasks a second, in all.
    pub arrival_rate: f64,
    /// Tasks a second, in all.
    pub completion_rate: f64,
    /// Results a second that reached a caller who still wanted them, in all.
    pub goodput_rate: f64,
    /// In all.
    pub mean_busy_threads: f64,
    /// In all.
    pub mean_backlog: f64,
    /// Of all their tasks, from the merged histograms.
    pub queue_wait_seconds: Option<Percentiles>,
    /// Of all their tasks, from the merged histograms.
    pub run_time_seconds: Option<Percentiles>,
    /// The keys on which they differ: by key and then by value, the instances' names.
    pub drift: BTreeMap<String, BTreeMap<String, Vec<String>>>,
}

/// The permits that a limiter has across the fleet.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Budget {
    /// The limiter's name.
    pub name: String,
    /// What was set live, or else the least that a live instance's config gives.
    pub permits: u32,
    /// By the instance's name.
    pub shares: Vec<Share>,
}

/// What one instance has of a [`Budget`].
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Share {
    /// The instance's name.
    pub instance: String,
    /// Its lease has not ended. After that, only its floor is kept for it.
    pub live: bool,
    /// The most that it may be using.
    pub permits: u32,
    /// What it falls back to when it is cut off.
    pub floor: u32,
    /// The most that it lately wanted at once.
    pub demand: u32,
}

/// Reads all of the fleet that is called `name`.
pub fn status<S: FleetStore>(store: &S, name: &str) -> Result<FleetStatus, S::Error> {
    let last = store.last_revision()?;
    let mut roster = store.roster()?;
    roster.sort_by(|a, b| (&a.report.name, !a.is_live).cmp(&(&b.report.name, !b.is_live)));
    let (verdict, findings) = match &last.rollout {
        Some(rollout) => Some(verdict_so_far(store, rollout, &roster)?).unzip(),
        None => (None, None),
    };
    let (mut budgets, mut warnings) = (Vec::new(), instances_warnings(&roster));
    for (name, rows) in rows_by_budget(store, &last)? {
        let set_live = last.budgets.get(&name).copied();
        warnings.extend(disagreement(&name, set_live, &rows));
        warnings.extend(stranded(&name, &rows));
        warnings.extend(
            (set_live == Some(0))
                .then(|| format!("the budget of {name:?} is 0, so no instance gets a permit")),
        );
        let shares = rows.iter().map(share).collect();
        budgets.push(Budget { name, permits: budget_size(set_live, &rows), shares });
    }
    Ok(FleetStatus {
        name: name.to_owned(),
        verdict,
        findings: findings.unwrap_or_default(),
        pools: pools(&roster),
        budgets,
        warnings,
        instances: roster.into_iter().map(|entry| instance(entry, &last)).collect(),
        last,
    })
}

/// Each warning once, with the live instances that have it.
fn instances_warnings(roster: &[RosterEntry]) -> Vec<String> {
    let mut names: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for RosterEntry { report, .. } in roster.iter().filter(|entry| entry.is_live) {
        for warning in &report.warnings {
            names.entry(warning).or_default().insert(&report.name);
        }
    }
    names.iter().map(|(warning, names)| format!("on {}, {warning}", some_of(names))).collect()
}

fn instance(
    RosterEntry { id, is_live, silent_seconds, report, .. }: RosterEntry,
    last: &FleetRevision,
) -> Instance {
    let overridden = report.pools.into_iter().map(|(name, pool)| (name, pool.overridden));
    Instance {
        canary: last.rollout.as_ref().is_some_and(|rollout| rollout.canaries.contains_key(&id)),
        id,
        name: report.name,
        labels: report.labels,
        live: is_live,
        silent_seconds,
        revision: report.revision,
        refusal: report.refusal,
        overridden: overridden.filter(|(_, keys)| !keys.is_empty()).collect(),
    }
}

fn pools(roster: &[RosterEntry]) -> Vec<FleetPool> {
    let mut owners: BTreeMap<&str, Vec<(&str, &PoolReport)>> = BTreeMap::new();
    for RosterEntry { report, .. } in roster.iter().filter(|entry| entry.is_live) {
        for (name, pool) in &report.pools {
            owners.entry(name).or_default().push((&report.name, pool));
        }
    }
    owners.iter().map(|(name, owners)| merge(name, owners)).collect()
}

fn merge(name: &str, owners: &[(&str, &PoolReport)]) -> FleetPool {
    let mut drift: BTreeMap<String, BTreeMap<String, Vec<String>>> = BTreeMap::new();
    for &(instance, pool) in owners {
        for (key, value) in &pool.settings {
            drift
                .entry(key.clone())
                .or_default()
                .entry(value.clone())
                .or_default()
                .push(instance.into());
        }
    }
    drift.retain(|_, values| values.len() > 1);
    let digests = Vec::from_iter(owners.iter().map(|(_, pool)| &pool.recent));
    let (all, each) =
        (Digest::summary(&digests), digests.iter().map(|&one| Digest::summary(&[one])));
    let each = Vec::from_iter(each);
    FleetPool {
        name: name.to_owned(),
        resource: owners[0].1.resource,
        instances: owners.len(),
        arrival_rate: each.iter().map(|one| one.arrival_rate).sum(),
        completion_rate: each.iter().map(|one| one.completion_rate).sum(),
        goodput_rate: each.iter().map(|one| one.goodput_rate).sum(),
        mean_busy_threads: each.iter().map(|one| one.mean_busy_threads).sum(),
        mean_backlog: each.iter().map(|one| one.mean_backlog).sum(),
        queue_wait_seconds: all.queue_wait_seconds,
        run_time_seconds: all.run_time_seconds,
        drift,
    }
}

/// The budgets that are set or used, each with the rows that hold some of it, by instance.
pub(super) fn rows_by_budget<S: FleetStore>(
    store: &S,
    last: &FleetRevision,
) -> Result<BTreeMap<String, Vec<ShareRow>>, S::Error> {
    let mut rows = store.shares()?;
    rows.retain(|(_, row)| row.is_live || row.floor > 0);
    rows.sort_by(|(_, a), (_, b)| (&a.instance, !a.is_live).cmp(&(&b.instance, !b.is_live)));
    let mut budgets: BTreeMap<String, Vec<ShareRow>> =
        last.budgets.keys().map(|name| (name.clone(), Vec::new())).collect();
    for (name, row) in rows {
        budgets.entry(name).or_default().push(row);
    }
    Ok(budgets)
}

fn share(row: &ShareRow) -> Share {
    Share {
        instance: row.instance.clone(),
        live: row.is_live,
        permits: if row.is_live { row.held } else { row.floor },
        floor: row.floor,
        demand: if row.is_live { row.demand } else { 0 },
    }
}

/// A warning, if floors are kept for instances that have gone silent.
fn stranded(name: &str, rows: &[ShareRow]) -> Option<String> {
    let silent = || rows.iter().filter(|row| !row.is_live);
    let permits: u32 = silent().map(|row| row.floor).sum();
    let names: BTreeSet<&str> = silent().map(|row| row.instance.as_str()).collect();
    (permits > 0).then(|| {
        format!(
            "silent instances hold {permits} of the permits of {name:?}: {}; if one is dead, free \
             its permits with `millpond fleet forget INSTANCE`",
            some_of(&names)
        )
    })
}
