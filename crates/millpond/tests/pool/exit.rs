//! What becomes of accepted work when the process exits normally.

use std::process;
use std::thread;
use std::time::Duration;

use millpond::{Builder, Pool, current};

use crate::support::*;

/// Long enough that a process which does not wait is gone first.
const A_WHILE: Duration = Duration::from_millis(300);

/// [`isolated`], in a process that fails if it has not exited by the deadline.
#[track_caller]
fn exiting(body: impl FnOnce()) -> Option<String> {
    isolated(|| {
        thread::spawn(|| {
            thread::sleep(DEADLINE);
            process::abort();
        });
        body();
    })
}

fn named(name: &str) -> Builder {
    Pool::builder(name).threads(1)
}

/// Gives the pool 100 tasks, which cannot have run by the time the test returns.
fn load(pool: &Pool) {
    pool.execute(|| current::sleep(A_WHILE).unwrap()).unwrap();
    for _ in 0..100 {
        pool.execute(|| eprintln!("done")).unwrap();
    }
}

/// Sticks the pool's thread for good, with `queued` tasks behind it.
fn jam(pool: &Pool, queued: usize) {
    let hold = Hold::new();
    pool.execute(hold.task()).unwrap();
    hold.await_arrivals(1);
    leak(hold);
    for _ in 0..queued {
        pool.execute(|| eprintln!("done")).unwrap();
    }
}

fn done(stderr: &str) -> usize {
    stderr.lines().filter(|line| *line == "done").count()
}

fn reports(stderr: &str) -> Vec<&str> {
    stderr.lines().filter(|line| line.starts_with("millpond: ")).collect()
}

/// Fails unless exactly one report names `pool`, and it gives each of `counts`.
#[track_caller]
fn assert_reported(stderr: &str, pool: &str, counts: &[usize]) {
    let lines: Vec<_> = reports(stderr).into_iter().filter(|line| line.contains(pool)).collect();
    let [line] = lines[..] else { panic!("{pool} should be reported once: {stderr:?}") };
    let numbers: Vec<usize> =
        line.split(|c: char| !c.is_ascii_digit()).filter_map(|n| n.parse().ok()).collect();
    assert!(counts.iter().all(|n| numbers.contains(n)), "{counts:?} should be in {line:?}");
}

#[test]
fn the_tasks_of_a_dropped_pool_finish_by_default() {
    let Some(stderr) = exiting(|| load(&named("mail").build().unwrap())) else { return };
    assert_eq!((done(&stderr), reports(&stderr)), (100, vec![]));
}

#[test]
fn the_tasks_of_a_pool_that_was_shut_down_finish_and_the_wait_ends_with_them() {
    let Some(stderr) = exiting(|| {
        let pool = named("mail").exit_grace(HOUR).build().unwrap();
        load(&pool);
        pool.shutdown();
        leak(pool);
    }) else {
        return;
    };
    assert_eq!((done(&stderr), reports(&stderr)), (100, vec![]));
}

#[test]
fn timers_and_steps_that_are_due_within_the_grace_run() {
    let Some(stderr) = exiting(|| {
        let [first, second] = ["a", "b"].map(|name| named(name).exit_grace(HOUR).build().unwrap());
        let timer = first.task("t").after(A_WHILE).submit(|| eprintln!("done")).unwrap();
        drop(timer.then(&second.task("t"), |()| {
            eprintln!("done");
            Ok(())
        }));
    }) else {
        return;
    };
    assert_eq!((done(&stderr), reports(&stderr)), (2, vec![]));
}

#[test]
fn what_outlasts_the_grace_is_one_line_for_each_pool() {
    let Some(stderr) = exiting(|| {
        jam(&named("mail").exit_grace(GLANCE).build().unwrap(), 37);
        jam(&named("audit").exit_grace(Duration::ZERO).build().unwrap(), 53);
        value(named("finished").exit_grace(HOUR).build().unwrap().run(|| ()));
    }) else {
        return;
    };
    assert_reported(&stderr, "mail", &[1, 37]);
    assert_reported(&stderr, "audit", &[1, 53]);
    assert_eq!((done(&stderr), reports(&stderr).len()), (0, 2));
}

#[test]
fn a_timer_that_is_due_after_the_grace_is_reported_with_no_wait() {
    let Some(stderr) = exiting(|| {
        let pool = named("mail").exit_grace(HOUR).build().unwrap();
        for _ in 0..37 {
            pool.task("remind").after(HOUR * 2).execute(|| eprintln!("done")).unwrap();
        }
    }) else {
        return;
    };
    assert_reported(&stderr, "mail", &[37]);
    assert_eq!(done(&stderr), 0);
}

#[test]
fn a_distant_timer_does_not_cost_the_other_tasks_their_grace() {
    let Some(stderr) = exiting(|| {
        let pool = named("mail").exit_grace(HOUR).build().unwrap();
        pool.task("remind").after(HOUR * 2).execute(|| ()).unwrap();
        load(&pool);
    }) else {
        return;
    };
    assert_eq!(done(&stderr), 100);
    assert_reported(&stderr, "mail", &[1]);
}

#[test]
fn a_pool_that_was_never_shut_down_is_reported_with_no_wait() {
    let Some(stderr) = exiting(|| {
        let [busy, idle] = ["mail", "idle"].map(|n| named(n).exit_grace(HOUR).build().unwrap());
        jam(&busy, 37);
        value(idle.run(|| ()));
        assert!(idle.wait_idle(DEADLINE));
        leak((busy, idle));
    }) else {
        return;
    };
    assert_reported(&stderr, "mail", &[1, 37]);
    assert_eq!(reports(&stderr).len(), 1);
}

#[test]
fn there_is_no_further_wait_after_close_has_reported() {
    exiting(|| {
        let pool = named("mail").exit_grace(HOUR).build().unwrap();
        jam(&pool, 3);
        assert_eq!(value(pool.close(Duration::ZERO, GLANCE)).still_running.len(), 1);
    });
}

#[test]
fn dropping_a_pool_does_not_wait_for_the_grace() {
    let (pool, hold) = (named("mail").exit_grace(HOUR).build().unwrap(), Hold::new());
    let task = pool.submit(hold.task()).unwrap();
    hold.await_arrivals(1);
    background(move || drop(pool)).finish();
    drop(hold);
    value(task);
}
