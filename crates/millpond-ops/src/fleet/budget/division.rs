//! Divides a budget: a pure function of its rows.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use super::contenders::{Contender, Contenders};
use super::fair::{one_each, spread, top_up};
use super::ledger::{BudgetSummary, Division, Grant, Ledger, ShareRow};
use crate::names::some_of;

/// How long some go without, when there is not a permit for each.
const TURN_SECONDS: u64 = 5;
/// With this many dead processes holding shares, a suspect is no longer sure of one permit.
const CRASH_LOOP: usize = 3;

pub(in crate::fleet) fn divide(name: &str, ledger: &Ledger) -> Division {
    let rows: &[ShareRow] = &ledger.rows;
    let live = || rows.iter().filter(|row| row.is_live);
    let permits = budget_size(ledger.set_live, rows);
    let contenders = Contenders::among(rows);
    let present: Vec<&ShareRow> = contenders.all.iter().map(|it| it.row).collect();

    let limit = permits + beyond_reach(permits, rows, present.len());
    let floor_part = live().map(|row| row.floor_part).reduce(f64::min).unwrap_or(0.0);
    // The small term keeps a tenth of 70 from being rounded down to 6.
    let floor_limit = (f64::from(permits) * floor_part + 1e-6) as u32;
    let held = sum(rows, |row| row.held);
    let floors_held = sum(rows, |row| row.floor);
    let held_by_others = held - sum(present.iter().copied(), |row| row.held);
    let floors_of_others = floors_held - sum(present.iter().copied(), |row| row.floor);

    let mut fair_floors: Vec<u32> = vec![0; present.len()];
    let mut floor_supply = floor_limit.saturating_sub(floors_of_others);
    spread(&mut fair_floors, &trusted(&contenders), &mut floor_supply);
    let since_epoch = ledger.time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    let supply = Supply {
        permits,
        available: limit.saturating_sub(held_by_others),
        turn: since_epoch.as_secs() / TURN_SECONDS,
    };
    let fair = fair_shares(&supply, &contenders, &fair_floors);

    // Shares shrink at once, and grow by what is free: first to meet a need, and then for spare.
    let mut shares: Vec<u32> = least_of(&fair, present.iter().map(|row| row.held));
    let needs = present.iter().zip(&fair_floors).map(|(row, floor)| row.demand.max(*floor).max(1));
    let mut free = limit.saturating_sub(held);
    top_up(&mut shares, &least_of(&fair, needs), &mut free);
    top_up(&mut shares, &fair, &mut free);

    let fair_floors: Vec<u32> = least_of(&fair_floors, shares.iter().copied());
    let mut floors: Vec<u32> = least_of(&fair_floors, present.iter().map(|row| row.floor));
    top_up(&mut floors, &fair_floors, &mut floor_limit.saturating_sub(floors_held));

    let grants = present.iter().zip(shares).zip(floors).filter_map(|((row, share), floor)| {
        let has_changed = (row.granted, row.granted_floor) != (share, floor);
        has_changed.then(|| Grant { id: row.id.clone(), share, floor })
    });
    let summary = BudgetSummary {
        permits,
        instances: live().count() as u32,
        disagreement: disagreement(name, ledger.set_live, rows),
    };
    Division { round: ledger.round, limit, floor_limit, grants: grants.collect(), summary }
}

/// What was set live, or else the least in any live instance's config.
pub(in crate::fleet) fn budget_size(set_live: Option<u32>, rows: &[ShareRow]) -> u32 {
    let least = rows.iter().min_by_key(|row| (!row.is_live, row.configured));
    set_live.or(least.map(|row| row.configured)).unwrap_or(0)
}

/// A warning, if the configs decide the budget and differ on it.
pub(in crate::fleet) fn disagreement(
    name: &str,
    set_live: Option<u32>,
    rows: &[ShareRow],
) -> Option<String> {
    let mut instances: BTreeMap<u32, BTreeSet<&str>> = BTreeMap::new();
    for row in rows.iter().filter(|row| row.is_live) {
        instances.entry(row.configured).or_default().insert(&row.instance);
    }
    if set_live.is_some() || instances.len() < 2 {
        return None;
    }
    let ends = [instances.first_key_value()?, instances.last_key_value()?];
    let [least, most] = ends.map(|(size, names)| format!("{size} on {}", some_of(names)));
    Some(format!(
        "the configs differ on the budget of {name:?}: it is {most}, but {least}, and the least \
         holds for all; if these are different services, give each its own `name` in [fleet]"
    ))
}

