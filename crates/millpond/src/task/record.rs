//! A task with a handle: closure, outcome and state in one allocation.
//!
//! | Field | Who touches it |
//! |---|---|
//! | The header's latch | Anyone. |
//! | The header's state and owner | Whoever holds the lock of the task's owner. |
//! | `body.stage` | The thread that runs or discards the task; then the handle, after a success. |
//! | `body.error` | Whoever decided on failure; then the handle. |
//!
//! An error is kept beside the stage because a task that is cancelled while it runs still
//! produces a value, which its own thread drops.

use std::mem;
use std::sync::Arc;

use super::header::{Cancel, Header, Owner};
use super::latch::{Latch, Notice};
use super::node::{self, Needs, Node, Source, Stop};
use crate::error::{BoxError, Error, ErrorKind};
use crate::sync::{Lock, dispose};
use crate::time::Timekeeper;

/// A record, as its pool sees it.
pub(crate) trait Task: Node {
    fn header(&self) -> &Header;

    /// Calls the closure and keeps its value, which the handle cannot take until it has settled.
    fn run(&self) -> Result<(), BoxError>;

    /// Settles the handle with `error`. This runs no user code, but delivering the notice does.
    fn fail(&self, error: Error) -> Option<Notice>;

    /// Drops the closure of a task that will not run, or the value of one that had already failed.
    fn discard(&self);

    /// Settles the handle of a task that ran to its end, and wakes its waiters.
    fn conclude(&self, outcome: Result<(), Error>) {
        let notice = match outcome {
            Ok(()) => self.latch().settle(),
            Err(error) => self.fail(error),
        };
        if let Some(notice) = notice {
            self.deliver(notice);
        }
    }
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
    pub(crate) fn new(owner: Arc<dyn Owner>, closure: F) -> Arc<Self> {
        let body = Lock::new(Body { stage: Stage::Closure(closure), error: None });
        Arc::new(Self { header: Header::new(owner), body })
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

    fn fail(&self, error: Error) -> Option<Notice> {
        self.body.lock().error = Some(error);
        self.latch().settle()
    }

    fn discard(&self) {
        dispose(self.take_stage());
    }
}

impl<F: Send, T: Send> Node for Record<F, T> {
    fn latch(&self) -> &Latch {
        self.header.latch()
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

    fn detach(&self) {
        if self.latch().has_waiter() {
            self.header.owner().note_caller_left(&self.header);
        }
        if self.latch().detach() {
            self.drop_outcome();
        }
    }

    fn has_failed(&self) -> bool {
        self.latch().is_cancelled() || self.body.lock().error.is_some()
    }

    fn drop_outcome(&self) {
        if !self.latch().is_cancelled() {
            node::drop_unread(self.take(), self.latch());
        }
    }

    fn needs(&self) -> Needs<'_> {
        Needs::Task(&self.header)
    }

    fn timekeeper(&self) -> Option<Timekeeper> {
        Some(self.header.owner().timekeeper().clone())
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
