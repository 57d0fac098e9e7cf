//! Fleets on databases that are unusual, or hard to reach.

use millpond_store::FleetChange;
use tempfile::TempDir;

use super::{Node, database};
use crate::postgres::defaults::unusual_database;
use crate::support::pgbouncer::PgBouncer;
use crate::support::postgres::Postgres;
use crate::support::proxy::Proxy;
use crate::support::until;

fn a_fleet_ignores_the_defaults(url: &str) {
    let nodes = ["a", "b", "c"].map(|name| Node::join(url, name, "budgets = { db = 90 }"));
    let change = FleetChange::to("orders").set("queue_capacity", 300).reason("促销 \\ '");
    let made = nodes[0].fleet.apply(change).unwrap();
    until(|| nodes.iter().all(|node| node.capacity() == 300 && node.share() > 0));
    assert_eq!(made.reason.as_deref(), Some("促销 \\ '"));
    let age = made.time.elapsed().unwrap_or_else(|early| early.duration());
    assert!(age.as_secs() < 600, "the time zone has moved the revision by {age:?}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_fleet_ignores_the_defaults_of_a_database() {
    a_fleet_ignores_the_defaults(&unusual_database());
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer"]
fn a_fleet_ignores_the_defaults_behind_a_pooler() {
    a_fleet_ignores_the_defaults(&PgBouncer::shared().url(&unusual_database()));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_instance_starts_while_a_proxy_fails_its_logins() {
    let proxy = Proxy::start(Postgres::shared().port());
    proxy.refuse_logins("XX000");
    let node = Node::start(TempDir::new().unwrap(), &proxy.url(&database()), "a", "").unwrap();
    until(|| node.warnings().contains("waking up"));
    proxy.restore();
    node.sees(|status| status.instances.len() == 1);
}
