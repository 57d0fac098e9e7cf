//! Moments as plain numbers, and the real time.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

/// A moment on a clock, real or manual.
pub(crate) type Nanos = u64;

/// The moment that never comes; huge delays saturate to it.
pub(crate) const NEVER: Nanos = Nanos::MAX;

static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);

#[inline]
pub(crate) fn nanos(time: Duration) -> Nanos {
    Nanos::try_from(time.as_nanos()).unwrap_or(NEVER)
}

/// The moment `time` after `start`.
#[inline]
pub(crate) fn after(start: Nanos, time: Duration) -> Nanos {
    start.saturating_add(nanos(time))
}

/// The time from `start` to `end`, or zero if `end` is earlier.
pub(crate) fn between(start: Nanos, end: Nanos) -> Duration {
    Duration::from_nanos(end.saturating_sub(start))
}

/// A sum of nanoseconds. Sums over a long queue outgrow 64 bits within days.
pub(crate) fn total(nanos: u128) -> Duration {
    Duration::from_nanos_u128(nanos.min(Duration::MAX.as_nanos()))
}

#[inline]
pub(crate) fn real_now() -> Nanos {
    #[cfg(not(loom))]
    return nanos(EPOCH.elapsed());
    #[cfg(loom)]
    return crate::sync::model_time();
}

/// The real time left until `deadline`, or `None` if that is never.
pub(crate) fn real_until(deadline: Nanos) -> Option<Duration> {
    (deadline != NEVER).then(|| between(real_now(), deadline))
}
