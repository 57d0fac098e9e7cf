//! Throughput when many producers and many workers meet at a small, full queue.
//!
//! Every size is given for one core, so that a larger machine is as crowded as a small one.

use std::thread;

use super::{execute, short_tasks};
use crate::pools::{
    Execute, Futures, Qubit, Rayon, RustyPool, Threadpool, Tokio, bounded, channel, contenders,
    watch,
};
use crate::probes::tally;
use crate::workload::{Contender, Measure, Scale, Workload};

const PRODUCERS_A_CORE: usize = 4;
const WORKERS_A_CORE: usize = 16;
const PLACES_A_CORE: usize = 32;
const TASKS_A_CORE: usize = 10_000;
/// About a microsecond of work. Workers would keep up with empty tasks, and leave room in the queue.
const STEPS: u64 = 700;

pub fn workload() -> Workload {
    let mut contenders: Vec<Contender> = vec![
        Contender::rust("millpond", || {
            let builder = bounded().threads(workers()).queue_capacity(places());
            round(watch::pool(builder.build().unwrap()))
        }),
        Contender::rust("channel", || round(channel(workers(), places()))),
    ];
    contenders.extend(contenders!(|P| round(<P as Execute>::new(workers()));
        "rayon" => Rayon,
        "tokio" => Tokio,
        "threadpool" => Threadpool,
        "rusty_pool" => RustyPool,
        "futures" => Futures,
        "qubit" => Qubit,
    ));
    Workload {
        name: "contention",
        title: "A full queue, with 4 producers and 16 workers a core",
        contenders,
        measures: vec![Measure::new("ns a task", Scale::Cost).beside_all()],
    }
}

/// The cores that this process may use, up to as many as the tally has room for.
fn cores() -> usize {
    thread::available_parallelism().unwrap().get().min(tally::MOST_THREADS / WORKERS_A_CORE)
}

fn workers() -> usize {
    WORKERS_A_CORE * cores()
}

fn places() -> usize {
    PLACES_A_CORE * cores()
}

fn round(pool: impl Execute) -> Vec<f64> {
    let pool = pool.warmed(workers());
    let producers: u64 = (PRODUCERS_A_CORE * cores()) as u64;
    let tasks: u64 = (TASKS_A_CORE * cores()) as u64;
    execute::produce(producers, tasks, |n| pool.execute(short_tasks::task(n, STEPS)))
}
