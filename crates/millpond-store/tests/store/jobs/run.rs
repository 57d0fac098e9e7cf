//! A job's way through a worker.

use std::cell::RefCell;
use std::sync::mpsc;

use millpond_store::{Attempt, ErrorKind, JobState, Jobs, NewJob, Permanent};

use crate::support::puppet::Puppet;
use crate::support::site::{Site, on_every_store};
use crate::support::{
    HOUR, Other, PATIENCE, Work, drowsy, eager, eventually, pool, reaches, until, work,
};

on_every_store! {
    progress_and_the_result_can_be_read_elsewhere,
    jobs_start_by_priority_then_age_over_all_kinds,
    a_delayed_job_waits_until_it_is_due,
    failures_back_off_then_die_and_can_be_retried,
    only_the_latest_errors_are_kept,
    a_permanent_failure_is_not_retried,
    priority_decides_among_many_delayed_jobs,
    jobs_that_cannot_run_do_not_hide_one_that_can,
    a_key_is_held_while_its_job_waits_to_retry,
    cancelling_signals_a_running_job,
    the_trace_context_travels,
    a_worker_takes_only_what_its_pool_has_room_for,
    rival_workers_run_each_job_once,
    only_finished_jobs_are_pruned,
}

fn progress_and_the_result_can_be_read_elsewhere(site: &Site) {
    let (jobs, pool) = (site.open(), pool(1));
    let puppet = Puppet::start(eager(&site.open(), &pool));
    let id = jobs.enqueue(&work("export")).unwrap();
    let turn = puppet.next();
    assert_eq!((turn.name.as_str(), turn.id, turn.number), ("export", Some(id), 1));

    turn.inside(|attempt| attempt.progress(3, u64::MAX));
    let progress = eventually(|| jobs.status(id).unwrap().progress);
    assert_eq!((progress.done, progress.total), (3, u64::MAX));
    turn.succeed("a\0file");
    let status = reaches(&jobs, id, JobState::Succeeded);
    assert_eq!(status.output::<Work>().unwrap().unwrap(), "a\0file");
    assert_eq!((status.attempts, status.max_attempts), (1, Some(3)));
    assert_eq!(jobs.cancel(id).unwrap_err().kind(), ErrorKind::Conflict);
    assert_eq!(jobs.retry(id).unwrap_err().kind(), ErrorKind::Conflict);
    assert!(pool.wait_idle(PATIENCE));
    assert_eq!(pool.snapshot().tasks.succeeded, 1);
}

fn jobs_start_by_priority_then_age_over_all_kinds(site: &Site) {
    let (jobs, (ran, order)) = (site.open(), mpsc::channel());
    let job = |(n, priority): (u32, i32)| {
        if n % 2 == 0 { NewJob::new(&work(n)) } else { NewJob::new(&Other(n)) }.priority(priority)
    };
    jobs.enqueue_all((0..).zip([0, 0, -1, 5, 5, 0, 9, -1]).map(job)).unwrap();
    let also = ran.clone();
    let _worker = eager(&jobs, &pool(1))
        .handle(move |Work(n), _: &Attempt| Ok(ran.send(n.parse()?).map(|()| n)?))
        .handle(move |Other(n), _: &Attempt| Ok(also.send(n)?))
        .start();
    assert_eq!(Vec::from_iter(order.iter().take(8)), [6, 3, 4, 0, 1, 5, 2, 7]);
}

fn a_delayed_job_waits_until_it_is_due(site: &Site) {
    let jobs = site.open();
    let later = jobs.enqueue(NewJob::new(&work("later")).after(HOUR).priority(1)).unwrap();
    let now = jobs.enqueue(&work("now")).unwrap();
    let puppet = Puppet::start(eager(&jobs, &pool(2)));
    assert_eq!(puppet.next().name, "now");
    reaches(&jobs, now, JobState::Succeeded);
    assert_eq!(jobs.status(later).unwrap().state, JobState::Scheduled);
    site.age("due_at", 2);
    assert_eq!(puppet.next().name, "later");
}

