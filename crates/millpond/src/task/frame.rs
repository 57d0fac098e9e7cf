//! Which tasks are on this thread's stack, and whose worker it is.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use super::{Owner, OwnerId, Signal};
use crate::sync::per_thread;

/// A worker has one for all its tasks. A task run in place or in its caller adds one.
#[derive(Clone)]
pub(crate) struct Frame {
    pub(crate) owner: Arc<dyn Owner>,
    pub(crate) signal: Arc<Signal>,
}

per_thread! {
    static FRAMES: RefCell<Vec<Frame>> = RefCell::new(Vec::new());
}
per_thread! {
    static EMPLOYER: Cell<Option<OwnerId>> = Cell::new(None);
}

/// A thread that is being torn down has no frames.
fn with_frames<R: Default>(f: impl FnOnce(&mut Vec<Frame>) -> R) -> R {
    FRAMES.try_with(|frames| f(&mut frames.borrow_mut())).unwrap_or_default()
}

impl Frame {
    /// Makes this the running task while `f`, which must not unwind, runs.
    pub(crate) fn enter<R>(self, f: impl FnOnce() -> R) -> R {
        with_frames(|frames| frames.push(self));
        let result = f();
        drop(with_frames(Vec::pop));
        result
    }
}

pub(crate) fn top() -> Option<Frame> {
    with_frames(|frames| frames.last().cloned())
}

pub(crate) fn is_signalled() -> bool {
    with_frames(|frames| frames.last().is_some_and(|frame| frame.signal.is_raised()))
}

#[inline]
pub(crate) fn depth() -> usize {
    with_frames(|frames| frames.len())
}

/// Makes this thread a worker of `pool` while `life` runs.
pub(crate) fn employed(pool: OwnerId, life: impl FnOnce()) {
    let before = EMPLOYER.with(|employer| employer.replace(Some(pool)));
    life();
    EMPLOYER.with(|employer| employer.set(before));
}

#[inline]
pub(crate) fn employer() -> Option<OwnerId> {
    EMPLOYER.with(Cell::get)
}

/// Whether `pool` cannot be idle, or end, while this thread is where it is.
pub(crate) fn is_inside(pool: OwnerId) -> bool {
    employer() == Some(pool)
        || with_frames(|frames| frames.iter().any(|frame| OwnerId::of(&*frame.owner) == pool))
}
