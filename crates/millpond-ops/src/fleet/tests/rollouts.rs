//! Settings and rollouts through failures of the network.

use std::time::Duration;

use super::memory::Network;
use super::world::{LEASE, World};
use crate::fleet::{Canaries, FleetAction, FleetChange};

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
