//! Budgets through the things that happen to real fleets.

use std::time::Duration;

use super::memory::Network;
use super::world::{LEASE, World};
use crate::fleet::{FleetChange, forget};
use crate::{ErrorKind, Rule, Severity};

/// Its instances are named from `a`, and have run for a minute.
fn settled(budget: u32, demands: &[usize]) -> World {
    let mut world = World::new(1, budget);
    for (name, demand) in ('a'..).zip(demands) {
        world.start(&name.to_string(), *demand);
        world.step();
    }
    world.pass(60);
    world
}

#[test]
fn the_busy_use_what_the_idle_do_not() {
    assert_eq!(settled(80, &[40, 40, 40, 40]).shares(), [20, 20, 20, 20]);
    assert_eq!(settled(80, &[0, 100, 0, 0]).shares(), [2, 74, 2, 2]);
    assert_eq!(settled(80, &[10, 100, 30, 100]).shares(), [10, 24, 23, 23]);
    assert_eq!(settled(80, &[2, 30, 2, 2]).shares(), [13, 41, 13, 13]);
}

#[test]
fn a_share_follows_its_demand_within_seconds() {
    let mut world = settled(80, &[100, 0]);
    world.node("a").demand = 0;
    world.node("b").demand = 100;
    world.pass(4);
    assert_eq!(world.shares(), [4, 76]);
}

#[test]
fn too_few_permits_go_round_the_busy() {
    let mut world = settled(2, &[9, 9, 0, 9, 9]);
    for name in ["a", "b", "d", "e"] {
        assert_eq!(world.watch(LEASE, |world| world.node(name).in_use()), (0, 1), "{name}");
    }
    assert_eq!(world.watch(LEASE, |world| world.node("c").share()), (0, 0));
}

/// Restarts an instance every `period` steps for a minute, and gives `figure` after each step.
fn crash_loop(
    world: &mut World,
    period: u64,
    renames: bool,
    figure: fn(&mut World) -> usize,
) -> Vec<usize> {
    let mut name = "b".to_owned();
    let each_step = (0..600).map(|step| {
        if step % period == 0 {
            world.kill(&name);
            name = if renames { format!("b-{step}") } else { "b".to_owned() };
            world.start(&name, 100);
        }
        world.step();
        figure(world)
    });
    each_step.collect()
}

#[test]
fn an_instance_keeps_about_half_beside_a_crash_loop() {
    for (period, renames) in
        [(3, false), (10, false), (30, false), (100, false), (10, true), (50, true)]
    {
        let shares =
            crash_loop(&mut settled(40, &[100, 100]), period, renames, |it| it.node("a").share());
        // A new name gives no sign of a crash until the old process has missed its heartbeats.
        let least = if renames { 5 } else { 18 };
        let mean = shares.iter().sum::<usize>() / shares.len();
        let said =
            format!("every {period} steps, renamed {renames}: {mean}, {:?}", shares.iter().min());
        assert!(mean >= 20 && shares.iter().all(|&share| share >= least), "{said}");
    }
}

#[test]
fn a_crash_loop_wastes_little_of_the_budget() {
    for period in [3, 10, 30, 100] {
        let mut world = settled(80, &[100; 4]);
        let in_use = crash_loop(&mut world, period, false, World::in_use);
        let after_first_lease = &in_use[(LEASE as usize + 2) * 10..];
        let least = after_first_lease.iter().min().unwrap();
        assert!(*least >= 66, "every {period} steps: {least}");
    }
}

#[test]
fn after_one_crash_the_replacement_has_a_permit_at_once_and_its_share_after_a_lease() {
    let mut world = settled(40, &[100, 100]);
    world.kill("b");
    world.step();
    world.start("b", 100);
    world.pass(2);
    assert_eq!(world.shares(), [19, 1]);
    world.pass(LEASE + 1);
    assert_eq!(world.shares(), [19, 19]);
}

#[test]
fn a_rolling_deploy_keeps_the_budget_in_use() {
    let mut world = settled(80, &[100; 4]);
    for name in ["a", "b", "c", "d"] {
        world.node(name).is_leaving = true;
        world.start(&format!("new-{name}"), 100);
        assert!(world.watch(2, World::in_use).0 >= 48);
        assert_eq!(world.watch(3, World::in_use), (80, 80));
    }
    assert_eq!((world.shares(), world.status().warnings), (vec![20; 4], vec![]));
}

