//! Keeps an instance's settings in step with the fleet's, and watches it through a rollout.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use super::host::{Host, Trial};
use super::presence::{Presence, Progress};
use crate::fleet::digest::Digest;
use crate::fleet::identity::Identity;
use crate::fleet::revision::{BUDGET_KEY, FleetRevision, Rollout};
use crate::fleet::roster::Outcome;
use crate::membership::{Cache, Proposal};
use crate::{Layer, Verdict};

pub(in crate::fleet) struct Follower {
    host: Host,
    me: Arc<Identity>,
    presence: Arc<Presence>,
    cache: Cache,
    /// It is `None` until the store has answered.
    last: Option<FleetRevision>,
    /// The revision before `last`, as far as this instance saw it.
    earlier: Option<FleetRevision>,
    watch: Option<Watch>,
    progress: Progress,
}

/// This instance's part in the rollout.
struct Watch {
    rollout: Rollout,
    began: Instant,
    /// `None` where it is not a canary.
    trial: Option<Trial>,
    before: Digest,
    outcome: Option<Outcome>,
}

impl Follower {
    pub(super) fn new(host: Host, me: Arc<Identity>, presence: Arc<Presence>) -> Self {
        Self {
            cache: Cache::open(&me.config),
            host,
            me,
            presence,
            last: None,
            earlier: None,
            watch: None,
            progress: Progress::default(),
        }
    }

    /// Takes any new revision. It applies the last one each time, since bounds may have changed or
    /// a pool may have come.
    pub(in crate::fleet) fn step(&mut self, now: Instant) {
        let revision = self.presence.lock().revision.take();
        if let Some(revision) = revision {
            // A database that was restored from a backup goes back, and the instances with it.
            self.earlier = self.last.replace(revision);
        }
        let mut progress = self.progress.clone();
        progress.warnings.clear();
        if let Some(last) = self.last.clone() {
            self.follow(&last, now, &mut progress);
            progress.warnings = self.hidden_edits(&last);
        }
        progress.warnings.extend(self.cache.trouble());
        if progress != self.progress {
            self.log(&progress);
            self.progress = progress.clone();
            self.presence.update(|state| {
                state.progress = progress;
                state.has_news = true;
            });
        }
    }

    fn follow(&mut self, last: &FleetRevision, now: Instant, progress: &mut Progress) {
        // An instance that missed the end of one rollout is judged from what followed it.
        self.watch.take_if(|watch| Some(&watch.rollout) != last.rollout.as_ref());
        let on_trial = self.watch.as_ref().filter(|watch| watch.trial.is_some());
        let proposal = last.proposal(&last.settings);
        let adoption =
            self.host.adopt(&proposal, on_trial.map(|watch| watch.rollout.name.as_str()));
        let Some(adoption) = adoption else { return };
        self.cache.keep(Proposal { settings: adoption.settings, ..proposal });
        if self.watch.is_none() {
            self.watch = last.rollout.as_ref().map(|rollout| self.begin(rollout, last, now));
        }

        // What an earlier revision set and a pool still refuses does not count against this one.
        let is_old = |name: &String| {
            let earlier = self.earlier.as_ref();
            earlier.is_some_and(|earlier| earlier.settings.get(name) == last.settings.get(name))
        };
        let mut is_applied = adoption.refusals.keys().all(is_old);
        let mut refusals: BTreeMap<String, String> = adoption.refusals;
        if let Some(Watch { rollout, trial: Some(Trial::Refused(why)), .. }) = &self.watch {
            refusals.insert(rollout.name.clone(), why.clone());
            is_applied = false;
        }
        self.conclude(now);
        progress.has_followed = true;
        if is_applied {
            progress.applied = last.revision;
        }
        progress.refusal = refusals.into_values().reduce(|all, next| format!("{all}; {next}"));
        progress.outcome = self.watch.as_ref().and_then(|watch| watch.outcome.clone());
    }

    fn begin(&self, rollout: &Rollout, last: &FleetRevision, now: Instant) -> Watch {
        let before = self.host.digest(&rollout.name, rollout.guard());
        let trial = rollout.canaries.contains_key(&self.me.id).then(|| {
            let proposal =
                Proposal { revision: rollout.revision, ..last.proposal(&rollout.settings) };
            self.host.try_out(&proposal, &rollout.name, rollout.guard())
        });
        Watch { rollout: rollout.clone(), began: now, trial, before, outcome: None }
    }

    /// Gives the watch its outcome, once it has one.
    fn conclude(&mut self, now: Instant) {
        let Some(watch) = self.watch.as_mut().filter(|watch| watch.outcome.is_none()) else {
            return;
        };
        let rollout = &watch.rollout;
        let (verdict, findings) = match &watch.trial {
            None if now - watch.began < rollout.guard() => (Verdict::Watching, Vec::new()),
            None => (Verdict::Inconclusive, Vec::new()),
            Some(Trial::Guarded(revision)) => self.host.verdict(&rollout.name, *revision),
            Some(Trial::Partial(revision, why)) => {
                match self.host.verdict(&rollout.name, *revision) {
                    said @ (Verdict::Watching | Verdict::Reverted, _) => said,
                    _ => (Verdict::Superseded, vec![why.clone()]),
                }
            }
            Some(Trial::Void(why)) => (Verdict::Superseded, vec![why.clone()]),
            Some(Trial::Refused(why)) => (Verdict::Reverted, vec![format!("it refused: {why}")]),
        };
        watch.outcome = (verdict != Verdict::Watching).then(|| Outcome {
            revision: rollout.revision,
            verdict,
            findings,
            before: watch.before.clone(),
            after: self.host.digest(&rollout.name, rollout.guard()),
        });
    }

    /// A warning for each value that was edited after the fleet had taken its key over.
    fn hidden_edits(&self, last: &FleetRevision) -> Vec<String> {
        let mut warnings: Vec<String> = Vec::new();
        for (name, section) in &last.settings {
            let mut hidden = self.host.hidden_values(name);
            hidden.retain(|(key, own, _)| {
                section.contains_key(*key) && !last.was_given(name, key, own)
            });
            // One of them alone may not fit with the rest, as `core_threads` with `max_threads`.
            let unset: String = hidden.iter().map(|(key, ..)| format!(" --unset {key}")).collect();
            for (key, own, layer) in hidden {
                let source = if layer == Layer::Code { "code" } else { "config" };
                warnings.push(format!(
                    "{name:?}: {key} = {own} in the {source} is not in force, because the fleet \
                     sets {}; to use it, run `millpond fleet set {name}{unset}`",
                    section[key]
                ));
            }
        }
        for (name, own) in &self.me.config.budgets {
            let is_hidden =
                |set: &&u32| *set != own && !last.was_given(name, BUDGET_KEY, &own.to_string());
            warnings.extend(last.budgets.get(name).filter(is_hidden).map(|set| {
                format!(
                    "{name:?}: the budget of {own} in the config is not in force, because the \
                     fleet sets {set}; to use it, run `millpond fleet budget {name} --unset`"
                )
            }));
        }
        warnings
    }

    fn log(&self, progress: &Progress) {
        if progress.refusal != self.progress.refusal
            && let Some(refusal) = &progress.refusal
        {
            millpond::report!(warn, target: "millpond", refusal, "the fleet's settings are refused");
        }
        for warning in progress.warnings.iter().filter(|it| !self.progress.warnings.contains(it)) {
            millpond::report!(warn, target: "millpond", warning, "the config is not fully followed");
        }
    }
}
