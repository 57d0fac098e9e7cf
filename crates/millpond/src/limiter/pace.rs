//! A token bucket whose tokens are nanoseconds, so that nothing is lost to rounding.

use super::settings::LimiterSettings;
use crate::time::{NEVER, Nanos};

/// How late the timer may be and cost no throughput. Time beyond that is lost, so that a process
/// which was frozen does not make up for it in one flood.
const CATCH_UP: u128 = 10_000_000;

#[derive(Debug)]
pub(super) struct Pace {
    /// What one permit costs.
    cost: u128,
    capacity: u128,
    saved: u128,
    as_of: Nanos,
    /// Somebody is waiting for the rate alone, so a late timer may be caught up on.
    is_waiting: bool,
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
        Some(Self { cost, capacity, saved, as_of: now, is_waiting: false })
    }

    fn refill(&mut self, now: Nanos) {
        self.saved = self.saved.saturating_add(now.saturating_sub(self.as_of).into());
        self.as_of = self.as_of.max(now);
        let catch_up = if self.is_waiting { CATCH_UP } else { 0 };
        self.saved = self.saved.min(self.capacity + catch_up);
    }

    pub(super) fn set_waiting(&mut self, is_waiting: bool) {
        self.is_waiting = is_waiting;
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