#[test]
fn the_dead_hold_a_tenth_until_they_are_forgotten() {
    let mut world = settled(80, &[100]);
    assert_eq!(forget(&world.operator, "a").unwrap_err().kind(), ErrorKind::Conflict);
    for _ in 0..3 {
        world.kill("a");
        world.start("a", 100);
        world.pass(3 * LEASE);
        assert_eq!(world.shares(), [72]);
    }
    for (budget, share) in [(20, 12), (8, 1), (1, 1), (0, 0), (20, 12)] {
        world.apply(FleetChange::budget("db", Some(budget)));
        world.pass(4);
        assert_eq!(world.node("a").in_use(), share, "of {budget}");
    }
    assert!(world.status().warnings[0].contains("silent instances hold 8"));
    assert_eq!(forget(&world.operator, "b").unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(forget(&world.operator, "a").unwrap()["db"], 8);
    world.pass(2);
    assert_eq!((world.shares(), world.status().instances.len()), (vec![20], 1));
}

#[test]
fn a_lowered_budget_binds_as_soon_as_running_work_ends() {
    let mut world = settled(80, &[100; 4]);
    world.apply(FleetChange::budget("db", Some(20)));
    world.pass(2);
    assert_eq!(world.watch(10, World::in_use), (20, 20));
}

#[test]
fn the_floor_has_the_size_and_the_life_that_the_config_gives() {
    let mut world = World::new(1, 80);
    world.config += "\nfloor = '50%'\nfloor_life = '1m'";
    world.start("a", 100);
    world.start("b", 100);
    world.pass(10);
    world.node("b").network = Network::Cut;
    world.pass(LEASE + 2);
    assert_eq!(world.shares(), [60, 20]);
    let problem = world.node("b").registry.health().problems.concat();
    assert!(problem.contains("\"db\" is down to its floor of 20"), "{problem}");
    world.pass(45);
    assert_eq!(world.shares(), [60, 0]);
    world.pass(LEASE + 2);
    assert_eq!(world.shares(), [80, 0]);
}

#[test]
fn work_that_outlasts_the_lease_of_an_instance_that_is_cut_off_stays_within_the_budget() {
    for cut_after in [30, 35, 39] {
        let mut world = settled(40, &[100, 100]);
        world.node("b").hold = Duration::from_secs(10);
        world.pass(cut_after);
        world.node("b").network = Network::Cut;
        assert_eq!(world.watch(2 * LEASE, World::in_use).1, 40);
        assert_eq!(world.shares(), [38, 2]);
    }
}

#[test]
fn callers_who_get_no_permit_for_a_lease_make_the_instance_unhealthy() {
    let mut world = settled(80, &[10]);
    world.apply(FleetChange::budget("db", Some(0)));
    world.pass(LEASE + 3);
    let registry = world.node("a").registry.clone();
    assert!(registry.health().problems[0].contains("no share of its budget of 0"));
    (0..10).for_each(|_| registry.tick());
    let alert = registry.alerts().into_iter().find(|alert| alert.rule == Rule::FleetNoPermits);
    assert_eq!(alert.unwrap().severity, Severity::Critical);
    world.apply(FleetChange::budget("db", None));
    world.pass(2);
    assert!(registry.health().is_healthy());
}

#[test]
fn the_stores_work_grows_no_faster_than_the_fleet() {
    let [small, large] = [50, 200].map(|instances| {
        let mut world = World::new(1, instances * 2);
        (0..instances).for_each(|n| world.start(&format!("web-{n}"), 4));
        world.pass(3);
        let work = |world: &World| {
            let tables = world.tables.lock();
            [tables.calls, tables.rows_touched]
        };
        let before = work(&world);
        world.pass(5);
        let after = work(&world);
        [after[0] - before[0], after[1] - before[1]]
    });
    assert!(large[0] <= 4 * small[0] && large[1] <= 4 * small[1], "{small:?}, {large:?}");
}

#[test]
fn an_instance_calls_a_failing_database_no_more_often_than_a_working_one() {
    let mut world = settled(80, &[40, 40]);
    let beats_in_a_minute = |world: &mut World| {
        let before = world.node("a").beats;
        world.pass(60);
        world.node("a").beats - before
    };
    let usual = beats_in_a_minute(&mut world);
    world.is_down = true;
    let failing = beats_in_a_minute(&mut world);
    assert!(failing <= usual + 5, "{failing} against {usual}");
}

fn firing(world: &mut World, seconds: u64) -> Vec<Rule> {
    for _ in 0..seconds {
        world.node("a").registry.tick();
        world.pass(1);
    }
    world.node("a").registry.alerts().iter().map(|alert| alert.rule).collect()
}

#[test]
fn losing_the_last_permit_in_an_outage_is_announced_and_diagnosed() {
    let mut world = World::new(1, 40);
    world.config += "\nfloor_life = '30s'";
    world.start("a", 10);
    firing(&mut world, 10);
    world.is_down = true;
    assert!(firing(&mut world, 60).contains(&Rule::FleetNoPermits));
    let diagnosis = world.node("a").registry.diagnose("db").unwrap();
    assert!(diagnosis.summary.contains("no share of the fleet's budget"), "{diagnosis}");
    assert_eq!((diagnosis.command, diagnosis.more_threads_would_help), (None, false));
}

#[test]
fn leaving_in_an_outage_does_not_say_that_the_database_is_back() {
    let mut world = settled(40, &[10]);
    let (outbox, inbox) = std::sync::mpsc::channel();
    let notifier = move |alert: &crate::Alert| Ok(outbox.send(alert.clone())?);
    world.node("a").registry.add_notifier("test", notifier).unwrap();
    world.is_down = true;
    assert_eq!(firing(&mut world, 5), [Rule::FleetCutOff]);
    let registry = world.node("a").registry.clone();
    registry.parts().fleet.member().unwrap().leave(Duration::ZERO);
    (0..10).for_each(|_| registry.tick());
    assert!(registry.flush_alerts(Duration::from_secs(60)));
    let last = inbox.try_iter().filter(|alert| alert.rule == Rule::FleetCutOff).last().unwrap();
    assert!(last.summary.starts_with("The instance is leaving its fleet."), "{}", last.summary);
}

#[test]
fn a_budget_of_nothing_is_a_warning() {
    let world = settled(40, &[10]);
    world.apply(FleetChange::budget("db", Some(0)));
    assert!(world.status().warnings[0].contains("no instance gets a permit"));
}
