//! The tasks that are waiting for a thread, and the order in which they leave.
//!
//! A plain task only ever touches the [`Lane`]. A task with any [`Terms`] waits aside, in trees,
//! and is merged with the lane by priority and then by arrival. Removal is eager in both, so
//! nothing is left behind. This room has no locks and no clock.

mod delays;
mod keys;
mod lane;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

pub(crate) use delays::Delays;
use keys::Keys;
pub(crate) use lane::{Inbox, Lane};

use crate::task::{Entry, Key, Seq};
use crate::time::{NEVER, Nanos};

/// Why a task is not plain.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Terms {
    pub(crate) priority: i32,
    pub(crate) key: Option<Key>,
    /// What it is charged against `queue_bytes`.
    pub(crate) bytes: usize,
    /// When its own `timeout` ends.
    pub(crate) deadline: Nanos,
    pub(crate) origin: Origin,
}

/// How a task came into the queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    Submission,
    /// Through a slot or a scope, so it cannot be discarded.
    Reservation,
    /// From the timetable: it cannot be discarded, and counts against `scheduled_capacity`.
    Schedule,
}

impl Terms {
    pub(crate) const PLAIN: Self =
        Self { priority: 0, key: None, bytes: 0, deadline: NEVER, origin: Origin::Submission };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Standing {
    /// The next free worker may take it.
    Ready,
    /// A thread is being started for it.
    Claimed,
    /// Another task holds its key.
    Blocked,
}

struct Aside {
    entry: Entry,
    terms: Terms,
    standing: Standing,
}

#[derive(Default)]
pub(crate) struct Queue {
    pub(crate) lane: Lane,
    /// Those aside that are `Ready`, in the order that they start.
    ready: BTreeSet<(Reverse<i32>, Seq)>,
    aside: BTreeMap<Seq, Aside>,
    /// Those aside that `DiscardOldest` may take, in the order that it does.
    victims: BTreeSet<(i32, Seq)>,
    keys: Keys,
    bytes: usize,
    scheduled: usize,
}

impl Queue {
    pub(crate) fn len(&self) -> usize {
        self.lane.len() + self.aside.len()
    }

    /// Tasks that any worker may take now.
    pub(crate) fn ready(&self) -> usize {
        self.lane.len() + self.ready.len()
    }

