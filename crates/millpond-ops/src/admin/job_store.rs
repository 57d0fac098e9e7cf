//! Calls to one queue's store, which block and may hang.
//!
//! Each queue has its own threads, so a store that hangs stalls no other. Counts, reads and changes
//! have their own too, so that open consoles cannot keep an operator from pausing a kind. The
//! threads do not hold the registry, so they do not delay its end.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use axum::body::Bytes;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::header::CONTENT_TYPE;
use serde::Serialize;

use super::offload::{CALL_TIMEOUT, NoResult, Offload};
use super::refusal::Refusal;
use crate::jobs::Watch;
use crate::lock::Lock;
use crate::{JobAdmin, JobAdminError};

const THREAD_NAME: &str = "millpond-jobs";

/// The stores that have been asked for, by the name of their queue. Queues are never removed.
#[derive(Default)]
pub(super) struct Stores(Lock<BTreeMap<String, Arc<Store>>>);

impl Stores {
    pub(super) fn of(&self, watch: Arc<Watch>) -> Arc<Store> {
        let mut stores = self.0.lock();
        let name = watch.name().to_owned();
        Arc::clone(stores.entry(name).or_insert_with(|| Arc::new(Store::new(watch))))
    }
}

pub(super) struct Store {
    pub(super) watch: Arc<Watch>,
    pub(super) totals: Lock<Option<CachedTotals>>,
    counts: Offload,
    reads: Offload,
    changes: Offload,
}

/// The last count of a store's jobs.
pub(super) struct CachedTotals {
    pub(super) answer: Encoded,
    /// How many changes the queue had had when the count began. Any later change outdates it.
    pub(super) changes: u64,
    pub(super) expires: Instant,
}

/// Which of a store's threads a call runs on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Call {
    Count,
    Read,
    Change,
}

/// An answer that is already encoded. A payload is too large to encode on the runtime.
#[derive(Clone)]
pub(super) struct Encoded(Bytes);

impl Encoded {
    pub(super) fn of(value: &impl Serialize) -> Result<Self, JobAdminError> {
        match serde_json::to_vec(value) {
            Ok(json) => Ok(Self(json.into())),
            Err(error) => Err(JobAdminError::Failed(format!("its answer is not valid: {error}"))),
        }
    }
}

impl IntoResponse for Encoded {
    fn into_response(self) -> Response {
        ([(CONTENT_TYPE, "application/json")], self.0).into_response()
    }
}

impl Store {
    fn new(watch: Arc<Watch>) -> Self {
        Self {
            watch,
            totals: Lock::default(),
            // With one thread, requests that arrive together share the first one's count.
            counts: Offload::new(THREAD_NAME, 1, 16),
            reads: Offload::new(THREAD_NAME, 4, 16),
            changes: Offload::new(THREAD_NAME, 2, 16),
        }
    }

    pub(super) async fn call(
        self: &Arc<Self>,
        call: Call,
        work: impl FnOnce(&Self, &dyn JobAdmin) -> Result<Encoded, JobAdminError> + Send + 'static,
    ) -> Result<Encoded, Refusal> {
        let threads = match call {
            Call::Count => &self.counts,
            Call::Read => &self.reads,
            Call::Change => &self.changes,
        };
        let store = Arc::clone(self);
        let outcome = threads.run(move || work(&store, store.watch.admin()?)).await;
        match outcome {
            Ok(result) => result.map_err(|error| refused(call, error)),
            Err(why) => Err(unanswered(call, why)),
        }
    }
}

/// What to add to a failure after which a change may have been made.
fn doubt(call: Call) -> &'static str {
    match call {
        Call::Change => "; the change may still have been made, so look before you repeat it",
        Call::Count | Call::Read => "",
    }
}

fn refused(call: Call, error: JobAdminError) -> Refusal {
    match error {
        JobAdminError::Invalid(text) => Refusal::invalid(text),
        JobAdminError::NotFound(text) => Refusal::new(StatusCode::NOT_FOUND, "not-found", text),
        JobAdminError::Conflict(text) => Refusal::new(StatusCode::CONFLICT, "conflict", text),
        JobAdminError::Failed(text) => {
            let message = format!("the job store failed: {text}{}", doubt(call));
            Refusal::new(StatusCode::BAD_GATEWAY, "store", message)
        }
    }
}

fn unanswered(call: Call, why: NoResult) -> Refusal {
    match why {
        NoResult::Busy => {
            Refusal::unavailable("the job store has not answered earlier calls; nothing was done")
        }
        NoResult::NoThread(error) => {
            Refusal::unavailable(format!("no thread could start ({error}); nothing was done"))
        }
        NoResult::Panicked => Refusal::internal(format!("the job store panicked{}", doubt(call))),
        NoResult::TimedOut => {
            let mut message = format!("the job store has not answered for {CALL_TIMEOUT:?}");
            if call == Call::Change {
                message += "; the change goes on, and the service logs how it ends";
            }
            Refusal::new(StatusCode::GATEWAY_TIMEOUT, "timeout", message)
        }
    }
}
