//! Who is responsible, and what to change.

use std::collections::BTreeMap;

use super::deadline::{Basis, Deadline};
use super::evidence::{CPU_FULL, Evidence, task_seconds};
use super::tried::Tried;
use super::{Cause, Facts};
use crate::Resource;
use crate::window::{KindSummary, Summary};

/// The share of their time that the suggested threads would be busy.
const UTILISATION: f64 = 0.8;
/// The most kinds that are named.
const NAMED: usize = 3;
/// How long the advised command has a guard watch its change.
const GUARD: &str = "30s";

#[derive(Debug, Default)]
pub(super) struct Remedy {
    pub(super) deadline: Option<Deadline>,
    /// The threads that the traffic needs, if more would get more done.
    pub(super) threads_needed: Option<usize>,
    /// As many of them as it may have, if that is more than it has.
    pub(super) suggested_threads: Option<usize>,
    /// The settings that give it those.
    pub(super) resize: BTreeMap<String, String>,
    /// What to change first.
    pub(super) change: BTreeMap<String, String>,
    /// It is adaptive, and will take the threads that help with no change of its settings.
    pub(super) is_rising: bool,
    is_paused: bool,
    /// A guard would hold still a limit that has yet to move.
    needs_no_guard: bool,
}

impl Remedy {
    pub(super) fn of(evidence: &Evidence, cause: Cause, facts: &Facts<'_>) -> Self {
        let gauges = &evidence.now.gauges;
        // Callers who give up during a call leave it running, and the resource then refuses others.
        let may_need_deadline = cause == Cause::Failing && evidence.is_limiter;
        let has_no_setting = matches!(cause, Cause::Healthy | Cause::Stalled | Cause::Failing);
        if has_no_setting && !may_need_deadline || gauges.paused {
            return Self { is_paused: gauges.paused && cause == Cause::Unknown, ..Self::default() };
        }
        let deadline = Deadline::to_set(evidence);
        let is_adaptive = gauges.adaptive_limit.is_some();
        let needed = threads_needed(evidence, cause);
        let is_rising = is_adaptive && needed.is_some() && !is_at_most(evidence);
        let threads_needed = needed.filter(|_| !is_rising);
        let present = gauges.max_threads.filter(|_| is_adaptive).unwrap_or(gauges.threads);
        let suggested_threads = threads_needed
            .map(|needed| needed.min(facts.most_threads.unwrap_or(needed)))
            .filter(|threads| *threads > present);
        let resize = suggested_threads.filter(|_| !facts.held_by_budget);
        let resize = resize.map(|threads| resize_to(threads, evidence, facts)).unwrap_or_default();
        // A deadline helps whatever the threads wait for, and more threads only if that can take more.
        // But a guessed one may fail callers who would have waited, so a modest resize goes with it.
        let is_modest = suggested_threads.is_some_and(|threads| threads <= 2 * present);
        let mut change = BTreeMap::new();
        if deadline.is_none_or(|deadline| deadline.basis == Basis::Guess && is_modest) {
            change.clone_from(&resize);
        }
        change.extend(deadline.map(|it| ("deadline".to_owned(), it.as_word())));
        let is_at_rest = matches!(evidence.tried, Some(Tried::Saturated(_)));
        let needs_no_guard = is_adaptive && (deadline.is_none() || !is_at_rest);
        Self {
            deadline,
            threads_needed,
            suggested_threads,
            resize,
            change,
            is_rising,
            is_paused: false,
            needs_no_guard,
        }
    }

    /// `None` if there is nothing to run, or no name to run it on.
    pub(super) fn command(&self, name: &str) -> Option<String> {
        let quoted = shlex::try_quote(name).ok().filter(|_| !name.is_empty())?;
        let settings = self.change.iter().map(|(key, value)| format!(" {key}={value}"));
        let (verb, settings, flags) = match settings.collect::<String>() {
            _ if self.is_paused => ("resume", String::new(), String::new()),
            settings if settings.is_empty() => return None,
            settings if self.needs_no_guard => ("set", settings, String::new()),
            settings => ("set", settings, format!(" --guard {GUARD}")),
        };
        Some(if name.starts_with('-') {
            format!("millpond {verb}{flags} -- {quoted}{settings}")
        } else {
            format!("millpond {verb} {quoted}{settings}{flags}")
        })
    }
}

fn setting(key: &str, value: impl ToString) -> BTreeMap<String, String> {
    BTreeMap::from([(key.to_owned(), value.to_string())])
}

fn resize_to(threads: usize, evidence: &Evidence, facts: &Facts<'_>) -> BTreeMap<String, String> {
    match evidence.now.gauges.max_threads {
        _ if facts.resource == Resource::Limiter => setting("concurrency", threads),
        _ if evidence.now.gauges.adaptive_limit.is_some() => setting("max_threads", threads),
        Some(most) if most < threads => setting("threads", threads),
        Some(_) if evidence.is_held_at_core() => setting("growth", "threads-first"),
        _ => setting("core_threads", threads),
    }
}

