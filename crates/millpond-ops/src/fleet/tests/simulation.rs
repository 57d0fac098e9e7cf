//! Random crashes, partitions, outages, restarts and changes of the budget.

use std::collections::BTreeMap;

use super::memory::Network;
use super::world::{LEASE, Node, World};
use crate::fleet::FleetChange;

/// The steps after which an instance that has reached the store throughout must have a share. At
/// worst, the holder of all hears no answer for most of a lease, and then dies with a lease to run.
const STARVATION: u64 = 2 * LEASE * 10;

#[test]
fn the_budget_is_never_exceeded_and_the_living_are_never_starved() {
    let scale: u64 = std::env::var("MILLPOND_FUZZ_SCALE").map_or(1, |it| it.parse().unwrap());
    (0..12 * scale).for_each(run);
}

fn run(seed: u64) {
    let configured = [20, 40, 80][seed as usize % 3];
    let mut world = World::new(seed, configured);
    let mut budget = configured as usize;
    let mut starved: BTreeMap<u64, u64> = BTreeMap::new();
    let mut names = 0;
    for step in 0..2000 {
        if world.nodes.is_empty() || world.random.u8(0..20) == 0 {
            disturb(&mut world, &mut names);
        }
        if seed % 2 == 1 && step % 500 == 499 && !world.is_down {
            budget += world.random.usize(1..20);
            world.apply(FleetChange::budget("db", Some(budget as u32)));
        }
        world.step();

        let may_use = world.nodes.iter().map(|node| node.share().max(node.in_use()));
        let may_use: usize = may_use.sum();
        assert!(may_use <= budget, "seed {seed}, step {step}: {may_use} of {budget}");
        let is_starved =
            |node: &&Node| node.network == Network::Sound && !node.is_leaving && node.share() == 0;
        let now_starved = world.nodes.iter().filter(is_starved).filter(|_| !world.is_down);
        starved =
            now_starved.map(|node| (node.id, starved.get(&node.id).unwrap_or(&0) + 1)).collect();
        assert!(starved.values().all(|&steps| steps < STARVATION), "seed {seed}, step {step}");
    }

    // Once all is calm, the living share all but the floors of the dead, equally.
    world.is_down = false;
    world.start("last", 0);
    for node in &mut world.nodes {
        node.network = Network::Sound;
        node.demand = budget;
    }
    world.pass(20 + 3 * LEASE);
    let shares = world.shares();
    assert!((budget - budget / 10..=budget).contains(&world.in_use()), "seed {seed}: {shares:?}");
    assert!(
        shares.iter().max().unwrap() - shares.iter().min().unwrap() <= 1,
        "seed {seed}: {shares:?}"
    );
}

fn disturb(world: &mut World, names: &mut u32) {
    let demand = [0, 2, 10, 100][world.random.usize(0..4)];
    let victim = world.random.usize(0..world.nodes.len().max(1));
    *names += 1;
    match world.random.u8(0..12) {
        _ if world.nodes.is_empty() => world.start(&format!("web-{names}"), demand),
        0..=2 if world.nodes.len() < 6 => world.start(&format!("web-{names}"), demand),
        3 => drop(world.nodes.remove(victim)),
        4 => {
            let name = world.nodes.remove(victim).name;
            world.start(&name, demand);
        }
        5 => world.nodes[victim].is_leaving = true,
        6 | 7 => {
            let faults = [Network::Cut, Network::Deaf, Network::Flaky, Network::Flaky];
            world.nodes[victim].network = faults[world.random.usize(0..4)];
        }
        8 => world.nodes[victim].network = Network::Sound,
        9 => world.is_down = !world.is_down && world.random.bool(),
        _ => world.nodes[victim].demand = demand,
    }
}
