//! Efficiency on short CPU-bound tasks, against threads that need no queue.

use std::hint::black_box;
use std::thread;

use crate::pools::{Execute, WORKERS, executors, jdk};
use crate::probes::{tally, timing};
use crate::workload::{Measure, Rivals, Scale, Workload};

const TASKS: u64 = 12_000;
const TASK_NS: u64 = 10_000;

pub fn workload() -> Workload {
    let mut contenders = executors!(|P| round::<P>());
    contenders.extend(jdk("short-tasks", &[WORKERS as u64, TASKS, TASK_NS]));
    Workload {
        name: "short-tasks",
        title: "10 µs tasks",
        contenders,
        measures: vec![
            Measure::new("% of bare threads", Scale::Efficiency)
                .at_least(0.9, Rivals::BEST_CRATE)
                .beside_all(),
        ],
    }
}

/// A fixed amount of work, so that time spent preempted does not count as progress.
#[inline(never)]
fn compute(steps: u64) {
    black_box((0..steps).fold(black_box(1_u64), |x, _| (x ^ (x >> 7)).wrapping_mul(0x9E37_79B9)));
}

fn steps_a_task() -> u64 {
    const STEPS: u64 = 100_000;
    let fastest = (0..10).map(|_| timing::nanos(|| compute(STEPS))).fold(f64::INFINITY, f64::min);
    ((STEPS * TASK_NS) as f64 / fastest) as u64
}

/// A task that captures 24 bytes, computes for `steps` and records `number`.
pub fn task(number: u64, steps: u64) -> impl FnOnce() + Send + 'static {
    let echo = tally::echo::<2>(number);
    move || {
        compute(steps);
        tally::record(echo());
    }
}

fn round<P: Execute>() -> Vec<f64> {
    let steps = steps_a_task();
    let bare = timing::nanos(|| {
        thread::scope(|scope| {
            for _ in 0..WORKERS {
                scope.spawn(|| (0..TASKS / WORKERS as u64).for_each(|n| task(n, steps)()));
            }
        });
    });
    let pool = P::started(WORKERS);
    let pass = |tasks| {
        tally::complete(tasks, || (0..tasks).for_each(|n| pool.execute(task(n, steps))));
    };
    pass(TASKS / 10);
    vec![100.0 * bare / timing::nanos(|| pass(TASKS))]
}
