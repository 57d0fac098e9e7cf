//! A worker is busy for as long as it is in user code, also once its task has returned.

use millpond::{Builder, Error, Growth, Handle, Observer, Pool, TaskInfo, all};

use crate::support::*;

/// Pools of up to two threads, which start the second only if the first is busy.
fn growing() -> [Builder; 2] {
    [sized(1, 2, 4).growth(Growth::ThreadsFirst), sized(0, 2, 0)]
}

#[track_caller]
fn assert_busy_in(hold: Hold, pool: &Pool) {
    hold.await_arrivals(1);
    assert_eq!(pool.snapshot().busy_threads, 1);
    assert_eq!(value(pool.run(thread_name)), "test-2");
    drop(hold);
    reaches(pool, |s| s.busy_threads == 0);
    drain(pool);
}

/// Has `abandon` give up on a running task, whose result then blocks in its destructor.
#[track_caller]
fn assert_busy_dropping_the_result(abandon: fn(Handle<OnDrop>)) {
    for builder in growing() {
        let (pool, gate, hold) = (builder.build().unwrap(), Gate::default(), Hold::new());
        let result = hold.value();
        let task = pool.submit(gate.before(|| result)).unwrap();
        gate.await_arrivals(1);
        abandon(task);
        gate.open();
        assert_busy_in(hold, &pool);
    }
}

#[test]
fn a_worker_that_drops_a_detached_result_is_busy() {
    assert_busy_dropping_the_result(drop);
}

#[test]
fn a_worker_that_drops_a_late_result_is_busy() {
    assert_busy_dropping_the_result(|task| assert!(task.cancel()));
}

#[test]
fn a_worker_that_drops_a_result_behind_a_dropped_combinator_is_busy() {
    assert_busy_dropping_the_result(|task| drop(task.timeout(HOUR)));
    assert_busy_dropping_the_result(|task| drop(task.settled()));
    assert_busy_dropping_the_result(|task| drop(all([task])));
}

#[test]
fn a_worker_that_tells_an_observer_is_busy() {
    struct OnSlow<F>(F);

    impl<F: Fn() + Send + Sync + 'static> Observer for OnSlow<F> {
        fn settled(&self, task: &TaskInfo, _: Result<(), &Error>) {
            if task.kind() == "slow" {
                self.0();
            }
        }
    }

    for builder in growing() {
        let hold = Hold::new();
        let pool = builder.observer(OnSlow(hold.task())).build().unwrap();
        pool.task("slow").execute(|| ()).unwrap();
        assert_busy_in(hold, &pool);
    }
}

#[test]
fn a_worker_that_frees_room_for_a_slot_is_not_held_up_by_whoever_waited_for_it() {
    for queue_capacity in [0, 1] {
        let (pool, hold) = (sized(1, 1, queue_capacity).build().unwrap(), Hold::new());
        let gate = occupy(&pool, 1);
        let queued: Vec<_> = (0..queue_capacity).map(|_| pool.run(|| ())).collect();
        pool.task("t").reserve().zip(Handle::from(Ok(hold.value()))).detach();
        gate.open();
        hold.await_arrivals(1);
        value(all(queued));
        value(value(pool.task("t").reserve()).submit(|| ()));
    }
}
