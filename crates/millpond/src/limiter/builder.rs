//! Describes a limiter.

use super::state::Shared;
use super::{Limiter, LimiterSettings};
use crate::pool::check_name;
use crate::time::Clock;
use crate::{Error, ManualClock};

/// Describes a [`Limiter`]. Nothing is checked until [`build`](Self::build).
///
/// ```
/// let api = millpond::Limiter::builder("payments").concurrency(8).rate(50.0).burst(10).build()?;
/// # Ok::<(), millpond::Error>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct LimiterBuilder {
    name: String,
    clock: Clock,
    settings: LimiterSettings,
}

impl LimiterBuilder {
    pub(super) fn new(name: String) -> Self {
        Self { name, clock: Clock::Real, settings: LimiterSettings::DEFAULT }
    }

    /// Sets [`LimiterSettings::concurrency`].
    pub fn concurrency(mut self, n: usize) -> Self {
        self.settings.concurrency = n;
        self
    }

    /// Sets [`LimiterSettings::rate`].
    pub fn rate(mut self, per_second: f64) -> Self {
        self.settings.rate = Some(per_second);
        self
    }

    /// Sets [`LimiterSettings::burst`].
    pub fn burst(mut self, n: usize) -> Self {
        self.settings.burst = n;
        self
    }

    /// Sets [`LimiterSettings::max_waiters`].
    pub fn max_waiters(mut self, n: usize) -> Self {
        self.settings.max_waiters = n;
        self
    }

    /// Drives the rate, the timings and the timeouts of `acquire` by hand.
    pub fn clock(mut self, clock: &ManualClock) -> Self {
        self.clock = Clock::Manual(clock.clone());
        self
    }

    /// Validates and builds.
    pub fn build(self) -> Result<Limiter, Error> {
        check_name("limiter", &self.name)?;
        self.settings.check(&self.name)?;
        Ok(Limiter::of(Shared::new(self.name, self.clock, self.settings)))
    }
}
