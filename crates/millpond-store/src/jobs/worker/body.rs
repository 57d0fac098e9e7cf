//! A user's function, as one from a payload to a result, both in JSON.

use std::error::Error;
use std::fmt;
#[cfg(feature = "tokio")]
use std::{
    pin::Pin,
    sync::atomic::{AtomicBool, Ordering},
};

use millpond::BoxError;
#[cfg(feature = "tokio")]
use millpond::Limiter;

use super::Attempt;
use crate::jobs::{Job, Permanent, json};

type Call = Box<dyn Fn(String, &Attempt) -> Result<String, BoxError> + Send + Sync>;

pub(super) enum Body {
    Blocking(Call),
    #[cfg(feature = "tokio")]
    Async(AsyncBody),
}

impl Body {
    pub(super) fn blocking<J: Job>(
        handle: impl Fn(J, &Attempt) -> Result<J::Output, BoxError> + Send + Sync + 'static,
    ) -> Self {
        Self::Blocking(Box::new(move |payload: String, attempt: &Attempt| {
            encode::<J>(&handle(decode(payload)?, attempt)?)
        }))
    }
}

#[cfg(feature = "tokio")]
type Running = Pin<Box<dyn Future<Output = Result<String, BoxError>> + Send>>;

#[cfg(feature = "tokio")]
pub(super) struct AsyncBody {
    pub(super) limiter: Limiter,
    /// Where the handler was given, which the limiter shows for its jobs.
    pub(super) location: &'static std::panic::Location<'static>,
    pub(super) runtime: tokio::runtime::Handle,
    has_runtime: AtomicBool,
    call: Box<dyn Fn(String, Attempt) -> Result<Running, BoxError> + Send + Sync>,
}

#[cfg(feature = "tokio")]
impl AsyncBody {
    #[track_caller]
    pub(super) fn new<J: Job, F>(
        runtime: &tokio::runtime::Handle,
        limiter: &Limiter,
        handle: impl Fn(J, Attempt) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<J::Output, BoxError>> + Send + 'static,
    {
        let call = move |payload: String, attempt: Attempt| -> Result<Running, BoxError> {
            let running = handle(decode(payload)?, attempt);
            Ok(Box::pin(async { encode::<J>(&running.await?) }))
        };
        let limiter = limiter.clone();
        let runtime = runtime.clone();
        let location = std::panic::Location::caller();
        Self {
            limiter,
            location,
            runtime,
            has_runtime: AtomicBool::new(true),
            call: Box::new(call),
        }
    }

    /// False once the runtime is known to have shut down.
    pub(super) fn has_runtime(&self) -> bool {
        self.has_runtime.load(Ordering::Relaxed)
    }

    /// True the first time.
    pub(super) fn note_runtime_gone(&self) -> bool {
        self.has_runtime.swap(false, Ordering::Relaxed)
    }

    pub(super) async fn call(&self, payload: String, attempt: Attempt) -> Result<String, BoxError> {
        (self.call)(payload, attempt)?.await
    }
}

/// It takes the JSON, so that a running job does not have its payload in memory twice.
fn decode<J: Job>(payload: String) -> Result<J, BoxError> {
    Ok(serde_json::from_str(&payload).map_err(Undecodable)?)
}

fn encode<J: Job>(output: &J::Output) -> Result<String, BoxError> {
    Ok(json::encode(J::KIND, "result", output).map_err(Permanent::new)?)
}

/// A newer program may have written the payload, so this is retried like any other failure.
#[derive(Debug)]
pub(super) struct Undecodable(serde_json::Error);

impl Undecodable {
    pub(super) const HEADLINE: &str = "its payload does not decode";
}

impl fmt::Display for Undecodable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", Self::HEADLINE, self.0)
    }
}

impl Error for Undecodable {}
