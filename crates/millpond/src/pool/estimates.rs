//! What a pool learns from its runs: how long each kind takes, and how many should run at once.

use crate::metrics::{FinishedRun, Kind};
use crate::overload::tuner::Ending;
use crate::overload::{Gate, RunTime};
use crate::time::Nanos;

pub(super) struct Estimates {
    pub(super) gate: Gate,
    /// By kind.
    run_times: Vec<RunTime>,
}

impl Estimates {
    pub(super) fn new() -> Self {
        Self { gate: Gate::OPEN, run_times: Vec::new() }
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
            if let Some(ending) = ending_of(run) {
                self.gate.record(run.kind.index(), run.ran, run.running as usize, ending, now);
            }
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
