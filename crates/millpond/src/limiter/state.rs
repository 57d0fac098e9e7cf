//! Who has a permit and who is next, under one lock.
//!
//! Whoever frees a permit gives it to the first waiter on the spot, so no wake-up can be lost.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::task::{Wake, Waker};

use super::allowance::Allowance;
use super::pace::Pace;
use super::settings::LimiterSettings;
use super::snapshot::LimiterSnapshot;
use crate::error::{Error, ErrorKind};
use crate::handle::Handle;
use crate::handle::OnDrop;
use crate::metrics::Histogram;
use crate::sync::{Guard, Lock};
use crate::task::{Driver, Promise, Stop, cascade, frame};
use crate::time::timer::Lease;
use crate::time::{Alarm, Clock, Nanos, Timekeeper, between};

pub(super) struct Shared {
    pub(super) name: String,
    pub(super) time: Timekeeper,
    _timer: Option<Lease>,
    state: Lock<State>,
}

struct State {
    settings: LimiterSettings,
    in_use: usize,
    pace: Option<Pace>,
    quota: Option<Allowance>,
    /// No `Limiter` is left, so the settings are final.
    disowned: bool,
    waiters: BTreeMap<u64, Waiter>,
    lined_up: u64,
    /// Comes back to a waiter that only the rate holds up.
    alarm: Option<Alarm>,
    /// Permits given with no wait, which `wait_time` leaves out.
    at_once: u64,
    rejected: u64,
    cancelled: u64,
    wait_time: Histogram,
    hold_time: Histogram,
}

impl State {
    #[inline]
    fn has_room(&self, now: Nanos) -> bool {
        self.in_use < self.settings.concurrency
            && self.quota.as_ref().is_none_or(|quota| quota.admits(self.in_use, now))
    }

    #[inline]
    fn note_demand(&mut self) {
        if let Some(quota) = &mut self.quota {
            quota.note_wanted(self.in_use + self.waiters.len());
        }
    }

    fn set_waiting_for_rate(&mut self, is_waiting: bool) {
        if let Some(pace) = &mut self.pace {
            pace.set_waiting(is_waiting);
        }
    }

    /// Why no permit will go out again, if that is so.
    fn dead_end(&self) -> Option<&'static str> {
        if self.quota.as_ref().is_some_and(|quota| quota.ended) {
            Some("has given up its share of a budget")
        } else {
            (self.disowned && self.settings.concurrency == 0)
                .then_some("was dropped at a concurrency of 0")
        }
    }
}

