//! A join that lacks only a thread gets one, although a time limit would also end its wait.

use millpond::{ErrorKind, Growth};

use super::*;

/// Each way to limit the time of a pool's tasks. The manual clock never reaches the limit.
const LIMITS: [fn(Builder) -> Builder; 3] =
    [|it| it.deadline(LIMIT), |it| it.queue_timeout(LIMIT), |it| it.run_timeout(LIMIT)];

#[test]
fn a_join_that_a_tenants_cap_holds_up_is_let_through_before_its_time_limit() {
    for limit in LIMITS {
        let (pool, _clock) = clocked(limit(sized(4, 4, 10).tenant_threads(1)));
        let acme = pool.task("work").tenant("acme");
        let keyed = acme.clone().key("cart");
        let parent = acme.run(move || {
            keyed.execute(|| ()).unwrap();
            keyed.run(|| 7).join().unwrap()
        });
        assert_eq!(value(parent), 7);
    }
}

#[test]
fn a_pool_grows_for_a_join_through_another_pool_before_its_time_limit() {
    for growth in [Growth::Adaptive, Growth::QueueFirst] {
        for limit in LIMITS {
            let (pool, _clock) = clocked(limit(sized(1, 4, 10).growth(growth)));
            let (home, other) = (pool.task("child"), sized(1, 1, 10).build().unwrap());
            let call_back = move || home.run(|| 7).join().unwrap();
            let parent = pool.run(move || other.run(call_back).timeout(HOUR).join().unwrap());
            assert_eq!(value(parent), 7);
        }
    }
}

#[test]
fn a_join_that_no_thread_can_help_ends_at_the_deadline_and_is_no_deadlock() {
    let ((pool, clock), seen) = (clocked(sized(1, 4, 10).deadline(LIMIT)), Trail::default());
    let keyed = pool.task("work").key("cart");
    let (behind, note) = (keyed.clone(), seen.clone());
    let parent = keyed.run(move || note.push(refusal(behind.run(|| ()).join())));
    reaches(&pool, |it| it.waiting_for_key == 1);
    assert!(!parent.wait_timeout(GLANCE * 3));
    clock.advance(LIMIT);
    assert_eq!(failure(parent), ErrorKind::TimedOut);
    assert_eq!(drain(&pool).started, 1);
    assert_ne!(seen.items(), [ErrorKind::Deadlock]);
}
