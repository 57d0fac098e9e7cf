//! Tenants take turns, share the queue, and can be capped.

use millpond::{ErrorKind, Submitter, WhenFull};

use super::*;

#[test]
fn tenants_take_turns_by_the_thread_time_that_they_have_used() {
    let (pool, clock) = clocked(sized(1, 1, 1000));
    let (gate, ran) = (occupy(&pool, 1), Trail::default());
    for (tenant, millis) in [("long", 40), ("short", 10)] {
        for _ in 0..100 {
            let (work, note) = (taking(&clock, millis), ran.task(millis));
            pool.task("work").tenant(tenant).execute(|| (work(), note()).0).unwrap();
        }
    }
    gate.open();
    drain(&pool);
    let long = ran.items()[..100].iter().filter(|millis| **millis == 40).count();
    assert!((19..=21).contains(&long), "{:?}", ran.items());
}

#[test]
fn an_idle_tenant_earns_no_credit_and_tasks_with_no_tenant_take_turns_as_one() {
    for newcomer in [Some("new"), None] {
        let (pool, clock) = clocked(sized(1, 1, 1000));
        let (old, ran, gate) = (pool.task("work").tenant("old"), Trail::default(), Gate::default());
        let new = newcomer.map_or(pool.task("work"), |name| pool.task("work").tenant(name));
        let start = occupy(&pool, 1);
        (0..50).for_each(|_| old.execute(taking(&clock, 10)).unwrap());
        old.execute(gate.task()).unwrap();
        start.open();
        gate.await_arrivals(1);
        for (on, name) in [(&old, "old"), (&new, "new")] {
            for _ in 0..10 {
                let (work, note) = (taking(&clock, 10), ran.task(name));
                on.execute(|| (work(), note()).0).unwrap();
            }
        }
        gate.open();
        drain(&pool);
        let new = ran.items()[..10].iter().filter(|name| **name == "new").count();
        assert!((4..=6).contains(&new), "{:?}", ran.items());
    }
}

#[test]
fn a_priority_outranks_a_turn() {
    let (pool, ran) = (sized(1, 1, 100).build().unwrap(), Trail::default());
    let gate = occupy(&pool, 1);
    pool.task("work").tenant("a").execute(ran.task("low")).unwrap();
    (0..3)
        .for_each(|_| pool.task("work").tenant("b").priority(1).execute(ran.task("high")).unwrap());
    gate.open();
    drain(&pool);
    assert_eq!(ran.items(), ["high", "high", "high", "low"]);
}

#[test]
fn a_tenant_holds_no_more_places_than_are_free_and_evicts_nobody() {
    let pool = sized(1, 1, 16).build().unwrap();
    let gate = occupy(&pool, 1);
    let fill = |on: Submitter| (0..20).filter(|_| on.execute(|| ()).is_ok()).count();
    assert_eq!(["a", "b", "c"].map(|name| fill(pool.task("work").tenant(name))), [8, 4, 2]);
    let error = pool.task("work").tenant("a").execute(|| ()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Full);
    assert_mentions(error, &["tenant \"a\"", "8 of the 14"]);
    assert_eq!(fill(pool.task("work")), 2, "tasks with no tenant may use the whole queue");
    gate.open();
    assert_eq!(drain(&pool).succeeded, 17);
}

#[test]
fn a_tenant_that_discards_loses_only_its_own_tasks() {
    let pool = sized(1, 1, 8).when_full(WhenFull::DiscardOldest).build().unwrap();
    let gate = occupy(&pool, 1);
    let quiet = pool.task("work").tenant("quiet").submit(|| ()).unwrap();
    (0..50).for_each(|_| pool.task("work").tenant("noisy").execute(|| ()).unwrap());
    gate.open();
    value(quiet);
    assert_eq!(drain(&pool).discarded, 46);
}

