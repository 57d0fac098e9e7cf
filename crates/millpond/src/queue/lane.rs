//! The first-in, first-out queue of plain tasks, in two halves that different locks guard.
//!
//! Submitters fill an [`Inbox`]. Workers empty a [`Lane`], and when it runs dry one of them moves
//! the whole inbox over. So the two sides meet once a batch, not once a task, and no task belongs to
//! a worker before it starts.

use std::collections::VecDeque;
use std::mem;

use crate::task::{Entry, Seq};

/// Entries in a chunk: 4 KiB. Chunks are reused, and no growth ever copies the queue.
const CHUNK: usize = 64;
/// Empty chunks that an idle pool keeps.
const IDLE_SPARES: usize = 2;
/// Empty chunks that a busy pool keeps.
const BUSY_SPARES: usize = 1024;

type Chunk = VecDeque<Entry>;

#[derive(Default)]
pub(crate) struct Inbox {
    last: Chunk,
    full: Vec<Chunk>,
    spares: Vec<Chunk>,
}

/// Entries in order of `Seq`. `first` is empty only if `rest` is, and no chunk in `rest` is empty.
#[derive(Default)]
pub(crate) struct Lane {
    first: Chunk,
    rest: VecDeque<Chunk>,
    len: usize,
    spares: Vec<Chunk>,
}

/// A worker's core still holds the lines of a spare. Writing them all at once fetches them side by
/// side, where otherwise each submission would wait for its own when it next takes the lock.
fn new_chunk(spares: &mut Vec<Chunk>) -> Chunk {
    let Some(spare) = spares.pop() else { return Chunk::with_capacity(CHUNK) };
    let mut spare = Vec::from(spare);
    spare.spare_capacity_mut().fill_with(mem::MaybeUninit::zeroed);
    spare.into()
}

impl Inbox {
    #[inline(always)]
    pub(crate) fn push(&mut self, entry: impl FnOnce() -> Entry) {
        // A loop, so that the compiler sees that the push cannot grow the chunk.
        while self.last.len() == self.last.capacity() {
            self.open_chunk();
        }
        self.last.push_back(entry());
    }

    #[cold]
    fn open_chunk(&mut self) {
        let full = mem::replace(&mut self.last, new_chunk(&mut self.spares));
        if !full.is_empty() {
            self.full.push(full);
        }
    }
}

impl Lane {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn front(&self) -> Option<&Entry> {
        self.first.front()
    }

    #[inline(always)]
    pub(crate) fn pop(&mut self) -> Option<Entry> {
        let entry = self.first.pop_front()?;
        self.len -= 1;
        if self.first.is_empty() && !self.rest.is_empty() {
            self.advance();
        }
        Some(entry)
    }

    #[cold]
    fn advance(&mut self) {
        if let Some(next) = self.rest.pop_front() {
            let spent = mem::replace(&mut self.first, next);
            self.recycle(spent);
        }
    }

    fn recycle(&mut self, spent: Chunk) {
        if self.spares.len() < BUSY_SPARES {
            self.spares.push(spent);
        }
    }

    /// Moves everything over from `inbox`, and gives it empty chunks in return.
    #[inline]
    pub(crate) fn collect(&mut self, inbox: &mut Inbox) {
        if inbox.last.is_empty() {
            return;
        }
        for mut chunk in inbox.full.drain(..) {
            self.append(&mut chunk);
            if chunk.capacity() > 0 {
                self.recycle(chunk);
            }
        }
        self.append(&mut inbox.last);
        if inbox.spares.len() < self.spares.len() {
            mem::swap(&mut inbox.spares, &mut self.spares);
        }
    }

    /// Leaves `chunk` empty. Two neighbours never fit in one chunk, so the lane stays half full.
    #[inline]
    fn append(&mut self, chunk: &mut Chunk) {
        self.len += chunk.len();
        let last = self.rest.back_mut().unwrap_or(&mut self.first);
        if last.is_empty() {
            mem::swap(last, chunk);
        } else if last.len() + chunk.len() <= CHUNK {
            last.append(chunk);
        } else {
            self.rest.push_back(mem::take(chunk));
        }
    }

