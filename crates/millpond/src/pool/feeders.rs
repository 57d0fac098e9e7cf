//! Work that waits for a pool somewhere else, such as durable jobs in their store.

use slab::Slab;

use crate::time::Nanos;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Waiting {
    pub(super) tasks: usize,
    /// How long the oldest had waited when it was counted.
    pub(super) oldest_wait: Nanos,
}

/// The latest report of each [`Feeder`](super::Feeder).
#[derive(Default)]
pub(super) struct Feeders(Slab<Waiting>);

impl Feeders {
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn add(&mut self) -> usize {
        self.0.insert(Waiting::default())
    }

    pub(super) fn set(&mut self, id: usize, waiting: Waiting) {
        self.0[id] = waiting;
    }

    pub(super) fn remove(&mut self, id: usize) {
        self.0.remove(id);
    }

    pub(super) fn total(&self) -> Waiting {
        self.0.iter().fold(Waiting::default(), |total, (_, one)| Waiting {
            tasks: total.tasks.saturating_add(one.tasks),
            oldest_wait: total.oldest_wait.max(one.oldest_wait),
        })
    }
}
