//! What a pool learns from its runs: how long each kind takes, and how many should run at once.

use std::mem;

use crate::metrics::{FinishedRun, Kind};
use crate::overload::tuner::Ending;
use crate::overload::{Gate, RunTime};
use crate::time::Nanos;

/// Telling the tuner of a run costs a good part of one that is shorter than this.
const QUICK: Nanos = 3_000;
/// The most quick runs that are summed before the tuner hears of them.
const MOST_SUMMED: u32 = 4_096;

/// Quick runs of one kind that have succeeded, and that the tuner has yet to hear of.
#[derive(Clone, Copy, Default)]
struct QuickRuns {
    kind: usize,
    count: u32,
    total: Nanos,
    most_running: u32,
}

pub(super) struct Estimates {
    pub(super) gate: Gate,
    quick: QuickRuns,
    /// By kind.
    run_times: Vec<RunTime>,
}

impl Estimates {
    pub(super) fn new() -> Self {
        Self { gate: Gate::OPEN, quick: QuickRuns::default(), run_times: Vec::new() }
    }

    #[inline]
    pub(super) fn run_time(&self, kind: Kind) -> &RunTime {
        self.run_times.get(kind.index()).unwrap_or(&RunTime::UNKNOWN)
    }

    #[inline]
    pub(super) fn run_time_mut(&mut self, kind: Kind) -> &mut RunTime {
        if kind.index() >= self.run_times.len() {
            self.run_times.resize(kind.index() + 1, RunTime::UNKNOWN);
        }
        &mut self.run_times[kind.index()]
    }

    /// Takes in runs that ended at about `now`.
    #[inline]
    pub(super) fn learn(&mut self, runs: &[FinishedRun], now: Nanos) {
        for run in runs {
            let was_late = run.waited.saturating_add(run.ran) >= run.allowed;
            self.run_time_mut(run.kind).record(run.ran, run.allowed, was_late);
        }
        if !self.gate.is_adaptive() {
            return;
        }
        // The time of a task that ran for a joiner is part of the joiner's.
        for run in runs.iter().filter(|run| run.running > 0) {
            let is_quick = run.ran < QUICK && run.succeeded && !run.was_overloaded;
            if !is_quick || run.kind.index() != self.quick.kind || self.quick.count == MOST_SUMMED {
                self.pass_on_quick_runs(now);
                self.quick.kind = run.kind.index();
            }
            if is_quick {
                self.quick.count += 1;
                self.quick.total += run.ran;
                self.quick.most_running = self.quick.most_running.max(run.running);
            } else if let Some(ending) = ending_of(run) {
                self.gate.record(run.kind.index(), run.ran, run.running as usize, ending, now);
            }
        }
    }

    /// Brings the tuner up to date, as it must be before a tick.
    pub(super) fn pass_on_quick_runs(&mut self, now: Nanos) {
        let QuickRuns { kind, count, total, most_running } = mem::take(&mut self.quick);
        if count > 0 {
            self.gate.record_sum(kind, total, count, most_running as usize, now);
        }
    }
}

#[inline]
fn ending_of(run: &FinishedRun) -> Option<Ending> {
    if run.was_overloaded {
        return Some(Ending::Overloaded);
    }
    // A call that has the time left as its own timeout fails a moment before its task is signalled.
    let has_given_up =
        !run.is_complete && run.waited.saturating_add(run.ran) >= run.allowed / 10 * 9;
    Ending::of(run.waited, run.ran, run.was_signalled || has_given_up, run.is_complete)
}
