//! Turns a closure into a task, and sends it down the shortest path that its options allow.

use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use super::admission::Caller;
use super::deadlines::Booking;
use super::state::Shared;
use crate::context::Carried;
use crate::handle::OnDrop;
use crate::metrics::Kind;
use crate::task::{Entry, Header, Inline, Job, Options, Record, Seq, Tag, Task};
use crate::time::{self, Clock, Nanos};
use crate::{BoxError, Error, Handle};

type Site = &'static Location<'static>;

/// A `Pool` or `Submitter`, borrowed for one submission.
#[derive(Clone, Copy)]
pub(crate) struct Route<'a> {
    pub(super) shared: &'a Arc<Shared>,
    pub(super) kind: Kind,
    /// `None` if they are all at their defaults.
    pub(super) options: Option<&'a Options>,
    pub(crate) delay: Option<Duration>,
}

impl<'a> Route<'a> {
    #[inline]
    #[track_caller]
    pub(super) fn execute<F: FnOnce() + Send + 'static>(self, f: F) -> Result<(), Error> {
        let location = Location::caller();
        if self.delay.is_some() || !self.is_bare() {
            self.send(self.job_of(Inline::new(f)), location, Caller::Blocking)
        } else if Inline::fits::<F>() {
            self.push(|_| Job::Inline(Inline::new(f)), location, Caller::Blocking)
        } else {
            let boxed = Box::new(f);
            self.push(|_| Job::Inline(Inline::new(boxed)), location, Caller::Blocking)
        }
    }

    #[inline]
    #[track_caller]
    pub(super) fn submit<T: Send + 'static>(
        self,
        f: impl FnOnce() -> Result<T, BoxError> + Send + 'static,
    ) -> Result<Handle<T>, Error> {
        let (job, handle) = self.record(f);
        self.send(job, Location::caller(), Caller::Blocking).map(|()| handle)
    }

    #[inline]
    #[track_caller]
    pub(super) fn run<T: Send + 'static>(
        self,
        f: impl FnOnce() -> Result<T, BoxError> + Send + 'static,
    ) -> Handle<T> {
        let (job, mut handle) = self.record(f);
        handle.set_on_drop(OnDrop::Cancel);
        // The handle has the refusal too.
        drop(self.send(job, Location::caller(), Caller::Async));
        handle
    }

    /// Whether a task has nothing to carry but its closure.
    #[inline]
    fn is_bare(self) -> bool {
        self.options.is_none() && !Carried::is_needed(&self.shared.config.propagators)
    }

    /// A task with no handle.
    pub(super) fn job_of(self, closure: Inline) -> Job {
        if self.is_bare() {
            return Job::Inline(closure);
        }
        let call = move || {
            closure.call();
            Ok(())
        };
        self.record(call).0
    }

    #[inline]
    pub(crate) fn record<T: Send + 'static>(
        self,
        f: impl FnOnce() -> Result<T, BoxError> + Send + 'static,
    ) -> (Job, Handle<T>) {
        self.record_in(self.capture(), f)
    }

    #[inline]
    pub(crate) fn record_in<T: Send + 'static>(
        self,
        context: Option<Carried>,
        f: impl FnOnce() -> Result<T, BoxError> + Send + 'static,
    ) -> (Job, Handle<T>) {
        let header = Header::new(Arc::<Shared>::clone(self.shared), self.options, context);
        let record = Record::new(header, f);
        (Job::Record(Arc::<Record<_, T>>::clone(&record)), Handle::pending(record, OnDrop::Detach))
    }

    #[inline]
    pub(crate) fn capture(self) -> Option<Carried> {
        Carried::capture(&self.shared.config.propagators)
    }

    pub(crate) fn clock(self) -> &'a Clock {
        &self.shared.reporter.clock
    }

    pub(crate) fn pool_name(self) -> &'a str {
        self.shared.name()
    }

    #[inline]
    pub(super) fn entry(self, job: Job, location: Site) -> Entry {
        Entry { job, tag: Tag::new(self.kind, location, self.shared.stamp()) }
    }

    #[inline(always)]
    pub(crate) fn send(self, job: Job, location: Site, caller: Caller) -> Result<(), Error> {
        let is_plain = self.delay.is_none() && self.options.is_none_or(Options::suit_the_lane);
        match job {
            Job::Record(task) if is_plain => self.push_record(task, location, caller),
            job => self.send_aside(job, location, caller),
        }
    }

    /// It takes the record in registers, and is compiled once for all closures.
    fn push_record(self, task: Arc<dyn Task>, location: Site, caller: Caller) -> Result<(), Error> {
        let job = |seq| {
            task.header().set_seq(seq);
            Job::Record(task)
        };
        self.push(job, location, caller)
    }

    #[inline]
    fn send_aside(self, job: Job, location: Site, caller: Caller) -> Result<(), Error> {
        let Some(delay) = self.delay else {
            return self.shared.admit(self.entry(job, location), caller);
        };
        let now = self.clock().now();
        self.schedule(job, location, (now, time::after(now, delay)), Booking::New)
    }

    /// `job` is told the task's number, or 0 if it has none yet. It is called late, so that the entry
    /// is built in its place in the queue: copying one that was just written stalls the processor.
    #[inline(always)]
    fn push(
        self,
        job: impl FnOnce(Seq) -> Job,
        location: Site,
        caller: Caller,
    ) -> Result<(), Error> {
        let tag = Tag::new(self.kind, location, self.shared.stamp());
        let Some(tail) = self.shared.tail_with_credit() else {
            return self.shared.admit(Entry { job: job(0), tag }, caller);
        };
        self.shared.push_plain(tail, tag, job);
        Ok(())
    }

    /// Admits a task, at `now`, that is due later.
    pub(crate) fn schedule(
        self,
        job: Job,
        location: Site,
        (now, due): (Nanos, Nanos),
        how: Booking,
    ) -> Result<(), Error> {
        self.shared.schedule(Entry { job, tag: Tag::new(self.kind, location, now) }, due, how)
    }

    /// Lets a step that was scheduled for `NEVER` start, after this route's delay.
    pub(crate) fn release(self, step: &Header) {
        let now = self.clock().now();
        self.shared.reschedule(step, time::after(now, self.delay.unwrap_or_default()), now);
    }
}