struct Waiter {
    promise: Arc<Promise<Permit, Place>>,
    since: Nanos,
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
        state.cancelled += 1;
        let _waiter = state.waiters.remove(&self.number);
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
        let state = State {
            pace: Pace::new(&settings, None, clock.now()),
            settings,
            in_use: 0,
            quota: None,
            disowned: false,
            waiters: BTreeMap::new(),
            lined_up: 0,
            alarm: None,
            at_once: 0,
            rejected: 0,
            cancelled: 0,
            wait_time: Histogram::default(),
            hold_time: Histogram::default(),
        };
        let timer = clock.is_real().then(Lease::take);
        Arc::new(Self {
            name,
            time: Timekeeper::new(clock),
            _timer: timer,
            state: Lock::new(state),
        })
    }

    #[inline]
    pub(super) fn permit_now(self: &Arc<Self>) -> Option<Permit> {
        let now = self.time.clock.stamp();
        let taken = self.take_now(&mut self.state.lock(), now);
        taken.then(|| self.permit(now))
    }

    #[inline]
    fn take_now(&self, state: &mut State, now: Nanos) -> bool {
        if !state.has_room(now) || !state.waiters.is_empty() {
            return false;
        }
        if let Some(pace) = &mut state.pace {
            if pace.next(self.time.clock.now()).is_some() {
                return false;
            }
            pace.spend();
        }
        state.in_use += 1;
        state.at_once += 1;
        state.note_demand();
        true
    }

    #[inline]
    fn permit(self: &Arc<Self>, since: Nanos) -> Permit {
        Permit { limiter: Arc::clone(self), since }
    }

    #[cold]
    pub(super) fn refuse(&self) -> Error {
        let mut state = self.state.lock();
        state.rejected += 1;
        if let Some(why) = state.dead_end() {
            return self.shut_down(why);
        }
        if let Some(quota) = &mut state.quota {
            quota.note_refusal();
        }
        let (in_use, waiting, now) = (state.in_use, state.waiters.len(), self.time.clock.now());
        let limit = match (state.settings.rate, &state.quota) {
            (Some(rate), _) if state.has_room(now) => format!("{rate} a second"),
            (_, Some(quota)) => format!("{in_use} in use, a share of {}", quota.permits(now)),
            _ => format!("{in_use} in use"),
        };
        drop(state);
        let message = format!("limiter {:?} is full ({limit}, {waiting} waiting)", self.name);
        Error::new(ErrorKind::Full, message)
    }

    fn shut_down(&self, why: &str) -> Error {
        Error::new(ErrorKind::ShutDown, format!("limiter {:?} {why}", self.name))
    }

    pub(super) fn line_up(self: &Arc<Self>) -> Handle<Permit> {
        let stall = frame::top().and_then(|frame| frame.owner.stall(&self.name));
        let mut state = self.state.lock();
        let now = self.time.clock.stamp();
        if self.take_now(&mut state, now) {
            drop(state);
            return Ok(self.permit(now)).into();
        }
        if state.waiters.len() >= state.settings.max_waiters {
            drop(state);
            return Err(self.refuse()).into();
        }
        state.lined_up += 1;
        let number = state.lined_up;
        let promise = Promise::new(Place { limiter: Arc::clone(self), number });
        let handle =
            Handle::pending(Arc::<Promise<Permit, Place>>::clone(&promise), OnDrop::Cancel);
        state.waiters.insert(number, Waiter { promise, since: self.time.clock.now(), stall });
        state.note_demand();
        self.serve(state);
        handle
    }

    #[inline]
    pub(super) fn release(self: &Arc<Self>, since: Nanos) {
        let held = self.time.clock.stamp().saturating_sub(since);
        let mut state = self.state.lock();
        state.in_use -= 1;
        state.hold_time.record_nanos(held);
        if !state.waiters.is_empty() {
            self.serve(state);
        }
    }

    /// Gives permits to the waiters that can have one, and releases the lock.
    fn serve(self: &Arc<Self>, mut guard: Guard<'_, State>) {
        if let Some(why) = guard.dead_end() {
            return self.turn_away(guard, why);
        }
        let (state, now) = (&mut *guard, self.time.clock.now());
        let (mut served, mut wake_at) = (Vec::new(), None);
        while state.has_room(now)
            && let Some(first) = state.waiters.first_entry()
        {
            wake_at = state.pace.as_mut().and_then(|pace| pace.next(now));
            if wake_at.is_some() {
                break;
            }
            let waiter = first.remove();
            // One that is being cancelled has been claimed already.
            let won = waiter.promise.claim();
            if won {
                if let Some(pace) = &mut state.pace {
                    pace.spend();
                }
                state.in_use += 1;
                state.wait_time.record_nanos(now.saturating_sub(waiter.since));
            }
            served.push((waiter, won));
        }
        state.set_waiting_for_rate(wake_at.is_some());
        let moved = wake_at != state.alarm.as_ref().map(Alarm::at);
        if moved {
            state.alarm =
                wake_at.map(|at| self.time.clock.set_alarm(at, Waker::from(Arc::clone(self))));
        }
        drop(guard);

        for (Waiter { promise, stall, .. }, won) in served {
            drop(stall);
            if won {
                let permit = self.permit(self.time.clock.stamp());
                // A permit that nobody takes is released, and so passed on, from in here.
                cascade::run(move || promise.fulfil(Ok(permit)));
            }
        }
        if moved {
            self.time.clock.arm();
        }
    }

    /// Fails every waiter, and releases the lock.
    #[cold]
    fn turn_away(&self, mut state: Guard<'_, State>, why: &str) {
        let line = std::mem::take(&mut state.waiters).into_values();
        let line: Vec<_> = line.map(|waiter| (waiter.promise.claim(), waiter)).collect();
        state.rejected += line.iter().filter(|(won, _)| *won).count() as u64;
        state.set_waiting_for_rate(false);
        let _alarm = state.alarm.take();
        drop(state);

        for (won, Waiter { promise, stall, .. }) in line {
            drop(stall);
            if won {
                let error = self.shut_down(why);
                cascade::run(move || promise.fulfil(Err(error)));
            }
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
        state.quota.get_or_insert_default().grants = grants;
        let in_use = state.in_use;
        self.serve(state);
        in_use
    }

    pub(super) fn take_demand(&self) -> usize {
        let mut state = self.state.lock();
        let wanted = state.in_use + state.waiters.len();
        state.quota.get_or_insert_default().take_demand(wanted).min(state.settings.concurrency)
    }

    pub(super) fn end_quota(self: &Arc<Self>) {
        let mut state = self.state.lock();
        let quota = state.quota.get_or_insert_default();
        quota.grants = Vec::new();
        quota.ended = true;
        self.serve(state);
    }

    pub(super) fn settings(&self) -> LimiterSettings {
        self.state.lock().settings.clone()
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
        self.serve(state);
        true
    }

    pub(super) fn snapshot(&self) -> LimiterSnapshot {
        let state = self.state.lock();
        let now = self.time.clock.now();
        let mut wait_time = state.wait_time.clone();
        wait_time.record_zeros(state.at_once);
        LimiterSnapshot {
            in_use: state.in_use,
            share: state.quota.as_ref().map(|quota| quota.permits(now)),
            waiters: state.waiters.len(),
            oldest_wait: between(state.waiters.values().next().map_or(now, |w| w.since), now),
            acquired: wait_time.count(),
            rejected: state.rejected,
            cancelled: state.cancelled,
            wait_time,
            hold_time: state.hold_time.clone(),
        }
    }
}

/// One use of a limited resource, until dropped.
#[must_use]
pub struct Permit {
    limiter: Arc<Shared>,
    since: Nanos,
}

impl Drop for Permit {
    #[inline]
    fn drop(&mut self) {
        self.limiter.release(self.since);
    }
}

impl fmt::Debug for Permit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Permit").field(&self.limiter.name).finish()
    }
}
