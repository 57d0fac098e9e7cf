//! `shutdown`, `shutdown_now`, termination, and dropping a pool.

use std::cell::Cell;
use std::time::Duration;

use millpond::{ErrorKind, State, current};

use crate::support::*;

// Contract 58, 62, 63
#[test]
fn states_only_advance_and_neither_shutdown_waits() {
    let pool = sized(1, 1, 4).build().unwrap();
    let gate = occupy(&pool, 1);
    let assert_state = |state| assert_eq!([pool.state(), pool.snapshot().state], [state; 2]);
    assert_state(State::Running);
    for state in [State::ShuttingDown, State::Stopping] {
        pool.shutdown();
        pool.resume();
        assert_state(state);
        assert!(pool.shutdown_now().is_empty());
    }
    assert!(!pool.terminated().wait_timeout(GLANCE));
    assert_state(State::Stopping);

    gate.open();
    value(pool.terminated());
    pool.shutdown();
    assert!(pool.shutdown_now().is_empty());
    assert_state(State::Terminated);
}

// Contract 58
#[test]
fn a_pool_that_never_had_a_thread_terminates_at_once() {
    let pool = sized(2, 2, 4).build().unwrap();
    pool.shutdown();
    assert_eq!(pool.state(), State::Terminated);
    assert!(pool.terminated().is_finished());
}

// Contract 59
#[test]
fn shutdown_finishes_accepted_tasks_and_signals_none() {
    let pool = sized(1, 1, 4).build().unwrap();
    let gate = Gate::default();
    let handles = [(); 4].map(|()| pool.submit(gate.before(current::is_cancelled)).unwrap());
    gate.await_arrivals(1);
    pool.shutdown();
    assert_eq!(refusal(pool.execute(|| ())), ErrorKind::ShutDown);
    gate.open();
    assert_eq!(handles.map(value), [false; 4]);
}

// Contract 60
#[test]
fn after_shutdown_each_worker_leaves_when_it_finds_the_queue_empty() {
    let pool = sized(3, 3, 4).build().unwrap();
    let (first, second) = (occupy(&pool, 1), occupy(&pool, 1));
    pool.prestart().unwrap();
    pool.shutdown();
    reaches(&pool, |s| s.threads == 2);
    first.open();
    reaches(&pool, |s| s.threads == 1);
    second.open();
    drain(&pool);
}

#[test]
fn cancelling_the_last_queued_task_does_not_hold_up_termination() {
    let pool = sized(1, 1, 4).build().unwrap();
    let gate = occupy(&pool, 1);
    let queued = pool.submit(|| ()).unwrap();
    pool.shutdown();
    assert!(queued.cancel());
    gate.open();
    assert_eq!(drain(&pool).cancelled, 1);
}

// Contract 61
#[test]
fn shutdown_now_signals_running_tasks_and_lets_them_settle_themselves() {
    let pool = sized(2, 2, 4).build().unwrap();
    let (gate, signalled) = (Gate::default(), Trail::default());
    let log = signalled.clone();
    pool.execute(gate.before(move || log.push(current::is_cancelled()))).unwrap();
    let sleeper = pool.submit(gate.before(|| refusal(current::sleep(HOUR)))).unwrap();
    gate.await_arrivals(2);
    assert!(pool.shutdown_now().is_empty());
    assert!(!sleeper.is_finished());
    gate.open();
    assert_eq!(failure(sleeper), ErrorKind::Cancelled);
    assert_eq!((drain(&pool).cancelled, signalled.items()), (2, vec![true]));
}

// Contract 61
#[test]
fn shutdown_now_reaches_a_task_that_is_just_starting() {
    for round in 0..300 {
        let pool = sized(1, 1, 4).build().unwrap();
        if round % 2 == 0 {
            value(pool.submit(|| ()).unwrap());
        }
        pool.execute(|| drop(current::sleep(HOUR))).unwrap();
        let returned = pool.shutdown_now().len() as u64;
        assert_eq!(drain(&pool).abandoned, returned);
    }
}

// Contract 61, Trap T2
#[test]
fn tasks_returned_by_shutdown_now_settle_when_run_or_dropped() {
    let pool = sized(1, 1, 4).build().unwrap();
    let (gate, drops) = (occupy(&pool, 1), Drops::default());
    let kept = pool.task("keep").priority(1).submit(|| 7).unwrap();
    pool.task("keep").execute(drops.task()).unwrap();
    let lost = pool.task("lose").priority(-1).submit(drops.task()).unwrap();
    pool.submit(|| ()).unwrap().cancel();

    let returned = pool.shutdown_now();
    assert_eq!(returned.len(), 3);
    gate.open();
    assert_eq!((drain(&pool).abandoned, drops.runs()), (3, 0));
    assert!(!kept.is_finished() && !lost.is_finished());

    returned.into_iter().filter(|task| task.info().kind() == "keep").for_each(|task| task.run());
    assert_eq!((value(kept), failure(lost)), (7, ErrorKind::Abandoned));
    assert_eq!((drops.runs(), drops.live()), (1, 0));
    assert_eq!(drain(&pool).succeeded, 1, "a task that has left is not counted again");
}

