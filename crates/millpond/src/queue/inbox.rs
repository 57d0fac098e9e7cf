//! Where submitters put new tasks. It is under the submitters' lock, and the rest of the queue is
//! under the workers', so the two sides meet once for each batch and not once for each task.

use std::mem;

use super::chunk::{Chunk, NewTask};
use crate::task::{Seq, Tag};

#[allow(clippy::vec_box, reason = "a chunk is handed from list to list, and is large")]
pub(super) type Chunks = Vec<Box<Chunk>>;

/// Tasks in order of arrival. Nothing is known of them here but how many they are.
#[derive(Default)]
#[repr(C)]
pub(crate) struct Inbox {
    len: usize,
    last_seq: Seq,
    /// The chunk that is being filled. It is never empty.
    open: Option<Box<Chunk>>,
    /// Empty chunks, which workers have handed back.
    spares: Chunks,
    full: Chunks,
}

impl Inbox {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// Also numbers the tasks that enter the queue under both locks, when this is empty.
    #[inline]
    pub(crate) fn next_seq(&mut self) -> Seq {
        self.last_seq += 1;
        self.last_seq
    }

    /// Adds a task whose closure, if it has no handle, captures `closure_bytes`. The caller adds its
    /// other parts, each of which is written once, where it stays until the task runs.
    #[inline(always)]
    pub(crate) fn push(&mut self, tag: Tag, closure_bytes: usize) -> NewTask<'_> {
        self.len += 1;
        let tag = tag.numbered(self.next_seq());
        if !self.open.as_ref().is_some_and(|chunk| chunk.has_room(closure_bytes)) {
            self.open_chunk();
        }
        self.open.as_mut().expect("one was just opened").push(tag)
    }

    #[inline(never)]
    fn open_chunk(&mut self) {
        let mut chunk = self.spares.pop().unwrap_or_else(Chunk::new);
        chunk.reset();
        self.full.extend(self.open.replace(chunk));
    }

    /// Moves every task to `batch`, and takes `spares` in return if they are more than its own.
    #[inline]
    pub(super) fn hand_over(&mut self, batch: &mut Chunks, spares: &mut Chunks) {
        self.len = 0;
        batch.append(&mut self.full);
        batch.extend(self.open.take());
        if self.spares.len() < spares.len() {
            mem::swap(&mut self.spares, spares);
        }
    }

    pub(super) fn has_spare_memory(&self) -> bool {
        has_spare_memory(&self.spares) || has_spare_memory(&self.full)
    }

    pub(super) fn trim(&mut self) {
        trim(&mut self.spares);
        self.full.shrink_to(IDLE_LIST_CAPACITY);
    }
}

/// The empty chunks that each side of an idle pool keeps, so that a trickle of tasks allocates none.
const IDLE_SPARES: usize = 1;
pub(super) const IDLE_LIST_CAPACITY: usize = 8;

pub(super) fn has_spare_memory(spares: &Chunks) -> bool {
    spares.len() > IDLE_SPARES || spares.capacity() > IDLE_LIST_CAPACITY
}

pub(super) fn trim(spares: &mut Chunks) {
    spares.truncate(IDLE_SPARES);
    spares.shrink_to(IDLE_LIST_CAPACITY);
}
