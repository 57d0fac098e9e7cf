//! The span, locals and foreign context follow a task, and are restored after it.

use std::cell::Cell;
use std::ops::ControlFlow::{Break, Continue};
use std::panic::catch_unwind;

use millpond::context::Local;
use millpond::{ErrorKind, Repeat, WhenFull};
use tracing::{Span, info_span};

use super::*;

static TENANT: Local<u32> = Local::new();

thread_local! {
    static FOREIGN: Cell<u32> = const { Cell::new(0) };
}

/// The current span's name, the local, and the foreign value.
type Seen = (Option<&'static str>, Option<u32>, u32);

const NOTHING: Seen = (None, None, 0);

fn seen() -> Seen {
    (Span::current().metadata().map(|span| span.name()), TENANT.get(), FOREIGN.get())
}

fn request(n: u32) -> Seen {
    (Some("request"), Some(n), n)
}

fn with_foreign<R>(n: u32, f: impl FnOnce() -> R) -> R {
    let before = FOREIGN.replace(n);
    let result = f();
    FOREIGN.set(before);
    result
}

/// Calls `f` in all three kinds of context.
fn in_request<R>(n: u32, f: impl FnOnce() -> R) -> R {
    info_span!("request").in_scope(|| TENANT.scope(n, || with_foreign(n, f)))
}

/// Runs `test` in a process with a global subscriber, on a pool that carries `FOREIGN`.
fn traced(builder: Builder, test: impl FnOnce(Pool, ManualClock)) {
    isolated(|| {
        tracing::subscriber::set_global_default(tracing_subscriber::registry()).unwrap();
        let builder = builder.propagate(|| FOREIGN.get(), |n, task| with_foreign(n, task));
        let (pool, clock) = clocked(builder);
        test(pool, clock);
    });
}

#[test]
fn context_follows_every_way_into_a_pool_and_never_reaches_the_next_task() {
    traced(sized(1, 1, 16), |pool, clock| {
        let (gate, on, executed) = (occupy(&pool, 1), pool.task("t"), Trail::default());
        let log = executed.clone();
        in_request(9, || pool.execute(move || log.push(seen()))).unwrap();
        let slot = on.try_reserve().unwrap();
        let input = in_request(9, || on.run(|| ()));
        let handles = [
            in_request(0, || pool.run(seen)),
            in_request(1, || on.clone().key("a").priority(3).run(seen)),
            in_request(2, || on.clone().after(SECOND).run(seen)),
            in_request(3, || input.then(&on, |()| Ok(seen()))),
            in_request(4, || slot.submit(seen)),
        ];
        let bare = pool.run(seen);
        in_request(9, || clock.advance(SECOND));
        gate.open();
        assert_eq!(handles.map(value), [0, 1, 2, 3, 4].map(request));
        assert_eq!((value(bare), executed.items()), (NOTHING, vec![request(9)]));
        let scoped = in_request(5, || on.scope(|scope| Ok(scope.submit(seen)?.join()?)));
        assert_eq!(scoped.unwrap(), request(5));
    });
}

#[test]
fn every_run_of_a_repeat_has_its_context_even_after_a_panic_or_an_expiry() {
    traced(sized(1, 1, 0).queue_timeout(SECOND), |pool, clock| {
        let (runs, gate) = (Trail::default(), occupy(&pool, 1));
        let log = runs.clone();
        let each = move || {
            log.push(seen());
            match log.items().len() {
                1 => Ok(Continue(())),
                2 => boom(),
                _ => Ok(Break(())),
            }
        };
        let repeat = in_request(7, || pool.task("t").repeat(Repeat::fixed_delay(TICK), each));
        clock.advance(SECOND);
        gate.open();
        (0..3).for_each(|_| pass_time(&pool, &clock, TICK));
        value(repeat.unwrap());
        assert_eq!(runs.items(), [(Some("repeat"), Some(7), 7); 3]);
    });
}

#[test]
fn a_worker_is_clean_after_a_task_panics_inside_its_own_scope() {
    traced(sized(1, 1, 4), |pool, _| {
        let doomed = in_request(1, || pool.run(|| TENANT.scope(2, boom::<()>)));
        assert_eq!((failure(doomed), value(pool.run(seen))), (ErrorKind::Panicked, NOTHING));
    });
}

// Field report: dynamic-tp 330
#[test]
fn a_caller_keeps_its_context_after_running_a_task_that_panics() {
    traced(sized(1, 1, 0).when_full(WhenFull::CallerRuns), |pool, _| {
        let gate = occupy(&pool, 1);
        in_request(1, || {
            assert_eq!(value(pool.submit(seen).unwrap()), request(1));
            assert_eq!(failure(pool.submit(boom::<()>).unwrap()), ErrorKind::Panicked);
            assert_eq!(seen(), request(1));
        });
        gate.open();
    });
}

#[test]
fn a_task_run_in_place_swaps_context_with_its_joiner() {
    traced(sized(1, 1, 4), |pool, _| {
        let (sender, receiver) = std::sync::mpsc::channel::<[Handle<Seen>; 2]>();
        let join = move || (receiver.recv().unwrap().map(|child| child.join().unwrap()), seen());
        let parent = in_request(1, || pool.run(join));
        sender.send([in_request(2, || pool.run(seen)), pool.run(seen)]).unwrap();
        assert_eq!(value(parent), ([request(2), NOTHING], request(1)));
    });
}

#[test]
fn an_unstarted_task_keeps_its_context_wherever_it_runs() {
    traced(sized(1, 1, 4), |pool, _| {
        let heir = sized(1, 1, 4).build().unwrap();
        pool.pause();
        let handles = [1, 2].map(|n| in_request(n, || pool.run(seen)));
        let [first, second] = pool.shutdown_now().try_into().unwrap();
        in_request(9, || first.run());
        heir.adopt(second).unwrap();
        assert_eq!(handles.map(value), [1, 2].map(request));
    });
}

#[test]
fn locals_nest_and_are_restored_on_a_panic() {
    static USER: Local<u32> = Local::new();
    TENANT.scope(1, || {
        assert_eq!(USER.scope(2, || (TENANT.get(), USER.get())), (Some(1), Some(2)));
        assert!(catch_unwind(|| TENANT.scope(3, boom::<()>)).is_err());
        assert_eq!((TENANT.get(), USER.get()), (Some(1), None));
    });
    assert_eq!(TENANT.get(), None);
}

#[test]
fn a_locals_value_is_freed_with_its_last_task_although_the_handle_lives() {
    static CARGO: Local<std::sync::Arc<Token>> = Local::new();
    let (pool, drops) = (sized(1, 1, 4).build().unwrap(), Drops::default());
    let gate = occupy(&pool, 1);
    let handles = CARGO.scope(drops.token().into(), || [pool.run(|| ()), pool.run(|| ())]);
    assert!(handles[0].cancel());
    assert_eq!(drops.live(), 1);
    gate.open();
    drops.await_live(0);
}

#[test]
fn a_wrap_that_skips_repeats_or_panics_still_gives_one_outcome() {
    type Wrap = fn((), &mut dyn FnMut());
    let wraps: [(Wrap, Option<ErrorKind>); 3] = [
        (|(), _| (), Some(ErrorKind::Failed)),
        (|(), _| boom(), Some(ErrorKind::Panicked)),
        (|(), task| (0..2).for_each(|_| task()), None),
    ];
    for (wrap, expected) in wraps {
        let (pool, drops) =
            (sized(1, 1, 0).propagate(|| (), wrap).build().unwrap(), Drops::default());
        assert_eq!(outcome(pool.run(drops.task())).err().map(|error| error.kind()), expected);
        assert_eq!((drain(&pool).submitted, drops.live()), (1, 0));
        assert_eq!(drops.runs(), usize::from(expected.is_none()));
    }
}

#[tokio::test]
async fn async_tasks_on_one_thread_each_keep_their_own_local() {
    let pool = sized(1, 1, 4).build().unwrap();
    let look = async || {
        tokio::task::yield_now().await;
        (pool.run(|| TENANT.get()).await.unwrap(), TENANT.get())
    };
    let seen = tokio::join!(TENANT.scope_async(1, look()), TENANT.scope_async(2, look()), look());
    assert_eq!(seen, ((Some(1), Some(1)), (Some(2), Some(2)), (None, None)));
}

#[test]
fn a_scope_ends_when_capturing_the_context_panics() {
    let pool = sized(1, 1, 4).propagate(boom::<u8>, |_, run| run()).build().unwrap();
    let scope = move || pool.task("t").scope(|scope| Ok(scope.submit(|| ())?.join()?));
    let ended = background(move || catch_unwind(std::panic::AssertUnwindSafe(scope)).is_err());
    assert!(ended.finish(), "the panic should reach the caller");
}

#[test]
fn a_wrap_that_panics_after_the_task_with_a_payload_that_panics_costs_no_worker() {
    let wrap = |(): (), run: &mut dyn FnMut()| {
        run();
        std::panic::resume_unwind(Box::new(Bomb));
    };
    let pool = sized(1, 1, 4).propagate(|| (), wrap).build().unwrap();
    assert_eq!([(); 2].map(|()| value(pool.run(thread_name))), ["test-1", "test-1"]);
}
