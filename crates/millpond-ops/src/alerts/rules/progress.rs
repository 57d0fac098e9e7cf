//! Rules about threads and traffic: none is free, nothing finishes, nothing arrives, nothing may start.

use super::{Account, Case, Condition, Level, SPAN};
use crate::text::{rate, seconds};
use crate::window::progress::{LONE_STALL, is_still, stall_seconds, still_seconds};
use crate::window::{Sample, SparseHistogram};

/// Threads in tasks for this share of a second were busy throughout.
const BUSY: f64 = 0.95;
/// Below this share they had time to spare.
const SPARE: f64 = 0.9;
/// Traffic is judged at the latest after this many quiet seconds, while the window still has it.
const JUDGE_TRAFFIC: f64 = 300.0;

fn work_waits(sample: &Sample) -> bool {
    sample.has_standing_backlog() || sample.unplaced() > 0
}

/// Live threads count, not `max_threads`: behind a long queue a pool never grows. A lone thread that
/// keeps up with its work is no trouble, however busy it is.
fn is_full(case: &Case<'_>) -> bool {
    let (last, gauges) = (case.last, &case.last.gauges);
    gauges.busy_threads >= gauges.usable_threads().max(1)
        && (work_waits(last) || (last.has_no_free_thread() && gauges.usable_threads() > 1))
}

/// The seconds at the end of the window in which `holds`.
fn lasted(case: &Case<'_>, holds: impl Fn(&Sample) -> bool) -> f64 {
    let run = (case.window)().samples().rev().take_while(|sample| holds(sample));
    run.fold(0.0, |seconds, sample| seconds + sample.seconds)
}

fn thread_figures(case: &Case<'_>) -> Vec<(&'static str, f64)> {
    let gauges = &case.last.gauges;
    let mut figures = vec![
        ("threads", gauges.usable_threads() as f64),
        ("busy_threads", gauges.busy_threads as f64),
        ("backlog", gauges.backlog() as f64),
    ];
    figures.extend(gauges.max_threads.map(|most| ("max_threads", most as f64)));
    figures
}

pub(super) struct AllBusy;

impl Condition for AllBusy {
    fn level(&self, case: &Case<'_>) -> Level {
        if !is_full(case) {
            return Level::Clear;
        }
        // Bursts in step with the samples would fool the gauges alone.
        let last = case.last;
        let used = last.busy_seconds / (last.seconds * last.gauges.usable_threads().max(1) as f64);
        Level::of(used >= BUSY && !(case.is_draining)(), used < SPARE)
    }

    fn account(&self, case: &Case<'_>) -> Account {
        let gauges = &case.last.gauges;
        let (busy, threads, backlog) =
            (gauges.busy_threads, gauges.usable_threads(), gauges.backlog());
        if let Some(limit) = gauges.adaptive_limit {
            let summary = format!(
                "{busy} threads are busy, at an adaptive limit of {limit}, with {backlog} waiting."
            );
            return (summary, thread_figures(case));
        }
        let mut summary = format!("{busy} of {threads} live threads are busy");
        let most = gauges.max_threads.filter(|most| *most > threads);
        summary.extend(most.map(|most| format!(" (max_threads is {most})")));
        (format!("{summary}, with {backlog} waiting."), thread_figures(case))
    }
}

pub(super) struct Stall;

impl Condition for Stall {
    fn level(&self, case: &Case<'_>) -> Level {
        if !is_still(case.last) {
            return Level::Clear;
        }
        if !work_waits(case.last) && !case.last.has_no_free_thread() {
            // Offers may come less often than samples.
            return Level::of(false, !case.recent.samples().any(work_waits));
        }
        if case.course.firing || !case.course.reaches(case.policy.hold.as_secs_f64(), case.last) {
            return Level::Over;
        }
        let usual =
            SparseHistogram::merge((case.window)().samples().map(|sample| &sample.run_time));
        let is_lone =
            case.last.gauges.usable_threads() == 1 && !work_waits(case.last) && !case.critical;
        let least = if is_lone { LONE_STALL } else { 0.0 };
        let long = stall_seconds(usual).max(least);
        Level::of(still_seconds((case.window)().samples()) >= long, false)
    }

    fn account(&self, case: &Case<'_>) -> Account {
        let (gauges, still) = (&case.last.gauges, still_seconds((case.window)().samples()));
        let completion_rate = case.recent.last(SPAN).summary().completion_rate;
        let progress = if still > 0.0 {
            format!("Nothing has finished for {}", seconds(still))
        } else {
            format!("Tasks finish at {}", rate(completion_rate))
        };
        let (busy, threads, backlog) =
            (gauges.busy_threads, gauges.usable_threads(), gauges.backlog());
        let mut figures = thread_figures(case);
        figures.push(("stalled_seconds", still));
        (format!("{progress}, with {busy} of {threads} busy and {backlog} waiting."), figures)
    }
}

