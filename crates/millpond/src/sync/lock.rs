//! How a lock is waited for.

use std::panic::RefUnwindSafe;
use std::time::Duration;

use super::shim::{Guard, Mutex};
use super::spin;

/// How long a thread that lost the race for a lock keeps away before each new try.
const PAUSES: [Duration; 5] = [
    Duration::from_nanos(50),
    Duration::from_nanos(200),
    Duration::from_micros(1),
    Duration::from_micros(2),
    Duration::from_micros(4),
];

/// No user code runs under a `Lock`, so there is no panic whose poison would mean anything.
#[derive(Debug, Default)]
pub(crate) struct Lock<T>(Mutex<T>);

impl<T> RefUnwindSafe for Lock<T> {}

impl<T> Lock<T> {
    #[inline]
    pub(crate) fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    /// A loser that polls a hot lock keeps stealing its cache line. One that steps aside lets the
    /// winner do a run of work at full speed, which is faster for both.
    #[cfg(not(loom))]
    #[inline]
    pub(crate) fn lock(&self) -> Guard<'_, T> {
        self.0.try_lock().unwrap_or_else(|| self.lock_after_pauses())
    }

    #[cfg(not(loom))]
    #[cold]
    fn lock_after_pauses(&self) -> Guard<'_, T> {
        let tries = PAUSES.into_iter().find_map(|pause| {
            spin::pause(pause);
            self.0.try_lock()
        });
        tries.unwrap_or_else(|| self.0.lock())
    }

    #[cfg(loom)]
    pub(crate) fn lock(&self) -> Guard<'_, T> {
        self.0.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}
