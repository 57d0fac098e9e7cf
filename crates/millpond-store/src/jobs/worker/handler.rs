//! What a worker knows of one kind: its handler, and how its failures are retried.

use std::any::Any;
use std::error::Error;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{fmt, panic};

use millpond::{BoxError, Limiter};

use super::Attempt;
use super::body::{Body, Undecodable};
use super::failure_log::FailureLog;
use crate::jobs::exchange::{Kind, Outcome};
use crate::jobs::{Job, Permanent, job, limits, permanent};

pub(super) struct Handler {
    pub(super) kind: Kind,
    pub(super) body: Body,
    pub(super) failures: FailureLog,
    backoff: fn(u32) -> Duration,
    /// As the store last said.
    is_paused: AtomicBool,
}

impl Handler {
    pub(super) fn new<J: Job>(body: Body) -> Self {
        Self {
            kind: Kind { name: J::KIND, max_attempts: J::MAX_ATTEMPTS },
            body,
            failures: FailureLog::new(J::KIND),
            backoff: J::backoff,
            is_paused: AtomicBool::new(false),
        }
    }

    /// What bounds an async handler. `None` for one that runs on the pool.
    pub(super) fn limiter(&self) -> Option<&Limiter> {
        match &self.body {
            Body::Blocking(_) => None,
            #[cfg(feature = "tokio")]
            Body::Async(body) => Some(&body.limiter),
        }
    }

    /// Whether it has somewhere to run.
    pub(super) fn can_run(&self) -> bool {
        match &self.body {
            Body::Blocking(_) => true,
            #[cfg(feature = "tokio")]
            Body::Async(body) => body.has_runtime(),
        }
    }

    pub(super) fn is_paused(&self) -> bool {
        self.is_paused.load(Ordering::Relaxed)
    }

    pub(super) fn set_paused(&self, is_paused: bool) {
        self.is_paused.store(is_paused, Ordering::Relaxed);
    }

    pub(super) fn failed(&self, attempt: &Attempt, error: &(dyn Error + 'static)) -> Outcome {
        let mut message = String::new();
        for text in permanent::chain(error).map(ToString::to_string) {
            // Many errors repeat their source.
            if !message.ends_with(&text) {
                message += if message.is_empty() { "" } else { ": " };
                message += &text;
            }
        }
        let message = limits::storable(&message);
        let is_last = attempt.number() >= self.kind.max_attempts;
        let is_retried = !is_last && !Permanent::is_in(error);
        let retry_in = is_retried.then(|| self.pause(attempt.number()));
        // The decoder's words may quote the payload, which is kept out of logs.
        let logged = if error.is::<Undecodable>() { Undecodable::HEADLINE } else { &message };
        self.failures.record(attempt, retry_in, logged);
        Outcome::Failed { error: message, retry_in }
    }

    pub(super) fn panicked(&self, attempt: &Attempt, payload: &(dyn Any + Send)) -> Outcome {
        let text = payload.downcast_ref::<&str>().copied();
        let text = text.or_else(|| payload.downcast_ref::<String>().map(String::as_str));
        let message = format!("its handler panicked: {}", text.unwrap_or("(no message)"));
        self.failed(attempt, &*BoxError::from(message))
    }

    fn pause(&self, attempt: u32) -> Duration {
        // An overflow in the user's function must not cost the job its outcome.
        let backoff = self.backoff;
        let pause = panic::catch_unwind(|| backoff(attempt));
        let pause = pause.unwrap_or_else(|_| job::default_backoff(attempt));
        pause.min(limits::FOREVER).mul_f64(1.0 - fastrand::f64() / 4.0)
    }
}

impl fmt::Debug for Handler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kind.name.fmt(f)
    }
}
