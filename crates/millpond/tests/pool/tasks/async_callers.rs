//! `run` never blocks, and what it leaves waiting stays within the pool's bounds.

use millpond::context::Local;
use millpond::{Error, ErrorKind, Observer, Submitter, TaskInfo, WhenFull};
use tracing::{Span, info_span};

use super::*;

static TENANT: Local<u32> = Local::new();

/// A paused pool with room for one task.
fn paused(builder: Builder, policy: WhenFull) -> Pool {
    let pool = builder.queue_capacity(1).when_full(policy).build().unwrap();
    pool.pause();
    pool
}

fn of_100_bytes() -> Pool {
    paused(sized(1, 1, 1).queue_bytes(100), WhenFull::Wait(HOUR))
}

#[track_caller]
fn assert_full_at_once(task: Handle<()>) {
    assert!(task.is_finished(), "it is waiting for room");
    assert_eq!(failure(task), ErrorKind::Full);
}

#[test]
fn a_task_whose_bytes_do_not_fit_beside_the_queued_is_full_at_once() {
    let (pool, drops) = (of_100_bytes(), Drops::default());
    let on = pool.task("upload").bytes(100);
    let queued = on.run(drops.task());
    (0..50).for_each(|_| assert_full_at_once(on.run(drops.task())));
    drops.await_live(1);
    assert_eq!(drain(&pool).rejected, 50);
    value(queued);
}

#[test]
fn waiting_tasks_count_against_the_bytes_and_still_get_in() {
    let pool = of_100_bytes();
    let sized = |bytes| pool.task("upload").bytes(bytes).run(|| ());
    let mut accepted = vec![sized(40), sized(40)];
    assert_full_at_once(sized(21));
    accepted.extend([sized(20), sized(0)]);
    assert_full_at_once(sized(1));
    assert_eq!(pool.snapshot().waiters, 3);
    pool.resume();
    accepted.into_iter().for_each(value);
    assert_eq!(drain(&pool).succeeded, 4);
}

#[test]
fn a_waiting_task_gives_its_bytes_back_however_it_leaves() {
    let clock = ManualClock::default();
    let pool = paused(sized(1, 1, 1).queue_bytes(100).clock(&clock), WhenFull::Wait(HOUR));
    pool.execute(|| ()).unwrap();
    let on = pool.task("upload").bytes(100);
    drop(on.run(|| ()));
    let expires = on.clone().timeout(SECOND).run(|| ());
    clock.advance(SECOND);
    assert_eq!(failure(expires), ErrorKind::Expired);
    let gives_up = on.run(|| ());
    assert!(!gives_up.is_finished());
    clock.advance(HOUR);
    assert_eq!(failure(gives_up), ErrorKind::Full);
    let last = on.run(|| 7);
    pool.resume();
    assert_eq!(value(last), 7);
}

#[test]
fn a_blocking_caller_still_waits_for_bytes() {
    let pool = of_100_bytes();
    let on = pool.task("upload").bytes(100);
    on.execute(|| ()).unwrap();
    let blocked = background(move || on.submit(|| 7));
    reaches(&pool, |s| s.waiters == 1);
    pool.resume();
    assert_eq!(value(blocked.finish().unwrap()), 7);
}

#[test]
fn run_returns_while_the_destructor_of_its_victim_blocks() {
    let (pool, hold) = (paused(sized(1, 1, 1), WhenFull::DiscardOldest), Hold::new());
    let (victim, on) = (pool.run(hold.slow_to_drop()), pool.task("t"));
    let newcomer = background(move || on.run(|| 7)).finish();
    hold.await_arrivals(1);
    pool.resume();
    assert_eq!((failure(victim), value(newcomer)), (ErrorKind::Discarded, 7));
}

#[test]
fn run_returns_while_an_observer_of_its_victim_blocks() {
    struct OnFailure<F>(F);

    impl<F: Fn() + Send + Sync + 'static> Observer for OnFailure<F> {
        fn settled(&self, _: &TaskInfo, outcome: Result<(), &Error>) {
            if outcome.is_err() {
                self.0();
            }
        }
    }

    let hold = Hold::new();
    let pool = paused(sized(1, 1, 1).observer(OnFailure(hold.task())), WhenFull::DiscardOldest);
    let (victim, on) = (pool.run(|| ()), pool.task("t"));
    let newcomer = background(move || on.run(|| 7)).finish();
    hold.await_arrivals(1);
    pool.resume();
    assert_eq!(value(newcomer), 7);
    drop(hold);
    assert_eq!(failure(victim), ErrorKind::Discarded);
}

/// Calls `evict` from a cancelled task that has a span and a local.
#[track_caller]
fn assert_the_victim_sees_nothing_of(evict: fn(&Submitter)) {
    isolated(|| {
        tracing::subscriber::set_global_default(tracing_subscriber::registry()).unwrap();
        let (pool, seen) = (paused(sized(1, 1, 1), WhenFull::DiscardOldest), Trail::default());
        let its_seen = seen.clone();
        let capture = OnDrop::new(move || {
            let span = Span::current().metadata().map(|span| span.name());
            its_seen.push((TENANT.get(), span, current::is_cancelled()));
        });
        pool.execute(move || drop(capture)).unwrap();

        let (callers, gate, on) =
            (sized(1, 1, 1).build().unwrap(), Gate::default(), pool.task("t"));
        let call = gate.before(move || evict(&on));
        let caller = info_span!("request").in_scope(|| TENANT.scope(7, || callers.run(call)));
        gate.await_arrivals(1);
        caller.cancel();
        gate.open();
        assert_eq!(eventually(|| seen.items().pop().ok_or("not dropped")), (None, None, false));
        drain(&callers);
        drain(&pool);
    });
}

#[test]
fn the_victim_of_run_is_dropped_outside_the_callers_context() {
    assert_the_victim_sees_nothing_of(|on| drop(on.run(|| ())));
}

#[test]
fn the_victim_of_submit_is_dropped_outside_the_callers_context() {
    assert_the_victim_sees_nothing_of(|on| drop(on.submit(|| ()).unwrap()));
}
