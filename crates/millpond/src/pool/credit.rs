//! How far submitters may go on under their own lock, without the full admission.
//!
//! Whoever releases both locks grants credit for the places that are free in the queue. Anything
//! that a submitter must not overlook, such as a pause, a shutdown, a waiting caller or a missing
//! thread, is expressed by granting none. Workers then free more places as they start tasks, and
//! say so through one atomic counter. A submitter reads that only when its credit has run out, so a
//! queue that stays nearly full does not make the two sides take each other's lock.

use crate::sync::atomic::{AtomicU64, Ordering};
use crate::task::Options;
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
    /// The longest that a task may be queued. `NEVER` if there is no limit.
    longest_wait: Nanos,
    /// How many of the next tasks may have a tenant. Even if all were of the tenant that holds the
    /// most, it would stay within its share, so nobody has to count its tasks. Starts add none.
    tenant_places: usize,
    /// The count of starts that `places` includes. `None` while no credit is granted.
    starts_seen: Option<u64>,
    /// There is a `queue_bytes`, which only the full admission weighs tasks against.
    limits_bytes: bool,
}

/// What a submitter has to know of the workers' side.
pub(super) struct Grant {
    pub(super) places: usize,
    pub(super) alarm_due: Nanos,
    pub(super) longest_wait: Nanos,
    pub(super) tenant_places: usize,
    pub(super) limits_bytes: bool,
}

impl Credit {
    pub(super) const NONE: Self = Self {
        places: 0,
        alarm_due: NEVER,
        longest_wait: NEVER,
        tenant_places: 0,
        starts_seen: None,
        limits_bytes: false,
    };

    /// The caller holds both locks.
    #[inline]
    pub(super) fn new(grant: Grant, starts: &Starts) -> Self {
        let Grant { places, alarm_due, longest_wait, tenant_places, limits_bytes } = grant;
        let starts_seen = Some(starts.get());
        Self { places, alarm_due, longest_wait, tenant_places, starts_seen, limits_bytes }
    }

    /// Takes a place for a task that is submitted at `now`. False if it needs the full admission.
    #[inline(always)]
    pub(super) fn spend(
        &mut self,
        now: Nanos,
        deadline: Nanos,
        options: &Options,
        starts: &Starts,
    ) -> bool {
        let expires = deadline.min(now.saturating_add(self.longest_wait));
        if expires < self.alarm_due || (self.limits_bytes && options.bytes > 0) {
            return false;
        }
        if self.tenant_places == 0 && options.tenant().is_some() {
            return false;
        }
        if self.places == 0 && self.top_up(starts) == 0 {
            return false;
        }
        self.places -= 1;
        self.tenant_places = self.tenant_places.saturating_sub(1);
        true
    }

    /// Adds the places that workers have freed, and says how many there are now.
    #[inline(never)]
    fn top_up(&mut self, starts: &Starts) -> usize {
        if let Some(seen) = &mut self.starts_seen {
            let started = starts.get();
            self.places = self.places.saturating_add((started - *seen) as usize);
            *seen = started;
        }
        self.places
    }
}
