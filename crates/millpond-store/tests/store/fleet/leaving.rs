//! What becomes of a share when its instance leaves, exits or is killed.

use std::process;
use std::time::Duration;

use millpond::Permit;
use millpond_store::{Fleet, FleetChange};
use tempfile::TempDir;

use super::{Node, configure, database};
use crate::support::child::{self, Child};
use crate::support::{HOUR, until};

/// Its lease outlasts the test, so only leaving can free a share.
const EIGHTY: &str = "budgets.db = 80\nlease = '5m'";

#[test]
#[ignore = "needs PostgreSQL"]
fn permits_that_are_out_when_a_registry_is_dropped_are_free_once_returned() {
    let url = database();
    let old = Node::join(&url, "old", EIGHTY);
    let mut held: Vec<Permit> = (0..70).map(|_| old.db().acquire().join().unwrap()).collect();
    drop(old);
    let new = Node::join(&url, "new", EIGHTY);
    until(|| new.share() == 10);
    held.truncate(30);
    until(|| new.share() == 50);
    drop(held);
    until(|| new.share() == 80);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn closing_a_registry_leaves_the_fleet() {
    let url = database();
    let (a, b) = (Node::join(&url, "a", EIGHTY), Node::join(&url, "b", EIGHTY));
    a.registry.close(&[], HOUR, Duration::ZERO).unwrap();
    until(|| b.share() == 80);
    b.sees(|status| status.instances.len() == 1);
    assert!(a.db().try_acquire().unwrap_err().to_string().contains("left its fleet"));
    assert!(a.registry.health().is_healthy());
}

/// Joins, takes a permit and says so. Then it exits or stays, with the registry still there.
fn be_an_instance(argument: &str) -> ! {
    let [folder, url, lease, then] = argument.lines().collect::<Vec<_>>().try_into().unwrap();
    let more = format!("budgets.db = 80\nlease = '{lease}'");
    let registry = configure(folder.as_ref(), url, "child", &more).build().unwrap();
    Fleet::join(&registry).unwrap();
    let _permit = registry.limiter("db").unwrap().acquire().join().unwrap();
    child::say("working");
    if then == "exit" { process::exit(0) } else { child::stay() }
}

fn start_child(folder: &TempDir, url: &str, lease: &str, then: &str) -> Child {
    let argument = format!("{}\n{url}\n{lease}\n{then}", folder.path().display());
    let child = Child::start("fleet::leaving::a_normal_exit_frees_the_share", &argument);
    assert_eq!(child.hear().as_deref(), Some("working"));
    child
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_normal_exit_frees_the_share() {
    child::argument().inspect(|argument| be_an_instance(argument));
    let (url, folder) = (database(), TempDir::new().unwrap());
    assert_eq!(start_child(&folder, &url, "5m", "exit").hear(), None);
    let next = Node::join(&url, "next", EIGHTY);
    until(|| next.share() == 80);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_killed_keep_at_most_a_tenth_and_never_all() {
    let (url, folder) = (database(), TempDir::new().unwrap());
    for _ in 0..3 {
        let child = start_child(&folder, &url, "3s", "stay");
        let fleet = Fleet::open(&url, "shop").unwrap();
        child.kill();
        until(|| fleet.status().unwrap().budgets[0].shares.iter().all(|share| !share.live));
    }
    let living = Node::join(&url, "living", EIGHTY);
    until(|| living.share() >= 72);
    for (budget, least) in [(20, 12), (4, 1)] {
        living.fleet.apply(FleetChange::budget("db", Some(budget))).unwrap();
        until(|| (least..=budget as usize).contains(&living.share()));
    }
}
