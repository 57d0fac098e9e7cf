//! One notifier's queue and counts, shared by the registry and the notifier's thread.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::{Arc, Condvar, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::NotifierHealth;
use super::channel::{News, Pace};
use super::clock::Clock;
use crate::lock::Lock;
use crate::{Alert, Severity};

pub(super) struct Outbox {
    pub(super) name: Lock<String>,
    pub(super) pace: Pace,
    least: Severity,
    clock: Clock,
    state: Lock<State>,
    changed: Condvar,
}

#[derive(Default)]
pub(super) struct State {
    /// Oldest first.
    waiting: Vec<News>,
    /// Alerts that the thread has taken and not yet counted.
    pub(super) in_hand: usize,
    pub(super) firing: Arc<Vec<Alert>>,
    pub(super) sent: u64,
    pub(super) failed: u64,
    pub(super) dropped: u64,
    pub(super) error: Option<String>,
    pub(super) closed: bool,
}

impl Outbox {
    pub(super) fn new(name: &str, least: Severity, pace: Pace, clock: Clock) -> Self {
        Self {
            name: Lock::new(name.into()),
            pace,
            least,
            clock,
            state: Lock::default(),
            changed: Condvar::new(),
        }
    }

    pub(super) fn post(&self, news: &[News], firing: &[Alert]) {
        let wanted = |alert: &Alert| alert.severity >= self.least;
        let firing =
            self.pace.resend.map(|_| firing.iter().filter(|a| wanted(a)).cloned().collect());
        self.update(|state| {
            if let Some(firing) = firing {
                state.firing = Arc::new(firing);
            }
            state.waiting.extend(news.iter().filter(|alert| wanted(alert)).cloned());
            state.trim(self.pace.capacity);
        });
    }

    pub(super) fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.state.lock());
        self.changed.notify_all();
        result
    }

    pub(super) fn name(&self) -> String {
        self.name.lock().clone()
    }

    pub(super) fn now(&self) -> Instant {
        self.clock.now()
    }

    /// Waits for news or a resend, and takes what `fit` allows. `None` once closed and empty.
    ///
    /// `fit` is the crate's own code, and is quick.
    pub(super) fn take(
        &self,
        resend_at: Option<Instant>,
        fit: impl FnOnce(&[News]) -> usize,
    ) -> Option<Vec<News>> {
        let mut state = self.state.lock();
        while state.waiting.is_empty() {
            let due = resend_at.filter(|_| !state.firing.is_empty());
            if state.closed {
                return None;
            } else if due.is_some_and(|due| due <= self.now()) {
                return Some(Vec::new());
            }
            state = self.wait(state, due);
        }
        let mut order: Vec<usize> = (0..state.waiting.len()).collect();
        if self.pace.worst_first {
            let urgency = urgency(&state.waiting);
            order.sort_by_key(|at| Reverse(urgency[*at]));
        }
        let mut news: Vec<News> = order.iter().map(|at| Arc::clone(&state.waiting[*at])).collect();
        news.truncate(fit(&news));
        order.truncate(news.len());
        order.sort_unstable();
        for at in order.into_iter().rev() {
            state.waiting.remove(at);
        }
        state.in_hand = news.len();
        Some(news)
    }

    /// False if that time will never come: nothing moves a manual clock once the outbox is closed.
    pub(super) fn rest_until(&self, time: Instant) -> bool {
        let mut state = self.state.lock();
        while self.now() < time {
            if state.closed && self.clock.is_manual() {
                return false;
            }
            state = self.wait(state, Some(time));
        }
        true
    }

    /// Whether it emptied within `timeout` of real time.
    pub(super) fn flush(&self, timeout: Duration) -> bool {
        let waited =
            self.changed.wait_timeout_while(self.state.lock(), timeout, |s| s.queued() > 0);
        waited.unwrap_or_else(PoisonError::into_inner).0.queued() == 0
    }

    pub(super) fn health(&self) -> NotifierHealth {
        let state = self.state.lock();
        let State { sent, failed, dropped, .. } = *state;
        let (name, error) = (self.name(), state.error.clone());
        NotifierHealth { name, sent, failed, dropped, queued: state.queued(), error }
    }

    fn wait<'a>(
        &self,
        state: MutexGuard<'a, State>,
        until: Option<Instant>,
    ) -> MutexGuard<'a, State> {
        match until.filter(|_| !self.clock.is_manual()) {
            Some(until) => {
                let left = until.saturating_duration_since(Instant::now());
                self.changed.wait_timeout(state, left).unwrap_or_else(PoisonError::into_inner).0
            }
            None => self.changed.wait(state).unwrap_or_else(PoisonError::into_inner),
        }
    }
}

impl State {
    pub(super) fn queued(&self) -> usize {
        self.waiting.len() + self.in_hand
    }

    /// Drops the least urgent, and of those the oldest: the latest word on an alert matters most.
    fn trim(&mut self, capacity: usize) {
        let excess = self.waiting.len().saturating_sub(capacity);
        if excess == 0 {
            return;
        }
        let mut ranks: Vec<_> = urgency(&self.waiting).into_iter().zip(0..).collect();
        let mut each = ranks.clone().into_iter();
        let last_to_go: (Severity, usize) = *ranks.select_nth_unstable(excess - 1).1;
        self.waiting.retain(|_| each.next() > Some(last_to_go));
        self.dropped += excess as u64;
    }
}

/// For each, the worst severity of its alert, so that "resolved" never overtakes "firing".
fn urgency(waiting: &[News]) -> Vec<Severity> {
    let mut worst = BTreeMap::new();
    for alert in waiting {
        let so_far = worst.entry((alert.rule, &alert.name)).or_insert(alert.severity);
        *so_far = alert.severity.max(*so_far);
    }
    waiting.iter().map(|alert| worst[&(alert.rule, &alert.name)]).collect()
}
