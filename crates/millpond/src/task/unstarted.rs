//! A task outside any pool.

use std::sync::Arc;
use std::{fmt, mem};

use super::ending::Ending;
use super::entry::Entry;
use super::frame::Frame;
use super::header::{Cancel, Header, Owner, OwnerId};
use super::info::TaskInfo;
use super::options::Terms;
use super::record::Task;
use super::report::Reporter;
use super::run::Runnable;
use super::signal::{Listener, Signal};
use super::state::TaskState;
use super::tag::Tag;
use crate::error::ErrorKind;
use crate::sync::Lock;
use crate::sync::thread::{self, ThreadId};
use crate::time::{Nanos, Timekeeper};

/// A task that has not run and borrows nothing. Dropping it settles its handle as `Abandoned`.
///
/// It comes from [`Pool::shutdown_now`](crate::Pool::shutdown_now) or
/// [`Builder::overflow`](crate::Builder::overflow). Its handle still works, and can cancel it.
pub struct Unstarted {
    info: TaskInfo,
    holder: Arc<Holder>,
}

/// The owner of a task that has left its pool. Its lock decides between a run, a move and a cancel.
struct Holder {
    reporter: Arc<Reporter>,
    stage: Lock<Stage>,
    offer: Lock<Offer>,
}

/// A pool takes a task back from an `overflow` handler that panics and drops it.
#[derive(PartialEq)]
enum Offer {
    None,
    /// The handler is running on this thread.
    Open(ThreadId),
    DroppedInPanic,
}

enum Stage {
    Held(Entry),
    Running {
        subject: (Tag, Terms),
        record: Option<Arc<dyn Task>>,
        started: Nanos,
        signal: Arc<Signal>,
    },
    Gone,
}

impl Unstarted {
    /// What it is.
    pub fn info(&self) -> &TaskInfo {
        &self.info
    }

    /// Runs it here and now, unless it was cancelled. The outcome, even a panic, goes to its
    /// handle. No pool counts this run, and no delay, timeout or key applies to it.
    ///
    /// If the task is a `then` step, this blocks until its input is there.
    pub fn run(self) {
        let reporter = &self.holder.reporter;
        let started = reporter.time.clock.stamp();
        let signal = Arc::<Signal>::default();
        let mut stage = self.holder.stage.lock();
        let Some(entry) = stage.take_held() else { return };
        let record = entry.record().cloned();
        let Entry { tag, terms, context, job } = entry;
        *stage = Stage::Running {
            subject: (tag, terms.clone()),
            record: record.clone(),
            started,
            signal: Arc::clone(&signal),
        };
        drop(stage);

        let mut runnable = Runnable::empty();
        runnable.load(job, context);
        let info = || reporter.describe(&tag, &terms, Some(started), reporter.time.clock.stamp());
        let owner = Arc::<Holder>::clone(&self.holder);
        let frame = Frame { owner, signal, runner: None, is_shared: false, withheld: None };
        let outcome = frame.enter(|| runnable.run(reporter, &info));

        let stage = mem::replace(&mut *self.holder.stage.lock(), Stage::Gone);
        if matches!(stage, Stage::Gone) {
            return Runnable::drop_late_outcome(record.as_ref(), outcome);
        }
        reporter.settled(info, outcome.as_ref().copied());
        if let Some(record) = record {
            record.conclude(outcome);
        }
    }

    /// Takes a task out of its pool, whose locks are held.
    pub(crate) fn new(entry: Entry, reporter: &Arc<Reporter>) -> Self {
        let info = reporter.describe(&entry.tag, &entry.terms, None, reporter.time.clock.stamp());
        let holder = Arc::new(Holder {
            reporter: Arc::clone(reporter),
            stage: Lock::new(Stage::Gone),
            offer: Lock::new(Offer::None),
        });
        let unstarted = Self { info, holder };
        unstarted.take_back(entry);
        unstarted
    }

    /// Gives the task to `overflow`, which gives `None` if it panicked. An `Err` is what it handed
    /// back, or dropped as it panicked.
    pub(crate) fn offer_to(
        self,
        overflow: impl FnOnce(Self) -> Option<Result<(), Self>>,
    ) -> Result<(), Self> {
        let (info, holder) = (self.info.clone(), Arc::clone(&self.holder));
        *holder.offer.lock() = Offer::Open(thread::current().id());
        let answer = overflow(self);
        let offer = mem::replace(&mut *holder.offer.lock(), Offer::None);
        let dropped = (offer == Offer::DroppedInPanic).then(|| Self { info, holder });
        match answer {
            Some(Err(handed_back)) => Err(handed_back),
            _ => dropped.map_or(Ok(()), Err),
        }
    }

    /// Hands the task to `pool`, whose locks are held. `None` if it has run or was cancelled.
    pub(crate) fn move_to(&self, pool: Arc<dyn Owner>) -> Option<Entry> {
        let mut stage = self.holder.stage.lock();
        let entry = stage.take_held()?;
        if let Some(record) = entry.record() {
            record.header().set_owner(pool);
        }
        entry.set_state(TaskState::New);
        Some(entry)
    }

    /// Undoes [`move_to`](Self::move_to), under the same locks.
    pub(crate) fn take_back(&self, entry: Entry) {
        let mut stage = self.holder.stage.lock();
        entry.set_state(TaskState::Outside);
        if let Some(record) = entry.record() {
            record.header().set_owner(Arc::<Holder>::clone(&self.holder));
        }
        *stage = Stage::Held(entry);
    }
}

impl Stage {
    fn take_held(&mut self) -> Option<Entry> {
        match mem::replace(self, Self::Gone) {
            Self::Held(entry) => Some(entry),
            other => {
                *self = other;
                None
            }
        }
    }
}

impl Owner for Holder {
    fn timekeeper(&self) -> &Timekeeper {
        &self.reporter.time
    }

    fn cancel(&self, header: &Header) -> Cancel {
        let mut stage = self.stage.lock();
        if header.state_in(OwnerId::of(self)).is_none() {
            return Cancel::Moved;
        }
        let (ending, listeners) = match mem::replace(&mut *stage, Stage::Gone) {
            Stage::Held(entry) => (Ending::unstarted(entry, ErrorKind::Cancelled), Vec::new()),
            Stage::Running { subject, record, started, signal } => {
                (Ending::running(subject, record, started, ErrorKind::Cancelled), signal.raise())
            }
            Stage::Gone => return Cancel::TooLate,
        };
        drop(stage);
        listeners.into_iter().for_each(Listener::tell);
        ending.carry_out(&self.reporter);
        Cancel::Done
    }
}

impl Drop for Unstarted {
    fn drop(&mut self) {
        if std::thread::panicking() && matches!(*self.holder.stage.lock(), Stage::Held(_)) {
            let mut offer = self.holder.offer.lock();
            if *offer == Offer::Open(thread::current().id()) {
                *offer = Offer::DroppedInPanic;
                return;
            }
        }
        let entry = self.holder.stage.lock().take_held();
        if let Some(entry) = entry {
            Ending::unstarted(entry, ErrorKind::Abandoned).carry_out(&self.holder.reporter);
        }
    }
}

impl fmt::Debug for Unstarted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Unstarted").field(&self.info).finish()
    }
}
