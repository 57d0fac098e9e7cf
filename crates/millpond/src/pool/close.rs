//! Shutdown in two phases, under a deadline, with no thread waiting for it.

use std::mem;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Duration;

use super::state::Shared;
use super::{shutdown, snapshot};
use crate::handle::{Handle, OnDrop};
use crate::log;
use crate::metrics::State;
use crate::sync::Lock;
use crate::task::{Driver, Needs, Promise, Stop, TaskInfo, Unstarted};
use crate::time::{self, Alarm, Clock, Nanos};

/// What [`Pool::close`](crate::Pool::close) left undone. After a clean end, the lists are empty and
/// `terminated` is true.
#[derive(Debug)]
#[non_exhaustive]
pub struct ShutdownReport {
    /// Tasks that never started.
    pub unstarted: Vec<Unstarted>,
    /// Tasks that saw the signal and returned. They count as `Cancelled`, as their work may be incomplete.
    pub interrupted: Vec<TaskInfo>,
    /// Tasks that have not returned.
    pub still_running: Vec<TaskInfo>,
    /// Whether every thread of the pool is gone.
    pub terminated: bool,
}

impl ShutdownReport {
    /// Whether all accepted work was finished, and the threads are gone.
    pub fn is_clean(&self) -> bool {
        self.unstarted.is_empty()
            && self.interrupted.is_empty()
            && self.still_running.is_empty()
            && self.terminated
    }
}

struct Closing {
    shared: Arc<Shared>,
    force: Duration,
    phase: Lock<Phase>,
}

enum Phase {
    Waiting(Wait),
    /// One thread is moving it on, and looks again when it has.
    Busy,
    /// It holds what to log if tasks were left undone and nobody reads the report.
    Over(Option<String>),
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
        let abandoned = mem::replace(&mut *self.phase.lock(), Phase::Over(None));
        drop(abandoned);
    }

    fn needs(&self) -> Needs<'_> {
        Needs::End(Arc::clone(&self.shared.reporter.pool), self.shared.id())
    }

    fn unread(&self) {
        let phase = mem::replace(&mut *self.phase.lock(), Phase::Over(None));
        if let Phase::Over(Some(summary)) = phase {
            log::warn(&summary);
        }
    }
}

type Close = Promise<ShutdownReport, Closing>;

impl Wake for Close {
    fn wake(self: Arc<Self>) {
        Arc::clone(&self.driver.shared.reporter.time.helpers).run_off_timer(move || self.advance());
    }
}

impl Close {
    fn advance(self: &Arc<Self>) {
        let mut phase = self.driver.phase.lock();
        let wait = match mem::replace(&mut *phase, Phase::Busy) {
            Phase::Waiting(wait) if wait.is_over() => wait,
            other => {
                *phase = other;
                return;
            }
        };
        drop(phase);
        if wait.unstarted.is_none() && !wait.terminated.is_finished() {
            let until = time::after(wait.alarm.at(), self.driver.force);
            self.wait(wait.terminated, until, Some(shutdown::shutdown_now(&self.driver.shared)));
        } else {
            self.report(wait.unstarted.unwrap_or_default());
        }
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
        Clock::Real.arm();
    }

    fn report(&self, unstarted: Vec<Unstarted>) {
        let shared = &self.driver.shared;
        let mut head = shared.lock_head();
        let report = ShutdownReport {
            unstarted,
            interrupted: head.watchers.report(),
            still_running: snapshot::running(shared, &head),
            terminated: head.state == State::Terminated,
        };
        drop(head);

        let left = [report.unstarted.len(), report.interrupted.len(), report.still_running.len()];
        let summary = (left != [0; 3]).then(|| {
            let [unstarted, interrupted, running] = left;
            format!(
                "nobody read the report of closing pool {:?}: {unstarted} tasks never started, \
                 {interrupted} were interrupted and {running} are still running",
                shared.name()
            )
        });
        *self.driver.phase.lock() = Phase::Over(summary);
        self.settle(Ok(report));
    }
}

pub(super) fn close(
    shared: &Arc<Shared>,
    grace: Duration,
    force: Duration,
) -> Handle<ShutdownReport> {
    let until = time::after(time::real_now(), grace);
    shutdown::shutdown(shared);
    let close =
        Close::new(Closing { shared: Arc::clone(shared), force, phase: Lock::new(Phase::Busy) });
    close.wait(shutdown::terminated(shared), until, None);
    Handle::pending(close, OnDrop::Detach)
}
