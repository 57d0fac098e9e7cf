//! A worker's own thread: reads the inbox, keeps time, and talks to the store.

use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use super::claims::Claims;
use super::closing::{Deadlines, LAST_WORDS, LINGER, Stage, WorkerReport};
use super::inbox::{Mail, Urgency};
use super::lane::{Lane, Plan};
use super::link::Link;
use super::run::{Run, Stop};
use super::saver::Saver;
use super::starter::Starter;
use super::{Common, failure_log};
use crate::Error;
use crate::jobs::exchange::{
    Chores, Claim, Claimed, Exchange, Exchanged, Kind, Lease, Outcome, Retention,
};
use crate::jobs::schedule::Scheduler;
use crate::outage::Outage;

/// The least wait for a scheduled job, so that many close together are claimed together.
const SOONEST: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// Nothing more is claimed while the payloads and results that a worker holds have this many bytes.
/// With decoding, buffers and what the allocator keeps, the process needs about four times as much.
const HELD_BYTES: usize = 20 << 20;

#[derive(Clone, Copy)]
pub(super) struct Terms {
    pub(super) lease: Duration,
    pub(super) poll: Duration,
    pub(super) retention: Retention,
}

pub(super) struct Coordinator {
    common: Arc<Common>,
    terms: Terms,
    kinds: Arc<[Kind]>,
    scheduler: Option<Scheduler>,
    claims: Claims,
    lanes: Vec<Lane>,
    /// The lane that claimed last. They take turns.
    last_lane: usize,
    starter: Starter,
    saver: Saver,
    link: Link,
    /// Claims may fail while the rest of each exchange succeeds, as on a disk that is nearly full.
    claim_outage: Outage,
    stage: Stage,
    report: WorkerReport,
    /// The exchange in flight, and when it was sent.
    sent: Option<(Arc<Exchange>, Instant)>,
    next_poll: Instant,
    /// Whether the next exchange renews leases and does chores.
    upkeep: bool,
}

impl Coordinator {
    pub(super) fn new(common: Arc<Common>, terms: Terms, scheduler: Option<Scheduler>) -> Self {
        let now = Instant::now();
        let poll = terms.poll.min(terms.lease / 3);
        let longest_pause = poll.min(LONGEST_PAUSE);
        Self {
            terms: Terms { poll, ..terms },
            kinds: common.handlers.iter().map(|handler| handler.kind).collect(),
            scheduler,
            claims: Claims::new(common.handlers.len()),
            lanes: Lane::all(&common, poll, now),
            last_lane: 0,
            starter: Starter::new(&common, terms.lease, now),
            saver: Saver::new(longest_pause),
            link: Link::new(terms.lease, longest_pause, now),
            claim_outage: Outage::new("claim jobs", longest_pause),
            stage: Stage::Open,
            report: WorkerReport::default(),
            sent: None,
            next_poll: now,
            upkeep: false,
            common,
        }
    }

    pub(super) fn run(mut self) {
        let waker = Arc::new(Waker::from(Arc::clone(&self.common.inbox)));
        self.common.jobs.0.wakers.add(&waker);
        self.common.jobs.0.store.listen();
        let mut wake = Instant::now();
        loop {
            let least = if self.sent.is_some() { Urgency::Pressing } else { Urgency::Routine };
            let mail = self.common.inbox.collect(wake, least);
            let now = Instant::now();
            self.read(mail, now);
            if now >= self.next_poll {
                self.poll(now);
            }
            let expiry = self.claims.stop_expired(now);
            if self.common.jobs.0.isolation.has_suspect() {
                self.claims.make_way_for_suspect();
            }
            if self.is_over(now) {
                return;
            }
            let times = [
                expiry,
                self.stage.deadline(),
                self.starter.tend_suspect(now),
                self.saver.save(&self.common, now),
                self.exchange(now),
                self.lanes.iter_mut().filter_map(|lane| lane.count_backlog(now)).min(),
            ];
            // This comes after the next exchange has been sent, so that the store works meanwhile.
            self.starter.submit_pending();
            wake = times.into_iter().flatten().fold(self.next_poll, Instant::min);
        }
    }

    fn read(&mut self, mail: Mail, now: Instant) {
        if let Some(deadlines) = mail.close {
            self.close(deadlines);
        }
        for lease in mail.announced {
            if let Some(kind) = self.claims.announce(lease) {
                self.lane_of(kind).look_again();
            }
        }
        for (lease, outcome, ran) in mail.ended {
            self.ended(lease, outcome, ran, now);
        }
        if mail.is_woken {
            self.expect_work(now);
        }
        if let Some(answer) = mail.exchanged {
            self.exchanged(answer, now);
        }
        if let Some(answer) = mail.saved {
            self.saver.saved(&self.common, answer, now);
        }
    }

