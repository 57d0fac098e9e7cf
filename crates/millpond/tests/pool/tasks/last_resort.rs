//! A joining worker runs its child in place only if nothing else can, and if that is harmless.

use std::hint::black_box;
use std::sync::mpsc;

use millpond::{ErrorKind, Submitter, all};

use super::*;

/// The ways in which a child can time out.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Limit {
    Task,
    Pool,
    Handle,
}

impl Limit {
    const ALL: [Self; 3] = [Self::Task, Self::Pool, Self::Handle];

    fn pool(self, builder: Builder) -> (Pool, ManualClock) {
        clocked(if self == Self::Pool { builder.run_timeout(SECOND) } else { builder })
    }

    fn run<T: Send + 'static>(
        self,
        on: &Submitter,
        child: impl FnOnce() -> T + Send + 'static,
    ) -> Handle<T> {
        match self {
            Self::Task => on.clone().timeout(SECOND).run(child),
            Self::Pool => on.run(child),
            Self::Handle => on.run(child).timeout(SECOND),
        }
    }
}

/// Whether a child that its parent joins at once runs on the parent's thread.
fn runs_in_place(pool: &Pool) -> bool {
    let on = pool.task("child");
    value(pool.run(move || on.run(thread_name).join().unwrap() == thread_name()))
}

#[test]
fn a_child_is_left_to_an_idle_thread() {
    // The joiner and the idle thread race for the child, so one round would prove little.
    for _ in 0..50 {
        let pool = sized(2, 2, 4).build().unwrap();
        pool.prestart().unwrap();
        assert!(!runs_in_place(&pool));
    }
}

#[test]
fn a_child_gets_a_new_thread_below_the_maximum() {
    let pool = sized(1, 2, 4).build().unwrap();
    assert!(!runs_in_place(&pool));
    assert_eq!(pool.snapshot().largest_threads, 2);
}

#[test]
fn a_child_with_no_other_thread_runs_in_place() {
    let pool = sized(1, 1, 4).build().unwrap();
    assert!(runs_in_place(&pool));
    assert_eq!(pool.snapshot().largest_threads, 1);
}

#[track_caller]
fn assert_timeout_frees_the_joiner(limit: Limit) {
    for (core, max) in [(1, 1), (1, 2), (2, 2)] {
        let ((pool, clock), hold) = (limit.pool(sized(core, max, 4)), Hold::new());
        pool.prestart().unwrap();
        let (on, blocks, (tell, told)) = (pool.task("child"), hold.task(), mpsc::channel());
        let armed = Gate::default();
        let its_armed = armed.clone();
        let _parent = pool.run(move || {
            let child = limit.run(&on, blocks);
            its_armed.meet(0);
            tell.send(refusal(child.join()))
        });
        armed.await_arrivals(1);
        hold.await_arrivals(1);
        clock.advance(SECOND);

        let freed_by = told.recv_timeout(DEADLINE).expect("the joiner is still blocked");
        // The pool's limit runs out for the parent too, and its own signal may reach it first.
        let by_own_signal = limit == Limit::Pool && freed_by == ErrorKind::Cancelled;
        assert!(freed_by == ErrorKind::TimedOut || by_own_signal, "{freed_by:?}");
        drop(hold);
        reaches(&pool, |s| s.threads <= max);
        drain(&pool);
    }
}

#[test]
fn a_childs_own_timeout_frees_the_joiner_while_the_child_blocks() {
    assert_timeout_frees_the_joiner(Limit::Task);
}

#[test]
fn the_pools_run_timeout_frees_the_joiner_while_the_child_blocks() {
    assert_timeout_frees_the_joiner(Limit::Pool);
}

#[test]
fn a_timeout_on_the_handle_frees_the_joiner_while_the_child_blocks() {
    assert_timeout_frees_the_joiner(Limit::Handle);
}

#[test]
fn as_many_parents_as_threads_finish_although_their_children_can_time_out() {
    for limit in Limit::ALL {
        let ((pool, _clock), together) = (limit.pool(sized(4, 4, 16)), Gate::default());
        let parent = |_| {
            let (on, together) = (pool.task("child"), together.clone());
            pool.run(move || {
                together.meet(4);
                (0..3).all(|_| limit.run(&on, thread_name).join().unwrap() != thread_name())
            })
        };
        assert_eq!(value(all((0..4).map(parent))), [true; 4], "{limit:?}");
        reaches(&pool, |s| s.threads <= 4);
        assert_eq!(drain(&pool).succeeded, 16);
    }
}

#[test]
fn a_joiner_of_many_children_borrows_one_thread() {
    let ((pool, _clock), hold) = (clocked(sized(1, 1, 16)), Hold::new());
    let (on, blocks) = (pool.task("child").timeout(SECOND), hold.task());
    let parent = pool.run_fallible(move || all((0..8).map(|_| on.run(blocks.clone()))).join());
    hold.await_arrivals(1);
    assert!(!parent.wait_timeout(GLANCE * 5));
    assert_eq!(hold.arrivals(), 1);
    drop(hold);
    assert_eq!(value(parent).len(), 8);
}

