//! What a limiter counts.

use super::snapshot::LimiterSnapshot;
use crate::metrics::Histogram;
use crate::time::{Nanos, total};

#[derive(Default)]
pub(super) struct Ledger {
    in_use: usize,
    /// The sum of the moments at which the permits that are out were given.
    given_at: u128,
    /// Permits given with no wait, which `wait_time` leaves out.
    at_once: u64,
    rejected: u64,
    expired: u64,
    shed: u64,
    late: u64,
    overloaded: u64,
    wasted: u128,
    /// The most held time that has been reported.
    held_reported: u128,
    patience: Histogram,
    wait_time: Histogram,
    hold_time: Histogram,
}

impl Ledger {
    #[inline]
    pub(super) fn in_use(&self) -> usize {
        self.in_use
    }

    /// Counts a permit that goes out at `now`. `waited` is `None` if its caller never joined the line.
    #[inline]
    pub(super) fn count_grant(&mut self, now: Nanos, waited: Option<Nanos>) {
        self.in_use += 1;
        self.given_at += u128::from(now);
        match waited {
            Some(waited) => self.wait_time.record_nanos(waited),
            None => self.at_once += 1,
        }
    }

    #[inline]
    pub(super) fn count_return(
        &mut self,
        given_at: Nanos,
        held: Nanos,
        is_late: bool,
        is_overloaded: bool,
    ) {
        self.in_use -= 1;
        self.given_at -= u128::from(given_at);
        self.hold_time.record_nanos(held);
        if is_overloaded {
            self.overloaded += 1;
        } else if is_late {
            self.late += 1;
            self.wasted += u128::from(held);
        }
    }

    pub(super) fn count_rejection(&mut self) {
        self.rejected += 1;
    }

    pub(super) fn count_expiry(&mut self, is_shed: bool) {
        self.expired += 1;
        self.shed += u64::from(is_shed);
    }

    pub(super) fn count_cancel(&mut self, waited: Nanos) {
        self.patience.record_nanos(waited);
    }

    /// The time that permits have been held, those still out included.
    pub(super) fn busy_nanos(&mut self, now: Nanos) -> u128 {
        // A permit's return is stamped a moment before it is counted, and this must not fall.
        let in_progress = (self.in_use as u128 * u128::from(now)).saturating_sub(self.given_at);
        self.held_reported = self.held_reported.max(self.hold_time.sum().as_nanos() + in_progress);
        self.held_reported
    }

    /// All of a snapshot but the line, the share and the tuning.
    pub(super) fn read(&mut self, now: Nanos) -> LimiterSnapshot {
        let mut wait_time = self.wait_time.clone();
        wait_time.record_zeros(self.at_once);
        LimiterSnapshot {
            in_use: self.in_use,
            acquired: wait_time.count(),
            rejected: self.rejected,
            cancelled: self.patience.count(),
            expired: self.expired,
            shed: self.shed,
            late: self.late,
            overloaded: self.overloaded,
            busy_time: total(self.busy_nanos(now)),
            wasted_time: total(self.wasted),
            patience: self.patience.clone(),
            wait_time,
            hold_time: self.hold_time.clone(),
            ..LimiterSnapshot::default()
        }
    }
}
