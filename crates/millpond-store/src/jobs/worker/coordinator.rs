//! A worker's own thread: reads the inbox, keeps time, and talks to the store.

use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use super::backlog::Backlog;
use super::claims::Claims;
use super::closing::{Deadlines, LAST_WORDS, Stage, WorkerReport};
use super::inbox::{Mail, Urgency};
use super::prefetch::{self, Prefetch};
use super::run::Run;
use super::{Attempt, Common};
use crate::Error;
use crate::jobs::store::{Claimed, Exchange, Exchanged, Kind, Outcome, Retention};
use crate::outage::Outage;
use crate::reply::Reply;

/// The first pause before a full pool is looked at again. It doubles up to the poll.
const RECHECK: Duration = Duration::from_millis(1);
/// The least wait for a scheduled job, so that many close together are claimed together.
const SOONEST: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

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
    claims: Claims,
    prefetch: Prefetch,
    backlog: Backlog,
    stage: Stage,
    report: WorkerReport,
    /// The exchange in flight, and when it was sent.
    sent: Option<(Arc<Exchange>, Instant)>,
    exchanges: Outage,
    /// How many spilled jobs are in flight.
    saving: usize,
    saves: Outage,
    next_poll: Instant,
    /// Whether the next exchange renews leases and does chores.
    upkeep: bool,
    /// From when there may be jobs to claim.
    work_from: Option<Instant>,
    /// The pool had no room: when to look again, and how long that pause is.
    held_off: Option<(Instant, Duration)>,
}

impl Coordinator {
    pub(super) fn new(common: Arc<Common>, terms: Terms) -> Self {
        let (now, poll) = (Instant::now(), terms.poll.min(terms.lease / 3));
        Self {
            kinds: common.handlers.iter().map(|handler| handler.kind).collect(),
            backlog: Backlog::new(&common),
            common,
            terms: Terms { poll, ..terms },
            claims: Claims::default(),
            prefetch: Prefetch::new(now),
            stage: Stage::Open,
            report: WorkerReport::default(),
            sent: None,
            exchanges: Outage::new("use the job store", poll.min(LONGEST_PAUSE)),
            saving: 0,
            saves: Outage::new("store spilled jobs", poll.min(LONGEST_PAUSE)),
            next_poll: now,
            upkeep: false,
            work_from: None,
            held_off: None,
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
            if self.is_over(now) {
                return;
            }
            let times = [
                expiry,
                self.stage.deadline(),
                self.save(now),
                self.exchange(now),
                self.backlog.count(now),
            ];
            wake = times.into_iter().flatten().fold(self.next_poll, Instant::min);
        }
    }

    fn read(&mut self, mail: Mail, now: Instant) {
        if let Some(deadlines) = mail.close {
            self.close(deadlines);
        }
        let (had_alone, mut handed_back) = (self.claims.has_alone(), 0);
        if !mail.ended.is_empty() {
            self.held_off = None;
        }
        let ended = mail.ended.len();
        for (lease, outcome) in mail.ended {
            handed_back += usize::from(matches!(outcome, Outcome::HandedBack));
            self.claims.end(lease, outcome);
        }
        self.prefetch.finished(ended - handed_back, now);
        self.report.handed_back += if self.stage.is_open() { 0 } else { handed_back };
        if mail.rung || handed_back > 0 || had_alone && !self.claims.has_alone() {
            self.work_from = Some(now);
        }
        if let Some(answer) = mail.exchanged {
            self.exchanged(answer, now);
        }
        if let Some(answer) = mail.saved {
            self.saved(answer, now);
        }
    }

    fn poll(&mut self, now: Instant) {
        (self.next_poll, self.upkeep, self.work_from) = (now + self.terms.poll, true, Some(now));
        self.each_run(Run::fail_if_timed_out);
        if let Some(before) = now.checked_sub(self.terms.poll) {
            self.claims.shed(self.prefetch.window(&self.common.pool.settings()), before);
        }
        if self.common.pool.state() != millpond::State::Running {
            self.close(Deadlines::never());
        }
    }

