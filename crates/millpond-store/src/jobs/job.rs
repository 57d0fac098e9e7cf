//! What a job is, and the options of one.

use std::fmt;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::store::Row;
use super::{json, limits};
use crate::Error;

/// Work that can be stored. The value is its payload, kept as at most 1 MiB of JSON.
///
/// A value that JSON would change, such as NaN, an infinity or `Some(None)`, is refused.
///
/// Stored jobs outlive the program that wrote them, so give each new field a `#[serde(default)]`.
pub trait Job: Serialize + DeserializeOwned + 'static {
    /// Names the type in the store, and its tasks in the pool's metrics. At most 128 bytes.
    const KIND: &'static str;

    /// The most attempts, the first included. A crash spends one of each job that had started. The
    /// worker's value counts, not the enqueuer's.
    const MAX_ATTEMPTS: u32 = 20;

    /// What its handler returns, kept as at most 1 MiB of JSON.
    type Output: Serialize + DeserializeOwned;

    /// The pause after attempt number `attempt` has failed, from which jitter takes up to a quarter.
    ///
    /// By default it doubles from 2 s up to an hour, so twenty attempts span about eight hours.
    fn backoff(attempt: u32) -> Duration {
        default_backoff(attempt)
    }
}

pub(super) fn default_backoff(attempt: u32) -> Duration {
    Duration::from_secs(2_u64.saturating_pow(attempt).min(3600))
}

/// A [`Job`] with options. Where none is needed, a plain `&job` will do.
#[derive(Clone)]
#[must_use]
pub struct NewJob(Result<Row, Error>);

impl NewJob {
    /// Encodes `job`. An error in that, or in an option, is returned when it is enqueued.
    pub fn new<J: Job>(job: &J) -> Self {
        Self(json::encode(J::KIND, "payload", job).map(|payload| Row {
            kind: J::KIND,
            payload,
            delay: Duration::ZERO,
            priority: 0,
            unique_key: None,
            trace: None,
            error: None,
            dead: false,
        }))
    }

    /// Makes it due this long after it is stored.
    pub fn after(self, delay: Duration) -> Self {
        Self(self.0.map(|row| Row { delay: delay.min(limits::FOREVER), ..row }))
    }

    /// Higher starts first, in the store and in the pool's queue; default 0.
    pub fn priority(self, priority: i32) -> Self {
        Self(self.0.map(|row| Row { priority, ..row }))
    }

    /// While a scheduled, waiting or running job of this kind has this key, enqueuing stores nothing
    /// and returns that job's id. [`enqueue_unique`](super::Jobs::enqueue_unique) says which
    /// happened. At most 512 bytes.
    pub fn unique_key(self, key: impl fmt::Display) -> Self {
        Self(self.0.map(|row| Row { unique_key: Some(key.to_string()), ..row }))
    }

    /// Its trace context, such as a W3C `traceparent`, in place of the current one. At most 1,024
    /// bytes.
    pub fn trace(self, context: impl Into<String>) -> Self {
        Self(self.0.map(|row| Row { trace: Some(context.into()), ..row }))
    }

    pub(super) fn checked(self) -> Result<Row, Error> {
        let row = self.0?;
        limits::check("kind", row.kind, limits::KIND)?;
        if let Some(key) = &row.unique_key {
            limits::check("unique key", key, limits::UNIQUE_KEY)?;
        }
        if let Some(trace) = &row.trace {
            limits::check("trace context", trace, limits::TRACE)?;
        }
        Ok(row)
    }
}

impl<J: Job> From<&J> for NewJob {
    fn from(job: &J) -> Self {
        Self::new(job)
    }
}

/// Leaves out the payload, which may be private.
impl fmt::Debug for NewJob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("NewJob").field(&self.0.as_ref().map(|row| row.kind)).finish()
    }
}
