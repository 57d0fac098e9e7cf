//! Calls one task's closure on the calling thread, in the task's context.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use super::closure::Closure;
use super::entry::Job;
use super::frame;
use super::info::TaskInfo;
use super::record::Task;
use super::report::Reporter;
use crate::context::TaskContext;
use crate::error::{BoxError, Error, ErrorKind};
use crate::sync::dispose;

/// What a thread needs to run a task. A worker has one, which the queue fills for each task.
pub(crate) struct Runnable {
    /// The job of a task with a handle.
    pub(crate) record: Option<Arc<dyn Task>>,
    pub(crate) context: Option<TaskContext>,
    /// The job of a task with no handle.
    pub(crate) closure: Closure,
}

enum Fault {
    Failed(BoxError),
    Panicked(Box<dyn Any + Send>),
}

/// Describes the running task. It takes a lock, so only observers and failures call it.
type Describe<'a> = &'a dyn Fn() -> TaskInfo;

impl Runnable {
    pub(crate) fn empty() -> Self {
        Self { record: None, context: None, closure: Closure::empty() }
    }

    /// Fills an empty one.
    pub(crate) fn load(&mut self, job: Job, context: Option<TaskContext>) {
        self.context = context;
        match job {
            Job::Closure(closure) => self.closure.set(closure),
            Job::Record(record) => self.record = Some(record),
        }
    }

    /// Runs the task and leaves this empty. A value stays in the record. This never unwinds.
    #[inline(always)]
    pub(crate) fn run(&mut self, reporter: &Arc<Reporter>, info: Describe) -> Result<(), Error> {
        let outcome = if self.context.is_none() && !reporter.is_observed() {
            catch(|| self.call()).map_err(|fault| fault.into_error(reporter, info))
        } else {
            self.run_in_context(reporter, info)
        };
        if outcome.is_err() {
            // An observer or a `wrap` may have kept the closure from being called.
            dispose(self.closure.take_boxed());
            if let Some(record) = &self.record {
                record.discard();
            }
        }
        self.record = None;
        outcome
    }

    /// Drops what a closure produced after its task had ended. A panic is reported as unread. An
    /// error is not, because that is how a task that has been told to stop usually does so.
    pub(crate) fn drop_late_outcome(record: Option<&Arc<dyn Task>>, outcome: Result<(), Error>) {
        if let Some(record) = record {
            record.discard();
        }
        if let Err(error) = outcome
            && error.kind() == ErrorKind::Failed
        {
            error.mark_read();
        }
    }

    #[inline(always)]
    fn call(&mut self) -> Result<(), BoxError> {
        match &self.record {
            Some(record) => record.run(),
            None => {
                self.closure.call();
                Ok(())
            }
        }
    }

    /// A foreign `wrap` may panic, skip the task or call it twice. The task's own outcome wins.
    fn run_in_context(&mut self, reporter: &Arc<Reporter>, info: Describe) -> Result<(), Error> {
        let Some(context) = self.context.take() else {
            return self.announce_and_call(reporter, info);
        };
        let mut outcome: Option<Result<(), Error>> = None;
        let wrapped = catch(|| {
            context.enter(&mut || {
                outcome.get_or_insert_with(|| self.announce_and_call(reporter, info));
            });
            Ok(())
        });
        if let Some(outcome) = outcome {
            // Dropping a panic's payload may panic again.
            dispose(wrapped);
            return outcome;
        }
        let skipped = || Fault::Failed(TaskContext::SKIPPED.into());
        Err(wrapped.err().unwrap_or_else(skipped).into_error(reporter, info))
    }

    fn announce_and_call(&mut self, reporter: &Arc<Reporter>, info: Describe) -> Result<(), Error> {
        let outcome = catch(|| {
            reporter.started(info);
            frame::withholding_context(|| self.call())
        });
        outcome.map_err(|fault| fault.into_error(reporter, info))
    }
}

#[inline(always)]
fn catch(f: impl FnOnce() -> Result<(), BoxError>) -> Result<(), Fault> {
    catch_unwind(AssertUnwindSafe(f)).map_err(Fault::Panicked)?.map_err(Fault::Failed)
}

impl Fault {
    #[cold]
    fn into_error(self, reporter: &Arc<Reporter>, info: Describe) -> Error {
        let info = info();
        let who = info.in_pool(&reporter.pool);
        let error = match self {
            Self::Failed(source) => {
                Error::new(ErrorKind::Failed, format!("{who} failed")).caused_by(source)
            }
            Self::Panicked(payload) => Error::panicked(who, payload),
        };
        reporter.report_if_unread(error, info)
    }
}
