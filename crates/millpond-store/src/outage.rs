//! Backs off from a store that fails, and logs once however long that lasts.

use std::time::{Duration, Instant};

use crate::Error;

const FIRST_PAUSE: Duration = Duration::from_millis(25);
/// How often an outage that goes on is logged again.
const REMINDER: Duration = Duration::from_secs(60);

pub(crate) struct Outage {
    /// What fails, for the log.
    what: &'static str,
    longest_pause: Duration,
    current: Option<Current>,
}

struct Current {
    began: Instant,
    logged: Instant,
    pause: Duration,
    retry: Instant,
}

impl Outage {
    pub(crate) fn new(what: &'static str, longest_pause: Duration) -> Self {
        Self { what, longest_pause, current: None }
    }

    pub(crate) fn failed(&mut self, error: &Error, now: Instant) {
        let fresh = Current { began: now, logged: now, pause: FIRST_PAUSE / 2, retry: now };
        let began = self.current.is_none();
        let current = self.current.get_or_insert(fresh);
        if began || now - current.logged >= REMINDER {
            millpond::report!(warn, %error, "cannot {}, and will keep trying", self.what);
            current.logged = now;
        }
        current.pause = (current.pause * 2).min(self.longest_pause);
        current.retry = now + current.pause.mul_f64(1.0 - fastrand::f64() / 2.0);
    }

    pub(crate) fn succeeded(&mut self, now: Instant) {
        if let Some(Current { began, .. }) = self.current.take() {
            tracing::info!(after = ?(now - began), "can {} again", self.what);
        }
    }

    /// When to try again, if that is still to come.
    pub(crate) fn pause_ends(&self, now: Instant) -> Option<Instant> {
        self.current.as_ref().map(|current| current.retry).filter(|&retry| retry > now)
    }
}
