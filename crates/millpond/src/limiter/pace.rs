//! A token bucket whose tokens are nanoseconds, so that nothing is lost to rounding.

use super::LimiterSettings;
use crate::time::{NEVER, Nanos};

#[derive(Debug)]
pub(super) struct Pace {
    /// What one permit costs.
    cost: u128,
    capacity: u128,
    saved: u128,
    as_of: Nanos,
    /// Somebody is waiting for the rate alone. Time then counts in full, so a late timer costs no
    /// throughput.
    pub(super) owed: bool,
}

impl Pace {
    /// `None` with no rate. It starts full, or with as many permits as `old` had saved.
    pub(super) fn new(settings: &LimiterSettings, old: Option<Self>, now: Nanos) -> Option<Self> {
        let cost = u128::from(((1e9 / settings.rate?) as Nanos).max(1));
        let capacity = cost * settings.burst as u128;
        let saved = old.map_or(capacity, |mut old| {
            old.refill(now);
            let whole = (old.saved / old.cost).saturating_mul(cost);
            whole.saturating_add(old.saved % old.cost * cost / old.cost).min(capacity)
        });
        Some(Self { cost, capacity, saved, as_of: now, owed: false })
    }

    fn refill(&mut self, now: Nanos) {
        self.saved = self.saved.saturating_add(now.saturating_sub(self.as_of).into());
        self.as_of = self.as_of.max(now);
        if !self.owed {
            self.saved = self.saved.min(self.capacity);
        }
    }

    /// When the next permit may go out, if that is after `now`.
    pub(super) fn next(&mut self, now: Nanos) -> Option<Nanos> {
        self.refill(now);
        let short = self.cost.checked_sub(self.saved).filter(|short| *short > 0)?;
        Some(self.as_of.saturating_add(Nanos::try_from(short).unwrap_or(NEVER)))
    }

    pub(super) fn spend(&mut self) {
        self.saved -= self.cost;
    }
}
