//! An adaptive limit binds every way into a pool, although threads sleep above that limit.

use std::thread;

use millpond::{ErrorKind, Growth, WhenFull, current};

use super::*;

/// A pool of eight threads, whose limit has come down to two.
fn limited_to_two() -> (Pool, ManualClock) {
    let (pool, clock) = clocked(sized(8, 8, 10).growth(Growth::Adaptive));
    pool.prestart().unwrap();
    pool.reconfigure(|settings| settings.core_threads = 2).unwrap();
    eventually(|| {
        (0..3).for_each(|_| value(pool.submit(current::report_overload).unwrap()));
        clock.advance(Duration::from_secs(1));
        let limit = pool.snapshot().tuning.unwrap().limit;
        if limit == 2 { Ok(()) } else { Err(limit) }
    });
    reaches(&pool, |it| (it.threads, it.busy_threads) == (8, 0));
    (pool, clock)
}

#[test]
fn each_policy_for_a_full_queue_applies_at_the_adaptive_limit() {
    for policy in POLICIES {
        let (pool, _clock) = limited_to_two();
        pool.reconfigure(|settings| {
            settings.queue_capacity = 1;
            settings.when_full = policy;
        })
        .unwrap();
        let busy = occupy(&pool, 2);
        let (older, newer) = (pool.run(|| ()), pool.run(|| ()));
        if policy == WhenFull::CallerRuns {
            let ran_on = value(pool.submit(|| thread::current().id()).unwrap());
            assert_eq!(ran_on, thread::current().id());
        }
        assert_eq!(pool.snapshot().busy_threads, 2, "{policy:?}");

        busy.open();
        assert_fates(policy, older, newer);
    }
}

#[test]
fn a_task_that_timed_out_or_was_cancelled_counts_against_the_adaptive_limit_until_it_returns() {
    let ((pool, clock), gate) = (limited_to_two(), Gate::default());
    let timed = pool.task("call").timeout(LIMIT).submit(gate.task()).unwrap();
    let cancelled = pool.submit(gate.task()).unwrap();
    gate.await_arrivals(2);
    let next = pool.submit(|| 7).unwrap();
    cancelled.cancel();
    clock.advance(LIMIT);
    assert_eq!(failure(timed), ErrorKind::TimedOut);
    assert!(!next.wait_timeout(GLANCE));
    assert_eq!(pool.snapshot().lingering, 2);
    gate.open();
    assert_eq!(value(next), 7);
}

#[test]
fn a_late_task_is_shed_although_threads_sleep_above_the_adaptive_limit() {
    let (pool, clock) = limited_to_two();
    let (work, teacher) = (pool.task("work"), clock.clone());
    value(work.submit(move || teacher.advance(LIMIT / 4)).unwrap());
    let (first, second) = (occupy(&pool, 1), occupy(&pool, 1));
    pool.reconfigure(|settings| settings.deadline = Some(LIMIT)).unwrap();
    let old = work.submit(|| ()).unwrap();
    clock.advance(LIMIT * 9 / 10);
    let young = work.submit(|| ()).unwrap();
    first.open();
    value(young);
    assert_mentions(outcome(old).unwrap_err(), &["was shed"]);
    second.open();
}

#[test]
fn timers_that_fall_due_together_start_only_up_to_the_adaptive_limit() {
    let ((pool, clock), gate) = (limited_to_two(), Gate::default());
    let timers = [(); 6].map(|()| pool.task("timer").after(LIMIT).submit(gate.task()).unwrap());
    clock.advance(LIMIT);
    gate.await_arrivals(2);
    assert!(!timers[5].wait_timeout(GLANCE));
    assert_eq!((gate.arrivals(), pool.snapshot().queued), (2, 4));
    gate.open();
    timers.into_iter().for_each(value);
}

#[test]
fn slots_are_given_only_up_to_the_adaptive_limit() {
    let (pool, _clock) = limited_to_two();
    pool.reconfigure(|settings| settings.queue_capacity = 0).unwrap();
    let upload = pool.task("upload");
    let [first, _second] = [(); 2].map(|()| upload.try_reserve().unwrap());
    assert_eq!(refusal(upload.try_reserve()), ErrorKind::Full);
    let third = upload.reserve();
    assert!(!third.is_finished());
    value(first.submit(|| ()));
    assert_eq!(value(value(third).submit(|| 7)), 7);
}

#[test]
fn parents_that_fill_the_adaptive_limit_can_join_children_and_open_scopes() {
    // Under a deadline, a child gets a borrowed thread instead of its parent's.
    for deadline in [None, Some(HOUR)] {
        let ((pool, _clock), both) = (limited_to_two(), Gate::default());
        pool.reconfigure(|settings| settings.deadline = deadline).unwrap();
        let parents = [1, 2].map(|n| {
            let (child, both) = (pool.task("child"), both.clone());
            pool.run(move || {
                both.meet(2);
                let scoped = child.scope(|scope| Ok(scope.submit(|| n)?.join()?)).unwrap();
                scoped + child.run(move || n).join().unwrap()
            })
        });
        assert_eq!(parents.map(value), [2, 4]);
        assert_eq!(pool.snapshot().tuning.unwrap().limit, 2);
    }
}

#[test]
fn a_resume_wakes_threads_only_up_to_the_adaptive_limit() {
    let ((pool, _clock), gate) = (limited_to_two(), Gate::default());
    pool.pause();
    let tasks = [(); 6].map(|()| pool.submit(gate.task()).unwrap());
    pool.resume();
    gate.await_arrivals(2);
    assert!(!tasks[5].wait_timeout(GLANCE));
    assert_eq!(gate.arrivals(), 2);
    gate.open();
    tasks.into_iter().for_each(value);
}
