//! How long a new task waits in an executor. An executor that is blocked cannot say so itself.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::clock::Clock;
use crate::lock::Lock;

/// A task that does nothing but note when it is run. See [`Executor::probe`](crate::Executor::probe).
pub struct ExecutorProbe {
    clock: Arc<Clock>,
    ran: Arc<Lock<Option<Instant>>>,
}

impl ExecutorProbe {
    /// Call it from one of the executor's own tasks.
    pub fn run(self) {
        *self.ran.lock() = Some(self.clock.instant());
    }
}

impl fmt::Debug for ExecutorProbe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ExecutorProbe").finish_non_exhaustive()
    }
}

/// A probe that has been given to an executor.
pub(super) struct Sent {
    at: Instant,
    ran: Arc<Lock<Option<Instant>>>,
}

#[derive(Clone, Copy)]
pub(super) enum Fate {
    Ran(Duration),
    Waiting(Duration),
    /// The executor takes no probes, or has shut down.
    Dropped,
}

impl Sent {
    pub(super) fn new(clock: &Arc<Clock>) -> (Self, ExecutorProbe) {
        let ran: Arc<Lock<Option<Instant>>> = Arc::default();
        let probe = ExecutorProbe { clock: Arc::clone(clock), ran: Arc::clone(&ran) };
        (Self { at: clock.instant(), ran }, probe)
    }

    pub(super) fn fate(&self, now: Instant) -> Fate {
        // This comes first, since a probe that runs meanwhile is also dropped.
        let is_alive = Arc::strong_count(&self.ran) > 1;
        match *self.ran.lock() {
            Some(ran) => Fate::Ran(ran - self.at),
            None if is_alive => Fate::Waiting(now - self.at),
            None => Fate::Dropped,
        }
    }
}
