//! Who has a permit and who is next, under one lock.
//!
//! Whoever frees a permit gives it to the first waiter on the spot, so no wake-up can be lost.

use std::fmt;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::SystemTime;

use super::allowance::Allowance;
use super::callers::{Caller, Callers, Tally};
use super::holders::{Holder, Holders, Return};
use super::ledger::Ledger;
use super::line::{Line, Waiting};
use super::pace::Pace;
use super::settings::LimiterSettings;
use super::snapshot::LimiterSnapshot;
use crate::error::{Error, ErrorKind};
use crate::handle::{Handle, OnDrop};
use crate::log;
use crate::metrics::Feeders;
use crate::overload::tuner::{MODEST_LIMIT, Tuner};
use crate::overload::{Gate, Moment, Reading};
use crate::sync::{Guard, Lock};
use crate::task::frame::{self, Frame};
use crate::task::{Driver, Promise, Stop, cascade};
use crate::time::timer::Lease;
use crate::time::{self, Alarm, Clock, NEVER, Nanos, Timekeeper, between};

pub(super) struct Shared {
    pub(super) name: String,
    pub(super) time: Timekeeper,
    pub(super) feeders: Feeders,
    _timer: Option<Lease>,
    state: Lock<State>,
}

struct State {
    settings: LimiterSettings,
    reconfigured_at: Option<SystemTime>,
    ledger: Ledger,
    holders: Holders,
    gate: Gate,
    pace: Option<Pace>,
    quota: Option<Allowance>,
    /// No `Limiter` is left, so the settings are final.
    disowned: bool,
    waiters: Line<Waiter>,
    /// Comes back to a waiter that only the rate holds up or that reaches the deadline, and to the
    /// tuner while anybody waits.
    alarm: Option<Alarm>,
}

/// What a waiter that has left the line is to be told.
enum Answer {
    /// It has a permit, and until this moment to return it.
    Permit(Nanos),
    Expired,
    Shed,
    ShutDown(&'static str),
    /// It is being cancelled, and so has been answered already.
    None,
}

impl State {
    #[inline]
    fn has_room(&self, now: Nanos) -> bool {
        self.has_room_beside(self.ledger.in_use(), now)
    }

    #[inline]
    fn has_room_beside(&self, in_use: usize, now: Nanos) -> bool {
        in_use < self.settings.concurrency.min(self.gate.limit())
            && self.quota.as_ref().is_none_or(|quota| quota.admits(in_use, now))
    }

    #[inline]
    fn note_demand(&mut self) {
        if let Some(quota) = &mut self.quota {
            quota.note_wanted(self.ledger.in_use() + self.waiters.len());
        }
    }

    /// The most permits that the settings and the quota allow.
    fn ceiling(&self, now: Nanos) -> usize {
        let share = self.quota.as_ref().map_or(usize::MAX, |quota| quota.permits(now));
        self.settings.concurrency.min(share)
    }

    /// Has the gate follow the settings that are now in force. A limiter that has just become
    /// adaptive leaves room for those who use it.
    fn follow_settings(&mut self, name: &str) {
        if !self.settings.adaptive {
            self.gate.set_tuner(None);
        } else if !self.gate.is_adaptive() {
            let start = MODEST_LIMIT.max(2 * self.ledger.in_use());
            let bounds = 1..=self.settings.concurrency.max(1);
            self.gate.set_tuner(Some(Tuner::new(name, "permits", bounds, start)));
        }
    }

    /// Keeps an adaptive limit within its ceiling, and moves it if that is due.
    fn tune(&mut self, clock: &Clock, now: Nanos) {
        let ceiling = self.ceiling(now);
        self.gate.set_paused(ceiling == 0);
        if ceiling > 0 && !self.gate.has_bounds(&(1..=ceiling)) {
            self.gate.set_bounds(1..=ceiling, Moment::on(clock));
        }
        if now < self.gate.next_tick() {
            return;
        }
        let at = Moment::on(clock);
        let by_deadline = self.settings.deadline.map_or(0, |it| time::nanos(it).saturating_mul(2));
        let count_stuck = |least: Nanos| {
            let ages = self.holders.iter().map(|holder| at.now.saturating_sub(holder.since));
            ages.filter(|age| *age > least.max(by_deadline)).count()
        };
        let (busy_nanos, has_backlog) = (self.ledger.busy_nanos(at.now), !self.waiters.is_empty());
        self.gate.tick(at, &Reading { busy_nanos, has_backlog, count_stuck: &count_stuck });
    }

