//! `stacks`, `alerts`, `incidents`, and a limiter's holders.

use std::fs;
use std::sync::mpsc;

use crate::support::{Manual, eventually, offline};

const INCIDENT: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../millpond-ops/tests/fixtures/incident-1.json");

#[test]
fn a_stall_can_be_followed_from_its_alert_to_its_thread_and_its_permit() {
    let service = Manual::start();
    service.run(&["alerts"]).says(&["No alert is firing."]);
    service.run(&["incidents"]).says(&["records no incidents"]);
    service.run(&["set", "orders", "threads=1"]).says(&["4 → 1"]);
    let (pool, db) =
        (service.registry.pool("orders").unwrap(), service.registry.limiter("db").unwrap());
    let ((release, gate), limiter) = (mpsc::channel::<()>(), db.clone());
    let query = move || drop((limiter.try_acquire(), gate.recv()));
    pool.task("export").id("order\u{1b}7").execute(query).unwrap();
    eventually(|| db.snapshot().in_use == 1);
    pool.execute(|| ()).unwrap();
    (0..21).for_each(|_| service.registry.tick());

    service
        .run(&["alerts"])
        .says(&["stall on orders: Nothing has finished for 21s", "Cause: stalled"]);
    service
        .run(&["stacks", "orders"])
        .says(&["orders: 1 running task", r"export order\u{1b}7 21s orders-"]);
    let stacks = service.run(&["stacks", "orders", "--json"]).json(0);
    assert_eq!(stacks["groups"][0]["threads"][0]["task"]["kind"], "export");
    service.run(&["stacks", "db"]).fails(1, &["has no threads"]);
    service.run(&["status", "db"]).says(&["HOLDERS", "1 orders export 21s 21s", file!()]);

    drop(release);
    eventually(|| pool.running().is_empty());
    service.registry.tick();
    service.run(&["status"]).says(&["ALERT (critical, recovering) stall on orders"]);
}

#[test]
fn an_incident_is_told_with_no_service() {
    let parts = [
        "stall fired (critical)",
        "no end is recorded",
        "read_reply",
        "7 tasks in",
        "waiting for a lock",
    ];
    offline(&["incidents", INCIDENT]).says(&parts);
    let id = offline(&["incidents", INCIDENT, "--json"]).json(0)["summary"]["id"].take();
    let (folder, id) = (tempfile::tempdir().unwrap(), id.as_str().unwrap());
    fs::copy(INCIDENT, folder.path().join(format!("incident-{id}.json"))).unwrap();
    offline(&["incidents", folder.path().to_str().unwrap()])
        .says(&[id, "none recorded critical db, orders"]);

    offline(&["incidents", "lost.json"]).fails(1, &["lost.json"]);
    let manifest = concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml");
    offline(&["incidents", manifest]).fails(1, &["not a whole incident file"]);
}
