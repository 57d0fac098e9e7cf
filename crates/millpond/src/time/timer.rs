//! The process-wide thread that rings real alarms. It runs no user code.
//!
//! It starts with the first alarm or [`Lease`], and leaves a moment after there is neither.

use std::mem;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::alarms::Alarms;
use super::nanos::{NEVER, Nanos, after, between, real_now};
use crate::sync::PerProcess;
use crate::sys::{self, Scheduling};
use crate::{helpers, log};

const REST: Duration = Duration::from_millis(250);
/// How often a thread that stands in for the timer thread looks at the alarms.
const STAND_IN_PERIOD: Duration = Duration::from_millis(5);

#[derive(Default)]
struct Timer {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    alarms: Alarms,
    leases: usize,
    /// When the thread will next look at the alarms; `None` while there is no thread.
    looks_at: Option<Nanos>,
    /// The last attempt to start the thread failed, and that has been logged.
    failing: bool,
}

static TIMER: PerProcess<Timer> = PerProcess::new();
/// The thread is needed and could not start. This is only a hint that saves taking the lock.
static MISSING: AtomicBool = AtomicBool::new(false);

/// Keeps the timer thread alive, asleep, so that timeouts still fire once the process has reached
/// its limit of threads. That is when a service needs them most.
pub(crate) struct Lease(&'static Timer);

impl Lease {
    /// It may start a thread, so no lock may be held.
    pub(crate) fn take() -> Self {
        let timer = TIMER.get();
        timer.lock().leases += 1;
        timer.arm();
        Self(timer)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        // In the child of a `fork`, the parent's timer may be locked for good.
        if !std::ptr::eq(self.0, TIMER.get()) {
            return;
        }
        let mut state = self.0.lock();
        state.leases -= 1;
        if state.leases == 0 {
            self.0.changed.notify_one();
        }
    }
}

pub(super) fn with_alarms<R>(f: impl FnOnce(&mut Alarms) -> R) -> R {
    f(&mut TIMER.get().lock().alarms)
}

/// Makes sure that a thread will look at the alarms no later than the first is due.
pub(super) fn arm() {
    TIMER.get().arm();
}

/// Called by a thread that is about to block. If the timer thread could not start, this tries
/// again, and otherwise rings the alarms in its place and says how soon to call again.
#[inline]
pub(crate) fn stand_in() -> Option<Duration> {
    if !MISSING.load(Ordering::Relaxed) {
        return None;
    }
    MISSING.store(false, Ordering::Relaxed);
    let timer = TIMER.get();
    timer.arm();
    if timer.lock().looks_at.is_some() {
        return None;
    }
    helpers::while_ringing_alarms(|| drop(timer.ring_due(timer.lock())));
    Some(STAND_IN_PERIOD)
}

impl Timer {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn arm(&'static self) {
        let mut state = self.lock();
        let next = state.alarms.next();
        match state.looks_at {
            // Time stands still in a model, so no alarm would ever ring.
            _ if cfg!(loom) => {}
            Some(looks_at) if next < looks_at => {
                state.looks_at = Some(0);
                drop(state);
                self.changed.notify_one();
            }
            None if next != NEVER || state.leases > 0 => {
                state.looks_at = Some(0);
                drop(state);
                self.start_thread();
            }
            _ => {}
        }
    }

    fn start_thread(&'static self) {
        let started = std::thread::Builder::new().name("millpond-timer".into()).spawn(|| {
            // It serves every pool, so it must not keep the priority of the one that started it.
            Scheduling::of_main_thread().adopt();
            sys::with_sharp_sleeps(|| helpers::while_ringing_alarms(|| self.serve()));
        });
        let mut state = self.lock();
        let was_failing = mem::replace(&mut state.failing, started.is_err());
        if let Err(error) = started {
            state.looks_at = None;
            MISSING.store(true, Ordering::Relaxed);
            drop(state);
            if !was_failing {
                log::warn(&format!("timers may be late, as their thread could not start: {error}"));
            }
        }
    }

    fn ring_due<'a>(&'a self, mut state: MutexGuard<'a, State>) -> MutexGuard<'a, State> {
        while let Some(waker) = state.alarms.pop_due(real_now()) {
            drop(state);
            waker.wake();
            state = self.lock();
        }
        state
    }

    fn serve(&self) {
        let mut state = self.lock();
        let mut leaves_at: Option<Nanos> = None;
        loop {
            state.looks_at = Some(0);
            state = self.ring_due(state);
            let now = real_now();
            let mut until = state.alarms.next();
            if until != NEVER || state.leases > 0 {
                leaves_at = None;
            } else {
                until = *leaves_at.get_or_insert(after(now, REST));
                if until <= now {
                    state.looks_at = None;
                    return;
                }
            }
            state.looks_at = Some(until);
            (state, _) = self
                .changed
                .wait_timeout(state, between(now, until))
                .unwrap_or_else(PoisonError::into_inner);
        }
    }
}
