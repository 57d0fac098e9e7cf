//! A pool's two alarms: one for its tasks' times, and one for trying again.
//!
//! The first is set for the earliest moment at which anything may fall due or run out of time. It
//! only ever moves earlier, and everything is worked out afresh when it rings. A task that ends in
//! time therefore costs it nothing, and once it covers one task it covers every later one with the
//! same timeout, so their submitters need not look at it again.

use std::task::Waker;

use crate::time::{self, Alarm, Clock, NEVER, Nanos};

pub(super) struct Alarms {
    /// Nothing falls due or runs out of time before this.
    due: Nanos,
    /// What `due` was when `alarm` was set.
    set_for: Nanos,
    /// The alarm does not ring before this, even if something is due.
    quiet_until: Nanos,
    alarm: Option<Alarm>,
    /// It is on the real clock, and brings the pool back to work that it could not do.
    retry: Option<Alarm>,
}

impl Alarms {
    pub(super) const NONE: Self =
        Self { due: NEVER, set_for: NEVER, quiet_until: 0, alarm: None, retry: None };

    #[inline]
    pub(super) fn due(&self) -> Nanos {
        self.due
    }

    /// Notes that something may happen at `at`. It takes effect with [`set`](Self::set).
    #[inline]
    pub(super) fn cover(&mut self, at: Nanos) {
        self.due = self.due.min(at);
    }

    /// Forgets what was covered. The caller covers again whatever is left.
    pub(super) fn clear(&mut self, quiet_until: Nanos) {
        *self = Self { quiet_until, retry: self.retry.take(), ..Self::NONE };
    }

    /// Moves the alarm if it is too late. If so, the clock has to be armed after the locks are released.
    #[inline]
    #[must_use]
    pub(super) fn set(&mut self, clock: &Clock, waker: impl FnOnce() -> Waker) -> bool {
        let too_late = self.due < self.set_for;
        if too_late {
            self.set_for = self.due;
            self.alarm = Some(clock.set_alarm(self.due.max(self.quiet_until), waker()));
        }
        too_late
    }

    /// Sees to a retry no later than `at`. If true, the real clock has to be armed.
    #[must_use]
    pub(super) fn set_retry(&mut self, at: Nanos, waker: impl FnOnce() -> Waker) -> bool {
        let pending = time::real_now() + 1..=at;
        let is_needed = !self.retry.as_ref().is_some_and(|retry| pending.contains(&retry.at()));
        if is_needed {
            self.retry = Some(Clock::Real.set_alarm(at, waker()));
        }
        is_needed
    }
}
