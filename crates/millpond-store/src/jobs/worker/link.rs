//! What a worker has learnt of the way to its store, from how its exchanges went.

use std::time::{Duration, Instant};

use crate::Error;
use crate::jobs::limits::TRANSFER_BYTES;
use crate::outage::Outage;

const LEAST_TRANSFER: usize = 256 << 10;
/// An exchange that takes longer than this, or than a tenth of a lease, makes the next ones smaller.
const SLOW: Duration = Duration::from_secs(1);

/// A claim that brings this many jobs, and leaves none, shows a stream of them that is kept up with.
const STREAM: usize = 4;
const LONGEST_REST: Duration = Duration::from_millis(2);

pub(super) struct Link {
    lease: Duration,
    outage: Outage,
    /// A running mean.
    round_trip: Duration,
    /// The most bytes that go each way in one exchange.
    transfer: usize,
    last_answer: Instant,
    rest_ends: Instant,
    /// The end of the lease that follows a silence of the store.
    truce_ends: Option<Instant>,
    /// Whether an exchange has failed since the last answer.
    has_failed: bool,
}

impl Link {
    pub(super) fn new(lease: Duration, longest_pause: Duration, now: Instant) -> Self {
        Self {
            lease,
            outage: Outage::new("use the job store", longest_pause),
            round_trip: Duration::ZERO,
            transfer: LEAST_TRANSFER,
            last_answer: now,
            rest_ends: now,
            truce_ends: None,
            has_failed: false,
        }
    }

    pub(super) fn round_trip(&self) -> Duration {
        self.round_trip
    }

    pub(super) fn transfer(&self) -> usize {
        self.transfer
    }

    /// When the next exchange may go, if that is still to come.
    pub(super) fn pause_ends(&self, now: Instant) -> Option<Instant> {
        self.outage.pause_ends(now).or(Some(self.rest_ends).filter(|&ends| ends > now))
    }

    /// Notes that a claim took all the `jobs` that there were. Most of what a small exchange costs the
    /// store is the same for any size, so behind a stream of jobs the next one waits for a few more.
    pub(super) fn caught_up(&mut self, jobs: usize, now: Instant) {
        if jobs >= STREAM {
            self.rest_ends = now + self.round_trip.min(LONGEST_REST);
        }
    }

    /// `bytes` is the larger of what was sent and what was received.
    pub(super) fn answered(&mut self, sent: Instant, bytes: usize, now: Instant) {
        self.outage.succeeded(now);
        let took = now - sent;
        let slow = SLOW.min(self.lease / 10);
        self.round_trip = (self.round_trip * 3 + took) / 4;
        if took > slow {
            self.transfer = (self.transfer / 2).max(LEAST_TRANSFER);
        } else if took < slow / 2 && bytes >= self.transfer {
            self.transfer = (self.transfer * 2).min(TRANSFER_BYTES);
        }
        if now > self.silent_from() && !self.is_only_slow(now) {
            self.truce_ends = Some(now + self.lease);
        }
        self.last_answer = now;
        self.has_failed = false;
    }

    pub(super) fn failed(&mut self, error: &Error, now: Instant) {
        self.outage.failed(error, now);
        self.has_failed = true;
        self.shrink();
    }

    /// What failed may have been too large to arrive in time.
    pub(super) fn shrink(&mut self) {
        self.transfer = LEAST_TRANSFER;
    }

    /// Until when an exchange that is sent now may rescue jobs.
    ///
    /// What silenced the store for this worker, such as a restart or a long transaction, has kept the
    /// others from renewing too. They get a lease's time to do so, or their jobs would run twice.
    pub(super) fn rescue_before(&self, now: Instant) -> Instant {
        match self.truce_ends {
            Some(ends) if now < ends => now,
            // A store that is always slow must still have its jobs rescued.
            _ if self.is_only_slow(now) => now + self.lease / 2,
            _ => self.silent_from(),
        }
    }

    fn silent_from(&self) -> Instant {
        self.last_answer + self.lease / 2
    }

    /// Whether the store has had a truce of late, and has answered every exchange since.
    fn is_only_slow(&self, now: Instant) -> bool {
        !self.has_failed && self.truce_ends.is_some_and(|ends| now < ends + self.lease)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LEASE: Duration = Duration::from_secs(15);

    /// Which of the exchanges at these seconds may rescue.
    fn rescuing(seconds: &[u64]) -> Vec<u64> {
        let start = Instant::now();
        let mut link = Link::new(LEASE, LEASE, start);
        let rescues = |&second: &u64| {
            let now = start + Duration::from_secs(second);
            let rescues = now < link.rescue_before(now);
            link.answered(now, 0, now);
            rescues
        };
        seconds.iter().copied().filter(rescues).collect()
    }

    #[test]
    fn nothing_is_rescued_for_a_lease_after_a_silence() {
        assert_eq!(rescuing(&[0, 1, 60, 61, 67, 74, 75, 76]), [0, 1, 75, 76]);
    }

    #[test]
    fn a_second_outage_gets_a_truce_of_its_own() {
        let start = Instant::now();
        let at = |second| start + Duration::from_secs(second);
        let mut link = Link::new(LEASE, LEASE, start);
        link.answered(at(20), 0, at(20));
        link.failed(&Error::new(crate::ErrorKind::Unavailable, "down"), at(22));
        assert!(link.rescue_before(at(42)) <= at(42));
        link.answered(at(42), 0, at(42));
        assert!(link.rescue_before(at(43)) <= at(43));
    }

    #[test]
    fn a_store_that_is_always_slow_still_has_its_jobs_rescued() {
        assert_eq!(rescuing(&[10, 20, 30, 40, 50, 60]), [30, 60]);
    }

    #[test]
    fn transfers_grow_while_they_are_quick_and_shrink_when_they_are_slow() {
        let now = Instant::now();
        let mut link = Link::new(LEASE, LEASE, now);
        (0..10).for_each(|_| link.answered(now, link.transfer(), now));
        assert_eq!(link.transfer(), TRANSFER_BYTES);
        link.answered(now, TRANSFER_BYTES, now + SLOW * 2);
        assert_eq!(link.transfer(), TRANSFER_BYTES / 2);
    }
}
