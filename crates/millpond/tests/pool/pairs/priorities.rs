//! Where a priority decides the order, and where it does not.

use millpond::ErrorKind;

use super::*;

#[test]
fn a_low_priority_expires_by_its_own_age_behind_younger_high_ones() {
    let (pool, clock) = clocked(sized(1, 1, 10).queue_timeout(LIMIT));
    let gate = occupy(&pool, 1);
    let low = pool.task("low").priority(-1).run(|| ());
    clock.advance(LIMIT / 2);
    let high = pool.task("high").priority(1).run(|| 7);
    clock.advance(LIMIT / 2);
    assert_eq!(failure(low), ErrorKind::Expired);
    gate.open();
    assert_eq!(value(high), 7);
}

#[test]
fn a_timer_and_a_step_have_their_priority_once_they_are_due() {
    let ((pool, clock), order) = (clocked(sized(1, 1, 10)), Trail::default());
    let gate = occupy(&pool, 1);
    pool.task("timer").priority(1).after(LIMIT).execute(order.task("timer")).unwrap();
    pool.task("timer").priority(9).after(HOUR).execute(order.task("not due")).unwrap();
    let plain = pool.run(order.task("plain"));
    let note = order.task("step");
    let _step = millpond::Handle::from(Ok(())).then(&pool.task("step").priority(2), |()| {
        note();
        Ok(())
    });
    clock.advance(LIMIT);
    gate.open();
    value(plain);
    assert_eq!(order.items(), ["step", "timer", "plain"]);
    drop(pool.shutdown_now());
}

#[test]
fn a_joined_child_does_not_wait_behind_higher_priorities() {
    let (pool, order) = (sized(1, 1, 10).build().unwrap(), Trail::default());
    let (low, high) = (pool.task("child").priority(-1), pool.task("other").priority(1));
    let (child, other) = (order.task("child"), order.task("other"));
    value(pool.run(move || {
        high.execute(other).unwrap();
        low.run(child).join().unwrap();
    }));
    drain(&pool);
    assert_eq!(order.items(), ["child", "other"]);
}

#[test]
fn a_limiter_serves_tasks_in_the_order_that_they_asked_whatever_their_priority() {
    let (pool, limiter) = (sized(2, 2, 10).build().unwrap(), Limiter::new("db", 1));
    let (held, order) = (limiter.try_acquire().unwrap(), Trail::default());
    for (ahead, priority) in [-1, 1].into_iter().enumerate() {
        let (db, note) = (limiter.clone(), order.task(priority));
        let query = move || {
            let _permit = db.acquire().join().unwrap();
            note();
        };
        pool.task("query").priority(priority).execute(query).unwrap();
        await_waiters(&limiter, ahead + 1);
    }
    drop(held);
    drain(&pool);
    assert_eq!(order.items(), [-1, 1]);
}
