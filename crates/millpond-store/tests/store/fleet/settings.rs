//! Joining, and settings that go to everyone at once.

use std::{fs, thread};

use millpond_ops::{Change, Registry, Trigger};
use millpond_store::{Canaries, ErrorKind, Fleet, FleetAction, FleetChange};
use tempfile::TempDir;

use super::{Node, configure, database, on_both};
use crate::support::postgres::{Postgres, sql};
use crate::support::proxy::Proxy;
use crate::support::{HOUR, until};

on_both!(a_change_reaches_all_and_is_recorded, of_changes_from_one_revision_only_one_wins);

const OUT_OF_BOUNDS: &str = r#"{"orders": {"queue_capacity": "5000"}}"#;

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

    store_revision(&url, 2, "set", OUT_OF_BOUNDS);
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
fn a_change_passes_the_same_check_as_a_local_one() {
    let a = Node::join(&database(), "web-1", "");
    for (name, key, value) in [
        ("orders", "max_threads", "0"),
        ("orders", "core_threads", "2"),
        ("orders", "queue_capacity", "5000"),
        ("orders", "deadline", "0s"),
        ("db", "burst", "0"),
    ] {
        let local = a.registry.apply(Change::to(name).set(key, value)).unwrap_err().to_string();
        let change = FleetChange::to(name).set(key, value);
        for change in [change.clone().dry_run(), change.clone(), change.guard(HOUR / 60)] {
            let error = a.fleet.apply(change).unwrap_err().to_string();
            assert!(error.contains(&local) && error.contains("web-1"), "{error}");
        }
    }
    assert_eq!(a.fleet.history(10).unwrap(), []);
}

/// Stores a revision behind every check, as another version might.
fn store_revision(url: &str, revision: u64, action: &str, settings: &str) {
    let values =
        format!("'shop', {revision}, now(), '{action}', NULL, NULL, '[]', '{settings}', '{{}}'");
    sql(url, &format!("INSERT INTO millpond.fleet_revisions VALUES ({values})"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn settings_that_one_pool_refuses_do_not_block_changes_to_another() {
    let url = database();
    let a = Node::join(&url, "a", "");
    store_revision(&url, 1, "set", r#"{"orders": {"max_threads": "0"}}"#);
    let status = a.sees(|status| status.instances[0].refusal.is_some());
    assert_eq!(status.instances[0].revision, 0);

    a.fleet.apply(FleetChange::to("db").set("concurrency", 7)).unwrap();
    let status = a.sees(|status| status.instances[0].revision == 2);
    assert_eq!(a.db().settings().concurrency, 7);
    assert!(status.instances[0].refusal.as_ref().unwrap().contains("max_threads is 0"));
    a.fleet.apply(FleetChange::to("orders").unset("max_threads")).unwrap();
    a.sees(|status| status.instances[0].refusal.is_none());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn words_of_a_later_version_leave_the_fleet_readable() {
    let url = database();
    let a = Node::join(&url, "a", "");
    store_revision(&url, 1, "freeze", r#"{"orders": {"queue_capacity": "300"}}"#);
    let report = r#"{"name": "b", "pools": {"x": {"resource": "turbine"}}}"#;
    let values = format!("'shop', 'b', now(), now() + interval '1 hour', '{report}', '[]'");
    sql(&url, &format!("INSERT INTO millpond.fleet_instances VALUES ({values})"));
    assert_eq!(a.fleet.status().unwrap().instances.len(), 2);
    until(|| a.capacity() == 300);
    assert_eq!(a.fleet.apply(capacity(400)).unwrap().revision, 2);
    assert_eq!(a.fleet.history(10).unwrap().len(), 2);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_override_that_needs_the_fleets_settings_outlives_a_restart() {
    const MORE: &str = "[history]\nfile = 'history.jsonl'";
    let url = database();
    let mut a = Node::join(&url, "a", MORE);
    a.fleet.apply(FleetChange::to("orders").set("max_threads", 8)).unwrap();
    a.sees(|status| status.instances[0].revision == 1);
    a.registry.apply(Change::to("orders").set("core_threads", 4)).unwrap();
    for has_cache in [true, false] {
        let folder = a.stop();
        if !has_cache {
            fs::remove_file(folder.path().join("shop.fleet.json")).unwrap();
        }
        a = Node::start(folder, &url, "a", MORE).unwrap();
        until(|| a.orders().settings().max_threads == 8);
        assert_eq!(a.orders().settings().core_threads, 4);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_revision_is_synced_even_where_commits_are_not() {
    let url = database();
    drop(Node::join(&url, "a", "budgets.db = 8"));
    sql(
        &url,
        "CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             NEW.reason := current_setting('synchronous_commit'); RETURN NEW; END $$;
         CREATE TRIGGER note BEFORE INSERT ON millpond.fleet_revisions
             FOR EACH ROW EXECUTE FUNCTION note();
         DO $$ BEGIN
             EXECUTE format('ALTER DATABASE %I SET synchronous_commit = off', current_database());
         END $$",
    );
    let a = Node::join(&url, "a", "");
    assert_eq!(a.fleet.apply(capacity(300)).unwrap().reason.as_deref(), Some("local"));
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
    store_revision(&url, 2, "set", OUT_OF_BOUNDS);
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
    assert!(registry.health().problems[0].contains("has not joined"));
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

    fleet.apply(FleetChange::budget("db", Some(61))).unwrap();
    assert_eq!(sql(&url, "SELECT version FROM millpond.versions").trim(), "1");

    let proxy = Proxy::start(Postgres::shared().port());
    proxy.cut();
    fs::write(folder.path().join("shop.fleet.json"), include_str!("../../fixtures/fleet-1.json"))
        .unwrap();
    let node = Node::start(folder, &proxy.url(&url), "b", "budgets = { db = 80 }").unwrap();
    assert_eq!(node.capacity(), 300);
    proxy.restore();
    until(|| (55..=61).contains(&node.share()));
    assert_eq!(node.fleet.history(10).unwrap().len(), 4);
}
