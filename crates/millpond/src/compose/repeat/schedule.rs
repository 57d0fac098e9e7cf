//! When the runs of a repeat are due.

use std::time::Duration;

use crate::time::{self, Nanos};

/// A schedule for [`Submitter::repeat`](crate::Submitter::repeat). Runs never overlap, and each is
/// one task in the ledger.
///
/// A period of 0, or `stop_after_failures(0)`, makes the repeat `Invalid`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Repeat {
    period: Duration,
    fixed_rate: bool,
    catch_up: bool,
    max_failures: Option<u32>,
}

impl Repeat {
    /// Run `n` is due at first + n × period. Runs that are missed are skipped.
    #[doc(alias = "scheduleAtFixedRate")]
    pub fn fixed_rate(period: Duration) -> Self {
        Self { period, fixed_rate: true, catch_up: false, max_failures: None }
    }

    /// Each run is due `delay` after the last ended, so none is ever missed.
    #[doc(alias = "scheduleWithFixedDelay")]
    pub fn fixed_delay(delay: Duration) -> Self {
        Self { fixed_rate: false, ..Self::fixed_rate(delay) }
    }

    /// Makes up missed runs, one right after another, as the JDK does.
    pub fn catch_up(self) -> Self {
        Self { catch_up: true, ..self }
    }

    /// Ends the schedule with the `n`th failure in a row, which settles the handle. A run that
    /// panics, times out or expires has failed too.
    pub fn stop_after_failures(self, n: u32) -> Self {
        Self { max_failures: Some(n), ..self }
    }

    /// Whether this many failures in a row end the schedule.
    pub(super) fn ends_after(&self, failures: u32) -> bool {
        self.max_failures == Some(failures)
    }

    pub(super) fn problem(&self) -> Option<&'static str> {
        if self.period.is_zero() {
            Some("a repeat with a period of 0 would never rest; give it one above 0")
        } else if self.max_failures == Some(0) {
            Some("stop_after_failures(0) could never be met; give it at least 1")
        } else {
            None
        }
    }

    /// When the run after the one due at `due` is. A late run stands for every turn up to its start.
    pub(super) fn next(&self, due: Nanos, started: Nanos, ended: Nanos) -> Nanos {
        let period = time::nanos(self.period);
        if !self.fixed_rate {
            return ended.saturating_add(period);
        }
        let not_before = if self.catch_up { due } else { ended.max(started.saturating_add(1)) };
        let turns = not_before.saturating_sub(due).div_ceil(period).max(1);
        due.saturating_add(turns.saturating_mul(period))
    }
}
