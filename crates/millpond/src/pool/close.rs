//! Shutdown in two phases, under a deadline, with no thread waiting for it.

use std::mem;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Duration;

use super::shutdown::End;
use super::state::Shared;
use crate::handle::OnDrop;
use crate::sync::{Lock, chores};
use crate::task::{Driver, Needs, Promise, Stop};
use crate::time::{self, Alarm, Clock, Nanos};
use crate::{Handle, TaskInfo, Unstarted};

/// What [`Pool::close`](crate::Pool::close) left behind. Both lists are empty after a clean end.
#[derive(Debug)]
#[non_exhaustive]
pub struct ShutdownReport {
    /// Tasks that never started.
    pub unstarted: Vec<Unstarted>,
    /// Tasks that ignored the signal.
    pub still_running: Vec<TaskInfo>,
}

struct Closing {
    end: End,
    force: Duration,
    phase: Lock<Phase>,
}

enum Phase {
    Waiting(Wait),
    /// One thread is moving it on, and looks again when it has.
    Busy,
    Over,
}

struct Wait {
    terminated: Handle<()>,
    alarm: Alarm,
    /// `None` during the grace period.
    unstarted: Option<Vec<Unstarted>>,
}

impl Wait {
    fn is_over(&self) -> bool {
        self.terminated.is_finished() || time::real_now() >= self.alarm.at()
    }
}

impl Driver for Closing {
    fn stop(&self, _: Stop) {
        let abandoned = mem::replace(&mut *self.phase.lock(), Phase::Over);
        drop(abandoned);
    }

    fn needs(&self) -> Needs<'_> {
        self.end.needs()
    }
}

type Close = Promise<ShutdownReport, Closing>;

impl Wake for Close {
    fn wake(self: Arc<Self>) {
        chores::off_timer(move || self.advance());
    }
}

impl Close {
    fn advance(self: &Arc<Self>) {
        let mut phase = self.driver.phase.lock();
        let wait = match mem::replace(&mut *phase, Phase::Busy) {
            Phase::Waiting(wait) if wait.is_over() => wait,
            other => return *phase = other,
        };
        drop(phase);
        let pool = &self.driver.end.0;
        if wait.unstarted.is_none() && !wait.terminated.is_finished() {
            let until = time::after(wait.alarm.at(), self.driver.force);
            return self.wait(wait.terminated, until, Some(pool.shutdown_now()));
        }
        let unstarted = wait.unstarted.unwrap_or_default();
        self.settle(Ok(ShutdownReport { unstarted, still_running: pool.running() }));
    }

    fn wait(self: &Arc<Self>, terminated: Handle<()>, until: Nanos, left: Option<Vec<Unstarted>>) {
        let waker = Waker::from(Arc::clone(self));
        terminated.subscribe(&waker);
        let wait = Wait { terminated, alarm: Clock::Real.set_alarm(until, waker), unstarted: left };
        let mut phase = self.driver.phase.lock();
        if matches!(*phase, Phase::Busy) {
            *phase = Phase::Waiting(wait);
        }
        drop(phase);
        self.advance();
        Clock::Real.kick();
    }
}

impl Shared {
    pub(super) fn close(&self, grace: Duration, force: Duration) -> Handle<ShutdownReport> {
        let until = time::after(time::real_now(), grace);
        self.shutdown();
        let close =
            Close::new(Closing { end: End(self.arc()), force, phase: Lock::new(Phase::Busy) });
        close.wait(self.terminated(), until, None);
        close.handle(OnDrop::Detach)
    }
}
