//! When a pool's deadline starts to count for each form of task, and what it ends.

use std::ops::ControlFlow;

use millpond::{ErrorKind, Repeat, WhenFull, current};

use super::*;

fn with_deadline(threads: usize) -> (Pool, ManualClock) {
    clocked(sized(threads, threads, 10).deadline(LIMIT))
}

#[test]
fn the_wait_for_room_counts_against_the_deadline() {
    let (pool, clock) = clocked(sized(1, 1, 0).when_full(WhenFull::Wait(HOUR)).deadline(LIMIT));
    pool.pause();
    let never_admitted = pool.run(|| ());
    clock.advance(LIMIT * 3 / 4);
    let admitted = pool.run(current::remaining);
    clock.advance(LIMIT / 4);
    assert_eq!(failure(never_admitted), ErrorKind::Expired);
    pool.resume();
    assert_eq!(value(admitted), Some(LIMIT * 3 / 4));
}

#[test]
fn the_earliest_of_the_deadline_and_the_timeouts_wins() {
    let (pool, _clock) = with_deadline(1);
    let time_left = |timeout| value(pool.task("call").timeout(timeout).run(current::remaining));
    assert_eq!([LIMIT / 2, HOUR].map(time_left), [Some(LIMIT / 2), Some(LIMIT)]);
    pool.reconfigure(|settings| settings.run_timeout = Some(LIMIT / 4)).unwrap();
    assert_eq!(time_left(HOUR), Some(LIMIT / 4));
}

#[test]
fn a_cancelled_task_neither_sheds_another_nor_is_counted_again_at_its_deadline() {
    let (pool, clock) = with_deadline(1);
    let (work, teacher, gate) = (pool.task("work"), clock.clone(), Gate::default());
    value(work.submit(move || teacher.advance(LIMIT / 4)).unwrap());
    let running = pool.run(gate.task());
    gate.await_arrivals(1);
    let old = work.submit(|| 7).unwrap();
    clock.advance(LIMIT * 9 / 10);
    assert!(work.run(|| ()).cancel() && running.cancel());
    gate.open();
    assert_eq!(value(old), 7);
    clock.advance(LIMIT);
    let tasks = drain(&pool);
    assert_eq!((tasks.cancelled, tasks.expired, tasks.timed_out), (2, 0, 0));
}

#[test]
fn the_deadline_of_a_timer_and_of_each_repeat_counts_from_when_it_is_due() {
    let ((pool, clock), seen) = (with_deadline(1), Trail::default());
    let timer = pool.task("timer").after(HOUR).submit(current::remaining).unwrap();
    let note = seen.clone();
    let sweep = move || {
        note.push(current::remaining());
        Ok(ControlFlow::Continue(()))
    };
    let _repeat = pool.task("sweep").repeat(Repeat::fixed_rate(HOUR), sweep).unwrap();
    for scheduled in [2, 1] {
        reaches(&pool, |it| it.scheduled == scheduled && it.running + it.queued == 0);
        clock.advance(HOUR);
    }
    eventually(|| (seen.items().len() == 3).then_some(()).ok_or("a run is missing"));
    assert_eq!((value(timer), seen.items()), (Some(LIMIT), vec![Some(LIMIT); 3]));
}

#[test]
fn the_deadline_of_a_step_counts_from_its_input() {
    let ((pool, clock), source) = (with_deadline(1), sized(1, 1, 1).build().unwrap());
    let gate = Gate::default();
    let step = source.run(gate.task()).then(&pool.task("step"), |()| Ok(current::remaining()));
    clock.advance(HOUR);
    gate.open();
    assert_eq!(value(step), Some(LIMIT));
}

#[test]
fn the_deadline_frees_a_parent_from_a_child_that_blocks() {
    let ((pool, clock), gate) = (with_deadline(1), Gate::default());
    let (child, blocks, seen) = (pool.task("child"), gate.task(), Trail::default());
    let note = seen.clone();
    let parent = pool.run(move || note.push(child.run(blocks).join().is_err()));
    gate.await_arrivals(1);
    clock.advance(LIMIT);
    assert_eq!(failure(parent), ErrorKind::TimedOut);
    assert!(eventually(|| seen.items().pop().ok_or("the parent is still joining")));
    assert_eq!(value(pool.run(|| 7)), 7);
    gate.open();
}

#[test]
fn the_deadline_of_a_slot_counts_from_when_it_is_filled() {
    let (pool, clock) = with_deadline(1);
    let slots = [(); 2].map(|()| pool.task("upload").try_reserve().unwrap());
    clock.advance(HOUR);
    let [prompt, held_up] = slots;
    assert_eq!(value(prompt.submit(current::remaining)), Some(LIMIT));
    pool.pause();
    let held_up = held_up.submit(|| ());
    clock.advance(LIMIT);
    assert_eq!(failure(held_up), ErrorKind::Expired);
}

#[test]
fn the_deadline_of_a_pool_ends_its_tasks_wait_for_a_permit() {
    let ((pool, clock), limiter) = (with_deadline(1), Limiter::new("db", 1));
    let (held, db) = (limiter.try_acquire().unwrap(), limiter.clone());
    let query = pool.run(move || db.acquire().join().map(drop));
    await_waiters(&limiter, 1);
    clock.advance(LIMIT);
    assert_eq!(failure(query), ErrorKind::TimedOut);
    await_waiters(&limiter, 0);
    drop(held);
    assert_eq!(limiter.snapshot().acquired, 1);
}

#[test]
fn the_deadline_runs_during_a_pause_and_spares_what_is_still_in_time() {
    let (pool, clock) = with_deadline(1);
    pool.pause();
    let old = pool.run(|| ());
    clock.advance(LIMIT / 2);
    let young = pool.run(current::remaining);
    clock.advance(LIMIT / 2);
    assert_eq!(failure(old), ErrorKind::Expired);
    pool.resume();
    assert_eq!(value(young), Some(LIMIT / 2));
}

#[test]
fn the_deadline_ends_tasks_within_the_grace_of_a_close() {
    let ((pool, clock), started) = (with_deadline(1), Gate::default());
    let arrival = started.clone();
    let running = pool.run(move || {
        arrival.meet(0);
        current::sleep(Duration::MAX)
    });
    started.await_arrivals(1);
    let (queued, report) = (pool.run(|| ()), pool.close(HOUR, HOUR));
    clock.advance(LIMIT);
    assert_eq!((failure(running), failure(queued)), (ErrorKind::TimedOut, ErrorKind::Expired));
    assert!(value(report).is_clean());
}
