//! A wait behind a key is no deadlock while a task ahead of it can still run out of time.

use super::*;

/// On the only thread, joins a task that has `ahead` tasks with timeouts before it in its key.
#[track_caller]
fn assert_the_join_waits_behind(ahead: u32) {
    let ((pool, clock), joining) = (clocked(sized(1, 1, 8)), Gate::default());
    let (on, its_joining) = (pool.task("t").key("account"), joining.clone());
    let parent = pool.run_fallible(move || {
        for n in 1..=ahead {
            on.clone().timeout(SECOND * n).execute(|| ())?;
        }
        let last = on.run(|| 7);
        its_joining.meet(0);
        last.join()
    });
    joining.await_arrivals(1);
    for _ in 0..ahead {
        // This is the joiner's chance to give up. It may as well finish, on a borrowed thread.
        parent.wait_timeout(GLANCE * 5);
        clock.advance(SECOND);
    }
    assert_eq!(value(parent), 7);
    drain(&pool);
}

#[test]
fn a_join_waits_for_the_head_of_the_key_to_expire() {
    assert_the_join_waits_behind(1);
}

#[test]
fn a_join_waits_for_several_tasks_of_the_key_to_expire() {
    assert_the_join_waits_behind(3);
}
