//! Describes a limiter.

use std::time::Duration;

use super::front::Limiter;
use super::settings::LimiterSettings;
use super::state::Shared;
use crate::error::Error;
use crate::name::check_name;
use crate::time::Clock;
use crate::time::ManualClock;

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

impl Limiter {
    /// Starts describing a limiter, which limits nothing until it is told to.
    pub fn builder(name: impl Into<String>) -> LimiterBuilder {
        LimiterBuilder { name: name.into(), clock: Clock::Real, settings: LimiterSettings::DEFAULT }
    }
}

impl LimiterBuilder {
    /// Sets [`LimiterSettings::concurrency`].
    pub fn concurrency(mut self, n: usize) -> Self {
        self.settings.concurrency = n;
        self
    }

    /// Sets [`LimiterSettings::adaptive`].
    pub fn adaptive(mut self, on: bool) -> Self {
        self.settings.adaptive = on;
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

    /// Sets [`LimiterSettings::deadline`].
    pub fn deadline(mut self, d: Duration) -> Self {
        self.settings.deadline = Some(d);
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
