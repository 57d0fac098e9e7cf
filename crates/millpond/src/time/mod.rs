//! Time, as nanoseconds on one line that is either real or moved by hand.
//!
//! [`Clock::now`] is exact, and sets every explicit deadline. [`Clock::stamp`] is twice as cheap
//! and within microseconds of it; it times tasks.

mod alarm;
mod counter;
mod manual;
pub(crate) mod os;
mod timer;

use std::sync::LazyLock;
use std::task::Waker;
use std::time::{Duration, Instant};

pub(crate) use alarm::Alarm;
pub use manual::ManualClock;
pub(crate) use timer::revive as revive_timer;

/// A moment on a [`Clock`].
pub(crate) type Nanos = u64;

/// The moment that never comes; huge delays saturate to it.
pub(crate) const NEVER: Nanos = Nanos::MAX;

/// Added to a limit that is measured from a stamp, to cover the stamp's error many times over.
const STAMP_SLACK: Nanos = 100_000;

static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);

#[inline]
pub(crate) fn nanos(time: Duration) -> Nanos {
    Nanos::try_from(time.as_nanos()).unwrap_or(NEVER)
}

/// The moment `time` after `start`.
#[inline]
pub(crate) fn after(start: Nanos, time: Duration) -> Nanos {
    start.saturating_add(nanos(time))
}

/// The time from `start` to `end`, or zero if `end` is earlier.
pub(crate) fn between(start: Nanos, end: Nanos) -> Duration {
    Duration::from_nanos(end.saturating_sub(start))
}

/// A sum of nanoseconds. Sums over a long queue outgrow 64 bits within days.
pub(crate) fn total(nanos: u128) -> Duration {
    Duration::from_nanos_u128(nanos.min(Duration::MAX.as_nanos()))
}

#[inline]
pub(crate) fn real_now() -> Nanos {
    if cfg!(loom) { 0 } else { nanos(EPOCH.elapsed()) }
}

/// The real time left until `deadline`, or `None` if that is never.
pub(crate) fn real_until(deadline: Nanos) -> Option<Duration> {
    (deadline != NEVER).then(|| between(real_now(), deadline))
}

#[derive(Clone, Debug, Default)]
pub(crate) enum Clock {
    #[default]
    Real,
    Manual(ManualClock),
}

impl Clock {
    #[inline]
    pub(crate) fn now(&self) -> Nanos {
        match self {
            Self::Real => real_now(),
            Self::Manual(clock) => clock.now(),
        }
    }

    #[inline]
    pub(crate) fn stamp(&self) -> Nanos {
        match self {
            Self::Real => counter::stamp(),
            Self::Manual(clock) => clock.now(),
        }
    }

    /// A moment by which `limit` has surely passed since the moment that gave `stamp`.
    pub(crate) fn surely_after(&self, stamp: Nanos, limit: Option<Duration>) -> Nanos {
        let slack = if matches!(self, Self::Real) { STAMP_SLACK } else { 0 };
        limit.map_or(NEVER, |limit| after(stamp, limit).saturating_add(slack))
    }

    /// Wakes `waker` at `at`, unless the alarm is dropped first.
    ///
    /// This may be called under a lock, and takes effect with the next [`kick`](Self::kick).
    /// The waker runs on the timer thread, so it must hand user code to `chores::off_timer`.
    pub(crate) fn set_alarm(&self, at: Nanos, waker: Waker) -> Alarm {
        Alarm::new(self.clone(), at, waker)
    }

    /// Has the alarms that were set take effect. It may start a thread or ring them, so no lock
    /// may be held.
    pub(crate) fn kick(&self) {
        match self {
            Self::Real => timer::kick(),
            Self::Manual(clock) => clock.ring_due(),
        }
    }
}