/// The floors of silent instances that are not taken out of the budget.
///
/// They cannot hear that a budget was lowered, so their floors may come to exceed it. The living
/// then still get a permit each, up to half of it. Floors are never over half of the budget that
/// they were granted under, so this is 0 until a budget is lowered.
fn beyond_reach(permits: u32, rows: &[ShareRow], living: usize) -> u32 {
    let stranded = sum(rows.iter().filter(|row| !row.is_live), |row| row.held);
    let most_counted = (permits / 2).max(permits.saturating_sub(living as u32));
    stranded.saturating_sub(most_counted)
}

struct Supply {
    /// The whole budget.
    permits: u32,
    /// What those who are silent, late or leaving do not hold.
    available: u32,
    turn: u64,
}

/// What each contender should have, once permits have had time to move.
fn fair_shares(supply: &Supply, contenders: &Contenders<'_>, floors: &[u32]) -> Vec<u32> {
    let all: &[Contender<'_>] = &contenders.all;
    let demands: Vec<u32> = all.iter().map(|it| it.row.demand).collect();
    let mut shares: Vec<u32> = vec![0; all.len()];
    let mut left = supply.available;

    // Everybody gets one permit, and those with callers come first.
    let is_sure_of_one = |it: &Contender<'_>| {
        it.earned.is_none() || contenders.lost_shares < CRASH_LOOP || it.row.age >= it.row.lease
    };
    let (busy, idle): (Vec<usize>, Vec<usize>) = (0..all.len())
        .filter(|&index| is_sure_of_one(&all[index]))
        .partition(|&index| demands[index] > 0);
    one_each(&mut shares, busy, &mut left, supply.turn);
    one_each(&mut shares, idle, &mut left, 0);

    top_up(&mut shares, floors, &mut left);
    top_up(&mut shares, &allowed_demands(supply, contenders), &mut left);
    // Suspects may have what nobody else wants, but no spare.
    top_up(&mut shares, &demands, &mut left);
    spread(&mut shares, &trusted(contenders), &mut left);
    shares
}

/// The demands, with those of suspects cut down to what they have earned.
fn allowed_demands(supply: &Supply, contenders: &Contenders<'_>) -> Vec<u32> {
    let all: &[Contender<'_>] = &contenders.all;
    let equal_part = f64::from(supply.available) / all.len() as f64;
    let earned = all.iter().map(|it| (it.earned.unwrap_or(0.0) * equal_part) as u32);
    let demands: Vec<u32> = all.iter().map(|it| it.row.demand).collect();

    // While the dead hold shares, half of the budget is kept for the instances that are trusted.
    let kept = if contenders.lost_shares > 0 { supply.permits / 2 } else { 0 };
    let mut allowed: Vec<u32> = vec![0; all.len()];
    top_up(&mut allowed, &least_of(&demands, earned), &mut supply.available.saturating_sub(kept));
    for index in trusted(contenders) {
        allowed[index] = demands[index];
    }
    allowed
}

fn trusted(contenders: &Contenders<'_>) -> Vec<usize> {
    (0..contenders.all.len()).filter(|&index| contenders.all[index].earned.is_none()).collect()
}

fn least_of(left: &[u32], right: impl IntoIterator<Item = u32>) -> Vec<u32> {
    left.iter().zip(right).map(|(left, right)| right.min(*left)).collect()
}

fn sum<'a>(rows: impl IntoIterator<Item = &'a ShareRow>, field: fn(&ShareRow) -> u32) -> u32 {
    rows.into_iter().map(field).fold(0, u32::saturating_add)
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime};

    use super::{Ledger, ShareRow, divide};

    #[test]
    fn an_odd_permit_is_not_kept_for_an_instance_that_fetches_no_grant() {
        let row = |id: &str, held, age| ShareRow {
            id: id.to_owned(),
            instance: id.to_owned(),
            configured: 20,
            demand: 20,
            held,
            is_live: true,
            age,
            ..ShareRow::default()
        };
        let minute = Duration::from_secs(60);
        let rows = vec![row("old", 6, Duration::MAX), row("a", 7, minute), row("b", 6, minute)];
        let ledger = Ledger { round: 1, time: SystemTime::UNIX_EPOCH, set_live: None, rows };
        let grants = divide("db", &ledger).grants;
        let shares = Vec::from_iter(grants.iter().map(|grant| (grant.id.as_str(), grant.share)));
        assert_eq!(shares, [("a", 7), ("b", 7), ("old", 6)]);
    }
}
