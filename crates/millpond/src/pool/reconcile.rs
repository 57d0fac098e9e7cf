//! Both of a pool's locks at once: the whole state, holding still.
//!
//! Code that holds a [`PoolGuard`] changes what it came to change and nothing else. Releasing it then
//! restores every invariant in one place, [`reconcile`](PoolGuard::reconcile), and runs the user code
//! that was put off, after the locks are gone.

use super::effects::Effects;
use super::state::{Head, Shared, Tail};
use crate::metrics::State;
use crate::sync::Guard;
use crate::task::{Ending, Entry, Seq};
use crate::{ErrorKind, queue::Terms};

/// The fields drop in this order.
pub(super) struct PoolGuard<'a> {
    pub(super) tail: Guard<'a, Tail>,
    pub(super) head: Guard<'a, Head>,
    pub(super) effects: Effects<'a>,
}

impl Shared {
    pub(super) fn lock_all(&self) -> PoolGuard<'_> {
        self.lock_tail(self.head.lock())
    }

    #[inline]
    pub(super) fn lock_tail<'a>(&'a self, mut head: Guard<'a, Head>) -> PoolGuard<'a> {
        let mut tail = self.tail.lock();
        head.queue.lane.collect(&mut tail.inbox);
        PoolGuard { tail, head, effects: Effects::new(self) }
    }

    /// Holds both locks for a look that wakes nobody and runs no user code.
    pub(super) fn inspect<R>(&self, look: impl FnOnce(&mut Head, &mut Tail) -> R) -> R {
        let (mut head, mut tail) = (self.head.lock(), self.tail.lock());
        head.queue.lane.collect(&mut tail.inbox);
        look(&mut head, &mut tail)
    }
}

impl Head {
    /// Workers that could take a task now, or once they have started.
    pub(super) fn idle_workers(&self) -> usize {
        if self.paused {
            return 0;
        }
        self.crew.len().min(self.settings.max_threads).saturating_sub(self.runs.busy_workers())
    }

    /// Queued tasks that only lack a thread.
    pub(super) fn runnable(&self) -> usize {
        self.queue.len() - self.queue.blocked()
    }

    /// What counts against `queue_capacity`: tasks and slots that no idle worker is there for.
    pub(super) fn backlog(&self) -> usize {
        (self.runnable() + self.reserved).saturating_sub(self.idle_workers()) + self.queue.blocked()
    }

    /// Takes a task out of the queue for good.
    pub(super) fn withdraw(&mut self, seq: Seq) -> Option<(Entry, Terms)> {
        let (entry, terms) = self.queue.remove(seq)?;
        self.timetable.clear_deadline(terms.deadline, seq);
        Some((entry, terms))
    }

    /// Counts the outcome of a task that will never run.
    #[inline]
    pub(super) fn end(&mut self, entry: Entry, why: ErrorKind) -> Ending {
        self.ledger.of(entry.tag.kind()).count(Some(why));
        Ending::unstarted(entry, why)
    }
}

impl<'a> PoolGuard<'a> {
    pub(super) fn shared(&self) -> &'a Shared {
        self.effects.shared
    }

    /// Counts a task that will never run, and has it settled once the locks are released.
    pub(super) fn end(&mut self, entry: Entry, why: ErrorKind) {
        self.effects.end(self.head.end(entry, why));
    }

    pub(super) fn end_queued(&mut self, seq: Seq, why: ErrorKind) {
        if let Some((entry, _)) = self.head.withdraw(seq) {
            self.end(entry, why);
        }
    }

    /// Has every idle worker look at the settings and the state again.
    pub(super) fn notify_all(&mut self) {
        self.head.crew.held_for = 0;
        for wakeup in self.tail.sleepers.ring_all() {
            self.effects.wake(wakeup);
        }
    }

    #[inline]
    fn reconcile(&mut self) {
        if !self.head.waiters.is_empty() {
            // A waiter that got a new thread first would start ahead of the queue.
            if !self.head.paused {
                self.add_threads_for_backlog();
            }
            self.admit_waiters();
        }
        if self.head.queue.ready() > 0 && !self.head.paused {
            if let Some(wakeup) = self.tail.sleepers.ensure_searcher() {
                self.effects.wake(wakeup);
            }
            self.add_threads_for_backlog();
        }
        if self.head.reserved < self.head.crew.held_for {
            self.notify_all();
        }
        self.set_alarm();
        self.tell_watchers();
        self.open_fast_paths();
    }

    #[inline]
    fn open_fast_paths(&mut self) {
        let head = &mut *self.head;
        let settings = &head.settings;
        let calm = head.waiters.is_empty() && !head.paused;
        let may_push = calm
            && head.state == State::Running
            && head.crew.len() >= settings.eager_threads()
            && head.limits.covers_new_tasks(settings);
        let room = settings.queue_capacity.saturating_sub(head.queue.len() + head.reserved);
        self.tail.credit = if may_push { room } else { 0 };

        let may_pop = calm
            && head.crew.len() <= settings.max_threads
            && head.limits.covers_new_runs(settings);
        head.fast_until = if may_pop { head.limits.alarm_at() } else { 0 };
    }
}

impl Drop for PoolGuard<'_> {
    fn drop(&mut self) {
        self.reconcile();
    }
}
