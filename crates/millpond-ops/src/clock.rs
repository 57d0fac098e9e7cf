//! A registry's time, which a test may move by hand.

use std::time::{Duration, Instant, SystemTime};

use millpond::ManualClock;

use crate::lock::Lock;

/// How often a registry samples, reads its config and looks for guards and overrides that are due.
pub(crate) const SECOND: Duration = Duration::from_secs(1);

pub(crate) struct Clock(Option<Manual>);

struct Manual {
    /// The pools' clock.
    pools: ManualClock,
    now: Lock<(SystemTime, Instant)>,
}

impl Clock {
    pub(crate) fn new(manual: Option<ManualClock>) -> Self {
        let now = Lock::new((SystemTime::now(), Instant::now()));
        Self(manual.map(|pools| Manual { pools, now }))
    }

    pub(crate) fn manual(&self) -> Option<&ManualClock> {
        self.0.as_ref().map(|manual| &manual.pools)
    }

    pub(crate) fn is_manual(&self) -> bool {
        self.0.is_some()
    }

    pub(crate) fn now(&self) -> SystemTime {
        self.0.as_ref().map_or_else(SystemTime::now, |manual| manual.now.lock().0)
    }

    pub(crate) fn instant(&self) -> Instant {
        self.0.as_ref().map_or_else(Instant::now, |manual| manual.now.lock().1)
    }

    /// Moves a manual clock by a second.
    pub(crate) fn tick(&self) {
        let Some(manual) = &self.0 else { return };
        manual.pools.advance(SECOND);
        let mut now = manual.now.lock();
        now.0 += SECOND;
        now.1 += SECOND;
    }
}
