//! Which tasks are shed, which never are, and what `deadline` adds.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use millpond::{ErrorKind, Submitter, TaskStats, WhenFull, current};

use super::*;

type Options = fn(Submitter) -> Submitter;

/// Tasks of 20 ms, each of which submits `load` more while it runs, until `left` have been.
#[derive(Clone)]
struct Flood {
    on: Submitter,
    clock: ManualClock,
    load: u64,
    left: Arc<AtomicUsize>,
}

impl Flood {
    fn submit(&self) {
        if self
            .left
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |n| n.checked_sub(1))
            .is_ok()
        {
            // The manual clock can outrun the thread that drops the closures of shed tasks, and the
            // pool then refuses more until that has caught up.
            eventually(|| {
                let flood = self.clone();
                self.on.execute(move || flood.run())
            });
        }
    }

    fn run(&self) {
        for _ in 0..self.load {
            self.submit();
            self.clock.advance(ms(20) / self.load as u32);
        }
    }
}

/// The counts of a pool of one thread that has had 20 s of `load` times its capacity.
fn flooded(builder: Builder, load: u64, options: impl Fn(Submitter) -> Submitter) -> TaskStats {
    let (pool, clock) = clocked(builder);
    let left = Arc::new(AtomicUsize::new(1000 * load as usize));
    Flood { on: options(pool.task("work")), clock, load, left }.submit();
    assert!(pool.wait_idle(DEADLINE));
    drain(&pool)
}

#[test]
fn task_timeouts_alone_keep_goodput_at_capacity() {
    for load in [2, 5] {
        let tasks = flooded(sized(1, 1, 1000), load, |on| on.timeout(ms(500)));
        assert!(tasks.goodput() >= 950, "{load}: {tasks:?}");
        assert!(
            tasks.queue_wait.quantile(0.5).unwrap() > ms(400),
            "only a deadline shortens the queue"
        );
    }
}

#[test]
fn a_deadline_keeps_goodput_at_capacity_and_the_queue_short() {
    let options: [Options; 4] =
        [|on| on, |on| on.key("k"), |on| on.tenant("t"), |on| on.priority(3)];
    for (load, options) in [2, 5].into_iter().flat_map(|load| options.map(|it| (load, it))) {
        let tasks = flooded(sized(1, 1, 1000).deadline(ms(500)), load, options);
        assert!(tasks.goodput() >= 990 && tasks.shed >= 900, "{load}: {tasks:?}");
        assert!(tasks.queue_wait.quantile(0.95).unwrap() < ms(150), "{load}: {tasks:?}");
    }
}

#[test]
fn under_backpressure_a_deadline_leaves_a_standing_queue_alone() {
    for policy in [WhenFull::Wait(HOUR), WhenFull::CallerRuns] {
        let (pool, clock) = clocked(sized(1, 1, 100).when_full(policy).deadline(ms(500)));
        let left = Arc::new(AtomicUsize::new(500));
        let flood = Flood { on: pool.task("work"), clock, load: 1, left };
        // Each task adds one more, so twenty always wait, and for 400 ms each.
        let gate = occupy(&pool, 1);
        (0..20).for_each(|_| flood.submit());
        gate.open();
        assert!(pool.wait_idle(DEADLINE));
        assert_eq!(drain(&pool).succeeded, 501, "{policy:?}");
    }
}

#[test]
fn a_burst_that_fits_its_time_loses_nothing() {
    let (pool, clock) = clocked(sized(1, 1, 100).deadline(ms(500)));
    let gate = occupy(&pool, 1);
    (0..24).for_each(|_| pool.task("work").execute(taking(&clock, 20)).unwrap());
    gate.open();
    assert_eq!(drain(&pool).succeeded, 25);
}

/// A pool that knows "work" takes 100 ms, and whose one thread is held at the gate.
fn taught() -> (Pool, ManualClock, Gate) {
    let (pool, clock) = clocked(sized(1, 1, 100));
    teach(&pool, &clock, 100);
    let gate = occupy(&pool, 1);
    (pool, clock, gate)
}

#[test]
fn a_task_that_cannot_finish_gives_way_to_a_younger_one() {
    let (pool, clock, gate) = taught();
    let on = pool.task("work").timeout(ms(500));
    let old = on.submit(|| ()).unwrap();
    clock.advance(ms(450));
    let young = on.submit(|| ()).unwrap();
    gate.open();
    value(young);
    let error = outcome(old).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Expired);
    assert_mentions(error, &["was shed"]);
    let tasks = drain(&pool);
    assert_eq!((tasks.expired, tasks.shed), (1, 1));
}

