//! Throughput of tasks that do nothing and return nothing.

use std::thread;

use crate::pools::{Execute, WORKERS, executors, jdk};
use crate::probes::{tally, timing};
use crate::workload::{Contender, Measure, Rivals, Scale, Workload};

/// Tasks in a pass: three times what a bounded queue holds.
pub const TASKS: u64 = 200_000;

pub fn one_producer() -> Workload {
    Workload {
        name: "execute",
        title: "`execute`, 1 producer",
        contenders: contenders::<WORKERS, 1>(),
        measures: vec![cost(2.0).beside_all()],
    }
}

pub fn four_producers() -> Workload {
    Workload {
        name: "execute-4-producers",
        title: "`execute`, 4 producers",
        contenders: contenders::<WORKERS, 4>(),
        measures: vec![cost(1.3).beside_all()],
    }
}

pub fn many_workers() -> Workload {
    Workload {
        name: "execute-32-workers",
        title: "`execute`, 1 producer, 32 workers",
        contenders: contenders::<32, 1>(),
        measures: vec![cost(2.0).beside_all()],
    }
}

fn cost(target: f64) -> Measure {
    Measure::new("ns a task", Scale::Cost).at_least(target, Rivals::BEST_CRATE)
}

fn contenders<const THREADS: usize, const PRODUCERS: u64>() -> Vec<Contender> {
    let mut contenders = executors!(|P| round::<P>(THREADS, PRODUCERS));
    contenders.extend(jdk("execute", &[THREADS as u64, PRODUCERS, TASKS, timing::SPAN_MS]));
    contenders
}

fn round<P: Execute>(workers: usize, producers: u64) -> Vec<f64> {
    let pool = P::started(workers);
    produce(producers, TASKS, |n| pool.execute(tally::task(n)))
}

/// Times passes of `tasks` calls to `submit`, shared evenly among `producers` threads.
pub fn produce(producers: u64, tasks: u64, submit: impl Fn(u64) + Sync) -> Vec<f64> {
    let share = |producer: u64, tasks: u64| {
        for n in producer * tasks / producers..(producer + 1) * tasks / producers {
            submit(n);
        }
    };
    vec![timing::nanos_each(tasks, |tasks| {
        tally::complete(tasks, || {
            thread::scope(|scope| {
                for producer in 1..producers {
                    scope.spawn(move || share(producer, tasks));
                }
                share(0, tasks);
            });
        });
    })]
}
