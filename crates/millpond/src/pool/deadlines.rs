//! Acts when a task falls due or runs out of time.
//!
//! A pool has one alarm, set for its earliest event. It is only ever moved earlier, and everything is
//! worked out afresh when it rings. That lets plain tasks keep the fast paths under `queue_timeout` and
//! `run_timeout`: once the alarm covers one task, it is early enough for every later one.

use std::sync::Arc;
use std::task::{Wake, Waker};

use super::Settings;
use super::admission::{Refusal, terms_of};
use super::reconcile::PoolGuard;
use super::state::Shared;
use super::waiters::Waiter;
use crate::metrics::State;
use crate::queue::{Origin, Standing};
use crate::sync::chores;
use crate::task::{Entry, Header, Seq};
use crate::time::{Alarm, NEVER, Nanos};
use crate::timer::Event;
use crate::{Error, ErrorKind};

pub(super) struct Limits {
    alarm: Option<Alarm>,
    /// No task in the queue, now or later, passes `queue_timeout` before this.
    queue: Nanos,
    /// No run, now or later, passes `run_timeout` before this.
    run: Nanos,
}

impl Limits {
    pub(super) const NONE: Self = Self { alarm: None, queue: NEVER, run: NEVER };

    #[inline]
    pub(super) fn alarm_at(&self) -> Nanos {
        self.alarm.as_ref().map_or(NEVER, Alarm::at)
    }

    #[inline]
    pub(super) fn covers_new_tasks(&self, settings: &Settings) -> bool {
        settings.queue_timeout.is_none() || self.queue != NEVER
    }

    #[inline]
    pub(super) fn covers_new_runs(&self, settings: &Settings) -> bool {
        settings.run_timeout.is_none() || self.run != NEVER
    }
}

impl Wake for Shared {
    fn wake(self: Arc<Self>) {
        self.lock_all().fire();
        // The last reference owns the observers, whose destructors are user code.
        if let Some(last) = Arc::into_inner(self) {
            chores::off_timer(move || drop(last));
        }
    }
}

/// Whether a new timer has to fit `scheduled_capacity`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Booking {
    New,
    /// It takes the place of a repeat's last run. After shutdown it is dropped, uncounted.
    Renewal,
}

impl Shared {
    /// Admits a task that joins the queue at `due`.
    pub(super) fn schedule(&self, entry: Entry, due: Nanos, how: Booking) -> Result<(), Error> {
        let mut head = self.head.lock();
        let booked = head.timetable.delays.len() + head.queue.scheduled();
        let capacity = head.settings.scheduled_capacity;
        let verdict = match how {
            Booking::Renewal if head.state == State::Running => Ok(()),
            Booking::Renewal => {
                drop(head);
                entry.job.discard();
                return Err(self.shut_down());
            }
            Booking::New => head.check_open(entry.job.options().bytes).and(match booked {
                booked if booked < capacity => Ok(()),
                booked => Err(Refusal::NoTimer(booked)),
            }),
        };
        if let Err(refusal) = verdict {
            let offer = self.offer_of(entry, Origin::Schedule);
            return Err(self.lock_tail(head).refuse(offer, refusal));
        }
        head.ledger.of(entry.tag.kind()).submitted += 1;
        let now = entry.tag.since;
        if due > now && due >= head.limits.alarm_at() {
            // The alarm comes first, so nothing else has to change.
            head.timetable.delays.add(entry, due);
        } else {
            self.lock_tail(head).delay(entry, due, now);
        }
        Ok(())
    }

    /// Gives a step that was scheduled for `NEVER` its real time.
    pub(super) fn reschedule(&self, task: &Header, due: Nanos, now: Nanos) {
        let mut pool = self.lock_all();
        if let Some(entry) = pool.head.timetable.delays.remove(task) {
            pool.delay(entry, due, now);
        }
    }
}

impl PoolGuard<'_> {
    fn delay(&mut self, entry: Entry, due: Nanos, now: Nanos) {
        self.head.timetable.delays.add(entry, due);
        if due <= now {
            self.run_timetable(now);
        }
    }

    /// A worker does the timer's work if it gets there first, so that no expired task starts.
    #[inline]
    pub(super) fn fire_if_due(&mut self, stamp: Nanos) -> bool {
        let due = stamp >= self.head.limits.alarm_at();
        if due {
            self.fire();
        }
        due
    }

    /// Acts on everything whose time has come.
    pub(super) fn fire(&mut self) {
        let clock = &self.shared().reporter.clock;
        let now = clock.now();
        self.run_timetable(now);

        let Settings { queue_timeout, run_timeout, .. } = self.head.settings;
        while let Some(tag) = self.head.queue.oldest().map(|entry| entry.tag)
            && clock.surely_after(tag.since, queue_timeout) <= now
        {
            self.end_queued(tag.seq(), ErrorKind::Expired);
        }

        let (mut overdue, mut next) = (Vec::new(), NEVER);
        if run_timeout.is_some() {
            for (station, _, run) in self.head.runs.iter().filter(|(.., run)| !run.lingering) {
                match clock.surely_after(run.started, run_timeout) {
                    limit if limit <= now => overdue.push(station),
                    limit => next = next.min(limit),
                }
            }
        }
        for station in overdue {
            self.end_running(station, ErrorKind::TimedOut);
        }
        self.head.limits = Limits { run: next, ..Limits::NONE };
    }

    fn run_timetable(&mut self, now: Nanos) {
        while let Some(event) = self.head.timetable.pop(now) {
            match event {
                Event::Due(due, mut entry) => {
                    entry.tag.since = due;
                    let terms = terms_of(entry.job.options(), Origin::Schedule, || due);
                    self.enqueue(entry, terms, Standing::Ready);
                }
                Event::Deadline(seq) => self.time_out(seq, now),
            }
        }
    }

    fn time_out(&mut self, seq: Seq, now: Nanos) {
        if let Some(Waiter::Task { offer, .. }) = self.head.waiters.get(&seq) {
            let why =
                if offer.terms.deadline <= now { ErrorKind::Expired } else { ErrorKind::Full };
            self.turn_away(seq, why);
        } else if let Some((entry, _)) = self.head.withdraw(seq) {
            self.end(entry, ErrorKind::Expired);
        } else if let Some(station) = self.head.runs.station_of(seq) {
            self.end_running(station, ErrorKind::TimedOut);
        }
    }

    #[inline]
    pub(super) fn note_start(&mut self, started: Nanos) {
        if let limit @ Some(_) = self.head.settings.run_timeout {
            let limit = self.shared().reporter.clock.surely_after(started, limit);
            self.head.limits.run = self.head.limits.run.min(limit).min(NEVER - 1);
        }
    }

    #[inline]
    pub(super) fn set_alarm(&mut self) {
        let (shared, head) = (self.shared(), &mut *self.head);
        let clock = &shared.reporter.clock;
        if let limit @ Some(_) = head.settings.queue_timeout
            && let Some(oldest) = head.queue.oldest()
        {
            let limit = clock.surely_after(oldest.tag.since, limit);
            head.limits.queue = head.limits.queue.min(limit).min(NEVER - 1);
        }
        let next = head.timetable.next().min(head.limits.queue).min(head.limits.run);
        if next < head.limits.alarm_at().min(NEVER - 1) {
            head.limits.alarm = Some(clock.set_alarm(next, Waker::from(shared.arc())));
            self.effects.kick(clock.clone());
        }
    }
}
