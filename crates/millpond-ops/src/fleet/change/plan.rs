//! The revision that a change makes.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::check::{check_alone, check_section};
use super::request::{Action, Canaries, FleetChange};
use crate::config::MAX_BUDGET;
use crate::fleet::identity::LONGEST_PERIOD;
use crate::fleet::revision::{
    BUDGET_KEY, FleetAction, FleetRevision, Rollout, difference, differences,
};
use crate::fleet::roster::RosterEntry;
use crate::fleet::status::rows_by_budget;
use crate::fleet::store::FleetStore;
use crate::membership::FleetSettings;
use crate::names::suggest;
use crate::settings::read_edits;
use crate::{Error, ErrorKind, Resource};

const GUARD: Duration = Duration::from_secs(60);

/// Checks a change, and stores it as the next revision.
pub fn apply<S: FleetStore>(store: &S, change: FleetChange) -> Result<FleetRevision, S::Error> {
    change.check()?;
    let last = store.last_revision()?;
    if let Some(expected) = change.revision.filter(|&expected| expected != last.revision) {
        let message = format!("the fleet is at revision {}, not {expected}", last.revision);
        return Err(conflict(message).into());
    }
    let mut next = match &change.action {
        Action::Edit(name) => edit(&change, name, &last, &store.roster()?)?,
        Action::Promote => {
            let next = last.end_rollout(FleetAction::Promote);
            let next = next.ok_or_else(|| conflict("no rollout is in progress"))?;
            check_changed(&last.settings, &next.settings, &store.roster()?)?;
            next
        }
        Action::Rollback(to) => roll_back(store, &last, *to)?,
        Action::Budget(name, permits) => resize(store, &last, name, *permits)?,
    };
    if next.changes.is_empty() {
        let message = format!("nothing would change from revision {}", last.revision);
        return Err(conflict(message).into());
    }
    next.author = change.author;
    next.reason = change.reason;
    if change.dry_run {
        return Ok(next);
    }
    store.append(&next)?.ok_or_else(|| {
        conflict(format!("another change became revision {} first; look again", next.revision))
            .into()
    })
}

/// The live instances that have a pool or limiter of that name.
fn owners<'a>(name: &str, roster: &'a [RosterEntry]) -> Vec<&'a RosterEntry> {
    roster.iter().filter(|entry| entry.is_live && entry.report.pools.contains_key(name)).collect()
}

/// Checks each section that differs. With none, a pool has its config, which it has accepted.
fn check_changed(
    old: &FleetSettings,
    new: &FleetSettings,
    roster: &[RosterEntry],
) -> Result<(), Error> {
    let mut changed = new.iter().filter(|(name, section)| old.get(*name) != Some(section));
    changed.try_for_each(|(name, section)| check_section(name, section, &owners(name, roster)))
}

fn edit(
    change: &FleetChange,
    name: &str,
    last: &FleetRevision,
    roster: &[RosterEntry],
) -> Result<FleetRevision, Error> {
    no_rollout(last)?;
    let owners = owners(name, roster);
    let settings = match owners.first() {
        Some(owner) => edited(change, name, last, owner.report.pools[name].resource)?,
        // What was set for a pool that has since gone can still be changed.
        None if last.settings.contains_key(name) => {
            let as_a = |resource: Resource| Ok((edited(change, name, last, resource)?, resource));
            let (settings, resource) =
                as_a(Resource::Pool).or_else(|_: Error| as_a(Resource::Limiter))?;
            settings.get(name).map_or(Ok(()), |section| check_alone(name, section, resource))?;
            settings
        }
        None => {
            let live = roster.iter().filter(|entry| entry.is_live);
            let names = live.flat_map(|entry| entry.report.pools.keys().map(String::as_str));
            let advice = suggest(name, names);
            let message = format!("no live instance has a pool or limiter {name:?}; {advice}");
            return Err(not_found(message));
        }
    };
    check_changed(&last.settings, &settings, roster)?;

    let action = if change.is_rollout() { FleetAction::Canary } else { FleetAction::Set };
    let mut next = last.next(action);
    next.changes = differences(&last.settings, &settings);
    let before = last.settings.get(name);
    for (key, value) in settings.get(name).into_iter().flatten() {
        if before.and_then(|before| before.get(key)) != Some(value) {
            next.note_given(name, key, own_values(name, key, &owners));
        }
    }
    if !change.is_rollout() {
        next.settings = settings;
        return Ok(next);
    }
    next.rollout = Some(Rollout {
        revision: next.revision,
        name: name.to_owned(),
        changes: next.changes.clone(),
        settings,
        canaries: choose(change.canaries.as_ref().unwrap_or(&Canaries::Percent(100)), &owners)?,
        guard_seconds: change.guard.unwrap_or(GUARD).as_secs_f64(),
        hold: change.hold,
    });
    Ok(next)
}

/// The settings with the change's edits, each key and value in its usual spelling.
fn edited(
    change: &FleetChange,
    name: &str,
    last: &FleetRevision,
    resource: Resource,
) -> Result<FleetSettings, Error> {
    let edits = read_edits(resource, &change.edits)
        .map_err(|problem| invalid(format!("{resource} {name:?}: {problem}")))?;
    let mut settings = last.settings.clone();
    let section = settings.entry(name.to_owned()).or_default();
    for (key, value) in edits {
        match value {
            Some(value) => section.insert(key.name().to_owned(), value.to_string()),
            None => section.remove(key.name()),
        };
    }
    settings.retain(|_, section| !section.is_empty());
    Ok(settings)
}

