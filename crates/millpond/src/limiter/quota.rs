//! A second limit, lent for a time by whoever divides a resource among limiters.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::state::Shared;
use crate::time::{between, nanos};

/// The right to say how much of a larger resource one [`Limiter`](super::Limiter) may use.
///
/// A permit goes out only within both the quota and the limiter's own settings. The limiter ends a
/// grant by itself, so the grant ends on time even if the thread that renews it is held up.
/// It is there for the fleet-wide budgets of `millpond-store`, and is not public API.
///
/// Dropping it does not lift the limit: callers get `ShutDown` until the limiter has another.
///
/// ```
/// use std::time::Duration;
///
/// let limiter = millpond::Limiter::new("orders-db", 20);
/// let quota = limiter.quota()?;
/// let waiter = limiter.acquire();
/// assert_eq!(quota.take_demand(), 1);
/// quota.grant([(8, quota.now() + Duration::from_secs(60))]);
/// let permit = waiter.join()?;
/// # Ok::<(), millpond::Error>(())
/// ```
#[must_use]
pub struct Quota(pub(super) Arc<Shared>);

impl Quota {
    /// The time on the limiter's clock, by which grants end.
    pub fn now(&self) -> Duration {
        between(0, self.0.time.clock.now())
    }

    /// Replaces the grants. Each is a number of permits and when it ends, and the largest that has
    /// not ended is in force.
    ///
    /// It takes back no permit, and returns how many were out as the grants changed. From then on,
    /// no more are out than that or the new quota, whichever is greater.
    pub fn grant(&self, grants: impl IntoIterator<Item = (usize, Duration)>) -> usize {
        self.0.grant(grants.into_iter().map(|(permits, end)| (permits, nanos(end))).collect())
    }

    /// Ends the grants, and refuses callers with `ShutDown` until the next. `why` follows the
    /// limiter's name in that error. It returns how many permits are out.
    pub fn close(&self, why: &'static str) -> usize {
        self.0.close_quota(why)
    }

    /// The most permits that were wanted at once since the last call, up to `concurrency`.
    ///
    /// Waiters count in full. Nobody knows how many refused callers would have overlapped, so they
    /// raise the figure by a bounded step, which finds the demand in a few rounds. Jobs that wait
    /// in their store count if the whole quota was in use.
    pub fn take_demand(&self) -> usize {
        self.0.take_demand()
    }
}

impl Drop for Quota {
    fn drop(&mut self) {
        self.0.end_quota("has given up its share of a budget");
    }
}

impl fmt::Debug for Quota {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Quota").field(&self.0.name).finish()
    }
}
