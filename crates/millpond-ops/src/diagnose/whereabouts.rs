//! What stacks and a limiter's holders add to a diagnosis.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::text::{count, percent, seconds};
use crate::{CallerGroup, Permits, StackGroup, Stacks, Summary};

/// A task that has run for less than this may only be passing through.
const SETTLED_SECONDS: f64 = 2.0;
/// The most places or callers in one sentence.
const NAMED: usize = 3;

fn is_known(group: &StackGroup) -> bool {
    group.threads.iter().any(|thread| thread.state.is_some())
}

/// Where the stuck tasks are: the odd ones out, and then the most numerous.
pub(crate) fn stuck_in(stacks: &Stacks) -> Option<String> {
    let stuck = stacks.groups.iter().filter(|group| is_known(group)).filter_map(|group| {
        let settled = group.threads.iter().filter(|it| it.task.run_time_seconds >= SETTLED_SECONDS);
        Some((settled.count(), group)).filter(|(tasks, _)| *tasks > 0)
    });
    let mut odd: Vec<(usize, &StackGroup)> = stuck.collect();
    let (largest, _) = odd.iter().enumerate().max_by_key(|(_, (tasks, _))| *tasks)?;
    let largest = odd.remove(largest);
    let mut clauses: Vec<String> = Vec::new();
    for (tasks, group) in odd.iter().take(NAMED).chain([&largest]) {
        clauses.push(format!("{} {} {}", count(*tasks, "task"), is_or_are(*tasks), group.place));
    }
    let rest: usize = odd.iter().skip(NAMED).map(|(tasks, _)| tasks).sum();
    clauses.extend((rest > 0).then(|| format!("{rest} more {} elsewhere", is_or_are(rest))));
    Some(clauses.join("; ") + ".")
}

fn is_or_are(tasks: usize) -> &'static str {
    if tasks == 1 { "is" } else { "are" }
}

/// What to do, if some tasks wait for a lock and others are blocked on something else.
pub(crate) fn advice_on_lock(stacks: &Stacks) -> Option<String> {
    // Without symbols, a wait for a lock looks like any other wait for a thread.
    let is_waiter = |group: &&StackGroup| {
        group.waits_for_lock || group.function.is_none() && group.place.contains("another thread")
    };
    let (waiters, suspects): (Vec<&StackGroup>, Vec<&StackGroup>) =
        stacks.groups.iter().partition(is_waiter);
    let who = match suspects[..] {
        _ if waiters.is_empty() => return None,
        [] => return None,
        [only] => format!(
            "Look at the {:?} task first: it probably holds the lock that the others wait for.",
            only.threads.first()?.task.kind
        ),
        _ => {
            "Some tasks wait for a lock, which one of the others probably holds: `millpond stacks` \
              shows them all."
                .to_owned()
        }
    };
    Some(format!(
        "{who} Give its call a timeout, or release the lock before it. More threads would wait too."
    ))
}

/// The limiter that a pool's threads mostly wait for.
pub(crate) fn awaited_limiter(recent: &Summary) -> Option<&str> {
    let (name, waiters) = recent.limiter_waiters.iter().max_by(|a, b| a.1.total_cmp(b.1))?;
    (*waiters > 0.5 * recent.mean_busy_threads).then_some(name)
}

/// Where the threads' time goes, with each thread of each capture as a sample.
pub(crate) fn time_spent<'a>(captures: impl Iterator<Item = &'a Stacks>) -> Option<String> {
    let mut places: BTreeMap<&str, usize> = BTreeMap::new();
    for group in captures.flat_map(|stacks| &stacks.groups).filter(|group| is_known(group)) {
        *places.entry(&group.place).or_default() += group.threads.len();
    }
    let samples: usize = places.values().sum();
    let mut places = Vec::from_iter(places);
    places.sort_by_key(|(_, threads)| Reverse(*threads));
    let share = |threads: usize| percent((threads as f64 / samples as f64 * 100.0).round() / 100.0);
    let clauses = places.iter().take(NAMED).map(|(place, it)| format!("{} {place}", share(*it)));
    let clauses = clauses.collect::<Vec<_>>().join("; ");
    (samples > 0).then(|| format!("In {} of its threads: {clauses}.", count(samples, "sample")))
}

/// Who has most of a limiter's permits.
pub(crate) fn held_by(permits: &Permits) -> Option<String> {
    let mut holders: Vec<&CallerGroup> = permits.holders.iter().collect();
    holders.sort_by_key(|group| Reverse(group.count));
    let clauses = holders.iter().take(NAMED).map(|group| {
        let kind = group.kind.as_ref().map(|kind| format!("{kind:?} ")).unwrap_or_default();
        let who = match &group.pool {
            Some(pool) => format!("{kind}tasks of pool {pool:?}"),
            None if kind.is_empty() => "code outside any pool".to_owned(),
            None => format!("{kind}jobs"),
        };
        let age = seconds(group.oldest_seconds);
        format!("{} with {who} at {}, for up to {age}", group.count, group.location)
    });
    let clauses = clauses.collect::<Vec<_>>().join("; ");
    (!holders.is_empty()).then(|| format!("Its permits are out: {clauses}."))
}
