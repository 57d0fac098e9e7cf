//! The way into a pool. Every submission comes through here, whatever its options.
//!
//! A submitter normally takes only `tail`, and spends one credit. It takes both locks instead
//! (`admit.rs`) if it has no credit, if the task's deadline is earlier than the pool's alarm, if
//! the task's bytes have to be weighed, or if the inbox is too long.

use std::panic::Location;
use std::sync::Arc;

use super::admit::{self, Caller};
use super::schedule::{self, Booking};
use super::state::Shared;
use crate::context::TaskContext;
use crate::error::{BoxError, Error};
use crate::handle::{Handle, OnDrop};
use crate::metrics::Kind;
use crate::queue::NewTask;
use crate::task::{
    Closure, Entry, Header, Job, Options, Record, Reporter, Site, Tag, Task, TaskState, Terms,
};
use crate::time::{Clock, Nanos};

/// At this many tasks, the inbox asks the next worker that finishes one to collect it.
const INBOX_ASKS_AT: usize = 512;
/// At this many, its submitter collects it. Sorting more at once would hold the locks for too long.
const INBOX_LIMIT: usize = 4096;

/// A `Pool` or `Submitter`, borrowed for one submission.
#[derive(Clone, Copy)]
pub(crate) struct Route<'a> {
    pub(super) shared: &'a Arc<Shared>,
    pub(super) kind: Kind,
    /// `None` if they are all at their defaults.
    pub(super) options: Option<&'a Options>,
    pub(crate) delay: Option<Nanos>,
}

/// A job in the form that its submitter has it in, which can be written straight to the inbox.
trait NewJob {
    const CLOSURE_BYTES: usize;

    fn store(self, place: NewTask<'_>);

    fn into_job(self) -> Job;
}

/// The closure of a task with no handle. It [fits](Closure::fits) in the inbox.
struct Inline<F>(F);

impl<F: FnOnce() + Send + 'static> NewJob for Inline<F> {
    const CLOSURE_BYTES: usize = size_of::<F>();

    #[inline(always)]
    fn store(self, place: NewTask<'_>) {
        place.put_closure(self.0);
    }

    fn into_job(self) -> Job {
        Job::Closure(Box::new(self.0))
    }
}

impl NewJob for Arc<dyn Task> {
    const CLOSURE_BYTES: usize = 0;

    #[inline(always)]
    fn store(self, place: NewTask<'_>) {
        self.header().set_state(TaskState::Queued(place.seq()));
        place.put_record(self);
    }

    fn into_job(self) -> Job {
        Job::Record(self)
    }
}

