//! What stands in for the system calls of `linux.rs` on every other platform.

use std::sync::atomic::AtomicU32;
use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub(crate) struct CpuClock;

impl CpuClock {
    pub(crate) const SUPPORTED: bool = false;

    pub(crate) fn of_this_thread() -> Option<Self> {
        None
    }

    pub(crate) fn read(self) -> Option<Duration> {
        None
    }
}

pub(crate) fn thread_id() -> Option<u32> {
    None
}

pub(crate) fn with_sharp_sleeps(f: impl FnOnce()) {
    f();
}

/// Nothing can end this sleep early, so it is much shorter than the limit.
pub(crate) fn sleep_while(_word: &AtomicU32, _value: u32, limit: Duration) {
    std::thread::sleep(limit / 16);
}

pub(crate) fn wake_one(_word: &AtomicU32) {}

/// Roughly where the stack has got to. It grows downwards on every platform that Rust has threads on.
#[inline(never)]
pub(crate) fn stack_position() -> usize {
    let local: u8 = 0;
    std::hint::black_box(std::ptr::from_ref(&local)).addr()
}

pub(crate) fn stack_floor() -> Option<usize> {
    None
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Scheduling;

impl Scheduling {
    pub(crate) fn of_this_thread() -> Self {
        Self
    }

    pub(crate) fn of_main_thread() -> Self {
        Self
    }

    pub(crate) fn adopt(&self) {}
}
