//! Applies changes away from the runtime, because one may wait for the disk or for user code.
//!
//! Changes take turns in the registry anyway, so one thread at a time is enough.

use std::sync::Arc;

use http::StatusCode;

use super::offload::{CALL_TIMEOUT, NoResult, Offload};
use super::refusal::Refusal;
use crate::parts::Parts;
use crate::{Change, Receipt};

/// Changes under way or waiting.
const MAX_CHANGES: usize = 64;

pub(super) struct ChangeQueue(Offload);

impl ChangeQueue {
    pub(super) fn new() -> Self {
        Self(Offload::new("millpond-change", 1, MAX_CHANGES))
    }

    pub(super) async fn apply(
        &self,
        parts: Arc<Parts>,
        change: Change,
    ) -> Result<Receipt, Refusal> {
        // The call owns the parts, because whoever has the answer may drop the registry and expect
        // them to be gone.
        match self.0.run(move || parts.changes.apply(&change)).await {
            Ok(result) => Ok(result?),
            Err(NoResult::Busy) => {
                Err(Refusal::unavailable("an earlier change is still under way; nothing changed"))
            }
            Err(NoResult::NoThread(error)) => Err(Refusal::unavailable(format!(
                "no thread could start ({error}); nothing changed"
            ))),
            Err(NoResult::Panicked) => {
                Err(Refusal::internal("the change panicked; check the settings"))
            }
            Err(NoResult::TimedOut) => {
                let message = format!(
                    "the change has been blocked for {CALL_TIMEOUT:?}, by the disk or the \
                     program's code, and may yet be applied; check the history before a retry"
                );
                Err(Refusal::new(StatusCode::GATEWAY_TIMEOUT, "timeout", message))
            }
        }
    }
}
