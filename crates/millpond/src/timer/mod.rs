//! Everything in one pool that happens at a set time. It has no locks and no clock.

use std::collections::BTreeSet;

use crate::queue::Delays;

use crate::task::{Entry, Seq};
use crate::time::{NEVER, Nanos};

/// Ties go by order of arrival. Both give their memory back as they shrink.
#[derive(Default)]
pub(crate) struct Timetable {
    /// Tasks not yet due. A `then` step is due `NEVER` until its input is there.
    pub(crate) delays: Delays,
    /// When a task that is waiting or running is out of time.
    deadlines: BTreeSet<(Nanos, Seq)>,
}

pub(crate) enum Event {
    Due(Nanos, Entry),
    Deadline(Seq),
}

impl Timetable {
    /// When the next event is.
    pub(crate) fn next(&self) -> Nanos {
        self.delays.next().min(self.next_deadline())
    }

    fn next_deadline(&self) -> Nanos {
        self.deadlines.first().map_or(NEVER, |key| key.0)
    }

    #[inline]
    pub(crate) fn set_deadline(&mut self, deadline: Nanos, seq: Seq) {
        if deadline != NEVER {
            self.deadlines.insert((deadline, seq));
        }
    }

    #[inline]
    pub(crate) fn clear_deadline(&mut self, deadline: Nanos, seq: Seq) {
        if deadline != NEVER {
            self.deadlines.remove(&(deadline, seq));
        }
    }

    /// The earliest event that is not after `now`.
    pub(crate) fn pop(&mut self, now: Nanos) -> Option<Event> {
        if self.next() > now {
            None
        } else if self.next_deadline() <= self.delays.next() {
            self.deadlines.pop_first().map(|(_, seq)| Event::Deadline(seq))
        } else {
            Some(Event::Due(self.delays.next(), self.delays.take(0)))
        }
    }
}
