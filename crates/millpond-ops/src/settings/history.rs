//! One pool's or limiter's settings, their revisions, and the guards on them.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::time::SystemTime;

use millpond::{Pool, State};

use super::layers::Override;
use super::revision::differences;
use super::saved::MAX_RECORDS;
use super::trial::Trial;
use super::{
    Difference, Layers, Line, Plan, Revision, SavedHistory, Subject, Trigger, settings_of,
};
use crate::Error;
use crate::config::{self, Values};
use crate::guard::{GuardReport, Verdict};
use crate::window::{Sample, Window};

#[derive(Debug)]
pub(crate) struct SettingsHistory {
    pub(super) subject: Subject,
    pub(crate) layers: Layers,
    /// The settings in force.
    pub(crate) values: Values,
    pub(crate) records: VecDeque<Revision>,
    /// The changes that a guard has undone in this process.
    pub(crate) reverts: u64,
    /// Oldest first.
    trials: Vec<Trial>,
    /// Records that are new, or whose guard has ended, since the registry last asked.
    news: Vec<Line>,
    /// What it was opened with, until it is changed or its news is taken.
    inherited: Option<SavedHistory>,
}

impl SettingsHistory {
    /// A history, and the plan for its first settings: the layers, with the saved overrides.
    pub(crate) fn open(
        subject: Subject,
        layers: Layers,
        mut saved: SavedHistory,
        now: SystemTime,
    ) -> Result<(Self, Plan), Error> {
        // A release that lacked a setting behaved as its built-in value does.
        let built_in = settings_of(&config::complete(subject.resource(), &Values::new()));
        for record in &mut saved.records {
            record.settings =
                built_in.clone().into_iter().chain(mem::take(&mut record.settings)).collect();
        }
        let overrides = saved.overrides(subject.resource());
        let is_resumed = saved.was_paused() && !subject.read().gauges.paused;
        let mut history = Self {
            subject,
            values: layers.resolve(),
            layers,
            records: saved.records.clone(),
            reverts: 0,
            trials: Vec::new(),
            news: Vec::new(),
            inherited: Some(saved),
        };
        history.check(&history.draft(history.layers.clone(), Trigger::Start, None), |_| true)?;

        let may_return = |over: &&Override| !over.is_from_code && !over.has_expired(now);
        let returning = overrides.iter().filter(may_return).cloned().collect();
        let mut plan = history.fall_back(returning, Trigger::Start, None);
        plan.reason = plan.reason.take().or_else(|| fates(&overrides, &plan.layers, now));
        let last = history.records.back();
        history.values = last.map_or(plan.values.clone(), |last| history.values_of(&last.settings));
        // The end of an override is recorded even if no value moves, or it could come back.
        history.layers.overrides = overrides;
        plan.differences = differences(&history.values, &plan.values);
        if is_resumed {
            plan.differences.push(Difference {
                key: "paused".into(),
                old: true.into(),
                new: false.into(),
            });
        }
        let is_watched = |record: &&Revision| {
            record.guard.as_ref().is_some_and(|guard| guard.verdict == Verdict::Watching)
        };
        for revision in
            Vec::from_iter(history.records.iter().filter(is_watched).map(|it| it.revision))
        {
            let why = "the process restarted before the guard could judge".to_owned();
            history.close_guard(revision, Verdict::Reverted, vec![why]);
        }
        Ok((history, plan))
    }

    pub(crate) fn revision(&self) -> u64 {
        self.records.back().map_or(0, |record| record.revision)
    }

    /// The guard of the revision in force.
    pub(crate) fn guard(&self) -> Option<&GuardReport> {
        self.records.back()?.guard.as_ref()
    }

    /// Whether any guard is still watching.
    pub(crate) fn is_on_trial(&self) -> bool {
        !self.trials.is_empty()
    }

    /// Whether committing `plan` makes a revision.
    pub(crate) fn is_news(&self, plan: &Plan) -> bool {
        let Some(last) = self.records.back() else { return true };
        // What a start has restored is recorded once, however often the process restarts.
        let has_restored =
            plan.trigger == Trigger::Start && plan.reason.is_some() && plan.reason != last.reason;
        !plan.differences.is_empty()
            || plan.layers.overrides != self.layers.overrides
            || has_restored
    }

    /// Remembers a plan that has been applied. A guard compares what follows with `window`.
    pub(crate) fn commit(&mut self, plan: Plan, window: &Window, now: SystemTime) {
        if !self.is_news(&plan) {
            self.layers = plan.layers;
            return;
        }
        let revision = self.revision() + 1;
        self.reverts += u64::from(plan.trigger == Trigger::Guard);
        self.inherited.take_if(|_| plan.trigger != Trigger::Start);
        let replaced = self.layers.replaced_in(&plan.layers);
        for ended in Vec::from_iter(self.trials.extract_if(.., |it| it.overtake(replaced.keys()))) {
            let why = format!("revision {revision} came first, and set the same keys");
            self.close_guard(ended.revision, Verdict::Superseded, vec![why]);
        }
        self.layers = plan.layers;
        self.values = plan.values;
        if let Some(length) = plan.guard {
            self.trials.iter_mut().for_each(|earlier| earlier.meet_rival(revision));
            self.trials.push(Trial::new(revision, length, window, replaced));
        }
        if self.records.len() == MAX_RECORDS {
            self.records.pop_front();
        }
        self.records.push_back(Revision {
            name: self.subject.name().to_owned(),
            revision,
            time: now,
            trigger: plan.trigger,
            author: plan.author,
            reason: plan.reason,
            differences: plan.differences,
            settings: settings_of(&self.values),
            expires: plan.expires,
            guard: plan.guard.map(GuardReport::watching),
            redoes: plan.redoes,
            expiries: Some(self.layers.coming_expiries()),
        });
        self.publish(revision);
    }

