//! Runs the alert rules after each sample, and hands what they say to the notifiers.

use std::cell::LazyCell;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use millpond::State;

use super::{Entry, Registry};
use crate::alerts::rules::{self, Case, JUDGES, Subject, Tracker, jobs};
use crate::config::{Policy, Tunings};
use crate::lock::Lock;
use crate::window::Tick;
use crate::{Alert, Config, JobQueueStatus, Revision, Rule, Severity};

/// The most events between two samples: a reload that changes every pool, with room to spare.
const MAX_EVENTS: usize = 8192;
const TURNED_OFF: &str = "The rule was turned off.";

type Trackers = [Tracker; JUDGES.len()];

#[derive(Default)]
pub(super) struct Alerting {
    /// Only the sampler takes this lock.
    watch: Lock<Watch>,
    firing: Lock<Arc<[Alert]>>,
    events: Lock<Vec<Alert>>,
    /// A copy of `[defaults.alerts]`, because a change may hold the desk for long.
    defaults: Lock<Tunings>,
    /// The same of `[jobs.NAME.alerts]`.
    queues: Lock<BTreeMap<String, Tunings>>,
}

#[derive(Default)]
struct Watch {
    entries: BTreeMap<String, Trackers>,
    queues: BTreeMap<String, [Tracker; jobs::RULES.len()]>,
    source: Tracker,
}

impl Alerting {
    pub(super) fn follow(&self, config: &Config) {
        self.defaults.lock().clone_from(&config.alerts);
        self.queues.lock().clone_from(&config.jobs);
    }

    /// The job queues that the config names.
    pub(super) fn tuned_queues(&self) -> impl Iterator<Item = String> {
        self.queues.lock().clone().into_keys()
    }

    fn judge_queue(
        &self,
        queue: &JobQueueStatus,
        rule: Rule,
        tracker: &mut Tracker,
        tick: &Tick,
    ) -> Option<Alert> {
        let shared = Policy::shared(rule, &self.defaults.lock());
        let policy =
            shared.tuned(self.queues.lock().get(&queue.name).and_then(|own| own.get(&rule)));
        if !policy.enabled {
            return tracker.stand_down(TURNED_OFF, tick);
        }
        let (account, diagnose) = (&|| jobs::account(rule, queue, policy), &|| None);
        let name = Some(queue.name.as_str());
        let subject = Subject { rule, name, critical: false, policy, account, diagnose };
        tracker.step(jobs::level(rule, queue, policy), &subject, tick)
    }

    /// Keeps a revision, if it is news, for the next second's messages.
    pub(super) fn note(&self, entry: &Entry, record: &Revision) {
        let Some(mut event) = rules::event(record) else { return };
        let history = entry.history.lock();
        if event.rule == Rule::Revert && history.layers.section.critical {
            event.severity = Severity::Critical;
        }
        let mut events = self.events.lock();
        if history.layers.policy(event.rule).enabled && events.len() < MAX_EVENTS {
            events.push(event);
        }
    }
}

impl Registry {
    /// The alerts that are firing, worst first and then oldest first. `docs/alerts.md` has the rules.
    ///
    /// Each has the figures and the diagnosis of when it fired, or of its last reminder.
    ///
    /// ```
    /// # let registry = millpond_ops::Registry::builder().build()?;
    /// for alert in registry.alerts() {
    ///     println!("{} {}: {}", alert.severity, alert.rule, alert.summary);
    /// }
    /// # Ok::<(), millpond::BoxError>(())
    /// ```
    pub fn alerts(&self) -> Vec<Alert> {
        let firing = Arc::clone(&self.0.alerting.firing.lock());
        firing.to_vec()
    }