// Contract 62
#[test]
fn a_task_may_shut_down_its_own_pool() {
    let pool = sized(1, 1, 4).build().unwrap();
    let (gate, own) = (Gate::default(), pool.clone());
    let seen = Trail::default();
    let log = seen.clone();
    let stopper = gate.before(move || {
        own.shutdown();
        log.push((own.shutdown_now().len(), current::is_cancelled()));
    });
    let handle = pool.submit(stopper).unwrap();
    pool.execute(|| ()).unwrap();
    gate.open();
    assert_eq!((failure(handle), seen.items()), (ErrorKind::Cancelled, vec![(1, true)]));
    drain(&pool);
}

// Contract 63
#[test]
fn termination_waits_until_the_os_threads_are_gone() {
    thread_local!(static PARTING: Cell<Option<OnDrop>> = const { Cell::new(None) });

    for retired_first in [false, true] {
        let keep_alive = if retired_first { Duration::ZERO } else { HOUR };
        let pool = sized(0, 1, 4).keep_alive(keep_alive).build().unwrap();
        let gate = Gate::default();
        let parting = OnDrop::new(gate.task());
        pool.execute(|| PARTING.set(Some(parting))).unwrap();
        if retired_first {
            gate.await_arrivals(1);
        }
        pool.shutdown();
        gate.await_arrivals(1);
        assert!(!pool.terminated().wait_timeout(GLANCE));
        assert_ne!(pool.state(), State::Terminated);
        gate.open();
        drain(&pool);
    }
}

// Contract 64
#[test]
fn waiting_for_termination_does_not_start_it() {
    let pool = sized(1, 1, 4).build().unwrap();
    let [waited, cancelled, other] = [(); 3].map(|()| pool.terminated());
    assert!(!waited.wait_timeout(GLANCE));
    cancelled.cancel();
    assert_eq!(value(pool.submit(|| 7).unwrap()), 7);
    pool.shutdown();
    assert_eq!([waited, other].map(|handle| outcome(handle).is_ok()), [true; 2]);
}

#[test]
fn a_worker_that_waits_for_its_own_pools_end_or_idleness_fails_at_once() {
    let pool = sized(2, 2, 4).build().unwrap();
    let (own, made_outside) = (pool.clone(), pool.terminated());
    let task = move || {
        assert!(!own.wait_idle(HOUR));
        assert!(!own.terminated().wait_timeout(HOUR));
        [own.terminated().join(), made_outside.join(), own.close(HOUR, HOUR).join().map(drop)]
    };
    assert_eq!(value(pool.submit(task).unwrap()).map(refusal), [ErrorKind::Deadlock; 3]);
}

#[test]
fn a_worker_may_wait_for_another_pools_end() {
    let [pool, other] = [(); 2].map(|()| sized(1, 1, 4).build().unwrap());
    let gate = occupy(&other, 1);
    let ended = other.terminated();
    let waiter = pool.submit(|| ended.join().is_ok()).unwrap();
    other.shutdown();
    gate.open();
    assert!(value(waiter));
}

#[test]
fn dropping_the_last_clone_shuts_down_without_waiting() {
    let pool = sized(1, 1, 4).build().unwrap();
    let (gate, submitter, ended) = (occupy(&pool, 1), pool.task("late"), pool.terminated());
    let slot = submitter.try_reserve().unwrap();
    drop(pool.clone());
    let queued = submitter.submit(|| 7).unwrap();

    drop(pool);
    assert_eq!(refusal(submitter.execute(|| ())), ErrorKind::ShutDown);
    let reserved = slot.submit(|| 8);
    gate.open();
    assert_eq!([value(queued), value(reserved)], [7, 8]);
    value(ended);
}

// Field report: propolis 838
#[test]
fn a_pool_may_be_dropped_on_its_own_worker() {
    let pool = sized(1, 1, 4).build().unwrap();
    let (submitter, ended) = (pool.task("owner"), pool.terminated());
    value(submitter.submit(|| drop(pool)).unwrap());
    value(ended);
}

// Field report: propolis 838
#[tokio::test]
async fn a_busy_pool_may_be_dropped_in_async_code() {
    let pool = sized(1, 1, 4).build().unwrap();
    let (gate, ended) = (occupy(&pool, 1), pool.terminated());
    drop(pool);
    assert!(!ended.is_finished());
    gate.open();
    tokio::time::timeout(DEADLINE, ended).await.unwrap().unwrap();
}

#[test]
fn a_terminated_pool_lets_go_of_its_hooks() {
    let drops = Drops::default();
    let token = drops.token();
    let keeping = move |task| {
        let _held = &token;
        Err(task)
    };
    let pool = sized(2, 2, 4).overflow(keeping).build().unwrap();
    value(pool.submit(|| ()).unwrap());
    drop(pool);
    drops.await_live(0);
}
