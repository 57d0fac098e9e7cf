//! Runs an attempt on a thread of the pool.

use std::mem;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use millpond::current::{self, Token};
use millpond::{BoxError, ErrorKind, Slot};

use super::body::Body;
use super::run::{Canceller, Run, Task};
use crate::jobs::Permanent;
use crate::jobs::exchange::Outcome;

pub(super) fn submit(task: Task, slot: Slot) {
    let run = Arc::clone(&task.run);
    // Only a token shows the signal on a work-stealing pool.
    let perform = current::with_token(move |token| perform(task, token));
    // A failure is kept with its job, so the pool is not to log it as unread.
    run.set_canceller(Canceller::Blocking(slot.submit_fallible(perform).settled()));
}

/// Errors and panics go on to the pool, which counts them.
fn perform(mut task: Task, token: &Token) -> Result<(), BoxError> {
    let payload = mem::take(&mut task.payload);
    let run = &*task.run;
    if let Some(known) = run.announce() {
        pollster::block_on(known);
        // A store that was slow may have used up the job's time.
        token.check()?;
    }
    if !run.start() {
        return Ok(());
    }
    // An error's `Display` is the user's code too.
    let judged = || {
        let result = call(run, payload);
        if run.attempt.is_overloaded() {
            current::report_overload();
        }
        judge(run, result, token.has_seen_signal())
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

fn call(run: &Run, payload: String) -> Result<String, BoxError> {
    match &run.handler().body {
        Body::Blocking(call) => {
            run.in_trace(|| run.span().in_scope(|| call(payload, &run.attempt))).flatten()
        }
        #[cfg(feature = "tokio")]
        Body::Async(_) => unreachable!("an async handler is never given to the pool"),
    }
}

/// Gives the job's outcome, and the pool's. A handler that has not seen its signal has done all its
/// work, however late. One that has may have left some undone.
fn judge(
    run: &Run,
    result: Result<String, BoxError>,
    has_seen_signal: bool,
) -> (Outcome, Result<(), BoxError>) {
    let result = match result {
        Ok(json) if !has_seen_signal => return (Outcome::Succeeded(json), Ok(())),
        result => result.map(drop),
    };
    let timed_out =
        |then: String| run.failed(&*BoxError::from(format!("it timed out, and {then}")));
    let outcome = match (run.stopped_by(), &result) {
        (_, Err(error)) if Permanent::is_in(&**error) => run.failed(&**error),
        (Some(_), _) if run.may_start_again() => Outcome::HandedBack,
        (_, Err(error)) if !has_seen_signal => run.failed(&**error),
        (Some(why), _) => run.cut_off(why),
        (None, Err(error)) if is_the_signal(error) => timed_out("stopped".into()),
        (None, Err(error)) => timed_out(format!("then returned: {error}")),
        (None, Ok(())) => timed_out("saw that before it returned".into()),
    };
    (outcome, result)
}

/// Whether it is what `current::check` gives, whose words are of a cancel.
fn is_the_signal(error: &BoxError) -> bool {
    error.downcast_ref::<millpond::Error>().is_some_and(|it| it.kind() == ErrorKind::Cancelled)
}
