//! A task with a handle, options or context: closure, outcome and state in one allocation.
//!
//! | Field | Who touches it |
//! |---|---|
//! | `latch` | Anyone. |
//! | `owner`, `seq`, `place` | Written under the lock of the task's owner. |
//! | `body.stage` | The thread that runs or discards the task; then the handle, after a success. |
//! | `body.error` | Whoever decided on failure; then the handle. |
//!
//! An error is kept beside the stage because a task that is cancelled while it runs still
//! produces a value, which its own thread drops.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::Duration;

use super::{Cancel, Key, Latch, Needs, Node, Owner, OwnerId, Seq, Source, Stop};
use crate::context::Carried;
use crate::sync::{Lock, dispose};
use crate::time::Clock;
use crate::{BoxError, Error, ErrorKind};

/// What a `Submitter` adds to a task.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Options {
    /// The kind, if it has no row of its own in the ledger.
    pub(crate) label: Option<&'static str>,
    pub(crate) id: Option<Arc<str>>,
    pub(crate) key: Option<Key>,
    pub(crate) priority: i32,
    pub(crate) bytes: usize,
    pub(crate) timeout: Option<Duration>,
    pub(crate) role: Role,
}

impl Options {
    pub(crate) const NONE: &Self = &Self {
        label: None,
        id: None,
        key: None,
        priority: 0,
        bytes: 0,
        timeout: None,
        role: Role::Plain,
    };

    /// Whether they leave the task's admission and its place in the queue as a plain one's.
    #[inline]
    pub(crate) fn suit_the_lane(&self) -> bool {
        matches!(
            self,
            Self { key: None, priority: 0, bytes: 0, timeout: None, role: Role::Plain, .. }
        )
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Role {
    #[default]
    Plain,
    /// One run of a repeat, which `shutdown` cancels.
    Repeat,
    /// It borrows from a scope, so it never leaves its pool.
    Scoped,
}

struct Extras {
    options: Options,
    context: Option<Box<Lock<Option<Carried>>>>,
}

impl Extras {
    fn new(options: Option<&Options>, context: Option<Box<Lock<Option<Carried>>>>) -> Box<Self> {
        Box::new(Self { options: options.cloned().unwrap_or_default(), context })
    }
}

/// The part of a record that is the same for every closure.
pub(crate) struct Header {
    latch: Latch,
    owner: Lock<Arc<dyn Owner>>,
    /// Its number in the owner's queue; 0, which no task has, until it gets there.
    seq: AtomicU64,
    /// Its index among the owner's timers, if it is one.
    place: AtomicUsize,
    extras: Option<Box<Extras>>,
}

impl Header {
    #[inline(always)]
    pub(crate) fn new(
        owner: Arc<dyn Owner>,
        options: Option<&Options>,
        context: Option<Carried>,
    ) -> Self {
        let context = context.map(|context| Box::new(Lock::new(Some(context))));
        let extras =
            (options.is_some() || context.is_some()).then(|| Extras::new(options, context));
        let (seq, place) = (AtomicU64::new(0), AtomicUsize::new(0));
        Self { latch: Latch::new(), owner: Lock::new(owner), seq, place, extras }
    }

    #[inline]
    pub(crate) fn options(&self) -> &Options {
        self.extras.as_ref().map_or(Options::NONE, |extras| &extras.options)
    }

    #[inline]
    pub(crate) fn take_context(&self) -> Option<Carried> {
        self.extras.as_ref()?.context.as_ref()?.lock().take()
    }

    #[inline]
    pub(crate) fn owner(&self) -> Arc<dyn Owner> {
        Arc::clone(&self.owner.lock())
    }

    pub(crate) fn is_owned_by(&self, owner: &dyn Owner) -> bool {
        OwnerId::of(&**self.owner.lock()) == OwnerId::of(owner)
    }

    /// The caller holds the old owner's lock, and a reference that keeps the old owner alive.
    pub(crate) fn set_owner(&self, owner: Arc<dyn Owner>) {
        *self.owner.lock() = owner;
    }

    pub(crate) fn seq(&self) -> Seq {
        self.seq.load(Ordering::Relaxed)
    }

    #[inline]
    pub(crate) fn set_seq(&self, seq: Seq) {
        self.seq.store(seq, Ordering::Relaxed);
    }

    #[inline]
    pub(crate) fn place(&self) -> usize {
        self.place.load(Ordering::Relaxed)
    }

    #[inline]
    pub(crate) fn set_place(&self, place: usize) {
        self.place.store(place, Ordering::Relaxed);
    }
}

/// A record, as its pool sees it.
pub(crate) trait Task: Node {
    fn header(&self) -> &Header;

    /// Calls the closure and keeps its value, unpublished.
    fn run(&self) -> Result<(), BoxError>;

    /// Settles the handle with `error`.
    fn fail(&self, error: Error);

    /// Drops the closure and context of a task that will not run, or the value of one that had
    /// already failed.
    fn discard(&self);
}

pub(crate) struct Record<F, T> {
    header: Header,
    body: Lock<Body<F, T>>,
}

struct Body<F, T> {
    stage: Stage<F, T>,
    error: Option<Error>,
}

enum Stage<F, T> {
    Closure(F),
    Value(T),
    Empty,
}

impl<F, T> Record<F, T> {
    #[inline(always)]
    pub(crate) fn new(header: Header, closure: F) -> Arc<Self> {
        let body = Lock::new(Body { stage: Stage::Closure(closure), error: None });
        Arc::new(Self { header, body })
    }

    fn take_stage(&self) -> Stage<F, T> {
        mem::replace(&mut self.body.lock().stage, Stage::Empty)
    }
}

impl<F: FnOnce() -> Result<T, BoxError> + Send, T: Send> Task for Record<F, T> {
    fn header(&self) -> &Header {
        &self.header
    }

    fn run(&self) -> Result<(), BoxError> {
        if let Stage::Closure(closure) = self.take_stage() {
            let value = closure()?;
            self.body.lock().stage = Stage::Value(value);
        }
        Ok(())
    }

    fn fail(&self, error: Error) {
        self.body.lock().error = Some(error);
        self.publish();
    }

    fn discard(&self) {
        dispose(self.take_stage());
        if self.header.extras.is_some() {
            dispose(self.header.take_context());
        }
    }
}

impl<F: Send, T: Send> Node for Record<F, T> {
    fn latch(&self) -> &Latch {
        &self.header.latch
    }

    fn stop(&self, _: Stop) -> bool {
        while !self.latch().is_settled() {
            match self.header.owner().cancel(&self.header) {
                Cancel::Done => return true,
                Cancel::TooLate => break,
                Cancel::Moved => {}
            }
        }
        false
    }

    fn has_failed(&self) -> bool {
        self.latch().is_cancelled() || self.body.lock().error.is_some()
    }

    fn drop_outcome(&self) {
        if !self.latch().is_cancelled() {
            dispose(self.take());
        }
    }

    fn needs(&self) -> Needs<'_> {
        Needs::Task(&self.header)
    }

    fn clock(&self) -> Option<Clock> {
        Some(self.header.owner().clock().clone())
    }
}

impl<F: Send, T: Send> Source<T> for Record<F, T> {
    fn take(&self) -> Option<Result<T, Error>> {
        if self.latch().is_cancelled() {
            return Some(Err(ErrorKind::Cancelled.into()));
        }
        let mut body = self.body.lock();
        if let Some(error) = body.error.take() {
            return Some(Err(error));
        }
        match mem::replace(&mut body.stage, Stage::Empty) {
            Stage::Value(value) => Some(Ok(value)),
            other => {
                body.stage = other;
                None
            }
        }
    }
}
