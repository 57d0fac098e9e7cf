//! A mutex for sections that last nanoseconds and run no user code.
//!
//! Taking it is one atomic swap, and releasing it is a plain store, where std's needs a second
//! atomic operation. That operation is the fence that keeps a releaser from missing a new sleeper.
//! Without it the miss is possible, in a window of one store's latency, so a sleeper also looks
//! again every [`RECHECK`]. Exclusion never depends on the `contended` flag.
//!
//! A release wakes one sleeper. That thread sets `contended` again, because others may still be
//! asleep, and so its own release wakes the next.

#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::time::Duration;

use super::futex::{AtomicU32, Ordering, sleep_while, wake_one};

const RECHECK: Duration = Duration::from_micros(500);

const FREE: u32 = 0;
const HELD: u32 = 1;

const CLEAR: u32 = 0;
const SET: u32 = 1;

#[derive(Default)]
#[repr(C)]
pub(crate) struct Mutex<T> {
    flags: Flags,
    value: UnsafeCell<T>,
}

#[derive(Default)]
struct Flags {
    state: AtomicU32,
    /// A thread may be asleep. It sleeps on this word, so that it cannot fall asleep once the flag
    /// has been cleared. `state` would not show that, since the mutex may have been taken again.
    contended: AtomicU32,
}

// SAFETY: the value is only reached through a `Guard`, and there is one at a time.
unsafe impl<T: Send> Sync for Mutex<T> {}

pub(crate) struct Guard<'a, T> {
    mutex: &'a Mutex<T>,
    /// Gives the guard the auto traits of the access that it grants.
    access: PhantomData<&'a mut T>,
}

impl<T> Mutex<T> {
    #[inline]
    pub(crate) fn new(value: T) -> Self {
        Self { flags: Flags::default(), value: UnsafeCell::new(value) }
    }

    #[inline]
    pub(crate) fn try_lock(&self) -> Option<Guard<'_, T>> {
        self.flags.try_take().then(|| Guard { mutex: self, access: PhantomData })
    }

    /// Sleeps until the mutex is taken, without spinning first.
    pub(crate) fn lock(&self) -> Guard<'_, T> {
        self.flags.sleep_until_taken();
        Guard { mutex: self, access: PhantomData }
    }
}

impl Flags {
    #[inline]
    fn try_take(&self) -> bool {
        self.state.swap(HELD, Ordering::Acquire) == FREE
    }

    #[cold]
    fn sleep_until_taken(&self) {
        loop {
            self.contended.store(SET, Ordering::SeqCst);
            if self.try_take() {
                return;
            }
            sleep_while(&self.contended, SET, RECHECK);
        }
    }

    #[cold]
    fn wake_a_sleeper(&self) {
        self.contended.store(CLEAR, Ordering::Relaxed);
        wake_one(&self.contended);
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        let flags = &self.mutex.flags;
        flags.state.store(FREE, Ordering::Release);
        if flags.contended.load(Ordering::Relaxed) == SET {
            flags.wake_a_sleeper();
        }
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: this guard's thread took the mutex, so no other guard exists.
        unsafe { &*self.mutex.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as in `deref`, and the guard is borrowed exclusively.
        unsafe { &mut *self.mutex.value.get() }
    }
}

impl<T> fmt::Debug for Mutex<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mutex").finish_non_exhaustive()
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::Mutex;

    #[test]
    fn sleepers_exclude_each_other_and_all_get_through() {
        let count = Mutex::new(0);
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    for _ in 0..500 {
                        let mut count = count.try_lock().unwrap_or_else(|| count.lock());
                        let seen = *count;
                        std::thread::yield_now();
                        *count = seen + 1;
                    }
                });
            }
        });
        assert_eq!(*count.lock(), 4000);
    }
}
