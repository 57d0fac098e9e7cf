//! Handlers that run on a Tokio runtime.

use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use millpond::{BoxError, Limiter, Pool};
use millpond_store::{Attempt, JobId, JobState, Jobs, NewJob, Spilled, Worker, WorkerBuilder};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;

use crate::support::site::{Site, on_every_store};
use crate::support::{
    HOUR, Once, Other, PATIENCE, Work, eager, finishes, pool, reaches, until, work,
};

on_every_store! {
    many_wait_on_one_thread_and_the_limiter_bounds_them,
    errors_and_panics_are_retried_and_counted,
    a_cancel_or_a_lost_lease_drops_the_future,
    a_timeout_drops_the_future,
    closing_waits_and_then_drops_the_future,
    a_job_with_one_attempt_is_not_started_twice,
    a_full_pool_and_a_full_limiter_do_not_hold_each_other_up,
    jobs_go_back_when_their_runtime_has_gone,
}

type Order = Box<dyn FnOnce() -> Result<String, BoxError> + Send>;

/// An attempt that waits to be told how to end. The sender closes when its future is dropped.
struct Waiting(JobId, oneshot::Sender<Order>);

impl Waiting {
    fn end_with(self, order: impl FnOnce() -> Result<String, BoxError> + Send + 'static) {
        assert!(self.1.send(Box::new(order)).is_ok());
    }

    fn wait_until_dropped(&self) {
        until(|| self.1.is_closed());
    }
}

struct Service {
    worker: Worker,
    begun: Receiver<Waiting>,
    runtime: Runtime,
}

impl Service {
    fn start(builder: WorkerBuilder, limiter: &Limiter) -> Self {
        let (runtime, (begins, begun)) = (runtime(), mpsc::channel());
        let handle = move |_: Work, attempt: Attempt| {
            let (tell, told) = oneshot::channel::<Order>();
            drop(begins.send(Waiting(attempt.id().unwrap(), tell)));
            async move {
                attempt.progress(1, 2);
                told.await?()
            }
        };
        let worker = builder.handle_async(runtime.handle(), limiter, handle).start().unwrap();
        Self { worker, begun, runtime }
    }

    #[track_caller]
    fn next(&self) -> Waiting {
        self.begun.recv_timeout(PATIENCE).expect("an attempt starts")
    }
}

fn runtime() -> Runtime {
    Builder::new_multi_thread().worker_threads(1).enable_time().build().unwrap()
}

fn one_running(jobs: &Jobs, pool: &Pool) -> (Service, Waiting) {
    let service = Service::start(eager(jobs, pool), &Limiter::new("mail", 1));
    jobs.enqueue(&work("mail")).unwrap();
    let waiting = service.next();
    (service, waiting)
}

fn many_wait_on_one_thread_and_the_limiter_bounds_them(site: &Site) {
    let (jobs, pool, limiter) = (site.open(), pool(1), Limiter::new("mail", 50));
    let ids = jobs.enqueue_all((0..200).map(|n| NewJob::new(&work(n)))).unwrap();
    let service = Service::start(eager(&jobs, &pool), &limiter);
    let mut waiting = Vec::from_iter((0..50).map(|_| service.next()));
    site.wait_for_renewal(ids[0]);
    assert!(service.begun.try_recv().is_err());
    assert_eq!((jobs.stats().unwrap()[0].running, pool.snapshot().threads), (50, 0));
    assert_eq!(jobs.status(ids[0]).unwrap().progress.map(|progress| progress.done), Some(1));

    until(|| limiter.snapshot().jobs_waiting == 150);
    assert_eq!(pool.snapshot().jobs_waiting, 0);

    limiter.reconfigure(|settings| settings.concurrency = 60).unwrap();
    waiting.extend((0..10).map(|_| service.next()));
    let rest = (60..200).map(|_| service.next());
    waiting.into_iter().chain(rest).for_each(|job| job.end_with(|| Ok("sent".into())));
    until(|| jobs.stats().unwrap()[0].succeeded == 200);
    assert_eq!(jobs.status(ids[0]).unwrap().output::<Work>().unwrap().unwrap(), "sent");
    assert_eq!((pool.snapshot().tasks.succeeded, limiter.snapshot().in_use), (200, 0));
    assert!(matches!(service.worker.spill(&work("spilled")).unwrap(), Spilled::Stored(_)));
}

fn errors_and_panics_are_retried_and_counted(site: &Site) {
    let (jobs, pool) = (site.open(), pool(1));
    let (service, waiting) = one_running(&jobs, &pool);
    let id = waiting.0;
    waiting.end_with(|| Err("refused".into()));
    reaches(&jobs, id, JobState::Scheduled);
    jobs.run_now(id).unwrap();
    service.next().end_with(|| panic!("broken"));
    until(|| jobs.status(id).unwrap().errors.len() == 2);
    let errors = jobs.status(id).unwrap().errors;
    assert_eq!(
        [&errors[0].message, &errors[1].message],
        ["refused", "its handler panicked: broken"]
    );
    let (kind, tasks) = pool.snapshot().kinds.into_iter().find(|kind| kind.1.started > 0).unwrap();
    assert_eq!((kind, tasks.submitted, tasks.failed, tasks.panicked), ("work", 2, 1, 1));
}