#[test]
fn under_a_deadline_it_does_so_even_if_that_one_has_also_waited_long() {
    let (pool, clock) = clocked(sized(1, 1, 100));
    teach(&pool, &clock, 100);
    let gate = occupy(&pool, 1);
    let submit_and_wait = |millis: u64| {
        let handle = pool.task("work").submit(|| ()).unwrap();
        clock.advance(ms(millis));
        handle
    };
    // The first only makes the queue a standing one.
    let [_, hopeless, stale] = [200, 250, 200].map(submit_and_wait);
    pool.reconfigure(|s| s.deadline = Some(ms(500))).unwrap();
    gate.open();
    value(stale);
    assert_mentions(outcome(hopeless).unwrap_err(), &["was shed"]);
}

#[test]
fn an_overdue_task_runs_unless_a_rival_would_gain_by_it() {
    let rivals: [Option<Options>; 3] =
        [None, Some(|on| on.priority(-1)), Some(|on| on.tenant("other"))];
    for rival in rivals {
        let (pool, clock, gate) = taught();
        let on = pool.task("work").timeout(ms(500));
        let old = on.submit(|| ()).unwrap();
        clock.advance(ms(450));
        rival.inspect(|options| options(on).execute(|| ()).unwrap());
        gate.open();
        value(old);
        assert_eq!(drain(&pool).expired, 0);
    }
}

#[test]
fn a_task_that_waits_for_another_key_is_no_rival() {
    let (pool, clock) = clocked(sized(2, 2, 100));
    teach(&pool, &clock, 100);
    let (busy_key, holder) = (pool.task("work").key("k"), Gate::default());
    busy_key.execute(holder.task()).unwrap();
    holder.await_arrivals(1);
    let gate = occupy(&pool, 1);
    let old = [(); 3].map(|()| pool.task("work").timeout(ms(500)).submit(|| ()).unwrap());
    clock.advance(ms(450));
    busy_key.execute(|| ()).unwrap();
    gate.open();
    old.into_iter().for_each(value);
    holder.open();
}

#[test]
fn tasks_with_no_time_limit_slots_and_timers_are_never_shed() {
    let (pool, clock, gate) = taught();
    let on = pool.task("work").timeout(ms(500));
    let spared = [
        pool.task("work").submit(|| ()).unwrap(),
        on.try_reserve().unwrap().submit(|| ()),
        on.clone().after(ms(1)).submit(|| ()).unwrap(),
    ];
    clock.advance(ms(450));
    on.execute(|| ()).unwrap();
    gate.open();
    spared.into_iter().for_each(value);
}

#[test]
fn the_lowest_priority_is_shed_first() {
    let (pool, clock, gate) = taught();
    let on = pool.task("work").timeout(ms(500));
    let [low, high] = [-1, 1].map(|n| on.clone().priority(n).submit(|| ()).unwrap());
    clock.advance(ms(450));
    let plain = on.submit(|| ()).unwrap();
    gate.open();
    value(high);
    value(plain);
    assert_eq!(failure(low), ErrorKind::Expired);
}

#[test]
fn shedding_keeps_the_order_of_a_key() {
    let (pool, clock, gate) = taught();
    let (on, ran) = (pool.task("work").key("k").timeout(ms(500)), Trail::default());
    for n in 0..5 {
        on.execute(ran.task(n)).unwrap();
        clock.advance(ms(if n < 2 { 20 } else { 140 }));
    }
    gate.open();
    assert_eq!((drain(&pool).shed, ran.items()), (3, vec![3, 4]));
}

#[test]
fn a_deadline_is_a_timeout_for_every_task_and_applies_to_those_already_there() {
    let (pool, clock) = clocked(sized(1, 1, 10));
    let gate = Gate::default();
    let running = pool.submit(gate.task()).unwrap();
    gate.await_arrivals(1);
    let queued = pool.submit(|| ()).unwrap();
    clock.advance(ms(300));
    pool.reconfigure(|s| s.deadline = Some(ms(500))).unwrap();
    clock.advance(ms(199));
    assert!(!running.is_finished() && !queued.is_finished());
    clock.advance(ms(1));
    assert_eq!((failure(running), failure(queued)), (ErrorKind::TimedOut, ErrorKind::Expired));
    gate.open();
    assert_eq!(value(pool.submit(current::remaining).unwrap()), Some(ms(500)));
}

#[test]
fn a_deadline_of_zero_and_no_tenant_threads_are_refused() {
    assert_eq!(refusal(sized(1, 1, 1).deadline(ms(0)).build()), ErrorKind::Invalid);
    assert_eq!(refusal(sized(1, 1, 1).tenant_threads(0).build()), ErrorKind::Invalid);
}
