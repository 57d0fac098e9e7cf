//! Tasks in order of the time that they are due, in a heap that knows where each one is.
//!
//! Most timers are cancelled before they fire. Adding one and taking it out again usually touches
//! only the heap's last few nodes, however many others there are.

use std::ptr;

use crate::task::{Entry, Header};
use crate::time::{NEVER, Nanos};

const CHILDREN: usize = 4;
/// Below this capacity the heap is not worth shrinking.
const SMALL: usize = 16;

/// The due time, then the order of arrival.
type Key = (Nanos, u64);

/// A record's `Header::place` is its index here, for as long as it is here.
#[derive(Default)]
pub(crate) struct Delays {
    keys: Vec<Key>,
    entries: Vec<Entry>,
    added: u64,
}

impl Delays {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.keys.len()
    }

    #[inline]
    pub(crate) fn next(&self) -> Nanos {
        self.keys.first().map_or(NEVER, |key| key.0)
    }

    #[inline]
    pub(crate) fn add(&mut self, entry: Entry, due: Nanos) {
        self.added += 1;
        self.keys.push((due, self.added));
        self.entries.push(entry);
        self.settle(self.len() - 1);
    }

    /// `None` if the task is not here, wherever else it may be.
    #[inline(always)]
    pub(crate) fn remove(&mut self, task: &Header) -> Option<Entry> {
        let index = task.place();
        let found = self.entries.get(index)?.job.task()?;
        if ptr::eq(found.header(), task) { Some(self.take(index)) } else { None }
    }

    /// Takes out the tasks that `which` picks, in the order that they would be due.
    pub(crate) fn extract(&mut self, which: impl Fn(&Entry) -> bool) -> Vec<Entry> {
        if !self.entries.iter().any(&which) {
            return Vec::new();
        }
        let mut all: Vec<_> = self.keys.drain(..).zip(self.entries.drain(..)).collect();
        all.sort_unstable_by_key(|(key, _)| *key);
        let picked = all.extract_if(.., |(_, entry)| which(entry)).map(|(_, e)| e).collect();
        // A sorted list is a heap.
        (self.keys, self.entries) = all.into_iter().unzip();
        (0..self.len()).for_each(|index| self.mark(index));
        picked
    }

    /// The entry is read last and straight from its place, since each copy of it is a stall.
    #[inline(always)]
    pub(crate) fn take(&mut self, index: usize) -> Entry {
        self.move_to_end(index);
        self.entries.pop().expect("there is an entry for each key")
    }

    /// Removes a key, and leaves its entry behind all the others.
    fn move_to_end(&mut self, index: usize) {
        self.keys.swap_remove(index);
        let last = self.len();
        if index < last {
            self.entries.swap(index, last);
            self.settle(index);
        }
        if self.keys.capacity() > SMALL.max(4 * last) {
            let room = SMALL.max(2 * last);
            self.keys.shrink_to(room);
            self.entries.shrink_to(room);
        }
    }

    /// Moves one node up or down to where it belongs.
    #[inline]
    fn settle(&mut self, mut index: usize) {
        while let Some(other) = self.later_parent(index).or_else(|| self.earlier_child(index)) {
            self.keys.swap(index, other);
            self.entries.swap(index, other);
            self.mark(index);
            index = other;
        }
        self.mark(index);
    }

    #[inline]
    fn later_parent(&self, index: usize) -> Option<usize> {
        let parent = index.checked_sub(1)? / CHILDREN;
        (self.keys[parent] > self.keys[index]).then_some(parent)
    }

    #[inline]
    fn earlier_child(&self, index: usize) -> Option<usize> {
        let first = CHILDREN * index + 1;
        let child = (first..self.len().min(first + CHILDREN)).min_by_key(|i| self.keys[*i])?;
        (self.keys[child] < self.keys[index]).then_some(child)
    }

    #[inline]
    fn mark(&self, index: usize) {
        if let Some(task) = self.entries[index].job.task() {
            task.header().set_place(index);
        }
    }
}
