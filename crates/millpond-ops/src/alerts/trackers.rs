//! Where every rule stands, for every pool, limiter and job queue and for the registry itself.

use std::cell::LazyCell;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use millpond::State;

use super::rules::{self, Case, JUDGES, Subject, Tracker, executor, jobs, registry};
use crate::catalog::{Entry, diagnose};
use crate::config::{Policy, Tunings};
use crate::model::FleetHealth;
use crate::window::Tick;
use crate::window::progress::DRAIN_SAMPLES;
use crate::{Alert, ExecutorStatus, JobQueueStatus, Rule, SourceHealth};

const TURNED_OFF: &str = "The rule was turned off.";

type EntryTrackers = [Tracker; JUDGES.len()];

/// What the config says of the rules that belong to no pool or limiter.
#[derive(Default)]
pub(super) struct SharedTunings {
    /// `[defaults.alerts]`.
    pub(super) defaults: Tunings,
    /// `[jobs.NAME.alerts]`.
    pub(super) queues: BTreeMap<String, Tunings>,
}

/// All that the rules judge in one second.
pub(crate) struct Observed<'a> {
    pub(crate) tick: &'a Tick,
    /// In order of name.
    pub(crate) entries: &'a [Arc<Entry>],
    pub(crate) queues: &'a [JobQueueStatus],
    pub(crate) executors: &'a [ExecutorStatus],
    pub(crate) source: Option<&'a SourceHealth>,
    pub(crate) fleet: Option<&'a FleetHealth>,
    /// Whether callers depend on the fleet for permits.
    pub(crate) has_budgets: bool,
    /// Until when a diagnosis may wait for stacks.
    pub(crate) patience: Instant,
}

impl Observed<'_> {
    pub(super) fn entry(&self, name: &str) -> Option<&Entry> {
        let index = self.entries.binary_search_by(|entry| entry.subject.name().cmp(name)).ok()?;
        Some(&self.entries[index])
    }
}

#[derive(Default)]
pub(super) struct Trackers {
    entries: BTreeMap<String, EntryTrackers>,
    queues: BTreeMap<String, [Tracker; jobs::RULES.len()]>,
    executors: BTreeMap<String, Tracker>,
    registry: [Tracker; registry::RULES.len()],
}

impl Trackers {
    /// Takes in one second, and adds the messages that are due to `news`.
    pub(super) fn step(
        &mut self,
        seen: &Observed<'_>,
        tunings: &SharedTunings,
        news: &mut Vec<Alert>,
    ) {
        let tick = seen.tick;
        self.entries.retain(|name, trackers| {
            let is_known = seen.entry(name).is_some();
            if !is_known {
                let end = |tracker: &mut Tracker| tracker.stand_down("It was removed.", tick);
                news.extend(trackers.iter_mut().filter_map(end));
            }
            is_known
        });
        for entry in seen.entries {
            let trackers = self.entries.entry(entry.subject.name().to_owned()).or_default();
            judge_entry(entry, trackers, seen, news);
        }
        for queue in seen.queues {
            let trackers = self.queues.entry(queue.name.clone()).or_default();
            for (rule, tracker) in jobs::RULES.into_iter().zip(trackers) {
                news.extend(judge_queue(queue, rule, tunings, tracker, tick));
            }
        }
        for status in seen.executors {
            let tracker = self.executors.entry(status.name.clone()).or_default();
            news.extend(judge_executor(status, tunings, tracker, tick));
        }
        for (rule, tracker) in registry::RULES.into_iter().zip(&mut self.registry) {
            news.extend(judge_registry(seen, rule, tunings, tracker));
        }
    }

    /// Worst first, and then oldest first.
    pub(super) fn firing(&self) -> Vec<Alert> {
        let queues = self.queues.values().flatten();
        let others = self.executors.values().chain(&self.registry);
        let trackers = self.entries.values().flatten().chain(queues).chain(others);
        let mut firing: Vec<Alert> = trackers.filter_map(Tracker::firing).cloned().collect();
        firing.sort_by_key(|alert| (Reverse(alert.severity), alert.since));
        firing
    }
}

