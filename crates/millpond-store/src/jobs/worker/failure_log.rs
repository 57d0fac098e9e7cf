//! Logs the first failures of a kind in each minute, and sums up the rest.

use std::mem;
use std::time::{Duration, Instant};

use super::Attempt;
use crate::lock::Lock;

const PERIOD: Duration = Duration::from_secs(60);
/// Failures that are logged one by one in a period. Those that end a job have as many again.
const SINGLY: u64 = 10;

pub(super) struct FailureLog {
    kind: &'static str,
    period: Lock<Period>,
}

#[derive(Default)]
struct Period {
    /// The time of its first failure.
    began: Option<Instant>,
    retried: u64,
    dead: u64,
}

impl FailureLog {
    pub(super) fn new(kind: &'static str) -> Self {
        Self { kind, period: Lock::default() }
    }

    pub(super) fn record(&self, attempt: &Attempt, retry_in: Option<Duration>, error: &str) {
        let mut period = self.period.lock();
        period.began.get_or_insert_with(Instant::now);
        let count = if retry_in.is_some() { &mut period.retried } else { &mut period.dead };
        *count += 1;
        let is_logged = *count <= SINGLY;
        drop(period);
        if is_logged {
            let kind = self.kind;
            let id = attempt.id().map(i64::from);
            tracing::warn!(kind, id, attempt = attempt.number(), ?retry_in, error, "a job failed");
        }
    }

    /// Sums the period up if it is over.
    pub(super) fn keep_time(&self, now: Instant) {
        let began = self.period.lock().began;
        if began.is_some_and(|began| now >= began + PERIOD) {
            self.sum_up();
        }
    }

    pub(super) fn sum_up(&self) {
        let Period { began, retried, dead } = mem::take(&mut *self.period.lock());
        if let Some(began) = began.filter(|_| retried.max(dead) > SINGLY) {
            tracing::warn!(
                kind = self.kind,
                retried,
                dead,
                within = ?began.elapsed(),
                "many jobs failed, and only the first were logged; the store has every error"
            );
        }
    }
}
