//! Empty chunks, kept so that a busy pool allocates none.

use super::chunk::Chunk;

#[allow(clippy::vec_box, reason = "a chunk is handed from list to list, and is large")]
pub(super) type Chunks = Vec<Box<Chunk>>;

/// The most that one side of a busy pool keeps.
const BUSY: usize = 2048;
/// What one side of an idle pool keeps, which is enough for a trickle of tasks.
const IDLE: usize = 1;
/// The capacity that any list of chunks keeps in an idle pool.
pub(super) const IDLE_LIST_CAPACITY: usize = 8;

#[derive(Default)]
pub(super) struct Spares(Chunks);

impl Spares {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn take(&mut self) -> Box<Chunk> {
        let mut chunk = self.0.pop().unwrap_or_else(Chunk::new);
        chunk.reset();
        chunk
    }

    pub(super) fn give(&mut self, empty: Box<Chunk>) {
        if self.0.len() < BUSY {
            self.0.push(empty);
        }
    }

    pub(super) fn has_spare_memory(&self) -> bool {
        self.0.len() > IDLE || self.0.capacity() > IDLE_LIST_CAPACITY
    }

    pub(super) fn trim(&mut self) {
        self.0.truncate(IDLE);
        self.0.shrink_to(IDLE_LIST_CAPACITY);
    }
}