    fn each_run(&self, act: impl Fn(&Run)) {
        self.claims.runs().chain(&self.common.memory.runs()).for_each(|run| act(run));
    }

    fn close(&mut self, deadlines: Deadlines) {
        if self.stage.is_open() {
            self.common.memory.close();
            self.each_run(|run| _ = run.withdraw());
        }
        self.stage = self.stage.closed_by(deadlines);
    }

    /// Moves a closing worker on.
    fn is_over(&mut self, now: Instant) -> bool {
        let memory = &self.common.memory;
        let active = || self.claims.active() + memory.active();
        let late = self.stage.deadline().is_some_and(|deadline| now >= deadline);
        self.stage = match self.stage {
            Stage::Grace(_) | Stage::Force(_) if active() == 0 => Stage::Flush(now + LAST_WORDS),
            Stage::Grace(deadlines) if late => {
                self.each_run(Run::stop);
                Stage::Force(deadlines)
            }
            Stage::Force(_) if late => {
                self.report.still_running = active();
                self.claims.give_up();
                memory.give_up();
                Stage::Flush(now + LAST_WORDS)
            }
            stage => stage,
        };
        let Stage::Flush(until) = self.stage else { return false };
        now >= until || self.sent.is_none() && self.claims.unrecorded() + memory.unsaved() == 0
    }

    /// Sends an exchange if there is cause, or says when there will be.
    fn exchange(&mut self, now: Instant) -> Option<Instant> {
        if self.sent.is_some() {
            return None;
        }
        if let Some(retry) = self.exchanges.pause_ends(now) {
            return Some(retry);
        }
        let (claim, later) = self.plan_claim(now);
        let updates = self.claims.updates(self.upkeep);
        let chores = (self.upkeep && self.stage.is_open()).then_some(self.terms.retention);
        self.upkeep = false;
        if claim == 0 && updates.is_empty() && chores.is_none() {
            return later;
        }
        if claim > 0 {
            self.work_from = None;
        }
        let exchange = Arc::new(Exchange {
            kinds: Arc::clone(&self.kinds),
            lease: self.terms.lease,
            updates,
            forgets: self.terms.retention.finished.is_zero(),
            chores,
            claim,
            claim_alone: !self.claims.has_alone(),
        });
        self.sent = Some((Arc::clone(&exchange), now));
        let reply = self.reply(|mail, answer| mail.exchanged = Some(answer));
        self.common.jobs.0.store.exchange(exchange, reply);
        None
    }

    /// How many jobs to claim now, and if none, when to think again.
    fn plan_claim(&mut self, now: Instant) -> (usize, Option<Instant>) {
        let Some(from) = self.work_from.filter(|_| self.stage.is_open()) else { return (0, None) };
        let from = self.held_off.map_or(from, |(until, _)| until.max(from));
        if from > now {
            return (0, Some(from));
        }
        let settings = self.common.pool.settings();
        let wanted = self.prefetch.window(&settings).saturating_sub(self.claims.active());
        if wanted == 0 {
            self.backlog.fell_behind(now);
            return (0, None);
        }
        match prefetch::room(&self.common.pool, &settings) {
            0 => {
                self.backlog.fell_behind(now);
                (0, Some(self.hold_off(now)))
            }
            room => (wanted.min(room), None),
        }
    }

    fn hold_off(&mut self, now: Instant) -> Instant {
        let pause = self.held_off.map_or(RECHECK, |(_, pause)| pause * 2).min(self.terms.poll);
        self.held_off = Some((now + pause, pause));
        now + pause
    }

