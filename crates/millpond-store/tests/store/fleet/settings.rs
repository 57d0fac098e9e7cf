//! Joining, and settings that go to everyone at once.

use std::{fs, thread};

use millpond_ops::{Change, Registry, Trigger};
use millpond_store::{Canaries, ErrorKind, Fleet, FleetAction, FleetChange};
use tempfile::TempDir;

use super::{Node, configure, database, on_both};
use crate::support::postgres::{Postgres, sql};
use crate::support::proxy::Proxy;
use crate::support::until;

on_both!(a_change_reaches_all_and_is_recorded, of_changes_from_one_revision_only_one_wins);

fn capacity(value: usize) -> FleetChange {
    FleetChange::to("orders").set("queue_capacity", value)
}

fn a_change_reaches_all_and_is_recorded(url: &str) {
    let (a, b) = (Node::join(url, "a", ""), Node::join(url, "b", ""));
    let fleet = Fleet::open(url, "shop").unwrap();
    let made = fleet.apply(capacity(300).author("oncall").reason("'; 促销 --")).unwrap();
    assert_eq!(made.changes, ["orders: queue_capacity (config) → 300"]);
    a.sees(|status| status.instances.iter().all(|instance| instance.revision == 1));
    assert_eq!([a.capacity(), b.capacity(), Node::join(url, "late", "").capacity()], [300; 3]);

    let mut records = b.registry.history("orders").unwrap().into_iter();
    let record = records.find(|record| record.trigger == Trigger::Fleet).unwrap();
    assert_eq!(record.author.as_deref(), Some("oncall"));
    assert_eq!(record.reason.as_deref(), Some("fleet revision 1: '; 促销 --"));

    fleet.apply(FleetChange::rollback(None)).unwrap();
    until(|| a.capacity() == 100 && b.capacity() == 100);
    fleet.apply(FleetChange::rollback(Some(1))).unwrap();
    until(|| a.capacity() == 300);
    let history = fleet.history(10).unwrap();
    assert_eq!((history.len(), &history[2]), (3, &made));
}

