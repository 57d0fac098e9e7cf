//! When a waiting task is no longer worth starting.
//!
//! Under overload a FIFO queue starts each task just before its time is up, so that every thread
//! works for a caller who is about to leave. To prevent that, a task has a *budget* for waiting, which
//! leaves it time to run. One that is past its budget is *overdue*, and gives way to a younger one
//! that is not.
//!
//! With D the time that the task has in all, and S the mean run time of its kind:
//!
//! | The queue | Budget |
//! |---|---|
//! | Was empty within the last D | D − S |
//! | Has stood for D | D − S − a margin, which is at least D ÷ 100 |
//! | Has stood for D, and is to be kept short | A quarter of that |
//!
//! Before it is quartered, a budget is at least a tenth of D. The first row takes no margin because
//! a burst may still finish in time as a whole, and then nothing should be lost. The last row comes on
//! top of the second: where every task is past its quarter, the hopeless ones still give way.
//!
//! The margin is two mean deviations of the run time. That is too little for runs with a long tail, so
//! it widens while more than one run in a hundred ends late, and narrows again while fewer do.

use crate::time::{NEVER, Nanos};

/// The weight of the latest run in an estimate that has had many.
const LEAST_WEIGHT: f64 = 1.0 / 32.0;
/// The least and the most deviations in a margin.
const MARGINS: (f64, f64) = (2.0, 8.0);
/// What a late run adds to them. A run in time takes a hundredth of that away.
const MARGIN_STEP: f64 = 0.1;
/// A run with no time limit counts for at most this many usual ones, and at least these nanoseconds.
const OUTLIER: (f64, f64) = (8.0, 1e6);
/// A kind that has only been shed for this many of its run times gets one task through.
const RUNS_BETWEEN_PROBES: f64 = 10.0;

/// One task's wait so far.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wait {
    /// The time that it has for waiting and running together.
    pub(crate) allowed: Nanos,
    pub(crate) waited: Nanos,
    /// For how long its queue has not been empty.
    pub(crate) backlog_age: Nanos,
    /// Whether a standing queue is to be kept short, and is not backpressure.
    pub(crate) keep_short: bool,
}

impl Wait {
    /// Whether a wait is within the smallest budget there is, whatever the queue and the run time.
    #[inline]
    pub(crate) fn is_within_any_budget(waited: Nanos, allowed: Nanos) -> bool {
        waited <= short_budget(least_budget(allowed))
    }
}

#[inline]
fn least_budget(allowed: Nanos) -> Nanos {
    allowed / 10
}

/// What is left of a budget in a standing queue that is kept short.
#[inline]
fn short_budget(budget: Nanos) -> Nanos {
    budget / 4
}

/// A task gives way to a younger one that is less late.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Lateness {
    InTime,
    /// It could still finish, but has waited longer than a queue that is kept short allows.
    Stale,
    Hopeless,
}

/// A moving estimate of how long one kind of task runs, or a permit is held.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RunTime {
    mean: f64,
    deviation: f64,
    /// How many deviations the margin is.
    margin: f64,
    /// The weight of the next run. It starts at 1, so the first runs give a plain average.
    weight: f64,
    /// When the first task was shed that no finished run has followed.
    shut_out_since: Option<Nanos>,
}

impl RunTime {
    pub(crate) const UNKNOWN: Self =
        Self { mean: 0.0, deviation: 0.0, margin: MARGINS.0, weight: 1.0, shut_out_since: None };

    #[inline]
    pub(crate) fn mean(&self) -> Nanos {
        self.mean as Nanos
    }

    /// Learns from a run that had the time `allowed`, and that may have ended after it.
    #[inline]
    pub(crate) fn record(&mut self, ran: Nanos, allowed: Nanos, was_late: bool) {
        // No margin would have saved a run that is longer than all of its time.
        let step = if was_late && ran < allowed { MARGIN_STEP } else { -MARGIN_STEP / 100.0 };
        self.margin = (self.margin + step).clamp(MARGINS.0, MARGINS.1);

        // A short run always counts in full. Workers record millions of them a second, so they
        // skip working out its limit.
        let is_short = ran <= allowed.min(OUTLIER.1 as Nanos);
        let ran =
            if is_short { ran as f64 } else { (ran as f64).min(self.longest_counted(allowed)) };
        self.mean += self.weight * (ran - self.mean);
        self.deviation += self.weight * ((ran - self.mean).abs() - self.deviation);
        if self.weight > LEAST_WEIGHT {
            self.weight /= 1.0 + self.weight;
        }
        self.shut_out_since = None;
    }

    /// The most that a run counts for. One stuck run must not make its whole kind look hopeless.
    #[cold]
    fn longest_counted(&self, allowed: Nanos) -> f64 {
        match allowed {
            NEVER if self.weight < 1.0 => (OUTLIER.0 * (self.mean + self.deviation)).max(OUTLIER.1),
            _ => allowed as f64,
        }
    }

