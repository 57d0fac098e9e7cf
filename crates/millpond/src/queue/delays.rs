//! Tasks that are not yet due, in a heap that knows where each one is.
//!
//! Most timers are cancelled before they fire. Adding one and taking it out again usually touches
//! only the heap's last few nodes, however many others there are.

use crate::task::{Entry, Role};
use crate::time::{NEVER, Nanos};

const CHILDREN: usize = 4;
/// Below this capacity the heap is not worth shrinking.
const SMALL: usize = 16;

/// A task's index is its place in `entries`, and is what its `TaskState::Scheduled` holds. The list
/// has no gaps, so that it can shrink: the last entry moves into the place of one that leaves.
#[derive(Default)]
pub(crate) struct Delays {
    heap: Vec<HeapNode>,
    entries: Vec<Entry>,
    /// For each entry, the place of its node in the heap.
    nodes: Vec<usize>,
    added: u64,
    repeats: usize,
}

/// Nodes compare by due time, and then by order of arrival.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct HeapNode {
    due: Nanos,
    arrival: u64,
    entry: usize,
}

impl Delays {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    /// How many of them are the next runs of repeats.
    pub(crate) fn repeats(&self) -> usize {
        self.repeats
    }

    /// When the first is due. A `then` step is due `NEVER` until its input is there.
    #[inline]
    pub(crate) fn next_due(&self) -> Nanos {
        self.heap.first().map_or(NEVER, |node| node.due)
    }

    /// The index of the first.
    pub(crate) fn next(&self) -> Option<usize> {
        self.heap.first().map(|node| node.entry)
    }

    /// The index of the last repeat that is below `limit`.
    pub(crate) fn repeat_below(&self, limit: usize) -> Option<usize> {
        let entries = &self.entries[..limit.min(self.len())];
        let is_repeat = |entry: &Entry| entry.terms.options.role == Role::Repeat;
        (self.repeats > 0).then(|| entries.iter().rposition(is_repeat))?
    }

    /// Its index will be the [`len`](Self::len) from before this call.
    #[inline]
    pub(crate) fn add(&mut self, entry: Entry, due: Nanos) {
        let index = self.len();
        self.added += 1;
        self.repeats += usize::from(entry.terms.options.role == Role::Repeat);
        self.entries.push(entry);
        self.nodes.push(index);
        self.heap.push(HeapNode { due, arrival: self.added, entry: index });
        self.sift(index);
    }

    pub(crate) fn set_due(&mut self, index: usize, due: Nanos) {
        self.added += 1;
        self.heap[self.nodes[index]] = HeapNode { due, arrival: self.added, entry: index };
        self.sift(self.nodes[index]);
    }

    #[inline]
    pub(crate) fn remove(&mut self, index: usize) -> Entry {
        let node = self.nodes[index];
        self.heap.swap_remove(node);
        if node < self.heap.len() {
            self.sift(node);
        }

        self.nodes.swap_remove(index);
        let entry = self.entries.swap_remove(index);
        if let Some(moved) = self.entries.get(index) {
            self.heap[self.nodes[index]].entry = index;
            if let Some(record) = moved.record() {
                record.header().set_schedule_index(index);
            }
        }

        self.repeats -= usize::from(entry.terms.options.role == Role::Repeat);
        if self.entries.capacity() > SMALL.max(4 * self.len()) {
            self.shrink();
        }
        entry
    }

    #[cold]
    fn shrink(&mut self) {
        let capacity = SMALL.max(2 * self.len());
        self.heap.shrink_to(capacity);
        self.entries.shrink_to(capacity);
        self.nodes.shrink_to(capacity);
    }

    /// Moves one node up or down to where it belongs.
    #[inline]
    fn sift(&mut self, mut node: usize) {
        while let Some(other) = self.later_parent(node).or_else(|| self.earlier_child(node)) {
            self.heap.swap(node, other);
            self.nodes[self.heap[node].entry] = node;
            node = other;
        }
        self.nodes[self.heap[node].entry] = node;
    }

    #[inline]
    fn later_parent(&self, node: usize) -> Option<usize> {
        let parent = node.checked_sub(1)? / CHILDREN;
        (self.heap[parent] > self.heap[node]).then_some(parent)
    }

    #[inline]
    fn earlier_child(&self, node: usize) -> Option<usize> {
        let first = CHILDREN * node + 1;
        let child = (first..self.heap.len().min(first + CHILDREN)).min_by_key(|i| self.heap[*i])?;
        (self.heap[child] < self.heap[node]).then_some(child)
    }
}