fn failures_back_off_then_die_and_can_be_retried(site: &Site) {
    let jobs = site.open();
    let puppet = Puppet::start(eager(&jobs, &pool(1)));
    let id = jobs.enqueue(&work("flaky")).unwrap();
    let turn = puppet.next();
    let first_token = turn.token;
    turn.fail("refused");
    let status = reaches(&jobs, id, JobState::Scheduled);
    let pause = status.due.duration_since(status.errors[0].time).unwrap();
    assert!((2700..=3600).contains(&pause.as_secs()), "{pause:?}");

    site.age("due_at", 2);
    puppet.next().end_with(|| panic!("a \0 byte"));
    until(|| jobs.status(id).unwrap().errors.len() == 2);
    site.age("due_at", 2);
    puppet.next().fail("é".repeat(5000));
    let errors = reaches(&jobs, id, JobState::Dead).errors;
    let told = Vec::from_iter(errors.iter().map(|error| (error.attempt, error.message.as_str())));
    let long = "é".repeat(2048);
    assert_eq!(told, [(1, "refused"), (2, "its handler panicked: a \u{fffd} byte"), (3, &long)]);

    jobs.retry(id).unwrap();
    let turn = puppet.next();
    assert!(turn.number == 1 && turn.token > first_token);
    drop(turn);
    assert_eq!(reaches(&jobs, id, JobState::Succeeded).errors, errors);
}

fn only_the_latest_errors_are_kept(site: &Site) {
    let jobs = site.open();
    let puppet = Puppet::start(eager(&jobs, &pool(1)));
    let id = jobs.enqueue(&work("hopeless")).unwrap();
    for round in 0..22 {
        puppet.next().fail(Permanent::new(round.to_string()));
        reaches(&jobs, id, JobState::Dead);
        jobs.retry(id).unwrap();
    }
    let errors = jobs.status(id).unwrap().errors;
    assert_eq!((errors.len(), errors[0].message.as_str()), (20, "failed for good: 2"));
}

fn a_permanent_failure_is_not_retried(site: &Site) {
    let jobs = site.open();
    let puppet = Puppet::start(eager(&jobs, &pool(1)));
    let id = jobs.enqueue(&work("hopeless")).unwrap();
    puppet.next().fail(Permanent::new("no such order"));
    let status = reaches(&jobs, id, JobState::Dead);
    assert_eq!(
        (status.attempts, &*status.errors[0].message),
        (1, "failed for good: no such order")
    );
}

/// solid_queue 237.
fn priority_decides_among_many_delayed_jobs(site: &Site) {
    let jobs = site.open();
    jobs.enqueue_all((0..10_000).map(|n| NewJob::new(&work(n)).after(HOUR))).unwrap();
    jobs.enqueue(NewJob::new(&work("urgent")).priority(1).after(HOUR * 2)).unwrap();
    site.age("due_at", 3);
    assert_eq!(Puppet::start(drowsy(&jobs, &pool(1))).next().name, "urgent");
}

/// oban 1498. The worker polls just once.
fn jobs_that_cannot_run_do_not_hide_one_that_can(site: &Site) {
    let jobs = site.open();
    jobs.enqueue_all((0..100).map(|n| NewJob::new(&Other(n)).priority(1))).unwrap();
    jobs.enqueue_all((0..100).map(|n| NewJob::new(&work(n)).priority(1).after(HOUR))).unwrap();
    jobs.enqueue(&work("able")).unwrap();
    let puppet = Puppet::start(drowsy(&jobs, &pool(1)));
    assert_eq!(puppet.next().name, "able");
    assert_eq!(jobs.stats().unwrap()[0].waiting, 100);
}

/// pg-boss 535.
fn a_key_is_held_while_its_job_waits_to_retry(site: &Site) {
    let jobs = site.open();
    let puppet = Puppet::start(eager(&jobs, &pool(1)));
    let enqueue = || jobs.enqueue(NewJob::new(&work("keyed")).unique_key(7)).unwrap();
    let id = enqueue();
    puppet.next().fail("once");
    reaches(&jobs, id, JobState::Scheduled);
    assert_eq!(enqueue(), id);
    jobs.enqueue(&work("next")).unwrap();
    assert_eq!(puppet.next().name, "next");
    site.age("due_at", 2);
    assert_eq!(puppet.next().number, 2);
}

