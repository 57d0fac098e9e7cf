//! Work that `shutdown_now` or `close` cut short never passes for a success.

use std::ops::ControlFlow::{Break, Continue};
use std::time::Duration;

use millpond::{ErrorKind, Limiter, Pool, Repeat, TaskInfo, current};

use crate::support::*;

/// Returns once `look` says that the task has been signalled.
fn poll(look: impl Fn() -> bool) {
    eventually(|| look().then_some(()).ok_or("not signalled"));
}

/// Stops a pool, in both ways, under a task that returns normally once it has seen the signal.
#[track_caller]
fn assert_cancelled_after(see_signal: fn(&current::Token)) {
    let stops: [fn(&Pool); 2] =
        [|pool| drop(pool.shutdown_now()), |pool| drop(value(pool.close(Duration::ZERO, HOUR)))];
    for stop in stops {
        let recorder = Recorder::default();
        let pool = sized(1, 1, 4).observer(recorder.clone()).build().unwrap();
        let task = pool.run(current::with_token(move |token: &current::Token| {
            see_signal(token);
            41
        }));
        reaches(&pool, |s| s.running == 1);
        stop(&pool);
        assert_eq!(outcome(task).map_err(|error| error.kind()), Err(ErrorKind::Cancelled));
        let tasks = drain(&pool);
        assert_eq!((tasks.cancelled, tasks.succeeded), (1, 0));
        assert_eq!(recorder.settlements(), [("task", Some(ErrorKind::Cancelled))]);
    }
}

fn kinds(tasks: &[TaskInfo]) -> Vec<&'static str> {
    let mut kinds: Vec<_> = tasks.iter().map(TaskInfo::kind).collect();
    kinds.sort_unstable();
    kinds
}

#[test]
fn a_task_that_asked_whether_it_was_cancelled_is_cancelled() {
    assert_cancelled_after(|_| poll(current::is_cancelled));
}

#[test]
fn a_task_whose_check_failed_is_cancelled() {
    assert_cancelled_after(|_| poll(|| current::check().is_err()));
}

#[test]
fn a_task_whose_sleep_was_cut_short_is_cancelled() {
    assert_cancelled_after(|_| drop(current::sleep(HOUR)));
}

#[test]
fn a_task_whose_hook_ran_is_cancelled() {
    assert_cancelled_after(|_| {
        let socket = Gate::default();
        let read = socket.task();
        current::on_cancel(move || socket.open(), read);
    });
}

#[test]
fn a_task_whose_token_showed_the_signal_is_cancelled() {
    assert_cancelled_after(|token| poll(|| token.is_cancelled()));
    assert_cancelled_after(|token| poll(|| token.check().is_err()));
}

#[test]
fn a_task_whose_wait_was_ended_is_cancelled() {
    assert_cancelled_after(|_| drop(Limiter::new("closed", 0).acquire().join()));
    assert_cancelled_after(|_| assert!(!Limiter::new("closed", 0).acquire().wait_timeout(HOUR)));
}

#[test]
fn a_task_with_no_handle_is_counted_as_cancelled() {
    let pool = sized(1, 1, 4).build().unwrap();
    pool.execute(|| poll(current::is_cancelled)).unwrap();
    reaches(&pool, |s| s.running == 1);
    pool.shutdown_now();
    let tasks = drain(&pool);
    assert_eq!((tasks.cancelled, tasks.succeeded), (1, 0));
}

#[test]
fn a_task_that_passes_the_signal_on_is_cancelled_and_has_not_failed() {
    let recorder = Recorder::default();
    let pool = sized(2, 2, 4).observer(recorder.clone()).build().unwrap();
    let read = pool.run_fallible(|| current::sleep(HOUR));
    drop(pool.submit_fallible(|| current::sleep(HOUR)).unwrap());
    reaches(&pool, |s| s.running == 2);
    pool.shutdown_now();
    assert_eq!(failure(read), ErrorKind::Cancelled);
    assert_eq!((drain(&pool).cancelled, recorder.unread()), (2, vec![]));
}

