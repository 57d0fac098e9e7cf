//! What can change while a limiter is in use.

use std::time::Duration;

use crate::error::Error;
use crate::pool::UNBOUNDED;
use crate::problem::SettingsProblem;
use crate::time::{self, NEVER, Nanos};

/// What can change live. Shrinking takes back no permit and turns away no waiter.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct LimiterSettings {
    /// Most permits out at once; default [`UNBOUNDED`]. At 0 every caller waits.
    pub concurrency: usize,
    /// Whether it finds out how many permits should be out, from 1 to `concurrency`; default false.
    ///
    /// It works as an [adaptive pool](crate::Growth::Adaptive) does, from the time that permits are
    /// held, and starts at 20. So hold a permit for the call to the resource, and for little else.
    pub adaptive: bool,
    /// Most permits a second, on average.
    pub rate: Option<f64>,
    /// How many permits may go out together under `rate`, after a quiet time; default 1.
    ///
    /// If the timer is late, the turns of the last 10 ms go out with them.
    pub burst: usize,
    /// Most callers waiting for a permit; default 65,536.
    pub max_waiters: usize,
    /// How long a caller has for waiting and for holding its permit, together.
    ///
    /// A caller that is still waiting then is `Expired`. Under overload, waiters are shed sooner, as
    /// under a [pool's deadline](crate::Settings::deadline). A permit is never taken back.
    pub deadline: Option<Duration>,
}

impl LimiterSettings {
    pub(super) const DEFAULT: Self = Self {
        concurrency: UNBOUNDED,
        adaptive: false,
        rate: None,
        burst: 1,
        max_waiters: 65_536,
        deadline: None,
    };

    /// `NEVER` if there is none.
    #[inline]
    pub(super) fn deadline_nanos(&self) -> Nanos {
        self.deadline.map_or(NEVER, time::nanos)
    }

    pub(super) fn check(&self, limiter: &str) -> Result<(), Error> {
        self.problem().map_or(Ok(()), |problem| Err(problem.into_error("limiter", limiter)))
    }

    /// Why a limiter would refuse these settings.
    #[doc(hidden)]
    pub fn problem(&self) -> Option<SettingsProblem> {
        Some(match self.rate {
            Some(rate) if !(rate.is_finite() && rate > 0.0) => SettingsProblem::new(
                &["rate"],
                format!("rate is {rate}; give a number of permits a second above 0, or no rate"),
            ),
            _ if self.burst == 0 => SettingsProblem::new(
                &["burst"],
                "burst is 0, so nothing could pass; set it to at least 1",
            ),
            _ if self.deadline == Some(Duration::ZERO) => SettingsProblem::new(
                &["deadline"],
                "a deadline of 0 would fail every waiter; give the time that callers wait, or no \
                 deadline",
            ),
            _ => return None,
        })
    }
}
