//! Observers: what they are told, when, and what their own panics cost.

use millpond::{Error, ErrorKind, Observer, TaskInfo, WhenFull};

use crate::support::Event::{Settled, Started, Terminated, Unread};
use crate::support::*;

/// Calls a closure with the name of each hook and the kind of its task.
struct Hooks<F>(F);

impl<F: Fn(&'static str, &'static str) + Send + Sync + 'static> Observer for Hooks<F> {
    fn started(&self, task: &TaskInfo) {
        self.0("started", task.kind());
    }

    fn settled(&self, task: &TaskInfo, _: Result<(), &Error>) {
        self.0("settled", task.kind());
    }

    fn unread_failure(&self, task: &TaskInfo, _: &Error) {
        self.0("unread_failure", task.kind());
    }

    fn terminated(&self) {
        self.0("terminated", "");
    }
}

/// An observer that calls `act` in one hook only.
fn on(hook: &'static str, act: impl Fn() + Send + Sync + 'static) -> impl Observer {
    Hooks(move |called, _| {
        if called == hook {
            act();
        }
    })
}

fn held_in(hook: &'static str, gate: &Gate) -> impl Observer {
    let gate = gate.clone();
    on(hook, move || gate.pass())
}

// Contract 66
#[test]
fn hooks_run_on_the_worker_around_each_task() {
    let calls = Trail::default();
    let (in_hook, in_task) = (calls.clone(), calls.clone());
    let observer = Hooks(move |hook, _| in_hook.push((hook, thread_name())));
    let pool = sized(1, 1, 4).observer(observer).build().unwrap();
    let task = move || in_task.push(("task", thread_name()));
    pool.execute(task.clone()).unwrap();
    value(pool.submit(task).unwrap());
    let expected = ["started", "task", "settled"].repeat(2);
    assert_eq!(calls.items(), Vec::from_iter(expected.iter().map(|&s| (s, "test-1".to_owned()))));
}

// Contract 67, Trap T4
#[test]
fn every_observer_hears_of_failures_that_go_to_a_handle() {
    let recorders = [Recorder::default(), Recorder::default()];
    let builder = sized(1, 1, 4).observer(recorders[0].clone()).observer(recorders[1].clone());
    let pool = builder.build().unwrap();
    failure(pool.task("a").submit(boom::<()>).unwrap());
    failure(pool.task("b").submit_fallible(|| Err::<(), _>("no")).unwrap());
    drain(&pool);
    let (a, b) = (Settled("a", Some(ErrorKind::Panicked)), Settled("b", Some(ErrorKind::Failed)));
    for recorder in recorders {
        assert_eq!(recorder.items(), [Started("a"), a, Started("b"), b, Terminated]);
    }
}

#[test]
fn tasks_that_never_start_are_settled_once_and_never_started() {
    let recorder = Recorder::default();
    let pool = sized(1, 1, 1).observer(recorder.clone()).build().unwrap();
    pool.pause();
    pool.task("cancelled").submit(|| ()).unwrap().cancel();
    pool.task("evicted").execute(|| ()).unwrap();
    pool.task("refused").execute(|| ()).unwrap_err();
    for (policy, kind) in [(WhenFull::Discard, "discarded"), (WhenFull::DiscardOldest, "left")] {
        pool.reconfigure(|s| s.when_full = policy).unwrap();
        pool.task(kind).execute(|| ()).unwrap();
    }
    drop(pool.shutdown_now());
    pool.task("late").execute(|| ()).unwrap_err();
    drain(&pool);

    let expected = [
        ("cancelled", ErrorKind::Cancelled),
        ("refused", ErrorKind::Full),
        ("discarded", ErrorKind::Discarded),
        ("evicted", ErrorKind::Discarded),
        ("left", ErrorKind::Abandoned),
        ("late", ErrorKind::ShutDown),
    ];
    let mut events = recorder.items();
    events.retain(|&event| event != Terminated);
    assert_eq!(events, expected.map(|(kind, error)| Settled(kind, Some(error))));
}

#[test]
fn a_task_cancelled_mid_run_is_settled_once() {
    let (recorder, gate) = (Recorder::default(), Gate::default());
    let pool = sized(1, 1, 1).observer(recorder.clone()).build().unwrap();
    let handle = pool.submit(gate.task()).unwrap();
    gate.await_arrivals(1);
    handle.cancel();
    gate.open();
    drain(&pool);
    let cancelled = Settled("task", Some(ErrorKind::Cancelled));
    assert_eq!(recorder.items(), [Started("task"), cancelled, Terminated]);
}

// Contract 20
#[test]
fn a_task_run_in_the_caller_is_observed() {
    let recorder = Recorder::default();
    let builder = sized(1, 1, 0).when_full(WhenFull::CallerRuns).observer(recorder.clone());
    let pool = builder.build().unwrap();
    let gate = occupy(&pool, 1);
    pool.task("here").execute(|| ()).unwrap();
    assert_eq!(recorder.items(), [Started("task"), Started("here"), Settled("here", None)]);
    gate.open();
}

#[test]
fn neither_the_handle_nor_wait_idle_gets_ahead_of_the_observers() {
    let gate = Gate::default();
    let pool = sized(1, 1, 1).observer(held_in("settled", &gate)).build().unwrap();
    let handle = pool.submit(|| 7).unwrap();
    gate.await_arrivals(1);
    assert!(!pool.wait_idle(GLANCE) && !handle.is_finished());
    gate.open();
    assert!(pool.wait_idle(DEADLINE) && handle.is_finished());
}

