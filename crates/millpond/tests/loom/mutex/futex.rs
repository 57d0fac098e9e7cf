//! Loom's stand-in for `src/sync/futex.rs`.

use std::cell::Cell;
use std::time::Duration;

use loom::sync::atomic;
pub(super) use loom::sync::atomic::Ordering;
use loom::sync::{Condvar, Mutex};

/// What a model assumes of the machine.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Machine {
    /// A load may give a stale value, and a sleep that has a limit runs out.
    Weak,
    /// A load gives the latest value, and only a wake-up ends a sleep.
    Strict,
}

thread_local! {
    /// Loom runs all the threads of a model on the test's own, so they share this.
    pub(super) static MACHINE: Cell<Machine> = const { Cell::new(Machine::Weak) };
}

/// A word, and the kernel's queue of the threads that sleep on it.
#[derive(Default)]
pub(super) struct AtomicU32 {
    value: atomic::AtomicU32,
    kernel: Mutex<()>,
    sleepers: Condvar,
}

impl AtomicU32 {
    pub(super) fn load(&self, order: Ordering) -> u32 {
        match MACHINE.get() {
            Machine::Weak => self.value.load(order),
            Machine::Strict => self.value.fetch_add(0, order),
        }
    }

    /// Loom does not order a plain store after another thread's earlier swap, so a later swap could
    /// read either value, as it can on no machine. Storing with a swap rules that out.
    pub(super) fn store(&self, value: u32, order: Ordering) {
        self.value.swap(value, order);
    }

    pub(super) fn swap(&self, value: u32, order: Ordering) -> u32 {
        self.value.swap(value, order)
    }
}

pub(super) fn sleep_while(word: &AtomicU32, value: u32, limit: Duration) {
    if MACHINE.get() == Machine::Weak && limit != Duration::MAX {
        return loom::thread::yield_now();
    }
    let kernel = word.kernel.lock().unwrap();
    // The kernel compares the latest value, which a read-modify-write always gives.
    if word.value.fetch_add(0, Ordering::Relaxed) == value {
        drop(word.sleepers.wait(kernel));
    }
}

pub(super) fn wake_one(word: &AtomicU32) {
    let _kernel = word.kernel.lock().unwrap();
    word.sleepers.notify_one();
}
