//! Books one run of a repeat after another.
//!
//! The closure travels in each run as a [`Baton`]. The next run is booked when the last has both
//! settled and given the baton back, because one that timed out may still be running.

use std::ops::ControlFlow;
use std::panic::Location;
use std::sync::Arc;
use std::task::{Wake, Waker};

use super::schedule::Repeat;
use crate::context::TaskContext;
use crate::error::{BoxError, Error, ErrorKind};
use crate::handle::Handle;
use crate::handle::OnDrop;
use crate::pool::Booking;
use crate::pool::Submitter;
use crate::sync::{Lock, dispose};
use crate::task::{Driver, Job, Node, Promise, Role, Stop, cascade};
use crate::time::{Nanos, Timekeeper};

type Series = Promise<(), Plan>;

struct Plan {
    submitter: Submitter,
    when: Repeat,
    site: &'static Location<'static>,
    turn: Lock<Turn>,
}

#[derive(Default)]
struct Turn {
    run: Option<Handle<()>>,
    returned: Option<Work>,
    stopped: bool,
}

/// What one run hands to the next.
struct Work {
    closure: Box<dyn FnMut() -> Result<ControlFlow<()>, BoxError> + Send>,
    context: Option<TaskContext>,
    due: Nanos,
    started: Option<Nanos>,
    ended: Nanos,
    failures: u32,
    finished: bool,
}

struct Baton {
    series: Arc<Series>,
    work: Option<Work>,
}

impl Submitter {
    /// Runs `f` until it returns `Break`, the handle is cancelled or the pool shuts down. An `Err`
    /// or a panic is reported as unread, and the schedule goes on.
    ///
    /// The first run is due now, or [`after`](Self::after) a delay. The other options apply to each
    /// run. The repeat takes one place of `scheduled_capacity`. Dropping the handle detaches it.
    /// If it is started in a span, its runs are in a root span, `repeat`, that follows from that one.
    ///
    /// ```
    /// use std::ops::ControlFlow;
    /// use std::time::Duration;
    /// use millpond::{Pool, Repeat};
    ///
    /// let pool = Pool::builder("upkeep").build()?;
    /// let mut left = 3;
    /// let sweep = pool.task("sweep").repeat(Repeat::fixed_rate(Duration::from_millis(1)), move || {
    ///     left -= 1;
    ///     Ok(if left == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    /// })?;
    /// sweep.join()?;
    /// # Ok::<(), millpond::Error>(())
    /// ```
    #[track_caller]
    pub fn repeat(
        &self,
        when: Repeat,
        f: impl FnMut() -> Result<ControlFlow<()>, BoxError> + Send + 'static,
    ) -> Result<Handle<()>, Error> {
        let route = self.route();
        if let Some(problem) = when.problem() {
            let message = format!("pool {:?}: {problem}", route.reporter().pool);
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        // The span that is current now may be a request's, which must be able to close.
        let mut context = route.capture();
        if let Some(context) = &mut context {
            let pool: &str = &route.reporter().pool;
            context.outlive_span(
                || tracing::info_span!(target: "millpond", parent: None, "repeat", pool),
            );
        }
        let work = Work {
            closure: Box::new(f),
            context,
            due: route.clock().now().saturating_add(route.delay.unwrap_or(0)),
            started: None,
            ended: 0,
            failures: 0,
            finished: false,
        };
        let (submitter, site) = (self.with_role(Role::Repeat), Location::caller());
        let series = Series::new(Plan { submitter, when, site, turn: Lock::default() });
        series.book(work, Booking::New).map(|()| Handle::pending(series, OnDrop::Detach))
    }
}

impl Series {
    fn book(self: &Arc<Self>, work: Work, how: Booking) -> Result<(), Error> {
        let Plan { submitter, site, turn, .. } = &self.driver;
        let route = submitter.route();
        let now = route.clock().now();
        // A run that is being made up has its whole timeout.
        let due = work.due.max(now);
        let context = work.context.as_ref().map(TaskContext::share);
        let baton = Baton { series: Arc::clone(self), work: Some(work) };
        let (task, run) = route.record(move || baton.run(), OnDrop::Cancel);
        route.schedule(route.entry(Job::Record(task), context, site, now), due, how)?;

        run.subscribe(&Waker::from(Arc::clone(self)));
        let mut turn = turn.lock();
        let unwanted = if turn.stopped { Some(run) } else { turn.run.replace(run) };
        drop((turn, unwanted));
        Arc::clone(self).wake();
        Ok(())
    }

