//! A limiter's waiters are shed by the same rules, with hold time for run time.

use std::collections::VecDeque;

use millpond::{ErrorKind, Limiter};

use super::*;

fn limiter(deadline: Option<Duration>) -> (Limiter, ManualClock) {
    let clock = ManualClock::default();
    let limiter = Limiter::builder("db").concurrency(1).clock(&clock).build().unwrap();
    limiter.reconfigure(|s| s.deadline = deadline).unwrap();
    (limiter, clock)
}

#[test]
fn a_deadline_keeps_goodput_at_capacity_and_the_line_short() {
    let (limiter, clock) = limiter(Some(ms(500)));
    let mut line = VecDeque::from([limiter.acquire()]);
    for _ in 0..1000 {
        let permit = std::iter::from_fn(|| line.pop_front()).find_map(|it| outcome(it).ok());
        for _ in 0..2 {
            line.push_back(limiter.acquire());
            clock.advance(ms(10));
        }
        drop(permit.unwrap());
    }
    let now = limiter.snapshot();
    assert!(now.goodput() >= 990 && now.shed >= 900, "{now:?}");
    assert!(now.wait_time.quantile(0.95).unwrap() < ms(150), "{now:?}");
}

#[test]
fn a_waiter_expires_at_the_deadline_and_a_late_permit_is_wasted() {
    let (limiter, clock) = limiter(Some(ms(500)));
    let (permit, waiter) = (limiter.try_acquire().unwrap(), limiter.acquire());
    clock.advance(ms(600));
    assert_eq!(failure(waiter), ErrorKind::Expired);
    assert_eq!(limiter.snapshot().busy_time, ms(600), "a permit counts while it is out");
    drop(permit);
    let now = limiter.snapshot();
    assert_eq!((now.expired, now.late, now.goodput(), now.wasted_time), (1, 1, 0, ms(600)));
}

#[test]
fn with_no_deadline_a_waiter_is_shed_only_by_its_tasks_timeout() {
    let (limiter, clock) = limiter(None);
    let pool = sized(1, 1, 10).clock(&clock).build().unwrap();
    let first = limiter.try_acquire().unwrap();
    clock.advance(ms(100));
    drop(first);

    let (held, asker) = (limiter.try_acquire().unwrap(), limiter.clone());
    let in_task = pool.task("work").timeout(ms(200)).submit(move || asker.acquire().join().err());
    eventually(|| (limiter.snapshot().waiters == 1).then_some(()).ok_or("no waiter"));
    let patient = limiter.acquire();
    clock.advance(ms(150));
    drop(held);
    assert_eq!(value(in_task.unwrap()).map(|error| error.kind()), Some(ErrorKind::Expired));
    drop(value(patient));
}

#[test]
fn a_permit_that_a_cancelled_task_returns_is_wasted() {
    let ((limiter, _clock), gate) = (limiter(None), Gate::default());
    let (pool, holder, work) = (sized(1, 1, 1).build().unwrap(), limiter.clone(), gate.task());
    let call = pool.run(move || {
        let _permit = holder.try_acquire().unwrap();
        work();
    });
    gate.await_arrivals(1);
    drop(call);
    gate.open();
    drain(&pool);
    assert_eq!((limiter.snapshot().late, limiter.snapshot().goodput()), (1, 0));
}

#[cfg(feature = "tower")]
#[tokio::test]
async fn so_is_that_of_a_tower_request_which_is_dropped() {
    use tower::{Layer, ServiceExt};

    let limiter = Limiter::new("db", 1);
    let never = tower::service_fn(|()| std::future::pending::<Result<(), millpond::BoxError>>());
    let request = millpond::LimiterLayer::new(limiter.clone()).layer(never).oneshot(());
    assert!(tokio::time::timeout(ms(1), request).await.is_err());
    assert_eq!((limiter.snapshot().late, limiter.snapshot().goodput()), (1, 0));
}
