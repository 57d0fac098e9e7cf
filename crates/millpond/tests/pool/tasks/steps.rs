//! `then`, `settled` and `timeout`: one handle after another.

use millpond::{Error, ErrorKind};

use super::*;

#[test]
fn a_waiting_step_holds_no_thread_and_runs_on_its_own_pool() {
    let (io, cpu) = (sized(1, 1, 0).build().unwrap(), Pool::builder("cpu").build().unwrap());
    let gate = Gate::default();
    let step = io.run(gate.before(|| 6)).then(&cpu.task("t"), |n| Ok((n * 7, thread_name())));
    let waiting = cpu.snapshot();
    assert_eq!((waiting.threads, waiting.scheduled), (0, 1));
    assert_ledger(&waiting);
    gate.open();
    assert_eq!(value(step), (42, "cpu-1".to_owned()));
}

#[test]
fn a_failure_skips_every_later_step_and_arrives_as_it_was() {
    let (pool, drops) = (sized(1, 1, 4).build().unwrap(), Drops::default());
    let mut chain = pool.run_fallible(|| "x".parse::<u8>().map(drop));
    for _ in 0..3 {
        let task = drops.task();
        chain = chain.then(&pool.task("t"), |()| {
            task();
            Ok(())
        });
    }
    assert!(outcome(chain).unwrap_err().downcast::<std::num::ParseIntError>().is_ok());
    let end = drain(&pool);
    assert_eq!((end.failed, end.cancelled, drops.runs(), drops.live()), (1, 3, 0, 0));
}

#[test]
fn a_steps_own_failure_or_panic_settles_it_and_settled_recovers_from_either() {
    let pool = sized(1, 1, 4).build().unwrap();
    let on = pool.task("t");
    let kind = |step: Handle<()>| value(step.settled().then(&on, |result| Ok(refusal(result))));
    assert_eq!(kind(ready(()).then(&on, |()| Err("no".into()))), ErrorKind::Failed);
    assert_eq!(kind(ready(()).then(&on, |()| boom())), ErrorKind::Panicked);
    assert_eq!(kind(Err(Error::from(ErrorKind::Full)).into()), ErrorKind::Full);
}

#[test]
fn a_step_is_admitted_when_it_is_made_and_never_refused_afterwards() {
    let pool = sized(1, 1, 0).scheduled_capacity(1).build().unwrap();
    let (gate, on) = (occupy(&pool, 1), pool.task("t"));
    let admitted = ready(1).then(&on, Ok);
    assert_eq!(failure(ready(2).then(&on, Ok)), ErrorKind::Full);
    gate.open();
    assert_eq!(value(admitted), 1);
}

#[test]
fn a_steps_delay_and_timeout_count_from_its_input() {
    let (pool, clock) = clocked(sized(1, 1, 0));
    let input = pool.task("t").after(HOUR).run(|| 7);
    let step = input.then(&pool.task("t").after(SECOND).timeout(SECOND), Ok);
    pass_time(&pool, &clock, HOUR);
    assert!(!step.is_finished());
    clock.advance(SECOND);
    assert_eq!(value(step), 7);
}

#[test]
fn cancelling_a_step_cancels_its_input_even_one_that_detaches() {
    let (pool, started) = (sized(1, 1, 0).build().unwrap(), Gate::default());
    let step = pool.submit(until_signalled(&started)).unwrap().then(&pool.task("t"), Ok);
    started.await_arrivals(1);
    assert!(step.cancel());
    assert_eq!((failure(step), drain(&pool).cancelled), (ErrorKind::Cancelled, 2));
}

#[test]
fn dropping_a_step_cancels_it_only_if_its_input_cancels_on_drop() {
    let recorder = Recorder::default();
    let pool = sized(1, 1, 4).observer(recorder.clone()).build().unwrap();
    let gate = occupy(&pool, 1);
    drop(pool.run(|| ()).then(&pool.task("dropped"), |()| boom::<Result<(), _>>()));
    drop(pool.submit(|| ()).unwrap().then(&pool.task("detached"), |()| boom::<Result<(), _>>()));
    gate.open();
    assert_eq!(drain(&pool).cancelled, 2);
    assert_eq!(recorder.unread(), [("detached", ErrorKind::Panicked)]);
}

