//! The room that slots hold.

use super::admission::{Room, Share};
use crate::task::{Key, KeyMap, Options};

#[derive(Default)]
pub(super) struct Reserved {
    slots: usize,
    bytes: usize,
    by_tenant: KeyMap<Share>,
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

    pub(super) fn share_of(&self, tenant: Key) -> Share {
        self.by_tenant.get(&tenant).copied().unwrap_or_default()
    }

    pub(super) fn add(&mut self, room: Room, options: &Options) {
        let bytes = weight(room, options.bytes);
        self.slots += 1;
        self.bytes = self.bytes.wrapping_add(bytes);
        if let Some(tenant) = options.tenant_hash() {
            let share = self.by_tenant.entry(tenant).or_default();
            share.places += 1;
            share.bytes = share.bytes.wrapping_add(bytes);
        }
    }

    pub(super) fn remove(&mut self, room: Room, options: &Options) {
        let bytes = weight(room, options.bytes);
        self.slots -= 1;
        self.bytes = self.bytes.wrapping_sub(bytes);
        if let Some(tenant) = options.tenant_hash()
            && let Some(share) = self.by_tenant.get_mut(&tenant)
        {
            share.places -= 1;
            share.bytes = share.bytes.wrapping_sub(bytes);
            if share.places == 0 {
                self.by_tenant.remove(&tenant);
            }
            if self.by_tenant.is_empty() {
                self.by_tenant.shrink_to_fit();
            }
        }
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
