//! The process-wide thread that rings real alarms. It starts with the first alarm, leaves when
//! there has been none for a moment, and runs no user code.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::alarm::Alarms;
use super::{NEVER, Nanos, after, between, os, real_now};
use crate::sync::chores;

const REST: Duration = Duration::from_millis(250);

pub(super) struct Timer {
    pub(super) alarms: Alarms,
    /// When the thread will next look at the alarms; `None` while there is no thread.
    looks_at: Option<Nanos>,
}

static TIMER: Mutex<Timer> = Mutex::new(Timer { alarms: Alarms::new(), looks_at: None });
/// There are alarms, and the thread for them could not start.
static OWED: AtomicBool = AtomicBool::new(false);
static EARLIER: Condvar = Condvar::new();

pub(super) fn lock() -> MutexGuard<'static, Timer> {
    TIMER.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Makes sure that a thread will look at the alarms no later than the first is due.
pub(super) fn kick() {
    let mut timer = lock();
    let next = timer.alarms.next();
    if next >= timer.looks_at.unwrap_or(NEVER) {
        return;
    }
    let running = timer.looks_at.replace(0).is_some();
    drop(timer);
    if running {
        return EARLIER.notify_one();
    }
    let builder = std::thread::Builder::new().name("millpond-timer".into());
    if let Err(error) = builder.spawn(|| os::with_sharp_sleeps(serve)) {
        lock().looks_at = None;
        OWED.store(true, Ordering::Relaxed);
        tracing::error!(target: "millpond", %error, "timers are late: their thread could not start");
    }
}

/// Tries again to start a thread that failed to. Idle workers and blocking waits call this.
#[inline]
pub(crate) fn revive() {
    if OWED.load(Ordering::Relaxed) && OWED.swap(false, Ordering::Relaxed) {
        kick();
    }
}

fn serve() {
    chores::mark_timer();
    let mut timer = lock();
    let mut rested = false;
    loop {
        let now = real_now();
        timer.looks_at = Some(0);
        if let Some(waker) = timer.alarms.pop_due(now) {
            drop(timer);
            waker.wake();
            (timer, rested) = (lock(), false);
            continue;
        }
        let next = timer.alarms.next();
        if next == NEVER && rested {
            timer.looks_at = None;
            return;
        }
        rested = next == NEVER;
        let until = if rested { after(now, REST) } else { next };
        timer.looks_at = Some(until);
        (timer, _) = EARLIER
            .wait_timeout(timer, between(now, until))
            .unwrap_or_else(PoisonError::into_inner);
    }
}
