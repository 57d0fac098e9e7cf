//! Figures of what lies downstream of the pools.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use crate::lock::Lock;
use crate::settings::Subject;
use crate::window::Downstream;
use crate::{Error, ErrorKind};

/// A figure of something that tasks depend on, such as the waiters of a connection pool.
///
/// It goes into the pools' samples, where a guard can see that a change made it worse.
///
/// ```
/// # let registry = millpond_ops::Registry::builder().build()?;
/// # let connections_in_use = || 3.0;
/// use millpond_ops::DownstreamGauge;
///
/// registry.add_gauge(DownstreamGauge::new("orders-db", connections_in_use).saturated_at(20.0).pool("orders"))?;
/// # Ok::<(), millpond_ops::Error>(())
/// ```
///
/// The gauge is read on a thread of its own. A read that panics or is not finite leaves a gap.
#[must_use]
pub struct DownstreamGauge {
    name: Arc<str>,
    read: Box<dyn Fn() -> f64 + Send + Sync>,
    saturated_at: f64,
    pools: Vec<String>,
    latest: Lock<Option<Downstream>>,
}

impl DownstreamGauge {
    /// `read` is called once a second, on a thread of its own. A panic or a NaN leaves a gap.
    pub fn new(name: impl Into<String>, read: impl Fn() -> f64 + Send + Sync + 'static) -> Self {
        let (name, read) = (name.into().into(), Box::new(read));
        Self { name, read, saturated_at: 1.0, pools: Vec::new(), latest: Lock::default() }
    }

    /// The value from which the resource has nothing to spare; default 1, which suits waiters.
    pub fn saturated_at(self, value: f64) -> Self {
        Self { saturated_at: value, ..self }
    }

    /// Names a pool that depends on it. With none named, every pool does.
    pub fn pool(mut self, name: impl Into<String>) -> Self {
        self.pools.push(name.into());
        self
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        if self.saturated_at.is_finite() && self.saturated_at > 0.0 {
            return Ok(());
        }
        let message = format!("gauge {:?}: `saturated_at` must be above 0", self.name);
        Err(Error::new(ErrorKind::Invalid, message))
    }

    pub(super) fn latest(&self) -> Option<Downstream> {
        self.latest.lock().clone()
    }

    pub(super) fn read(&self) {
        let value = catch_unwind(AssertUnwindSafe(&self.read)).ok().filter(|v| v.is_finite());
        let (name, saturated_at) = (Arc::clone(&self.name), self.saturated_at);
        let reading = value.map(|value| Downstream { name, value, saturated_at });
        *self.latest.lock() = reading;
    }

    pub(super) fn concerns(&self, subject: &Subject) -> bool {
        self.pools.iter().any(|name| name == subject.name())
            || self.pools.is_empty() && subject.pool().is_some()
    }
}

impl fmt::Debug for DownstreamGauge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DownstreamGauge").field("name", &self.name).finish_non_exhaustive()
    }
}
