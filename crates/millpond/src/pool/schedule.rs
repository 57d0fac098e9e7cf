//! Admits a task that is due later. It takes no room in the queue until then.

use super::refusal::Refusal;
use super::state::Shared;
use super::transition::Offer;
use super::{admit, deadlines, release};
use crate::error::Error;
use crate::metrics::State;
use crate::task::{Entry, Header, TaskState};
use crate::time::Nanos;

/// Whether a new timer has to fit `scheduled_capacity`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Booking {
    New,
    /// It takes the place of a repeat's last run. After shutdown it is dropped, uncounted.
    Renewal,
}

/// Admits a task that joins the queue at `due`. Its tag has the exact time now.
#[inline]
pub(super) fn schedule(
    shared: &Shared,
    entry: Entry,
    due: Nanos,
    how: Booking,
) -> Result<(), Error> {
    let mut head = shared.lock_head();
    if how == Booking::New {
        let booked = head.tasks.delays().len() + head.tasks.queue().scheduled();
        let fits = if booked < head.settings.scheduled_capacity {
            Ok(())
        } else {
            Err(Refusal::NoTimer(booked))
        };
        if let Err(why) = Refusal::check_open(&head, entry.terms.options.bytes).and(fits) {
            return Err(admit::refuse(shared.lock_rest(head), Offer::new(entry), why));
        }
    } else if head.state != State::Running {
        drop(head);
        entry.discard();
        return Err(Refusal::ShutDown.into_error(shared));
    }

    let now = entry.tag.since;
    head.tasks.schedule(entry, due);
    // If the alarm comes first, nothing else has to change.
    if due <= now || due < head.alarms.due() {
        let mut pool = shared.lock_rest(head);
        deadlines::release_due(&mut pool, now);
        release::unlock(pool);
    }
    Ok(())
}

/// Gives a step that was scheduled for `NEVER` its real time, unless it has left the schedule.
pub(super) fn set_due(shared: &Shared, step: &Header, due: Nanos, now: Nanos) {
    release::update(shared, |pool| {
        if let Some(TaskState::Scheduled(index)) = step.state_in(shared.id()) {
            pool.head.tasks.set_due(index, due);
            deadlines::release_due(pool, now);
        }
    });
}
