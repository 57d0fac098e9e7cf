//! Callers who wait behind a busy key do not hold up those who could start at once.

use millpond::{Submitter, WhenFull};

use super::*;

/// A pool whose queue is full of one key's tasks, with two more of them waiting for room.
struct Jam {
    pool: Pool,
    hold: Hold,
    order: Trail<u32>,
    tasks: Vec<Handle<()>>,
}

impl Jam {
    fn new(threads: usize) -> Self {
        let pool = sized(threads, threads, 2).when_full(WhenFull::Wait(HOUR)).build().unwrap();
        let (hot, hold, order) = (pool.task("t").key("hot"), Hold::new(), Trail::default());
        hot.execute(hold.task()).unwrap();
        hold.await_arrivals(1);
        let tasks = (0..4).map(|n| hot.run(order.task(n))).collect();
        reaches(&pool, |s| (s.queued, s.waiters) == (2, 2));
        Self { pool, hold, order, tasks }
    }

    /// Frees the key, and checks that the tasks numbered up to `last` then run in order.
    #[track_caller]
    fn clear(self, last: u32) {
        assert_eq!(self.order.items(), []);
        drop(self.hold);
        self.tasks.into_iter().for_each(value);
        drain(&self.pool);
        assert_eq!(self.order.items(), Vec::from_iter(0..=last));
    }
}

/// Tries `submit` with and without a key of its own, on a new thread and then on an idle one.
#[track_caller]
fn assert_passes_the_jam(submit: fn(Submitter) -> Handle<u32>) {
    let jam = Jam::new(2);
    for on in [jam.pool.task("t"), jam.pool.task("t").key("cold"), jam.pool.task("t")] {
        assert_eq!(value(background(move || submit(on)).finish()), 7);
    }
    jam.clear(3);
}

#[test]
fn a_blocking_caller_passes_them() {
    assert_passes_the_jam(|on| on.submit(|| 7).unwrap());
}

#[test]
fn an_async_caller_passes_them() {
    assert_passes_the_jam(|on| on.run(|| 7));
}

#[test]
fn a_reservation_passes_them() {
    assert_passes_the_jam(|on| value(on.reserve()).submit(|| 7));
}

#[test]
fn a_scope_passes_them() {
    assert_passes_the_jam(|on| on.scope(|scope| Ok(scope.submit(|| 7)?.join()?)).into());
}

#[test]
fn later_waiters_take_a_thread_that_comes_free_in_their_own_order() {
    let (jam, other, order) = (Jam::new(2), Hold::new(), Trail::default());
    let _busy = jam.pool.run(other.task());
    other.await_arrivals(1);
    let [cold, plain] = [jam.pool.task("t").key("cold"), jam.pool.task("t")];
    let later = [(&cold, 0), (&plain, 1), (&cold, 2)].map(|(on, n)| on.run(order.task(n)));
    assert_eq!(jam.pool.snapshot().waiters, 5);
    drop(other);
    later.into_iter().for_each(value);
    assert_eq!(order.items(), [0, 1, 2]);
    jam.clear(3);
}

#[test]
fn a_newcomer_with_the_busy_key_keeps_its_place_in_line() {
    let mut jam = Jam::new(4);
    let (hot, fifth) = (jam.pool.task("t").key("hot"), jam.order.task(4));
    let blocked = background(move || hot.execute(fifth));
    reaches(&jam.pool, |s| s.waiters == 3);
    jam.tasks.push(jam.pool.task("t").key("hot").run(jam.order.task(5)));
    jam.clear(5);
    blocked.finish().unwrap();
}