fn cancelling_signals_a_running_job(site: &Site) {
    let jobs = site.open();
    let puppet = Puppet::start(eager(&site.open(), &pool(1)));
    let ids = jobs.enqueue_all([&work("running"), &work("waiting"), &work("last")]).unwrap();
    let turn = puppet.next();
    jobs.cancel(ids[1]).unwrap();
    jobs.cancel(ids[0]).unwrap();
    turn.wait_for_cancel();
    turn.succeed("too late");
    assert_eq!(puppet.next().name, "last");
    reaches(&jobs, ids[2], JobState::Succeeded);
    let status = jobs.status(ids[0]).unwrap();
    assert_eq!((status.state, status.result), (JobState::Cancelled, None));
    jobs.cancel(ids[0]).unwrap();
}

fn the_trace_context_travels(site: &Site) {
    thread_local!(static TRACE: RefCell<Option<String>> = const { RefCell::new(None) });
    let restore = |trace: &str, run: &mut dyn FnMut()| {
        TRACE.set(Some(trace.to_owned()));
        run();
        TRACE.set(None);
    };
    let current = || TRACE.with_borrow(Clone::clone);
    let jobs = Jobs::builder(site.location()).propagate(current, restore).open().unwrap();
    restore("00-abc-01", &mut || _ = jobs.enqueue(&work("traced")).unwrap());
    let puppet = Puppet::start(eager(&jobs, &pool(1)));
    assert_eq!(puppet.next().inside(move |_| current()).as_deref(), Some("00-abc-01"));
}

fn a_worker_takes_only_what_its_pool_has_room_for(site: &Site) {
    let (jobs, pool) = (site.open(), pool(2));
    jobs.enqueue_all((0..10).map(|n| NewJob::new(&work(n)))).unwrap();
    let puppet = Puppet::start(eager(&jobs, &pool).lease(HOUR * 2));
    let _turns = [puppet.next(), puppet.next()];
    // A renewal shows that it has polled since.
    site.age("lease_until", 1);
    until(|| site.leases_beyond(90) == 2);
    let stats = jobs.stats().unwrap().remove(0);
    assert_eq!((stats.running, stats.waiting, pool.snapshot().queued), (2, 8, 0));
}

fn rival_workers_run_each_job_once(site: &Site) {
    let (jobs, (ran, runs)) = (site.open(), mpsc::channel());
    let workers = [(); 3].map(|()| {
        let (ran, also) = (ran.clone(), ran.clone());
        eager(&site.open(), &pool(4))
            .handle(move |Other(n), _: &Attempt| Ok(ran.send(n)?))
            .handle(move |Work(n), _: &Attempt| Ok(also.send(n.parse()?).map(|()| n)?))
            .start()
            .unwrap()
    });
    jobs.enqueue_all((0..500).map(|n| NewJob::new(&Other(n)))).unwrap();
    jobs.enqueue_all((500..1000).map(|n| NewJob::new(&work(n)))).unwrap();
    until(|| jobs.stats().unwrap().iter().all(|kind| kind.succeeded == 500));
    for worker in workers {
        assert_eq!(worker.close(HOUR, HOUR).lost_leases, 0);
    }
    let mut runs = Vec::from_iter(runs.try_iter());
    runs.sort_unstable();
    assert_eq!(runs, Vec::from_iter(0..1000));
}

fn only_finished_jobs_are_pruned(site: &Site) {
    let jobs = site.open();
    let puppet = Puppet::start(eager(&jobs, &pool(1)));
    let later = || jobs.enqueue(NewJob::new(&work("later")).after(HOUR)).unwrap();
    let (scheduled, cancelled, unknown) = (later(), later(), jobs.enqueue(&Other(0)).unwrap());
    jobs.cancel(cancelled).unwrap();
    let dead = jobs.enqueue(&work("dead")).unwrap();
    puppet.next().fail(Permanent::new("no"));
    let done = jobs.enqueue(&work("done")).unwrap();
    drop(puppet.next());
    reaches(&jobs, done, JobState::Succeeded);

    site.age("created_at", 1000);
    site.age("finished_at", 25);
    until(|| jobs.status(done).is_err() && jobs.status(cancelled).is_err());
    assert!([scheduled, unknown, dead].into_iter().all(|id| jobs.status(id).is_ok()));
    assert!(later() > done, "an id is never used again");

    let _strict = Puppet::start(eager(&jobs, &pool(1)).keep_dead(HOUR));
    until(|| jobs.status(dead).is_err());
}
