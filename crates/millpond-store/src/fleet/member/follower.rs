//! Keeps an instance's settings in step with the fleet's, and watches it through a rollout.

use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fs, io};

use millpond_ops::Verdict;
use millpond_ops::fleet::{Digest, Proposal, Seat, Trial};
use serde::{Deserialize, Serialize};

use super::Identity;
use crate::Error;
use crate::fleet::roster::{Outcome, Report};
use crate::fleet::{FleetRevision, Rollout};

const CACHE_FORMAT: u32 = 1;

pub(super) struct Follower {
    seat: Seat,
    me: Arc<Identity>,
    /// The last that was read, which is `None` until the database has answered.
    last: Option<FleetRevision>,
    applied: u64,
    refusal: Option<String>,
    watch: Option<Watch>,
    cached: Proposal,
    cache_trouble: Option<String>,
}

/// This instance's part in the rollout.
struct Watch {
    rollout: Rollout,
    began: Instant,
    /// `None` where it is not a canary.
    trial: Option<Result<Trial, String>>,
    before: Digest,
    outcome: Option<Outcome>,
}

/// It never holds a rollout's settings, so a canary that they kill does not come back with them.
#[derive(Serialize, Deserialize)]
struct Cache {
    format: u32,
    fleet: String,
    #[serde(flatten)]
    proposal: Proposal,
}

