//! Jobs on pools that have other users, other settings or another scheduler.

use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use millpond::{Limiter, ManualClock, Pool, Submitter, WhenFull};
use millpond_store::{JobState, NewJob};

use super::*;
use crate::support::puppet::Puppet;
use crate::support::{PATIENCE, eager, finishes, pool, reaches, work};

/// Starts a task that blocks until the sender is dropped.
fn start_blocked(on: &Submitter) -> Sender<()> {
    let ((started, has_started), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
    let task = move || {
        started.send(()).unwrap();
        _ = released.recv();
    };
    on.execute(task).unwrap();
    has_started.recv_timeout(PATIENCE).unwrap();
    release
}

#[test]
fn a_job_waits_in_the_store_for_a_full_pool_under_every_policy() {
    let policies = [
        WhenFull::Reject,
        WhenFull::Discard,
        WhenFull::DiscardOldest,
        WhenFull::CallerRuns,
        WhenFull::Wait(PATIENCE),
    ];
    let site = Site::sqlite();
    let jobs = site.open();
    for policy in policies {
        let builder = Pool::builder("jobs").threads(1).queue_capacity(1).when_full(policy);
        let pool = builder.build().unwrap();
        let puppet = Puppet::start(eager(&jobs, &pool));
        let first = jobs.enqueue(&work("first")).unwrap();
        let (turn, other) = (puppet.next(), pool.submit(|| 7).unwrap());
        let second = jobs.enqueue(&work("second")).unwrap();
        site.wait_for_renewal(first);
        assert_eq!(jobs.status(second).unwrap().state, JobState::Waiting, "{policy:?}");

        drop(turn);
        assert_eq!(other.join().unwrap(), 7);
        drop(puppet.next());
        assert_eq!(reaches(&jobs, second, JobState::Succeeded).attempts, 1);
        puppet.worker.close(PATIENCE, PATIENCE);
    }
}

#[test]
fn the_deadline_of_a_pool_fails_an_attempt_and_the_job_is_retried() {
    let (site, clock) = (Site::sqlite(), ManualClock::new());
    let builder = Pool::builder("jobs").threads(1).deadline(Duration::from_secs(5));
    let (jobs, pool) = (site.open(), builder.clock(&clock).build().unwrap());
    let puppet = Puppet::start(eager(&jobs, &pool));
    let id = jobs.enqueue(&work("slow")).unwrap();
    let turn = puppet.next();
    clock.advance(Duration::from_secs(5));
    turn.wait_for_cancel();
    drop(turn);
    let status = reaches(&jobs, id, JobState::Scheduled);
    assert!(status.errors[0].message.contains("timed out"), "{status:?}");
}

/// Blocks one task of `on`, queues more behind it, and expects a job to get an idle thread.
fn a_job_passes(pool: &Pool, on: &Submitter) {
    let site = Site::sqlite();
    let (jobs, _release) = (site.open(), start_blocked(on));
    (0..8).for_each(|_| on.execute(|| ()).unwrap());
    // With the queue full, only an idle thread is room for a job.
    pool.reconfigure(|settings| settings.queue_capacity = 8).unwrap();
    let puppet = Puppet::start(eager(&jobs, pool));
    let id = jobs.enqueue(&work("mail")).unwrap();
    drop(puppet.next());
    assert_eq!(finishes(&jobs, id).state, JobState::Succeeded);
    assert_eq!(pool.snapshot().queued, 8);
}

#[test]
fn tasks_behind_a_busy_key_do_not_keep_jobs_from_idle_threads() {
    let pool = pool(2);
    a_job_passes(&pool, &pool.task("checkout").key("cart"));
}

#[test]
fn tasks_behind_a_tenants_cap_do_not_keep_jobs_from_idle_threads() {
    let pool = Pool::builder("jobs").threads(2).tenant_threads(1).build().unwrap();
    a_job_passes(&pool, &pool.task("report").tenant("acme"));
}

#[test]
fn a_handler_can_join_a_task_of_its_own_full_pool() {
    let site = Site::sqlite();
    let (jobs, pool) = (site.open(), pool(1));
    let puppet = Puppet::start(eager(&jobs, &pool));
    let id = jobs.enqueue(&work("parent")).unwrap();
    let child = pool.task("child");
    puppet.next().end_with(move || Ok(child.run(|| "from the child".to_owned()).join()?));
    assert_eq!(finishes(&jobs, id).result.as_deref(), Some("\"from the child\""));
}

#[test]
fn a_job_does_not_take_the_thread_that_a_slot_has_reserved() {
    let site = Site::sqlite();
    let pool = Pool::builder("jobs").threads(2).queue_capacity(0).build().unwrap();
    let (jobs, slot) = (site.open(), pool.task("upload").try_reserve().unwrap());
    let ids = jobs.enqueue_all([&work(1), &work(2)]).unwrap();
    let puppet = Puppet::start(eager(&jobs, &pool));
    let _first = puppet.next();
    site.wait_for_renewal(ids[0]);
    assert!(puppet.has_no_turn());
    assert_eq!(slot.submit(|| 7).join().unwrap(), 7);
    assert_eq!(puppet.next().id, Some(ids[1]));
}

#[test]
fn jobs_run_and_can_be_cancelled_on_a_work_stealing_pool() {
    let site = Site::sqlite();
    let (jobs, pool) = (site.open(), Pool::builder("jobs").work_stealing(1).build().unwrap());
    let puppet = Puppet::start(eager(&jobs, &pool));
    let cancelled = jobs.enqueue(&work("cancelled")).unwrap();
    let turn = puppet.next();
    jobs.cancel(cancelled).unwrap();
    until(|| pool.snapshot().lingering == 1);
    drop(turn);
    let next = jobs.enqueue(&work("next")).unwrap();
    drop(puppet.next());
    reaches(&jobs, next, JobState::Succeeded);
    assert_eq!(jobs.status(cancelled).unwrap().state, JobState::Cancelled);
}

#[test]
fn a_running_job_and_its_permit_are_listed_under_its_kind() {
    let site = Site::sqlite();
    let (jobs, pool, limiter) = (site.open(), pool(1), Limiter::new("db", 1));
    let puppet = Puppet::start(eager(&jobs, &pool));
    let (id, db) = (jobs.enqueue(&work("query")).unwrap(), limiter.clone());
    let turn = puppet.next();
    let _permit = turn.inside(move |_| db.acquire().join().unwrap());
    let (task, holder) = (pool.running().remove(0), limiter.holders().remove(0));
    assert_eq!((task.kind(), task.id()), ("work", Some(id.to_string().as_str())));
    assert_eq!((holder.pool.as_deref(), holder.kind), (Some("jobs"), Some("work")));
}

#[test]
fn a_paused_pool_leaves_jobs_in_the_store_and_lets_a_running_one_finish() {
    let site = Site::sqlite();
    let (jobs, pool) = (site.open(), pool(2));
    let puppet = Puppet::start(eager(&jobs, &pool));
    let running = jobs.enqueue(&work("running")).unwrap();
    let turn = puppet.next();
    pool.pause();
    let later = jobs.enqueue(&work("later")).unwrap();
    site.wait_for_renewal(running);
    drop(turn);
    reaches(&jobs, running, JobState::Succeeded);
    assert_eq!(reaches(&jobs, later, JobState::Waiting).attempts, 0);
    assert!(puppet.has_no_turn());
    pool.resume();
    assert_eq!(puppet.next().id, Some(later));
}

#[test]
fn a_worker_follows_its_pool_to_a_larger_and_a_smaller_size() {
    let site = Site::sqlite();
    let (jobs, pool) = (site.open(), pool(1));
    let resize = |threads: usize| {
        let resized = pool.reconfigure(|settings| {
            settings.core_threads = threads;
            settings.max_threads = threads;
        });
        resized.unwrap();
    };
    jobs.enqueue_all((0..6).map(|n| NewJob::new(&work(n)))).unwrap();
    let puppet = Puppet::start(eager(&jobs, &pool));
    let kept = puppet.next();
    resize(3);
    let more = [puppet.next(), puppet.next()];
    resize(1);
    drop(more);
    until(|| jobs.stats().unwrap()[0].succeeded == 2);
    site.wait_for_renewal(kept.id.unwrap());
    assert!(puppet.has_no_turn());
    drop(kept);
    assert_eq!(puppet.next().number, 1);
}
