//! Processes that end normally with jobs still in memory.

use std::process;

use millpond::Pool;
use millpond_store::{Attempt, Jobs, Spilled};

use crate::support::child::{self, Child, say};
use crate::support::site::{Site, on_every_store};
use crate::support::{Other, drowsy};

on_every_store! {
    spilled_jobs_are_run_or_stored_when_main_returns,
    spilled_jobs_are_run_or_stored_when_the_process_exits,
    enqueues_that_nobody_awaits_are_stored_when_the_process_exits,
}

const JOBS: u32 = 500;

/// How many jobs a child in this role ran, and how many it left in the store.
fn fate(role: &str, site: &Site) -> (u64, u64) {
    let argument = format!("{role} {}", site.location());
    let child = Child::start("jobs::exit::a_child_with_nothing_to_do_stores_nothing", &argument);
    let ran = std::iter::from_fn(|| child.hear()).count() as u64;
    let stats = site.open().stats().unwrap();
    assert!(stats.iter().all(|kind| kind.running == 0), "{stats:?}");
    (ran, stats.iter().map(|kind| kind.waiting).sum())
}

/// The children's `main`.
#[test]
fn a_child_with_nothing_to_do_stores_nothing() {
    let Some(argument) = child::argument() else {
        return assert_eq!(fate("none", &Site::sqlite()), (0, 0));
    };
    let (role, location) = argument.split_once(' ').unwrap();
    let jobs = Jobs::open(location).unwrap();
    if role == "enqueues" {
        (0..JOBS).for_each(|n| drop(jobs.enqueue_async(&Other(n))));
        process::exit(0);
    }
    let pool = Pool::builder("jobs").threads(1).queue_capacity(1000).build().unwrap();
    pool.pause();
    let handle = |_: Other, _: &Attempt| {
        say("ran");
        Ok(())
    };
    let worker = drowsy(&jobs, &pool).handle(handle).start().unwrap();
    for n in (0..JOBS).filter(|_| role != "none") {
        assert_eq!(worker.spill(&Other(n)).unwrap(), Spilled::InMemory);
    }
    if role == "exits" {
        process::exit(0);
    }
}

fn spilled_jobs_are_run_or_stored_when_main_returns(site: &Site) {
    assert_eq!(fate("returns", site), (0, JOBS.into()));
}

fn spilled_jobs_are_run_or_stored_when_the_process_exits(site: &Site) {
    assert_eq!(fate("exits", site), (0, JOBS.into()));
}

fn enqueues_that_nobody_awaits_are_stored_when_the_process_exits(site: &Site) {
    assert_eq!(fate("enqueues", site), (0, JOBS.into()));
}
