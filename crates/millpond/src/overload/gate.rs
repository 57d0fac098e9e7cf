//! The limit that the tuner sets on a pool or a limiter, and when the tuner is next due.
//!
//! It lives under its owner's lock. The owner asks [`Gate::limit`] before it starts anything, passes
//! on each run that ends, and calls [`Gate::tick`] when it next has the lock after
//! [`Gate::next_tick`]. It needs an alarm for that only while the gate is shut, since otherwise
//! the next task to come or go will do.

use std::ops::RangeInclusive;
use std::time::SystemTime;

use super::tuner::{Ending, Move, Run, Situation, Tuner, Tuning};
use crate::time::{Clock, NEVER, Nanos};

const NANOS_A_SECOND: f64 = 1e9;

/// A moment on the owner's clock, and on the wall's.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Moment {
    pub(crate) now: Nanos,
    wall: f64,
}

impl Moment {
    /// A manual clock stands in for the wall's too, so that tests repeat exactly.
    pub(crate) fn on(clock: &Clock) -> Self {
        let now = clock.now();
        let wall = || SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
        Self { now, wall: if clock.is_real() { wall() } else { seconds(now) } }
    }
}

/// What the owner knows at a tick.
pub(crate) struct Reading<'a> {
    /// Of all runs so far, those that have not ended included.
    pub(crate) busy_nanos: u128,
    pub(crate) has_backlog: bool,
    /// See [`Situation::count_stuck`].
    pub(crate) count_stuck: &'a dyn Fn(Nanos) -> usize,
}

pub(crate) struct Gate {
    /// `usize::MAX` unless the owner is adaptive.
    limit: usize,
    next_tick: Nanos,
    tuner: Option<Box<Tuner>>,
    /// A change is being judged, which a moving limit would upset.
    is_guarded: bool,
    /// The owner can start nothing.
    is_paused: bool,
    refused: u64,
    moves_told: u64,
}

impl Gate {
    pub(crate) const OPEN: Self = Self {
        limit: usize::MAX,
        next_tick: NEVER,
        tuner: None,
        is_guarded: false,
        is_paused: false,
        refused: 0,
        moves_told: 0,
    };

    #[inline]
    pub(crate) fn limit(&self) -> usize {
        self.limit
    }

    #[inline]
    pub(crate) fn is_adaptive(&self) -> bool {
        self.tuner.is_some()
    }

    pub(crate) fn adaptive_limit(&self) -> Option<usize> {
        self.is_adaptive().then_some(self.limit)
    }

    /// `NEVER` while there is nothing to tune.
    #[inline]
    pub(crate) fn next_tick(&self) -> Nanos {
        self.next_tick
    }

    /// See [`Tuner::appetite`].
    pub(crate) fn appetite(&self) -> usize {
        self.tuner.as_ref().map_or(usize::MAX, |tuner| tuner.appetite())
    }

    /// Begins to tune with a new tuner, or with `None` opens for good.
    pub(crate) fn set_tuner(&mut self, tuner: Option<Tuner>) {
        self.tuner = tuner.map(Box::new);
        self.moves_told = 0;
        self.start_afresh();
    }

    pub(crate) fn has_bounds(&self, bounds: &RangeInclusive<usize>) -> bool {
        self.tuner.as_ref().is_some_and(|tuner| tuner.bounds() == bounds)
    }

    pub(crate) fn set_bounds(&mut self, bounds: RangeInclusive<usize>, at: Moment) {
        let Some(tuner) = &mut self.tuner else { return };
        let is_interrupted = tuner.set_bounds(bounds, at.wall);
        self.limit = tuner.limit();
        if is_interrupted {
            self.start_afresh();
        }
    }

    pub(crate) fn set_guarded(&mut self, is_guarded: bool) {
        if self.is_guarded != is_guarded {
            self.is_guarded = is_guarded;
            self.start_afresh();
        }
    }

    #[inline]
    pub(crate) fn set_paused(&mut self, is_paused: bool) {
        if self.is_paused != is_paused {
            self.is_paused = is_paused;
            self.start_afresh();
        }
    }

    fn is_held(&self) -> bool {
        self.is_guarded || self.is_paused
    }

    fn start_afresh(&mut self) {
        self.next_tick = if self.is_adaptive() && !self.is_held() { 0 } else { NEVER };
        self.limit = self.tuner.as_mut().map_or(usize::MAX, |tuner| {
            tuner.interrupt();
            tuner.limit()
        });
    }

    /// See [`Tuner::make_room`].
    pub(crate) fn make_room(&mut self, running: usize, at: Moment) {
        if let Some(tuner) = &mut self.tuner {
            tuner.make_room(running, at.wall);
            self.start_afresh();
        }
    }

    /// Notes that work has found no room while the gate was shut.
    pub(crate) fn note_refusal(&mut self) {
        self.refused += 1;
    }

    /// Takes in a run that ended at about `now`, and that started as one of `running`.
    #[inline]
    pub(crate) fn record(
        &mut self,
        kind: usize,
        ran: Nanos,
        running: usize,
        ending: Ending,
        now: Nanos,
    ) {
        if let Some(tuner) = &mut self.tuner {
            tuner.record(
                Run { kind, seconds: seconds(ran), running, ending, count: 1 },
                seconds(now),
            );
            if ending == Ending::Overloaded {
                self.limit = tuner.limit();
            }
        }
    }

    /// Takes in `count` runs that succeeded, and took `total` between them.
    pub(crate) fn record_sum(
        &mut self,
        kind: usize,
        total: Nanos,
        count: u32,
        running: usize,
        now: Nanos,
    ) {
        if let Some(tuner) = &mut self.tuner {
            let mean = seconds(total) / f64::from(count);
            let run = Run { kind, seconds: mean, running, ending: Ending::InTime, count };
            tuner.record(run, seconds(now));
        }
    }

    /// Moves the limit, if that is due.
    pub(crate) fn tick(&mut self, at: Moment, reading: &Reading<'_>) {
        let Some(tuner) = &mut self.tuner else { return };
        let situation = Situation {
            now: seconds(at.now),
            wall: at.wall,
            busy_seconds: reading.busy_nanos as f64 / NANOS_A_SECOND,
            has_backlog: reading.has_backlog,
            refused: self.refused,
            count_stuck: &|least| (reading.count_stuck)(nanos(least)),
        };
        while self.next_tick <= at.now {
            self.next_tick = at.now.saturating_add(nanos(tuner.tick(&situation)));
        }
        self.limit = tuner.limit();
    }

    /// The last move, if it has not been given before.
    pub(crate) fn take_new_move(&mut self) -> Option<Move> {
        let (count, last) = self.tuner.as_ref()?.last_move()?;
        (std::mem::replace(&mut self.moves_told, count) < count).then(|| last.clone())
    }

    pub(crate) fn read(&self, now: Nanos) -> Option<Tuning> {
        Some(self.tuner.as_ref()?.read(self.is_held(), seconds(now)))
    }
}

#[inline]
fn seconds(nanos: Nanos) -> f64 {
    nanos.cast_signed() as f64 * NANOS_A_SECOND.recip()
}

fn nanos(seconds: f64) -> Nanos {
    (seconds * NANOS_A_SECOND) as Nanos
}
