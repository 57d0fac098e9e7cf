//! Fleet settings and budgets, where they meet other features. `.ci/pairs.md` lists every pair.

use std::time::Duration;

use millpond::{ErrorKind, Growth, Pool, Settings, WhenFull};

use super::world::World;
use crate::fleet::{Canaries, FleetAction, FleetChange, apply};
use crate::{Change, Incident, Rule, Trigger, Verdict};

const MINUTE: Duration = Duration::from_secs(60);

/// Instances `a` and `b`, whose callers want that many of a budget of 40 permits.
fn two(demands: [usize; 2]) -> World {
    let mut world = World::new(1, 40);
    world.pools = "core_threads = 1\nmax_threads = 8".into();
    world.start("a", demands[0]);
    world.start("b", demands[1]);
    world.pass(20);
    world
}

fn orders(world: &mut World, instance: &str) -> Pool {
    world.node(instance).registry.pool("orders").unwrap()
}

fn try_on_a(world: &mut World, change: FleetChange) {
    world.apply(change.canaries(Canaries::Named(vec!["a".into()])).guard(MINUTE));
    world.pass(3);
}

/// Lets time pass with the registry of `a` sampling, which `World::pass` leaves out.
fn pass_sampling(world: &mut World, seconds: u64) {
    for _ in 0..seconds {
        world.node("a").registry.tick();
        world.pass(1);
    }
}

/// What `a` last told the fleet that it wants.
fn demand_of_a(world: &World) -> u32 {
    let shares = world.status().budgets.remove(0).shares;
    shares.iter().find(|share| share.instance == "a").unwrap().demand
}

#[test]
fn a_rollout_gives_each_features_keys_to_the_canary_and_then_to_all() {
    let mut world = two([0, 0]);
    let before = orders(&mut world, "b").settings();
    let change = FleetChange::to("orders")
        .set("when_full", "discard")
        .set("run_timeout", "1m")
        .set("deadline", "1m")
        .set("tenant_threads", 2)
        .set("scheduled_capacity", 3);
    try_on_a(&mut world, change);
    let tried = orders(&mut world, "a").settings();
    let Settings { when_full, run_timeout, deadline, tenant_threads, scheduled_capacity, .. } =
        tried.clone();
    assert_eq!((when_full, run_timeout, deadline), (WhenFull::Discard, Some(MINUTE), Some(MINUTE)));
    assert_eq!((tenant_threads, scheduled_capacity), (2, 3));
    assert_eq!(orders(&mut world, "b").settings(), before);
    world.apply(FleetChange::promote());
    world.pass(3);
    assert_eq!(orders(&mut world, "b").settings(), tried);
}

#[test]
fn a_canary_holds_its_adaptive_limit_still_until_the_rollout_ends() {
    let mut world = two([0, 0]);
    try_on_a(&mut world, FleetChange::to("orders").set("growth", "adaptive"));
    assert!(orders(&mut world, "a").snapshot().tuning.unwrap().is_held);
    assert_eq!(orders(&mut world, "b").settings().growth, Growth::QueueFirst);
    world.apply(FleetChange::promote());
    pass_sampling(&mut world, 3);
    for instance in ["a", "b"] {
        assert!(!orders(&mut world, instance).snapshot().tuning.unwrap().is_held, "{instance}");
    }
}

#[test]
fn the_fleet_refuses_to_resize_a_work_stealing_pool() {
    let mut world = two([0, 0]);
    let pool = Pool::builder("render").work_stealing(2).build().unwrap();
    world.node("a").registry.register(&pool).unwrap();
    world.pass(12);
    let error = apply(&world.operator, FleetChange::to("render").set("threads", 3)).unwrap_err();
    assert!(error.to_string().contains("work-stealing"), "{error}");
    world.apply(FleetChange::to("render").set("queue_capacity", 5));
    world.pass(3);
    assert_eq!(pool.settings().queue_capacity, 5);
}

#[test]
fn a_paused_canary_takes_the_change_stays_paused_and_gives_no_verdict() {
    let mut world = two([0, 0]);
    world.node("a").registry.apply(Change::pause("orders")).unwrap();
    try_on_a(&mut world, FleetChange::to("orders").set("queue_capacity", 5));
    pass_sampling(&mut world, 70);
    let canary = orders(&mut world, "a");
    assert_eq!((canary.settings().queue_capacity, canary.snapshot().paused), (5, true));
    assert_eq!(world.status().last.action, FleetAction::Canary);
}

#[test]
fn a_resize_in_code_beats_the_fleet_and_is_reported_as_an_override() {
    let mut world = two([0, 0]);
    orders(&mut world, "a").reconfigure(|settings| settings.max_threads = 3).unwrap();
    world.apply(FleetChange::to("orders").set("max_threads", 5));
    world.pass(12);
    assert_eq!(["a", "b"].map(|it| orders(&mut world, it).settings().max_threads), [3, 5]);
    let instances = world.status().instances;
    let a = instances.iter().find(|instance| instance.name == "a").unwrap();
    assert_eq!(a.overridden["orders"], ["max_threads"]);
}

