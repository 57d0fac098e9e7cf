//! Passes outcomes and cancellations along chains of any length in bounded stack space.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use crate::sync::{contain, per_thread};

/// Links that are followed by plain recursion before the rest wait for the outermost call.
const MAX_DEPTH: usize = 16;

type Step = Box<dyn FnOnce()>;

per_thread! {
    static DEPTH: Cell<usize> = Cell::new(0);
}
per_thread! {
    static LATER: RefCell<VecDeque<Step>> = RefCell::new(VecDeque::new());
}

/// Runs `step` on this thread, at the latest before the outermost `run` returns.
pub(crate) fn run(step: impl FnOnce() + 'static) {
    let depth = DEPTH.with(Cell::get);
    if depth >= MAX_DEPTH && LATER.try_with(|_| ()).is_ok() {
        return LATER.with(|later| later.borrow_mut().push_back(Box::new(step)));
    }
    at_depth(depth + 1, step);
    if depth == 0 {
        run_postponed();
    }
}

/// Runs the postponed steps now. A destructor that blocks in mid-cascade may be waiting for one.
#[inline]
pub(crate) fn drain() {
    if DEPTH.with(Cell::get) > 0 {
        run_postponed();
    }
}

fn run_postponed() {
    let next = || LATER.try_with(|later| later.borrow_mut().pop_front()).ok().flatten();
    while let Some(step) = next() {
        at_depth(1, step);
    }
}

fn at_depth(depth: usize, step: impl FnOnce()) {
    let before = DEPTH.with(|current| current.replace(depth));
    contain(step);
    DEPTH.with(|current| current.set(before));
}
