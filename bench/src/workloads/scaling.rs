//! Cost of a task with 100,000 keys, priorities or timers in the pool, against 10,000.
//!
//! A pass holds every task back until all are in, then lets them run; both halves are timed.

use std::time::Duration;

use millpond::{ManualClock, Pool, Submitter};

use crate::pools::{WORKERS, bounded, watch};
use crate::probes::{tally, timing};
use crate::workload::{Contender, Measure, Rivals, Scale, Workload};

const SMALL: u64 = 10_000;
const LARGE: u64 = 100_000;
/// One at the head of its key, and one behind it.
const TASKS_A_KEY: u64 = 2;

pub fn keys() -> Workload {
    workload("scale-keys", "100,000 keys against 10,000", || keyed(LARGE), || keyed(SMALL))
}

pub fn priorities() -> Workload {
    let title = "100,000 priorities against 10,000";
    workload("scale-priorities", title, || ranked(LARGE), || ranked(SMALL))
}

pub fn timers() -> Workload {
    workload("scale-timers", "100,000 timers against 10,000", || timed(LARGE), || timed(SMALL))
}

fn workload(
    name: &'static str,
    title: &'static str,
    large: fn() -> Vec<f64>,
    small: fn() -> Vec<f64>,
) -> Workload {
    let smaller = Rivals { label: "a tenth as many", names: &["millpond/10k"] };
    Workload {
        name,
        title,
        contenders: vec![
            Contender::rust("millpond/100k", large),
            Contender::rust("millpond/10k", small),
        ],
        measures: vec![Measure::new("ns a task", Scale::Cost).at_least(0.5, smaller)],
    }
}

fn roomy() -> millpond::Builder {
    let room = (LARGE * TASKS_A_KEY) as usize;
    bounded().threads(WORKERS).queue_capacity(room).scheduled_capacity(room)
}

fn keyed(keys: u64) -> Vec<f64> {
    queued(keys * TASKS_A_KEY, |task, n| task.key(timing::scatter(n, keys)))
}

fn ranked(priorities: u64) -> Vec<f64> {
    queued(priorities, |task, n| task.priority(timing::scatter(n, priorities) as i32))
}

fn queued(tasks: u64, option: impl Fn(Submitter, u64) -> Submitter) -> Vec<f64> {
    let pool = watch::pool(roomy().build().unwrap());
    round(&pool, tasks, || pool.pause(), option, || pool.resume())
}

fn timed(timers: u64) -> Vec<f64> {
    let clock = ManualClock::default();
    let pool = watch::pool(roomy().clock(&clock).build().unwrap());
    let delay = |n| Duration::from_millis(1 + timing::scatter(n, timers));
    let fire = || clock.advance(Duration::from_millis(timers));
    round(&pool, timers, || (), |task, n| task.after(delay(n)), fire)
}

fn round(
    pool: &Pool,
    tasks: u64,
    hold: impl Fn(),
    option: impl Fn(Submitter, u64) -> Submitter,
    release: impl Fn(),
) -> Vec<f64> {
    pool.prestart().unwrap();
    vec![timing::nanos_each(tasks, |tasks| {
        tally::complete(tasks, || {
            hold();
            for n in 0..tasks {
                option(pool.task("scaling"), n).execute(tally::task(n)).unwrap();
            }
            release();
        });
    })]
}
