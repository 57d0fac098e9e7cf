//! What can change while a limiter is in use.

use std::time::Duration;

use crate::error::{Error, ErrorKind};
use crate::pool::UNBOUNDED;
use crate::time::{self, NEVER, Nanos};

/// What can change live. Shrinking takes back no permit and turns away no waiter.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct LimiterSettings {
    /// Most permits out at once; default [`UNBOUNDED`]. At 0 every caller waits.
    pub concurrency: usize,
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
    pub(super) const DEFAULT: Self =
        Self { concurrency: UNBOUNDED, rate: None, burst: 1, max_waiters: 65_536, deadline: None };

    /// `NEVER` if there is none.
    #[inline]
    pub(super) fn deadline_nanos(&self) -> Nanos {
        self.deadline.map_or(NEVER, time::nanos)
    }

    pub(super) fn check(&self, limiter: &str) -> Result<(), Error> {
        let problem = match self.rate {
            Some(rate) if !(rate.is_finite() && rate > 0.0) => {
                format!("rate is {rate}; give a number of permits a second above 0, or no rate")
            }
            _ if self.burst == 0 => {
                "burst is 0, so nothing could pass; set it to at least 1".into()
            }
            _ if self.deadline == Some(Duration::ZERO) => {
                "a deadline of 0 would fail every waiter; give the time that callers wait, or no \
                 deadline"
                    .into()
            }
            _ => return Ok(()),
        };
        Err(Error::new(ErrorKind::Invalid, format!("limiter {limiter:?}: {problem}")))
    }
}
