//! The whole fleet at one moment.

use std::collections::BTreeMap;
use std::time::SystemTime;

use millpond_ops::fleet::{Digest, PoolReport};
use millpond_ops::{Percentiles, Resource, Verdict};
use serde::Serialize;

use super::roster::{self, Entry};
use super::{FleetRevision, Rollout, revision};
use crate::postgres::{Connection, Result};
use millpond_ops::fleet::judge;

/// A fleet's instances, and what they share.
#[derive(Clone, Debug, Serialize)]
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
}

/// One process of a fleet.
#[derive(Clone, Debug, Serialize)]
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
    #[serde(default)]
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

pub(super) async fn read(db: &Connection, fleet: &str) -> Result<FleetStatus> {
    let last = revision::last(db, fleet).await?;
    let mut roster = roster::read(db, fleet).await?;
    roster.sort_by(|a, b| (&a.report.name, !a.is_live).cmp(&(&b.report.name, !b.is_live)));
    let (verdict, findings) = match &last.rollout {
        Some(rollout) => Some(standing(db, fleet, rollout, &roster).await?).unzip(),
        None => (None, None),
    };
    Ok(FleetStatus {
        name: fleet.to_owned(),
        verdict,
        findings: findings.unwrap_or_default(),
        pools: pools(&roster),
        budgets: budgets(db, fleet, &last).await?,
        instances: roster.into_iter().map(|entry| instance(entry, &last)).collect(),
        last,
    })
}

/// The verdict on a rollout so far.
pub(super) async fn standing(
    db: &Connection,
    fleet: &str,
    rollout: &Rollout,
    roster: &[Entry],
) -> Result<(Verdict, Vec<String>)> {
    let sql = "SELECT time, now() FROM millpond.fleet_revisions WHERE fleet = $1 AND revision = $2";
    let row = db.query_one(sql, &[&fleet, &(rollout.revision as i64)]).await?;
    let (began, now): (SystemTime, SystemTime) = (row.try_get(0)?, row.try_get(1)?);
    Ok(judge(rollout, now.duration_since(began).unwrap_or_default().as_secs_f64(), roster))
}

fn instance(
    Entry { id, is_live, silent_seconds, report, .. }: Entry,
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

fn pools(roster: &[Entry]) -> Vec<FleetPool> {
    let mut owners: BTreeMap<&str, Vec<(&str, &PoolReport)>> = BTreeMap::new();
    for Entry { report, .. } in roster.iter().filter(|entry| entry.is_live) {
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

pub(super) async fn budgets(
    db: &Connection,
    fleet: &str,
    last: &FleetRevision,
) -> Result<Vec<Budget>> {
    let sql = "SELECT name, instance, live, CASE WHEN live THEN held ELSE floor END, floor,
                   CASE WHEN live THEN demand ELSE 0 END,
                   first_value(configured) OVER (PARTITION BY name ORDER BY NOT live, configured)
               FROM millpond.fleet_shares, LATERAL (SELECT lease_until >= now() AS live) l
               WHERE fleet = $1 AND floor_until >= now() AND (live OR floor > 0)
               ORDER BY instance, NOT live";
    let empty = |name: &str, permits| Budget { name: name.into(), permits, shares: Vec::new() };
    let set = last.budgets.iter().map(|(name, &permits)| (name.clone(), empty(name, permits)));
    let mut budgets = BTreeMap::from_iter(set);
    for row in db.query(sql, &[&fleet]).await? {
        let count = |column: usize| row.try_get::<_, i32>(column).map(i32::unsigned_abs);
        let (name, configured): (&str, _) = (row.try_get(0)?, count(6)?);
        budgets.entry(name.into()).or_insert_with(|| empty(name, configured)).shares.push(Share {
            instance: row.try_get(1)?,
            live: row.try_get(2)?,
            permits: count(3)?,
            floor: count(4)?,
            demand: count(5)?,
        });
    }
    Ok(budgets.into_values().collect())
}
