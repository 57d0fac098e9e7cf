//! Sheds the tasks that can no longer finish in time, when a worker comes free.
//!
//! `overload/shedding.rs` says when a task is overdue. An overdue task is shed only for a *rival*: a
//! younger task of the same tenant and at least its priority, which is less late and which wants
//! the same thread or key. With no rival, starting it costs nobody anything. Tasks are only ever
//! taken out, so the order of the rest is as it was.

use super::state::{BATCH, Head, PoolGuard};
use super::waiters::Waiter;
use crate::overload::{Lateness, Wait};
use crate::queue::Place;
use crate::task::{Standing, Tag, Terms};
use crate::time::{NEVER, Nanos};

/// How many of the latest arrivals are searched for a rival.
const SEARCHED: usize = 64;

/// Whether a queued task may have to be shed. This is all that a worker asks for most tasks.
#[inline(always)]
pub(super) fn is_candidate(head: &Head, place: Place, now: Nanos) -> bool {
    let (tag, terms) = head.tasks.queue().at(place);
    !terms.is_spared() && lateness(head, tag, terms, now) > Lateness::InTime
}

/// Sheds until the next task is worth starting, up to a batch. False if there may be more to shed.
pub(super) fn shed_overdue(pool: &mut PoolGuard<'_>, now: Nanos) -> bool {
    (0..BATCH).any(|_| !shed_one(pool, now))
}

fn shed_one(pool: &mut PoolGuard<'_>, now: Nanos) -> bool {
    let queue = pool.head.tasks.queue();
    let Some((_, next)) = queue.next() else { return false };
    let (next_tag, next_terms) = queue.at(next);

    // The lowest priority goes first, although it is not in the way, to free its places.
    let lowest = queue.victim(next_terms.options.tenant_hash()).map(|(_, seq)| seq);
    let lowest = lowest.filter(|seq| *seq != next_tag.seq()).and_then(|seq| queue.find(seq));
    let seq = if let Some(lowest) = lowest.filter(|lowest| should_give_way(pool, *lowest, now)) {
        queue.at(lowest).0.seq()
    } else if should_give_way(pool, next, now) {
        let (tag, allowed) = (*next_tag, time_allowed(&pool.head, next_terms));
        if pool.head.tasks.lets_probe_through(tag.kind(), now, allowed) {
            return false;
        }
        tag.seq()
    } else {
        return false;
    };

    let ending = pool.head.tasks.shed(seq);
    // The worker has a task to start, and the closure's destructor could take any time.
    pool.effects().use_helpers = true;
    pool.effects().endings.extend(ending);
    true
}

fn should_give_way(pool: &PoolGuard<'_>, place: Place, now: Nanos) -> bool {
    is_candidate(&pool.head, place, now) && has_rival(pool, place, now)
}

fn has_rival(pool: &PoolGuard<'_>, place: Place, now: Nanos) -> bool {
    let (head, queue) = (&*pool.head, pool.head.tasks.queue());
    let (own_tag, own) = queue.at(place);
    let own_lateness = lateness(head, own_tag, own, now);
    let could_win = |tag: &Tag, terms: &Terms| {
        terms.options.tenant_hash() == own.options.tenant_hash()
            && terms.options.priority >= own.options.priority
            && lateness(head, tag, terms, now) < own_lateness
    };
    let is_rival =
        |(tag, terms): (&Tag, &Terms)| tag.seq() > own_tag.seq() && could_win(tag, terms);

    if queue.last_behind(own.options.key).is_some_and(is_rival) {
        return true;
    }
    if let Some(Waiter::Task { offer, .. }) = head.waiters.last()
        && could_win(&offer.entry.tag, &offer.entry.terms)
        && queue
            .holder_of(offer.entry.terms.options.key)
            .is_none_or(|_| offer.entry.terms.options.key == own.options.key)
    {
        return true;
    }
    let is_held_back = own.account.is_some_and(|id| queue.tenants().get(id).held_back() > 0);
    let lacks_threads = queue.ready() > pool.load().idle_workers(&head.settings);
    let is_ready_rival =
        |task: (&Tag, &Terms)| task.1.standing == Standing::Ready && is_rival(task);
    (lacks_threads || is_held_back) && queue.any_of_youngest(own.account, SEARCHED, is_ready_rival)
}

/// The shorter of a task's own timeout and the pool's deadline. `NEVER` if it has neither.
#[inline]
fn time_allowed(head: &Head, terms: &Terms) -> Nanos {
    terms.options.timeout.min(head.tasks.deadline())
}

#[inline(always)]
fn lateness(head: &Head, tag: &Tag, terms: &Terms, now: Nanos) -> Lateness {
    let allowed = time_allowed(head, terms);
    if allowed == NEVER {
        return Lateness::InTime;
    }
    // A task that waited for room has used more of its time than it has spent in the queue.
    let by_own_timeout = terms.options.timeout.saturating_sub(terms.deadline.saturating_sub(now));
    let in_queue = now.saturating_sub(tag.since);
    let waited = if terms.deadline == NEVER { in_queue } else { in_queue.max(by_own_timeout) };
    // Short of overload this holds for nearly every task, and saves working out its budget.
    if Wait::is_within_any_budget(waited, allowed) {
        return Lateness::InTime;
    }
    let wait = Wait {
        allowed,
        waited,
        backlog_age: head.tasks.queue().backlog_of(terms.account).age(now),
        keep_short: head.settings.keeps_queue_short(),
    };
    head.tasks.run_time(tag.kind()).lateness(wait)
}
