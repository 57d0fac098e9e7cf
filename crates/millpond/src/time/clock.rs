//! A clock of either sort, and the alarms that are set on it.

use std::sync::Arc;
use std::task::Waker;

use super::alarms::{AlarmKey, Alarms};
use super::counter::{self, STAMP_SLACK};
use super::manual::ManualClock;
use super::nanos::{Nanos, real_now};
use super::timer;
use crate::helpers::Helpers;

#[derive(Clone, Debug, Default)]
pub(crate) enum Clock {
    #[default]
    Real,
    Manual(ManualClock),
}

impl Clock {
    /// The exact time.
    #[inline]
    pub(crate) fn now(&self) -> Nanos {
        match self {
            Self::Real => real_now(),
            Self::Manual(clock) => clock.now(),
        }
    }

    /// The time to within microseconds, at half the cost of [`now`](Self::now). It times tasks.
    #[inline]
    pub(crate) fn stamp(&self) -> Nanos {
        match self {
            Self::Real => counter::stamp(),
            Self::Manual(clock) => clock.now(),
        }
    }

    /// A moment by which `limit` has surely passed since the moment that gave `stamp`.
    #[inline]
    pub(crate) fn surely_after(&self, stamp: Nanos, limit: Nanos) -> Nanos {
        match self {
            // A limit of zero has passed on every thread's stamps, whichever way they err.
            Self::Real if limit == 0 => stamp.saturating_sub(STAMP_SLACK),
            Self::Real => stamp.saturating_add(limit).saturating_add(STAMP_SLACK),
            Self::Manual(_) => stamp.saturating_add(limit),
        }
    }

    pub(crate) fn is_real(&self) -> bool {
        matches!(self, Self::Real)
    }

    /// Wakes `waker` at `at`, unless the alarm is dropped first.
    ///
    /// This may be called under a lock, and takes effect with the next [`arm`](Self::arm). A real
    /// alarm rings on the timer thread, so the waker must leave user code to helper threads.
    pub(crate) fn set_alarm(&self, at: Nanos, waker: Waker) -> Alarm {
        Alarm { clock: self.clone(), key: self.with_alarms(|alarms| alarms.add(at, waker)) }
    }

    /// Has the alarms that were set take effect. It may start a thread or ring them, so no lock
    /// may be held.
    pub(crate) fn arm(&self) {
        match self {
            Self::Real => timer::arm(),
            Self::Manual(clock) => clock.ring_due(),
        }
    }

    fn with_alarms<R>(&self, f: impl FnOnce(&mut Alarms) -> R) -> R {
        match self {
            Self::Real => timer::with_alarms(f),
            Self::Manual(clock) => f(&mut clock.alarms()),
        }
    }
}

/// A pending wake-up. Dropping it takes it back.
#[derive(Debug)]
pub(crate) struct Alarm {
    clock: Clock,
    key: AlarmKey,
}

impl Alarm {
    pub(crate) fn at(&self) -> Nanos {
        self.key.0
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        // The waker may own other alarms, so it is dropped after the lock is released.
        drop(self.clock.with_alarms(|alarms| alarms.remove(self.key)));
    }
}

/// The clock of a pool or a limiter, with the helper threads that act on its alarms.
#[derive(Clone)]
pub(crate) struct Timekeeper {
    pub(crate) clock: Clock,
    pub(crate) helpers: Arc<Helpers>,
}

impl Timekeeper {
    pub(crate) fn new(clock: Clock) -> Self {
        Self { clock, helpers: Helpers::new() }
    }
}
