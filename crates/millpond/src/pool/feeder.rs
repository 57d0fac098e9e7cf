//! How a job worker tells its pool of the jobs that wait in their store.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::feeders::Waiting;
use super::state::Shared;
use crate::time;

/// Reports work that waits for a pool outside it, for as long as this lives. It changes nothing but
/// the pool's snapshots.
pub struct Feeder {
    shared: Arc<Shared>,
    id: usize,
}

impl Feeder {
    pub(super) fn new(shared: &Arc<Shared>) -> Self {
        Self { id: shared.lock_head().feeders.add(), shared: Arc::clone(shared) }
    }

    /// Replaces the last report.
    pub fn report(&self, waiting: usize, oldest_wait: Duration) {
        let waiting = Waiting { tasks: waiting, oldest_wait: time::nanos(oldest_wait) };
        self.shared.lock_head().feeders.set(self.id, waiting);
    }
}

impl Drop for Feeder {
    fn drop(&mut self) {
        self.shared.lock_head().feeders.remove(self.id);
    }
}

impl fmt::Debug for Feeder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Feeder").field(&self.shared.name()).finish()
    }
}