    fn set_waiting_for_rate(&mut self, is_waiting: bool) {
        if let Some(pace) = &mut self.pace {
            pace.set_waiting(is_waiting);
        }
    }

    /// Takes the first waiter out of the line, and counts its answer. With a permit, it also gives
    /// its place among the holders.
    fn answer_first(&mut self, answer: Answer, now: Nanos) -> Option<(Waiter, Answer, usize)> {
        let Waiting { waiter, since, .. } = self.waiters.pop()?;
        let waited = now.saturating_sub(since);
        let answer = if waiter.promise.claim() { answer } else { Answer::None };
        let mut holder = 0;
        match answer {
            Answer::Permit(_) => {
                holder = self.holders.add(waiter.caller.clone(), now, waited);
                if let Some(pace) = &mut self.pace {
                    pace.spend();
                }
                self.ledger.count_grant(now, Some(waited));
            }
            Answer::Expired => self.ledger.count_expiry(false),
            Answer::Shed => self.ledger.count_expiry(true),
            Answer::ShutDown(_) => self.ledger.count_rejection(),
            Answer::None => self.ledger.count_cancel(waited),
        }
        Some((waiter, answer, holder))
    }

    /// What the first waiter can be told now, or else when the rate will allow it a permit.
    fn next_answer(&mut self, now: Nanos) -> Result<Answer, Option<Nanos>> {
        let deadline = self.settings.deadline_nanos();
        let first = self.waiters.first().ok_or(None)?;
        let ends = first.since.saturating_add(first.allowed(deadline));
        if let Some(why) = self.dead_end() {
            return Ok(Answer::ShutDown(why));
        } else if now >= first.since.saturating_add(deadline) {
            return Ok(Answer::Expired);
        } else if !self.has_room(now) {
            return Err(None);
        } else if let Some(at) = self.pace.as_mut().and_then(|pace| pace.next(now)) {
            return Err(Some(at));
        }
        // With a permit for everybody, the first takes nothing from the last.
        let is_scarce = self.pace.is_some()
            || !self.has_room_beside(self.ledger.in_use() + self.waiters.len() - 1, now);
        let should_shed = is_scarce && self.waiters.should_shed_first(deadline, now);
        Ok(if should_shed { Answer::Shed } else { Answer::Permit(ends) })
    }

    /// Why no permit will go out again, if that is so.
    fn dead_end(&self) -> Option<&'static str> {
        let is_dropped_shut = self.disowned && self.settings.concurrency == 0;
        let closed = self.quota.as_ref().and_then(|quota| quota.closed);
        closed.or(is_dropped_shut.then_some("was dropped at a concurrency of 0"))
    }
}

struct Waiter {
    promise: Arc<Promise<Permit, Place>>,
    caller: Caller,
    /// Counts the wait in the pool whose task this is.
    stall: Option<Box<dyn Send + Sync>>,
}

struct Place {
    limiter: Arc<Shared>,
    number: u64,
}

impl Driver for Place {
    fn stop(&self, _: Stop) {
        let mut state = self.limiter.state.lock();
        // If it has left the line, whoever took it out has counted it.
        let waiting = state.waiters.remove(self.number);
        if let Some(waiting) = &waiting {
            state.ledger.count_cancel(self.limiter.time.clock.now().saturating_sub(waiting.since));
        }
        self.limiter.serve(state);
    }

    fn timekeeper(&self) -> Option<Timekeeper> {
        Some(self.limiter.time.clone())
    }
}

impl Wake for Shared {
    fn wake(self: Arc<Self>) {
        Arc::clone(&self.time.helpers).run_off_timer(move || {
            let mut state = self.state.lock();
            state.alarm = None;
            self.serve(state);
        });
    }
}

impl Shared {
    pub(super) fn new(name: String, clock: Clock, settings: LimiterSettings) -> Arc<Self> {
        let mut state = State {
            pace: Pace::new(&settings, None, clock.now()),
            settings,
            reconfigured_at: None,
            ledger: Ledger::default(),
            holders: Holders::default(),
            gate: Gate::OPEN,
            quota: None,
            disowned: false,
            waiters: Line::new(),
            alarm: None,
        };
        state.follow_settings(&name);
        let timer = clock.is_real().then(Lease::take);
        Arc::new(Self {
            name,
            feeders: Feeders::default(),
            time: Timekeeper::new(clock),
            _timer: timer,
            state: Lock::new(state),
        })
    }

