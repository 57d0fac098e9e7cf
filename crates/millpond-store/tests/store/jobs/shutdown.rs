//! Closing a worker, or its pool.

use std::sync::mpsc;
use std::time::Duration;

use millpond_store::{Attempt, JobState, NewJob, Permanent, Spilled};

use crate::support::puppet::Puppet;
use crate::support::site::{Site, on_every_store};
use crate::support::{HOUR, Once, drowsy, eager, pool, reaches, until, work};

on_every_store! {
    unstarted_jobs_go_back_with_their_attempts,
    a_job_that_stops_when_signalled_goes_back,
    a_job_that_will_not_stop_is_reported,
    shutting_the_pool_down_closes_the_worker,
    a_permanent_failure_stands_after_the_signal,
    a_job_with_one_attempt_is_never_handed_back_once_started,
}

/// pg-boss 759.
fn unstarted_jobs_go_back_with_their_attempts(site: &Site) {
    let (jobs, pool, (release, gate)) = (site.open(), pool(2), mpsc::channel::<()>());
    // With one thread taken, the second job that it claims has to queue.
    pool.execute(move || _ = gate.recv()).unwrap();
    until(|| pool.snapshot().running == 1);
    let ids = jobs.enqueue_all((0..3).map(|n| NewJob::new(&work(n)))).unwrap();
    let puppet = Puppet::start(drowsy(&jobs, &pool));
    let turn = puppet.next();
    reaches(&jobs, ids[1], JobState::Running);

    let closed = puppet.worker.close_async(HOUR, HOUR);
    let status = reaches(&jobs, ids[1], JobState::Waiting);
    assert_eq!((status.attempts, status.errors), (0, vec![]));
    drop((turn, release));
    let report = pollster::block_on(closed);
    assert_eq!((report.handed_back, report.still_running, report.unrecorded), (1, 0, 0));
    assert_eq!(jobs.status(ids[0]).unwrap().state, JobState::Succeeded);
    assert!(puppet.has_no_turn());
}

fn a_job_that_stops_when_signalled_goes_back(site: &Site) {
    let jobs = site.open();
    let id = jobs.enqueue(&work("long")).unwrap();
    let puppet = Puppet::start(eager(&jobs, &pool(1)));
    let turn = puppet.next();
    let closed = puppet.worker.close_async(Duration::ZERO, HOUR);
    turn.wait_for_cancel();
    turn.fail("interrupted");
    assert_eq!(pollster::block_on(closed).handed_back, 1);
    let status = jobs.status(id).unwrap();
    assert_eq!((status.state, status.attempts, status.errors), (JobState::Waiting, 0, vec![]));
}

fn a_job_that_will_not_stop_is_reported(site: &Site) {
    let jobs = site.open();
    let id = jobs.enqueue(&work("stubborn")).unwrap();
    let puppet = Puppet::start(eager(&jobs, &pool(1)));
    let turn = puppet.next();
    assert_eq!(puppet.worker.close(Duration::ZERO, Duration::ZERO).still_running, 1);
    // The process goes on, and so the job is kept from other workers until its handler returns.
    site.wait_for_renewal(id);
    drop(turn);
    assert_eq!(reaches(&jobs, id, JobState::Succeeded).attempts, 1);
}

fn shutting_the_pool_down_closes_the_worker(site: &Site) {
    let (jobs, pool) = (site.open(), pool(1));
    jobs.enqueue_all([&work("running"), &work("waiting")]).unwrap();
    let puppet = Puppet::start(eager(&jobs, &pool));
    let turn = puppet.next();
    pool.shutdown();
    drop(turn);
    until(|| {
        let stats = jobs.stats().unwrap().remove(0);
        (stats.succeeded, stats.waiting) == (1, 1)
    });
    assert!(eager(&jobs, &pool).start().unwrap_err().to_string().contains("shut down"));
}

fn a_permanent_failure_stands_after_the_signal(site: &Site) {
    let jobs = site.open();
    let id = jobs.enqueue(&work("hopeless")).unwrap();
    let puppet = Puppet::start(eager(&jobs, &pool(1)));
    let turn = puppet.next();
    let closed = puppet.worker.close_async(Duration::ZERO, HOUR);
    turn.wait_for_cancel();
    turn.fail(Permanent::new("no such order"));
    pollster::block_on(closed);
    assert_eq!(jobs.status(id).unwrap().state, JobState::Dead);
}

fn a_job_with_one_attempt_is_never_handed_back_once_started(site: &Site) {
    let jobs = site.open();
    let (begins, begun) = mpsc::channel();
    let handle = move |Once, attempt: &Attempt| {
        let (release, gate) = mpsc::channel::<()>();
        begins.send(release)?;
        // The stored job heeds its signal, and the spilled one does not.
        match attempt.id() {
            Some(_) => Ok(millpond::current::sleep(HOUR)?),
            None => Ok(_ = gate.recv()),
        }
    };
    let worker = eager(&jobs, &pool(2)).handle(handle).start().unwrap();
    jobs.enqueue(&Once).unwrap();
    assert_eq!(worker.spill(&Once).unwrap(), Spilled::InMemory);
    let _releases = [(); 2].map(|()| begun.recv().unwrap());
    worker.close(Duration::ZERO, Duration::ZERO);
    until(|| jobs.stats().unwrap()[0].running == 0);
    assert_eq!(jobs.stats().unwrap()[0].dead, 2);
}
