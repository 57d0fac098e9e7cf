//! Canaries, and what becomes of their change.

use std::fs;
use std::io::{self, Write};
use std::net::TcpStream;
use std::time::Duration;

use millpond_ops::{Admin, Change, Trigger, Verdict};
use millpond_store::{Canaries, ErrorKind, Fleet, FleetAction, FleetChange, FleetRevision};
use serde_json::Value as Json;

use super::{Node, database, on_both};
use crate::support::postgres::Postgres;
use crate::support::proxy::Proxy;
use crate::support::until;

on_both!(a_harmful_canary_is_rolled_back_and_the_rest_never_see_it, a_good_one_is_promoted);

/// The first is in the east. All have a past.
fn three(url: &str) -> [Node; 3] {
    let nodes = [("a", "east"), ("b", "west"), ("c", "west")]
        .map(|(name, zone)| Node::join(url, name, &format!("labels.zone = '{zone}'")));
    nodes.iter().for_each(|node| node.work(3));
    nodes
}

fn on_a(capacity: usize) -> FleetChange {
    let change = FleetChange::to("orders").set("queue_capacity", capacity);
    change.canaries(Canaries::Named(vec!["a".into()])).guard(Duration::from_secs(2))
}

/// A setting shows before its guard has begun, and seconds that pass in between are not watched.
fn guards_begin(node: &Node) {
    node.sees(|status| status.instances.iter().all(|one| one.revision == status.last.revision));
}

fn end(node: &Node) -> FleetRevision {
    node.sees(|status| status.last.rollout.is_none()).last
}

fn never_changed(node: &Node) -> bool {
    node.registry.history("orders").unwrap().iter().all(|record| record.trigger != Trigger::Fleet)
}

fn a_harmful_canary_is_rolled_back_and_the_rest_never_see_it(url: &str) {
    let [a, b, c] = three(url);
    // Whoever began it is gone at once.
    Fleet::open(url, "shop").unwrap().apply(on_a(1)).unwrap();
    guards_begin(&a);
    assert_eq!(a.capacity(), 1);
    a.work(3);
    let end = end(&b);
    assert_eq!((end.action, end.author, end.settings.len()), (FleetAction::Rollback, None, 0));
    assert!(end.reason.unwrap().contains("a: "));
    b.sees(|status| status.instances.iter().all(|instance| instance.revision == 2));
    assert!(a.capacity() == 100 && never_changed(&b) && never_changed(&c));
}