// Contract 59
#[test]
fn shutdown_finishes_the_steps_already_made_and_refuses_new_ones() {
    let [io, cpu] = [(); 2].map(|()| sized(1, 1, 0).build().unwrap());
    let (gate, on) = (Gate::default(), cpu.task("t"));
    let chain = io.run(gate.before(|| 1)).then(&on, |n| Ok(n + 1)).then(&on, |n| Ok(n + 1));
    cpu.shutdown();
    assert_eq!(failure(ready(()).then(&on, Ok)), ErrorKind::ShutDown);
    assert!(!cpu.terminated().wait_timeout(GLANCE));
    gate.open();
    assert_eq!((value(chain), drain(&cpu).succeeded), (3, 2));
}

#[test]
fn a_step_that_runs_before_its_time_still_passes_a_failure_on() {
    for _ in 0..200 {
        let [io, cpu, heir] = [(); 3].map(|()| sized(1, 1, 4).build().unwrap());
        let step = io.task("t").after(HOUR).run(|| ()).then(&cpu.task("t"), Ok);
        heir.adopt(cpu.shutdown_now().remove(0)).unwrap();
        eventually(|| (heir.snapshot().running == 1).then_some(()).ok_or("it has not started"));
        drop(io.shutdown_now());
        assert_eq!(failure(step), ErrorKind::Abandoned);
    }
}

// Contract 61
#[test]
fn shutdown_now_returns_waiting_steps_which_settle_when_dropped_run_or_adopted() {
    let [io, cpu, heir] = [(); 3].map(|()| sized(1, 1, 4).build().unwrap());
    let gate = occupy(&io, 1);
    let [dropped, run, adopted] = [1, 2, 3].map(|n| io.run(move || n).then(&cpu.task("t"), Ok));
    let [first, second, third] = cpu.shutdown_now().try_into().unwrap();
    value(cpu.terminated());
    drop(first);
    assert_eq!(failure(dropped), ErrorKind::Abandoned);
    heir.adopt(third).unwrap();
    gate.open();
    second.run();
    assert_eq!((value(run), value(adopted)), (2, 3));
}

#[test]
fn a_handles_timeout_cancels_the_whole_chain_behind_it() {
    let ((pool, clock), started) = (clocked(sized(1, 1, 0)), Gate::default());
    let input = pool.submit(until_signalled(&started)).unwrap();
    let limited = input.then(&pool.task("t"), Ok).timeout(SECOND);
    started.await_arrivals(1);
    clock.advance(SECOND - TICK);
    assert!(!limited.is_finished());
    clock.advance(TICK);
    assert_eq!((failure(limited), drain(&pool).cancelled), (ErrorKind::TimedOut, 2));
}

#[test]
fn an_outcome_that_comes_in_time_outlasts_the_timeout() {
    let ((pool, clock), gate) = (clocked(sized(1, 1, 0)), Gate::default());
    let limited = pool.run(gate.before(|| 7)).timeout(SECOND);
    gate.open();
    assert!(limited.wait_timeout(DEADLINE));
    clock.advance(HOUR);
    assert_eq!((value(limited), value(ready(7).timeout(Duration::ZERO))), (7, 7));
}

#[test]
fn a_dropped_timeout_still_limits_a_detached_task() {
    let ((pool, clock), started) = (clocked(sized(1, 1, 0)), Gate::default());
    drop(pool.submit(until_signalled(&started)).unwrap().timeout(SECOND));
    started.await_arrivals(1);
    clock.advance(SECOND);
    assert_eq!(drain(&pool).cancelled, 1);
}

#[test]
fn a_cancel_racing_the_input_leaves_no_step_and_no_value_behind() {
    let (pool, drops) = (sized(2, 2, 4_096).build().unwrap(), Drops::default());
    for round in 0..2_000 {
        let token = drops.token();
        let step = pool.run(|| token).then(&pool.task("t"), Ok).timeout(HOUR);
        step.wait_timeout(Duration::from_micros(round % 20));
        let cancelled = step.cancel();
        assert_eq!(outcome(step).is_err(), cancelled);
    }
    assert_eq!(drain(&pool).submitted, 4_000);
    drops.await_live(0);
}
