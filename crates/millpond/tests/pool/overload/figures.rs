//! Goodput, wasted time and patience.

use super::*;

#[test]
fn a_run_whose_caller_cancelled_is_wasted_while_it_lasts() {
    let ((pool, clock), gate) = (clocked(sized(1, 1, 10)), Gate::default());
    let call = pool.task("work").run(gate.task());
    gate.await_arrivals(1);
    clock.advance(ms(300));
    drop(call);
    clock.advance(ms(200));
    let tasks = pool.snapshot().tasks;
    assert_eq!((tasks.busy_time, tasks.wasted_time), (ms(500), ms(500)));
    assert_eq!((tasks.patience.count(), tasks.patience.sum()), (1, ms(300)));
    gate.open();
    let tasks = drain(&pool);
    assert_eq!((tasks.goodput(), tasks.wasted_time), (0, ms(500)));
}

#[test]
fn a_result_is_unwanted_only_if_its_caller_waited_and_then_left() {
    let (pool, clock) = clocked(sized(1, 1, 10));
    let gate = occupy(&pool, 1);
    let [left, detached, ignored] = [(); 3].map(|()| pool.submit(taking(&clock, 10)).unwrap());
    assert!(!left.wait_timeout(ms(1)) && !detached.wait_timeout(ms(1)));
    drop((left, ignored));
    detached.detach();
    gate.open();
    let tasks = drain(&pool);
    assert_eq!((tasks.succeeded, tasks.unwanted, tasks.goodput()), (4, 1, 3));
    assert_eq!((tasks.wasted_time, tasks.patience.count()), (ms(10), 1));
}

#[test]
fn a_task_is_awaited_if_somebody_waits_for_it_when_it_starts() {
    let pool = sized(1, 1, 10).build().unwrap();
    let gate = occupy(&pool, 1);
    let (awaited, _unwatched) = (pool.submit(|| ()).unwrap(), pool.submit(|| ()).unwrap());
    assert!(!awaited.wait_timeout(ms(1)));
    gate.open();
    assert_eq!(drain(&pool).awaited, 1);
}

#[test]
fn a_snapshot_names_the_keys_with_the_longest_lines() {
    let pool = sized(1, 1, 100).build().unwrap();
    let gate = occupy(&pool, 1);
    for key in 1..=5 {
        (0..key).for_each(|_| pool.task("work").key(key).execute(|| ()).unwrap());
    }
    let now = pool.snapshot();
    let lines = Vec::from_iter(now.hot_keys.iter().map(|it| (it.key.as_str(), it.waiting)));
    assert_eq!((lines, now.waiting_for_key), (vec![("5", 4), ("4", 3), ("3", 2)], 10));
    gate.open();
}
