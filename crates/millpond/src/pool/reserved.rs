//! The room that slots hold.

use super::admission::Room;

#[derive(Default)]
pub(super) struct Reserved {
    slots: usize,
    bytes: usize,
    /// The most slots that an idle worker has stayed for, when it would otherwise have left.
    stayed_for: usize,
}

impl Reserved {
    #[inline]
    pub(super) fn slots(&self) -> usize {
        self.slots
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn add(&mut self, room: Room, bytes: usize) {
        self.slots += 1;
        self.bytes = self.bytes.wrapping_add(weight(room, bytes));
    }

    pub(super) fn remove(&mut self, room: Room, bytes: usize) {
        self.slots -= 1;
        self.bytes = self.bytes.wrapping_sub(weight(room, bytes));
    }

    /// Notes that a worker sleeps with no time limit because of the slots that there are now.
    pub(super) fn note_worker_stayed(&mut self) {
        self.stayed_for = self.stayed_for.max(self.slots);
    }

    /// Whether such a worker may no longer be needed, and so has to be woken to find out.
    #[inline]
    pub(super) fn has_released_worker(&self) -> bool {
        self.slots < self.stayed_for
    }

    pub(super) fn note_workers_woken(&mut self) {
        self.stayed_for = 0;
    }
}

/// A slot that has a thread will not wait, so it weighs nothing.
fn weight(room: Room, bytes: usize) -> usize {
    if room == Room::Queue { bytes } else { 0 }
}
