//! Shares, with demand that the tests hold still.

use std::time::Duration;

use millpond::{Handle, Permit};
use millpond_store::FleetChange;
use tempfile::TempDir;

use super::{Node, database, on_both};
use crate::support::postgres::Postgres;
use crate::support::proxy::Proxy;
use crate::support::until;

on_both!(shares_follow_demand_but_only_as_permits_come_back);

const EIGHTY: &str = "budgets.db = 80\nlease = '5m'";

/// It wants `n` permits, and keeps those that it gets.
fn want(node: &Node, n: usize) -> Vec<Handle<Permit>> {
    (0..n).map(|_| node.db().acquire()).collect()
}

fn out(node: &Node) -> usize {
    node.db().snapshot().in_use
}

fn shares_follow_demand_but_only_as_permits_come_back(url: &str) {
    let (a, b) = (Node::join(url, "a", EIGHTY), Node::join(url, "b", EIGHTY));
    let first = want(&a, 100);
    until(|| out(&a) == 76);

    let _second = want(&b, 100);
    until(|| a.share() == 40);
    let status = a.sees(|status| status.budgets[0].shares[1].demand == 100);
    assert_eq!((status.budgets[0].shares[0].permits, out(&b)), (76, 4));
    drop(first);
    until(|| out(&b) == 76);

    drop(a);
    until(|| out(&b) == 80);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_idle_newcomer_is_left_a_floor_by_an_instance_that_wants_everything() {
    let url = database();
    let a = Node::join(&url, "a", EIGHTY);
    let _all = want(&a, 100);
    until(|| out(&a) == 80);
    let _b = Node::join(&url, "b", EIGHTY);
    until(|| a.share() == 76);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_budget_changes_live_and_is_otherwise_the_least_in_any_config() {
    let url = database();
    let (a, b) = (Node::join(&url, "a", EIGHTY), Node::join(&url, "b", "budgets.db = 60"));
    let total = || a.share() + b.share();
    until(|| a.share() == 30 && b.share() == 30);
    for (set, expected) in [(Some(200), 200), (Some(0), 0), (None, 60)] {
        a.fleet.apply(FleetChange::budget("db", set)).unwrap();
        until(|| total() == expected);
        assert_eq!(a.fleet.status().unwrap().budgets[0].permits as usize, expected);
    }
    assert!(a.registry.prometheus().contains("millpond_limiter_share"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_instance_that_is_cut_off_falls_to_its_floor_and_the_rest_get_the_remainder() {
    let (url, proxy) = (database(), Proxy::start(Postgres::shared().port()));
    let a = Node::join(&url, "a", EIGHTY);
    let b = Node::join(&proxy.url(&url), "b", "budgets.db = 80\nlease = '3s'");
    a.sees(|status| status.budgets[0].shares.iter().all(|s| (s.permits, s.floor) == (40, 4)));
    proxy.stall();
    let _all = want(&a, 100);
    until(|| out(&a) == 76);
    b.clock.advance(Duration::from_secs(3));
    assert_eq!(b.share(), 4);
    proxy.restore();
    until(|| b.warnings().is_empty() && b.share() == 4);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_instance_that_has_never_reached_the_database_has_no_share() {
    let (url, proxy) = (database(), Proxy::start(Postgres::shared().port()));
    proxy.cut();
    let a = Node::start(TempDir::new().unwrap(), &proxy.url(&url), "a", EIGHTY).unwrap();
    let waiter = a.db().acquire();
    assert_eq!((a.share(), out(&a)), (0, 0));
    proxy.restore();
    assert!(waiter.join().is_ok());
}