    /// Gives `caller` back if no permit is free.
    #[inline]
    pub(super) fn permit_now(self: &Arc<Self>, caller: Caller) -> Result<Permit, Caller> {
        let now = self.time.clock.stamp();
        let mut state = self.state.lock();
        let Some(ends) = self.take_now(&mut state, now) else { return Err(caller) };
        let holder = state.holders.add(caller, now, 0);
        drop(state);
        Ok(self.permit(holder, ends))
    }

    /// Counts a permit as given, if one is free, and says by when it should be back.
    #[inline]
    fn take_now(&self, state: &mut State, now: Nanos) -> Option<Nanos> {
        if !state.has_room(now) || !state.waiters.is_empty() {
            return None;
        }
        if let Some(pace) = &mut state.pace {
            if pace.next(self.time.clock.now()).is_some() {
                return None;
            }
            pace.spend();
        }
        state.ledger.count_grant(now, None);
        state.note_demand();
        Some(now.saturating_add(state.settings.deadline_nanos()))
    }

    #[inline]
    fn permit(self: &Arc<Self>, holder: usize, ends: Nanos) -> Permit {
        Permit { limiter: Arc::clone(self), holder, ends }
    }

    #[cold]
    pub(super) fn refuse(self: &Arc<Self>) -> Error {
        let mut state = self.state.lock();
        state.ledger.count_rejection();
        if let Some(why) = state.dead_end() {
            return self.shut_down(why);
        }
        if let Some(quota) = &mut state.quota {
            quota.note_refusal();
        }
        let (in_use, waiting, now) =
            (state.ledger.in_use(), state.waiters.len(), self.time.clock.now());
        let is_gate_shut = in_use >= state.gate.limit();
        let limit = match (state.settings.rate, &state.quota) {
            (Some(rate), _) if state.has_room(now) => format!("{rate} a second"),
            _ if is_gate_shut && in_use < state.ceiling(now) => {
                format!("{in_use} in use at its adaptive limit")
            }
            (_, Some(quota)) => format!("{in_use} in use, a share of {}", quota.permits(now)),
            _ => format!("{in_use} in use"),
        };
        if is_gate_shut {
            state.gate.note_refusal();
        }
        self.serve_if_due(state, now);
        let message = format!("limiter {:?} is full ({limit}, {waiting} waiting)", self.name);
        Error::new(ErrorKind::Full, message)
    }

    fn shut_down(&self, why: &str) -> Error {
        Error::new(ErrorKind::ShutDown, format!("limiter {:?} {why}", self.name))
    }

    pub(super) fn line_up(self: &Arc<Self>, caller: Caller) -> Handle<Permit> {
        let frame = frame::top();
        let time_left = frame.as_ref().and_then(Frame::time_left).map_or(NEVER, time::nanos);
        let stall = frame.and_then(|frame| frame.owner.stall(&self.name));
        let mut state = self.state.lock();
        let now = self.time.clock.stamp();
        if let Some(ends) = self.take_now(&mut state, now) {
            let holder = state.holders.add(caller, now, 0);
            drop(state);
            return Ok(self.permit(holder, ends)).into();
        }
        if state.waiters.len() >= state.settings.max_waiters {
            drop(state);
            return Err(self.refuse()).into();
        }
        let number = state.waiters.next_number();
        let promise = Promise::new(Place { limiter: Arc::clone(self), number });
        let handle =
            Handle::pending(Arc::<Promise<Permit, Place>>::clone(&promise), OnDrop::Cancel);
        let (waiter, since) = (Waiter { promise, caller, stall }, self.time.clock.now());
        state.waiters.push(Waiting { waiter, since, time_left });
        state.note_demand();
        self.serve(state);
        handle
    }

    #[inline]
    fn release(self: &Arc<Self>, holder: usize, ends: Nanos) {
        let now = self.time.clock.stamp();
        let signal = frame::inspect(|it| {
            (!it.is_shared && it.signal.is_raised()).then(|| it.signal.is_seen())
        });
        let has_seen_signal = signal.flatten();
        let is_late = now > ends || has_seen_signal.is_some();
        let is_cut_short = ends == UNFINISHED || has_seen_signal == Some(true);
        let mut state = self.state.lock();
        let State { holders, gate, .. } = &mut *state;
        let Holder { since, is_overloaded, .. } =
            holders.remove(holder, Return { now, is_late, is_cut_short }, gate);
        let held = now.saturating_sub(since);
        state.ledger.count_return(since, held, is_late, is_overloaded);
        let longest = state.settings.deadline_nanos();
        state.waiters.note_hold(held, longest, is_late);
        if state.waiters.is_empty() { self.serve_if_due(state, now) } else { self.serve(state) }
    }

