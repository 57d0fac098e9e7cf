//! Outcomes reach handles, joined or awaited.

use std::num::ParseIntError;
use std::task::Poll;
use std::{io, thread};

use millpond::{Error, ErrorKind, Handle, WhenFull};

use crate::support::*;

// Contract 41, 48
#[test]
fn a_tasks_own_error_can_be_taken_back_out() {
    let pool = sized(1, 1, 4).build().unwrap();
    assert_eq!(value(pool.submit_fallible(|| "7".parse::<u8>()).unwrap()), 7);
    let error = outcome(pool.submit_fallible(|| "x".parse::<u8>()).unwrap()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Failed);
    assert!(error.downcast_ref::<ParseIntError>().is_some());

    let error = error.into_panic().unwrap_err().downcast::<io::Error>().unwrap_err();
    assert_eq!(error.downcast::<ParseIntError>().unwrap(), "x".parse::<u8>().unwrap_err());
}

// Contract 41, 48
#[test]
fn a_panic_reaches_the_handle_with_its_payload() {
    let pool = sized(1, 1, 4).build().unwrap();
    let error = outcome(pool.submit(boom::<()>).unwrap()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Panicked);
    assert_mentions(&error, &["boom"]);
    assert_eq!(error.into_panic().unwrap().downcast_ref(), Some(&"boom"));
}

#[test]
fn a_pool_error_returned_by_a_task_is_that_tasks_failure() {
    let pool = sized(1, 1, 4).build().unwrap();
    let nested = pool.submit_fallible(|| Err::<(), _>(Error::from(ErrorKind::Full))).unwrap();
    let error = outcome(nested).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Failed);
    assert_eq!(error.downcast::<Error>().unwrap().kind(), ErrorKind::Full);
    let tasks = drain(&pool);
    assert_eq!((tasks.failed, tasks.rejected), (1, 0));
}

#[test]
fn submit_treats_a_result_as_a_plain_value() {
    let pool = sized(1, 1, 4).build().unwrap();
    assert_eq!(value(pool.submit(|| Err::<(), _>("no")).unwrap()), Err("no"));
    assert_eq!(drain(&pool).succeeded, 1);
}

#[test]
fn refusals_name_the_pool_and_say_why() {
    let spawner = Spawner::default();
    let pool = spawner.build(sized(4, 4, 200));
    let gate = occupy(&pool, 4);
    (0..200).for_each(|_| pool.execute(|| ()).unwrap());
    let full = pool.execute(|| ()).unwrap_err();
    assert_mentions(full, &["pool \"test\" is full", "4 threads busy", "200 queued"]);
    pool.shutdown();
    assert_mentions(pool.execute(|| ()).unwrap_err(), &["pool \"test\"", "shut down"]);
    gate.open();

    spawner.fail();
    let error = spawner.build(sized(1, 1, 1)).execute(|| ()).unwrap_err();
    assert_mentions(&error, &["pool \"test\"", "thread"]);
    assert_mentions(
        error.downcast_ref::<io::Error>().expect("the spawner's error"),
        &["out of threads"],
    );
}

// Contract 42
#[test]
fn every_thread_waiting_on_a_handle_wakes() {
    let pool = sized(1, 1, 4).build().unwrap();
    let gate = Gate::default();
    let handle = pool.submit(gate.before(|| 7)).unwrap();
    thread::scope(|threads| {
        let waiters = [(); 4].map(|()| threads.spawn(|| handle.wait_timeout(DEADLINE)));
        assert!(!handle.wait_timeout(GLANCE));
        gate.open();
        eventually(|| waiters.iter().all(|w| w.is_finished()).then_some(()).ok_or("asleep"));
        assert_eq!(waiters.map(|waiter| waiter.join().unwrap()), [true; 4]);
    });
    assert_eq!(value(handle), 7);
}

#[test]
fn join_blocks_until_the_outcome_and_misses_no_wake_up() {
    let pool = sized(2, 2, 4).build().unwrap();
    let joiner = background(move || {
        let slow = pool.submit(|| thread::sleep(GLANCE)).unwrap();
        slow.join().unwrap();
        (0..5_000).filter(|&n| pool.submit(move || n).unwrap().join().unwrap() == n).count()
    });
    assert_eq!(joiner.finish(), 5_000);
}

