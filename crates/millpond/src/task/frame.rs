//! Which tasks are on this thread's stack, and which pool the thread belongs to.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::Duration;

use tracing::Span;

use super::header::{Joiner, Owner, OwnerId};
use super::signal::Signal;
use super::state::RunnerId;
use crate::context::Locals;
use crate::sync::per_thread;
use crate::{context, sys};

/// A worker has one for all its tasks. A task that runs in place or in its caller adds one.
#[derive(Clone)]
pub(crate) struct Frame {
    pub(crate) owner: Arc<dyn Owner>,
    pub(crate) signal: Arc<Signal>,
    /// `None` outside a pool.
    pub(crate) runner: Option<RunnerId>,
    /// Rayon may run a piece of another task on top of this frame, and gives no way to tell. Code
    /// on such a thread is given no signal and no context, since they could be the wrong task's.
    pub(crate) is_shared: bool,
    /// The context that a task on a shared thread is not given, for a token to be made from.
    pub(crate) withheld: Option<Arc<(Span, Locals)>>,
}

/// What is known of a thread that a pool started.
#[derive(Clone, Copy)]
struct Membership {
    pool: OwnerId,
    /// A task that starts above this address has all the stack that it was promised.
    stack_mark: usize,
    /// For a borrowed thread, the depth of the joiner that borrowed it.
    inherited_depth: usize,
}

per_thread! {
    static FRAMES: RefCell<Vec<Frame>> = RefCell::new(Vec::new());
}
per_thread! {
    static MEMBERSHIP: Cell<Option<Membership>> = Cell::new(None);
}
per_thread! {
    /// This worker is waking the waiters of a finished task, and its pool counts it as idle.
    static WAKING: Cell<bool> = Cell::new(false);
}

/// A thread that is being torn down has no frames.
#[inline]
fn with_frames<R: Default>(f: impl FnOnce(&mut Vec<Frame>) -> R) -> R {
    FRAMES.try_with(|frames| f(&mut frames.borrow_mut())).unwrap_or_default()
}

impl Frame {
    /// The time until this frame's task times out, if it will and its thread is its own.
    pub(crate) fn time_left(&self) -> Option<Duration> {
        self.owner.time_left(self.runner.filter(|_| !self.is_shared)?)
    }

    /// Makes this the running task while `f`, which must not unwind, runs. The context of whatever
    /// the thread was doing is put aside meanwhile.
    pub(crate) fn enter<R>(self, f: impl FnOnce() -> R) -> R {
        let was_waking = WAKING.with(|waking| waking.replace(false));
        with_frames(|frames| frames.push(self));
        let result = context::suspended(f);
        drop(with_frames(Vec::pop));
        WAKING.with(|waking| waking.set(was_waking));
        result
    }
}

pub(crate) fn top() -> Option<Frame> {
    with_frames(|frames| frames.last().cloned())
}

/// The signal of the running task, unless its thread is shared.
pub(crate) fn signal() -> Option<Arc<Signal>> {
    with_frames(|frames| {
        frames.last().filter(|frame| !frame.is_shared).map(|frame| Arc::clone(&frame.signal))
    })
}

/// Looks at the running task's frame, with no reference counted. `look` must run no user code.
#[inline]
pub(crate) fn inspect<R>(look: impl FnOnce(&Frame) -> R) -> Option<R> {
    with_frames(|frames| frames.last().map(look))
}

/// Runs `f`, which must not unwind, as if on nobody's behalf: it sees neither the signal nor the
/// context of the task that is running.
pub(crate) fn detached<R>(f: impl FnOnce() -> R) -> R {
    match top() {
        Some(frame) => {
            Frame { signal: Arc::default(), runner: None, withheld: None, ..frame }.enter(f)
        }
        None => context::suspended(f),
    }
}

/// Calls a task's closure from inside its context. On a shared thread, that context is withheld.
#[inline]
pub(super) fn withholding_context<R>(closure: impl FnOnce() -> R) -> R {
    struct Withheld;

    impl Drop for Withheld {
        fn drop(&mut self) {
            // Dropping it may close a span, which is user code.
            drop(with_frames(|frames| frames.last_mut()?.withheld.take()));
        }
    }

    if inspect(|frame| frame.is_shared) != Some(true) {
        return closure();
    }
    let context = Some(Arc::new((Span::current(), Locals::current())));
    with_frames(|frames| frames.last_mut().map(|frame| frame.withheld = context));
    let _withheld = Withheld;
    context::suspended(closure)
}

/// Runs `wake` on a worker that its pool already counts as idle. It must, because whoever is woken
/// may submit at once and expect the room.
pub(crate) fn while_waking(wake: impl FnOnce()) {
    WAKING.with(|waking| waking.set(true));
    wake();
    WAKING.with(|waking| waking.set(false));
}

/// Runs user code that may take long and must not unwind, such as a destructor. If this happens in
/// [`while_waking`], the worker counts as busy meanwhile.
#[inline]
pub(crate) fn occupied(user_code: impl FnOnce()) {
    let worker = if WAKING.with(Cell::get) { top() } else { None };
    let Some(Frame { owner, runner: Some(runner), .. }) = worker else { return user_code() };
    WAKING.with(|waking| waking.set(false));
    owner.set_occupied(runner, true);
    user_code();
    owner.set_occupied(runner, false);
    WAKING.with(|waking| waking.set(true));
}

/// Makes this a thread of `pool` while `life` runs. It was given `promised` bytes of stack for a
/// task, and `spare` more for tasks that wait beneath that one.
pub(crate) fn as_member(pool: OwnerId, promised: usize, spare: usize, life: impl FnOnce()) {
    // The system knows better, since a thread spawner may have chosen another size.
    let stack_mark = match sys::stack_floor() {
        Some(floor) => floor.saturating_add(promised),
        None => sys::stack_position().saturating_sub(spare),
    };
    let membership = Membership { pool, stack_mark, inherited_depth: 0 };
    let before = MEMBERSHIP.with(|current| current.replace(Some(membership)));
    life();
    MEMBERSHIP.with(|current| current.set(before));
}

/// Has this thread, which is borrowed, go on counting from its joiner's depth.
pub(crate) fn inherit_depth(inherited_depth: usize) {
    MEMBERSHIP.with(|current| {
        current.set(current.get().map(|membership| Membership { inherited_depth, ..membership }));
    });
}

/// The pool that started this thread.
#[inline]
pub(crate) fn home_pool() -> Option<OwnerId> {
    MEMBERSHIP.with(Cell::get).map(|membership| membership.pool)
}

/// This thread as a joiner of its own pool's tasks.
pub(crate) fn as_joiner(is_timed: bool) -> Option<(OwnerId, Joiner)> {
    let membership = MEMBERSHIP.with(Cell::get)?;
    let depth = membership.inherited_depth + with_frames(|frames| frames.len());
    let has_stack = sys::stack_position() >= membership.stack_mark;
    Some((membership.pool, Joiner { depth, has_stack, is_timed }))
}

/// Whether this thread is in a task, or belongs to a pool.
#[inline]
pub(crate) fn is_in_task() -> bool {
    home_pool().is_some() || with_frames(|frames| !frames.is_empty())
}

/// Whether `pool` cannot be idle, or end, while this thread is where it is.
pub(crate) fn is_inside(pool: OwnerId) -> bool {
    home_pool() == Some(pool)
        || with_frames(|frames| frames.iter().any(|frame| OwnerId::of(&*frame.owner) == pool))
}
