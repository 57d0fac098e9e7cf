//! Destructors, hooks and observers that block hold up no timeout, grant or thread start.
//!
//! These tests use the real clock, because a manual one does its work on the thread that moves it.
//! They are isolated, so that what they block cannot reach other tests.

use std::time::Duration;

use millpond::{Error, ErrorKind, Limiter, Observer, Pool, TaskInfo, UNBOUNDED, current};

use crate::support::*;

const STUCK: u64 = 40;
const MOMENT: Duration = Duration::from_millis(2);

struct OnSettled<F>(F);

impl<F: Fn() + Send + Sync + 'static> Observer for OnSettled<F> {
    fn settled(&self, _: &TaskInfo, _: Result<(), &Error>) {
        self.0();
    }
}

fn paused() -> Pool {
    let pool = sized(1, 1, UNBOUNDED).build().unwrap();
    pool.pause();
    pool
}

/// Lets the tasks expire one by one, so that each could tie up a thread of its own.
fn expire<F: FnOnce() + Send + 'static>(pool: &Pool, task: impl Fn() -> F) {
    for n in 1..=STUCK {
        pool.task("stuck").timeout(MOMENT).execute(task()).unwrap();
        reaches(pool, |s| s.tasks.expired == n);
    }
}

fn with_stuck_destructors(hold: &Hold) -> Pool {
    let pool = paused();
    expire(&pool, || hold.slow_to_drop());
    pool
}

fn with_stuck_observers(hold: &Hold) -> Pool {
    let pool = sized(1, 1, UNBOUNDED).observer(OnSettled(hold.task())).build().unwrap();
    pool.pause();
    expire(&pool, || || ());
    pool
}

fn with_stuck_hooks(hold: &Hold) -> Pool {
    let pool = sized(64, 64, 4).run_timeout(GLANCE).build().unwrap();
    for n in 1..=STUCK {
        let (hook, body) = (hold.task(), hold.task());
        pool.execute(move || current::on_cancel(hook, body)).unwrap();
        reaches(&pool, |s| s.tasks.timed_out == n);
    }
    pool.pause();
    pool
}

/// Takes a paused pool through each kind of timeout, and a thread start for a timer.
fn assert_keeps_time(pool: &Pool) {
    assert_eq!(failure(pool.task("t").timeout(MOMENT).run(|| ())), ErrorKind::Expired);
    assert_eq!(failure(pool.run(|| ()).timeout(MOMENT)), ErrorKind::TimedOut);
    pool.reconfigure(|s| s.run_timeout = None).unwrap();
    pool.resume();
    assert_eq!(value(pool.task("t").after(MOMENT).run(|| 7)), 7);
    pool.reconfigure(|s| s.run_timeout = Some(MOMENT)).unwrap();
    let hold = Hold::new();
    assert_eq!(failure(pool.run(hold.task())), ErrorKind::TimedOut);
}

fn assert_others_go_on() {
    let limiter = Limiter::builder("api").rate(200.0).build().unwrap();
    (0..5).for_each(|_| drop(value(limiter.acquire())));
    let closed = Limiter::new("closed", 0);
    assert_eq!(failure(closed.acquire().timeout(MOMENT)), ErrorKind::TimedOut);

    let other = paused();
    assert_keeps_time(&other);
    let (socket, drops) = (Gate::default(), Drops::default());
    let (read, hooked) = (socket.task(), sized(1, 1, 4).run_timeout(GLANCE).build().unwrap());
    hooked.execute(move || current::on_cancel(move || socket.open(), read)).unwrap();
    assert!(value(hooked.close(HOUR, HOUR)).still_running.is_empty());
    let expiring = paused();
    expiring.task("t").timeout(MOMENT).execute(drops.task()).unwrap();
    drops.await_live(0);
}

#[track_caller]
fn while_stuck(stick: fn(&Hold) -> Pool, check: fn(&Pool)) {
    isolated(|| {
        let hold = Hold::new();
        let pool = stick(&hold);
        hold.await_arrivals(1);
        check(&pool);
        drop(hold);
        drain(&pool);
    });
}

#[test]
fn stuck_destructors_delay_no_other_pool_or_limiter() {
    while_stuck(with_stuck_destructors, |_| assert_others_go_on());
}

#[test]
fn stuck_hooks_delay_no_other_pool_or_limiter() {
    while_stuck(with_stuck_hooks, |_| assert_others_go_on());
}

#[test]
fn stuck_observers_delay_no_other_pool_or_limiter() {
    while_stuck(with_stuck_observers, |_| assert_others_go_on());
}

#[test]
fn stuck_destructors_delay_nothing_in_their_own_pool() {
    while_stuck(with_stuck_destructors, assert_keeps_time);
}

#[test]
fn stuck_hooks_delay_nothing_in_their_own_pool() {
    while_stuck(with_stuck_hooks, assert_keeps_time);
}

#[test]
fn a_timeout_on_a_handle_does_not_wait_for_the_destructor_of_its_closure() {
    isolated(|| {
        let (pool, hold) = (paused(), Hold::new());
        for _ in 0..STUCK {
            assert_eq!(failure(pool.run(hold.slow_to_drop()).timeout(MOMENT)), ErrorKind::TimedOut);
        }
    });
}

#[test]
fn a_stuck_hook_does_not_delay_the_timeout_of_its_own_task() {
    isolated(|| {
        let (pool, hold) = (sized(1, 1, 4).run_timeout(GLANCE).build().unwrap(), Hold::new());
        let (hook, body) = (hold.task(), hold.task());
        assert_eq!(failure(pool.run(|| current::on_cancel(hook, body))), ErrorKind::TimedOut);
    });
}

#[test]
fn a_pool_ties_up_at_most_sixteen_helper_threads() {
    isolated(|| {
        let (pool, hold, names) = (paused(), Hold::new(), Trail::default());
        expire(&pool, || {
            let (names, blocks) = (names.clone(), hold.task());
            let capture = OnDrop::new(move || {
                names.push(thread_name());
                blocks();
            });
            move || drop(capture)
        });
        hold.await_arrivals(1);
        assert!(!pool.terminated().wait_timeout(GLANCE * 5));
        let stuck = names.items();
        assert!(stuck.len() <= 16, "{} threads are stuck", stuck.len());
        assert!(stuck.iter().all(|name| name.starts_with("millpond-")), "{stuck:?}");
        drop(hold);
        eventually(|| (names.items().len() as u64 == STUCK).then_some(()).ok_or("not all dropped"));
    });
}

#[test]
fn a_pool_has_no_room_while_too_many_closures_wait_to_be_dropped() {
    isolated(|| {
        let (pool, hold, drops) = (paused(), Hold::new(), Drops::default());
        pool.reconfigure(|s| s.queue_capacity = 1_000).unwrap();
        let on = pool.task("stuck").timeout(MOMENT);
        // Slots cannot be refused, and a refused closure would block this thread in its destructor.
        let pile_up = |n: usize| {
            let slots: Vec<_> = (0..n).map(|_| on.try_reserve().unwrap()).collect();
            for slot in slots {
                let captures = (hold.value(), drops.token());
                slot.execute(move || drop(captures));
            }
            reaches(&pool, |s| s.queued == 0);
        };
        pile_up(1_000);
        pile_up(100);
        assert_eq!(eventually(|| on.try_reserve().err().ok_or("room")).kind(), ErrorKind::Full);
        assert_eq!(refusal(pool.execute(|| ())), ErrorKind::Full);

        drop(hold);
        drops.await_live(0);
        eventually(|| pool.execute(|| ()));
        drain(&pool);
    });
}