    fn ended(&mut self, lease: Lease, outcome: Outcome, ran: Option<Duration>, now: Instant) {
        let is_handed_back = matches!(outcome, Outcome::HandedBack);
        let Some(kind) = self.claims.end(lease, outcome) else {
            // Its lease was lost, and now it has made room.
            return self.lanes.iter_mut().for_each(Lane::look_again);
        };
        match ran.filter(|_| !is_handed_back) {
            Some(took) => {
                self.starter.job_ran(kind, took);
                self.lane_of(kind).job_finished(now);
            }
            None => self.came_back(kind, now),
        }
    }

    fn came_back(&mut self, kind: usize, now: Instant) {
        self.report.handed_back += usize::from(!self.stage.is_open());
        self.lane_of(kind).job_came_back(now);
    }

    fn lane_of(&mut self, kind: usize) -> &mut Lane {
        let index = self.lanes.iter().position(|lane| lane.kinds.contains(&kind));
        &mut self.lanes[index.unwrap_or(0)]
    }

    fn expect_work(&mut self, from: Instant) {
        self.lanes.iter_mut().for_each(|lane| lane.expect_work(from));
    }

    fn poll(&mut self, now: Instant) {
        self.next_poll = now + self.terms.poll;
        self.upkeep = true;
        self.expect_work(now);
        self.lanes.iter_mut().for_each(|lane| lane.shed(&self.claims, now));
        self.common.handlers.iter().for_each(|handler| handler.failures.keep_time(now));
        #[cfg(feature = "tokio")]
        self.common.time_limit.follow(&self.common.pool);
        match self.common.pool.state() {
            millpond::State::Running => {}
            // The pool has signalled its own tasks, and knows nothing of the async ones.
            millpond::State::Stopping => self.close(Deadlines::signal_now()),
            _ => self.close(Deadlines::never()),
        }
    }

    fn each_run(&self, act: impl Fn(&Run)) {
        self.claims.runs().chain(&self.common.memory.runs()).for_each(|run| act(run));
    }

    fn close(&mut self, deadlines: Deadlines) {
        if self.stage.is_open() {
            self.scheduler = None;
            self.common.memory.close();
            self.each_run(|run| _ = run.withdraw());
        }
        self.stage = self.stage.closed_by(deadlines);
    }

    /// Moves a closing worker on.
    fn is_over(&mut self, now: Instant) -> bool {
        let memory = &self.common.memory;
        let active = || self.claims.active() + memory.active();
        let is_late = self.stage.deadline().is_some_and(|deadline| now >= deadline);
        self.stage = match self.stage {
            Stage::Grace(_) | Stage::Force(_) if active() == 0 => Stage::Flush(now + LAST_WORDS),
            Stage::Grace(deadlines) if is_late => {
                self.each_run(|run| run.stop(Stop::Closing));
                Stage::Force(deadlines)
            }
            Stage::Force(_) if is_late => {
                self.report.still_running = active();
                memory.give_up();
                Stage::Flush(now + LAST_WORDS)
            }
            stage => stage,
        };
        let is_flushed = self.sent.is_none() && self.claims.unrecorded() + memory.unsaved() == 0;
        if matches!(self.stage, Stage::Flush(until) if is_flushed || now >= until) {
            self.publish();
            self.stage = Stage::Linger(now + LINGER);
        }
        let Stage::Linger(until) = &mut self.stage else { return false };
        if self.claims.active() > 0 {
            *until = now + LINGER;
            return false;
        }
        is_flushed || now >= *until
    }

    /// Sends an exchange if there is cause, or says when there will be.
    fn exchange(&mut self, now: Instant) -> Option<Instant> {
        if self.sent.is_some() {
            return None;
        }
        if let Some(retry) = self.link.pause_ends(now) {
            return Some(retry);
        }
        let (claim, later) = self.plan_claim(now);
        let updates = self.claims.updates(self.upkeep, self.link.transfer());
        let Terms { lease, retention, .. } = self.terms;
        let chores = (self.upkeep && self.stage.is_open())
            .then(|| Chores { retention, rescue_before: self.link.rescue_before(now) });
        self.upkeep = false;
        if claim.is_none() && updates.is_empty() && chores.is_none() {
            return later;
        }
        let kinds = Arc::clone(&self.kinds);
        let forgets = retention.finished.is_zero();
        let exchange = Arc::new(Exchange { kinds, lease, updates, forgets, chores, claim });
        self.sent = Some((Arc::clone(&exchange), now));
        let reply = self.common.inbox.reply(|mail, answer| mail.exchanged = Some(answer));
        self.common.jobs.0.store.exchange(exchange, reply);
        None
    }

