//! A task outside any pool.

use std::sync::Arc;
use std::{fmt, mem};

use super::frame::Frame;
use super::{
    Cancel, Ending, Entry, Header, Owner, Reporter, Signal, Tag, Task, TaskInfo, conclude, perform,
};
use crate::sync::Lock;
use crate::time::{Clock, Nanos};
use crate::{ErrorKind, context};

/// A task that has not run and borrows nothing. Dropping it settles its handle as `Abandoned`.
///
/// It comes from [`Pool::shutdown_now`](crate::Pool::shutdown_now) or
/// [`Builder::overflow`](crate::Builder::overflow). Its handle still works, and can cancel it.
pub struct Unstarted {
    info: TaskInfo,
    loose: Arc<Loose>,
}

/// The owner of a task that has left its pool. It decides between a run, a move and a cancel.
struct Loose {
    reporter: Arc<Reporter>,
    stage: Lock<Stage>,
}

enum Stage {
    Waiting(Entry),
    Running { tag: Tag, task: Option<Arc<dyn Task>>, started: Nanos, signal: Arc<Signal> },
    Gone,
}

impl Unstarted {
    /// What it is.
    pub fn info(&self) -> &TaskInfo {
        &self.info
    }

    /// Runs it here and now, unless it was cancelled. The outcome, even a panic, goes to its
    /// handle. No pool counts this run, and no delay, timeout or key applies to it.
    pub fn run(self) {
        let reporter = &self.loose.reporter;
        let (started, signal) = (reporter.clock.stamp(), Arc::<Signal>::default());
        let mut stage = self.loose.stage.lock();
        let Some(entry) = stage.take_waiting() else { return };
        let (tag, task) = (entry.tag, entry.job.task().cloned());
        *stage = Stage::Running { tag, task: task.clone(), started, signal: Arc::clone(&signal) };
        drop(stage);

        let frame = Frame { owner: Arc::<Loose>::clone(&self.loose), signal };
        let outcome = frame.enter(|| context::suspended(|| perform(entry, started, reporter)));
        let stage = mem::replace(&mut *self.loose.stage.lock(), Stage::Gone);
        if matches!(stage, Stage::Gone) {
            return Ending::drop_late_outcome(task.as_ref(), outcome);
        }
        let info = || reporter.describe(&tag, task.as_ref(), Some(started), reporter.clock.stamp());
        conclude(task.as_ref(), outcome, info, reporter);
    }

    /// Takes a task out of its pool. If it has a handle, the pool's lock must be held.
    pub(crate) fn new(entry: Entry, reporter: &Arc<Reporter>) -> Self {
        let info = reporter.describe(&entry.tag, entry.job.task(), None, reporter.clock.stamp());
        let loose =
            Arc::new(Loose { reporter: Arc::clone(reporter), stage: Lock::new(Stage::Gone) });
        let unstarted = Self { info, loose };
        unstarted.take_back(entry);
        unstarted
    }

    /// Hands the task to `pool`, whose lock is held. `None` if it was cancelled.
    pub(crate) fn move_to(&self, pool: Arc<dyn Owner>) -> Option<Entry> {
        let mut stage = self.loose.stage.lock();
        let entry = stage.take_waiting()?;
        if let Some(task) = entry.job.task() {
            task.header().set_owner(pool);
        }
        Some(entry)
    }

    /// Undoes [`move_to`](Self::move_to), under the same lock.
    pub(crate) fn take_back(&self, entry: Entry) {
        let mut stage = self.loose.stage.lock();
        if let Some(task) = entry.job.task() {
            // In the next pool, its old number is another task's.
            task.header().set_seq(0);
            task.header().set_owner(Arc::<Loose>::clone(&self.loose));
        }
        *stage = Stage::Waiting(entry);
    }
}

impl Stage {
    fn take_waiting(&mut self) -> Option<Entry> {
        match mem::replace(self, Self::Gone) {
            Self::Waiting(entry) => Some(entry),
            other => {
                *self = other;
                None
            }
        }
    }
}

impl Owner for Loose {
    fn clock(&self) -> &Clock {
        &self.reporter.clock
    }

    fn cancel(&self, header: &Header) -> Cancel {
        let mut stage = self.stage.lock();
        if !header.is_owned_by(self) {
            return Cancel::Moved;
        }
        let (ending, listeners) = match mem::replace(&mut *stage, Stage::Gone) {
            Stage::Waiting(entry) => (Ending::unstarted(entry, ErrorKind::Cancelled), Vec::new()),
            Stage::Running { tag, task, started, signal } => {
                (Ending::running(tag, task, started, ErrorKind::Cancelled), signal.raise())
            }
            Stage::Gone => return Cancel::TooLate,
        };
        drop(stage);
        listeners.into_iter().for_each(|listener| listener());
        ending.carry_out(&self.reporter);
        Cancel::Done
    }
}

impl Drop for Unstarted {
    fn drop(&mut self) {
        let entry = self.loose.stage.lock().take_waiting();
        if let Some(entry) = entry {
            Ending::unstarted(entry, ErrorKind::Abandoned).carry_out(&self.loose.reporter);
        }
    }
}

impl fmt::Debug for Unstarted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Unstarted").field(&self.info).finish()
    }
}
