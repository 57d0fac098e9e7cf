//! Gives the diagnosis what it needs to know of an entry.

use std::time::{Duration, Instant, SystemTime};

use super::entry::Entry;
use crate::clock::SECOND;
use crate::config::Key;
use crate::diagnose::{Facts, whereabouts};
use crate::window::progress::still_seconds;
use crate::{Cause, Change, Diagnosis, Error, Revision, Trigger};

/// After this long with nothing finished, a stall is likely, and its stacks are made ready.
const ALMOST_STALLED: f64 = 2.0;

/// Where stacks would explain the trouble, it waits for them until `patience` ends. Those that come
/// later are there for the next diagnosis.
pub(crate) fn diagnose(entry: &Entry, patience: Instant) -> Diagnosis {
    let running = entry.running();
    let (name, resource) = (entry.subject.name(), entry.subject.resource());
    let (most_threads, held_by_budget) = (most_threads(entry), entry.subject.held_by_budget());
    let critical = entry.history.lock().layers.section.critical;
    let facts = Facts { name, resource, critical, running: &running, most_threads, held_by_budget };
    let window = entry.series.lock().whole();
    let mut diagnosis = Diagnosis::with(&window, &facts);
    explain_lack_of_share(entry, &mut diagnosis);
    let is_almost_stalled =
        still_seconds(window.samples()) >= ALMOST_STALLED && diagnosis.recent.gauges.backlog() > 0;
    if is_almost_stalled || needs_stacks(&diagnosis) {
        let patience = patience.saturating_duration_since(Instant::now());
        let _ = entry.stacks(if needs_stacks(&diagnosis) { patience } else { Duration::ZERO });
    }
    diagnosis.whereabouts = whereabouts_of(entry, &diagnosis);
    match &diagnosis.whereabouts {
        Some(places) if diagnosis.cause == Cause::Stalled => {
            diagnosis.summary = format!("{} {places}", diagnosis.summary);
            let latest = entry.recent_stacks().pop();
            if let Some(advice) = latest.and_then(|stacks| whereabouts::advice_on_lock(&stacks)) {
                diagnosis.advice = advice;
            }
        }
        places => diagnosis.findings.extend(places.clone()),
    }
    diagnosis.findings.extend(diagnosis.since.and_then(|since| change_before(entry, since)));
    if let Some(refusal) = refusal_of(entry, &diagnosis) {
        diagnosis.findings.push(format!("The advised change would be refused: {refusal}."));
        diagnosis.change.clear();
        diagnosis.command = None;
    }
    diagnosis
}

/// No setting helps a limiter that its fleet gives nothing, whatever its samples look like.
fn explain_lack_of_share(entry: &Entry, diagnosis: &mut Diagnosis) {
    let has_none = entry.subject.limiter().is_some_and(|it| it.snapshot().share == Some(0));
    if !has_none || diagnosis.cause == Cause::Healthy {
        return;
    }
    diagnosis.cause = Cause::DownstreamWait;
    diagnosis.summary = "It has no share of the fleet's budget, so it gives no permits.".into();
    diagnosis.advice = "`millpond status` says whether the instance is cut off from its fleet. If \
        it is not, `millpond fleet budget` shows the budget and who holds it."
        .into();
    diagnosis.change.clear();
    diagnosis.command = None;
    diagnosis.more_threads_would_help = false;
    diagnosis.suggested_threads = None;
}

fn needs_stacks(diagnosis: &Diagnosis) -> bool {
    match diagnosis.cause {
        Cause::Stalled | Cause::SlowTasks => true,
        Cause::Healthy => false,
        _ => !diagnosis.stuck.is_empty(),
    }
}

fn whereabouts_of(entry: &Entry, diagnosis: &Diagnosis) -> Option<String> {
    if entry.subject.limiter().is_some() {
        let is_in_trouble = diagnosis.cause != Cause::Healthy;
        return is_in_trouble.then(|| whereabouts::held_by(&entry.permits()))?;
    }
    let captures = entry.recent_stacks();
    let mut in_trouble =
        captures.iter().map(|it| &**it).filter(|it| Some(it.time) >= diagnosis.since);
    match diagnosis.cause {
        _ if !needs_stacks(diagnosis) => None,
        Cause::SlowTasks => whereabouts::time_spent(in_trouble),
        _ => whereabouts::stuck_in(in_trouble.next_back()?),
    }
}

/// Why the advised change cannot be made, as when it is outside the bounds.
fn refusal_of(entry: &Entry, diagnosis: &Diagnosis) -> Option<Error> {
    let now = diagnosis.recent.time.filter(|_| !diagnosis.change.is_empty())?;
    let settings = diagnosis.change.iter();
    let change = settings.fold(Change::to(&diagnosis.name), |all, (key, to)| all.set(key, to));
    entry.history.lock().plan(&change, now).err()
}

/// A change just before the trouble is the first thing to suspect.
fn change_before(entry: &Entry, trouble: SystemTime) -> Option<String> {
    const LEAD: Duration = Duration::from_secs(10);

    let history = entry.history.lock();
    let began = trouble - LEAD..=trouble + SECOND;
    let is_suspect = |r: &&Revision| r.trigger != Trigger::Start && began.contains(&r.time);
    let record = history.records.iter().rfind(is_suspect)?;
    let changes: Vec<_> = record.differences.iter().map(ToString::to_string).collect();
    (!changes.is_empty())
        .then(|| format!("It began with revision {}: {}.", record.revision, changes.join(", ")))
}

fn most_threads(entry: &Entry) -> Option<usize> {
    if let Some(pool) = entry.subject.pool() {
        let mut larger = pool.settings();
        let now = larger.max_threads;
        larger.max_threads = now.saturating_add(1);
        if pool.check(&larger).is_err() {
            return Some(now);
        }
    }
    let bounds = entry.history.lock().layers.section.bounds.clone();
    let keys = [Key::CoreThreads, Key::MaxThreads, Key::Concurrency];
    let most = keys.iter().filter_map(|key| bounds.get(key)?.most.to_json().as_u64());
    most.min().and_then(|most| most.try_into().ok())
}