    /// Gives the tuner its turn, if that has come, and releases the lock.
    #[inline]
    fn serve_if_due(self: &Arc<Self>, state: Guard<'_, State>, now: Nanos) {
        if now >= state.gate.next_tick() {
            self.serve(state);
        }
    }

    /// Answers the waiters that can be answered, and releases the lock.
    fn serve(self: &Arc<Self>, mut state: Guard<'_, State>) {
        let (now, mut answered) = (self.time.clock.now(), Vec::new());
        if state.gate.is_adaptive() {
            state.tune(&self.time.clock, now);
        }
        let next_turn = loop {
            match state.next_answer(now) {
                Ok(answer) => answered.extend(state.answer_first(answer, now)),
                Err(next_turn) => break next_turn,
            }
        };
        state.set_waiting_for_rate(next_turn.is_some());

        // An alarm that is too early does no harm, and leaving it saves moving it for every waiter.
        let deadline = state.settings.deadline_nanos();
        let expiry = state.waiters.first().map_or(NEVER, |it| it.since.saturating_add(deadline));
        let next_tick = if state.waiters.is_empty() { NEVER } else { state.gate.next_tick() };
        let wanted = next_turn.unwrap_or(NEVER).min(expiry).min(next_tick);
        let is_too_late = wanted < state.alarm.as_ref().map_or(NEVER, Alarm::at);
        if is_too_late {
            state.alarm = Some(self.time.clock.set_alarm(wanted, Waker::from(Arc::clone(self))));
        } else if wanted == NEVER {
            state.alarm = None;
        }
        let new_move = state.gate.take_new_move();
        drop(state);

        for (Waiter { promise, stall, .. }, answer, holder) in answered {
            drop(stall);
            let expired = |why: &str| {
                Error::new(ErrorKind::Expired, format!("a wait for limiter {:?} {why}", self.name))
            };
            let outcome = match answer {
                Answer::Permit(ends) => Ok(self.permit(holder, ends)),
                Answer::Expired => Err(expired("reached its deadline")),
                Answer::Shed => Err(expired("was shed, so that younger ones finish in time")),
                Answer::ShutDown(why) => Err(self.shut_down(why)),
                Answer::None => continue,
            };
            // A permit that nobody takes is released, and so passed on, from in here.
            cascade::run(move || promise.fulfil(outcome));
        }
        if is_too_late {
            self.time.clock.arm();
        }
        if let Some(made) = new_move {
            log::limit_moved(&self.name, made.from, made.to, &made.evidence);
        }
    }

    pub(super) fn disown(self: &Arc<Self>) {
        let mut state = self.state.lock();
        state.disowned = true;
        self.serve(state);
    }

