//! Workers on pools and limiters that find their own size.

use std::time::Duration;

use millpond::{Growth, ManualClock, Pool};
use millpond_store::{Attempt, JobState, Jobs, NewJob};

use crate::support::puppet::Puppet;
use crate::support::site::{Site, on_every_store};
use crate::support::{HOUR, eager, until, work};

on_every_store! {
    a_worker_holds_a_few_more_jobs_than_the_limit_and_leaves_the_rest,
    an_attempt_reports_an_overload_to_its_pool,
}

/// It starts with a limit of 8.
fn adaptive(clock: &ManualClock) -> Pool {
    let builder = Pool::builder("jobs").core_threads(8).max_threads(200).growth(Growth::Adaptive);
    let pool = builder.clock(clock).build().unwrap();
    pool.reconfigure(|settings| settings.core_threads = 1).unwrap();
    pool
}

fn enqueue(jobs: &Jobs, count: usize) -> Vec<millpond_store::JobId> {
    jobs.enqueue_all((0..count).map(|n| NewJob::new(&work(n)))).unwrap()
}

fn a_worker_holds_a_few_more_jobs_than_the_limit_and_leaves_the_rest(site: &Site) {
    let (jobs, pool) = (site.open(), adaptive(&ManualClock::new()));
    let ids = enqueue(&jobs, 100);
    let puppet = Puppet::start(jobs.worker(&pool).lease(HOUR).poll(HOUR));
    let mut turns = Vec::from_iter((0..8).map(|_| puppet.next()));
    turns.pop();
    turns.push(puppet.next());
    until(|| pool.snapshot().queued >= 3);
    assert!(puppet.has_no_turn());
    let is_left = |id: &&_| jobs.status(**id).unwrap().state != JobState::Running;
    assert!(ids.iter().filter(is_left).count() >= 85);
}

fn an_attempt_reports_an_overload_to_its_pool(site: &Site) {
    let clock = ManualClock::new();
    let (jobs, pool) = (site.open(), adaptive(&clock));
    enqueue(&jobs, 8);
    let puppet = Puppet::start(eager(&jobs, &pool));
    [(); 8]
        .map(|()| puppet.next())
        .into_iter()
        .for_each(|turn| turn.inside(Attempt::report_overload));
    until(|| pool.snapshot().tasks.succeeded == 8);
    clock.advance(Duration::from_secs(1));
    assert_eq!(pool.snapshot().tuning.unwrap().overloaded_at, Some(8));
}

#[cfg(feature = "tokio")]
#[test]
fn an_async_attempt_reports_an_overload_to_its_limiter() {
    let (folder, clock) = (tempfile::TempDir::new().unwrap(), ManualClock::new());
    let jobs = Jobs::open(folder.path().join("jobs.db")).unwrap();
    let builder = millpond::Limiter::builder("mail").concurrency(8).adaptive(true);
    let limiter = builder.clock(&clock).build().unwrap();
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_time().build().unwrap();
    let handle = |_: crate::support::Work, attempt: Attempt| async move {
        attempt.report_overload();
        Ok::<_, millpond::BoxError>(String::new())
    };
    let worker =
        eager(&jobs, &crate::support::pool(1)).handle_async(runtime.handle(), &limiter, handle);
    let _worker = worker.start().unwrap();
    enqueue(&jobs, 4);
    until(|| limiter.snapshot().hold_time.count() == 4);
    clock.advance(Duration::from_secs(1));
    drop(limiter.try_acquire());
    assert_eq!(limiter.snapshot().tuning.unwrap().overloaded_at, Some(8));
}