    #[inline]
    pub(crate) fn lateness(&self, wait: Wait) -> Lateness {
        let is_standing = wait.backlog_age >= wait.allowed;
        let budget = self.budget(wait.allowed, is_standing);
        if wait.waited > budget {
            Lateness::Hopeless
        } else if is_standing && wait.keep_short && wait.waited > short_budget(budget) {
            Lateness::Stale
        } else {
            Lateness::InTime
        }
    }

    #[inline]
    fn budget(&self, allowed: Nanos, is_standing: bool) -> Nanos {
        // In a standing queue tasks start at the very end of their budget. If all runs are alike,
        // then with no margin every one of them would finish just too late.
        let margin = (self.margin * self.deviation).max(allowed as f64 / 100.0);
        let needed = if is_standing { self.mean + margin } else { self.mean };
        allowed.saturating_sub(needed as Nanos).max(least_budget(allowed))
    }

    /// Whether an overdue task that is next to start should run all the same. Only a run can correct
    /// an estimate, so without this one that is too high would shut its kind out for good.
    pub(crate) fn lets_probe_through(&mut self, now: Nanos, allowed: Nanos) -> bool {
        let since = *self.shut_out_since.get_or_insert(now);
        let interval = ((RUNS_BETWEEN_PROBES * self.mean) as Nanos).max(allowed);
        let is_due = now.saturating_sub(since) >= interval;
        if is_due {
            // What was known is old, so the probe's run replaces it.
            self.weight = 1.0;
            self.shut_out_since = None;
        }
        is_due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(runs: impl IntoIterator<Item = Nanos>) -> RunTime {
        let mut run_time = RunTime::UNKNOWN;
        runs.into_iter().for_each(|ran| run_time.record(ran, 500, false));
        run_time
    }

    /// In a burst, in a standing queue, and in one that is kept short.
    fn budgets(run_time: &RunTime) -> [Nanos; 3] {
        [(499, true), (500, false), (500, true)].map(|(backlog_age, keep_short)| {
            let wait = |waited| Wait { allowed: 500, waited, backlog_age, keep_short };
            (0..=500).rfind(|waited| run_time.lateness(wait(*waited)) == Lateness::InTime).unwrap()
        })
    }

    #[test]
    fn a_budget_leaves_time_to_run_and_is_quartered_to_keep_a_standing_queue_short() {
        assert_eq!(budgets(&after([100; 5])), [400, 395, 98]);
        assert_eq!(budgets(&RunTime::UNKNOWN), [500, 495, 123]);
    }

    #[test]
    fn only_a_standing_queue_takes_a_margin_for_runs_that_vary() {
        let [burst, standing, _] = budgets(&after([50, 150].repeat(200)));
        assert!((398..=402).contains(&burst) && (298..=304).contains(&standing), "{standing}");
    }

    #[test]
    fn the_margin_widens_while_runs_end_late_and_narrows_when_they_stop() {
        let mut run_time = after([90, 110].repeat(200));
        let mut budget_after = |runs: usize, was_late: bool| {
            [90, 110]
                .repeat(runs / 2)
                .into_iter()
                .for_each(|ran| run_time.record(ran, 500, was_late));
            budgets(&run_time)[1]
        };
        let seen = [budget_after(0, false), budget_after(100, true), budget_after(7000, false)];
        assert_eq!(seen.map(|budget| (budget + 5) / 10), [38, 32, 38], "{seen:?}");
    }

    #[test]
    fn a_kind_that_takes_all_its_time_may_still_wait_a_tenth_of_it() {
        assert_eq!(budgets(&after([500; 5])), [50, 50, 12]);
    }

    #[test]
    fn one_long_run_with_no_time_limit_hardly_moves_the_estimate() {
        let mut run_time = RunTime::UNKNOWN;
        (0..100).for_each(|_| run_time.record(10_000_000, NEVER, false));
        run_time.record(60_000_000_000, NEVER, false);
        assert!(run_time.mean() < 13_000_000, "{run_time:?}");
    }

    #[test]
    fn the_estimate_follows_a_change() {
        let slower = after([10; 1000].into_iter().chain([200; 100]));
        assert!((190..=200).contains(&slower.mean()), "{slower:?}");
    }

    #[test]
    fn a_kind_that_is_only_shed_is_probed_and_the_probe_replaces_its_estimate() {
        let mut run_time = after([400; 50]);
        let probes = [1_000, 4_999, 5_000, 5_001].map(|now| run_time.lets_probe_through(now, 500));
        assert_eq!(probes, [false, false, true, false]);
        run_time.record(10, 500, false);
        assert_eq!(budgets(&run_time), [490, 485, 121]);
    }

    #[test]
    fn a_kind_that_also_runs_needs_no_probe() {
        let mut run_time = after([400; 50]);
        for now in (0..100_000).step_by(1_000) {
            assert!(!run_time.lets_probe_through(now, 500));
            run_time.record(400, 500, false);
        }
    }
}