#[test]
fn a_tenant_that_waits_for_room_does_not_hold_up_the_others() {
    let pool = sized(1, 1, 4).when_full(WhenFull::Wait(HOUR)).build().unwrap();
    let gate = occupy(&pool, 1);
    let noisy = Vec::from_iter((0..6).map(|_| pool.task("work").tenant("noisy").run(|| ())));
    let quiet = pool.task("work").tenant("quiet").run(|| ());
    let now = pool.snapshot();
    assert_eq!((now.queued, now.waiters), (3, 4));
    gate.open();
    noisy.into_iter().chain([quiet]).for_each(value);
}

#[test]
fn one_tenant_may_have_every_thread_unless_it_is_capped() {
    let (pool, gate) = (sized(4, 4, 100).tenant_threads(2).build().unwrap(), Gate::default());
    (0..6).for_each(|_| pool.task("work").tenant("a").execute(gate.task()).unwrap());
    gate.await_arrivals(2);
    value(pool.task("work").tenant("b").submit(|| ()).unwrap());
    let now = pool.snapshot();
    assert_eq!((now.running, now.held_back), (2, 4));

    pool.reconfigure(|s| s.tenant_threads = millpond::UNBOUNDED).unwrap();
    gate.await_arrivals(4);
    gate.open();
    assert_eq!(drain(&pool).succeeded, 7);
}

#[test]
fn a_parent_at_its_tenants_cap_can_still_join_its_child() {
    let pool = sized(2, 2, 10).tenant_threads(1).build().unwrap();
    let on = pool.task("work").tenant("a");
    let child = on.clone();
    assert_eq!(value(on.submit(move || child.submit(|| 7).unwrap().join().unwrap()).unwrap()), 7);
}

#[test]
fn a_noisy_tenant_is_shed_and_a_quiet_one_is_not() {
    let (pool, clock) = clocked(sized(1, 1, 100));
    teach(&pool, &clock, 100);
    let gate = occupy(&pool, 1);
    let [noisy, quiet] = ["noisy", "quiet"].map(|it| pool.task("work").tenant(it).timeout(ms(500)));
    let (lost, kept) = (noisy.submit(|| ()).unwrap(), quiet.submit(|| ()).unwrap());
    clock.advance(ms(450));
    noisy.execute(|| ()).unwrap();
    gate.open();
    value(kept);
    assert_eq!(failure(lost), ErrorKind::Expired);
}

#[test]
fn a_snapshot_names_the_heaviest_tenants_and_forgets_those_with_no_task() {
    let pool = sized(1, 1, 1000).build().unwrap();
    let gate = occupy(&pool, 1);
    for tenant in 1..=8 {
        (0..tenant).for_each(|_| pool.task("work").tenant(tenant).execute(|| ()).unwrap());
    }
    let now = pool.snapshot();
    let heaviest = Vec::from_iter(now.tenants.iter().map(|it| (it.tenant.as_str(), it.queued)));
    assert_eq!(heaviest, [("8", 8), ("7", 7), ("6", 6), ("5", 5), ("4", 4)]);
    assert_eq!(now.active_tenants, 8);
    gate.open();
    assert!(pool.wait_idle(DEADLINE));
    assert_eq!((pool.snapshot().active_tenants, pool.snapshot().tenants.len()), (0, 0));
}

#[test]
fn a_join_that_only_the_cap_holds_up_is_let_through() {
    let pool = sized(4, 4, 10).tenant_threads(1).build().unwrap();
    let (on, other) = (pool.task("work").tenant("a"), sized(1, 1, 10).build().unwrap());
    let keyed = on.clone().key("k");
    let behind_a_key = on.submit(move || {
        keyed.execute(|| ()).unwrap();
        keyed.submit(|| 1).unwrap().join().unwrap()
    });
    let back = on.clone();
    let through_another_pool = on.submit(move || {
        other.submit(move || back.submit(|| 2).unwrap().join().unwrap()).unwrap().join().unwrap()
    });
    assert_eq!([behind_a_key, through_another_pool].map(|it| value(it.unwrap())), [1, 2]);
}