    fn exchanged(&mut self, answer: Result<Exchanged, Error>, now: Instant) {
        let Some((exchange, sent)) = self.sent.take() else { return };
        let Exchanged { lost, more_chores, claimed, next_due } = match answer {
            Ok(answer) => answer,
            Err(error) => {
                (self.upkeep, self.work_from) = (true, Some(now));
                return self.exchanges.failed(&error, now);
            }
        };
        self.exchanges.succeeded(now);
        let expires = sent + self.terms.lease;
        self.claims.recorded(&exchange.updates, &lost, expires);
        let bytes = claimed.iter().map(|job| job.payload.len()).sum();
        self.prefetch.exchanged(now - sent, claimed.len(), bytes);
        self.upkeep |= more_chores;

        let more = (exchange.claim > 0 && claimed.len() == exchange.claim).then_some(now);
        if more.is_some() {
            self.backlog.fell_behind(now);
        } else if exchange.claim > 0 {
            self.backlog.caught_up();
        }
        let due = next_due.map(|wait| now + wait.max(SOONEST).min(self.terms.poll));
        self.work_from = [self.work_from, more, due].into_iter().flatten().min();

        let mut starting = self.stage.is_open() && now < expires;
        for job in claimed {
            let lease = job.lease;
            if starting && !self.start(job, expires) {
                (starting, self.work_from) = (false, Some(self.hold_off(now)));
            }
            if !starting {
                self.claims.hand_back(lease);
                self.report.handed_back += usize::from(!self.stage.is_open());
            }
        }
    }

    /// False if the pool refuses it.
    fn start(&mut self, job: Claimed, expires: Instant) -> bool {
        // A job on its last chance must not be left in the queue for another's crash to take.
        let priority = if job.alone { i32::MAX } else { job.priority };
        let task = self.common.pool.task(self.kinds[job.kind].name);
        let Ok(slot) = task.id(job.lease.id).priority(priority).try_reserve() else {
            return false;
        };
        self.held_off = None;
        let (lease, inbox) = (job.lease, Arc::clone(&self.common.inbox));
        let report =
            move |outcome| inbox.post(Urgency::Routine, |mail| mail.ended.push((lease, outcome)));
        let attempt = Attempt::new(Some(lease), job.attempt, job.trace);
        let run = Run::new(&self.common, job.kind, attempt, report);
        run.submit(slot, job.payload);
        self.claims.add(lease, run, job.alone, expires);
        true
    }

    /// Sends spilled jobs to the store if there are any, or says when it will.
    fn save(&mut self, now: Instant) -> Option<Instant> {
        let retry = self.saves.pause_ends(now);
        if self.saving == 0 && retry.is_none() {
            let rows = self.common.memory.batch();
            self.saving = rows.len();
            if !rows.is_empty() {
                let reply = self.reply(|mail, ids| mail.saved = Some(ids.map(drop)));
                self.common.jobs.insert(rows, reply);
            }
        }
        retry
    }

    fn saved(&mut self, answer: Result<(), Error>, now: Instant) {
        match answer {
            Ok(()) => {
                self.common.memory.saved(self.saving);
                self.saves.succeeded(now);
            }
            Err(error) => self.saves.failed(&error, now),
        }
        self.saving = 0;
    }

    fn reply<T: 'static>(&self, file: fn(&mut Mail, Result<T, Error>)) -> Reply<T> {
        let inbox = Arc::clone(&self.common.inbox);
        Reply::new(move |answer| inbox.post(Urgency::Pressing, |mail| file(mail, answer)))
    }
}

/// Reports even after a panic, so that `close` always returns.
impl Drop for Coordinator {
    fn drop(&mut self) {
        let memory = &self.common.memory;
        memory.close();
        let (unrecorded, unstored) = (self.claims.unrecorded(), memory.unsaved());
        if unrecorded + unstored > 0 {
            tracing::error!(unrecorded, unstored, "a worker closed before the store had answered");
        }
        self.common.inbox.publish(&WorkerReport {
            handed_back: self.report.handed_back + memory.handed_back(),
            lost_leases: self.claims.lost,
            unrecorded,
            unstored,
            ..self.report
        });
    }
}