#[test]
fn a_task_that_did_not_look_after_the_signal_keeps_its_result() {
    let (pool, gate) = (sized(2, 2, 4).build().unwrap(), Gate::default());
    let never_looked = pool.run(gate.before(|| 1));
    let rest = gate.before(|| 2);
    let looked_early = pool.run(move || {
        assert!(!current::is_cancelled());
        current::on_cancel(|| (), || ());
        rest()
    });
    gate.await_arrivals(2);
    pool.shutdown_now();
    gate.open();
    assert_eq!((value(never_looked), value(looked_early), drain(&pool).succeeded), (1, 2, 2));
}

#[test]
fn the_report_names_the_interrupted_and_says_that_the_threads_are_gone() {
    let pool = sized(2, 2, 4).build().unwrap();
    value(pool.task("finished").run(|| ()));
    pool.task("import").id("file-3").execute(|| poll(current::is_cancelled)).unwrap();
    let _sleeper = pool.task("sleep").run(|| current::sleep(HOUR));
    reaches(&pool, |s| s.running == 2);

    let report = value(pool.close(Duration::ZERO, HOUR));
    assert_eq!(kinds(&report.interrupted), ["import", "sleep"]);
    assert!(report.interrupted.iter().any(|task| task.id() == Some("file-3")));
    assert!(report.terminated && report.still_running.is_empty());
}

#[test]
fn the_report_of_a_clean_end_names_nothing() {
    let pool = sized(1, 1, 4).build().unwrap();
    let task = pool.run(current::is_cancelled);
    let report = value(pool.close(HOUR, HOUR));
    assert!(report.terminated && report.interrupted.is_empty() && !value(task));
}

#[test]
fn a_stuck_task_is_not_reported_as_interrupted_nor_its_thread_as_gone() {
    let (pool, hold) = (sized(1, 1, 4).build().unwrap(), Hold::new());
    pool.task("stuck").execute(hold.task()).unwrap();
    hold.await_arrivals(1);
    let report = value(pool.close(Duration::ZERO, GLANCE));
    assert_eq!((kinds(&report.still_running), kinds(&report.interrupted)), (vec!["stuck"], vec![]));
    assert!(!report.terminated);
}

#[test]
fn a_thread_that_is_stuck_outside_any_task_is_not_reported_as_gone() {
    let hold = Hold::new();
    let farewell = hold.task();
    let builder = sized(1, 1, 4).thread_spawner(move |thread, body| {
        let farewell = farewell.clone();
        thread.spawn(move || {
            body();
            farewell();
        })
    });
    let pool = builder.build().unwrap();
    value(pool.run(|| ()));
    pool.shutdown();
    hold.await_arrivals(1);
    let report = value(pool.close(Duration::ZERO, GLANCE));
    assert!(report.still_running.is_empty() && !report.terminated);
}

#[test]
fn a_scope_whose_task_was_interrupted_is_cancelled() {
    for joins in [false, true] {
        let pool = sized(1, 1, 4).build().unwrap();
        let on = pool.task("part");
        let caller = background(move || {
            on.scope(|scope| {
                let part = scope.submit(|| poll(current::is_cancelled))?;
                Ok(joins.then(|| part.join()).transpose()?)
            })
        });
        reaches(&pool, |s| s.running == 1);
        pool.shutdown_now();
        assert_eq!(refusal(caller.finish()), ErrorKind::Cancelled);
    }
}

#[test]
fn a_repeat_whose_run_was_interrupted_is_cancelled() {
    for verdict in [Break(()), Continue(())] {
        let pool = sized(1, 1, 4).build().unwrap();
        let sweep = move || {
            poll(current::is_cancelled);
            Ok(verdict)
        };
        let repeat = pool.task("sweep").repeat(Repeat::fixed_rate(HOUR), sweep).unwrap();
        reaches(&pool, |s| s.running == 1);
        pool.shutdown_now();
        assert_eq!((failure(repeat), drain(&pool).cancelled), (ErrorKind::Cancelled, 1));
    }
}