    /// A pool that is shut down refuses every task, which says nothing of a change. Its guards go on
    /// waiting, so that a restart reverts what they could not judge.
    pub(crate) fn observe(&mut self, sample: &Arc<Sample>) {
        let is_shut_down = |pool: &Pool| pool.state() != State::Running;
        if self.is_on_trial() && self.subject.pool().is_some_and(is_shut_down) {
            return;
        }
        for trial in &mut self.trials {
            trial.observe(sample);
            if let Some(report) = report_of(&mut self.records, trial.revision) {
                report.watched_seconds = trial.watched_seconds();
            }
        }
    }

    /// Ends the guards whose time is up. If one found harm, this is the plan that reverts its cause.
    pub(crate) fn plan_verdict(&mut self) -> Option<Plan> {
        while let Some(due) = self.trials.iter().position(Trial::is_over) {
            let (mut verdict, mut findings, evidence) = self.trials[due].judge();
            if verdict == Verdict::Reverted {
                let Some(rival) = self.trials[due].excuse() else {
                    // What is wrong now may be the doing of an earlier change, which is judged first.
                    let is_harmful = |trial: &Trial| {
                        trial.excuse().is_none() && trial.judge().0 == Verdict::Reverted
                    };
                    let culprit = self.trials[..due].iter().position(is_harmful).unwrap_or(due);
                    return Some(self.plan_revert(culprit));
                };
                verdict = Verdict::Inconclusive;
                findings
                    .push(format!("but that began with revision {rival}, which has its own guard"));
            }
            let revision = self.trials.remove(due).revision;
            if let Some(report) = report_of(&mut self.records, revision) {
                report.evidence = Some(evidence);
                report.watched_seconds = report.seconds;
            }
            self.close_guard(revision, verdict, findings);
        }
        None
    }

    fn plan_revert(&mut self, index: usize) -> Plan {
        let (verdict, findings, evidence) = self.trials[index].judge();
        let revision = self.trials[index].revision;
        let reason = Some(format!("revision {revision} did harm: {}", findings.join("; ")));
        if let Some(report) = report_of(&mut self.records, revision) {
            report.evidence = Some(evidence);
            report.watched_seconds = report.seconds;
        }
        // It stays on trial while its verdict is noted, so that no restart restores it.
        self.close_guard(revision, verdict, findings);
        let trial = self.trials.remove(index);
        self.trials.iter_mut().for_each(|other| other.start_over_without(&trial));

        let mut layers = self.layers.clone();
        trial.undo(&mut layers);
        if self.subject.check(&layers.resolve()).is_err() {
            trial.undo_all(&mut layers);
        }
        self.return_to(layers, Trigger::Guard, reason)
    }

    /// Ends the guards on changes of the fleet's, which the fleet has decided to keep.
    #[cfg(feature = "fleet")]
    pub(crate) fn end_fleet_trials(&mut self) {
        let is_fleets = |trial: &mut Trial| {
            self.records
                .iter()
                .any(|it| it.revision == trial.revision && it.trigger == Trigger::Fleet)
        };
        for ended in Vec::from_iter(self.trials.extract_if(.., is_fleets)) {
            let why = "it was promoted first".to_owned();
            self.close_guard(ended.revision, Verdict::Superseded, vec![why]);
        }
    }

    fn close_guard(&mut self, revision: u64, verdict: Verdict, findings: Vec<String>) {
        if let Some(report) = report_of(&mut self.records, revision) {
            report.verdict = verdict;
            report.findings = findings;
        }
        self.publish(revision);
    }

    /// A record that has aged out is replaced by the last, since the overrides must still be saved.
    fn publish(&mut self, revision: u64) {
        let record = self.records.iter().rfind(|record| record.revision == revision);
        let line = record.or(self.records.back()).map(|it| Line::new(it, &self.lasting_layers()));
        self.news.extend(line);
    }

    /// What a restart would restore. A change that is still on trial is not part of it.
    fn lasting_layers(&self) -> Layers {
        let mut layers = self.layers.clone();
        self.trials.iter().rev().for_each(|trial| trial.undo(&mut layers));
        layers
    }

    /// Whether nothing has happened since it was opened, so that it can be replaced without trace.
    pub(crate) fn is_untouched(&self) -> bool {
        self.inherited.is_some()
    }

    pub(crate) fn take_news(&mut self) -> Vec<Line> {
        self.inherited = None;
        mem::take(&mut self.news)
    }

    /// What a pool that takes this one's place goes on from.
    pub(crate) fn saved(&self) -> SavedHistory {
        let own = || SavedHistory::new(self.records.clone(), &self.lasting_layers());
        self.inherited.clone().unwrap_or_else(own)
    }
}

fn report_of(records: &mut VecDeque<Revision>, revision: u64) -> Option<&mut GuardReport> {
    records.iter_mut().rfind(|record| record.revision == revision)?.guard.as_mut()
}

/// What became of each saved override at a start.
fn fates(saved: &[Override], layers: &Layers, now: SystemTime) -> Option<String> {
    let fate = |over: &Override| {
        let fate = match () {
            () if layers.overrides.contains(over) => "was restored",
            () if over.is_from_code => "ended, as code had set it",
            () if over.has_expired(now) => "has expired",
            () => "ended, as the config changed",
        };
        format!("{} = {} {fate}", over.key.name(), over.value.shown())
    };
    let fates: Vec<String> = saved.iter().map(fate).collect();
    (!fates.is_empty()).then(|| format!("of the earlier overrides, {}", fates.join("; ")))
}
