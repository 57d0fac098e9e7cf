//! Holds a suspect until the other jobs of its process have ended.
//!
//! No job starts meanwhile, so a long one would keep the whole process idle. The wait is therefore
//! bounded, and then the suspect goes back for a worker that is less busy. Each wait that fails doubles
//! the next, and is followed by a rest four times as long.

use std::time::{Duration, Instant};

use super::run::Task;
use crate::jobs::isolation::Isolation;

const LONGEST_WAIT: Duration = Duration::from_secs(3600);

pub(super) struct Suspect {
    /// With the time at which it goes back.
    waiting: Option<(Task, Instant)>,
    first_patience: Duration,
    patience: Duration,
    rest_ends: Instant,
}

impl Suspect {
    pub(super) fn new(patience: Duration, now: Instant) -> Self {
        let patience = patience.min(LONGEST_WAIT);
        Self { waiting: None, first_patience: patience, patience, rest_ends: now }
    }

    pub(super) fn may_be_claimed(&self, now: Instant) -> bool {
        now >= self.rest_ends
    }

    pub(super) fn hold(&mut self, task: Task, now: Instant) {
        self.waiting = Some((task, now + self.patience));
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.waiting.as_ref().map(|&(_, deadline)| deadline)
    }

    /// Gives its task once that may start.
    pub(super) fn release(&mut self, isolation: &Isolation, now: Instant) -> Option<Task> {
        let (task, deadline) = self.waiting.take().filter(|(task, _)| !task.run.has_ended())?;
        if !isolation.has_ordinary_jobs() {
            self.patience = self.first_patience;
            return Some(task);
        }
        if now < deadline {
            self.waiting = Some((task, deadline));
            return None;
        }
        millpond::report!(
            warn,
            id = task.run.attempt.id().map(i64::from),
            waited = ?self.patience,
            "a job that must run alone was handed back, because other jobs are still running"
        );
        self.rest_ends = now + self.patience * 4;
        self.patience = (self.patience * 2).min(LONGEST_WAIT);
        None
    }
}
