//! Gathers what an incident's file holds, from the pools and limiters as they are now.

use std::collections::BTreeMap;
use std::process;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use millpond::{ShutdownReport, TaskInfo, Unstarted};

use super::episode::{Episode, Now};
use super::folder::FORMAT;
use crate::catalog::{Catalog, Entry, diagnose};
use crate::clock::SECOND;
use crate::{
    Cause, Diagnosis, ExecutorStatus, Incident, IncidentMoment, IncidentState, IncidentSubject,
    IncidentSummary, LeftBehind, LimitMove, Overview, Revision, RunningTask, Severity, Summary,
    TaskList, Trigger, Window,
};

const MAX_SUBJECTS: usize = 8;
const MAX_TASKS: usize = 100;
const MAX_CHANGES: usize = 100;
/// How far back before the first alert the samples go, and how many steps follow them.
const POINTS: u32 = 120;
/// How far back the changes go.
const LEAD: Duration = Duration::from_secs(15 * 60);

/// What has been gathered for one incident so far. The start of trouble cannot be gathered again.
#[derive(Default)]
pub(super) struct Evidence {
    subjects: Vec<Gathered>,
    /// Each at its worst.
    executors: BTreeMap<String, ExecutorStatus>,
}

struct Gathered {
    subject: IncidentSubject,
    since: Instant,
    /// How many points of its series are from before that.
    lead_in: usize,
}

impl Evidence {
    /// It waits for stacks until `patience` ends.
    pub(super) fn gather(
        &mut self,
        episode: &Episode,
        catalog: &Catalog,
        now: Now,
        patience: Instant,
    ) {
        for gathered in &mut self.subjects {
            if let Some(entry) = catalog.get(&gathered.subject.name) {
                let has_left_work =
                    episode.left_behind.iter().any(|it| it.name == entry.subject.name());
                gathered.update(&entry, has_left_work, now, patience);
            }
        }
        for name in &episode.names {
            self.add(name, catalog, now, patience);
        }
        // A pool's trouble is often that of a limiter which it waits on.
        let waits =
            self.subjects.iter().map(|it| &it.subject.first.diagnosis.recent.limiter_waiters);
        for limiter in waits.flat_map(|waits| waits.keys().cloned()).collect::<Vec<String>>() {
            self.add(&limiter, catalog, now, patience);
        }
    }

    pub(super) fn note_executors(&mut self, executors: &[ExecutorStatus]) {
        for now in executors {
            let worst = self.executors.entry(now.name.clone()).or_insert_with(|| now.clone());
            if now.worst_delay_seconds > worst.worst_delay_seconds {
                *worst = now.clone();
            }
        }
    }

    fn add(&mut self, name: &str, catalog: &Catalog, now: Now, patience: Instant) {
        let is_wanted = self.subjects.len() < MAX_SUBJECTS
            && self.subjects.iter().all(|it| it.subject.name != name);
        let Some(entry) = catalog.get(name).filter(|_| is_wanted) else { return };
        let window = entry.series.lock().last(SECOND * POINTS);
        let subject = IncidentSubject {
            name: name.to_owned(),
            resource: entry.subject.resource(),
            settings: entry.status().settings,
            series: points(&window),
            limit_moves: moves_after(&entry, None),
            first: moment(&entry, diagnose(&entry, patience), now, patience),
            between: Vec::new(),
            last: None,
        };
        self.subjects.push(Gathered { lead_in: subject.series.len(), subject, since: now.instant });
    }

    pub(super) fn incident(
        &self,
        episode: &Episode,
        catalog: &Catalog,
        overview: &Overview,
        now: Now,
    ) -> Incident {
        let is_involved = |name: &String| episode.names.contains(name);
        let summary = IncidentSummary {
            id: episode.id.clone(),
            host: hostname::get().unwrap_or_default().to_string_lossy().into_owned(),
            process_id: process::id(),
            state: episode.end.map_or(IncidentState::NoEnd, |(_, state)| state),
            severity: episode.worst().map_or(Severity::Warning, |alert| alert.severity),
            names: episode.names.iter().take(MAX_TASKS).cloned().collect(),
            headline: headline(episode),
            began: episode.began.time,
            ended: episode.end.map(|(end, _)| end.time),
            written: now.time,
        };
        Incident {
            format: FORMAT,
            summary,
            alerts: episode.alerts.clone(),
            changes: changes(episode, catalog),
            subjects: self.subjects.iter().map(|gathered| gathered.subject.clone()).collect(),
            left_behind: episode.left_behind.clone(),
            executors: self.executors.values().cloned().collect(),
            jobs: overview.jobs.iter().filter(|queue| is_involved(&queue.name)).cloned().collect(),
            health: overview.health.clone(),
        }
    }
}

