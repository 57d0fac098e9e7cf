//! Gives the diagnosis what it needs to know of an entry.

use std::time::{Duration, Instant};

use super::entry::Entry;
use super::whereabouts::{add_whereabouts, command_on};
use crate::clock::SECOND;
use crate::config::Key;
use crate::diagnose::Facts;
use crate::{Cause, Change, Diagnosis, Error, Revision, Trigger};

/// Where stacks would explain the trouble, it waits for them until `patience` ends. Those that come
/// later are there for the next diagnosis.
pub(crate) fn diagnose(entry: &Entry, patience: Instant) -> Diagnosis {
    let running = entry.running();
    let (name, resource) = (entry.subject.name(), entry.subject.resource());
    let (most_threads, held_by_budget) = (most_threads(entry), entry.subject.held_by_budget());
    let critical = entry.history.lock().layers.section.critical;
    let tuning = entry.subject.tuning();
    let facts =
        Facts { name, resource, critical, running: &running, most_threads, held_by_budget, tuning };
    let window = entry.series.lock().whole();
    let mut diagnosis = Diagnosis::with(&window, &facts);
    explain_lack_of_share(entry, &mut diagnosis);
    add_whereabouts(entry, &window, &mut diagnosis, patience);
    blame_change(entry, &mut diagnosis);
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

/// Why the advised change cannot be made, as when it is outside the bounds.
fn refusal_of(entry: &Entry, diagnosis: &Diagnosis) -> Option<Error> {
    let now = diagnosis.recent.time.filter(|_| !diagnosis.change.is_empty())?;
    let settings = diagnosis.change.iter();
    let change = settings.fold(Change::to(&diagnosis.name), |all, (key, to)| all.set(key, to));
    entry.history.lock().plan(&change, now).err()
}

/// A change just before the trouble is the first thing to suspect, and to undo if nothing else is
/// advised.
fn blame_change(entry: &Entry, diagnosis: &mut Diagnosis) {
    const LEAD: Duration = Duration::from_secs(10);

    let Some(trouble) = diagnosis.since else { return };
    let history = entry.history.lock();
    let began = trouble - LEAD..=trouble + SECOND;
    let is_suspect = |r: &&Revision| r.trigger != Trigger::Start && began.contains(&r.time);
    let suspect = history.records.iter().rfind(is_suspect);
    let Some(record) = suspect.filter(|record| !record.differences.is_empty()) else { return };
    let changes: Vec<_> = record.differences.iter().map(ToString::to_string).collect();
    let (revision, changes) = (record.revision, changes.join(", "));
    diagnosis.findings.push(format!("It began with revision {revision}: {changes}."));

    if record.trigger == Trigger::Fleet {
        // A rollback there undoes the fleet's last change, which may be to another pool.
        diagnosis.findings.push("That came from the fleet; see `millpond fleet history`.".into());
    }
    // A stall has its own evidence, which no setting explains.
    let can_undo = matches!(record.trigger, Trigger::Set | Trigger::Config)
        && revision == history.revision()
        && diagnosis.cause != Cause::Stalled;
    if can_undo && diagnosis.command.is_none() {
        diagnosis.command = Some(command_on("rollback", &diagnosis.name));
    }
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