#[test]
fn a_scope_inside_a_capped_task_runs_whole() {
    let pool = sized(4, 4, 16).tenant_threads(2).build().unwrap();
    let on = pool.task("work").tenant("a");
    let inner = on.clone();
    let cells = on.submit(move || {
        let mut cells = [0; 100];
        inner
            .scope(|scope| {
                cells.iter_mut().try_for_each(|cell| Ok(scope.submit(|| *cell += 1).map(drop)?))
            })
            .unwrap();
        cells
    });
    assert_eq!(value(cells.unwrap()), [1; 100]);
}

#[test]
fn a_key_keeps_its_order_across_tenants() {
    let pool = sized(2, 2, 2).tenant_threads(1).when_full(WhenFull::Wait(HOUR)).build().unwrap();
    let ([a, b], gate) = (["a", "b"].map(|it| pool.task("work").tenant(it)), Gate::default());
    a.execute(gate.task()).unwrap();
    gate.await_arrivals(1);
    a.execute(|| ()).unwrap();
    let ran = Trail::default();
    let both = [a.key("k").run(ran.task(1)), b.key("k").run(ran.task(2))];
    gate.open();
    both.into_iter().for_each(value);
    assert_eq!(ran.items(), [1, 2]);
}

#[test]
fn a_tenant_discards_the_oldest_of_a_keys_line() {
    let (pool, ran) =
        (sized(1, 1, 4).when_full(WhenFull::DiscardOldest).build().unwrap(), Trail::default());
    let (on, gate) = (pool.task("work").tenant("a").key("k"), Gate::default());
    on.execute(gate.task()).unwrap();
    gate.await_arrivals(1);
    (0..6).for_each(|n| on.execute(ran.task(n)).unwrap());
    gate.open();
    drain(&pool);
    assert_eq!(ran.items(), [4, 5]);
}

#[test]
fn a_tenants_bytes_leave_room_for_the_others_under_every_policy() {
    for policy in [WhenFull::Reject, WhenFull::DiscardOldest, WhenFull::Wait(HOUR)] {
        let pool = sized(1, 1, 100).queue_bytes(1000).when_full(policy).build().unwrap();
        let (gate, a) = (occupy(&pool, 1), pool.task("work").tenant("a"));
        let sizes = [[1; 40], [100; 40]].concat();
        let _noisy = Vec::from_iter(sizes.into_iter().map(|n| a.clone().bytes(n).run(|| ())));
        let quiet = pool.task("work").tenant("b").bytes(300).run(|| ());
        assert!(!quiet.is_finished(), "{policy:?}");
        gate.open();
        value(quiet);
    }
}

#[test]
fn slots_count_against_the_cap() {
    let pool = sized(4, 4, 0).tenant_threads(1).build().unwrap();
    let [a, b] = ["a", "b"].map(|it| pool.task("work").tenant(it));
    let _slot = a.try_reserve().unwrap();
    assert_eq!(refusal(a.try_reserve()), ErrorKind::Full);
    value(b.submit(|| ()).unwrap());
}

#[test]
fn a_tenant_that_has_one_task_at_a_time_still_pays_for_each() {
    let (pool, clock) = clocked(sized(1, 1, 1000));
    let (gate, ran) = (occupy(&pool, 1), Trail::default());
    let [long, short] = ["long", "short"].map(|it| pool.task("work").tenant(it));
    long.execute(taking(&clock, 50)).unwrap();
    for n in 0..40 {
        let (work, note, long, again) =
            (taking(&clock, 1), ran.task(n), long.clone(), ran.task(-1));
        // The first of these runs once the other tenant's account has closed.
        let resubmit = move || (n == 0).then(|| long.execute(again).unwrap());
        short.execute(|| (work(), note(), resubmit()).0).unwrap();
    }
    gate.open();
    assert!(pool.wait_idle(DEADLINE));
    assert!(ran.items().iter().position(|n| *n == -1) >= Some(20), "{:?}", ran.items());
}
