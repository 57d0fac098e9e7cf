//! Wakers in order of the time they are due.

use std::collections::BTreeMap;
use std::task::Waker;

use super::{Clock, NEVER, Nanos, timer};

/// The due time, then the order of setting.
type Key = (Nanos, u64);

#[derive(Debug, Default)]
pub(super) struct Alarms {
    pending: BTreeMap<Key, Waker>,
    set: u64,
}

impl Alarms {
    pub(super) const fn new() -> Self {
        Self { pending: BTreeMap::new(), set: 0 }
    }

    pub(super) fn next(&self) -> Nanos {
        self.pending.first_key_value().map_or(NEVER, |(key, _)| key.0)
    }

    pub(super) fn pop_due(&mut self, now: Nanos) -> Option<Waker> {
        self.pending.first_entry().filter(|first| first.key().0 <= now).map(|first| first.remove())
    }
}

/// A pending wake-up. Dropping it takes it back.
#[derive(Debug)]
pub(crate) struct Alarm {
    clock: Clock,
    key: Key,
}

impl Alarm {
    pub(super) fn new(clock: Clock, at: Nanos, waker: Waker) -> Self {
        let key = with_alarms(&clock, |alarms| {
            alarms.set += 1;
            alarms.pending.insert((at, alarms.set), waker);
            (at, alarms.set)
        });
        Self { clock, key }
    }

    pub(crate) fn at(&self) -> Nanos {
        self.key.0
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        // The waker may own other alarms, so it is dropped after the lock is released.
        drop(with_alarms(&self.clock, |alarms| alarms.pending.remove(&self.key)));
    }
}

fn with_alarms<R>(clock: &Clock, f: impl FnOnce(&mut Alarms) -> R) -> R {
    match clock {
        Clock::Real => f(&mut timer::lock().alarms),
        Clock::Manual(clock) => f(&mut clock.alarms()),
    }
}
