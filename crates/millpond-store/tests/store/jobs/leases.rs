//! Renewal, rescue and fencing.

use std::thread;

use millpond_store::{JobState, NewJob};

use crate::support::puppet::Puppet;
use crate::support::site::{Site, on_every_store};
use crate::support::{HOUR, Work, drowsy, eager, pool, reaches, until, work};

on_every_store! {
    a_frozen_worker_cannot_undo_its_successor,
    a_stale_attempt_cannot_end_a_newer_one,
    a_rescue_never_undoes_a_finish,
    a_long_job_on_a_busy_pool_runs_once,
    a_lost_lease_cancels_the_task,
    a_claim_of_format_1_counts_as_started,
}

/// oban 532.
fn a_frozen_worker_cannot_undo_its_successor(site: &Site) {
    let jobs = site.open();
    let id = jobs.enqueue(&work("contested")).unwrap();
    let frozen = Puppet::start(drowsy(&site.open(), &pool(1)));
    let stale = frozen.next();
    site.end_leases();
    let successor = Puppet::start(eager(&jobs, &pool(1)));
    successor.next().succeed("new");
    reaches(&jobs, id, JobState::Succeeded);

    stale.fail("old");
    assert_eq!(frozen.worker.close(HOUR, HOUR).lost_leases, 1);
    let status = jobs.status(id).unwrap();
    assert_eq!((status.state, status.attempts), (JobState::Succeeded, 2));
    assert_eq!(status.output::<Work>().unwrap().unwrap(), "new");
    assert!(status.errors.len() == 1 && status.errors[0].message.contains("lease ended"));
}

fn a_stale_attempt_cannot_end_a_newer_one(site: &Site) {
    let jobs = site.open();
    let id = jobs.enqueue(&work("contested")).unwrap();
    let frozen = Puppet::start(drowsy(&site.open(), &pool(1)));
    let stale = frozen.next();
    site.end_leases();
    let successor = Puppet::start(eager(&jobs, &pool(1)));
    let fresh = successor.next();
    assert!(fresh.token > stale.token);

    stale.inside(|attempt| attempt.progress(9, 9));
    stale.succeed("old");
    assert_eq!(frozen.worker.close(HOUR, HOUR).lost_leases, 1);
    let status = jobs.status(id).unwrap();
    assert_eq!((status.state, status.progress, status.result), (JobState::Running, None, None));
}

/// river 1302. Whichever of the two is first, the other changes nothing.
fn a_rescue_never_undoes_a_finish(site: &Site) {
    let jobs = site.open();
    let ids = jobs.enqueue_all((0..32).map(|n| NewJob::new(&work(n)))).unwrap();
    let finisher = Puppet::start(drowsy(&site.open(), &pool(32)));
    let turns = Vec::from_iter(ids.iter().map(|_| finisher.next()));
    let closed = finisher.worker.close_async(HOUR, HOUR);
    site.end_leases();

    // It rescues jobs of any kind, and claims none of these.
    let rescuer = eager(&jobs, &pool(1)).handle(|_: crate::support::Other, _: &_| Ok(()));
    let _rescuer = thread::scope(|scope| {
        scope.spawn(|| turns.into_iter().for_each(|turn| turn.succeed("done")));
        rescuer.start()
    });
    let lost = pollster::block_on(closed).lost_leases;
    let mut rescued = 0;
    for status in ids.iter().map(|&id| jobs.status(id).unwrap()) {
        match (status.state, status.errors.len(), status.result) {
            (JobState::Succeeded, 0, Some(_)) => {}
            (JobState::Waiting, 1, None) => rescued += 1,
            mixed => panic!("{mixed:?}"),
        }
    }
    assert_eq!(rescued, lost);
}

/// pg-boss 555.
fn a_long_job_on_a_busy_pool_runs_once(site: &Site) {
    let jobs = site.open();
    let id = jobs.enqueue(&work("long")).unwrap();
    let busy = Puppet::start(eager(&site.open(), &pool(1)).lease(HOUR * 2));
    let turn = busy.next();
    let rival = Puppet::start(eager(&jobs, &pool(1)));
    for _half_a_lease in 0..10 {
        site.age("lease_until", 1);
        until(|| site.leases_beyond(90) == 1);
    }
    drop(turn);
    assert_eq!(reaches(&jobs, id, JobState::Succeeded).attempts, 1);
    assert!(rival.has_no_turn());
}

fn a_lost_lease_cancels_the_task(site: &Site) {
    let jobs = site.open();
    jobs.enqueue(&work("taken")).unwrap();
    let puppet = Puppet::start(eager(&jobs, &pool(1)));
    let turn = puppet.next();
    // As another worker's claim would.
    site.sql("UPDATE JOBS SET token = token + 1");
    turn.wait_for_cancel();
}

/// Such a claim does not say whether its job has started, so it must not inherit the answer "no".
fn a_claim_of_format_1_counts_as_started(site: &Site) {
    let (jobs, (_release, gate)) = (site.open(), std::sync::mpsc::channel::<()>());
    let (id, busy) = (jobs.enqueue(&work("queued")).unwrap(), pool(1));
    busy.execute(move || _ = gate.recv()).unwrap();
    until(|| busy.snapshot().running == 1);
    let puppet = Puppet::start(drowsy(&jobs, &busy));
    reaches(&jobs, id, JobState::Running);
    assert_eq!(puppet.worker.close(HOUR, HOUR).handed_back, 1);

    site.sql(
        "UPDATE JOBS SET state = 'running', attempts = 1, token = token + 1, lease_until = due_at",
    );
    site.end_leases();
    assert_eq!(Puppet::start(eager(&jobs, &pool(1))).next().number, 2);
}