/// Whether an adaptive limit has got as high as it may.
fn is_at_most(evidence: &Evidence) -> bool {
    let gauges = &evidence.now.gauges;
    matches!(evidence.tried, Some(Tried::AtMost(_))) || gauges.adaptive_limit == gauges.max_threads
}

fn threads_needed(evidence: &Evidence, cause: Cause) -> Option<usize> {
    let curable = match cause {
        Cause::Undersized | Cause::TrafficSurge => true,
        Cause::PastDeadline => !evidence.outlasts_deadline(),
        Cause::NoisyTenant => evidence.now.gauges.held_back == 0,
        Cause::SlowTasks => true,
        _ => false,
    };
    // Tasks that have also slowed may be pressing on something that only a tuner can see.
    let takes_more = evidence.tried.map_or(evidence.slowdown().is_none(), Tried::more_would_help);
    let has_room = evidence.downstream_to_spare() && !evidence.cpu_is_full() && takes_more;
    if !(curable && evidence.lacks_threads() && has_room) {
        return None;
    }
    let Evidence { now, usual, .. } = evidence;
    let at_most =
        now.gauges.adaptive_limit.and(now.gauges.max_threads).filter(|_| is_at_most(evidence));
    let threads = at_most.unwrap_or(now.gauges.usable_threads());
    let run = task_seconds(now)?.max(evidence.own_run_time()?.mean);
    let wanted = match usual {
        // Stored jobs are there to be done as fast as may be, whatever the rate of new ones.
        _ if now.gauges.jobs_waiting > 0 => {
            let before = usual.as_ref().map_or(0, |usual| usual.gauges.usable_threads());
            (now.thread_arrival_rate() * run / UTILISATION).max(before.max(2 * threads) as f64)
        }
        // Callers that wait for room arrive no faster than tasks finish.
        Some(usual) => {
            now.thread_arrival_rate().max(usual.thread_arrival_rate()) * run / UTILISATION
        }
        None => now.thread_arrival_rate() * run / UTILISATION,
    };
    let wanted = match now.gauges.max_threads.filter(|_| evidence.is_held_at_core()) {
        Some(most) => wanted.max(most as f64),
        None => wanted,
    };
    let needed = wanted.min(threads_that_cpu_feeds(now).unwrap_or(f64::MAX));
    let step = if wanted > threads as f64 { 1 } else { threads.div_ceil(2) };
    Some((needed.ceil() as usize).max(threads + step))
}

fn threads_that_cpu_feeds(now: &Summary) -> Option<f64> {
    let spare = CPU_FULL * now.process.cpu_quota_cores? - now.process.cpu_cores?;
    let each = now.cpu_cores.filter(|cpu| *cpu > 0.0)? / now.mean_busy_threads;
    Some(now.mean_busy_threads + spare / each)
}

/// The kinds that account for most of the trouble, worst first.
pub(super) fn culprits(evidence: &Evidence, cause: Cause, facts: &Facts<'_>) -> Vec<String> {
    let before = |kind: &KindSummary| kind_in(evidence.usual.as_ref(), &kind.kind);
    let lost = |kind: &KindSummary| kind.rejection_rate + kind.cancellation_rate;
    let blame = |kind: &KindSummary| match cause {
        Cause::Healthy | Cause::Stalled => 0.0,
        Cause::Failing => kind.failure_rate + kind.cancellation_rate,
        Cause::TrafficSurge => kind.arrival_rate - before(kind).map_or(0.0, |k| k.arrival_rate),
        Cause::PastDeadline => lost(kind) + 0.01 * kind.arrival_rate,
        Cause::HotKey | Cause::NoisyTenant => kind.arrival_rate - kind.goodput_rate,
        Cause::SlowTasks => {
            let usual = before(kind).and_then(|kind| kind.mean_run_time_seconds);
            kind.mean_busy_threads - kind.completion_rate * usual.unwrap_or(0.0)
        }
        _ => kind.mean_busy_threads,
    };
    let mut kinds: BTreeMap<&str, f64> =
        evidence.now.kinds.iter().map(|kind| (kind.kind.as_str(), blame(kind))).collect();
    for task in evidence.stuck(facts).filter(|_| cause == Cause::Stalled) {
        *kinds.entry(&task.kind).or_default() += 1.0;
    }
    let mut kinds = Vec::from_iter(kinds);
    kinds.sort_by(|a, b| b.1.total_cmp(&a.1));
    let worst = kinds.first().map_or(0.0, |(_, blame)| *blame);
    let named = kinds.into_iter().filter(|(_, blame)| *blame > 0.0 && *blame >= worst / 3.0);
    named.take(NAMED).map(|(kind, _)| kind.to_owned()).collect()
}

pub(super) fn kind_in<'a>(period: Option<&'a Summary>, kind: &str) -> Option<&'a KindSummary> {
    period?.kinds.iter().find(|other| other.kind == kind)
}