fn of_changes_from_one_revision_only_one_wins(url: &str) {
    let a = Node::join(url, "a", "");
    let tries = [1, 2, 3, 4, 5, 6].map(|n| {
        let fleet = a.fleet.clone();
        thread::spawn(move || fleet.apply(capacity(n).if_revision(0)).map_err(|e| e.kind()))
    });
    let lost = Vec::from_iter(tries.into_iter().filter_map(|t| t.join().unwrap().err()));
    assert_eq!(lost, [ErrorKind::Conflict; 5]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn bounds_and_overrides_win_and_show_in_the_status() {
    let url = database();
    let (a, b) = (Node::join(&url, "a", "lease = '3s'"), Node::join(&url, "b", "lease = '3s'"));
    b.registry.apply(Change::to("orders").set("queue_capacity", 7)).unwrap();
    a.fleet.apply(capacity(300)).unwrap();
    let status = a.sees(|status| status.instances.iter().all(|instance| instance.revision == 1));
    assert_eq!(status.instances[1].overridden["orders"], ["queue_capacity"]);

    a.fleet.apply(capacity(5000)).unwrap();
    let status = a.sees(|status| {
        status.instances.iter().all(|instance| instance.live && instance.refusal.is_some())
    });
    assert!(status.instances[0].refusal.as_ref().unwrap().contains("bounds"));
    assert_eq!((status.instances[0].revision, a.capacity()), (1, 300));
    let drift = &status.pools[1].drift["queue_capacity"];
    assert_eq!((&drift["300"], &drift["7"]), (&vec!["a".to_owned()], &vec!["b".to_owned()]));
    until(|| a.warnings().contains("settings are refused"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn percentiles_and_rates_are_merged() {
    let url = database();
    let nodes = ["a", "b"].map(|name| Node::join(&url, name, "lease = '3s'"));
    nodes.iter().for_each(|node| node.work(2));
    let status =
        nodes[0].sees(|status| status.pools.get(1).is_some_and(|p| p.arrival_rate == 100.0));
    assert!(status.pools[1].run_time_seconds.is_some());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_instance_starts_on_its_last_good_settings_and_converges() {
    let (url, proxy) = (database(), Proxy::start(Postgres::shared().port()));
    let (a, b) = (Node::join(&url, "a", ""), Node::join(&url, "b", ""));
    a.fleet.apply(capacity(300)).unwrap();
    until(|| b.capacity() == 300);
    a.fleet.apply(capacity(5000)).unwrap();
    until(|| b.warnings().contains("refused"));
    let folder = b.stop();
    a.sees(|status| status.instances.len() == 1);
    a.fleet.apply(capacity(400)).unwrap();

    proxy.cut();
    let b = Node::start(folder, &proxy.url(&url), "b", "").unwrap();
    assert_eq!(b.capacity(), 300);
    until(|| b.warnings().contains("cut off"));
    assert!(!b.warnings().contains(Postgres::shared().password()));
    proxy.restore();
    until(|| b.capacity() == 400 && b.warnings().is_empty());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_damaged_cache_is_replaced() {
    let folder = TempDir::new().unwrap();
    let cache = folder.path().join("shop.fleet.json");
    fs::write(&cache, "{ half").unwrap();
    let _a = Node::start(folder, &database(), "a", "").unwrap();
    until(|| fs::read_to_string(&cache).unwrap().contains("\"format\": 1"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn mistakes_are_named_and_store_nothing() {
    let url = database();
    let a = Node::join(&url, "web-1", "budgets = { db = 8 }");
    let on = |canaries| capacity(1).canaries(canaries);
    for (change, says) in [
        (FleetChange::to("order").set("threads", 2), "did you mean \"orders\""),
        (FleetChange::to("orders").set("max_thread", 2), "max_threads"),
        (FleetChange::to("orders").set("threads", "many"), "threads"),
        (FleetChange::to("orders"), "no setting was given"),
        (FleetChange::to("orders").unset("threads"), "nothing would change"),
        (on(Canaries::Named(vec!["web1".into()])), "did you mean \"web-1\""),
        (on(Canaries::Label("zone".into(), "z".into())), "no live instance has"),
        (on(Canaries::Percent(0)), "from 1% to 100%"),
        (capacity(1).hold(), "only a rollout"),
        (capacity(1).reason("x".repeat(2001)), "longer than 2000"),
        (FleetChange::promote(), "no rollout"),
        (FleetChange::rollback(None), "nothing would change"),
        (FleetChange::rollback(Some(u64::MAX)), "there is no revision"),
        (FleetChange::budget("bd", Some(1)), "\"db\""),
        (FleetChange::budget("db", Some(u32::MAX)), "at most"),
    ] {
        let error = a.fleet.apply(change).unwrap_err().to_string();
        assert!(error.contains(says), "{error}");
    }
    assert_eq!(a.fleet.apply(capacity(1).dry_run()).unwrap().revision, 1);
    assert_eq!(a.fleet.history(10).unwrap(), []);
    assert!(Fleet::open(&url, "shops").unwrap_err().to_string().contains("did you mean \"shop\""));
    assert_eq!(Fleet::join(&a.registry).unwrap_err().kind(), ErrorKind::Conflict);
}

#[test]
fn joining_needs_a_section_and_the_limiters_that_it_names() {
    let error = Fleet::join(&Registry::builder().build().unwrap()).unwrap_err();
    assert!(error.to_string().contains("no [fleet]"), "{error}");

    let folder = TempDir::new().unwrap();
    let builder =
        configure(folder.path(), "postgres://app@localhost/unused", "a", "budgets.bd = 8");
    let registry = builder.build().unwrap();
    assert!(registry.health().warnings[0].contains("has not joined"));
    let error = Fleet::join(&registry).unwrap_err().to_string();
    assert!(error.contains("a budget for \"bd\""), "{error}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_wrong_password_is_an_error_or_a_warning() {
    let url = database().replace(Postgres::shared().password(), "wrong");
    match Node::start(TempDir::new().unwrap(), &url, "a", "") {
        Err(error) => assert_eq!(error.kind(), ErrorKind::Denied),
        // The server was too slow for `join` to wait.
        Ok(node) => until(|| node.warnings().contains("refused the login")),
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn format_1_opens() {
    let (url, folder) = (database(), TempDir::new().unwrap());
    sql(&url, include_str!("../../fixtures/fleet-1.sql"));
    let fleet = Fleet::open(&url, "shop").unwrap();
    let actions = Vec::from_iter(fleet.history(10).unwrap().iter().map(|revision| revision.action));
    assert_eq!(actions, [FleetAction::Canary, FleetAction::Budget, FleetAction::Set]);
    sql(&url, "UPDATE millpond.fleet_instances SET lease_until = now() + interval '1 hour'");
    let status = fleet.status().unwrap();
    assert_eq!((status.budgets[0].permits, status.pools[1].arrival_rate), (60, 50.0));
    assert!(status.instances[0].canary && status.findings[0].contains("completions"));

    let proxy = Proxy::start(Postgres::shared().port());
    proxy.cut();
    fs::write(folder.path().join("shop.fleet.json"), include_str!("../../fixtures/fleet-1.json"))
        .unwrap();
    let node = Node::start(folder, &proxy.url(&url), "b", "budgets = { db = 80 }").unwrap();
    assert_eq!(node.capacity(), 300);
    proxy.restore();
    until(|| (54..=60).contains(&node.share()));
}
