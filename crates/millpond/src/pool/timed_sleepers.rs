//! The idle workers that sleep only until the pool's next delay is due.
//!
//! Such a worker starts the task one wake-up sooner than the timer thread could have it started. A
//! second covers for a first whose core is slow to wake, as a virtual machine's often is. Only
//! punctuality depends on either: the pool's alarm rings all the same.

use crate::time::{NEVER, Nanos};

/// When each will wake, the earlier first.
pub(super) struct TimedSleepers([Nanos; 2]);

impl TimedSleepers {
    pub(super) const NONE: Self = Self([NEVER; 2]);

    /// How many will be awake by `due`.
    pub(super) fn covering(&self, due: Nanos) -> usize {
        self.0.iter().filter(|wakes| **wakes <= due).count()
    }

    /// Takes the place of the later one.
    pub(super) fn add(&mut self, due: Nanos) {
        self.0 = [self.0[0].min(due), self.0[0].max(due)];
    }

    /// A worker that slept until `due` is awake. It may have lost its place since.
    pub(super) fn remove(&mut self, due: Nanos) {
        match self.0 {
            [gone, other] | [other, gone] if gone == due => self.0 = [other, NEVER],
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_for_one_timer_leave_one_at_a_time() {
        let mut sleepers = TimedSleepers::NONE;
        sleepers.add(5);
        sleepers.add(5);
        assert_eq!((sleepers.covering(4), sleepers.covering(5)), (0, 2));
        sleepers.remove(5);
        assert_eq!(sleepers.covering(5), 1);
        sleepers.remove(5);
        assert_eq!(sleepers.covering(5), 0);
    }

    #[test]
    fn one_that_lost_its_place_takes_no_other_with_it() {
        let mut sleepers = TimedSleepers::NONE;
        [9, 7, 5].into_iter().for_each(|due| sleepers.add(due));
        sleepers.remove(9);
        assert_eq!(sleepers.0, [5, 7]);
        sleepers.remove(7);
        assert_eq!(sleepers.0, [5, NEVER]);
    }

    #[test]
    fn no_timer_needs_nobody() {
        assert_eq!(TimedSleepers::NONE.covering(NEVER), 2);
    }
}
