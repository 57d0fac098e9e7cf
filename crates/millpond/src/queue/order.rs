//! The order in which queued tasks start, expire and are discarded. It holds only their numbers.
//!
//! The tasks that are in a lane's line are not listed here by priority. `Queue` merges the two.

use std::mem;

use super::keys::Keys;
use super::ordered::{Item, OrderedSet};
use crate::task::{Key, Origin, Seq, Standing, Tag, Terms};
use crate::time::{NEVER, Nanos};

#[derive(Default)]
#[repr(C)]
pub(super) struct Order {
    /// Tasks that any worker may take, and that `DiscardOldest` may, by priority and arrival.
    ready: OrderedSet,
    /// The same for tasks that are never discarded: those of slots, scopes, timers and steps.
    ready_and_spared: OrderedSet,
    /// Tasks that wait for their key, and that `DiscardOldest` may take. Keeping this list costs
    /// more than the rest of a key's work, so it is empty until `lists_blocked` is set.
    blocked: OrderedSet,
    lists_blocked: bool,
    /// Every task that has a timeout of its own, by its deadline.
    deadlines: OrderedSet,
    keys: Keys,
    bytes: usize,
    scheduled: usize,
}

/// Sorts higher priorities first.
#[inline]
fn rank(priority: i32) -> u64 {
    (i64::from(i32::MAX) - i64::from(priority)).cast_unsigned()
}

/// The priority and the number of a ranked task.
#[inline]
fn unranked((rank, seq): Item) -> (i32, Seq) {
    ((i64::from(i32::MAX) - rank.cast_signed()) as i32, seq)
}

impl Order {
    /// Tasks that any worker may take now.
    #[inline]
    pub(super) fn ready(&self) -> usize {
        self.ready.len() + self.ready_and_spared.len()
    }

    #[inline]
    pub(super) fn keys(&self) -> &Keys {
        &self.keys
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn scheduled(&self) -> usize {
        self.scheduled
    }

    /// Adds the newest task. It takes its key, or else becomes `Blocked`. True if it belongs in its
    /// lane's line, in which case only its key and its deadline are kept here.
    #[inline]
    pub(super) fn add(&mut self, seq: Seq, terms: &mut Terms, lane_priority: i32) -> bool {
        if terms.options.key.is_some_and(|key| !self.keys.acquire(key, seq)) {
            terms.standing = Standing::Blocked;
        }
        if terms.deadline != NEVER {
            self.deadlines.insert((terms.deadline, seq));
        }
        self.bytes = self.bytes.wrapping_add(terms.weight());
        self.scheduled += usize::from(terms.origin == Origin::Schedule);
        // A task that weighs something is listed so that `victims_up_to` finds it.
        let in_line = terms.standing == Standing::Ready
            && !terms.is_spared()
            && terms.options.priority == lane_priority
            && terms.weight() == 0;
        if !in_line {
            self.list(seq, terms);
        }
        in_line
    }

    /// Forgets a task. One that held its key still does, until [`release`](Self::release).
    #[inline]
    pub(super) fn remove(&mut self, seq: Seq, terms: &Terms, was_in_line: bool) {
        if !was_in_line {
            self.unlist(seq, terms);
        }
        if let (Some(key), Standing::Blocked) = (terms.options.key, terms.standing) {
            self.keys.stop_waiting(key, seq);
        }
        if terms.deadline != NEVER {
            self.deadlines.remove((terms.deadline, seq));
        }
        self.bytes = self.bytes.wrapping_sub(terms.weight());
        self.scheduled -= usize::from(terms.origin == Origin::Schedule);
    }

    /// For a task that is not in the line, or has just left it.
    pub(super) fn set_standing(
        &mut self,
        seq: Seq,
        terms: &mut Terms,
        standing: Standing,
        was_in_line: bool,
    ) {
        if !was_in_line {
            self.unlist(seq, terms);
        }
        terms.standing = standing;
        self.list(seq, terms);
    }

    /// Passes a key on, and says to whom. The caller makes that task `Ready`.
    pub(super) fn release(&mut self, key: Key) -> Option<Seq> {
        self.keys.release(key)
    }

    /// The priority and the number of the next task to start.
    #[inline]
    pub(super) fn next(&self) -> Option<(i32, Seq)> {
        let Some(spared) = self.ready_and_spared.first() else {
            return self.ready.first().map(unranked);
        };
        Some(unranked(self.ready.first().map_or(spared, |other| other.min(spared))))
    }

    #[inline]
    pub(super) fn next_deadline(&self) -> Option<(Nanos, Seq)> {
        self.deadlines.first()
    }

    /// Makes the next two methods cover blocked tasks too, from now on. `tasks` has all of those.
    pub(super) fn list_blocked<'a>(&mut self, tasks: impl Iterator<Item = (&'a Tag, &'a Terms)>) {
        if !mem::replace(&mut self.lists_blocked, true) {
            for (tag, terms) in tasks.filter(|(_, terms)| terms.standing == Standing::Blocked) {
                self.list(tag.seq(), terms);
            }
        }
    }

    /// The priority and the number of the oldest task of the lowest priority that may be discarded.
    pub(super) fn victim(&self) -> Option<(i32, Seq)> {
        let sets = [&self.ready, &self.blocked].into_iter();
        sets.filter_map(OrderedSet::first_of_last_order).map(unranked).min()
    }

    /// Every task of at most `priority` that may be discarded.
    pub(super) fn victims_up_to(&self, priority: i32) -> impl Iterator<Item = Seq> {
        let sets = [&self.ready, &self.blocked].into_iter();
        sets.flat_map(move |set| set.items_from(rank(priority))).map(|(_, seq)| seq)
    }

    #[inline]
    fn list(&mut self, seq: Seq, terms: &Terms) {
        if let Some(set) = self.set_for(terms) {
            set.insert((rank(terms.options.priority), seq));
        }
    }

    #[inline]
    fn unlist(&mut self, seq: Seq, terms: &Terms) {
        if let Some(set) = self.set_for(terms) {
            set.remove((rank(terms.options.priority), seq));
        }
    }

    /// A claimed task is in none: it has a thread, and discarding it would free no room.
    #[inline]
    fn set_for(&mut self, terms: &Terms) -> Option<&mut OrderedSet> {
        match (terms.standing, terms.is_spared()) {
            (Standing::Ready, false) => Some(&mut self.ready),
            (Standing::Ready, true) => Some(&mut self.ready_and_spared),
            (Standing::Blocked, false) if self.lists_blocked => Some(&mut self.blocked),
            (Standing::Blocked | Standing::Claimed, _) => None,
        }
    }

    pub(super) fn has_spare_memory(&self) -> bool {
        let sets = [&self.ready, &self.ready_and_spared, &self.blocked, &self.deadlines];
        sets.into_iter().any(OrderedSet::has_spare_memory) || self.keys.has_spare_memory()
    }

    pub(super) fn trim(&mut self) {
        for set in
            [&mut self.ready, &mut self.ready_and_spared, &mut self.blocked, &mut self.deadlines]
        {
            set.trim();
        }
        self.keys.trim();
    }
}
