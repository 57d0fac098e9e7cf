//! Attempts that outlast their time, and pools whose threads are stuck.

use std::sync::mpsc;
use std::time::Duration;

use millpond::{ManualClock, Pool};
use millpond_store::{JobState, Jobs, NewJob};

use crate::support::puppet::{Puppet, Turn};
use crate::support::site::{Site, on_every_store};
use crate::support::{HOUR, eager, finishes, pool, reaches, until, work};

on_every_store! {
    a_late_success_counts_and_no_retry_runs_beside_it,
    a_success_after_seeing_the_timeout_does_not_count,
    a_success_after_seeing_the_shutdown_signal_does_not_count,
    a_worker_whose_threads_are_stuck_leaves_jobs_to_others,
    a_job_behind_a_stuck_thread_goes_to_another_worker,
}

const LIMIT: Duration = Duration::from_secs(5);

/// Starts a job, and lets its time run out. The worker has polled twice since.
fn overrun(site: &Site, jobs: &Jobs) -> (Puppet, Turn) {
    let clock = ManualClock::default();
    let pool = Pool::builder("jobs").threads(3).run_timeout(LIMIT).clock(&clock).build().unwrap();
    let puppet = Puppet::start(eager(jobs, &pool).lease(HOUR * 2));
    let id = jobs.enqueue(&work("slow")).unwrap();
    let turn = puppet.next();
    clock.advance(LIMIT * 2);
    for _ in 0..2 {
        site.age("lease_until", 1);
        until(|| {
            assert_eq!(jobs.status(id).unwrap().state, JobState::Running);
            site.leases_beyond(90) == 1
        });
    }
    (puppet, turn)
}

fn a_late_success_counts_and_no_retry_runs_beside_it(site: &Site) {
    let jobs = site.open();
    let (puppet, turn) = overrun(site, &jobs);
    let id = turn.id.unwrap();
    turn.succeed("sent");
    let status = finishes(&jobs, id);
    assert_eq!((status.state, status.attempts), (JobState::Succeeded, 1));
    assert!(puppet.has_no_turn());
}

fn a_success_after_seeing_the_timeout_does_not_count(site: &Site) {
    let jobs = site.open();
    let (_puppet, turn) = overrun(site, &jobs);
    let id = turn.id.unwrap();
    turn.wait_for_cancel();
    turn.succeed("the first half");
    let status = reaches(&jobs, id, JobState::Scheduled);
    assert!(
        status.result.is_none() && status.errors[0].message.contains("timed out"),
        "{status:?}"
    );
}

fn a_success_after_seeing_the_shutdown_signal_does_not_count(site: &Site) {
    let jobs = site.open();
    let id = jobs.enqueue(&work("long")).unwrap();
    let puppet = Puppet::start(eager(&jobs, &pool(1)));
    let turn = puppet.next();
    let closed = puppet.worker.close_async(Duration::ZERO, HOUR);
    turn.wait_for_cancel();
    turn.succeed("the first half");
    pollster::block_on(closed);
    let status = jobs.status(id).unwrap();
    assert_eq!((status.state, status.attempts), (JobState::Waiting, 0));
}

/// celery 6500.
fn a_worker_whose_threads_are_stuck_leaves_jobs_to_others(site: &Site) {
    let (jobs, stuck_pool) = (site.open(), pool(2));
    let stuck = Puppet::start(eager(&site.open(), &stuck_pool));
    let ids = jobs.enqueue_all([&work("hangs"), &work("hangs")]).unwrap();
    let _turns = [stuck.next(), stuck.next()];
    // The jobs are over, and their handlers keep the threads.
    ids.iter().for_each(|&id| jobs.cancel(id).unwrap());
    until(|| stuck_pool.snapshot().lingering == 2);

    jobs.enqueue_all((0..4).map(|n| NewJob::new(&work(n)))).unwrap();
    until(|| stuck_pool.snapshot().jobs_waiting > 0);
    assert_eq!(stuck_pool.snapshot().queued, 0);
    let idle = Puppet::start(eager(&jobs, &pool(4)));
    let turns = [(); 4].map(|()| idle.next());
    assert!(turns.iter().all(|turn| turn.number == 1));
}

fn a_job_behind_a_stuck_thread_goes_to_another_worker(site: &Site) {
    let (jobs, shared, (_release, gate)) = (site.open(), pool(1), mpsc::channel::<()>());
    let busy = Puppet::start(eager(&site.open(), &shared));
    jobs.enqueue_all([&work("first"), &work("second")]).unwrap();
    let turn = busy.next();
    // Another user of the pool is next, and never returns.
    shared.execute(move || _ = gate.recv()).unwrap();
    let first = turn.id.unwrap();
    drop(turn);
    reaches(&jobs, first, JobState::Succeeded);

    let idle = Puppet::start(eager(&jobs, &pool(1)));
    let turn = idle.next();
    assert_eq!((turn.name.as_str(), turn.number), ("second", 1));
}
