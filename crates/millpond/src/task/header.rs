//! The part of a task's record that is the same for every closure, and the owner that it points to.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use super::key::Key;
use super::latch::Latch;
use super::report::Reporter;
use super::state::{RunnerId, TaskState};
use crate::sync::Lock;
use crate::sync::thread::ThreadId;
use crate::time::Timekeeper;

pub(crate) struct Header {
    latch: Latch,
    /// A packed `TaskState`. The owner's locks order every access that matters.
    state: AtomicU64,
    owner: Lock<Arc<dyn Owner>>,
}

impl Header {
    #[inline(always)]
    pub(super) fn new(owner: Arc<dyn Owner>) -> Self {
        let state = AtomicU64::new(TaskState::New.pack());
        Self { latch: Latch::new(), state, owner: Lock::new(owner) }
    }

    #[inline]
    pub(crate) fn latch(&self) -> &Latch {
        &self.latch
    }

    /// The task's state, if it belongs to `owner`, whose lock the caller holds.
    #[inline]
    pub(crate) fn state_in(&self, owner: OwnerId) -> Option<TaskState> {
        (OwnerId::of(&**self.owner.lock()) == owner).then(|| self.state())
    }

    #[inline]
    fn state(&self) -> TaskState {
        TaskState::unpack(self.state.load(Ordering::Relaxed))
    }

    /// Makes a transition. Every test checks it against the table.
    #[inline]
    pub(crate) fn set_state(&self, next: TaskState) {
        debug_assert!(self.state().may_become(next), "{:?} to {next:?}", self.state());
        self.state.store(next.pack(), Ordering::Relaxed);
    }

    /// Notes that a task which is still `Scheduled` has a new index.
    pub(crate) fn set_schedule_index(&self, index: usize) {
        debug_assert!(matches!(self.state(), TaskState::Scheduled(_)));
        self.state.store(TaskState::Scheduled(index).pack(), Ordering::Relaxed);
    }

    #[inline]
    pub(crate) fn owner(&self) -> Arc<dyn Owner> {
        Arc::clone(&self.owner.lock())
    }

    /// The caller holds the locks of both owners, and a reference that keeps the old one alive.
    pub(super) fn set_owner(&self, owner: Arc<dyn Owner>) {
        *self.owner.lock() = owner;
    }
}

/// Whoever holds a task: a pool, or an `Unstarted` outside any pool. The defaults are the latter's.
pub(crate) trait Owner: Send + Sync {
    fn timekeeper(&self) -> &Timekeeper;

    fn cancel(&self, task: &Header) -> Cancel;

    /// The name and the labels of the pool that this is.
    fn reporter(&self) -> Option<&Reporter> {
        None
    }

    /// Somebody who was waiting for the task has given up, and leaves it to go on.
    fn note_caller_left(&self, _task: &Header) {}

    /// Sees to it that a queued task gets a thread, for one of the pool's own that waits for it.
    fn help(&self, _task: &Header, _joiner: Joiner) -> Help {
        Help::None
    }

    /// What keeps the task from settling, if that is only threads for which `is_blocked` holds.
    fn blockers(&self, _task: &Header, _is_blocked: &dyn Fn(ThreadId) -> bool) -> Option<Blockers> {
        None
    }

    /// Lets one more task start: one of this tenant's, beyond its limit, or else on a new thread.
    fn grow(&self, _tenant: Option<Key>) {}

    /// The time until the task on `runner` times out, if it will.
    fn time_left(&self, _runner: RunnerId) -> Option<Duration> {
        None
    }

    /// Says whether a worker that is between tasks is held up in user code.
    fn set_occupied(&self, _runner: RunnerId, _occupied: bool) {}

    /// A task has asked for its signal on a thread that other tasks share, and got none.
    fn warn_of_shared_thread(&self) {}

    /// Counts a wait on a limiter until the result is dropped.
    fn stall(self: Arc<Self>, _limiter: &str) -> Option<Box<dyn Send + Sync>> {
        None
    }
}

/// An owner's identity, for as long as it lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct OwnerId(usize);

impl OwnerId {
    #[inline]
    pub(crate) fn of<T: ?Sized>(owner: &T) -> Self {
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

/// One of a pool's threads that is waiting for one of the pool's tasks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Joiner {
    /// The tasks that wait, one inside another, on this thread and on those that borrowed it.
    pub(crate) depth: usize,
    /// What is left of its stack is as much as a task is promised.
    pub(crate) has_stack: bool,
    /// Its wait has a timeout, which a task on its own stack could outlast.
    pub(crate) is_timed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Help {
    /// The task ran in place.
    Ran,
    /// A thread is on its way, or there will be one soon. Ask again if the task does not settle.
    Soon,
    /// The task is not queued, or may not start yet.
    None,
}

#[derive(Debug)]
pub(crate) struct Blockers {
    /// The task goes on as soon as any of these does.
    pub(crate) threads: Vec<ThreadId>,
    /// A joiner of the same pool could help it, if its depth is below this.
    pub(crate) helped_below_depth: usize,
    /// Also a joiner with no stack to spare.
    pub(crate) can_borrow: bool,
    /// One more thread would help, and is allowed.
    pub(crate) can_grow: bool,
    /// A time limit will end the wait, even if none of the threads moves.
    pub(crate) can_time_out: bool,
    /// The tenant whose limit holds the task back, if that is what has to grow.
    pub(crate) tenant: Option<Key>,
    /// The task and what it is stuck behind, in words.
    pub(crate) story: String,
}