impl<'a> Route<'a> {
    #[inline]
    #[track_caller]
    pub(super) fn execute<F: FnOnce() + Send + 'static>(self, f: F) -> Result<(), Error> {
        if Closure::fits::<F>() {
            self.push(Inline(f), Location::caller(), Caller::Blocking)
        } else {
            let boxed: Box<dyn FnOnce() + Send> = Box::new(f);
            self.push(Inline(boxed), Location::caller(), Caller::Blocking)
        }
    }

    #[inline]
    #[track_caller]
    pub(super) fn submit<T: Send + 'static>(
        self,
        f: impl FnOnce() -> Result<T, BoxError> + Send + 'static,
    ) -> Result<Handle<T>, Error> {
        let (task, handle) = self.record(f, OnDrop::Detach);
        self.send(task, Location::caller(), Caller::Blocking).map(|()| handle)
    }

    #[inline]
    #[track_caller]
    pub(super) fn run<T: Send + 'static>(
        self,
        f: impl FnOnce() -> Result<T, BoxError> + Send + 'static,
    ) -> Handle<T> {
        let (task, handle) = self.record(f, OnDrop::Cancel);
        // The handle has the refusal too.
        drop(self.send(task, Location::caller(), Caller::Async));
        handle
    }

    /// Makes a task with a handle, which the caller sends or schedules.
    #[inline]
    pub(crate) fn record<T: Send + 'static>(
        self,
        f: impl FnOnce() -> Result<T, BoxError> + Send + 'static,
        on_drop: OnDrop,
    ) -> (Arc<dyn Task>, Handle<T>) {
        let record = Record::new(Arc::<Shared>::clone(self.shared), f);
        (Arc::<Record<_, T>>::clone(&record), Handle::pending(record, on_drop))
    }

    /// It is compiled once, for the records of all closures.
    fn send(self, task: Arc<dyn Task>, site: Site, caller: Caller) -> Result<(), Error> {
        self.push(task, site, caller)
    }

    /// As [`send`](Self::send), for a caller that cannot afford a panic from capturing the context.
    pub(crate) fn send_in(
        self,
        task: Arc<dyn Task>,
        context: Option<TaskContext>,
        site: Site,
    ) -> Result<(), Error> {
        self.push_in(task, context, site, Caller::Blocking)
    }

    #[inline(always)]
    fn push<J: NewJob>(self, job: J, site: Site, caller: Caller) -> Result<(), Error> {
        let mut context = None;
        if TaskContext::exists(&self.shared.config.propagators) {
            context = self.capture();
        }
        self.push_in(job, context, site, caller)
    }

    /// Appends a task to the inbox, or else hands it to the full admission.
    #[inline(always)]
    fn push_in<J: NewJob>(
        self,
        job: J,
        context: Option<TaskContext>,
        site: Site,
        caller: Caller,
    ) -> Result<(), Error> {
        let shared = &**self.shared;
        if let Some(delay) = self.delay {
            return self.push_delayed(job.into_job(), context, site, delay);
        }

        let now = self.clock().stamp();
        let Options { timeout, priority, .. } = *self.options();
        let deadline = self.clock().surely_after(now, timeout);
        let mut tail = shared.lock_tail();
        if tail.inbox.len() >= INBOX_LIMIT
            || !tail.credit.spend(now, deadline, self.options(), shared.starts())
        {
            drop(tail);
            return self.push_without_credit(job.into_job(), context, site, now, caller);
        }

        let mut task =
            tail.inbox.push(Tag::new(self.kind, site, now), self.options(), J::CLOSURE_BYTES);
        if let Some(options) = self.options {
            task.put_terms(|| Terms { options: options.clone(), deadline, ..Terms::PLAIN });
        }
        if let Some(context) = context {
            task.put_context(context);
        }
        job.store(task);
        let is_long = tail.inbox.len() == INBOX_ASKS_AT;
        shared.announce_priority(&mut tail, if is_long { i64::MAX } else { priority.into() });
        let wakeup = tail.sleepers.notify_one(1);
        drop(tail);
        if let Some(wakeup) = wakeup {
            shared.wake(wakeup);
        }
        Ok(())
    }

    #[inline(never)]
    fn push_delayed(
        self,
        job: Job,
        context: Option<TaskContext>,
        site: Site,
        delay: Nanos,
    ) -> Result<(), Error> {
        let now = self.clock().now();
        self.schedule(self.entry(job, context, site, now), now.saturating_add(delay), Booking::New)
    }

    #[inline(never)]
    fn push_without_credit(
        self,
        job: Job,
        context: Option<TaskContext>,
        site: Site,
        now: Nanos,
        caller: Caller,
    ) -> Result<(), Error> {
        admit::admit(self.shared, self.entry(job, context, site, now), caller)
    }

    /// A task that is submitted at `now`.
    #[inline]
    pub(crate) fn entry(
        self,
        job: Job,
        context: Option<TaskContext>,
        site: Site,
        now: Nanos,
    ) -> Entry {
        let terms = Terms::new(self.options().clone(), now, self.clock());
        Entry { tag: Tag::new(self.kind, site, now), terms, context, job }
    }

    /// Admits a task that is due later, whatever this route's own delay.
    pub(crate) fn schedule(self, entry: Entry, due: Nanos, how: Booking) -> Result<(), Error> {
        schedule::schedule(self.shared, entry, due, how)
    }

    /// Lets a step that was scheduled for `NEVER` start, after this route's delay.
    pub(crate) fn release(self, step: &Header) {
        let now = self.clock().now();
        schedule::set_due(self.shared, step, now.saturating_add(self.delay.unwrap_or(0)), now);
    }

    #[inline]
    pub(crate) fn capture(self) -> Option<TaskContext> {
        TaskContext::capture(&self.shared.config.propagators)
    }

    #[inline]
    pub(crate) fn clock(self) -> &'a Clock {
        self.shared.clock()
    }

    #[inline(always)]
    pub(super) fn options(self) -> &'a Options {
        self.options.unwrap_or(const { &Options::NONE })
    }

    pub(crate) fn reporter(self) -> &'a Arc<Reporter> {
        &self.shared.reporter
    }
}
