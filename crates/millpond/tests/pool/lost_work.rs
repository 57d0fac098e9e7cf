//! Work is never lost in silence: it goes on, or the loss is returned or reported.

use std::time::Duration;

use millpond::{Builder, ErrorKind, Handle, Pool, Submitter, WhenFull, all, any};

use crate::support::*;

/// A pool with no room, until it is resumed and its one task has run.
fn full(builder: Builder) -> Pool {
    let pool = builder.threads(1).queue_capacity(1).build().unwrap();
    pool.pause();
    pool.execute(|| ()).unwrap();
    pool
}

/// Fails unless `lose` has one task of the kind `invoice` reported to observers and to the log.
#[track_caller]
fn assert_reported(builder: Builder, why: ErrorKind, lose: fn(&Pool)) {
    let Some(stderr) = isolated(|| {
        let recorder = Recorder::default();
        let pool = full(builder.observer(recorder.clone()));
        lose(&pool);
        eventually(|| recorder.unread().first().copied().ok_or("not reported"));
        drain(&pool);
        assert_eq!(recorder.unread(), [("invoice", why)]);
    }) else {
        return;
    };
    let lines: Vec<_> = stderr.lines().filter(|line| line.contains("invoice")).collect();
    assert!(matches!(lines[..], [line] if line.contains(file!())), "{stderr:?}");
}

fn step_on(on: &Submitter) -> Handle<()> {
    Handle::from(Ok(())).then(on, |()| Ok(()))
}

#[test]
fn a_detached_task_goes_on_behind_any_combinator() {
    let detachers: [fn(Handle<()>, &Submitter); 8] = [
        |task, _| task.detach(),
        |task, _| task.timeout(HOUR).detach(),
        |task, _| task.settled().detach(),
        |task, _| all([task]).detach(),
        |task, _| any([task]).detach(),
        |task, on| task.zip(on.run(|| ())).detach(),
        |task, on| task.then(on, |()| Ok(())).detach(),
        |task, on| all([task.timeout(HOUR).then(on, |()| Ok(()))]).detach(),
    ];
    for (n, detach) in detachers.into_iter().enumerate() {
        let (pool, drops) = (sized(1, 1, 4).build().unwrap(), Drops::default());
        pool.pause();
        detach(pool.run(drops.task()), &pool.task("t"));
        let tasks = drain(&pool);
        assert_eq!((drops.runs(), tasks.succeeded), (1, tasks.submitted), "case {n}");
    }
}

#[test]
fn the_failure_of_a_detached_task_is_reported() {
    assert_reported(sized(1, 1, 1), ErrorKind::Panicked, |pool| {
        pool.reconfigure(|s| s.queue_capacity = 2).unwrap();
        pool.task("invoice").run(boom::<()>).detach();
        pool.resume();
    });
}

#[test]
fn a_detached_task_that_found_no_room_is_reported() {
    assert_reported(sized(1, 1, 1), ErrorKind::Full, |pool| {
        pool.task("invoice").run(|| ()).detach();
    });
}

#[test]
fn a_refusal_behind_a_detached_combinator_is_reported() {
    assert_reported(sized(1, 1, 1), ErrorKind::Full, |pool| {
        all([pool.task("invoice").run(|| ()).timeout(HOUR)]).detach();
    });
}

#[test]
fn a_detached_task_that_gave_up_waiting_for_room_is_reported() {
    assert_reported(sized(1, 1, 1).when_full(WhenFull::Wait(GLANCE)), ErrorKind::Full, |pool| {
        pool.task("invoice").run(|| ()).detach();
    });
}

#[test]
fn a_detached_task_that_came_after_shutdown_is_reported() {
    assert_reported(sized(1, 1, 1), ErrorKind::ShutDown, |pool| {
        pool.shutdown();
        pool.task("invoice").run(|| ()).detach();
    });
}

#[test]
fn a_step_that_found_no_room_is_reported_if_nobody_reads_it() {
    assert_reported(sized(1, 1, 1).scheduled_capacity(0), ErrorKind::Full, |pool| {
        drop(step_on(&pool.task("invoice")));
    });
}

