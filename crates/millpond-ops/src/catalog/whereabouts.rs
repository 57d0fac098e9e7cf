//! Adds to a diagnosis what only a look inside can tell: where the tasks are, or who has the permits.

use std::sync::Arc;
use std::time::Instant;

use super::entry::Entry;
use crate::diagnose::whereabouts::{
    advice_on_lock, awaited_limiter, held_by, stuck_in, time_spent,
};
use crate::window::progress::still_seconds;
use crate::{Cause, Diagnosis, Window};

/// After this long with nothing finished, a stall is likely, and an alert with a short hold may fire.
const ALMOST_STALLED: f64 = 2.0;

/// The sentence on the whereabouts, and the advice to give if it is a stall.
type Found = (String, Option<String>);

pub(super) fn add_whereabouts(
    entry: &Entry,
    window: &Window,
    diagnosis: &mut Diagnosis,
    patience: Instant,
) {
    let found = match entry.subject.pool() {
        Some(_) => in_pool(entry, window, diagnosis, patience),
        None => in_limiter(entry, diagnosis),
    };
    let Some((places, advice)) = found else { return };
    if diagnosis.cause == Cause::Stalled {
        diagnosis.summary = format!("{} {places}", diagnosis.summary);
        if let Some(advice) = advice {
            diagnosis.advice = advice;
        }
    } else {
        diagnosis.findings.push(places.clone());
    }
    diagnosis.whereabouts = Some(places);
}

fn in_limiter(entry: &Entry, diagnosis: &Diagnosis) -> Option<Found> {
    let permits = (diagnosis.cause != Cause::Healthy).then(|| entry.permits())?;
    let main_holder = permits.holders.iter().max_by_key(|group| group.count)?;
    let advice = main_holder.pool.as_ref().map(|pool| {
        let command = command_on("stacks", pool);
        format!(
            "See what its holders are blocked on with `{command}`, and give that call a timeout."
        )
    });
    Some((held_by(&permits)?, advice))
}

fn in_pool(
    entry: &Entry,
    window: &Window,
    diagnosis: &Diagnosis,
    patience: Instant,
) -> Option<Found> {
    let gauges = &diagnosis.recent.gauges;
    let is_full = gauges.backlog() > 0
        || gauges.usable_threads() > 1 && gauges.busy_threads >= gauges.usable_threads();
    let is_wanted = match diagnosis.cause {
        Cause::Stalled | Cause::SlowTasks => true,
        _ if is_full && still_seconds(window.samples()) >= ALMOST_STALLED => true,
        Cause::Healthy => false,
        _ => !diagnosis.stuck.is_empty(),
    };
    if !is_wanted {
        return None;
    }
    // A capture that comes too late is kept for the next diagnosis.
    let _ = entry.stacks(patience.saturating_duration_since(Instant::now()));
    let mut captures = entry.recent_stacks();
    captures.retain(|stacks| Some(stacks.time) >= diagnosis.since);
    if diagnosis.cause == Cause::SlowTasks {
        return Some((time_spent(captures.iter().map(Arc::as_ref))?, None));
    }
    let latest = captures.last()?;
    let places = stuck_in(latest).unwrap_or_default();
    let Some(limiter) = awaited_limiter(&diagnosis.recent) else {
        return (!places.is_empty()).then(|| (places, advice_on_lock(latest)));
    };
    let command = command_on("status", limiter);
    let advice =
        format!("See who holds its permits with `{command}`. More threads would wait too.");
    let places = format!("Most of its threads wait for limiter {limiter:?}. {places}");
    Some((places.trim_end().to_owned(), Some(advice)))
}

/// A command that can be pasted into a shell, whatever the name.
pub(super) fn command_on(verb: &str, name: &str) -> String {
    let quoted = shlex::try_quote(name).expect("a name has no control character");
    format!("millpond {verb} {}{quoted}", if name.starts_with('-') { "-- " } else { "" })
}

#[cfg(test)]
mod tests {
    use super::command_on;

    #[test]
    fn a_name_in_a_command_stays_one_word() {
        assert_eq!(command_on("stacks", "orders-db"), "millpond stacks orders-db");
        assert_eq!(command_on("stacks", "a; b"), "millpond stacks 'a; b'");
        assert_eq!(command_on("status", "-x"), "millpond status -- -x");
    }
}