impl Gathered {
    fn update(&mut self, entry: &Entry, has_left_work: bool, now: Now, patience: Instant) {
        let window = entry.series.lock().last(now.instant - self.since);
        self.subject.series.truncate(self.lead_in);
        self.subject.series.extend(points(&window));

        let moves = &mut self.subject.limit_moves;
        moves.extend(moves_after(entry, moves.last().map(|last| last.time)));
        moves.truncate(MAX_CHANGES);

        let diagnosis = diagnose(entry, patience);
        if has_left_work || diagnosis.cause != Cause::Healthy {
            let cause = diagnosis.cause;
            let IncidentSubject { between, last, .. } = &mut self.subject;
            let before = last.replace(moment(entry, diagnosis, now, patience));
            // One file can span several troubles, and the worst need be neither the first nor the last.
            if let Some(before) = before.filter(|before| before.diagnosis.cause != cause) {
                between.retain(|older| older.diagnosis.cause != before.diagnosis.cause);
                between.push(before);
            }
        }
    }
}

fn moves_after(entry: &Entry, time: Option<SystemTime>) -> Vec<LimitMove> {
    let moves = entry.subject.tuning().into_iter().flat_map(|tuning| tuning.moves);
    moves.filter(|made| time.is_none_or(|time| made.time > time)).map(LimitMove::of).collect()
}

fn points(window: &Window) -> Vec<Summary> {
    let step = SECOND * (window.len() as u32).div_ceil(POINTS);
    window.series(step).into_iter().map(|point| Summary { kinds: Vec::new(), ..point }).collect()
}

fn moment(entry: &Entry, diagnosis: Diagnosis, now: Now, patience: Instant) -> IncidentMoment {
    let mut running = entry.running();
    running.truncate(MAX_TASKS);
    let wait = patience.saturating_duration_since(Instant::now());
    let stacks = (!running.is_empty()).then(|| entry.stacks(wait).ok()).flatten();
    IncidentMoment {
        time: now.time,
        diagnosis,
        running,
        stacks: stacks.map(Arc::unwrap_or_clone),
        permits: entry.permits(),
    }
}

fn headline(episode: &Episode) -> String {
    let Some(alert) = episode.worst() else {
        let lists = episode
            .left_behind
            .iter()
            .flat_map(|it| [&it.unstarted, &it.interrupted, &it.still_running]);
        let tasks: usize = lists.map(|list| list.count).sum();
        return format!("A shutdown left work behind. Unfinished tasks: {tasks}.");
    };
    format!("{}: {}", alert.rule, alert.summary)
}

/// The start of a pool that is involved counts too, since it marks a deploy.
fn changes(episode: &Episode, catalog: &Catalog) -> Vec<Revision> {
    let earliest = episode.began.time.checked_sub(LEAD).unwrap_or(episode.began.time);
    let matters = |record: &&Revision| {
        record.time >= earliest
            && (record.trigger != Trigger::Start || episode.names.contains(&record.name))
    };
    let mut changes: Vec<Revision> = Vec::new();
    for entry in catalog.entries() {
        changes.extend(entry.history.lock().records.iter().filter(matters).cloned());
    }
    changes.sort_by_key(|record| record.time);
    changes.split_off(changes.len().saturating_sub(MAX_CHANGES))
}

/// `None` if it left nothing.
pub(super) fn left_behind(name: &str, report: &ShutdownReport) -> Option<LeftBehind> {
    fn list<'a>(tasks: impl ExactSizeIterator<Item = &'a TaskInfo>) -> TaskList {
        TaskList { count: tasks.len(), first: tasks.take(MAX_TASKS).map(RunningTask::of).collect() }
    }
    (!report.is_clean()).then(|| LeftBehind {
        name: name.to_owned(),
        unstarted: list(report.unstarted.iter().map(Unstarted::info)),
        interrupted: list(report.interrupted.iter()),
        still_running: list(report.still_running.iter()),
    })
}
