//! The callers who wait for a permit, in order, and which of them have no time left for one.

use std::collections::BTreeMap;

use crate::overload::{Backlog, Lateness, RunTime, Wait};
use crate::time::{NEVER, Nanos};

pub(super) struct Waiting<W> {
    pub(super) waiter: W,
    pub(super) since: Nanos,
    /// What was left of the time of the task that asked. `NEVER` outside a task that can time out.
    pub(super) time_left: Nanos,
}

impl<W> Waiting<W> {
    /// The time that it has for waiting and holding together, under the limiter's `deadline`.
    pub(super) fn allowed(&self, deadline: Nanos) -> Nanos {
        self.time_left.min(deadline)
    }
}

pub(super) struct Line<W> {
    waiting: BTreeMap<u64, Waiting<W>>,
    last_number: u64,
    backlog: Backlog,
    hold_time: RunTime,
}

impl<W> Line<W> {
    pub(super) fn new() -> Self {
        Self {
            waiting: BTreeMap::new(),
            last_number: 0,
            backlog: Backlog::default(),
            hold_time: RunTime::UNKNOWN,
        }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.waiting.len()
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub(super) fn first(&self) -> Option<&Waiting<W>> {
        self.waiting.first_key_value().map(|(_, first)| first)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Waiting<W>> {
        self.waiting.values()
    }

    /// The number that the next to join will have.
    pub(super) fn next_number(&self) -> u64 {
        self.last_number + 1
    }

    pub(super) fn push(&mut self, waiting: Waiting<W>) {
        if self.is_empty() {
            self.backlog.note_first_arrival(waiting.since);
        }
        self.last_number += 1;
        self.waiting.insert(self.last_number, waiting);
    }

    pub(super) fn remove(&mut self, number: u64) -> Option<Waiting<W>> {
        self.waiting.remove(&number)
    }

    pub(super) fn pop(&mut self) -> Option<Waiting<W>> {
        self.waiting.pop_first().map(|(_, first)| first)
    }

    #[inline]
    pub(super) fn note_hold(&mut self, held: Nanos, deadline: Nanos, was_late: bool) {
        self.hold_time.record(held, deadline, was_late);
    }

    /// Whether the first should give way to the last, by the rules of `overload/shedding.rs`.
    pub(super) fn should_shed_first(&mut self, deadline: Nanos, now: Nanos) -> bool {
        let (mut all, backlog_age) = (self.waiting.values(), self.backlog.age(now));
        let Some((first, last)) = all.next().zip(all.next_back()) else { return false };
        let lateness = |it: &Waiting<W>| {
            let (allowed, waited) = (it.allowed(deadline), now.saturating_sub(it.since));
            let wait = Wait { allowed, waited, backlog_age, keep_short: deadline != NEVER };
            if allowed == NEVER { Lateness::InTime } else { self.hold_time.lateness(wait) }
        };
        lateness(first) > lateness(last)
            && !self.hold_time.lets_probe_through(now, first.allowed(deadline))
    }
}
