//! Carries alerts to people. Each notifier has an outbox, and a thread that empties it.
//!
//! ```text
//! send → outbox (bounded) → thread (pace, retries) → channel (one attempt) → receiver
//! ```
//!
//! No lock is held while a channel runs, so whoever sends never waits for a receiver.

mod channel;
mod clock;
mod handle;
mod log;
mod open;
mod outbox;
mod roster;
#[cfg(all(test, feature = "http"))]
mod tests;
#[cfg(feature = "http")]
mod web;

use millpond::BoxError;
use serde::{Deserialize, Serialize};

pub(crate) use roster::Notifiers;

use crate::Alert;

/// Delivers alerts somewhere that `[[notify]]` cannot. A closure is one too.
///
/// It has a thread and a queue of its own, so it may block; give its calls a timeout.
pub trait Notifier: Send + 'static {
    /// Delivers one alert. An error is tried again, up to six times in all; a panic is not.
    ///
    /// The error's text goes to the log and to [`Health`](crate::Health), so keep secrets out of it.
    fn notify(&mut self, alert: &Alert) -> Result<(), BoxError>;
}

impl<F: FnMut(&Alert) -> Result<(), BoxError> + Send + 'static> Notifier for F {
    fn notify(&mut self, alert: &Alert) -> Result<(), BoxError> {
        self(alert)
    }
}

/// How one notifier is doing. The counts are of alerts, however many share a message.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct NotifierHealth {
    /// Its name.
    pub name: String,
    /// Delivered.
    pub sent: u64,
    /// Refused, or given up on after the last attempt.
    pub failed: u64,
    /// Pushed out of a full queue.
    pub dropped: u64,
    /// Waiting, or being delivered.
    pub queued: usize,
    /// Why the latest attempt failed, if it did.
    pub error: Option<String>,
}