#[test]
fn a_canary_that_leaves_ends_the_rollout() {
    let mut world = two([0, 0]);
    try_on_a(&mut world, FleetChange::to("orders").set("queue_capacity", 5));
    world.node("a").is_leaving = true;
    world.pass(25);
    assert_eq!(world.status().last.action, FleetAction::Rollback);
    assert_ne!(orders(&mut world, "b").settings().queue_capacity, 5);
}

#[test]
fn a_fleets_setting_binds_a_limiter_beneath_its_share() {
    let mut world = two([30, 30]);
    assert_eq!(world.in_use(), 40);
    world.apply(FleetChange::to("db").set("concurrency", 5));
    world.pass(5);
    assert_eq!(world.in_use(), 10);
}

#[test]
fn an_instance_whose_concurrency_is_lowered_leaves_its_share_to_others_until_that_ends() {
    let mut world = two([100, 100]);
    assert_eq!(world.shares(), [20, 20]);
    let change = Change::to("db").set("concurrency", 4).expires_after(MINUTE / 2);
    world.node("a").registry.apply(change).unwrap();
    pass_sampling(&mut world, 10);
    assert_eq!(world.shares(), [4, 36]);
    pass_sampling(&mut world, 40);
    assert_eq!(world.shares(), [20, 20]);
}

#[test]
fn callers_who_time_out_or_cancel_stop_counting_as_demand() {
    let mut world = two([0, 100]);
    let db = world.node("a").limiter.clone();
    world.apply(FleetChange::budget("db", Some(0)));
    world.pass(10);
    let (timed, cancelled) = (db.acquire().timeout(MINUTE / 4), db.acquire());
    world.pass(10);
    assert_eq!(demand_of_a(&world), 2);
    cancelled.cancel();
    world.pass(50);
    assert_eq!((timed.join().unwrap_err().kind(), demand_of_a(&world)), (ErrorKind::TimedOut, 0));
}

#[test]
fn a_caller_who_waits_for_a_share_expires_at_the_limiters_deadline() {
    let mut world = two([0, 0]);
    world.apply(FleetChange::budget("db", Some(0)));
    world.node("a").registry.apply(Change::to("db").set("deadline", "2s")).unwrap();
    world.pass(10);
    let waiter = world.node("a").limiter.acquire();
    world.pass(1);
    assert!(!waiter.is_finished());
    world.pass(1);
    assert_eq!(waiter.join().unwrap_err().kind(), ErrorKind::Expired);
}

#[test]
fn a_new_share_is_no_revision_and_does_not_end_a_guard() {
    let mut world = two([100, 0]);
    let change = Change::to("db").set("max_waiters", 999).guard(MINUTE);
    let revision = world.node("a").registry.apply(change).unwrap().revision;
    world.node("b").demand = 100;
    pass_sampling(&mut world, 15);
    assert_eq!(world.shares(), [20, 20]);
    let status = world.node("a").registry.status("db").unwrap();
    assert_eq!((status.revision, status.guard.unwrap().verdict), (revision, Verdict::Watching));
}

#[test]
fn an_incident_holds_the_fleets_changes_and_the_loss_of_its_budget() {
    let mut world = World::new(1, 40);
    let folder = world.caches.path().join("record");
    world.config += &format!("\nfloor_life = '30s'\n[incidents]\ndir = '{}'", folder.display());
    world.start("a", 10);
    world.pass(3);
    world.apply(FleetChange::to("db").set("max_waiters", 999).reason("sale"));
    pass_sampling(&mut world, 10);
    world.is_down = true;
    pass_sampling(&mut world, 60);

    let id = world.node("a").registry.incidents().unwrap().incidents.remove(0).id;
    let incident = Incident::read(folder.join(format!("incident-{id}.json"))).unwrap();
    for rule in [Rule::FleetCutOff, Rule::FleetNoPermits] {
        assert!(incident.alerts.iter().any(|it| it.alert.rule == rule), "{rule}");
    }
    let change = incident.changes.iter().find(|it| it.trigger == Trigger::Fleet).unwrap();
    assert!(change.reason.as_ref().unwrap().ends_with("sale"));
}

#[test]
fn a_local_rollback_of_the_fleets_change_points_to_the_fleets() {
    let mut world = two([0, 0]);
    world.apply(FleetChange::to("orders").set("max_threads", 4));
    world.pass(3);
    let receipt = world.node("a").registry.apply(Change::rollback("orders", None)).unwrap();
    assert!(receipt.warnings.join(" ").contains("millpond fleet rollback"), "{receipt:?}");
}