    /// Tasks that are waiting for their key.
    pub(crate) fn blocked(&self) -> usize {
        self.keys.blocked()
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Tasks that came from the timetable.
    pub(crate) fn scheduled(&self) -> usize {
        self.scheduled
    }

    pub(crate) fn is_blocked(&self, terms: &Terms) -> bool {
        terms.key.is_some_and(|key| self.keys.is_held(key))
    }

    /// Adds a task that is not plain, or is claimed. Its `Seq` is the highest so far.
    pub(crate) fn set_aside(&mut self, entry: Entry, terms: Terms, mut standing: Standing) {
        let seq = entry.tag.seq();
        if terms.key.is_some_and(|key| !self.keys.acquire(key, seq)) {
            standing = Standing::Blocked;
        }
        self.bytes = self.bytes.wrapping_add(terms.bytes);
        self.scheduled += usize::from(terms.origin == Origin::Schedule);
        let aside = Aside { entry, terms, standing };
        if standing == Standing::Ready {
            self.ready.insert(aside.rank());
        }
        if aside.is_victim() {
            self.victims.insert((aside.terms.priority, seq));
        }
        self.aside.insert(seq, aside);
    }

    /// Lets any worker take a task that was claimed or blocked.
    pub(crate) fn make_ready(&mut self, seq: Seq) {
        if let Some(aside) = self.aside.get_mut(&seq) {
            aside.standing = Standing::Ready;
            self.ready.insert(aside.rank());
            if aside.is_victim() {
                self.victims.insert((aside.terms.priority, seq));
            }
        }
    }

    /// The next task, if it is known to be a plain one.
    #[inline]
    pub(crate) fn peek_plain(&self) -> Option<&Entry> {
        if self.ready.is_empty() { self.lane.front() } else { None }
    }

    #[inline]
    pub(crate) fn pop_plain(&mut self) -> Option<Entry> {
        if self.ready.is_empty() { self.lane.pop() } else { None }
    }

    /// The next task to start. It holds its key until [`release`](Self::release).
    #[inline]
    pub(crate) fn pop(&mut self) -> Option<(Entry, Terms)> {
        let plain = self.lane.front().map(|entry| (Reverse(0), entry.tag.seq()));
        match self.ready.first() {
            Some(&best) if plain.is_none_or(|plain| best < plain) => self.take(best.1),
            _ => Some((self.lane.pop()?, Terms::PLAIN)),
        }
    }

    pub(crate) fn get(&self, seq: Seq) -> Option<(&Entry, &Terms, Standing)> {
        match self.aside.get(&seq) {
            Some(aside) => Some((&aside.entry, &aside.terms, aside.standing)),
            None => Some((self.lane.get(seq)?, &Terms::PLAIN, Standing::Ready)),
        }
    }

    /// One task that is not blocked, to start out of turn. It holds its key as after `pop`.
    pub(crate) fn take(&mut self, seq: Seq) -> Option<(Entry, Terms)> {
        self.extract(seq).map(|aside| (aside.entry, aside.terms))
    }

    /// One task that will not run here. Its key passes on.
    pub(crate) fn remove(&mut self, seq: Seq) -> Option<(Entry, Terms)> {
        let Aside { entry, terms, standing } = self.extract(seq)?;
        match (terms.key, standing) {
            (Some(key), Standing::Blocked) => self.keys.leave_line(key, seq),
            (Some(key), _) => self.release(key),
            (None, _) => {}
        }
        Some((entry, terms))
    }

    pub(crate) fn release(&mut self, key: Key) {
        if let Some(next) = self.keys.release(key) {
            self.make_ready(next);
        }
    }

    pub(crate) fn oldest(&self) -> Option<&Entry> {
        let aside = self.aside.first_key_value().map(|(_, aside)| &aside.entry);
        self.lane.front().into_iter().chain(aside).min_by_key(|entry| entry.tag.seq())
    }

    /// The priority and `Seq` of the oldest task of the lowest priority that may be discarded.
    pub(crate) fn victim(&self) -> Option<(i32, Seq)> {
        let plain = self.lane.front().map(|entry| (0, entry.tag.seq()));
        plain.into_iter().chain(self.victims.first().copied()).min()
    }

    /// Whether discarding tasks of at most `priority` could free `bytes`.
    pub(crate) fn can_free(&self, bytes: usize, priority: i32) -> bool {
        let mut left = bytes;
        let mut victims = self.victims.range(..=(priority, Seq::MAX));
        left == 0
            || victims.any(|(_, seq)| {
                left = left.saturating_sub(self.aside[seq].terms.bytes);
                left == 0
            })
    }

    /// The tasks that are not plain.
    pub(crate) fn aside(&self) -> impl Iterator<Item = &Entry> {
        self.aside.values().map(|aside| &aside.entry)
    }

    fn extract(&mut self, seq: Seq) -> Option<Aside> {
        let Some(aside) = self.aside.remove(&seq) else {
            let entry = self.lane.remove(seq)?;
            return Some(Aside { entry, terms: Terms::PLAIN, standing: Standing::Ready });
        };
        if aside.standing == Standing::Ready {
            self.ready.remove(&aside.rank());
        }
        if aside.is_victim() {
            self.victims.remove(&(aside.terms.priority, seq));
        }
        self.bytes = self.bytes.wrapping_sub(aside.terms.bytes);
        self.scheduled -= usize::from(aside.terms.origin == Origin::Schedule);
        Some(aside)
    }
}

impl Aside {
    fn rank(&self) -> (Reverse<i32>, Seq) {
        (Reverse(self.terms.priority), self.entry.tag.seq())
    }

    /// A claimed task takes no room in the queue, so discarding it would free none.
    fn is_victim(&self) -> bool {
        self.terms.origin == Origin::Submission && self.standing != Standing::Claimed
    }
}
