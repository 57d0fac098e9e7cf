//! A second limit, lent for a time by whoever divides a resource among limiters.

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use super::state::Shared;
use crate::time::after;

/// The right to say how much of a larger resource one [`Limiter`](super::Limiter) may use.
///
/// A permit goes out only within both the quota and the limiter's own settings. The limiter ends a
/// grant by itself, so the grant ends on time even if the thread that renews it is held up.
/// It is there for the fleet-wide budgets of `millpond-store`, and is not public API.
///
/// Dropping it does not lift the limit: callers get `ShutDown` until the limiter has another.
///
/// ```
/// use std::time::{Duration, Instant};
///
/// let limiter = millpond::Limiter::new("orders-db", 20);
/// let quota = limiter.quota()?;
/// let waiter = limiter.acquire();
/// assert_eq!(quota.take_demand(), 1);
/// quota.grant([(8, Instant::now() + Duration::from_secs(60))]);
/// let permit = waiter.join()?;
/// # Ok::<(), millpond::Error>(())
/// ```
#[must_use]
pub struct Quota(pub(super) Arc<Shared>);

impl Quota {
    /// Replaces the grants. Each is a number of permits and when it ends, and the largest that has
    /// not ended is in force.
    ///
    /// It takes back no permit, and returns how many were out as the grants changed. From then on,
    /// no more are out than that or the new quota, whichever is greater.
    pub fn grant(&self, grants: impl IntoIterator<Item = (usize, Instant)>) -> usize {
        // In this order, a delay between the readings shortens the grants.
        let (start, now) = (self.0.time.clock.now(), Instant::now());
        let grants = grants.into_iter().map(|(n, end)| (n, after(start, end.duration_since(now))));
        self.0.grant(grants.collect())
    }

    /// The most permits that were wanted at once since the last call, up to `concurrency`.
    ///
    /// Waiters count in full. Nobody knows how many refused callers would have overlapped, so they
    /// raise the figure by a bounded step, which finds the demand in a few rounds.
    pub fn take_demand(&self) -> usize {
        self.0.take_demand()
    }
}

impl Drop for Quota {
    fn drop(&mut self) {
        self.0.end_quota();
    }
}

impl fmt::Debug for Quota {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Quota").field(&self.0.name).finish()
    }
}
