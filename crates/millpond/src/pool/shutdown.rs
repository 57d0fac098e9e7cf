//! Shutdown and termination, and waiting for a pool to be idle or gone.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use super::deadlines::Limits;
use super::reconcile::PoolGuard;
use super::state::{Head, Shared};
use crate::handle::OnDrop;
use crate::join::wait;
use crate::metrics::State;
use crate::sync::thread::{self, JoinHandle};
use crate::sync::{chores, dispose};
use crate::task::{Driver, Entry, Needs, Node, Promise, Role, frame};
use crate::time::Clock;
use crate::{ErrorKind, Handle, Unstarted};

#[derive(Default)]
pub(super) struct Watchers {
    idle: Vec<Arc<Promise<()>>>,
    end: Vec<Arc<Promise<(), End>>>,
    /// Nothing is left but to join the threads.
    finishing: bool,
}

/// What drives `terminated`.
pub(super) struct End(pub(super) Arc<Shared>);

impl Driver for End {
    fn needs(&self) -> Needs<'_> {
        Needs::End(Arc::clone(&self.0.reporter.pool), self.0.id())
    }

    fn clock(&self) -> Option<Clock> {
        Some(self.0.reporter.clock.clone())
    }
}

impl Head {
    fn is_idle(&self) -> bool {
        self.queue.len() == 0 && self.runs.active() == 0 && self.delivering == 0
    }

    fn is_spent(&self) -> bool {
        self.is_idle()
            && self.crew.len() + self.crew.launches + self.timetable.delays.len() == 0
            && (self.reserved == 0 || self.state == State::Stopping)
    }
}

impl Shared {
    pub(super) fn shutdown(&self) {
        self.lock_all().shut_down();
    }

    pub(super) fn shutdown_now(&self) -> Vec<Unstarted> {
        let mut pool = self.lock_all();
        pool.shut_down();
        if pool.head.state != State::ShuttingDown {
            return Vec::new();
        }
        pool.head.state = State::Stopping;
        pool.notify_all();
        let PoolGuard { head, effects, .. } = &mut pool;
        head.runs.iter().for_each(|(_, station, _)| effects.notify(station.signal.raise()));

        let mut entries = Vec::new();
        while let Some(seq) = head.queue.oldest().map(|entry| entry.tag.seq()) {
            entries.extend(head.withdraw(seq).map(|(entry, _)| entry));
        }
        entries.extend(head.timetable.delays.extract(|_| true));
        let mut unstarted = Vec::new();
        for entry in entries {
            if entry.job.options().role == Role::Scoped {
                pool.end(entry, ErrorKind::Abandoned);
            } else {
                pool.head.ledger.of(entry.tag.kind()).abandoned += 1;
                unstarted.push(Unstarted::new(entry, &self.reporter));
            }
        }
        unstarted
    }

    pub(super) fn terminated(&self) -> Handle<()> {
        let mut head = self.head.lock();
        if head.state == State::Terminated {
            return Ok(()).into();
        }
        let (promise, end) = (Promise::new(End(self.arc())), &mut head.watchers.end);
        let gone: Vec<_> = end.extract_if(.., |promise| !promise.latch().is_awaited()).collect();
        end.push(Arc::clone(&promise));
        drop(head);
        // A combinator that has let go of its input is still subscribed to it.
        drop(gone);
        promise.handle(OnDrop::Detach)
    }

    pub(super) fn wait_idle(&self, timeout: Duration) -> bool {
        if frame::is_inside(self.id()) {
            return false;
        }
        let idle = Promise::new(());
        self.lock_all().head.watchers.idle.push(Arc::clone(&idle));
        wait::until_settled(idle.latch(), wait::deadline(timeout)) || {
            let mut head = self.head.lock();
            head.watchers.idle.extract_if(.., |other| Arc::ptr_eq(other, &idle)).count() == 0
        }
    }

    /// The last step: joins the threads, then tells the observers, then the waiters.
    fn terminate(&self, threads: Vec<JoinHandle<()>>) {
        // With no helper thread to be had, this is the last worker, which cannot join itself.
        let others =
            threads.into_iter().filter(|other| other.thread().id() != thread::current().id());
        others.for_each(|other| dispose(other.join()));
        self.reporter.tell(|observer| observer.terminated());
        let mut head = self.head.lock();
        head.state = State::Terminated;
        let waiting = mem::take(&mut head.watchers.end);
        drop(head);
        waiting.into_iter().for_each(|promise| promise.settle(Ok(())));
    }
}

impl PoolGuard<'_> {
    fn shut_down(&mut self) {
        if self.head.state != State::Running {
            return;
        }
        (self.head.state, self.head.paused) = (State::ShuttingDown, false);
        while let Some((&seq, _)) = self.head.waiters.first_key_value() {
            self.turn_away(seq, ErrorKind::ShutDown);
        }
        let repeats = |entry: &Entry| entry.job.options().role == Role::Repeat;
        for entry in self.head.timetable.delays.extract(repeats) {
            self.end(entry, ErrorKind::Cancelled);
        }
        let due = self.head.queue.aside().filter(|entry| repeats(entry));
        for seq in due.map(|entry| entry.tag.seq()).collect::<Vec<_>>() {
            self.end_queued(seq, ErrorKind::Cancelled);
        }
        self.notify_all();
    }

    #[inline]
    pub(super) fn tell_watchers(&mut self) {
        if !self.head.watchers.idle.is_empty() && self.head.is_idle() {
            let waiting = mem::take(&mut self.head.watchers.idle);
            self.effects.call(|| waiting.into_iter().for_each(|promise| promise.settle(Ok(()))));
        }
        if self.head.state != State::Running
            && !self.head.watchers.finishing
            && self.head.is_spent()
        {
            self.begin_termination();
        }
    }

    fn begin_termination(&mut self) {
        self.head.watchers.finishing = true;
        (self.head.limits, self.head.crew.retry) = (Limits::NONE, None);
        let (shared, threads) = (self.shared().arc(), mem::take(&mut self.head.crew.departed));
        self.effects.call(move || {
            #[cfg(feature = "rayon")]
            let threads: Vec<_> = threads.into_iter().chain(shared.scheduler.stop()).collect();
            // The caller may be one of those threads, and in any case must not wait for them.
            if threads.is_empty() {
                shared.terminate(threads);
            } else {
                chores::defer(move || shared.terminate(threads));
            }
        });
    }
}
