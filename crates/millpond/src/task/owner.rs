//! What a task may ask of whoever holds it: a pool, or an `Unstarted` outside any pool.

use std::ptr;
use std::sync::Arc;

use super::Header;
use crate::sync::thread::ThreadId;
use crate::time::Clock;

pub(crate) trait Owner: Send + Sync {
    fn clock(&self) -> &Clock;

    fn cancel(&self, task: &Header) -> Cancel;

    /// How many tasks one thread may have on its stack.
    fn max_depth(&self) -> usize {
        0
    }

    /// Runs the task on the calling worker, if it is queued and free to start.
    fn run_in_place(&self, _task: &Header) -> bool {
        false
    }

    /// What keeps the task from settling, if that is only threads for which `is_blocked` holds.
    fn blockers(&self, _task: &Header, _is_blocked: &dyn Fn(ThreadId) -> bool) -> Option<Blockers> {
        None
    }

    /// Starts one more thread, if the settings allow.
    fn grow(&self) {}

    /// Counts a wait on a limiter until the result is dropped.
    fn stall(self: Arc<Self>, _limiter: &str) -> Option<Box<dyn Send + Sync>> {
        None
    }
}

/// An owner's identity, for as long as it lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct OwnerId(usize);

impl OwnerId {
    pub(crate) fn of(owner: &dyn Owner) -> Self {
        Self(ptr::from_ref(owner).addr())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cancel {
    Done,
    TooLate,
    /// The task has another owner by now.
    Moved,
}

#[derive(Debug)]
pub(crate) struct Blockers {
    /// The task goes on as soon as any of these does.
    pub(crate) threads: Vec<ThreadId>,
    /// One of the pool's workers could run it in place.
    pub(crate) runnable: bool,
    /// One more thread would help, and is allowed.
    pub(crate) can_grow: bool,
    /// The task and what it is stuck behind, in words.
    pub(crate) story: String,
}
