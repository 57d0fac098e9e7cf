//! Settings and rollouts through failures of the network.

use std::fs;
use std::time::Duration;

use super::memory::Network;
use super::world::{LEASE, World};
use crate::fleet::{Canaries, FleetAction, FleetChange};
use crate::{Change, Verdict};

fn three() -> World {
    let mut world = World::new(2, 80);
    for name in ["a", "b", "c"] {
        world.start(name, 0);
    }
    world.pass(5);
    world
}

fn capacities(world: &World) -> Vec<usize> {
    let pools = world.nodes.iter().map(|node| node.registry.pool("orders").unwrap());
    pools.map(|pool| pool.settings().queue_capacity).collect()
}

fn capacity(value: usize) -> FleetChange {
    FleetChange::to("orders").set("queue_capacity", value)
}

fn begin_rollout(world: &mut World) {
    world.apply(capacity(5));
    let canary = Canaries::Named(vec!["a".into()]);
    world.apply(capacity(7).canaries(canary).guard(Duration::from_secs(600)));
    world.pass(3);
    assert_eq!(capacities(world), [7, 5, 5]);
}

#[test]
fn settings_converge_over_a_network_that_loses_and_delays_calls() {
    let mut world = three();
    world.nodes.iter_mut().for_each(|node| node.network = Network::Flaky);
    for value in 1..=5 {
        world.apply(capacity(value));
        world.pass(2);
    }
    world.pass(10);
    assert_eq!(capacities(&world), [5; 3]);
}

#[test]
fn a_canary_that_crashes_comes_back_without_the_change_and_ends_the_rollout() {
    let mut world = three();
    begin_rollout(&mut world);
    world.kill("a");
    world.start("a", 0);
    assert_eq!(capacities(&world), [5; 3]);
    world.pass(LEASE + 7);
    let last = world.status().last;
    assert_eq!(last.action, FleetAction::Rollback);
    assert_eq!(last.reason.unwrap(), "a: it has stopped reporting");
}

#[test]
fn an_outage_of_the_store_is_not_blamed_on_the_canary() {
    let mut world = three();
    begin_rollout(&mut world);
    world.is_down = true;
    world.node("a").network = Network::Cut;
    world.pass(4 * LEASE);
    world.is_down = false;
    world.pass(LEASE / 2);
    world.node("a").network = Network::Sound;
    world.pass(2 * LEASE);
    assert_eq!(capacities(&world), [7, 5, 5]);
    world.apply(FleetChange::promote());
    world.pass(3);
    assert_eq!(capacities(&world), [7; 3]);
}

#[test]
fn two_programs_that_share_a_fleet_and_a_pool_are_reported() {
    let mut world = World::new(2, 80);
    world.start_program("shop-1", 0, "shop");
    world.start_program("mail-1", 0, "mail");
    world.pass(12);
    for node in &world.nodes {
        assert!(
            node.registry.health().warnings[0].contains(r#""mail" and "shop" are in one fleet"#)
        );
    }
    assert!(world.status().warnings[0].starts_with("on mail-1, shop-1, the programs"));
}

#[test]
fn a_budget_that_is_edited_under_a_live_one_is_reported() {
    let mut world = three();
    world.apply(FleetChange::budget("db", Some(60)));
    world.config = "budgets.db = 120".into();
    world.start("d", 0);
    world.pass(5);
    let warnings = world.status().warnings;
    assert_eq!(warnings.len(), 1);
    assert!(
        warnings[0].starts_with("on d, \"db\": the budget of 120 in the config is not in force")
    );
}

#[test]
fn a_canary_that_is_mended_by_hand_promotes_nothing() {
    let mut world = three();
    let serve = |world: &mut World, seconds: u64| {
        for _ in 0..seconds {
            for node in &world.nodes {
                let pool = node.registry.pool("orders").unwrap();
                (0..40).for_each(|_| pool.submit(|| ()).unwrap().join().unwrap());
                node.registry.tick();
            }
            world.pass(1);
        }
    };
    serve(&mut world, 10);
    let change = capacity(7).set("keep_alive", "5s").canaries(Canaries::Named(vec!["a".into()]));
    world.apply(change.guard(Duration::from_secs(10)));
    serve(&mut world, 3);
    world.node("a").registry.apply(Change::to("orders").set("queue_capacity", 100)).unwrap();
    serve(&mut world, 25);
    let status = world.status();
    assert_eq!(
        (status.last.action, status.verdict),
        (FleetAction::Canary, Some(Verdict::Inconclusive))
    );
    assert!(status.findings[0].contains("changed again"), "{:?}", status.findings);
}

#[test]
fn a_process_that_was_killed_is_not_made_a_canary() {
    for (restart, canaries) in
        [("a", Canaries::Named(vec!["a".into()])), ("d", Canaries::Percent(100))]
    {
        let mut world = three();
        world.kill("a");
        world.start(restart, 0);
        world.pass(if restart == "a" { 2 } else { 9 });
        world.apply(capacity(7).canaries(canaries).guard(Duration::from_secs(600)));
        world.pass(2 * LEASE);
        assert_eq!(world.status().last.action, FleetAction::Canary, "{restart}");
    }
}

#[test]
fn the_advice_on_a_hidden_edit_unsets_every_key_that_hides_it() {
    let mut world = three();
    world.apply(FleetChange::to("orders").set("threads", 3));
    world.pass(3);
    world.pools = "threads = 6".into();
    world.start("d", 0);
    world.pass(3);
    let warnings = world.node("d").registry.health().warnings;
    assert!(warnings[0].ends_with("--unset core_threads --unset max_threads`"), "{warnings:?}");
}

#[test]
fn a_cache_that_names_another_file_does_not_overwrite_it() {
    let mut world = three();
    let (config, cut_short) = (world.caches.path().join("d"), world.caches.path().join("e"));
    fs::write(&config, "[pools.orders]").unwrap();
    fs::write(&cut_short, "{\n  \"format\": 1,\n  \"fle").unwrap();
    world.start("d", 0);
    world.start("e", 0);
    world.apply(capacity(5));
    world.pass(3);
    assert_eq!(fs::read_to_string(config).unwrap(), "[pools.orders]");
    assert!(world.node("d").registry.health().warnings[0].contains("not a fleet's cache"));
    assert!(fs::read_to_string(cut_short).unwrap().contains("queue_capacity"));
}

#[test]
fn a_slow_rate_is_recorded_as_it_was_typed() {
    let changes = three().apply(FleetChange::to("db").set("rate", "100/min")).changes;
    assert_eq!(changes, ["db: rate (config) → 100/min"]);
}
