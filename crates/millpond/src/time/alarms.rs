//! Wakers in order of the time that they are due.

use std::collections::BTreeMap;
use std::task::Waker;

use super::nanos::{NEVER, Nanos};

/// The due time, then the order of setting.
pub(super) type AlarmKey = (Nanos, u64);

#[derive(Debug, Default)]
pub(super) struct Alarms {
    pending: BTreeMap<AlarmKey, Waker>,
    added: u64,
}

impl Alarms {
    pub(super) fn add(&mut self, at: Nanos, waker: Waker) -> AlarmKey {
        self.added += 1;
        self.pending.insert((at, self.added), waker);
        (at, self.added)
    }

    pub(super) fn remove(&mut self, key: AlarmKey) -> Option<Waker> {
        self.pending.remove(&key)
    }

    pub(super) fn next(&self) -> Nanos {
        self.pending.first_key_value().map_or(NEVER, |(key, _)| key.0)
    }

    pub(super) fn pop_due(&mut self, now: Nanos) -> Option<Waker> {
        self.pending.first_entry().filter(|first| first.key().0 <= now).map(|first| first.remove())
    }
}