// Contract 48, Trap T4
#[test]
fn a_failure_is_unread_without_a_handle_or_once_its_handle_is_dropped() {
    let recorder = Recorder::default();
    let pool = sized(1, 1, 8).observer(recorder.clone()).build().unwrap();
    let fail = |kind| pool.task(kind).submit_fallible(|| Err::<(), _>("no")).unwrap();
    pool.pause();
    pool.task("executed").execute(boom).unwrap();
    drop(fail("detached"));
    let (forgotten, read) = (fail("forgotten"), fail("read"));
    let tasks = drain(&pool);
    assert_eq!((tasks.panicked, tasks.failed), (1, 3));
    let early = [("executed", ErrorKind::Panicked), ("detached", ErrorKind::Failed)];
    assert_eq!(recorder.unread(), early);

    failure(read);
    drop(forgotten);
    assert_eq!(recorder.unread()[2..], [("forgotten", ErrorKind::Failed)]);
}

// Trap T4
#[test]
fn a_handle_dropped_as_its_task_fails_is_reported_exactly_once() {
    let recorder = Recorder::default();
    let pool = sized(1, 1, 8).observer(recorder.clone()).build().unwrap();
    for round in 1..=100 {
        let handle = pool.submit(boom::<()>).unwrap();
        (0..round * 20).for_each(|_| std::hint::spin_loop());
        drop(handle);
        assert!(pool.wait_idle(DEADLINE));
        assert_eq!(recorder.unread().len(), round);
    }
}

// Contract 68, Trap T15
#[test]
fn a_panic_in_started_skips_the_task_and_settles_it_as_panicked() {
    let observer = Hooks(|hook, kind| {
        if (hook, kind) == ("started", "vetoed") {
            boom()
        }
    });
    let (recorder, drops) = (Recorder::default(), Drops::default());
    let pool = sized(1, 1, 4).observer(observer).observer(recorder.clone()).build().unwrap();
    assert_eq!(failure(pool.task("vetoed").submit(drops.task()).unwrap()), ErrorKind::Panicked);
    pool.task("vetoed").execute(drops.task()).unwrap();
    assert_eq!(value(pool.submit(thread_name).unwrap()), "test-1");

    let tasks = drain(&pool);
    assert_eq!((tasks.panicked, tasks.succeeded, drops.runs(), drops.live()), (2, 1, 0, 0));
    assert_eq!(recorder.settlements()[..2], [("vetoed", Some(ErrorKind::Panicked)); 2]);
}

// Contract 69
#[test]
fn a_panic_in_any_later_hook_costs_no_outcome_no_worker_and_no_other_observer() {
    for hook in ["settled", "unread_failure", "terminated"] {
        let recorder = Recorder::default();
        let builder = sized(1, 1, 4).observer(on(hook, boom)).observer(recorder.clone());
        let pool = builder.build().unwrap();
        pool.task("bad").execute(boom).unwrap();
        assert_eq!(value(pool.task("good").submit(thread_name).unwrap()), "test-1");
        drain(&pool);
        let events = recorder.items();
        for event in [Unread("bad", ErrorKind::Panicked), Settled("good", None), Terminated] {
            assert!(events.contains(&event), "{hook} hid {event:?}: {events:?}");
        }
    }
}

// Contract 69
#[test]
fn the_termination_hook_runs_once_and_before_waiters_wake() {
    let gate = Gate::default();
    let pool = sized(3, 3, 4).observer(held_in("terminated", &gate)).build().unwrap();
    pool.prestart().unwrap();
    let (early, stopper) = (pool.terminated(), pool.clone());
    let stopping = background(move || stopper.shutdown());
    gate.await_arrivals(1);
    assert!(!early.wait_timeout(GLANCE) && !pool.terminated().is_finished());
    gate.open();
    stopping.finish();
    value(early);
    drop(pool.shutdown_now());
    drop(pool);
    assert_eq!(gate.arrivals(), 1);
}

#[test]
fn a_cancelled_timer_is_settled_before_the_end_that_it_held_up() {
    let recorder = Recorder::default();
    let pool = sized(1, 1, 1).observer(recorder.clone()).build().unwrap();
    let timer = pool.task("timer").after(HOUR).submit(|| ()).unwrap();
    pool.shutdown();
    assert!(timer.cancel());
    drain(&pool);
    assert_eq!(recorder.items(), [Settled("timer", Some(ErrorKind::Cancelled)), Terminated]);
}

#[test]
fn after_a_cancel_an_error_is_expected_and_only_a_panic_is_reported() {
    let (recorder, gate) = (Recorder::default(), Gate::default());
    let pool = sized(2, 2, 0).observer(recorder.clone()).build().unwrap();
    let fails = pool.task("fails").run_fallible(gate.before(|| Err::<(), _>("socket closed")));
    let panics = pool.task("panics").run(gate.before(boom::<()>));
    gate.await_arrivals(2);
    drop((fails, panics));
    gate.open();
    drain(&pool);
    assert_eq!(recorder.unread(), [("panics", ErrorKind::Panicked)]);
}