impl Follower {
    /// Applies the last good settings.
    pub(super) fn new(seat: Seat, me: Arc<Identity>) -> Self {
        let (last, refusal, watch, cache_trouble) = (None, None, None, None);
        let cached = Proposal::default();
        let mut follower =
            Self { seat, me, last, applied: 0, refusal, watch, cached, cache_trouble };
        match follower.read_cache() {
            Ok(proposal) => {
                follower.cached = proposal.clone();
                follower.adopt(proposal);
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => follower.note_cache("read", &error),
        }
        follower
    }

    fn read_cache(&self) -> io::Result<Proposal> {
        match serde_json::from_slice(&fs::read(&self.me.member.cache)?)? {
            Cache { format: CACHE_FORMAT, fleet, proposal } if fleet == self.me.member.fleet => {
                Ok(proposal)
            }
            Cache { format, fleet, .. } => {
                Err(io::Error::other(format!("it is of the fleet {fleet:?}, in format {format}")))
            }
        }
    }

    fn note_cache(&mut self, done: &str, error: &io::Error) {
        let path = self.me.member.cache.display();
        let trouble = format!("the fleet's cache {path} was not {done}: {error}");
        if self.cache_trouble.as_ref() != Some(&trouble) {
            millpond::report!(warn, trouble, "the fleet's settings may not outlast a restart");
        }
        self.cache_trouble = Some(trouble);
    }

    /// The last revision, if it has a rollout.
    pub(super) fn rolling_out(&self) -> Option<&FleetRevision> {
        self.last.as_ref().filter(|last| last.rollout.is_some())
    }

    /// It is true if there is news for the fleet.
    pub(super) fn follow(&mut self, last: FleetRevision) -> bool {
        // A database that was restored from a backup goes back, and the instances with it.
        let is_new = self.last.as_ref() != Some(&last);
        if is_new {
            if self.watch.as_ref().map(|watch| &watch.rollout) != last.rollout.as_ref() {
                // An instance that missed the end of one rollout is judged from what followed it.
                self.watch = None;
                self.adopt(last.proposal(&last.settings));
                self.watch = last.rollout.as_ref().map(|rollout| self.begin(rollout, &last));
            }
            self.last = Some(last);
            self.converge();
        }
        self.conclude() || is_new
    }

    /// Applies the last revision again: bounds may have changed since, or a pool may have come.
    fn converge(&mut self) {
        let Some(last) = &self.last else { return };
        match self.watch.as_ref().and_then(|watch| watch.trial.as_ref()) {
            None => self.adopt(last.proposal(&last.settings)),
            Some(Ok(_)) => (self.applied, self.refusal) = (last.revision, None),
            Some(Err(refusal)) => self.refusal = Some(refusal.clone()),
        }
    }

    fn adopt(&mut self, proposal: Proposal) {
        if let Err(error) = self.seat.adopt(&proposal) {
            let refusal = error.to_string();
            if self.refusal.as_ref() != Some(&refusal) {
                millpond::report!(
                    warn,
                    revision = proposal.revision,
                    refusal,
                    "the fleet's settings are refused"
                );
            }
            self.refusal = Some(refusal);
            return;
        }
        (self.applied, self.refusal) = (proposal.revision, None);
        if proposal.settings != self.cached.settings || self.cache_trouble.is_some() {
            let cache =
                Cache { format: CACHE_FORMAT, fleet: self.me.member.fleet.clone(), proposal };
            let text = serde_json::to_string_pretty(&cache).map_err(io::Error::from);
            match text.and_then(|text| self.me.member.write_cache(&text)) {
                Ok(()) => (self.cached, self.cache_trouble) = (cache.proposal, None),
                Err(error) => self.note_cache("written", &error),
            }
        }
    }

    fn begin(&self, rollout: &Rollout, last: &FleetRevision) -> Watch {
        let before = self.seat.digest(&rollout.name, guard(rollout));
        let trial = rollout.canaries.contains_key(&self.me.id).then(|| {
            let proposal =
                Proposal { revision: rollout.revision, ..last.proposal(&rollout.settings) };
            self.seat.try_out(&proposal, &rollout.name, guard(rollout)).map_err(|e| e.to_string())
        });
        Watch { rollout: rollout.clone(), began: Instant::now(), trial, before, outcome: None }
    }

    /// It is true when the watch has just ended.
    fn conclude(&mut self) -> bool {
        let Some(watch) = self.watch.as_mut().filter(|watch| watch.outcome.is_none()) else {
            return false;
        };
        let (rollout, length) = (&watch.rollout, guard(&watch.rollout));
        let (verdict, findings) = match &watch.trial {
            None if watch.began.elapsed() < length => (Verdict::Watching, Vec::new()),
            None => (Verdict::Inconclusive, Vec::new()),
            Some(Ok(Trial::Guarded(revision))) => self.seat.verdict(&rollout.name, *revision),
            Some(Ok(Trial::Partial(revision, why))) => {
                match self.seat.verdict(&rollout.name, *revision) {
                    said @ (Verdict::Watching | Verdict::Reverted, _) => said,
                    _ => (Verdict::Superseded, vec![why.clone()]),
                }
            }
            Some(Ok(Trial::Void(why))) => (Verdict::Superseded, vec![why.clone()]),
            Some(Err(why)) => (Verdict::Reverted, vec![format!("it refused: {why}")]),
        };
        watch.outcome = (verdict != Verdict::Watching).then(|| Outcome {
            revision: rollout.revision,
            verdict,
            findings,
            before: watch.before.clone(),
            after: self.seat.digest(&rollout.name, length),
        });
        watch.outcome.is_some()
    }

    pub(super) fn report(&mut self) -> (Report, Option<Outcome>) {
        self.converge();
        let report = Report {
            name: self.me.member.instance.clone(),
            labels: self.me.member.labels.clone(),
            revision: self.applied,
            refusal: self.refusal.clone(),
            pools: self.seat.report(),
        };
        (report, self.watch.as_ref().and_then(|watch| watch.outcome.clone()))
    }

    /// Puts what is wrong into the registry's health.
    pub(super) fn warn(&self, outage: Option<&Error>) {
        let outage =
            outage.map(|error| format!("this instance is cut off from its fleet: {error}"));
        let refusal =
            self.refusal.as_ref().map(|why| format!("the fleet's settings are refused: {why}"));
        self.seat
            .warn([outage, refusal, self.cache_trouble.clone()].into_iter().flatten().collect());
    }
}

fn guard(rollout: &Rollout) -> Duration {
    Duration::try_from_secs_f64(rollout.guard_seconds).unwrap_or_default()
}