    pub(super) fn begin_quota(&self) -> Result<(), Error> {
        let mut state = self.state.lock();
        if state.quota.as_ref().is_some_and(|quota| !quota.ended) {
            let message = format!("limiter {:?} draws on a budget already", self.name);
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        state.quota = Some(Allowance::default());
        Ok(())
    }

    /// Returns the permits that are out, before any that this gives to waiters.
    pub(super) fn grant(self: &Arc<Self>, grants: Vec<(usize, Nanos)>) -> usize {
        let mut state = self.state.lock();
        let quota = state.quota.get_or_insert_default();
        quota.grants = grants;
        quota.closed = None;
        let in_use = state.ledger.in_use();
        self.serve(state);
        in_use
    }

    pub(super) fn take_demand(&self) -> usize {
        let jobs_waiting = self.feeders.total().waiting;
        let mut state = self.state.lock();
        let wanted = state.ledger.in_use() + state.waiters.len();
        let usable = state.settings.concurrency.min(state.gate.appetite());
        let quota = state.quota.get_or_insert_default();
        let demand = quota.take_demand(wanted);
        // A worker claims jobs only as its share allows, so the rest never join the line. If the
        // share went unused, something else holds them up, such as a pause.
        let is_share_used = demand >= quota.permits(self.time.clock.now());
        demand.saturating_add(if is_share_used { jobs_waiting } else { 0 }).min(usable)
    }

    /// Returns the permits that are out.
    pub(super) fn close_quota(self: &Arc<Self>, why: &'static str) -> usize {
        let mut state = self.state.lock();
        let quota = state.quota.get_or_insert_default();
        quota.grants = Vec::new();
        quota.closed = Some(why);
        let in_use = state.ledger.in_use();
        self.serve(state);
        in_use
    }

    pub(super) fn end_quota(self: &Arc<Self>, why: &'static str) {
        self.close_quota(why);
        self.state.lock().quota.get_or_insert_default().ended = true;
    }

    pub(super) fn settings(&self) -> LimiterSettings {
        self.state.lock().settings.clone()
    }

    pub(super) fn reconfigured_at(&self) -> Option<SystemTime> {
        self.state.lock().reconfigured_at
    }

    /// False if the settings are no longer `old`.
    pub(super) fn replace_settings(
        self: &Arc<Self>,
        old: &LimiterSettings,
        new: LimiterSettings,
    ) -> bool {
        let mut state = self.state.lock();
        if state.settings != *old {
            return false;
        }
        state.pace = Pace::new(&new, state.pace.take(), self.time.clock.now());
        state.settings = new;
        state.follow_settings(&self.name);
        state.reconfigured_at = Some(SystemTime::now());
        self.serve(state);
        true
    }

    pub(super) fn set_guarded(self: &Arc<Self>, is_guarded: bool) {
        let mut state = self.state.lock();
        state.gate.set_guarded(is_guarded);
        self.serve(state);
    }

    pub(super) fn adaptive_limit(&self) -> Option<usize> {
        self.state.lock().gate.adaptive_limit()
    }

    pub(super) fn holders(&self) -> Vec<Callers> {
        let state = self.state.lock();
        let tally = Tally::of(state.holders.iter().map(|holder| (&holder.caller, holder.since)));
        drop(state);
        tally.named(self.time.clock.now())
    }

    pub(super) fn waiters(&self) -> Vec<Callers> {
        let state = self.state.lock();
        let tally = Tally::of(state.waiters.iter().map(|it| (&it.waiter.caller, it.since)));
        drop(state);
        tally.named(self.time.clock.now())
    }

    pub(super) fn snapshot(&self) -> LimiterSnapshot {
        let jobs = self.feeders.total();
        let mut state = self.state.lock();
        let now = self.time.clock.now();
        LimiterSnapshot {
            job_workers: jobs.feeders,
            jobs_waiting: jobs.waiting,
            oldest_job_wait: jobs.oldest_wait,
            share: state.quota.as_ref().map(|quota| quota.permits(now)),
            tuning: state.gate.read(now),
            waiters: state.waiters.len(),
            oldest_wait: between(state.waiters.first().map_or(now, |first| first.since), now),
            ..state.ledger.read(now)
        }
    }
}

/// One use of a limited resource, until dropped.
#[must_use]
pub struct Permit {
    limiter: Arc<Shared>,
    /// Its place among the limiter's holders.
    holder: usize,
    /// When its caller's time is up.
    ends: Nanos,
}

/// In place of the end of a caller's time, it marks work that has been dropped unless it finishes.
const UNFINISHED: Nanos = 0;

impl Permit {
    /// Says that the resource has answered "too many", as with HTTP 429 or a refused connection slot.
    ///
    /// The permit then counts as failed, and not as goodput. When that happens often, an
    /// [adaptive](crate::LimiterSettings::adaptive) limiter goes down to what the resource accepts.
    pub fn report_overload(&self) {
        self.limiter.state.lock().holders.report_overload(self.holder);
    }

    /// Holds it while `work` runs. If that is dropped unfinished, the permit counts as wasted.
    #[cfg(feature = "tower")]
    pub(super) async fn hold_for<T>(mut self, work: impl Future<Output = T>) -> T {
        let ends = std::mem::replace(&mut self.ends, UNFINISHED);
        let output = work.await;
        self.ends = ends;
        output
    }
}

impl Drop for Permit {
    #[inline]
    fn drop(&mut self) {
        self.limiter.release(self.holder, self.ends);
    }
}

impl fmt::Debug for Permit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Permit").field(&self.limiter.name).finish()
    }
}
