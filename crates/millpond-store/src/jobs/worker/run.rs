//! One attempt, from its claim until its handler has returned. It has exactly one outcome.
//!
//! ```text
//! Queued ──▶ Announced ──the store knows──▶ Running ──▶ an outcome
//!    └───────────┴──withdrawn, or dropped──▶ handed back
//! ```
//!
//! Waiting for the store costs a commit, so a quick job with attempts to spare skips `Announced`.

use std::error::Error;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_channel::oneshot;
use millpond::{BoxError, Handle};
use tracing::Span;

use super::handler::Handler;
use super::inbox::Urgency;
use super::{Attempt, Common};
use crate::jobs::exchange::Outcome;
use crate::jobs::isolation::Presence;
use crate::lock::Lock;

pub(super) struct Run {
    pub(super) common: Arc<Common>,
    /// An index into the handlers.
    pub(super) kind: usize,
    pub(super) attempt: Attempt,
    /// Whether the store must know of its start before its handler is called.
    is_announced: bool,
    state: Lock<State>,
}

/// It is given the outcome, and how long the handler ran if it did.
type Report = Box<dyn FnOnce(Outcome, Option<Duration>) + Send>;

/// Nothing is called or dropped under its lock, since a cancel may drop the [`Task`] in place.
struct State {
    /// Whoever takes this decides the outcome.
    report: Option<Report>,
    phase: Phase,
    canceller: Option<Canceller>,
    stop: Option<Stop>,
    presence: Option<Presence>,
}

enum Phase {
    Queued,
    /// Dropping the sender lets the task go on.
    Announced(Option<oneshot::Sender<()>>),
    Running(Instant),
}

/// Why the worker signalled a job. A failure that follows is not the job's fault.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stop {
    Closing,
    LeaseEnded,
}

pub(super) enum Canceller {
    Blocking(Handle<Result<(), millpond::Error>>),
    #[cfg(feature = "tokio")]
    Async(tokio::task::AbortHandle),
}

/// The part that a pool or a runtime owns. If that drops it unrun, the job is handed back.
pub(super) struct Task {
    pub(super) run: Arc<Run>,
    pub(super) payload: String,
    pub(super) priority: i32,
}

impl Drop for Task {
    fn drop(&mut self) {
        self.run.leave();
        self.run.end(Outcome::HandedBack);
    }
}

/// A job reports its outcome just before its task ends. Were the handle dropped then, the pool would
/// take the job for one whose caller had left.
impl Drop for State {
    fn drop(&mut self) {
        if let Some(Canceller::Blocking(task)) = self.canceller.take() {
            task.detach();
        }
    }
}

impl Run {
    pub(super) fn new(
        common: &Arc<Common>,
        kind: usize,
        attempt: Attempt,
        presence: Presence,
        is_announced: bool,
        report: impl FnOnce(Outcome, Option<Duration>) + Send + 'static,
    ) -> Arc<Self> {
        let report: Option<Report> = Some(Box::new(report));
        let state = State {
            report,
            phase: Phase::Queued,
            canceller: None,
            stop: None,
            presence: Some(presence),
        };
        let common = Arc::clone(common);
        let state = Lock(Mutex::new(state));
        Arc::new(Self { common, kind, attempt, is_announced, state })
    }

    pub(super) fn handler(&self) -> &Handler {
        &self.common.handlers[self.kind]
    }

    pub(super) fn set_canceller(&self, canceller: Canceller) {
        let mut state = self.state.lock();
        state.canceller = Some(canceller);
        if let Some(why) = state.stop {
            drop(state);
            self.signal(why);
        }
    }

    /// Tells the store that it is about to start, if it must. The future is ready once the store knows,
    /// or the job has been withdrawn.
    pub(super) fn announce(&self) -> Option<impl Future + use<>> {
        let lease = self.attempt.lease().filter(|_| self.is_announced)?;
        let (sender, known) = oneshot::channel();
        let mut state = self.state.lock();
        state.report.as_ref()?;
        state.phase = Phase::Announced(Some(sender));
        drop(state);
        self.common.inbox.post(Urgency::Routine, |mail| mail.announced.push(lease));
        Some(known)
    }

