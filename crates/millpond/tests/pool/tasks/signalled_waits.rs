//! Every wait ends when the waiting task is signalled, and takes nothing afterwards.

use std::sync::mpsc;

use millpond::{Completions, ErrorKind, Limiter, WhenFull, all, any};

use super::*;

#[derive(Clone, Copy, PartialEq)]
enum Signal {
    Cancel,
    CancelBeforeTheWait,
    Timeout,
    ShutdownNow,
}

const SIGNALS: [Signal; 4] =
    [Signal::Cancel, Signal::CancelBeforeTheWait, Signal::Timeout, Signal::ShutdownNow];

impl Signal {
    /// Calls `wait` in a task of a new pool, signals that task, and gives what `wait` returned.
    #[track_caller]
    fn ends<T: Send + 'static>(self, wait: impl FnOnce() -> T + Send + 'static) -> T {
        let ((pool, clock), gate) = (clocked(sized(1, 1, 1)), Gate::default());
        let (tell, told) = mpsc::channel();
        let on =
            if self == Self::Timeout { pool.task("t").timeout(SECOND) } else { pool.task("t") };
        let task = on.run(gate.before(move || tell.send(wait()).is_ok()));
        gate.await_arrivals(1);
        if self != Self::CancelBeforeTheWait {
            gate.open();
            assert!(!task.wait_timeout(GLANCE), "the wait ended with no signal");
        }
        match self {
            Self::Cancel | Self::CancelBeforeTheWait => assert!(task.cancel()),
            Self::Timeout => clock.advance(SECOND),
            Self::ShutdownNow => drop(pool.shutdown_now()),
        }
        gate.open();
        let result = told.recv_timeout(DEADLINE).expect("the signal did not end the wait");
        drain(&pool);
        result
    }
}

/// A pool that starts nothing until it is resumed or drained.
fn paused(queue: usize) -> Pool {
    let pool = sized(1, 1, queue).when_full(WhenFull::Wait(HOUR)).build().unwrap();
    pool.pause();
    pool
}

fn full() -> Pool {
    let pool = paused(1);
    pool.execute(|| ()).unwrap();
    pool
}

#[test]
fn a_join_ends_and_cancels_a_child_from_run() {
    for signal in SIGNALS {
        let other = paused(4);
        let child = other.run(|| ());
        assert_eq!(refusal(signal.ends(|| child.join())), ErrorKind::Cancelled);
        let tasks = drain(&other);
        assert_eq!((tasks.cancelled, tasks.started), (1, 0));
    }
}

#[test]
fn a_join_ends_and_lets_a_child_from_submit_go_on() {
    for signal in SIGNALS {
        let other = paused(4);
        let child = other.submit(|| ()).unwrap();
        assert_eq!(refusal(signal.ends(|| child.join())), ErrorKind::Cancelled);
        assert_eq!(drain(&other).succeeded, 1);
    }
}

#[test]
fn a_join_of_combined_handles_ends_and_cancels_every_input() {
    for signal in SIGNALS {
        let other = paused(8);
        let stepped = other.run(|| ()).then(&other.task("step"), |()| Ok(()));
        let combined = all([stepped, any([other.run(|| ()), other.run(|| ())]).timeout(HOUR)]);
        assert_eq!(refusal(signal.ends(|| combined.join())), ErrorKind::Cancelled);
        let tasks = drain(&other);
        assert_eq!((tasks.cancelled, tasks.started), (4, 0));
    }
}

#[test]
fn a_wait_for_the_end_of_another_pool_ends() {
    for signal in SIGNALS {
        let other = paused(1);
        let end = other.terminated();
        assert_eq!(refusal(signal.ends(|| end.join())), ErrorKind::Cancelled);
    }
}

#[test]
fn a_timed_wait_ends_and_leaves_the_task_alone() {
    for signal in SIGNALS {
        let other = paused(4);
        let child = other.run(|| 7);
        let (settled, child) = signal.ends(|| (child.wait_timeout(HOUR), child));
        other.resume();
        assert_eq!((settled, value(child)), (false, 7));
    }
}

