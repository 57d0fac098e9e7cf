//! What an instance says when its fleet does not give it what its config asks.

use std::fs;

use millpond_ops::{Registry, Severity};
use millpond_store::{Fleet, FleetChange};
use tempfile::TempDir;

use super::{Node, configure, database};
use crate::support::postgres::Postgres;
use crate::support::proxy::Proxy;
use crate::support::{eventually, until};

/// The summary of the critical alert that fires within a quarter of a minute.
fn critical_alert(registry: &Registry) -> String {
    (0..15).for_each(|_| registry.tick());
    let alerts = registry.alerts();
    let alert = alerts.iter().find(|alert| alert.severity == Severity::Critical);
    alert.expect("there is a critical alert").summary.clone()
}

fn status_text(node: &Node) -> String {
    serde_json::to_string(&node.fleet.status().unwrap()).unwrap()
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_budget_gives_nothing_until_the_program_joins() {
    let folder = TempDir::new().unwrap();
    let builder = configure(folder.path(), &database(), "a", "budgets.db = 80");
    let registry = builder.clock(&millpond::ManualClock::default()).build().unwrap();
    let db = registry.limiter("db").unwrap();
    assert!(db.try_acquire().is_err());
    assert!(registry.health().problems[0].contains("Fleet::join"));

    let waiter = db.acquire();
    assert!(critical_alert(&registry).contains("Fleet::join"));
    assert!(waiter.join().unwrap_err().to_string().contains("Fleet::join"));

    Fleet::join(&registry).unwrap();
    until(|| db.try_acquire().is_ok() && registry.health().is_healthy());
    (0..6).for_each(|_| registry.tick());
    assert_eq!(registry.alerts(), []);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_outage_is_critical_both_for_a_member_and_for_an_instance_that_starts_in_it() {
    let (url, proxy) = (database(), Proxy::start(Postgres::shared().port()));
    let member = Node::join(&proxy.url(&url), "a", "budgets.db = 80");
    proxy.cut();
    let starter = Node::start(TempDir::new().unwrap(), &proxy.url(&url), "b", "budgets.db = 80");
    let nodes = [member, starter.unwrap()];
    for node in &nodes {
        until(|| node.warnings().contains("cut off"));
        assert!(!node.registry.health().is_healthy());
        assert!(critical_alert(&node.registry).contains("cut off"));
    }
    proxy.restore();
    until(|| nodes.iter().all(|node| node.registry.health().is_healthy()));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_edit_of_a_key_that_the_fleet_sets_is_reported_also_after_a_restart() {
    const HIDDEN: &str = "queue_capacity = 150 in the config is not in force";
    let url = database();
    let a = Node::join(&url, "a", "lease = '3s'");
    a.fleet.apply(FleetChange::to("orders").set("queue_capacity", 300)).unwrap();
    a.sees(|status| status.instances[0].revision == 1);
    assert_eq!(a.warnings(), "");

    let path = a.folder.path().join("millpond.toml");
    let text = fs::read_to_string(&path).unwrap();
    fs::write(&path, text.replace("queue_capacity = 100", "queue_capacity = 150")).unwrap();
    (0..4).for_each(|_| a.registry.tick());
    until(|| a.warnings().contains(HIDDEN) && status_text(&a).contains(HIDDEN));

    let _folder = a.stop();
    let registry = Registry::from_file(path).unwrap();
    let fleet = Fleet::join(&registry).unwrap();
    until(|| registry.health().warnings.concat().contains(HIDDEN));
    fleet.apply(FleetChange::to("orders").unset("queue_capacity")).unwrap();
    until(|| registry.health().warnings.is_empty());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn configs_that_disagree_on_a_budget_are_reported_to_all() {
    let url = database();
    let shop = Node::join(&url, "shop-1", "budgets.db = 80");
    let other = Node::join(&url, "mail-1", "budgets.db = 4");
    for node in [&shop, &other] {
        let warning = eventually(|| Some(node.warnings()).filter(|text| !text.is_empty()));
        assert!(warning.contains("80 on shop-1") && warning.contains("4 on mail-1"), "{warning}");
    }
    assert!(status_text(&shop).contains("4 on mail-1"));
    drop(other);
    until(|| shop.warnings().is_empty());
}
