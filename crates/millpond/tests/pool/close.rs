//! The two-phase `close` and its report.

use std::time::Duration;

use millpond::{ErrorKind, State, current};

use crate::support::*;

// Contract 65
#[test]
fn close_shuts_down_now_and_reports_as_soon_as_the_work_is_done() {
    let pool = sized(1, 1, 4).build().unwrap();
    let gate = occupy(&pool, 1);
    let queued = pool.submit(current::is_cancelled).unwrap();
    let closing = pool.close(HOUR, HOUR);
    assert_eq!(pool.state(), State::ShuttingDown);
    assert!(!closing.wait_timeout(GLANCE));

    gate.open();
    let report = value(closing);
    assert!(report.unstarted.is_empty() && report.still_running.is_empty());
    assert_eq!((pool.state(), value(queued)), (State::Terminated, false));
}

// Contract 65
#[test]
fn after_the_grace_close_signals_and_returns_what_never_started() {
    let pool = sized(1, 1, 4).build().unwrap();
    let sleeper = pool.submit(|| current::sleep(HOUR)).unwrap();
    reaches(&pool, |s| s.running == 1);
    let queued = pool.task("late").submit(|| ()).unwrap();

    let report = value(pool.close(GLANCE, HOUR));
    assert_eq!((pool.state(), failure(sleeper)), (State::Terminated, ErrorKind::Cancelled));
    assert!(report.still_running.is_empty());
    assert!(matches!(&report.unstarted[..], [task] if task.info().kind() == "late"));
    drop(report);
    assert_eq!(failure(queued), ErrorKind::Abandoned);
}

// Field report: tokio 5338
#[test]
fn close_returns_despite_a_stuck_task_and_names_it() {
    let pool = sized(1, 1, 4).build().unwrap();
    let gate = Gate::default();
    pool.task("export").id("order-7").execute(gate.task()).unwrap();
    gate.await_arrivals(1);

    let report = value(pool.close(GLANCE, GLANCE));
    let [stuck] = &report.still_running[..] else { panic!("{report:?}") };
    assert_eq!((stuck.kind(), stuck.id()), ("export", Some("order-7")));
    assert_eq!((stuck.location().file(), pool.state()), (file!(), State::Stopping));
    gate.open();
    assert_eq!(drain(&pool).succeeded, 1);
}

#[test]
fn close_escalates_even_if_nobody_waits_for_the_report() {
    let pool = sized(1, 1, 4).build().unwrap();
    let gate = occupy(&pool, 1);
    let queued = pool.submit(|| ()).unwrap();
    drop(pool.close(GLANCE, Duration::ZERO));
    assert_eq!(failure(queued), ErrorKind::Abandoned);
    gate.open();
}

#[test]
fn close_keeps_real_time_under_a_manual_clock() {
    let pool = sized(1, 1, 4).clock(&millpond::ManualClock::default()).build().unwrap();
    let gate = occupy(&pool, 1);
    assert_eq!(value(pool.close(GLANCE, GLANCE)).still_running.len(), 1);
    gate.open();
}

#[test]
fn each_of_several_closes_gets_a_report_and_a_task_is_in_only_one() {
    let pool = sized(1, 1, 4).build().unwrap();
    let gate = occupy(&pool, 1);
    pool.execute(|| ()).unwrap();
    let (patient, hasty) = (pool.close(HOUR, HOUR), pool.close(Duration::ZERO, Duration::ZERO));
    assert_eq!(value(hasty).unstarted.len(), 1);
    gate.open();
    assert!(value(patient).unstarted.is_empty());
    assert!(value(pool.close(HOUR, HOUR)).unstarted.is_empty());
}

#[test]
fn a_parent_whose_child_is_in_the_report_stops_waiting_for_it() {
    let (pool, gate) = (sized(1, 1, 1).build().unwrap(), Gate::default());
    let (children, its_gate) = (pool.task("child"), gate.clone());
    let parent = pool.task("parent").run_fallible(move || {
        let child = children.submit(|| ())?;
        its_gate.pass();
        child.join()
    });
    gate.await_arrivals(1);
    let report = pool.close(Duration::ZERO, Duration::ZERO).join().unwrap();
    gate.open();
    assert_eq!(report.unstarted[0].info().kind(), "child");
    assert_eq!(report.still_running[0].kind(), "parent");
    assert_eq!(failure(parent), ErrorKind::Cancelled);
}
