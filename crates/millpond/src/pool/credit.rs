//! How far submitters may go on under their own lock, without the full admission.
//!
//! Whoever releases both locks grants credit for the places that are free in the queue. Anything
//! that a submitter must not overlook, such as a pause, a shutdown, a waiting caller or a missing
//! thread, is expressed by granting none. Workers then free more places as they start tasks, and
//! say so through one atomic counter. A submitter reads that only when its credit has run out, so a
//! queue that stays nearly full does not make the two sides take each other's lock.

use crate::sync::atomic::{AtomicU64, Ordering};
use crate::time::{NEVER, Nanos};

/// The tasks that workers have started under their own lock alone.
#[derive(Default)]
pub(super) struct Starts(AtomicU64);

impl Starts {
    /// The caller holds the workers' lock, so there is one writer at a time.
    #[inline]
    pub(super) fn count_one(&self) {
        self.0.store(self.get() + 1, Ordering::Relaxed);
    }

    /// A stale value is lower than the true one, and so only gives less credit.
    #[inline]
    fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

#[repr(C)]
pub(super) struct Credit {
    places: usize,
    /// A task that runs out of time before this needs the pool's alarm to be moved.
    alarm_due: Nanos,
    /// `NEVER` if there is none.
    queue_timeout: Nanos,
    /// The count of starts that `places` includes. `None` while no credit is granted.
    starts_seen: Option<u64>,
    /// There is a `queue_bytes`, which only the full admission weighs tasks against.
    limits_bytes: bool,
}

/// What a submitter has to know of the workers' side.
pub(super) struct Grant {
    pub(super) places: usize,
    pub(super) alarm_due: Nanos,
    pub(super) queue_timeout: Nanos,
    pub(super) limits_bytes: bool,
}

impl Credit {
    pub(super) const NONE: Self = Self {
        places: 0,
        alarm_due: NEVER,
        queue_timeout: NEVER,
        starts_seen: None,
        limits_bytes: false,
    };

    /// The caller holds both locks.
    #[inline]
    pub(super) fn new(grant: Grant, starts: &Starts) -> Self {
        let Grant { places, alarm_due, queue_timeout, limits_bytes } = grant;
        Self { places, alarm_due, queue_timeout, starts_seen: Some(starts.get()), limits_bytes }
    }

    /// Takes a place for a task that is submitted at `now`. False if it needs the full admission.
    #[inline(always)]
    pub(super) fn spend(
        &mut self,
        now: Nanos,
        deadline: Nanos,
        bytes: usize,
        starts: &Starts,
    ) -> bool {
        let expires = deadline.min(now.saturating_add(self.queue_timeout));
        if expires < self.alarm_due || (self.limits_bytes && bytes > 0) {
            return false;
        }
        if self.places == 0 && !self.top_up(starts) {
            return false;
        }
        self.places -= 1;
        true
    }

    #[inline(never)]
    fn top_up(&mut self, starts: &Starts) -> bool {
        if let Some(seen) = &mut self.starts_seen {
            let started = starts.get();
            self.places = (started - *seen) as usize;
            *seen = started;
        }
        self.places > 0
    }
}
