//! One scoped task: a `'static` record for its outcome, and a cell beside it for its value.

use std::mem;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::task::{Wake, Waker};

use super::tracker::{MemberId, Tracked, Tracker};
use crate::error::{Error, ErrorKind};
use crate::sync::{Lock, dispose};
use crate::task::{Latch, Needs, Node, Source, Stop, frame};
use crate::time::Timekeeper;

pub(super) struct Value<T>(Lock<Cell<T>>);

enum Cell<T> {
    Wanted,
    Full(T),
    /// Empty for good: a value that comes now is dropped by the closure that made it.
    Closed,
}

impl<T> Value<T> {
    pub(super) fn new() -> Self {
        Self(Lock::new(Cell::Wanted))
    }

    pub(super) fn put(&self, value: T) {
        let mut cell = self.0.lock();
        if matches!(*cell, Cell::Wanted) {
            *cell = Cell::Full(value);
        } else {
            drop(cell);
            dispose(value);
        }
    }

    fn close(&self) -> Option<T> {
        match mem::replace(&mut *self.0.lock(), Cell::Closed) {
            Cell::Full(value) => Some(value),
            _ => None,
        }
    }
}

/// A member as its handle and its tracker see it.
pub(super) trait Membership<T>: Source<T> + Tracked {}

impl<T: Send> Membership<T> for Member<T> {}

pub(super) struct Member<T> {
    task: Arc<dyn Source<()>>,
    value: Arc<Value<T>>,
    tracker: Weak<Tracker>,
    id: AtomicU64,
    stopped_by_handle: AtomicBool,
}

impl<T> Member<T> {
    pub(super) fn new(
        task: Arc<dyn Source<()>>,
        value: Arc<Value<T>>,
        tracker: &Arc<Tracker>,
    ) -> Arc<Self> {
        // The scope waits on this latch while the handle is still in use, and a subscription replaces
        // whichever waker came first. This keeps that place for the handle.
        task.latch().subscribe(Waker::noop());
        Arc::new(Self {
            task,
            value,
            tracker: Arc::downgrade(tracker),
            id: AtomicU64::new(0),
            stopped_by_handle: AtomicBool::new(false),
        })
    }

    fn id(&self) -> MemberId {
        self.id.load(Ordering::Relaxed)
    }
}

impl<T: Send> Tracked for Member<T> {
    fn set_id(&self, id: MemberId) {
        self.id.store(id, Ordering::Relaxed);
    }

    fn task(&self) -> &Arc<dyn Source<()>> {
        &self.task
    }

    fn was_stopped_by_handle(&self) -> bool {
        self.stopped_by_handle.load(Ordering::Acquire)
    }

    fn drop_value(&self) {
        if let Some(value) = self.value.close() {
            frame::occupied(|| dispose(value));
        }
    }
}

/// Gives the scope the outcome of a task whose handle is gone.
struct Orphan(Weak<Tracker>, MemberId);

impl Wake for Orphan {
    fn wake(self: Arc<Self>) {
        if let Some(tracker) = self.0.upgrade() {
            tracker.inherit(self.1);
        }
    }
}

impl<T: Send> Node for Member<T> {
    fn latch(&self) -> &Latch {
        self.task.latch()
    }

    fn stop(&self, why: Stop) -> bool {
        // The scope may inherit the outcome before `stop` returns.
        self.stopped_by_handle.store(true, Ordering::Release);
        self.task.stop(why)
    }

    fn has_failed(&self) -> bool {
        self.task.has_failed() || matches!(*self.value.0.lock(), Cell::Closed)
    }

    fn drop_outcome(&self) {
        self.drop_value();
    }

    fn needs(&self) -> Needs<'_> {
        self.task.needs()
    }

    fn timekeeper(&self) -> Option<Timekeeper> {
        self.task.timekeeper()
    }

    fn detach(&self) {
        self.drop_value();
        let waker = Waker::from(Arc::new(Orphan(Weak::clone(&self.tracker), self.id())));
        if !self.latch().subscribe(&waker) {
            waker.wake();
        }
    }
}

impl<T: Send> Source<T> for Member<T> {
    fn take(&self) -> Option<Result<T, Error>> {
        let value = self.value.close();
        let outcome = self.tracker.upgrade().and_then(|tracker| tracker.discharge(self.id()));
        Some(match (outcome, value) {
            (Some(Ok(())), Some(value)) => Ok(value),
            (outcome, late) => {
                dispose(late);
                Err(outcome.and_then(Result::err).unwrap_or_else(|| {
                    let message = "this handle outlived its scope; join it inside the scope";
                    Error::new(ErrorKind::Abandoned, message)
                }))
            }
        })
    }
}
