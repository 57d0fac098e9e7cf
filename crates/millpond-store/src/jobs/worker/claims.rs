//! The jobs that a worker holds, from their claim until the store has their outcome.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use super::run::{Run, Stop};
use crate::jobs::exchange::{Claimed, Lease, Outcome, Update};

pub(super) struct Claims {
    /// Queued or running.
    active: HashMap<Lease, Active>,
    /// Active, and waiting for the store to know that they are starting.
    announced: HashSet<Lease>,
    /// Ended, and not yet recorded.
    ended: HashMap<Lease, Update>,
    /// How many of each kind are active.
    counts: Vec<usize>,
    /// The size of the active jobs' payloads, and of the ended ones' outcomes.
    bytes: usize,
    pub(super) lost: usize,
}

struct Active {
    run: Arc<Run>,
    is_suspect: bool,
    bytes: usize,
    claimed: Instant,
    /// Counted from before the request was sent, so it is never later than in the store. It is `None`
    /// from when it has passed until a renewal succeeds after all.
    expires: Option<Instant>,
}

impl Claims {
    pub(super) fn new(kinds: usize) -> Self {
        let (active, announced, ended) = Default::default();
        Self { active, announced, ended, counts: vec![0; kinds], bytes: 0, lost: 0 }
    }

    pub(super) fn add(&mut self, job: &Claimed, run: Arc<Run>, now: Instant, expires: Instant) {
        let bytes = job.payload.len();
        let is_suspect = job.is_suspect;
        self.bytes += bytes;
        self.counts[job.kind] += 1;
        let active = Active { run, is_suspect, bytes, claimed: now, expires: Some(expires) };
        self.active.insert(job.lease, active);
    }

    /// For a claim that never became active.
    pub(super) fn hand_back(&mut self, lease: Lease) {
        let outcome = Some(Arc::new(Outcome::HandedBack));
        self.ended.insert(lease, Update { lease, progress: None, has_started: false, outcome });
    }

    /// Gives the job's kind, or `None` if its lease is known to be lost.
    pub(super) fn announce(&mut self, lease: Lease) -> Option<usize> {
        let kind = self.active.get(&lease)?.run.kind;
        self.announced.insert(lease);
        Some(kind)
    }

    /// Gives the job's kind, or `None` if its lease is known to be lost.
    pub(super) fn end(&mut self, lease: Lease, outcome: Outcome) -> Option<usize> {
        let run = self.remove_active(lease)?;
        self.bytes += outcome.bytes();
        let progress = run.attempt.latest_progress();
        let has_started = !run.is_queued();
        let outcome = Some(Arc::new(outcome));
        self.ended.insert(lease, Update { lease, progress, has_started, outcome });
        Some(run.kind)
    }

    fn remove_active(&mut self, lease: Lease) -> Option<Arc<Run>> {
        let Active { run, bytes, .. } = self.active.remove(&lease)?;
        if !self.announced.is_empty() {
            self.announced.remove(&lease);
        }
        self.bytes -= bytes;
        self.counts[run.kind] -= 1;
        Some(run)
    }

    fn remove_ended(&mut self, lease: Lease) {
        if let Some(outcome) = self.ended.remove(&lease).and_then(|update| update.outcome) {
            self.bytes -= outcome.bytes();
        }
    }

    pub(super) fn active(&self) -> usize {
        self.active.len()
    }

    pub(super) fn active_of(&self, kinds: &[usize]) -> usize {
        kinds.iter().map(|&kind| self.counts[kind]).sum()
    }

    pub(super) fn queued_of(&self, kinds: &[usize]) -> usize {
        self.runs().filter(|run| kinds.contains(&run.kind) && run.is_queued()).count()
    }

    pub(super) fn unrecorded(&self) -> usize {
        self.ended.len()
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn runs(&self) -> impl Iterator<Item = &Arc<Run>> {
        self.active.values().map(|active| &active.run)
    }

    /// Outcomes until they have `bytes`, the announced starts, and all other renewals if `renews`.
    pub(super) fn updates(&self, renews: bool, mut bytes: usize) -> Vec<Update> {
        let mut updates: Vec<Update> = Vec::with_capacity(self.ended.len());
        for update in self.ended.values() {
            if bytes > 0 {
                bytes = bytes.saturating_sub(update.outcome.as_deref().map_or(0, Outcome::bytes));
                updates.push(update.clone());
            } else if renews {
                updates.push(Update { outcome: None, ..update.clone() });
            }
        }
        let renewal = |lease: &Lease| {
            let run = &self.active[lease].run;
            let progress = run.attempt.latest_progress();
            let has_started = !run.is_queued();
            Update { lease: *lease, progress, has_started, outcome: None }
        };
        if renews {
            updates.extend(self.active.keys().map(renewal));
        } else {
            updates.extend(self.announced.iter().map(renewal));
        }
        // Rows that are neighbours in the store are quicker to write together.
        updates.sort_unstable_by_key(|update| update.lease.id);
        updates
    }

    /// The store has applied `updates`, except for `lost`, and renewed leases until `expires`.
    pub(super) fn recorded(&mut self, updates: &[Update], lost: &[Lease], expires: Instant) {
        for &lease in lost {
            self.remove_ended(lease);
            if let Some(run) = self.remove_active(lease) {
                run.stop(Stop::LeaseEnded);
                // To cancel a job that hangs must free the process of it, though its thread stays.
                run.leave();
            }
        }
        if let Some(first) = lost.first() {
            self.lost += lost.len();
            millpond::report!(
                warn,
                jobs = lost.len(),
                first = first.id.0,
                "jobs were cancelled or given to another worker; dropping their attempts"
            );
        }
        for update in updates {
            if update.outcome.is_some() {
                self.remove_ended(update.lease);
            } else if let Some(active) = self.active.get_mut(&update.lease) {
                active.expires = Some(expires);
                if update.has_started {
                    self.announced.remove(&update.lease);
                    active.run.release();
                }
            }
        }
    }

    /// Stops the jobs whose leases ran out unrenewed, and says when the next one will.
    pub(super) fn stop_expired(&mut self, now: Instant) -> Option<Instant> {
        let mut jobs = 0;
        for active in self.active.values_mut() {
            if active.expires.take_if(|expires| *expires <= now).is_some() {
                active.run.stop(Stop::LeaseEnded);
                jobs += 1;
            }
        }
        if jobs > 0 {
            millpond::report!(
                warn,
                jobs,
                "leases ended before they could be renewed; cancelling their tasks"
            );
        }
        self.active.values().filter_map(|active| active.expires).min()
    }

    /// Hands back the latest queued jobs of `kinds` that were claimed `before`, until `keep` are left.
    pub(super) fn shed(&self, kinds: &[usize], keep: usize, before: Instant) {
        let mut excess = self.active_of(kinds).saturating_sub(keep);
        let mut old: Vec<&Active> = self.active.values().collect();
        old.retain(|active| active.claimed <= before && kinds.contains(&active.run.kind));
        old.sort_unstable_by_key(|active| active.claimed);
        while let Some(Active { run, .. }) = old.pop().filter(|_| excess > 0) {
            excess -= usize::from(run.is_queued() && run.withdraw());
        }
    }

    /// Hands back every job that has not started, except a suspect.
    pub(super) fn make_way_for_suspect(&self) {
        for active in self.active.values().filter(|active| !active.is_suspect) {
            active.run.withdraw();
        }
    }
}
