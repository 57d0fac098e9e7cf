//! What a load test measured, where its knee is, and what to doubt.

use serde::{Deserialize, Serialize};

use super::step::LATE;
use crate::Percentiles;

/// The share of the best goodput that is as good as the best.
const GOODPUT: f64 = 0.95;
/// The multiple of the best latency that is as good as the best.
const LATENCY: f64 = 1.25;

/// The result of a [`LoadTest`](crate::LoadTest).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LoadReport {
    /// What differs between the steps.
    pub sweep: Sweep,
    /// The seed of the traffic.
    pub seed: u64,
    /// From the smallest setting up.
    pub steps: Vec<LoadStep>,
    /// The setting beyond which little is gained: of those within 5% of the best goodput, the
    /// smallest whose mean wait plus run is within 25% of their best. `None` with one step, or if
    /// no task succeeded.
    pub knee: Option<usize>,
    /// Reasons to doubt the figures or the knee.
    pub warnings: Vec<String>,
}

/// The setting that a load test varies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Sweep {
    /// The number of threads.
    Threads,
    /// The capacity of the queue.
    QueueCapacity,
}

impl Sweep {
    /// Its value in a step.
    pub fn of(self, step: &LoadStep) -> usize {
        match self {
            Self::Threads => step.threads,
            Self::QueueCapacity => step.queue_capacity,
        }
    }
}

/// One pool under load. `offered` is `succeeded + failed + rejected + out_of_time +
/// unfinished`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct LoadStep {
    /// The pool's threads.
    pub threads: usize,
    /// Its queue's capacity.
    pub queue_capacity: usize,
    /// How long it was measured.
    pub seconds: f64,
    /// Tasks submitted.
    pub offered: u64,
    /// Those that returned `Ok` in time.
    pub succeeded: u64,
    /// Those that returned `Err` or panicked.
    pub failed: u64,
    /// What the first `Err` said. None of them is logged.
    pub first_error: Option<String>,
    /// Those that found the pool full.
    pub rejected: u64,
    /// Those that were shed, or that the deadline overtook.
    pub out_of_time: u64,
    /// Those still queued or running at the end.
    pub unfinished: u64,
    /// Tasks a second that returned `Ok`, in time or not.
    pub throughput: f64,
    /// Those of them that did so in time.
    pub goodput: f64,
    /// The share of the threads' busy time that went into tasks that the deadline overtook.
    pub wasted_share: f64,
    /// The waits of the tasks that started.
    pub queue_wait_seconds: Option<Percentiles>,
    /// The runs of the tasks that ended.
    pub run_time_seconds: Option<Percentiles>,
    /// CPU used by the whole process, generator included, where the platform reports it.
    pub cpu_cores: Option<f64>,
    /// Its context switches a second, likewise.
    pub context_switch_rate: Option<f64>,
    /// Arrivals that the generator sent more than 10 ms after their time.
    pub late: u64,
    /// Arrivals that it was too far behind to send at all.
    pub unsent: u64,
    /// The furthest that it sent one behind its time.
    pub max_lag_seconds: f64,
    /// Tasks that had not returned a second after the end. They keep their threads until they do.
    pub left_running: usize,
}

impl LoadStep {
    fn latency(&self) -> f64 {
        [self.queue_wait_seconds, self.run_time_seconds].iter().flatten().map(|t| t.mean).sum()
    }

    fn doubts(&self) -> impl Iterator<Item = String> {
        let Self { late, unsent, offered, failed, left_running, .. } = *self;
        let doubts = [
            ((late + unsent) * 100 > offered).then(|| {
                format!(
                    "the generator fell behind: of {} arrivals it sent {late} over {LATE:?} late \
                     and {unsent} not at all",
                    offered + unsent
                )
            }),
            (failed > 0).then(|| {
                let first = self.first_error.as_ref().map(|why| format!(": {why}"));
                format!("{failed} of {offered} tasks failed{}", first.unwrap_or_default())
            }),
            (left_running > 0).then(|| {
                format!("it left {left_running} of its tasks running, which may slow later steps")
            }),
        ];
        doubts.into_iter().flatten()
    }
}

