//! Async handlers under the settings of their pool, their limiter and a fleet's budget.

use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use millpond::{Limiter, Pool};
use millpond_store::{Attempt, JobState, NewJob, Worker, WorkerBuilder};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;

use super::*;
use crate::support::{HOUR, PATIENCE, Work, eager, pool, reaches, work};

/// An attempt that has begun. It succeeds when this is dropped.
struct Begun {
    attempt: Attempt,
    release: oneshot::Sender<()>,
}

struct Mailer {
    _worker: Worker,
    begun: Receiver<Begun>,
    _runtime: Runtime,
}

impl Mailer {
    fn start(builder: WorkerBuilder, limiter: &Limiter) -> Self {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_time().build().unwrap();
        let (begins, begun) = mpsc::channel();
        let send = move |_: Work, attempt: Attempt| {
            let (release, released) = oneshot::channel();
            drop(begins.send(Begun { attempt, release }));
            async move {
                _ = released.await;
                Ok(String::new())
            }
        };
        let worker = builder.handle_async(runtime.handle(), limiter, send).start().unwrap();
        Self { _worker: worker, begun, _runtime: runtime }
    }

    #[track_caller]
    fn next(&self) -> Begun {
        self.begun.recv_timeout(PATIENCE).expect("an attempt starts")
    }
}

#[test]
fn the_deadline_of_the_pool_drops_an_async_attempt_and_frees_its_permit() {
    let (site, limiter) = (Site::sqlite(), Limiter::new("mail", 1));
    let pool = Pool::builder("jobs").deadline(Duration::from_millis(1)).build().unwrap();
    let jobs = site.open();
    let mailer = Mailer::start(eager(&jobs, &pool), &limiter);
    let id = jobs.enqueue(&work("slow")).unwrap();
    let slow = mailer.next();
    let status = reaches(&jobs, id, JobState::Scheduled);
    assert!(status.errors[0].message.contains("timed out"), "{status:?}");
    assert_eq!((slow.release.is_closed(), limiter.snapshot().in_use), (true, 0));
}

#[test]
fn a_timeout_that_is_set_live_ends_an_async_attempt_that_is_already_running() {
    let site = Site::sqlite();
    let (jobs, pool) = (site.open(), pool(1));
    let mailer = Mailer::start(eager(&jobs, &pool), &Limiter::new("mail", 1));
    let id = jobs.enqueue(&work("hangs")).unwrap();
    let hung = mailer.next();
    pool.reconfigure(|settings| settings.run_timeout = Some(Duration::from_millis(1))).unwrap();
    let status = reaches(&jobs, id, JobState::Scheduled);
    assert!(status.errors[0].message.contains("timed out"), "{status:?}");
    assert!(hung.release.is_closed());
}

#[test]
fn async_jobs_start_by_priority_and_are_listed_as_holders() {
    let (site, limiter) = (Site::sqlite(), Limiter::new("mail", 1));
    let (jobs, pool) = (site.open(), pool(1));
    let ids = jobs.enqueue_all([0, 2, 1].map(|n| NewJob::new(&work(n)).priority(n))).unwrap();
    let mailer = Mailer::start(eager(&jobs, &pool), &limiter);
    for index in [1, 2, 0] {
        let begun = mailer.next();
        assert_eq!(begun.attempt.id(), Some(ids[index]));
        let holder = limiter.holders().remove(0);
        assert_eq!((holder.kind, holder.location.file()), (Some("work"), file!()));
        assert!(pool.running().is_empty(), "it has no thread, and so no stack");
    }
}

#[test]
fn a_paused_pool_starts_no_async_job_and_lets_a_running_one_finish() {
    let site = Site::sqlite();
    let (jobs, pool) = (site.open(), pool(1));
    let mailer = Mailer::start(eager(&jobs, &pool), &Limiter::new("mail", 2));
    let running = jobs.enqueue(&work("running")).unwrap();
    let begun = mailer.next();
    pool.pause();
    // A claim that was planned before the pause has been answered by then.
    site.wait_for_renewal(running);
    let later = jobs.enqueue(&work("later")).unwrap();
    site.wait_for_renewal(running);
    drop(begun);
    reaches(&jobs, running, JobState::Succeeded);
    assert_eq!(jobs.status(later).unwrap().state, JobState::Waiting);
    pool.resume();
    assert_eq!(mailer.next().attempt.id(), Some(later));
}

#[test]
fn an_async_handler_runs_each_slot_of_a_schedule_in_turn() {
    let site = Site::sqlite();
    let (jobs, cron) = (site.open(), yearly().catch_up(2));
    let builder = eager(&jobs, &pool(1)).schedule("report", cron.clone(), &work("report"));
    let mailer = Mailer::start(builder, &Limiter::new("mail", 2));
    pass_years(&site, &jobs, 2);
    let first = mailer.next();
    site.wait_for_renewal(first.attempt.id().unwrap());
    assert!(mailer.begun.try_recv().is_err());
    let slot = first.attempt.slot().unwrap();
    drop(first);
    assert_eq!(mailer.next().attempt.slot(), cron.next_after(slot));
}

#[test]
fn async_jobs_keep_to_a_share_of_a_budget_and_ask_for_more_while_jobs_wait() {
    let (site, limiter) = (Site::sqlite(), Limiter::new("mail", 10));
    let (jobs, pool, quota) = (site.open(), pool(1), limiter.quota().unwrap());
    jobs.enqueue_all((0..30).map(|n| NewJob::new(&work(n)))).unwrap();
    let mailer = Mailer::start(eager(&jobs, &pool), &limiter);
    until(|| limiter.snapshot().jobs_waiting > 0);
    assert_eq!(quota.take_demand(), 10, "with no share, it has to ask for one");

    quota.grant([(2, quota.now() + HOUR)]);
    let running = [mailer.next(), mailer.next()];
    site.wait_for_renewal(running[0].attempt.id().unwrap());
    assert!(mailer.begun.try_recv().is_err());
    assert_eq!(quota.take_demand(), 10);
}

#[test]
fn a_paused_worker_does_not_ask_for_more_of_a_budget() {
    let (site, limiter) = (Site::sqlite(), Limiter::new("mail", 10));
    let (jobs, pool, quota) = (site.open(), pool(1), limiter.quota().unwrap());
    quota.grant([(2, quota.now() + HOUR)]);
    pool.pause();
    jobs.enqueue_all((0..30).map(|n| NewJob::new(&work(n)))).unwrap();
    let _mailer = Mailer::start(eager(&jobs, &pool), &limiter);
    until(|| limiter.snapshot().jobs_waiting > 0);
    assert_eq!(quota.take_demand(), 0);
}
