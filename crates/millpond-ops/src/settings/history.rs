//! One pool's or limiter's settings, their revisions, and the guard on the last of them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::layers::Override;
use super::revision::differences;
use super::{Layers, Line, Plan, Revision, SavedHistory, Subject, Trigger, settings_of};
use crate::Error;
use crate::config::Values;
use crate::guard::{GuardReport, Verdict, judge};
use crate::window::{Sample, Window};

/// The revisions kept in memory. The history file has them all.
pub(super) const MAX_RECORDS: usize = 200;

#[derive(Debug)]
pub(crate) struct SettingsHistory {
    pub(super) subject: Subject,
    pub(crate) layers: Layers,
    /// The settings in force.
    pub(crate) values: Values,
    pub(crate) records: VecDeque<Revision>,
    /// The changes that a guard has undone in this process.
    pub(crate) reverts: u64,
    watch: Option<Watch>,
    /// Records that are new, or whose guard has ended, since the registry last asked.
    news: Vec<Line>,
    /// What it was opened with, until it is changed or its news is taken.
    inherited: Option<SavedHistory>,
}

/// The guard on the last record.
#[derive(Debug)]
struct Watch {
    length: Duration,
    before: Window,
    after: Window,
    /// What a revert goes back to.
    overrides: Vec<Override>,
    fleet: Values,
}

impl SettingsHistory {
    /// A history, and the plan for its first settings: the layers, with the past's overrides.
    pub(crate) fn open(
        subject: Subject,
        layers: Layers,
        past: SavedHistory,
        now: SystemTime,
    ) -> Result<(Self, Plan), Error> {
        let overrides = past.overrides(subject.resource());
        let (values, records, inherited) = (layers.resolve(), past.records.clone(), Some(past));
        let (watch, news) = (None, Vec::new());
        let mut history =
            Self { subject, layers, values, records, reverts: 0, watch, news, inherited };
        history.check(&history.draft(history.layers.clone(), Trigger::Start, None), |_| true)?;

        let live = overrides.iter().filter(|over| over.expires.is_none_or(|end| end > now));
        let mut plan = history.fall_back(live.cloned().collect(), Trigger::Start, None);
        history.values =
            history.records.back().map_or(plan.values.clone(), |last| history.values_of(last));
        // The end of an override is recorded even if no value moves, or it could come back.
        history.layers.overrides = overrides;
        plan.differences = differences(&history.values, &plan.values);
        if history.guard().is_some_and(|guard| guard.verdict == Verdict::Watching) {
            let why = "the process restarted before the guard could judge".to_owned();
            history.close_guard(Verdict::Reverted, vec![why]);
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

    /// Whether committing `plan` makes a revision.
    pub(crate) fn is_news(&self, plan: &Plan) -> bool {
        !plan.differences.is_empty()
            || plan.layers.overrides != self.layers.overrides
            || self.records.is_empty()
    }

    /// Remembers a plan that has been applied. A guard compares what follows with `window`.
    pub(crate) fn commit(&mut self, plan: Plan, window: &Window, now: SystemTime) {
        if !self.is_news(&plan) {
            return self.layers = plan.layers;
        }
        let revision = self.revision() + 1;
        self.reverts += u64::from(plan.trigger == Trigger::Guard);
        self.inherited.take_if(|_| plan.trigger != Trigger::Start);
        if self.watch.take().is_some() {
            self.close_guard(Verdict::Superseded, vec![format!("revision {revision} came first")]);
        }
        let Layers { overrides, fleet, .. } = std::mem::replace(&mut self.layers, plan.layers);
        self.values = plan.values;
        self.watch = plan.guard.map(|length| Watch {
            length,
            before: window.last(length),
            after: Window::default(),
            overrides,
            fleet,
        });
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
        });
        self.publish();
    }

    pub(crate) fn observe(&mut self, sample: &Arc<Sample>) {
        let report = self.records.back_mut().and_then(|record| record.guard.as_mut());
        if let (Some(watch), Some(report)) = (&mut self.watch, report) {
            watch.after.push(Arc::clone(sample));
            report.watched_seconds = watch.after.seconds().min(report.seconds);
        }
    }

    /// Ends a guard whose time is up. If it found harm, this is the plan that reverts the change.
    pub(crate) fn plan_verdict(&mut self) -> Option<Plan> {
        let is_over = |watch: &mut Watch| watch.after.seconds() + 0.5 >= watch.length.as_secs_f64();
        let watch = self.watch.take_if(is_over)?;
        let (verdict, findings, evidence) = judge(&watch.before, &watch.after);
        let reason = format!("revision {} did harm: {}", self.revision(), findings.join("; "));
        let report = self.records.back_mut()?.guard.as_mut()?;
        (report.evidence, report.watched_seconds) = (Some(evidence), report.seconds);
        // A harmful change stays on trial while its verdict is noted, so no restart restores it.
        self.watch = (verdict == Verdict::Reverted).then_some(watch);
        self.close_guard(verdict, findings);
        let Watch { overrides, fleet, .. } = self.watch.take()?;
        let mut layers = self.layers.clone();
        (layers.overrides, layers.fleet) = (overrides, fleet);
        Some(self.return_to(layers, Trigger::Guard, Some(reason)))
    }

    /// Ends the guard on a change of the fleet's, which the fleet has decided to keep.
    #[cfg(feature = "fleet")]
    pub(crate) fn end_trial(&mut self) {
        let is_fleets = self.records.back().is_some_and(|last| last.trigger == Trigger::Fleet);
        if self.watch.take_if(|_| is_fleets).is_some() {
            self.close_guard(Verdict::Superseded, vec!["it was promoted first".to_owned()]);
        }
    }

    fn close_guard(&mut self, verdict: Verdict, findings: Vec<String>) {
        if let Some(report) = self.records.back_mut().and_then(|record| record.guard.as_mut()) {
            (report.verdict, report.findings) = (verdict, findings);
            self.publish();
        }
    }

    fn publish(&mut self) {
        let line = self.records.back().map(|record| Line::new(record, self.lasting_overrides()));
        self.news.extend(line);
    }

    /// What a restart would restore. A change that is still on trial is not part of it.
    fn lasting_overrides(&self) -> &[Override] {
        self.watch.as_ref().map_or(&self.layers.overrides, |watch| &watch.overrides)
    }

    /// Whether nothing has happened since it was opened, so that it can be replaced without trace.
    pub(crate) fn is_untouched(&self) -> bool {
        self.inherited.is_some()
    }

    pub(crate) fn take_news(&mut self) -> Vec<Line> {
        self.inherited = None;
        std::mem::take(&mut self.news)
    }

    /// What a pool that takes this one's place goes on from.
    pub(crate) fn saved(&self) -> SavedHistory {
        let own = || SavedHistory::new(self.records.clone(), self.lasting_overrides());
        self.inherited.clone().unwrap_or_else(own)
    }
}