    fn advance(self: &Arc<Self>) {
        let mut turn = self.driver.turn.lock();
        let over = turn.stopped || turn.run.as_ref().is_some_and(Handle::is_finished);
        let Some(mut work) = turn.returned.take_if(|_| over) else { return };
        let run = turn.run.take();
        drop(turn);
        let end = match run {
            None => ControlFlow::Break(Err(ErrorKind::Cancelled.into())),
            Some(mut run) => work.judge(run.take(), &self.driver.when),
        };
        if let ControlFlow::Break(outcome) = end {
            dispose(work);
            return self.settle(outcome);
        }
        let started = work.started.take().unwrap_or(work.ended);
        work.due = self.driver.when.next(work.due, started, work.ended);
        if self.book(work, Booking::Renewal).is_err() {
            self.stop(Stop::Cancel);
        }
    }
}

impl Work {
    /// Breaks with the outcome of the whole series. A failure that it goes on from is dropped unread.
    fn judge(&mut self, run: Result<(), Error>, when: &Repeat) -> ControlFlow<Result<(), Error>> {
        self.failures = if run.is_ok() { 0 } else { self.failures.saturating_add(1) };
        match run {
            Err(error) if error.kind() == ErrorKind::Cancelled => ControlFlow::Break(Err(error)),
            _ if self.finished => ControlFlow::Break(Ok(())),
            Err(error) if when.ends_after(self.failures) => ControlFlow::Break(Err(error)),
            _ => ControlFlow::Continue(()),
        }
    }
}

impl Wake for Series {
    fn wake(self: Arc<Self>) {
        cascade::run(move || self.advance());
    }
}

impl Driver for Plan {
    fn stop(&self, _: Stop) {
        let stopped = Turn { stopped: true, ..Turn::default() };
        let last = std::mem::replace(&mut *self.turn.lock(), stopped);
        dispose(last);
    }

    fn timekeeper(&self) -> Option<Timekeeper> {
        Some(self.submitter.route().reporter().time.clone())
    }
}

impl Baton {
    fn run(mut self) -> Result<(), BoxError> {
        let route = self.series.driver.submitter.route();
        // A cancel may have come between the booking of this run and the storing of its handle.
        let wanted = !self.series.latch().is_settled();
        let Some(work) = self.work.as_mut().filter(|_| wanted) else { return Ok(()) };
        work.started = Some(route.clock().now());
        let Some(context) = work.context.take_if(|context| context.has_foreign()) else {
            return work.call();
        };
        let mut outcome = None;
        work.context = Some(context.share());
        context.enter_foreign(&mut || {
            // A run uses up foreign context, so the next one's is captured from inside it.
            work.context = route.capture();
            outcome.get_or_insert_with(|| work.call());
        });
        outcome.unwrap_or_else(|| Err(TaskContext::SKIPPED.into()))
    }
}

impl Work {
    fn call(&mut self) -> Result<(), BoxError> {
        self.finished = (self.closure)()?.is_break();
        Ok(())
    }
}

impl Drop for Baton {
    fn drop(&mut self) {
        let Some(mut work) = self.work.take() else { return };
        work.ended = self.series.driver.submitter.route().clock().now();
        self.series.driver.turn.lock().returned = Some(work);
        Arc::clone(&self.series).wake();
    }
}