#[test]
fn children_that_never_return_cannot_make_a_pool_borrow_without_limit() {
    const LIMIT: usize = 1 + 128;
    let ((pool, clock), hold) = (clocked(sized(1, 1, 4)), Hold::new());
    let (on, blocks) = (pool.task("child").timeout(SECOND), hold.task());
    let parent = pool.run(move || [(); LIMIT + 1].map(|()| refusal(on.run(blocks.clone()).join())));
    for child in 1..=LIMIT {
        hold.await_arrivals(child);
        clock.advance(SECOND);
    }
    reaches(&pool, |s| s.tasks.submitted == LIMIT as u64 + 2);
    assert!(!parent.wait_timeout(GLANCE * 5));
    clock.advance(SECOND);

    let outcomes = value(parent);
    assert_eq!(outcomes[..LIMIT], [ErrorKind::TimedOut; LIMIT]);
    assert_eq!((outcomes[LIMIT], hold.arrivals()), (ErrorKind::Expired, LIMIT));
}

#[test]
fn untimed_children_never_take_the_pool_above_its_maximum() {
    fn leaves(on: &Submitter, depth: u32) -> u32 {
        if depth == 0 {
            return 1;
        }
        let halves = [on.clone(), on.clone()].map(|sub| on.run(move || leaves(&sub, depth - 1)));
        all(halves).join().unwrap().into_iter().sum()
    }

    for (core, max) in [(1, 1), (1, 3), (3, 3)] {
        let pool = sized(core, max, 1_024).build().unwrap();
        let on = pool.task("t");
        assert_eq!(value(pool.run(move || leaves(&on, 8))), 256);
        assert!(pool.snapshot().largest_threads <= max);
    }
}

#[test]
fn all_fails_fast_beside_idle_or_unstarted_threads() {
    for core in [3, 1].repeat(10) {
        let (pool, hold) = (sized(core, 3, 4).build().unwrap(), Hold::new());
        pool.prestart().unwrap();
        let (on, blocks) = (pool.task("child"), hold.task());
        let parent = pool.run(move || refusal(all([on.run(blocks), on.run(boom)]).join()));
        assert_eq!(value(parent), ErrorKind::Panicked);
    }
}

const STACK: usize = 4 << 20;

/// Calls `rest` with well over half of [`STACK`] in use.
#[inline(never)]
fn in_a_large_frame<T>(rest: impl FnOnce() -> T) -> T {
    let mut frame = [0_u8; STACK / 10 * 6];
    black_box(&mut frame);
    let result = rest();
    black_box(&mut frame);
    result
}

/// It is isolated because an overflow of the stack ends the process.
#[track_caller]
fn assert_two_large_frames_fit(parent: fn(Submitter) -> u32) {
    isolated(|| {
        for (core, max) in [(1, 1), (1, 2), (2, 2)] {
            let pool = sized(core, max, 4).stack_size(STACK).build().unwrap();
            let on = pool.task("child");
            assert_eq!(value(pool.run(move || in_a_large_frame(|| parent(on)))), 7);
            drain(&pool);
        }
    });
}

#[test]
fn a_parent_and_a_child_may_each_use_most_of_a_stack() {
    assert_two_large_frames_fit(|on| on.run(|| in_a_large_frame(|| 7)).join().unwrap());
}

#[test]
fn a_parent_and_a_scoped_child_may_each_use_most_of_a_stack() {
    assert_two_large_frames_fit(|on| {
        let mut answer = 0;
        let scoped = on.scope(|scope| {
            scope.submit(|| answer = in_a_large_frame(|| 7))?;
            Ok(())
        });
        scoped.map(|()| answer).unwrap()
    });
}

#[test]
fn a_child_that_has_timed_out_and_still_blocks_does_not_starve_the_next() {
    let ((pool, clock), hold) = (clocked(sized(1, 1, 4)), Hold::new());
    let (on, blocks) = (pool.task("child").timeout(SECOND), hold.task());
    let parent = pool.run_fallible(move || on.run(blocks).join().or_else(|_| on.run(|| ()).join()));
    hold.await_arrivals(1);
    clock.advance(SECOND);
    value(parent);
}

#[test]
fn a_parents_own_timeout_frees_it_from_a_child_that_has_none() {
    let ((pool, clock), hold) = (clocked(sized(1, 1, 4)), Hold::new());
    let (on, blocks, (tell, told)) = (pool.task("child"), hold.task(), mpsc::channel());
    let parent = move || tell.send(refusal(on.submit(blocks).unwrap().join())).unwrap();
    pool.task("parent").timeout(SECOND).execute(parent).unwrap();
    hold.await_arrivals(1);
    clock.advance(SECOND);
    assert_eq!(told.recv_timeout(DEADLINE), Ok(ErrorKind::Cancelled));
}