    /// Ends the wait that [`announce`](Self::announce) began.
    pub(super) fn release(&self) {
        let sender = match &mut self.state.lock().phase {
            Phase::Announced(sender) => sender.take(),
            _ => None,
        };
        drop(sender);
    }

    /// False if it was withdrawn first.
    pub(super) fn start(&self) -> bool {
        let mut state = self.state.lock();
        if state.report.is_some() {
            state.phase = Phase::Running(Instant::now());
        }
        state.report.is_some()
    }

    /// Whether it still waits for a thread or a permit.
    pub(super) fn is_queued(&self) -> bool {
        matches!(self.state.lock().phase, Phase::Queued)
    }

    pub(super) fn has_ended(&self) -> bool {
        self.state.lock().report.is_none()
    }

    /// Hands it back if its handler has not been called, and says whether it did.
    pub(super) fn withdraw(&self) -> bool {
        let report = {
            let mut state = self.state.lock();
            if matches!(state.phase, Phase::Running(_)) { None } else { state.report.take() }
        };
        let Some(report) = report else { return false };
        self.signal(Stop::Closing);
        self.release();
        report(Outcome::HandedBack, None);
        true
    }

    /// Withdraws it, or else signals it.
    pub(super) fn stop(&self, why: Stop) {
        if !self.withdraw() {
            self.signal(why);
        }
    }

    fn signal(&self, why: Stop) {
        let canceller = {
            let mut state = self.state.lock();
            state.stop.get_or_insert(why);
            state.canceller.take()
        };
        match canceller {
            Some(Canceller::Blocking(task)) => drop(task.cancel()),
            #[cfg(feature = "tokio")]
            Some(Canceller::Async(task)) => task.abort(),
            None => {}
        }
    }

    /// Why it was told to stop, if that was not for its own slowness.
    pub(super) fn stopped_by(&self) -> Option<Stop> {
        let stop = self.state.lock().stop;
        let is_stopping = || self.common.pool.state() == millpond::State::Stopping;
        stop.or_else(|| is_stopping().then_some(Stop::Closing))
    }

    /// Does nothing if it already has an outcome.
    pub(super) fn end(&self, outcome: Outcome) {
        let mut state = self.state.lock();
        let Some(report) = state.report.take() else { return };
        let ran = match state.phase {
            Phase::Running(since) => Some(since.elapsed()),
            _ => None,
        };
        drop(state);
        report(outcome, ran);
    }

    /// From now on it neither keeps a suspect from starting nor, if it is one, any other job.
    pub(super) fn leave(&self) {
        let presence = self.state.lock().presence.take();
        drop(presence);
    }

    pub(super) fn span(&self) -> Span {
        let kind = self.handler().kind.name;
        let id = self.attempt.id().map(i64::from);
        let attempt = self.attempt.number();
        let trace = self.attempt.trace();
        tracing::info_span!("job", kind, id, attempt, trace)
    }

    /// Runs the user's code under the job's trace context.
    pub(super) fn in_trace<T>(&self, body: impl FnOnce() -> T) -> Result<T, BoxError> {
        let value = self.common.jobs.0.tracer.restore(self.attempt.trace(), body);
        value.ok_or_else(|| "the `wrap` given to `propagate` did not run the job".into())
    }

    pub(super) fn failed(&self, error: &(dyn Error + 'static)) -> Outcome {
        self.handler().failed(&self.attempt, error)
    }

    /// A job with one attempt is never started twice, whatever stopped it.
    pub(super) fn may_start_again(&self) -> bool {
        self.handler().kind.max_attempts > 1
    }

    /// The outcome of a handler that was stopped for the reason `why`.
    pub(super) fn cut_off(&self, why: Stop) -> Outcome {
        if self.may_start_again() {
            return Outcome::HandedBack;
        }
        let error = BoxError::from(match why {
            Stop::Closing => "it was stopped by a shutdown, and has only one attempt",
            Stop::LeaseEnded => "it was stopped when its lease ended, and has only one attempt",
        });
        self.failed(&*error)
    }
}
