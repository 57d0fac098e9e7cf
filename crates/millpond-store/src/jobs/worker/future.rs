//! Runs an attempt on the user's Tokio runtime, under a limiter's permit.

use std::future::poll_fn;
use std::mem;
use std::panic::{self, AssertUnwindSafe};
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use millpond::{BoxError, ErrorKind, Handle, Permit};
use tracing::Instrument;

use super::body::{AsyncBody, Body};
use super::run::{Canceller, Run, Stop, Task};
use crate::jobs::exchange::Outcome;

/// The job's outcome, and how the pool is to count it.
type Judged = (Outcome, Result<(), ErrorKind>);

/// It asks for the permit here, so that jobs start in the order of their claims.
pub(super) fn spawn(body: &AsyncBody, task: Task) {
    let run = Arc::clone(&task.run);
    let spawned = Spawned { task, stage: Stage::Waiting };
    let turn = body.limiter.acquire_for_job(run.handler().kind.name, body.location);
    let handle = body.runtime.spawn(perform(spawned, turn));
    run.set_canceller(Canceller::Async(handle.abort_handle()));
}

fn body_of(run: &Run) -> &AsyncBody {
    match &run.handler().body {
        Body::Async(body) => body,
        Body::Blocking(_) => unreachable!("a blocking handler is never given to a runtime"),
    }
}

/// Reports the outcome when it is dropped, which is after the handler's future and its permit.
struct Spawned {
    task: Task,
    stage: Stage,
}

enum Stage {
    Waiting,
    /// It got no permit, or was withdrawn.
    NotRun,
    Running,
    Ended(Judged),
}

impl Drop for Spawned {
    fn drop(&mut self) {
        let run = &*self.task.run;
        let stage = mem::replace(&mut self.stage, Stage::NotRun);
        let kind = run.handler().kind.name;
        let why_dropped = || {
            let stop = run.stopped_by();
            if stop.is_none() && body_of(run).note_runtime_gone() {
                millpond::report!(
                    warn,
                    kind,
                    "a handler's runtime has shut down, so its jobs are not claimed"
                );
            }
            stop.unwrap_or(Stop::Closing)
        };
        let (outcome, counted) = match stage {
            Stage::NotRun => return,
            Stage::Waiting => {
                why_dropped();
                return;
            }
            Stage::Running => (run.cut_off(why_dropped()), Err(ErrorKind::Cancelled)),
            Stage::Ended(judged) => judged,
        };
        run.common.pool.count_async_job(kind, counted);
        run.end(outcome);
    }
}

async fn perform(mut spawned: Spawned, permit: Handle<Permit>) {
    let payload = mem::take(&mut spawned.task.payload);
    let run = Arc::clone(&spawned.task.run);
    let permit = permit.await;
    if let Some(known) = permit.as_ref().ok().and_then(|_| run.announce()) {
        known.await;
    }
    if permit.is_err() || !run.start() {
        spawned.stage = Stage::NotRun;
        return;
    }
    spawned.stage = Stage::Running;
    spawned.stage = Stage::Ended(guarded(&run, payload).await);
    if let Ok(permit) = &permit
        && run.attempt.is_overloaded()
    {
        permit.report_overload();
    }
}

/// Polls the attempt under its trace context, and takes a panic for a failure.
async fn guarded(run: &Run, payload: String) -> Judged {
    let mut attempt = pin!(async { call(run, payload).instrument(run.span()).await });
    poll_fn(|context| {
        let poll = || run.in_trace(|| attempt.as_mut().poll(context));
        match panic::catch_unwind(AssertUnwindSafe(poll)) {
            Ok(Ok(poll)) => poll,
            Ok(Err(error)) => Poll::Ready((run.failed(&*error), Err(ErrorKind::Failed))),
            Err(panic) => {
                let outcome = run.handler().panicked(&run.attempt, &*panic);
                Poll::Ready((outcome, Err(ErrorKind::Panicked)))
            }
        }
    })
    .await
}

async fn call(run: &Run, payload: String) -> Judged {
    let running = body_of(run).call(payload, run.attempt.clone());
    let result = match run.common.time_limit.enforce(&run.common.pool, running).await {
        Ok(result) => result,
        Err(limit) => {
            let error = BoxError::from(format!("it timed out after {limit:?}"));
            return (run.failed(&*error), Err(ErrorKind::TimedOut));
        }
    };
    match result {
        Ok(json) => (Outcome::Succeeded(json), Ok(())),
        Err(error) => (run.failed(&*error), Err(ErrorKind::Failed)),
    }
}
