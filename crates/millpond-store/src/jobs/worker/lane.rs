//! The kinds that share the pool, or one limiter, and when to claim how many of their jobs.
//!
//! Each exchange claims for one lane, so a full pool holds up no async job, nor the reverse.

use std::sync::Arc;
use std::time::{Duration, Instant};

use millpond::Limiter;

use super::Common;
use super::backlog::Backlog;
use super::claims::Claims;
use super::prefetch::Prefetch;
use super::room::Gauge;
use crate::jobs::exchange::Exchanged;

/// The first pause before a full pool or limiter is looked at again. It doubles up to the poll.
const RECHECK: Duration = Duration::from_millis(1);

pub(super) struct Lane {
    /// Indexes into the handlers.
    pub(super) kinds: Vec<usize>,
    gauge: Gauge,
    prefetch: Prefetch,
    backlog: Backlog,
    poll: Duration,
    /// From when there may be jobs to claim.
    work_from: Option<Instant>,
    /// There was no room: when to look again, and how long that pause is.
    held_off: Option<(Instant, Duration)>,
}

/// A lane's wish.
pub(super) enum Plan {
    Claim(usize),
    /// Nothing, until this time or until something happens.
    Wait(Option<Instant>),
}

impl Lane {
    /// The first is the pool's, even if that has no kinds.
    pub(super) fn all(common: &Arc<Common>, poll: Duration, now: Instant) -> Vec<Self> {
        let new = |limiter: Option<&Limiter>| Self {
            kinds: Vec::new(),
            gauge: Gauge::new(&common.pool, limiter, poll),
            prefetch: Prefetch::new(now),
            backlog: Backlog::new(
                common,
                limiter.map_or_else(|| common.pool.feeder(), Limiter::feeder),
            ),
            poll,
            work_from: None,
            held_off: None,
        };
        let mut lanes: Vec<Self> = vec![new(None)];
        for (kind, handler) in common.handlers.iter().enumerate() {
            match lanes.iter_mut().find(|lane| lane.gauge.watches(handler.limiter())) {
                Some(lane) => lane.kinds.push(kind),
                None => lanes.push(Self { kinds: vec![kind], ..new(handler.limiter()) }),
            }
        }
        lanes
    }

    /// Notes that there may be jobs to claim from this time on.
    pub(super) fn expect_work(&mut self, from: Instant) {
        self.work_from = Some(self.work_from.map_or(from, |earlier| earlier.min(from)));
    }

    /// Notes that there may be room now.
    pub(super) fn look_again(&mut self) {
        self.held_off = None;
    }

    pub(super) fn job_finished(&mut self, now: Instant) {
        self.held_off = None;
        self.gauge.moved(now);
        self.prefetch.finished(1, now);
    }

    /// To claim it again at once would be to spin.
    pub(super) fn job_came_back(&mut self, now: Instant) {
        self.expect_work(now);
        if self.held_off.is_none_or(|(until, _)| until <= now) {
            self.hold_off(now);
        }
    }

    fn hold_off(&mut self, now: Instant) -> Instant {
        let pause = self.held_off.map_or(RECHECK, |(_, pause)| pause * 2).min(self.poll);
        self.held_off = Some((now + pause, pause));
        now + pause
    }

    /// `pending` of its jobs are still to be submitted. `bytes` is the most that a claim may bring.
    pub(super) fn plan(
        &mut self,
        claims: &Claims,
        pending: usize,
        bytes: usize,
        now: Instant,
    ) -> Plan {
        let Some(from) = self.work_from.filter(|_| !self.kinds.is_empty()) else {
            return Plan::Wait(None);
        };
        let from = self.held_off.map_or(from, |(until, _)| until.max(from));
        if from > now {
            return Plan::Wait(Some(from));
        }
        let unfilled = self.window().saturating_sub(claims.active_of(&self.kinds));
        // Quick jobs come in two halves, so that the store claims one while the other runs.
        let half = self.gauge.slots() + self.prefetch.jobs() / 2;
        let wanted = unfilled.min(half).min(self.prefetch.jobs_in(bytes));
        if wanted == 0 {
            self.backlog.fell_behind(now);
            return Plan::Wait(None);
        }
        let may_wait = |spare: usize| {
            (self.prefetch.jobs() + spare + 1).saturating_sub(claims.queued_of(&self.kinds))
        };
        match self.gauge.look(may_wait, now).jobs.saturating_sub(pending) {
            0 => {
                self.backlog.fell_behind(now);
                Plan::Wait(Some(self.hold_off(now)))
            }
            room => {
                self.work_from = None;
                Plan::Claim(wanted.min(room))
            }
        }
    }

    /// How many unfinished jobs to hold.
    fn window(&self) -> usize {
        self.gauge.slots() + self.prefetch.jobs()
    }

    /// The store has answered this lane's claim, in the time `took`.
    pub(super) fn claimed(&mut self, answer: &Exchanged, took: Duration, now: Instant) {
        let bytes = answer.claimed.iter().map(|job| job.payload.len()).sum();
        self.prefetch.exchanged(took, answer.claimed.len(), bytes);
        if answer.more_jobs {
            self.expect_work(now);
            self.backlog.fell_behind(now);
        } else {
            self.backlog.caught_up();
        }
    }

    /// Hands back the jobs that have been queued for a whole poll, and will not start soon.
    pub(super) fn shed(&mut self, claims: &Claims, now: Instant) {
        self.prefetch.finished(0, now);
        if let Some(before) = now.checked_sub(self.poll)
            && claims.queued_of(&self.kinds) > 0
        {
            let keep = if self.gauge.look(|_| 0, now).is_stuck { 0 } else { self.window() };
            claims.shed(&self.kinds, keep, before);
        }
    }

    /// Counts the backlog if that is due, and says when to call this again.
    pub(super) fn count_backlog(&mut self, now: Instant) -> Option<Instant> {
        self.backlog.count(&self.kinds, now)
    }
}