    /// What to claim now, and if nothing, when to think again.
    fn plan_claim(&mut self, now: Instant) -> (Option<Claim>, Option<Instant>) {
        if !self.stage.is_open() || self.common.jobs.0.isolation.has_suspect() {
            return (None, None);
        }
        if let Some(retry) = self.claim_outage.pause_ends(now) {
            return (None, Some(retry));
        }
        let bytes = HELD_BYTES.saturating_sub(self.claims.bytes()).min(self.link.transfer());
        let mut later: Option<Instant> = None;
        for turn in 1..=self.lanes.len() {
            let index = (self.last_lane + turn) % self.lanes.len();
            let lane = &mut self.lanes[index];
            match lane.plan(&self.claims, self.starter.pending_of(&lane.kinds), bytes, now) {
                Plan::Wait(until) => later = [later, until].into_iter().flatten().min(),
                Plan::Claim(jobs) => {
                    self.last_lane = index;
                    let mut kinds: Vec<usize> = lane.kinds.clone();
                    kinds.retain(|&kind| self.common.handlers[kind].can_run());
                    let takes_suspect = self.starter.suspect.may_be_claimed(now);
                    return (Some(Claim { kinds, jobs, bytes, takes_suspect }), None);
                }
            }
        }
        (None, later)
    }

    fn exchanged(&mut self, answer: Result<Exchanged, Error>, now: Instant) {
        let Some((exchange, sent)) = self.sent.take() else { return };
        let answer = match answer {
            Ok(answer) => answer,
            Err(error) => {
                self.upkeep = true;
                self.expect_work(now);
                return self.link.failed(&error, now);
            }
        };
        let outcomes = exchange.updates.iter().filter_map(|update| update.outcome.as_deref());
        let bytes_received: usize = answer.claimed.iter().map(|job| job.payload.len()).sum();
        self.link.answered(sent, bytes_received.max(outcomes.map(Outcome::bytes).sum()), now);
        let expires = sent + self.terms.lease;
        self.claims.recorded(&exchange.updates, &answer.lost, expires);
        self.upkeep |= answer.more_chores;
        failure_log::rescued(&answer.rescued);
        if let Some(wait) = answer.next_due {
            self.expect_work(now + wait.max(SOONEST).min(self.terms.poll));
        }
        self.follow_pauses(&answer.paused);

        if let Some(error) = &answer.claim_error {
            self.claim_outage.failed(error, now);
            self.link.shrink();
            self.expect_work(now);
        } else if exchange.claim.is_some() {
            self.claim_outage.succeeded(now);
            self.lanes[self.last_lane].claimed(&answer, now - sent, now);
            if !answer.more_jobs {
                self.link.caught_up(answer.claimed.len(), now);
            }
        }
        answer.unread.into_iter().for_each(|lease| self.claims.hand_back(lease));
        self.accept_all(answer.claimed, now, expires);
    }

    fn follow_pauses(&self, paused: &[usize]) {
        for (kind, handler) in self.common.handlers.iter().enumerate() {
            let was_paused = handler.is_paused();
            handler.set_paused(paused.contains(&kind));
            if handler.is_paused() && !was_paused {
                self.each_run(|run| _ = run.kind == kind && run.withdraw());
            }
        }
    }

    fn accept_all(&mut self, jobs: Vec<Claimed>, now: Instant, expires: Instant) {
        let may_start = self.stage.is_open() && now < expires;
        let round_trip = self.link.round_trip();
        for job in jobs {
            let lease = job.lease;
            let kind = job.kind;
            if !(may_start && self.starter.accept(job, &mut self.claims, round_trip, now, expires))
            {
                self.claims.hand_back(lease);
                self.came_back(kind, now);
            }
        }
    }

    /// Lets `close` return. Only the first call does anything.
    fn publish(&self) {
        let Common { memory, inbox, handlers, .. } = &*self.common;
        if inbox.has_report() {
            return;
        }
        memory.close();
        handlers.iter().for_each(|handler| handler.failures.sum_up());
        let unrecorded = self.claims.unrecorded();
        let unstored = memory.unsaved();
        if unrecorded + unstored > 0 {
            millpond::report!(
                error,
                unrecorded,
                unstored,
                "a worker closed before the store had answered"
            );
        }
        inbox.publish(&WorkerReport {
            handed_back: self.report.handed_back + memory.handed_back(),
            lost_leases: self.claims.lost,
            unrecorded,
            unstored,
            ..self.report
        });
    }
}

/// Even after a panic, `close` returns and no job waits for an answer from the store.
impl Drop for Coordinator {
    fn drop(&mut self) {
        self.claims.runs().for_each(|run| run.stop(Stop::LeaseEnded));
        self.publish();
    }
}