fn judge_entry(
    entry: &Entry,
    trackers: &mut EntryTrackers,
    seen: &Observed<'_>,
    news: &mut Vec<Alert>,
) {
    let tick = seen.tick;
    let (policies, critical) = {
        let layers = &entry.history.lock().layers;
        (JUDGES.map(|judge| layers.policy(judge.rule)), layers.section.critical)
    };
    let pool = entry.subject.pool();
    let shut_down = pool.is_some_and(|pool| pool.state() != State::Running);
    let window = entry.series.lock().last(rules::RECENT);
    let Some(last) = window.samples().next_back() else { return };
    let running = rules::since_pause(&window);
    let whole = || entry.series.lock().whole();
    let whole = LazyCell::new(whole);
    let drain_span = Duration::from_secs(DRAIN_SAMPLES as u64);
    let is_draining = LazyCell::new(|| rules::is_draining(&entry.series.lock().last(drain_span)));
    let diagnosis = LazyCell::new(|| diagnose(entry, seen.patience));

    for ((judge, tracker), policy) in JUDGES.iter().zip(trackers).zip(policies) {
        let rule = judge.rule;
        // To pause a pool is not to ask that it lose critical tasks.
        let despite_pause = rule == Rule::Paused || critical && rule == Rule::Rejections;
        let excuse = match () {
            () if !policy.enabled => Some(TURNED_OFF),
            () if shut_down => Some("The pool was shut down."),
            () if last.gauges.paused && !despite_pause => Some("The pool was paused."),
            () => None,
        };
        if let Some(why) = excuse {
            news.extend(tracker.stand_down(why, tick));
            continue;
        }
        let recent = if despite_pause { &window } else { &running };
        let (window, course) = (&|| &*whole, tracker.course());
        let case =
            Case { window, is_draining: &|| *is_draining, recent, last, critical, policy, course };
        let (account, diagnose) = (&|| judge.account(&case), &|| Some((*diagnosis).clone()));
        let name = Some(entry.subject.name());
        let subject = Subject { rule, name, critical, policy, account, diagnose, eases: true };
        news.extend(tracker.step(judge.level(&case), &subject, tick));
    }
}

fn judge_queue(
    queue: &JobQueueStatus,
    rule: Rule,
    tunings: &SharedTunings,
    tracker: &mut Tracker,
    tick: &Tick,
) -> Option<Alert> {
    let own = tunings.queues.get(&queue.name).and_then(|own| own.get(&rule));
    let policy = Policy::shared(rule, &tunings.defaults).tuned(own);
    if !policy.enabled {
        return tracker.stand_down(TURNED_OFF, tick);
    }
    let (account, diagnose) = (&|| jobs::account(rule, queue, policy), &|| None);
    let name = Some(queue.name.as_str());
    let subject = Subject { rule, name, critical: false, policy, account, diagnose, eases: false };
    tracker.step(jobs::level(rule, queue, policy), &subject, tick)
}

fn judge_executor(
    status: &ExecutorStatus,
    tunings: &SharedTunings,
    tracker: &mut Tracker,
    tick: &Tick,
) -> Option<Alert> {
    let policy = Policy::shared(Rule::ExecutorBlocked, &tunings.defaults);
    if !policy.enabled {
        return tracker.stand_down(TURNED_OFF, tick);
    }
    let subject = Subject {
        rule: Rule::ExecutorBlocked,
        name: Some(&status.name),
        critical: false,
        policy,
        account: &|| executor::account(status, policy),
        diagnose: &|| None,
        eases: false,
    };
    tracker.step(executor::level(status, policy), &subject, tick)
}

fn judge_registry(
    seen: &Observed<'_>,
    rule: Rule,
    tunings: &SharedTunings,
    tracker: &mut Tracker,
) -> Option<Alert> {
    let (level, summary) = registry::judge(rule, seen.source, seen.fleet)?;
    let policy = Policy::shared(rule, &tunings.defaults);
    if !policy.enabled {
        return tracker.stand_down(TURNED_OFF, seen.tick);
    } else if rule != Rule::ConfigSource && seen.fleet.is_some_and(|fleet| fleet.is_leaving) {
        return tracker.stand_down("The instance is leaving its fleet.", seen.tick);
    }
    let account = &|| (summary.clone(), vec![("hold_seconds", policy.hold.as_secs_f64())]);
    let critical = seen.has_budgets && rule != Rule::ConfigSource;
    let subject =
        Subject { rule, name: None, critical, policy, account, diagnose: &|| None, eases: false };
    tracker.step(level, &subject, seen.tick)
}
