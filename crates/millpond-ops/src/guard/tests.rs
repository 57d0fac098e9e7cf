//! The guard against a simulated pool with random arrivals and run times.

use std::sync::Arc;

use serde_json::json;

use super::{Verdict, judge};
use crate::window::{Counts, Gauges, Sample, SparseHistogram, Window};

const RUNS: u64 = 200;

struct Random(u64);

impl Random {
    /// Above 0 and below 1.
    fn uniform(&mut self) -> f64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        ((self.0 >> 12) as f64 + 0.5) / (1_u64 << 52) as f64
    }

    fn exponential(&mut self, mean: f64) -> f64 {
        -mean * self.uniform().ln()
    }
}

struct Task {
    arrival: f64,
    start: f64,
    end: f64,
    failed: bool,
}

#[derive(Clone, Copy, Debug)]
struct Scenario {
    arrival_rate: f64,
    threads: usize,
    utilisation: f64,
    window: usize,
}

const HEALTHY: [Scenario; 6] = [
    Scenario { arrival_rate: 2.0, threads: 2, utilisation: 0.5, window: 30 },
    Scenario { arrival_rate: 10.0, threads: 1, utilisation: 0.6, window: 30 },
    Scenario { arrival_rate: 10.0, threads: 16, utilisation: 0.7, window: 30 },
    Scenario { arrival_rate: 20.0, threads: 4, utilisation: 0.7, window: 10 },
    Scenario { arrival_rate: 50.0, threads: 8, utilisation: 0.8, window: 30 },
    Scenario { arrival_rate: 200.0, threads: 8, utilisation: 0.7, window: 10 },
];

impl Scenario {
    /// A window to warm up, one before the change, and one with `threads_after`. 2% of tasks fail.
    fn verdict(self, seed: u64, threads_after: usize) -> (Verdict, Vec<String>) {
        let mut random = Random(seed.wrapping_mul(0x9E37_79B9_7F4A_7C15));
        let run_time = self.utilisation * self.threads as f64 / self.arrival_rate;
        let (mut free_at, mut arrival, mut tasks) = (vec![0.0_f64; self.threads], 0.0, Vec::new());
        while arrival < 3.0 * self.window as f64 {
            arrival += random.exponential(1.0 / self.arrival_rate);
            if arrival > 2.0 * self.window as f64 {
                free_at.truncate(threads_after);
            }
            let thread = free_at.iter_mut().min_by(|a, b| a.total_cmp(b)).unwrap();
            let start = thread.max(arrival);
            *thread = start + random.exponential(run_time);
            tasks.push(Task { arrival, start, end: *thread, failed: random.uniform() < 0.02 });
        }
        let [before, after] = [1, 2].map(|n| {
            let mut window = Window::default();
            (n * self.window..(n + 1) * self.window).for_each(|s| window.push(sample(&tasks, s)));
            window
        });
        let (verdict, findings, _) = judge(&before, &after, super::Waits::Count);
        (verdict, findings)
    }
}

fn sample(tasks: &[Task], second: usize) -> Arc<Sample> {
    let (from, to) = (second as f64, second as f64 + 1.0);
    let present: Vec<_> = tasks.iter().filter(|t| t.arrival < to && t.end >= from).collect();
    let count = |holds: &dyn Fn(&Task) -> bool| present.iter().filter(|t| holds(t)).count();
    let started = present.iter().filter(|t| (from..to).contains(&t.start));
    let busy: f64 = present.iter().map(|t| (t.end.min(to) - t.start.max(from)).max(0.0)).sum();
    let oldest = present.iter().find(|t| t.start >= to);
    Arc::new(Sample {
        gauges: Gauges {
            queued: count(&|t| t.start >= to),
            oldest_wait_seconds: oldest.map_or(0.0, |t| to - t.arrival),
            ..Gauges::default()
        },
        counts: Counts {
            submitted: count(&|t| t.arrival >= from) as u64,
            succeeded: count(&|t| t.end < to && !t.failed) as u64,
            failed: count(&|t| t.end < to && t.failed) as u64,
            returned: count(&|t| t.end < to) as u64,
            ..Counts::default()
        },
        queue_wait: spread(started.map(|t| t.start - t.arrival)),
        run_time: spread(present.iter().filter(|t| t.end < to).map(|t| t.end - t.start)),
        busy_seconds: busy,
        cpu_seconds: Some(busy),
        ..Sample::default()
    })
}

fn spread(seconds: impl Iterator<Item = f64>) -> SparseHistogram {
    let buckets: Vec<_> = seconds.map(|time| (time, 1)).collect();
    let sum: f64 = buckets.iter().map(|(time, _)| time).sum();
    serde_json::from_value(json!({ "sum_seconds": sum, "buckets": buckets })).unwrap()
}

fn reverts(scenario: Scenario, threads_after: usize) -> Vec<Vec<String>> {
    let verdicts = (1..=RUNS).map(|seed| scenario.verdict(seed, threads_after));
    verdicts.filter(|(verdict, _)| *verdict == Verdict::Reverted).map(|(_, why)| why).collect()
}

#[test]
fn noise_on_a_healthy_pool_reverts_at_most_one_change_in_a_hundred() {
    let found = HEALTHY.map(|scenario| (scenario, reverts(scenario, scenario.threads)));
    let counts = found.each_ref().map(|(_, reverts)| reverts.len() as u64);
    println!("reverted of {RUNS}: {counts:?}");
    assert!(counts.iter().all(|n| *n <= RUNS / 100), "{found:?}");
}

#[test]
fn too_few_threads_are_caught_through_the_same_noise() {
    let busy = HEALTHY.iter().filter(|scenario| scenario.threads >= 4);
    let counts: Vec<_> = busy.map(|s| reverts(*s, s.threads / 2).len() as u64).collect();
    println!("reverted of {RUNS}: {counts:?}");
    assert!(counts.iter().all(|n| *n >= RUNS * 9 / 10), "{counts:?}");
}

#[test]
fn a_window_in_which_the_process_was_stopped_is_not_kept() {
    let window = |lengths: &[f64]| {
        let mut window = Window::default();
        for seconds in lengths.iter().copied() {
            let tasks = 100 * seconds as u64;
            let counts = Counts { submitted: tasks, succeeded: tasks, ..Counts::default() };
            window.push(Arc::new(Sample { seconds, counts, ..Sample::default() }));
        }
        window
    };
    let (whole, stopped) = (window(&[1.0; 10]), window(&[1.0, 9.0]));
    assert_eq!(judge(&whole, &whole, super::Waits::Count).0, Verdict::Kept);
    for (before, after) in [(&whole, &stopped), (&stopped, &whole)] {
        let (verdict, findings, _) = judge(before, after, super::Waits::Count);
        assert_eq!(verdict, Verdict::Inconclusive);
        assert_eq!(findings, ["the process was stopped for about 9s"]);
    }
}

#[test]
fn a_large_fall_among_few_tasks_is_not_kept() {
    use crate::{Evidence, Summary};

    let period = |succeeded: u64| Summary {
        seconds: 10.0,
        counts: Counts { submitted: succeeded, succeeded, ..Counts::default() },
        gauges: Gauges { jobs_waiting: 850, job_workers: 1, ..Gauges::default() },
        goodput_rate: succeeded as f64 / 10.0,
        ..Summary::default()
    };
    let (verdict, findings) =
        Evidence { before: period(30), after: period(12) }.verdict(1.0, super::Waits::Count);
    assert!(verdict == Verdict::Inconclusive && findings[0].contains("longer"), "{findings:?}");
}