    pub(super) fn raise_alerts(&self, tick: &Tick) {
        let (alerting, entries) = (&self.0.alerting, self.entries());
        let find = |name: &str| entries.binary_search_by(|e| e.subject.name().cmp(name)).ok();
        let mut news = std::mem::take(&mut *alerting.events.lock());
        for event in &mut news {
            event.diagnosis = event.name.as_deref().and_then(find).map(|i| entries[i].diagnose());
        }

        let mut watch = alerting.watch.lock();
        watch.entries.retain(|name, trackers| {
            let known = find(name).is_some();
            if !known {
                let end = |tracker: &mut Tracker| tracker.stand_down("It was removed.", tick);
                news.extend(trackers.iter_mut().filter_map(end));
            }
            known
        });
        for entry in &entries {
            let trackers = watch.entries.entry(entry.subject.name().to_owned()).or_default();
            entry.judge(trackers, tick, &mut news);
        }
        for queue in self.0.queues.statuses() {
            let trackers = watch.queues.entry(queue.name.clone()).or_default();
            for (rule, tracker) in jobs::RULES.into_iter().zip(trackers) {
                news.extend(alerting.judge_queue(&queue, rule, tracker, tick));
            }
        }
        news.extend(self.judge_source(&mut watch.source, tick));

        let queues = watch.queues.values().flatten();
        let trackers = watch.entries.values().flatten().chain(queues).chain([&watch.source]);
        let mut firing: Vec<_> = trackers.filter_map(Tracker::firing).cloned().collect();
        firing.sort_by_key(|alert| (Reverse(alert.severity), alert.since));
        let firing = Arc::<[Alert]>::from(firing);
        *alerting.firing.lock() = Arc::clone(&firing);
        self.0.notifiers.send(news, &firing);
    }

    fn judge_source(&self, tracker: &mut Tracker, tick: &Tick) -> Option<Alert> {
        let source = self.0.health.lock().source.clone()?;
        let rule = Rule::ConfigSource;
        let policy = Policy::shared(rule, &self.0.alerting.defaults.lock());
        if !policy.enabled {
            return tracker.stand_down(TURNED_OFF, tick);
        }
        let (account, diagnose) = (&|| rules::source_account(&source, policy), &|| None);
        let subject = Subject { rule, name: None, critical: false, policy, account, diagnose };
        tracker.step(rules::source_level(&source), &subject, tick)
    }
}

impl Entry {
    fn judge(&self, trackers: &mut Trackers, tick: &Tick, news: &mut Vec<Alert>) {
        let (policies, critical) = {
            let layers = &self.history.lock().layers;
            (JUDGES.map(|judge| layers.policy(judge.rule)), layers.section.critical)
        };
        let pool = self.subject.pool();
        let shut_down = pool.is_some_and(|pool| pool.state() != State::Running);
        let window = self.series.lock().window.last(rules::RECENT);
        let Some(last) = window.samples().next_back() else { return };
        let running = rules::since_pause(&window);
        let whole = || self.series.lock().window.clone();
        let whole = LazyCell::new(whole);
        let diagnosis = LazyCell::new(|| self.diagnose());

        for ((judge, tracker), policy) in JUDGES.iter().zip(trackers).zip(policies) {
            let rule = judge.rule;
            // To pause a pool is not to ask that it lose critical tasks.
            let despite_pause = critical && rule == Rule::Rejections;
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
            let case = Case { window, recent, last, critical, policy, course };
            let (account, diagnose) = (&|| judge.account(&case), &|| Some((*diagnosis).clone()));
            let name = Some(self.subject.name());
            let subject = Subject { rule, name, critical, policy, account, diagnose };
            news.extend(tracker.step(judge.level(&case), &subject, tick));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::time::Duration;

    use millpond::ManualClock;

    use crate::{Alert, AlertState, Registry};

    /// A pool that the program has asked for is never removed, so this goes behind its back.
    #[test]
    fn a_removed_pools_alerts_resolve() {
        let file = tempfile::NamedTempFile::with_suffix(".toml").unwrap();
        std::fs::write(&file, "[pools.mail]\ncritical = true\nqueue_capacity = 0").unwrap();
        let builder = Registry::builder().file(&file).clock(&ManualClock::default());
        let (registry, (outbox, inbox)) = (builder.build().unwrap(), mpsc::channel());
        registry.add_notifier("test", move |alert: &Alert| Ok(outbox.send(alert.state)?)).unwrap();
        let pool = registry.entry("mail").unwrap().subject.pool().unwrap().clone();
        pool.pause();
        assert!(pool.execute(|| ()).is_err());

        std::fs::write(&file, "[pools.render]").unwrap();
        (0..2).for_each(|_| registry.tick());
        assert!(registry.flush_alerts(Duration::from_secs(60)));
        assert!(inbox.try_iter().eq([AlertState::Firing, AlertState::Resolved]));
        assert_eq!(registry.alerts(), []);
    }
}