#[test]
fn a_step_that_came_after_shutdown_is_reported_if_nobody_reads_it() {
    assert_reported(sized(1, 1, 1), ErrorKind::ShutDown, |pool| {
        pool.shutdown();
        drop(step_on(&pool.task("invoice")));
    });
}

#[test]
fn a_slot_that_is_filled_after_shutdown_now_is_reported() {
    assert_reported(sized(1, 1, 1), ErrorKind::Abandoned, |pool| {
        pool.reconfigure(|s| s.queue_capacity = 2).unwrap();
        let slot = pool.task("invoice").try_reserve().unwrap();
        pool.shutdown_now();
        slot.execute(|| ());
    });
}

#[test]
fn a_refusal_that_is_read_is_not_reported() {
    let recorder = Recorder::default();
    let pool = full(sized(1, 1, 1).scheduled_capacity(0).observer(recorder.clone()));
    assert_eq!(failure(pool.run(|| ())), ErrorKind::Full);
    assert_eq!(failure(step_on(&pool.task("t"))), ErrorKind::Full);
    assert_eq!(refusal(pool.submit(|| ())), ErrorKind::Full);
    drain(&pool);
    assert_eq!(recorder.unread(), []);
}

#[test]
fn a_close_whose_report_nobody_reads_logs_what_it_left() {
    isolated(|| {
        let log = Log::capture();
        for (name, settles_first) in [("early", false), ("late", true)] {
            let (pool, hold) = (Pool::builder(name).threads(1).build().unwrap(), Hold::new());
            pool.execute(hold.task()).unwrap();
            hold.await_arrivals(1);
            (0..37).for_each(|_| pool.execute(|| ()).unwrap());
            let closing = pool.close(GLANCE, GLANCE);
            assert!(!settles_first || closing.wait_timeout(DEADLINE));
            drop(closing);
            assert_mentions(log.await_line(&format!("{name:?}")), &["37"]);
        }
    });
}

#[test]
fn a_close_that_left_nothing_or_whose_report_is_read_logs_nothing() {
    let Some(stderr) = isolated(|| {
        let clean = full(sized(1, 1, 1));
        drop(clean.close(HOUR, HOUR));
        drain(&clean);

        let (pool, hold) = (sized(1, 1, 4).build().unwrap(), Hold::new());
        pool.execute(hold.task()).unwrap();
        hold.await_arrivals(1);
        pool.execute(|| ()).unwrap();
        assert_eq!(value(pool.close(Duration::ZERO, Duration::ZERO)).unstarted.len(), 1);
        drop(hold);
        drain(&pool);
    }) else {
        return;
    };
    assert_eq!(stderr, "");
}

#[test]
fn when_full_applies_to_a_task_whose_overflow_panicked() {
    let pool = full(sized(1, 1, 1).overflow(|_held| boom()));
    assert_eq!(refusal(pool.execute(|| ())), ErrorKind::Full);
    assert_eq!(refusal(pool.submit(|| ())), ErrorKind::Full);
    assert_eq!(failure(pool.run(|| ())), ErrorKind::Full);

    pool.reconfigure(|s| s.when_full = WhenFull::Wait(HOUR)).unwrap();
    let waiting = pool.run(|| 7);
    pool.resume();
    assert_eq!(value(waiting), 7);
    let tasks = drain(&pool);
    assert_eq!((tasks.rejected, tasks.abandoned, tasks.forwarded), (3, 0, 0));
}

#[test]
fn a_panic_in_overflow_is_logged() {
    let Some(stderr) = isolated(|| {
        let pool = full(sized(1, 1, 1).overflow(|_held| boom()));
        drop(pool.execute(|| ()));
        drain(&pool);
    }) else {
        return;
    };
    assert_mentions(stderr, &["overflow", "boom"]);
}

#[test]
fn a_task_that_overflow_passed_on_before_it_panicked_runs_once() {
    let (spare, drops) = (sized(1, 1, 4).build().unwrap(), Drops::default());
    let adopter = spare.clone();
    let pool = full(sized(1, 1, 1).overflow(move |task| {
        adopter.adopt(task)?;
        boom()
    }));
    value(pool.submit(drops.task()).unwrap());
    assert_eq!((drain(&pool).rejected, drain(&spare).succeeded, drops.runs()), (0, 1, 1));
}
