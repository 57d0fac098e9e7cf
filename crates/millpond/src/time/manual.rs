//! Time that a test moves.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::alarms::Alarms;
use super::nanos::{NEVER, Nanos, after};

/// Time that moves only when a test says so. Clones share it.
///
/// On a pool built with [`Builder::clock`](crate::Builder::clock) it drives delays, repeats,
/// timeouts, [`current::sleep`](crate::current::sleep) and the timings in snapshots. Keep-alive,
/// [`Pool::close`](crate::Pool::close) and blocking waits keep real time.
///
/// ```
/// use std::time::Duration;
/// use millpond::{ManualClock, Pool};
///
/// let clock = ManualClock::default();
/// let pool = Pool::builder("mail").clock(&clock).build()?;
/// let reminder = pool.task("remind").after(Duration::from_secs(3600)).submit(|| "sent")?;
/// assert!(!reminder.is_finished());
/// clock.advance(Duration::from_secs(3600));
/// assert_eq!(reminder.join()?, "sent");
/// # Ok::<(), millpond::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct ManualClock(Arc<Inner>);

#[derive(Default)]
struct Inner {
    now: AtomicU64,
    alarms: Mutex<Alarms>,
}

impl ManualClock {
    /// A clock that stands still until it is advanced.
    pub fn new() -> Self {
        Self::default()
    }

    /// Moves time, and queues or expires whatever fell due before it returns.
    pub fn advance(&self, d: Duration) {
        let later = |now| after(now, d).min(NEVER - 2);
        self.0.now.update(Ordering::SeqCst, Ordering::SeqCst, later);
        self.ring_due();
    }

    pub(super) fn now(&self) -> Nanos {
        self.0.now.load(Ordering::SeqCst)
    }

    pub(super) fn alarms(&self) -> MutexGuard<'_, Alarms> {
        self.0.alarms.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn ring_due(&self) {
        let next_due = || self.alarms().pop_due(self.now());
        while let Some(waker) = next_due() {
            waker.wake();
        }
    }
}

impl fmt::Debug for ManualClock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ManualClock").field(&Duration::from_nanos(self.now())).finish()
    }
}