fn a_cancel_or_a_lost_lease_drops_the_future(site: &Site) {
    let (jobs, pool) = (site.open(), pool(1));
    let (service, cancelled) = one_running(&jobs, &pool);
    site.open().cancel(cancelled.0).unwrap();
    cancelled.wait_until_dropped();

    jobs.enqueue(&work("taken")).unwrap();
    let taken = service.next();
    // As another worker's claim would.
    site.sql("UPDATE JOBS SET token = token + 1");
    taken.wait_until_dropped();
    until(|| pool.snapshot().tasks.cancelled == 2);
}

fn a_timeout_drops_the_future(site: &Site) {
    let pool = Pool::builder("jobs").run_timeout(Duration::from_millis(1)).build().unwrap();
    let jobs = site.open();
    let (_service, waiting) = one_running(&jobs, &pool);
    let status = reaches(&jobs, waiting.0, JobState::Scheduled);
    assert!(waiting.1.is_closed(), "no retry can begin beside it");
    assert_eq!(status.errors[0].message, "it timed out after 1ms");
    assert_eq!(pool.snapshot().tasks.timed_out, 1);
}

fn closing_waits_and_then_drops_the_future(site: &Site) {
    let jobs = site.open();
    let service = Service::start(eager(&jobs, &pool(1)), &Limiter::new("mail", 2));
    jobs.enqueue_all([&work("quick"), &work("slow")]).unwrap();
    let (quick, slow) = (service.next(), service.next());
    let (closed, quick_id) = (service.worker.close_async(HOUR, HOUR), quick.0);
    quick.end_with(|| Ok("sent".into()));
    reaches(&jobs, quick_id, JobState::Succeeded);
    assert!(!slow.1.is_closed());

    service.worker.close(Duration::ZERO, HOUR);
    let report = pollster::block_on(closed);
    assert_eq!((report.handed_back, report.still_running, slow.1.is_closed()), (1, 0, true));
    let status = jobs.status(slow.0).unwrap();
    assert_eq!((status.state, status.attempts), (JobState::Waiting, 0));
}

fn a_job_with_one_attempt_is_not_started_twice(site: &Site) {
    let (jobs, runtime, (begins, begun)) = (site.open(), runtime(), mpsc::channel());
    let id = jobs.enqueue(&Once).unwrap();
    let handle = move |Once, _| {
        begins.send(()).unwrap();
        std::future::pending()
    };
    let limiter = Limiter::new("mail", 1);
    let worker = eager(&jobs, &pool(1)).handle_async(runtime.handle(), &limiter, handle).start();
    begun.recv_timeout(PATIENCE).unwrap();
    worker.unwrap().close(Duration::ZERO, HOUR);
    let status = finishes(&jobs, id);
    assert!(status.state == JobState::Dead && status.errors[0].message.contains("shutdown"));
}

fn a_full_pool_and_a_full_limiter_do_not_hold_each_other_up(site: &Site) {
    let (jobs, (begins, begun)) = (site.open(), mpsc::channel());
    let blocking = move |Other(_), _: &Attempt| {
        let (release, gate) = mpsc::channel::<()>();
        begins.send(release)?;
        Ok(_ = gate.recv())
    };
    jobs.enqueue_all((0..5).map(|n| NewJob::new(&Other(n)).priority(1))).unwrap();
    jobs.enqueue_all((0..5).map(|n| NewJob::new(&work(n)))).unwrap();
    let service = Service::start(eager(&jobs, &pool(1)).handle(blocking), &Limiter::new("mail", 1));
    let release = begun.recv_timeout(PATIENCE).unwrap();
    (0..3).for_each(|_| service.next().end_with(|| Ok("sent".into())));

    let _holds_the_permit = service.next();
    drop(release);
    (0..4).for_each(|_| drop(begun.recv_timeout(PATIENCE).unwrap()));
    until(|| jobs.stats().unwrap().iter().map(|kind| kind.succeeded).eq([5, 3]));
}

fn jobs_go_back_when_their_runtime_has_gone(site: &Site) {
    let jobs = site.open();
    let builder = eager(&jobs, &pool(1)).handle(|_: Other, _: &_| Ok(()));
    let service = Service::start(builder, &Limiter::new("mail", 1));
    let id = jobs.enqueue(&work("mail")).unwrap();
    let _waiting = service.next();
    drop(service.runtime);
    assert_eq!(reaches(&jobs, id, JobState::Waiting).attempts, 0);

    let token = || site.sql(&format!("SELECT token FROM JOBS WHERE id = {id}"));
    let before = token();
    for n in 0..3 {
        reaches(&jobs, jobs.enqueue(&Other(n)).unwrap(), JobState::Succeeded);
    }
    assert_eq!(token(), before, "it is not claimed again");
}

#[test]
fn the_trace_context_is_there_after_each_await() {
    thread_local!(static TRACE: std::cell::Cell<Option<String>> = const { std::cell::Cell::new(None) });
    let restore = |trace: &str, run: &mut dyn FnMut()| {
        TRACE.set(Some(trace.to_owned()));
        run();
        TRACE.set(None);
    };
    let (site, runtime) = (Site::sqlite(), runtime());
    let jobs = Jobs::builder(site.location()).propagate(|| None, restore).open().unwrap();
    let id = jobs.enqueue(NewJob::new(&work("traced")).trace("00-abc-01")).unwrap();
    let handle = async |_: Work, _: Attempt| {
        TRACE.take();
        tokio::task::yield_now().await;
        Ok(TRACE.take().unwrap_or_default())
    };
    let limiter = Limiter::new("mail", 1);
    let _worker = eager(&jobs, &pool(1)).handle_async(runtime.handle(), &limiter, handle).start();
    assert_eq!(finishes(&jobs, id).output::<Work>().unwrap().unwrap(), "00-abc-01");
}