/// What the instances' own configs say of a key.
fn own_values(name: &str, key: &str, owners: &[&RosterEntry]) -> BTreeSet<String> {
    let pools = owners.iter().map(|owner| &owner.report.pools[name]);
    pools.filter_map(|pool| pool.own_settings().get(key).cloned()).collect()
}

/// A process that was killed is live until its lease ends, and would roll a good change back. This
/// leaves out those that have missed a report, or whose name a later process has.
fn still_reporting<'a>(live: &[&'a RosterEntry]) -> Vec<&'a RosterEntry> {
    let overdue = 1.5 * LONGEST_PERIOD.as_secs_f64();
    let mut latest: BTreeMap<&str, f64> = BTreeMap::new();
    for entry in live {
        let least = latest.entry(&entry.report.name).or_insert(overdue);
        *least = least.min(entry.silent_seconds);
    }
    live.iter().copied().filter(|it| it.silent_seconds <= latest[&*it.report.name]).collect()
}

/// `live` is in the order of its ids, which are random.
fn choose(canaries: &Canaries, live: &[&RosterEntry]) -> Result<BTreeMap<String, String>, Error> {
    let live = &still_reporting(live);
    let mut chosen = live.clone();
    match canaries {
        Canaries::Named(names) => {
            let known = || live.iter().map(|entry| entry.report.name.as_str());
            if let Some(name) = names.iter().find(|name| known().all(|known| known != *name)) {
                let advice = suggest(name, known());
                return Err(not_found(format!("no live instance is called {name:?}; {advice}")));
            }
            chosen.retain(|entry| names.contains(&entry.report.name));
        }
        Canaries::Label(label, value) => {
            chosen.retain(|entry| entry.report.labels.get(label) == Some(value));
            if chosen.is_empty() {
                return Err(not_found(format!("no live instance has {label:?} = {value:?}")));
            }
        }
        Canaries::Percent(percent @ 1..=100) => {
            chosen.truncate((live.len() * usize::from(*percent)).div_ceil(100));
        }
        Canaries::Percent(percent) => {
            return Err(invalid(format!("canaries are from 1% to 100%, not {percent}%")));
        }
    }
    if chosen.is_empty() {
        return Err(not_found("no live instance can be a canary"));
    }
    Ok(chosen.iter().map(|entry| (entry.id.clone(), entry.report.name.clone())).collect())
}

fn roll_back<S: FleetStore>(
    store: &S,
    last: &FleetRevision,
    to: Option<u64>,
) -> Result<FleetRevision, S::Error> {
    let earlier = match (to, last.end_rollout(FleetAction::Rollback)) {
        (None, Some(given_up)) => return Ok(given_up),
        // A canary that was given up changed nothing, and what came before it must not go too.
        (None, None) => {
            let before = store.revisions(last.revision.checked_sub(1), 1)?.pop();
            before.unwrap_or_else(FleetRevision::zero)
        }
        (Some(0), _) => FleetRevision::zero(),
        (Some(to), _) => {
            let found = store.revisions(Some(to), 1)?.pop().filter(|found| found.revision == to);
            found.ok_or_else(|| {
                not_found(format!("there is no revision {to}; the last is {}", last.revision))
            })?
        }
    };
    no_rollout(last)?;
    check_changed(&last.settings, &earlier.settings, &store.roster()?)?;
    let mut next = last.next(FleetAction::Rollback);
    next.restore(earlier);
    next.changes = differences(&last.settings, &next.settings);
    let names: BTreeSet<&String> = last.budgets.keys().chain(next.budgets.keys()).collect();
    let resizes = names.into_iter().filter_map(|name| resized(name, &last.budgets, &next.budgets));
    next.changes.extend(resizes.collect::<Vec<String>>());
    Ok(next)
}

fn resize<S: FleetStore>(
    store: &S,
    last: &FleetRevision,
    name: &str,
    permits: Option<u32>,
) -> Result<FleetRevision, S::Error> {
    let known = rows_by_budget(store, last)?;
    let Some(rows) = known.get(name) else {
        let advice = suggest(name, known.keys().map(String::as_str));
        let message =
            format!("no instance lists {name:?} in the `budgets` of its [fleet]; {advice}");
        return Err(not_found(message).into());
    };
    let mut next = last.next(FleetAction::Budget);
    match permits {
        Some(permits @ ..=MAX_BUDGET) => next.budgets.insert(name.to_owned(), permits),
        Some(_) => return Err(invalid(format!("a budget is at most {MAX_BUDGET} permits")).into()),
        None => next.budgets.remove(name),
    };
    next.note_given(name, BUDGET_KEY, rows.iter().map(|row| row.configured.to_string()).collect());
    next.changes.extend(resized(name, &last.budgets, &next.budgets));
    Ok(next)
}

fn resized(name: &str, old: &BTreeMap<String, u32>, new: &BTreeMap<String, u32>) -> Option<String> {
    let (old, new) = (old.get(name), new.get(name));
    (old != new).then(|| difference(name, BUDGET_KEY, old, new))
}

fn no_rollout(last: &FleetRevision) -> Result<(), Error> {
    last.rollout.as_ref().map_or(Ok(()), |Rollout { revision, .. }| {
        Err(conflict(format!(
            "revision {revision} is being rolled out; promote it or roll it back"
        )))
    })
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Invalid, message)
}

fn not_found(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::NotFound, message)
}

fn conflict(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Conflict, message)
}
