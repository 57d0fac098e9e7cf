//! Whether a pool is in trouble, since when, and how it was before.

use std::ops::Range;

use crate::window::progress::is_draining;
use crate::window::{Sample, Window};

/// A backlog that stands for fewer seconds is a burst.
const LASTING: usize = 6;
/// Seconds with refusals belong together if they are at most this far apart.
const MAX_GAP: usize = 6;
/// The seconds of trouble that are judged.
const RECENT: usize = 10;
/// A fault begins a little before its backlog does.
const RUN_UP: usize = 2;
/// The least and the most seconds in a baseline.
const BASELINE: Range<usize> = 8..300;
/// The same, for a pool that has always been in trouble.
const OLDEST: Range<usize> = 5..15;
/// From this share of failures a pool is failing. It is the default of the `failures` alert.
pub(super) const FAILING: f64 = 0.1;
/// From this share of wasted time, too. Racing three tasks for one result wastes less.
pub(super) const WASTING: f64 = 0.75;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Course {
    Calm,
    /// A backlog that has not lasted yet.
    Brief,
    Draining,
    Troubled,
}

#[derive(Debug)]
pub(super) struct Episode {
    pub(super) course: Course,
    /// All of the trouble; empty if there is none.
    pub(super) whole: Window,
    /// The end of the trouble, or else of the window.
    pub(super) recent: Window,
    /// The latest time without trouble, bursts included.
    pub(super) baseline: Option<Window>,
    /// If not, the baseline is only the oldest part of the window.
    pub(super) was_healthy: bool,
    /// For how long runs have ended badly again and again, which takes no backlog.
    pub(super) spoiled_seconds: f64,
}

/// The end of `window`, if that is a backlog or shedding that has lasted.
pub(crate) fn present_trouble(window: &Window) -> Option<Window> {
    let Episode { course, whole, .. } = Episode::of(window);
    // The first second of trouble is partly from before it.
    (course == Course::Troubled && whole.len() > 1).then(|| whole.slice(1, whole.len()))
}

impl Episode {
    pub(super) fn of(window: &Window) -> Self {
        let samples: Vec<_> = window.samples().collect();
        let end = samples.len();
        let (backlogs, sheddings) = (backlogs(&samples), sheddings(&samples));
        let present = backlogs.last().filter(|run| run.end == end);
        let standing = present.map_or(0, |run| since_last_burst_cleared(&samples[run.clone()]));
        let shedding = sheddings.last().is_some_and(|run| run.end == end);

        let mut troubled = vec![false; end];
        for run in backlogs.into_iter().filter(|run| run.len() >= LASTING).chain(sheddings) {
            troubled[run].fill(true);
        }
        let onset = troubled.iter().rposition(|troubled| !troubled).map_or(0, |calm| calm + 1);
        let course = match standing {
            _ if shedding => Course::Troubled,
            0 => Course::Calm,
            1..LASTING => Course::Brief,
            _ if is_draining(&samples[end - standing..]) => Course::Draining,
            _ => Course::Troubled,
        };
        // The first second of trouble is partly from before it.
        let from = if onset < end { onset + 1 } else { 0 }.max(end.saturating_sub(RECENT));
        let healthy = baseline(window, &troubled);
        let oldest = window.slice(0, end.saturating_sub(RECENT).min(OLDEST.end));
        Self {
            course,
            whole: window.slice(onset, end),
            recent: window.slice(from.min(end), end),
            was_healthy: healthy.is_some(),
            spoiled_seconds: spoiled_seconds(&samples),
            baseline: healthy.or((oldest.len() >= OLDEST.start).then_some(oldest)),
        }
    }
}

fn backlogs(samples: &[&Sample]) -> Vec<Range<usize>> {
    let (mut runs, mut start) = (Vec::new(), 0);
    for run in samples.chunk_by(|a, b| a.has_standing_backlog() == b.has_standing_backlog()) {
        if run[0].has_standing_backlog() {
            runs.push(start..start + run.len());
        }
        start += run.len();
    }
    runs
}

/// The periods in which something `happened` again and again. Each lasts until the next is overdue.
fn spells(samples: &[&Sample], happened: impl Fn(&Sample) -> bool) -> Vec<Range<usize>> {
    let seconds: Vec<_> = (0..samples.len()).filter(|i| happened(samples[*i])).collect();
    let clusters = seconds.chunk_by(|a, b| b - a <= MAX_GAP).filter_map(|cluster| {
        let (first, last) = (*cluster.first()?, *cluster.last()?);
        let gap = cluster.windows(2).rev().take(4).map(|pair| pair[1] - pair[0]).max()?;
        (cluster.len() >= 3 && last + 1 - first >= LASTING - 1)
            .then(|| first..samples.len().min(last + gap + 1))
    });
    clusters.collect()
}

/// The spells in which at least one task in 200 found no room or no time.
fn sheddings(samples: &[&Sample]) -> Vec<Range<usize>> {
    let mut spells = spells(samples, |sample| sample.unplaced() > 0);
    spells.retain(|spell| {
        let period = samples[spell.clone()].iter();
        let unplaced: u64 = period.clone().map(|sample| sample.unplaced()).sum();
        unplaced * 200 >= period.map(|sample| sample.counts.submitted).sum()
    });
    spells
}

fn spoiled_seconds(samples: &[&Sample]) -> f64 {
    let is_spoiled = |Sample { counts, busy_seconds, wasted_seconds, .. }: &Sample| {
        counts.failures() as f64 > FAILING * counts.completions() as f64
            || *wasted_seconds > WASTING * busy_seconds
    };
    let present = spells(samples, is_spoiled).pop().filter(|spell| spell.end == samples.len());
    samples[present.unwrap_or_default()].iter().map(|sample| sample.seconds).sum()
}

/// How many samples at the end of a standing backlog are to be judged. If the pool had worked off
/// nearly all of it with no loss, then what came after is a new burst.
fn since_last_burst_cleared(run: &[&Sample]) -> usize {
    let (mut start, mut peak) = (0, 0);
    for (at, pair) in run.windows(2).enumerate() {
        let [now, next] = [pair[0], pair[1]].map(|sample| sample.gauges.backlog());
        // A job worker cancels the jobs that it hands back, which loses none.
        let has_left = pair[0].gauges.job_workers == 0 && pair[0].counts.given_up() > 0;
        peak = if has_left || pair[0].unplaced() > 0 { 0 } else { peak.max(now) };
        if 4 * now < peak && now < next {
            (start, peak) = (at + 1, 0);
        }
    }
    run.len() - start
}

fn baseline(window: &Window, troubled: &[bool]) -> Option<Window> {
    let near_trouble = |i: usize| troubled[i..].iter().take(RUN_UP + 1).any(|troubled| *troubled);
    let mut calm: Vec<_> = (0..troubled.len()).filter(|i| !near_trouble(*i)).collect();
    calm.drain(..calm.len().saturating_sub(BASELINE.end));
    // The time before a service's first task says nothing of its usual traffic.
    let first_task = window.samples().position(|sample| sample.counts.submitted > 0).unwrap_or(0);
    let working: Vec<_> = calm.iter().copied().filter(|i| *i > first_task).collect();
    let mut choices = [window.pick(&working), window.before(), window.pick(&calm)].into_iter();
    choices.find(|window| window.len() >= BASELINE.start)
}
