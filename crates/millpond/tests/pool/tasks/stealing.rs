//! Rayon's scheduler behind a pool's admission, handles and ledger.

use millpond::{ErrorKind, all};
use rayon::prelude::*;

use super::*;

fn stealing(threads: usize) -> Builder {
    Pool::builder("steal").work_stealing(threads)
}

#[test]
fn parallel_iterators_and_joins_use_the_pools_own_threads() {
    let pool = stealing(2).build().unwrap();
    let sum = pool.run(|| (rayon::current_num_threads(), (1..=1_000).into_par_iter().sum::<u32>()));
    assert_eq!(value(sum), (2, 500_500));
    let together = Gate::default();
    let half = move || {
        together.meet(2);
        thread_name()
    };
    let mut names: [String; 2] = value(pool.run(move || rayon::join(&half, &half))).into();
    names.sort();
    assert_eq!(names, ["steal-1", "steal-2"]);
    assert_eq!(drain(&pool).submitted, 2);
}

#[test]
fn admission_priority_cancellation_and_timeouts_are_the_same() {
    let ((pool, clock), order) = (clocked(stealing(1).queue_capacity(4)), Trail::default());
    let gate = occupy(&pool, 1);
    (0..2).for_each(|n| pool.task("t").priority(n).execute(order.task(n)).unwrap());
    let (cancelled, late) = (pool.run(|| ()), pool.task("t").timeout(SECOND).run(|| ()));
    assert_eq!(refusal(pool.execute(|| ())), ErrorKind::Full);
    assert!(cancelled.cancel());
    clock.advance(SECOND);
    assert_eq!(failure(late), ErrorKind::Expired);
    gate.open();
    assert_eq!((drain(&pool).succeeded, order.items()), (3, vec![1, 0]));
}

#[test]
fn a_panic_in_either_half_goes_to_the_handle_and_costs_no_thread() {
    let pool = stealing(2).build().unwrap();
    assert_eq!(failure(pool.run(|| rayon::join(|| (), boom::<()>))), ErrorKind::Panicked);
    value(pool.run(|| rayon::spawn(boom)));
    occupy(&pool, 2).open();
    assert_eq!(drain(&pool).panicked, 1);
}

#[test]
fn the_thread_count_cannot_change_live_but_the_rest_can() {
    let pool = stealing(2).build().unwrap();
    let resized = pool.reconfigure(|s| (s.core_threads, s.max_threads) = (3, 3));
    assert_eq!(refusal(resized), ErrorKind::Invalid);
    pool.reconfigure(|s| s.queue_capacity = 7).unwrap();
    assert_eq!(refusal(stealing(0).build()), ErrorKind::Invalid);
    assert_eq!(refusal(stealing(2).tenant_threads(1).build()), ErrorKind::Invalid);
}

// Trap T16
#[test]
fn tasks_that_fork_with_rayon_may_also_join_children_and_open_scopes() {
    let pool = stealing(2).build().unwrap();
    let parent = |_| {
        let on = pool.task("child");
        pool.run(move || {
            let sum = || (1..=100).into_par_iter().sum::<u32>();
            let scoped = on.scope(|scope| Ok(scope.submit(sum)?.join()?)).unwrap();
            sum() + scoped + on.run(sum).join().unwrap()
        })
    };
    assert_eq!(value(all((0..200).map(parent))), [15_150; 200]);
    assert_eq!(drain(&pool).succeeded, 600);
}

#[test]
fn keys_keep_their_order_while_tasks_fork() {
    let (pool, order) = (stealing(3).build().unwrap(), Trail::default());
    for n in 0..300 {
        let note = order.task(n);
        let fork = move || assert_eq!(rayon::join(|| n, note).0, n);
        pool.task("t").key("a").execute(fork).unwrap();
    }
    drain(&pool);
    assert_eq!(order.items(), Vec::from_iter(0..300));
}

#[test]
fn shutdown_now_signals_the_running_and_returns_the_queued() {
    let (pool, started) = (stealing(1).build().unwrap(), Gate::default());
    let arrived = started.clone();
    let running = pool.run(current::with_token(move |token| {
        arrived.meet(0);
        eventually(|| token.check().err().ok_or("not signalled"));
    }));
    started.await_arrivals(1);
    pool.execute(|| ()).unwrap();
    assert_eq!(pool.shutdown_now().len(), 1);
    assert_eq!(failure(running), ErrorKind::Cancelled);
    assert_eq!(drain(&pool).abandoned, 1);
}

#[test]
fn a_failed_start_is_refused_and_the_pool_recovers() {
    let spawner = Spawner::default();
    let pool = spawner.build(stealing(2));
    spawner.fail();
    assert_eq!(failure(pool.run(|| ())), ErrorKind::NoThread);
    spawner.heal();
    assert_eq!(eventually(|| outcome(pool.run(|| 7))), 7);
    drain(&pool);
}