#[test]
fn a_wait_for_an_idle_pool_ends() {
    for signal in SIGNALS {
        let other = full();
        let watched = other.clone();
        assert!(!signal.ends(move || watched.wait_idle(HOUR)));
        drain(&other);
    }
}

#[test]
fn completions_give_up_one_handle_for_each_call() {
    for signal in SIGNALS {
        let (other, mut set) = (paused(4), Completions::new());
        (0..3).for_each(|_| set.push(other.run(|| ())));
        let calls =
            signal.ends(move || [(); 4].map(|()| (set.next().map(refusal), set.size_hint().0)));
        let cancelled = Some(ErrorKind::Cancelled);
        assert_eq!(calls, [(cancelled, 2), (cancelled, 1), (cancelled, 0), (None, 0)]);
        assert_eq!(drain(&other).cancelled, 3);
    }
}

#[test]
fn a_timed_wait_for_completions_ends_and_gives_up_nothing() {
    for signal in SIGNALS {
        let (other, mut set) = (paused(4), Completions::new());
        set.push(other.run(|| 7));
        let (is_ready, mut set) = signal.ends(|| (set.wait_timeout(HOUR), set));
        drain(&other);
        assert_eq!((is_ready, set.next().unwrap().unwrap()), (false, 7));
    }
}

#[test]
fn a_scope_ends_and_cancels_its_tasks() {
    // With the shorter queue the scope is waiting for room, and with the longer one for its tasks.
    for queue in [5, 20] {
        for signal in SIGNALS {
            let (other, drops) = (paused(queue), Drops::default());
            let (on, parts) = (other.task("part"), [(); 20].map(|()| drops.task()));
            let scoped = signal.ends(move || {
                on.scope(|scope| {
                    for part in parts {
                        scope.submit(part)?;
                    }
                    Ok(())
                })
            });
            assert_eq!((refusal(scoped), drops.live()), (ErrorKind::Cancelled, 0));
            assert_eq!(drain(&other).started, 0);
        }
    }
}

#[test]
fn a_scope_on_the_tasks_own_thread_starts_no_more_of_its_tasks() {
    let (pool, started, (tell, told)) =
        (sized(1, 1, 32).build().unwrap(), Gate::default(), mpsc::channel());
    let (on, parts) = (pool.task("part"), [(); 20].map(|()| until_signalled(&started)));
    let parent = pool.run(move || {
        let scoped = on.scope(|scope| {
            for part in parts {
                scope.submit(part)?;
            }
            Ok(())
        });
        tell.send(refusal(scoped))
    });
    started.await_arrivals(1);
    parent.cancel();
    assert_eq!(told.recv_timeout(DEADLINE), Ok(ErrorKind::Cancelled));
    assert_eq!((drain(&pool).cancelled, started.arrivals()), (21, 1));
}

#[test]
fn a_signalled_scope_still_outlives_a_task_that_borrows_from_it() {
    let [pool, other] = [(); 2].map(|()| sized(1, 1, 4).build().unwrap());
    let (hold, (tell, told)) = (Hold::new(), mpsc::channel());
    let (on, blocks) = (other.task("part"), hold.task());
    let parent = pool.run(move || tell.send(on.scope(|scope| Ok(scope.submit(&blocks)?.join()?))));
    hold.await_arrivals(1);
    parent.cancel();
    reaches(&other, |s| s.lingering == 1);
    assert!(told.recv_timeout(GLANCE).is_err(), "the scope ended before its task");
    drop(hold);
    assert_eq!(refusal(told.recv_timeout(DEADLINE).unwrap()), ErrorKind::Cancelled);
}

#[test]
fn a_submission_that_waits_for_room_ends_and_is_never_admitted() {
    for signal in SIGNALS {
        let (other, drops) = (full(), Drops::default());
        let (on, first, second) = (other.task("t"), drops.task(), drops.task());
        let refusals =
            signal.ends(move || [refusal(on.submit(first)), refusal(on.execute(second))]);
        assert_eq!((refusals, other.snapshot().waiters), ([ErrorKind::Cancelled; 2], 0));
        other.resume();
        assert!(other.wait_idle(DEADLINE));
        assert_eq!((drain(&other).started, drops.runs()), (1, 0));
        drops.await_live(0);
    }
}

