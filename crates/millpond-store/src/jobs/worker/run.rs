//! One attempt on its way through the pool. However that goes, it has exactly one outcome.

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex};

use millpond::current::{self, Token};
use millpond::{BoxError, ErrorKind, Handle, Slot};

use super::handler::Handler;
use super::{Attempt, Common};
use crate::jobs::store::Outcome;
use crate::lock::Lock;

pub(super) struct Run {
    common: Arc<Common>,
    /// An index into the handlers.
    kind: usize,
    pub(super) attempt: Attempt,
    state: Lock<State>,
}

type Report = Box<dyn FnOnce(Outcome) + Send>;

/// Nothing is called or dropped under its lock, since a cancel may drop the [`Task`] in place.
struct State {
    /// Whoever takes this decides the outcome.
    report: Option<Report>,
    task: Option<Handle<Result<(), millpond::Error>>>,
    started: bool,
    /// The worker has signalled it, so a failure is not the job's fault.
    stopped: bool,
}

/// A job reports its outcome just before its task ends. Were the handle dropped then, the pool would
/// take the job for one whose caller had left.
impl Drop for State {
    fn drop(&mut self) {
        if let Some(task) = self.task.take() {
            task.detach();
        }
    }
}

/// The part that the pool owns. If the pool drops it unrun, the job is handed back.
struct Task(Arc<Run>);

impl Run {
    pub(super) fn new(
        common: &Arc<Common>,
        kind: usize,
        attempt: Attempt,
        report: impl FnOnce(Outcome) + Send + 'static,
    ) -> Arc<Self> {
        let report: Option<Report> = Some(Box::new(report));
        let state = Lock(Mutex::new(State { report, task: None, started: false, stopped: false }));
        Arc::new(Self { common: Arc::clone(common), kind, attempt, state })
    }

    pub(super) fn submit(self: &Arc<Self>, slot: Slot, payload: String) {
        let task = Task(Arc::clone(self));
        // Only a token shows the signal on a work-stealing pool.
        let perform = current::with_token(move |token| task.perform(&payload, token));
        // A failure is kept with its job, so the pool is not to log it as unread.
        let task = slot.submit_fallible(perform).settled();
        let mut state = self.state.lock();
        if state.stopped {
            drop(state);
            task.cancel();
        } else {
            state.task = Some(task);
        }
    }

    /// Hands it back if it has not started, and says whether it did.
    pub(super) fn withdraw(&self) -> bool {
        let report = {
            let mut state = self.state.lock();
            if state.started { None } else { state.report.take() }
        };
        let Some(report) = report else { return false };
        self.signal();
        report(Outcome::HandedBack);
        true
    }

    /// Withdraws it, or else signals it.
    pub(super) fn stop(&self) {
        if !self.withdraw() {
            self.signal();
        }
    }

    fn signal(&self) {
        let task = {
            let mut state = self.state.lock();
            state.stopped = true;
            state.task.take()
        };
        if let Some(task) = task {
            task.cancel();
        }
    }

    /// Fails it if the pool has timed it out, without waiting for a handler that may never return.
    pub(super) fn fail_if_timed_out(&self) {
        let settled = {
            let mut state = self.state.lock();
            let unreported = state.started && state.report.is_some();
            state.task.take_if(|task| unreported && task.is_finished())
        };
        if let Some(Ok(Err(error))) = settled.map(Handle::join)
            && error.kind() == ErrorKind::TimedOut
        {
            self.end(self.handler().failed(&self.attempt, &error));
        }
    }

    /// Does nothing if it already has an outcome.
    pub(super) fn end(&self, outcome: Outcome) {
        let report = self.state.lock().report.take();
        if let Some(report) = report {
            report(outcome);
        }
    }

    fn handler(&self) -> &Handler {
        &self.common.handlers[self.kind]
    }

    /// False if it was withdrawn first.
    fn start(&self) -> bool {
        let mut state = self.state.lock();
        state.started = state.report.is_some();
        state.started
    }

    fn call(&self, payload: &str) -> Result<String, BoxError> {
        let (handler, attempt) = (self.handler(), &self.attempt);
        let call = || {
            let (kind, id, trace) = (handler.kind.name, attempt.id(), attempt.trace());
            let (id, number) = (id.map(i64::from), attempt.number());
            let span = tracing::info_span!("job", kind, id, attempt = number, trace);
            span.in_scope(|| (handler.call)(payload, attempt))
        };
        let result = self.common.jobs.0.tracer.restore(attempt.trace(), call);
        result.unwrap_or_else(|| Err("the `wrap` given to `propagate` did not run the job".into()))
    }

    fn outcome_of(&self, error: &BoxError, token: &Token) -> Outcome {
        if !token.is_cancelled() {
            return self.handler().failed(&self.attempt, &**error);
        }
        let stopped = self.state.lock().stopped;
        if stopped || self.common.pool.state() == millpond::State::Stopping {
            return Outcome::HandedBack;
        }
        let error = BoxError::from(format!("it timed out, and then returned: {error}"));
        self.handler().failed(&self.attempt, &*error)
    }
}

impl Task {
    /// Errors and panics go on to the pool, which counts them.
    fn perform(self, payload: &str, token: &Token) -> Result<(), BoxError> {
        let run = &self.0;
        if !run.start() {
            return Ok(());
        }
        // An error's `Display` is the user's code too.
        let judged = || match run.call(payload) {
            Ok(result) => (Outcome::Succeeded(result), Ok(())),
            Err(error) => (run.outcome_of(&error, token), Err(error)),
        };
        match panic::catch_unwind(AssertUnwindSafe(judged)) {
            Ok((outcome, result)) => {
                run.end(outcome);
                result
            }
            Err(payload) => {
                run.end(run.handler().panicked(&run.attempt, &*payload));
                panic::resume_unwind(payload)
            }
        }
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.0.end(Outcome::HandedBack);
    }
}