pub(super) struct Quiet;

fn is_quiet(sample: &Sample) -> bool {
    sample.counts.submitted == 0
}

/// Whether the traffic before a `gap` went on for twice as long, with no break a quarter as long.
fn was_steady(case: &Case<'_>, gap: f64) -> bool {
    let (mut steady, mut pause) = (0.0, 0.0);
    for sample in (case.window)().samples().rev().skip_while(|sample| is_quiet(sample)) {
        if is_quiet(sample) {
            pause += sample.seconds;
        } else if pause > gap / 4.0 {
            return false;
        } else {
            steady += std::mem::take(&mut pause) + sample.seconds;
        }
    }
    steady >= 2.0 * gap
}

impl Condition for Quiet {
    fn level(&self, case: &Case<'_>) -> Level {
        if !is_quiet(case.last) {
            return Level::Clear;
        }
        if case.course.firing {
            // Traffic that came back may be sparser than the samples.
            return Level::of(case.recent.samples().all(is_quiet), true);
        }
        let begun = case.course.held > 0.0 || case.span().nth(1).is_some_and(|s| !is_quiet(s));
        let gap = case.policy.hold.as_secs_f64().clamp(1.0, JUDGE_TRAFFIC);
        let judged_now = case.course.reaches(gap, case.last) && !case.course.has_reached(gap);
        Level::of(begun && (!judged_now || was_steady(case, gap)), true)
    }

    fn account(&self, case: &Case<'_>) -> Account {
        let quiet = lasted(case, is_quiet).max(case.course.held);
        if !case.recent.samples().all(is_quiet) && case.course.firing {
            let now = case.recent.summary().arrival_rate;
            return (format!("Tasks arrive at {}.", rate(now)), vec![("arrival_rate", now)]);
        }
        let mut summary = format!("No task has arrived for {}", seconds(quiet));
        let mut figures = vec![("quiet_seconds", quiet)];
        let before = (case.window)().seconds() - quiet;
        if before >= 1.0 {
            let usual = (case.window)().counts().submitted as f64 / before;
            summary += &format!(", after {}", rate(usual));
            figures.push(("usual_arrival_rate", usual));
        }
        (summary + ".", figures)
    }
}

/// A pause silences every other rule, so one that is forgotten would otherwise go unnoticed.
pub(super) struct Paused;

impl Condition for Paused {
    fn level(&self, case: &Case<'_>) -> Level {
        let (last, is_paused) = (case.last, case.last.gauges.paused);
        Level::of(is_paused && (last.gauges.backlog() > 0 || last.unplaced() > 0), !is_paused)
    }

    fn account(&self, case: &Case<'_>) -> Account {
        let backlog = case.last.gauges.backlog();
        let lost: u64 = case.span().map(Sample::unplaced).sum();
        let summary = if case.last.gauges.paused {
            let period = seconds(SPAN.as_secs_f64());
            format!("It is paused, with {backlog} waiting and {lost} turned away in {period}.")
        } else {
            "It has been resumed.".to_owned()
        };
        (summary, vec![("backlog", backlog as f64), ("turned_away", lost as f64)])
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::time::{Duration, SystemTime};

    use super::*;
    use crate::alerts::rules::Course;
    use crate::config::{Policy, Tunings};
    use crate::window::{Reading, Tick};
    use crate::{Gauges, Process, Rule, Window};

    #[test]
    fn threads_that_are_busy_only_when_sampled_are_not_all_busy() {
        let tick = Tick { time: SystemTime::UNIX_EPOCH, seconds: 1.0, process: Process::default() };
        let gauges = Gauges { threads: 4, busy_threads: 4, queued: 40, ..Gauges::default() };
        for (millis, level) in [(2800, Level::Clear), (3700, Level::Between), (4000, Level::Over)] {
            let busy_time = Duration::from_millis(millis);
            let now = Reading { gauges, queues_from: Some(4), busy_time, ..Reading::default() };
            let last = Arc::new(Sample::between(&Reading::default(), &now, &tick, Vec::new()));
            let mut window = Window::default();
            window.push(Arc::clone(&last));
            let case = Case {
                window: &|| &window,
                is_draining: &|| false,
                recent: &window,
                last: &last,
                critical: false,
                policy: Policy::shared(Rule::AllBusy, &Tunings::new()),
                course: Course::default(),
            };
            assert_eq!(AllBusy.level(&case), level);
        }
    }
}