#[test]
fn a_wait_for_a_slot_ends_and_takes_none() {
    for signal in SIGNALS {
        let other = full();
        let on = other.task("t");
        assert_eq!(refusal(signal.ends(move || on.reserve().join())), ErrorKind::Cancelled);
        assert_eq!(other.snapshot().waiters, 0);
        other.resume();
        assert!(other.wait_idle(DEADLINE));
        assert_eq!(other.snapshot().reserved, 0);
    }
}

#[test]
fn a_wait_for_a_permit_ends_and_takes_none() {
    for signal in SIGNALS {
        let limiter = Limiter::new("database", 1);
        let (held, its_limiter) = (limiter.try_acquire().unwrap(), limiter.clone());
        let permit = signal.ends(move || its_limiter.acquire().join());
        assert_eq!(refusal(permit), ErrorKind::Cancelled);
        drop(held);
        let after = limiter.snapshot();
        assert_eq!((after.in_use, after.waiters, after.acquired), (0, 0, 1));
    }
}

#[test]
fn children_from_run_that_are_running_in_place_are_signalled_with_their_parent() {
    for times_out in [false, true] {
        let ((pool, clock), started) = (clocked(sized(1, 1, 4)), Gate::default());
        let (on, deeper, leaf) = (pool.task("t"), pool.task("t"), until_signalled(&started));
        let child = move || drop(deeper.run(leaf).join());
        let parent = pool.task("t").timeout(SECOND).run(move || drop(on.run(child).join()));
        started.await_arrivals(1);
        if times_out {
            clock.advance(SECOND);
        } else {
            parent.cancel();
        }
        let tasks = drain(&pool);
        assert_eq!((tasks.cancelled + tasks.timed_out, tasks.succeeded), (3, 0));
    }
}

#[test]
fn a_child_from_submit_that_is_running_in_place_goes_on() {
    let (pool, gate, seen) = (sized(1, 1, 4).build().unwrap(), Gate::default(), Trail::default());
    let (on, its_seen) = (pool.task("child"), seen.clone());
    let child = gate.before(move || its_seen.push(current::is_cancelled()));
    let parent = pool.run(move || drop(on.submit(child).unwrap().join()));
    gate.await_arrivals(1);
    parent.cancel();
    gate.open();
    assert_eq!((drain(&pool).succeeded, seen.items()), (1, vec![false]));
}

#[test]
fn once_signalled_a_check_fails_and_no_time_remains() {
    for signal in SIGNALS {
        let seen = signal.ends(|| {
            current::sleep(HOUR).unwrap_err();
            (refusal(current::check()), current::remaining())
        });
        assert_eq!(seen, (ErrorKind::Cancelled, Some(Duration::ZERO)));
    }
}

#[test]
fn with_no_limit_or_outside_a_task_a_check_passes_and_no_time_is_given() {
    let look = || (current::check().is_ok(), current::remaining());
    let pool = sized(1, 1, 4).queue_timeout(HOUR).build().unwrap();
    assert_eq!([look(), value(pool.run(look))], [(true, None); 2]);
}

#[test]
fn the_time_that_remains_is_that_of_the_earlier_limit() {
    // Each task waits for two seconds and runs for one, and only its own timeout counts both.
    let cases =
        [(Some(10), None, 7), (None, Some(10), 9), (Some(10), Some(9), 7), (Some(10), Some(5), 4)];
    for (timeout, run_timeout, left) in cases {
        let ((pool, clock), gate) = (clocked(sized(1, 1, 4)), Gate::default());
        pool.reconfigure(|s| s.run_timeout = run_timeout.map(Duration::from_secs)).unwrap();
        pool.pause();
        let on = match timeout {
            Some(seconds) => pool.task("t").timeout(Duration::from_secs(seconds)),
            None => pool.task("t"),
        };
        let task = on.run(gate.before(current::remaining));
        clock.advance(SECOND * 2);
        pool.resume();
        gate.await_arrivals(1);
        clock.advance(SECOND);
        gate.open();
        assert_eq!(value(task), Some(SECOND * left), "{timeout:?} and {run_timeout:?}");
    }
}
