//! Gives claimed jobs to the pool, or to their runtime.

use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::body::Body;
use super::claims::Claims;
use super::inbox::Urgency;
use super::run::{Run, Task};
use super::suspect::Suspect;
use super::{Attempt, Common, blocking};
use crate::jobs::exchange::Claimed;

/// A job announces its start if its kind runs for this many round trips, which makes the cost small.
const ROUND_TRIPS: u32 = 40;

pub(super) struct Starter {
    common: Arc<Common>,
    pub(super) suspect: Suspect,
    /// Accepted, and not yet submitted.
    pending: Vec<Task>,
    /// A running mean for each kind, once one of its jobs has ended.
    run_times: Vec<Option<Duration>>,
}

impl Starter {
    pub(super) fn new(common: &Arc<Common>, lease: Duration, now: Instant) -> Self {
        let run_times = vec![None; common.handlers.len()];
        Self {
            common: Arc::clone(common),
            suspect: Suspect::new(lease, now),
            pending: Vec::new(),
            run_times,
        }
    }

    pub(super) fn job_ran(&mut self, kind: usize, took: Duration) {
        let mean = &mut self.run_times[kind];
        *mean = Some(mean.map_or(took, |mean| (mean * 7 + took) / 8));
    }

    /// Adds the job to `claims`, ready for [`submit_pending`](Self::submit_pending). It does nothing,
    /// and is false, while a suspect keeps other jobs from starting.
    pub(super) fn accept(
        &mut self,
        job: Claimed,
        claims: &mut Claims,
        round_trip: Duration,
        now: Instant,
        expires: Instant,
    ) -> bool {
        let Some(presence) = self.common.jobs.0.isolation.enter(job.is_suspect) else {
            return false;
        };
        let lease = job.lease;
        let inbox = Arc::clone(&self.common.inbox);
        let report = move |outcome, ran| {
            inbox.post(Urgency::Routine, |mail| mail.ended.push((lease, outcome, ran)));
        };
        let attempt = Attempt::of_claim(&job);
        let is_announced = self.announces(&job, round_trip);
        let run = Run::new(&self.common, job.kind, attempt, presence, is_announced, report);
        claims.add(&job, Arc::clone(&run), now, expires);
        let task = Task { run, payload: job.payload, priority: job.priority };
        if job.is_suspect {
            self.suspect.hold(task, now);
        } else {
            self.pending.push(task);
        }
        true
    }

    pub(super) fn pending_of(&self, kinds: &[usize]) -> usize {
        self.pending.iter().filter(|task| kinds.contains(&task.run.kind)).count()
    }

    /// Once the pool has refused one job, the rest are handed back with it.
    pub(super) fn submit_pending(&mut self) {
        mem::take(&mut self.pending).into_iter().all(|task| self.submit(task));
    }

    /// Without the announcement, a crash before the next renewal gives the job its attempt back. That
    /// must not happen to a last attempt, nor again and again to a job that causes the crash.
    fn announces(&self, job: &Claimed, round_trip: Duration) -> bool {
        job.attempt >= self.common.handlers[job.kind].kind.max_attempts
            || job.has_crashed
            || self.run_times[job.kind].is_none_or(|time| time > round_trip * ROUND_TRIPS)
    }

    /// Starts the suspect if it may, and says when to call this again.
    pub(super) fn tend_suspect(&mut self, now: Instant) -> Option<Instant> {
        if let Some(mut task) = self.suspect.release(&self.common.jobs.0.isolation, now) {
            let id = task.run.attempt.id().map(i64::from);
            millpond::report!(
                warn,
                id,
                "a job that was in a crash runs alone; no other starts until it ends"
            );
            task.priority = i32::MAX;
            self.submit(task);
        }
        self.suspect.deadline()
    }

    /// False if the pool refuses it.
    fn submit(&self, task: Task) -> bool {
        let handler = &self.common.handlers[task.run.kind];
        match &handler.body {
            Body::Blocking(_) => {
                let mut submitter =
                    self.common.pool.task(handler.kind.name).priority(task.priority);
                if let Some(id) = task.run.attempt.id() {
                    submitter = submitter.id(id);
                }
                submitter.try_reserve().map(|slot| blocking::submit(task, slot)).is_ok()
            }
            #[cfg(feature = "tokio")]
            Body::Async(body) => {
                super::future::spawn(body, task);
                true
            }
        }
    }
}