// Contract 43
#[test]
fn a_wait_that_times_out_leaves_the_task_alone() {
    let pool = sized(1, 1, 4).build().unwrap();
    let gate = Gate::default();
    let handles = [(); 2].map(|()| pool.submit(gate.before(millpond::current::is_cancelled)));
    let handles = handles.map(Result::unwrap);
    assert!(handles.iter().all(|handle| !handle.wait_timeout(GLANCE) && !handle.is_finished()));
    gate.open();
    assert_eq!(handles.map(value), [false; 2]);
}

#[test]
fn dropping_a_submit_handle_detaches_and_the_result_is_dropped_once() {
    let pool = sized(1, 1, 4).build().unwrap();
    let (gate, results) = (occupy(&pool, 1), Drops::default());
    let [early, late] = [results.token(), results.token()].map(|t| pool.submit(|| t).unwrap());
    drop(early);
    gate.open();
    assert_eq!((drain(&pool).succeeded, results.live()), (3, 1));
    drop(late);
    assert_eq!(results.live(), 0);
}

#[test]
fn a_handle_outlives_its_pool() {
    let pool = sized(1, 1, 4).build().unwrap();
    let handle = pool.submit(|| 7).unwrap();
    drain(&pool);
    drop(pool);
    assert!(!handle.cancel());
    assert_eq!(value(handle), 7);
}

#[test]
fn a_handle_can_be_made_already_settled() {
    let (good, bad) = (Handle::from(Ok(7)), Handle::<u8>::from(Err(ErrorKind::Full.into())));
    assert!(good.is_finished() && !good.cancel());
    assert_eq!((value(good), failure(bad)), (7, ErrorKind::Full));
}

#[test]
fn only_the_latest_waker_is_woken() {
    let pool = sized(1, 1, 4).build().unwrap();
    let gate = Gate::default();
    let mut handle = pool.submit(gate.before(|| 7)).unwrap();
    let (stale, latest) = (Wakes::default(), Wakes::default());
    assert!(stale.poll(&mut handle).is_pending());
    assert!(latest.poll(&mut handle).is_pending());
    gate.open();
    latest.await_wake();
    assert!(matches!(latest.poll(&mut handle), Poll::Ready(Ok(7))));
    assert_eq!(stale.count(), 0);
}

#[test]
fn a_handle_that_was_polled_can_still_be_joined() {
    let pool = sized(1, 1, 4).build().unwrap();
    let gate = Gate::default();
    let mut handle = pool.submit(gate.before(|| 7)).unwrap();
    assert!(Wakes::default().poll(&mut handle).is_pending());
    let joiner = background(|| handle.join());
    gate.open();
    assert_eq!(joiner.finish().unwrap(), 7);
}

#[test]
fn using_a_handle_after_its_outcome_was_taken_is_an_error_not_a_panic() {
    let (mut handle, wakes) = (Handle::from(Ok(7)), Wakes::default());
    assert!(matches!(wakes.poll(&mut handle), Poll::Ready(Ok(7))));
    assert!(matches!(wakes.poll(&mut handle), Poll::Ready(Err(_))));
    assert!(outcome(handle).is_err());
}

#[tokio::test]
async fn every_kind_of_handle_can_be_awaited_on_one_thread() {
    let pool = sized(1, 1, 0).when_full(WhenFull::Wait(HOUR)).build().unwrap();
    let everything = async {
        let gate = occupy(&pool, 1);
        let (waiting, slot) = (pool.run(|| 1), pool.task("reserved").reserve());
        tokio::spawn(async move { gate.open() });
        assert_eq!(waiting.await.unwrap(), 1);
        assert_eq!(slot.await.unwrap().submit(|| 2).await.unwrap(), 2);
        assert_eq!(refusal(pool.run(boom::<()>).await), ErrorKind::Panicked);
        assert_eq!(refusal(pool.run_fallible(|| Err::<(), _>("no")).await), ErrorKind::Failed);
        assert!(pool.close(HOUR, HOUR).await.unwrap().still_running.is_empty());
        pool.terminated().await.unwrap();
    };
    tokio::time::timeout(DEADLINE, everything).await.unwrap();
}