fn knee(steps: &[LoadStep]) -> Option<&LoadStep> {
    let best = steps.iter().map(|step| step.goodput).fold(0.0, f64::max);
    let mut fast = steps.iter().filter(|step| step.goodput >= GOODPUT * best);
    let least = fast.clone().map(LoadStep::latency).fold(f64::INFINITY, f64::min);
    fast.find(|step| step.latency() <= LATENCY * least).filter(|_| steps.len() > 1 && best > 0.0)
}

impl LoadReport {
    pub(super) fn new(sweep: Sweep, seed: u64, steps: Vec<LoadStep>) -> Self {
        let name = if sweep == Sweep::Threads { "threads" } else { "queue_capacity" };
        let mut warnings = Vec::new();
        for step in &steps {
            let at = sweep.of(step);
            warnings.extend(step.doubts().map(|doubt| format!("with {name} = {at}, {doubt}")));
        }
        let is_ample = |step: &LoadStep| {
            let run = step.run_time_seconds.map_or(f64::INFINITY, |run| run.mean);
            step.succeeded + step.failed >= 100 && run <= step.seconds / 10.0
        };
        if !steps.iter().any(is_ample) {
            warnings.push(
                "the steps are too short to trust; lengthen them to at least 100 finished tasks \
                 and 10 run times"
                    .into(),
            );
        }
        if steps.iter().all(|step| step.wasted_share > 0.5) {
            warnings.push("in every step most of the work missed the deadline; tasks may need more time than it gives".into());
        }
        let knee = knee(&steps);
        if let Some(knee) = knee {
            let lost =
                (knee.rejected + knee.out_of_time + knee.unfinished) as f64 / knee.offered as f64;
            if Some(knee) == steps.last() {
                warnings.push("the knee is the last step, so a larger one may do better".into());
            } else if lost > 0.1 {
                warnings.push(format!(
                    "even at the knee {:.0}% of the tasks were turned away or unfinished; raising \
                     {name} does not cure that",
                    lost * 100.0
                ));
            }
        }
        Self { sweep, seed, knee: knee.map(|step| sweep.of(step)), steps, warnings }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Steps of 1, 2, 3… threads that were offered 1,000 tasks, from their successes and latency.
    fn report(figures: &[(u64, f64)]) -> LoadReport {
        let steps = figures.iter().zip(1..).map(|(&(succeeded, mean), threads)| LoadStep {
            threads,
            seconds: 10.0,
            offered: 1000,
            succeeded,
            rejected: 1000 - succeeded,
            goodput: succeeded as f64 / 10.0,
            run_time_seconds: Some(Percentiles { mean, ..Percentiles::default() }),
            ..LoadStep::default()
        });
        LoadReport::new(Sweep::Threads, 1, steps.collect())
    }

    #[test]
    fn the_knee_needs_both_the_goodput_and_the_latency() {
        let report = report(&[(500, 0.01), (970, 0.2), (990, 0.024), (1000, 0.02)]);
        assert_eq!((report.knee, report.warnings.len()), (Some(3), 0));
    }

    #[test]
    fn a_knee_that_settles_nothing_comes_with_a_warning() {
        assert!(report(&[(400, 0.1), (800, 0.1)]).warnings[0].contains("last step"));
        assert!(report(&[(500, 0.1), (510, 0.2)]).warnings[0].contains("50% of the tasks"));
    }

    #[test]
    fn one_step_or_no_success_has_no_knee() {
        assert_eq!(report(&[(1000, 0.1)]).knee, None);
        assert_eq!(report(&[(0, 0.1), (0, 0.1)]).knee, None);
    }

    #[test]
    fn a_generator_that_misses_more_than_one_in_a_hundred_is_reported() {
        let step = |late| LoadStep { offered: 1000, late, unsent: 1, ..LoadStep::default() };
        assert_eq!(step(9).doubts().count(), 0);
        assert!(step(10).doubts().next().unwrap().contains("fell behind"));
    }
}
