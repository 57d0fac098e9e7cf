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