fn a_good_one_is_promoted(url: &str) {
    let [a, b, c] = three(url);
    let east = Canaries::Label("zone".into(), "east".into());
    Fleet::open(url, "shop").unwrap().apply(on_a(200).canaries(east)).unwrap();
    guards_begin(&a);
    assert!(a.capacity() == 200 && never_changed(&b));
    a.work(3);
    assert_eq!(end(&b).action, FleetAction::Promote);
    until(|| [&a, &b, &c].iter().all(|node| node.capacity() == 200));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_held_rollout_waits_for_a_person_and_blocks_all_but_budgets() {
    let url = database();
    let [a, b, _c] = three(&url);
    let _d = Node::join(&url, "d", "budgets.db = 8");
    a.fleet.apply(on_a(200).hold()).unwrap();
    until(|| a.capacity() == 200);
    a.fleet.apply(FleetChange::budget("db", Some(4))).unwrap();
    a.sees(|status| status.instances[0].revision == 2);
    a.work(3);
    a.sees(|status| status.verdict == Some(Verdict::Kept));
    assert_eq!(a.fleet.apply(on_a(300)).unwrap_err().kind(), ErrorKind::Conflict);
    assert!(never_changed(&b));
    a.fleet.apply(FleetChange::promote()).unwrap();
    until(|| b.capacity() == 200);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_rollout_with_no_traffic_is_not_promoted_and_is_given_up_by_hand() {
    let url = database();
    let nodes = ["a", "b", "c"].map(|name| Node::join(&url, name, ""));
    let began = nodes[0].fleet.apply(on_a(200).canaries(Canaries::Percent(50))).unwrap();
    let names = Vec::from_iter(began.rollout.unwrap().canaries.into_values());
    assert_eq!(names.len(), 2);
    guards_begin(&nodes[0]);
    assert_eq!(nodes.iter().filter(|node| node.capacity() == 200).count(), 2);
    nodes.iter().for_each(|node| node.work(3));
    nodes[0].sees(|status| status.verdict == Some(Verdict::Inconclusive));
    nodes[0].fleet.apply(FleetChange::rollback(None)).unwrap();
    until(|| nodes.iter().all(|node| node.capacity() == 100));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_canary_that_refuses_or_falls_silent_ends_the_rollout() {
    let (url, proxy) = (database(), Proxy::start(Postgres::shared().port()));
    let (a, b) = (Node::join(&proxy.url(&url), "a", "lease = '6s'"), Node::join(&url, "b", ""));
    // Only the instance can tell that this does not go with its own override.
    a.registry.apply(Change::to("orders").set("keep_alive", "0s")).unwrap();
    let core = FleetChange::to("orders").set("core_timeout", true);
    b.fleet.apply(core.canaries(Canaries::Named(vec!["a".into()]))).unwrap();
    assert!(end(&b).reason.unwrap().contains("a: it refused"));

    b.fleet.apply(on_a(200)).unwrap();
    until(|| a.capacity() == 200);
    proxy.cut();
    assert_eq!(end(&b).reason.unwrap(), "a: it has stopped reporting");
    assert!(!a.folder.path().join("shop.fleet.json").exists(), "a canary's settings are not kept");
    proxy.restore();
    until(|| a.capacity() == 100);
    assert!(never_changed(&b));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn harm_counts_on_a_canary_whose_override_hides_part_of_the_change() {
    let [a, b, _c] = three(&database());
    a.registry.apply(Change::to("orders").set("max_waiters", 7)).unwrap();
    b.fleet.apply(on_a(1).set("max_waiters", 8)).unwrap();
    guards_begin(&a);
    a.work(3);
    assert_eq!(end(&b).action, FleetAction::Rollback);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_first_instance_back_from_an_outage_does_not_blame_the_canaries() {
    let (url, [to_a, to_b]) =
        (database(), [(); 2].map(|()| Proxy::start(Postgres::shared().port())));
    let a = Node::join(&to_a.url(&url), "a", "lease = '6s'");
    let b = Node::join(&to_b.url(&url), "b", "lease = '5m'\nbudgets.db = 8");
    let fleet = Fleet::open(&url, "shop").unwrap();
    let instance = |name| fleet.status().unwrap().instances.into_iter().find(|i| i.name == name);
    until(|| instance("b").is_some());
    to_b.cut();
    until(|| b.warnings().contains("cut off"));
    fleet.apply(on_a(200)).unwrap();
    until(|| a.capacity() == 200);
    to_a.cut();
    until(|| instance("a").is_none_or(|a| !a.live));

    to_b.restore();
    // By its second report, it has had a turn to decide.
    for permits in [4, 5] {
        let revision = fleet.apply(FleetChange::budget("db", Some(permits))).unwrap().revision;
        until(|| instance("b").is_some_and(|b| b.revision >= revision));
    }
    assert!(fleet.status().unwrap().last.rollout.is_some());
}

/// The keys of each object, with those of the first item of each list.
fn shape(json: &Json) -> Json {
    match json {
        Json::Array(items) => items.first().map_or(Json::Null, shape),
        Json::Object(fields) => {
            let is_map = |key: &str| ["canaries", "configured", "drift"].contains(&key);
            let each = |(key, value): (&String, _)| {
                (key.clone(), if is_map(key) { Json::Null } else { shape(value) })
            };
            fields.iter().map(each).collect()
        }
        _ => Json::Null,
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_admin_api_answers_in_the_shape_that_the_console_is_tested_with() {
    let url = database();
    let nodes = ["a", "<b>b</b>"]
        .map(|name| Node::join(&url, name, "budgets.db = 80\nlabels.zone = 'east'"));
    let [a, _] = &nodes;
    a.fleet.apply(FleetChange::to("orders").set("queue_capacity", 300)).unwrap();
    a.fleet.apply(FleetChange::budget("db", Some(60))).unwrap();
    until(|| a.capacity() == 300);
    nodes.iter().for_each(|node| node.work(3));
    a.fleet.apply(on_a(400).hold()).unwrap();
    guards_begin(a);
    a.work(3);
    a.sees(|status| status.verdict == Some(Verdict::Kept));
    assert_eq!(a.registry.overview().fleet.as_deref(), Some("shop"));

    let address = Admin::new(&a.registry).listen(([127, 0, 0, 1], 0).into()).unwrap();
    let mut socket = TcpStream::connect(address).unwrap();
    write!(socket, "GET /api/fleet HTTP/1.0\r\nHost: {address}\r\n\r\n").unwrap();
    let answer = io::read_to_string(socket).unwrap();
    let answer = answer.split_once("\r\n\r\n").unwrap().1;
    let sample = fs::read_to_string("../../console-tests/fleet.json").unwrap();
    let [answer, sample] =
        [answer, &sample].map(|json| shape(&serde_json::from_str(json).unwrap()));
    assert_eq!(answer, sample);
}
