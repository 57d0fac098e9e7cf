//! Jobs that wait for a pool are its backlog.

use std::time::Duration;

use millpond_store::NewJob;

use crate::support::puppet::Puppet;
use crate::support::site::{Site, on_every_store};
use crate::support::{HOUR, eager, pool, until, work};

on_every_store! {
    a_pool_knows_of_its_waiting_jobs_for_as_long_as_its_worker_is_behind,
    every_job_that_succeeds_is_goodput,
}

fn a_pool_knows_of_its_waiting_jobs_for_as_long_as_its_worker_is_behind(site: &Site) {
    let (jobs, pool) = (site.open(), pool(1));
    jobs.enqueue_all((0..5).map(|n| NewJob::new(&work(n)))).unwrap();
    let puppet = Puppet::start(eager(&jobs, &pool));
    let turn = puppet.next();
    until(|| pool.snapshot().jobs_waiting == 4);
    let now = pool.snapshot();
    assert!(now.job_workers == 1 && now.oldest_job_wait > Duration::ZERO, "{now:?}");

    drop(turn);
    (0..4).for_each(|_| drop(puppet.next()));
    until(|| pool.snapshot().jobs_waiting == 0);
    puppet.worker.close(HOUR, HOUR);
    until(|| pool.snapshot().job_workers == 0);
}

fn every_job_that_succeeds_is_goodput(site: &Site) {
    let (jobs, pool) = (site.open(), pool(4));
    jobs.enqueue_all((0..500).map(|n| NewJob::new(&work(n)))).unwrap();
    let puppet = Puppet::start(eager(&jobs, &pool));
    (0..500).for_each(|_| drop(puppet.next()));
    puppet.worker.close(HOUR, HOUR);
    assert!(pool.wait_idle(HOUR));
    let tasks = pool.snapshot().tasks;
    assert!(tasks.succeeded >= 500 && tasks.unwanted == 0, "{tasks:?}");
}
