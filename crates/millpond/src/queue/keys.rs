//! Which task holds each key, and which tasks wait behind it.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use crate::task::{Key, KeyMap, Seq};

/// Below this capacity the table is not worth shrinking.
const SMALL: usize = 64;

/// A key is in the table from when one task takes it until none is left to pass it to.
#[derive(Default)]
pub(super) struct Keys {
    held: KeyMap<Holding>,
    blocked: usize,
}

struct Holding {
    /// It may be queued or running.
    holder: Seq,
    /// In ascending order. It allocates nothing until a task has to wait.
    behind: VecDeque<Seq>,
}

impl Keys {
    /// Tasks that are waiting for their key.
    #[inline]
    pub(super) fn blocked(&self) -> usize {
        self.blocked
    }

    pub(super) fn holder(&self, key: Key) -> Option<Seq> {
        self.held.get(&key).map(|holding| holding.holder)
    }

    /// The last task in the line for a key.
    pub(super) fn last_behind(&self, key: Key) -> Option<Seq> {
        self.held.get(&key)?.behind.back().copied()
    }

    /// For each key that tasks wait for: how many do, and the first of them.
    pub(super) fn lines(&self) -> impl Iterator<Item = (usize, Seq)> {
        let held = self.held.values().take(if self.blocked > 0 { usize::MAX } else { 0 });
        held.filter_map(|holding| Some((holding.behind.len(), *holding.behind.front()?)))
    }

    /// Takes the key, or else waits for it and gives false.
    pub(super) fn acquire(&mut self, key: Key, seq: Seq) -> bool {
        match self.held.entry(key) {
            Entry::Vacant(free) => {
                free.insert(Holding { holder: seq, behind: VecDeque::new() });
                true
            }
            Entry::Occupied(mut holding) => {
                holding.get_mut().behind.push_back(seq);
                self.blocked += 1;
                false
            }
        }
    }

    /// For a task that is waiting for the key.
    pub(super) fn stop_waiting(&mut self, key: Key, seq: Seq) {
        if let Some(holding) = self.held.get_mut(&key)
            && let Ok(index) = holding.behind.binary_search(&seq)
        {
            holding.behind.remove(index);
            self.blocked -= 1;
        }
    }

    /// Passes the key on, and says to whom.
    pub(super) fn release(&mut self, key: Key) -> Option<Seq> {
        let Entry::Occupied(mut entry) = self.held.entry(key) else { return None };
        let holding = entry.get_mut();
        let Some(next) = holding.behind.pop_front() else {
            entry.remove();
            return None;
        };
        holding.holder = next;
        self.blocked -= 1;
        Some(next)
    }

    pub(super) fn has_spare_memory(&self) -> bool {
        self.held.capacity() > SMALL.max(8 * self.held.len())
    }

    pub(super) fn trim(&mut self) {
        self.held.shrink_to(2 * self.held.len());
    }
}
