//! Logs the first failures of a kind in each minute, and sums up the rest.

use std::mem;
use std::time::{Duration, Instant};

use super::Attempt;
use crate::jobs::JobState;
use crate::jobs::exchange::Rescued;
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
            let attempt = attempt.number();
            match retry_in {
                Some(retry_in) => {
                    millpond::report!(warn, kind, id, attempt, ?retry_in, error, "a job failed")
                }
                None => {
                    millpond::report!(error, kind, id, attempt, error, "a job failed, and is dead")
                }
            }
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
            millpond::report!(
                warn,
                kind = self.kind,
                retried,
                dead,
                within = ?began.elapsed(),
                "many jobs failed, and only the first were logged; the store has every error"
            );
        }
    }
}

/// Logs, in one line, the jobs that were taken back from other workers.
pub(super) fn rescued(jobs: &[Rescued]) {
    if jobs.is_empty() {
        return;
    }
    let now_in = |state: JobState| jobs.iter().filter(move |job| job.state == state);
    let first_ids = |state| Vec::from_iter(now_in(state).map(|job| job.id.0).take(SINGLY as usize));
    millpond::report!(
        warn,
        jobs = jobs.len(),
        suspects = now_in(JobState::Scheduled).count(),
        dead = now_in(JobState::Dead).count(),
        suspect_ids = ?first_ids(JobState::Scheduled),
        dead_ids = ?first_ids(JobState::Dead),
        "took jobs back from a worker that crashed, froze or was cut off"
    );
}