    /// The chunk that would hold `seq`: 0 for `first`, then those of `rest`.
    fn chunk_of(&self, seq: Seq) -> usize {
        self.rest.partition_point(|chunk| chunk.front().is_some_and(|e| e.tag.seq() <= seq))
    }

    fn chunk_mut(&mut self, index: usize) -> Option<&mut Chunk> {
        match index.checked_sub(1) {
            None => Some(&mut self.first),
            Some(index) => self.rest.get_mut(index),
        }
    }

    pub(crate) fn get(&self, seq: Seq) -> Option<&Entry> {
        let chunk = self.chunk_of(seq).checked_sub(1).map_or(&self.first, |i| &self.rest[i]);
        chunk.get(position(chunk, seq)?)
    }

    /// Takes an entry out from anywhere, and leaves no gap.
    pub(crate) fn remove(&mut self, seq: Seq) -> Option<Entry> {
        let index = self.chunk_of(seq);
        let chunk = self.chunk_mut(index)?;
        let entry = chunk.remove(position(chunk, seq)?)?;
        self.len -= 1;
        self.merge_with_next(index);
        if let Some(before) = index.checked_sub(1) {
            self.merge_with_next(before);
        }
        Some(entry)
    }

    fn merge_with_next(&mut self, index: usize) -> Option<()> {
        if self.rest.get(index)?.len() + self.chunk_mut(index)?.len() <= CHUNK {
            let mut next = self.rest.remove(index)?;
            self.chunk_mut(index)?.append(&mut next);
        }
        Some(())
    }

    /// Gives back the memory that a burst left behind.
    pub(crate) fn trim(&mut self, inbox: &mut Inbox) {
        for spares in [&mut self.spares, &mut inbox.spares] {
            spares.truncate(IDLE_SPARES);
            spares.shrink_to(2 * IDLE_SPARES);
        }
        self.rest.shrink_to(2 * IDLE_SPARES);
        inbox.full.shrink_to(2 * IDLE_SPARES);
    }

    /// Whether [`trim`](Self::trim) would find anything.
    pub(crate) fn is_bloated(&self, inbox: &Inbox) -> bool {
        self.rest.capacity().max(inbox.full.capacity()) > 2 * IDLE_SPARES
            || self.spares.len().max(inbox.spares.len()) > IDLE_SPARES
    }
}

fn position(chunk: &Chunk, seq: Seq) -> Option<usize> {
    chunk.binary_search_by_key(&seq, |entry| entry.tag.seq()).ok()
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::panic::Location;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::metrics::Kind;
    use crate::task::{Inline, Job, Tag};

    fn entry(seq: Seq) -> Entry {
        let tag = Tag::new(Kind::DEFAULT, Location::caller(), 0);
        let mut entry = Entry { job: Job::Inline(Inline::new(|| ())), tag };
        entry.set_seq(seq);
        entry
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_lane_is_a_dense_deque(steps in prop::collection::vec((0..4, 1..200_usize), 1..40)) {
            let (mut inbox, mut lane, mut model) = (Inbox::default(), Lane::default(), VecDeque::new());
            let mut seqs = 0..;
            for (step, n) in steps {
                match step {
                    0 | 1 => for seq in seqs.by_ref().take(n) {
                        inbox.push(|| entry(seq));
                        model.push_back(seq);
                    },
                    2 => for _ in 0..n {
                        prop_assert_eq!(lane.pop().map(|e| e.tag.seq()), model.pop_front());
                    },
                    _ => for i in 0..n.min(model.len()) {
                        let seq = model.remove((n * 31 + i * n) % model.len()).unwrap();
                        prop_assert_eq!(lane.remove(seq).map(|e| e.tag.seq()), Some(seq));
                        prop_assert!(lane.get(seq).is_none());
                    },
                }
                lane.collect(&mut inbox);
                prop_assert_eq!(lane.len(), model.len());
                prop_assert!(lane.rest.len() <= 2 * model.len() / CHUNK + 1);
            }
        }
    }
}
