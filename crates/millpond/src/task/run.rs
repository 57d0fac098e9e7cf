//! Runs one task on the calling thread, and hands on its outcome.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use super::{Entry, Inline, Job, Reporter, Tag, Task, TaskInfo};
use crate::context::Carried;
use crate::sync::dispose;
use crate::time::Nanos;
use crate::{BoxError, Error, ErrorKind};

enum Fault {
    Failed(BoxError),
    Panicked(Box<dyn Any + Send>),
}

/// One run, for naming it in hooks and errors.
struct Attempt<'a> {
    reporter: &'a Arc<Reporter>,
    tag: &'a Tag,
    task: Option<&'a Arc<dyn Task>>,
    started: Nanos,
}

/// Calls the closure in its context. A value stays in the task's record. This never unwinds.
#[inline(always)]
pub(crate) fn perform(entry: Entry, started: Nanos, reporter: &Arc<Reporter>) -> Result<(), Error> {
    let tag = &entry.tag;
    match entry.job {
        Job::Inline(closure) => {
            let attempt = Attempt { reporter, tag, task: None, started };
            if let Err(error) = attempt.announce() {
                dispose(closure);
                return Err(error);
            }
            attempt.catch(|| {
                closure.call();
                Ok(())
            })
        }
        Job::Record(task) => Attempt { reporter, tag, task: Some(&task), started }.run(&*task),
    }
}

/// As [`perform`], where nobody observes. Only a panic asks `which` task it is and when it started,
/// so that nothing but the closure is copied.
#[inline(always)]
pub(crate) fn perform_bare(
    closure: Inline,
    which: impl FnOnce() -> (Tag, Nanos),
    reporter: &Arc<Reporter>,
) -> Result<(), Error> {
    catch_unwind(AssertUnwindSafe(|| closure.call())).map_err(|payload| {
        let (tag, started) = which();
        Attempt { reporter, tag: &tag, task: None, started }.error(Fault::Panicked(payload))
    })
}

/// Tells the observers, then the handle, how a task that ran to its end went.
pub(crate) fn conclude(
    task: Option<&Arc<dyn Task>>,
    outcome: Result<(), Error>,
    info: impl FnOnce() -> TaskInfo,
    reporter: &Reporter,
) {
    reporter.settled(info, outcome.as_ref().copied());
    let Some(task) = task else { return };
    match outcome {
        Err(error) => task.fail(error),
        Ok(()) => {
            if let Some(notice) = task.latch().settle() {
                notice.deliver(&**task);
            }
        }
    }
}

impl Attempt<'_> {
    fn run(&self, task: &dyn Task) -> Result<(), Error> {
        let run = || self.announce().and_then(|()| self.catch(|| task.run()));
        let outcome = match task.header().take_context() {
            None => run(),
            Some(context) => self.in_context(context, &run),
        };
        if outcome.is_err() {
            task.discard();
        }
        outcome
    }

    #[inline(always)]
    fn announce(&self) -> Result<(), Error> {
        if self.reporter.is_observed() { self.tell_observers() } else { Ok(()) }
    }

    fn tell_observers(&self) -> Result<(), Error> {
        let info = self.reporter.describe(self.tag, self.task, Some(self.started), self.started);
        self.catch(|| {
            self.reporter.observers.iter().for_each(|observer| observer.started(&info));
            Ok(())
        })
    }

    #[inline]
    fn catch(&self, f: impl FnOnce() -> Result<(), BoxError>) -> Result<(), Error> {
        match catch_unwind(AssertUnwindSafe(f)) {
            Ok(Ok(())) => Ok(()),
            Ok(Err(source)) => Err(self.error(Fault::Failed(source))),
            Err(payload) => Err(self.error(Fault::Panicked(payload))),
        }
    }

    /// A foreign `wrap` may panic, skip the task or call it twice. The task's own outcome wins.
    fn in_context(
        &self,
        context: Carried,
        run: &dyn Fn() -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut outcome = None;
        let wrapped = self.catch(|| {
            context.enter(&mut || {
                outcome.get_or_insert_with(run);
            });
            match outcome {
                Some(_) => Ok(()),
                None => Err(Carried::SKIPPED.into()),
            }
        });
        outcome.unwrap_or(wrapped)
    }

    #[cold]
    fn error(&self, fault: Fault) -> Error {
        let now = self.reporter.clock.stamp();
        let info = self.reporter.describe(self.tag, self.task, Some(self.started), now);
        let who = info.in_pool(&self.reporter.pool);
        let error = match fault {
            Fault::Failed(source) => {
                Error::new(ErrorKind::Failed, format!("{who} failed")).caused_by(source)
            }
            Fault::Panicked(payload) => Error::panicked(who, payload),
        };
        self.reporter.guard(error, info)
    }
}
