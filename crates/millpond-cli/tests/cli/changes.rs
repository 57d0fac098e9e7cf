//! `set`, `rollback`, `pause`, `resume` and `history`.

use serde_json::json;

use crate::support::{Manual, Run, Service, millpond};

#[test]
fn a_change_is_applied_recorded_and_rolled_back() {
    let service = Service::start();
    service
        .run(&["set", "orders", "max_threads=8", "queue_timeout=800ms", "--reason", "sale"])
        .says(&[
            "revision 2",
            "max_threads 4 → 8",
            "none → 800ms",
            "with: millpond rollback orders\n",
        ]);
    assert_eq!(service.status("orders")["settings"]["max_threads"], 8);

    service.run(&["rollback", "orders", "--dry-run"]).says(&["Dry run", "8 → 4"]);
    service.run(&["rollback", "orders", "--author", "deploy"]).says(&["revision 3", "8 → 4"]);
    assert_eq!(service.status("orders")["settings"]["max_threads"], 4);
    service.run(&["history", "orders"]).says(&[
        "2 set oncall",
        "reason: sale",
        "3 rollback deploy",
    ]);

    service.run(&["rollback", "orders"]).fails(1, &["already rolled back revision 2"]);
    service.run(&["rollback", "orders", "--to", "2"]).says(&["Redid revision 2 of orders"]);
    service.run(&["history", "orders"]).says(&["4 redo of 2"]);
    assert_eq!(service.run(&["rollback", "orders", "--to", "2", "--json"]).json(0)["revision"], 4);
    service.run(&["set", "orders", "--unset", "max_threads"]).says(&["max_threads 8 → 4"]);
    assert_eq!(service.status("orders")["origins"]["max_threads"]["layer"], "config");
}

#[test]
fn history_and_overrides_outlive_the_process() {
    let mut service = Service::start();
    service.run(&["set", "orders", "threads=8", "--reason", "sale"]).says(&["revision 2"]);
    service.run(&["set", "db", "concurrency=5", "--for", "1h"]).says(&["It expires in"]);
    let history = service.run(&["history", "--json"]).json(0);
    assert_eq!(history.as_array().unwrap().len(), 4);

    service.restart();
    let restored = service.run(&["history", "--json"]).json(0);
    let (earlier, starts) = restored.as_array().unwrap().split_at(4);
    assert_eq!(json!(earlier), history);
    assert_eq!(starts.len(), 2);
    for start in starts {
        assert!(start["reason"].as_str().unwrap().contains("earlier overrides"), "{start}");
    }
    service.run(&["status", "orders"]).says(&["max_threads 8 override"]);
    service.run(&["status", "db"]).says(&["concurrency 5 override in "]);
    service.run(&["rollback", "orders"]).says(&["revision 4", "max_threads 8 → 4"]);
}

#[test]
fn a_refusal_or_a_dry_run_changes_nothing() {
    let service = Service::start();
    let set = |args: &[&str]| service.run(&[&["set", "orders", "queue_capacity=9"], args].concat());
    set(&["max_threads=500"]).fails(1, &["1 to 64", "widen"]);
    set(&["max_thread=8"]).fails(1, &["max_threads"]);
    set(&["keep_alive=5"]).fails(1, &["no unit"]);
    set(&["--if-revision", "7"]).fails(1, &["is 1 by now"]);
    set(&["--dry-run"]).says(&["Dry run", "200 → 9"]);
    assert_eq!(set(&["max_threads=500", "--json"]).json(1)["error"]["kind"], "out-of-bounds");
    service.run(&["set", "ordres", "threads=8"]).fails(1, &["did you mean \"orders\""]);
    service.run(&["rollback", "orders"]).fails(1, &["nothing to roll back"]);

    let status = service.status("orders");
    assert_eq!(json!([status["revision"], status["settings"]["queue_capacity"]]), json!([1, 200]));
}

#[test]
fn pause_and_resume_reach_the_pool() {
    let service = Manual::start();
    let pool = service.registry.pool("orders").unwrap();
    service.run(&["pause", "orders", "--dry-run"]).says(&["would be paused"]);
    assert!(!pool.snapshot().paused);
    service.run(&["pause", "orders"]).says(&["now paused", "millpond resume orders"]);
    assert!(pool.snapshot().paused);
    service.run(&["status"]).says(&["PAUSED"]);
    service.run(&["pause", "orders"]).says(&["already paused"]);
    service.run(&["resume", "orders"]).says(&["now running"]);
    assert!(!pool.snapshot().paused);
}

#[test]
fn a_change_with_a_life_ends() {
    let service = Manual::start();
    service.run(&["set", "orders", "max_threads=8", "--for", "2s"]).says(&["It expires"]);
    (0..3).for_each(|_| service.registry.tick());
    service.run(&["history", "orders"]).says(&["until: ", "3 expiry - max_threads 8 → 4"]);
}

#[test]
fn history_merges_every_name_by_time_and_says_what_it_leaves_out() {
    let service = Manual::start();
    for args in [["set", "db", "concurrency=5"], ["set", "orders", "threads=8"]] {
        service.registry.tick();
        service.run(&args).says(&["revision 2"]);
    }
    let last = service.run(&["history", "--last", "2", "--json"]).json(0);
    assert_eq!(json!([last[0]["name"], last[1]["name"], last[2]]), json!(["db", "orders", null]));
    service
        .run(&["history", "--last", "1"])
        .says(&["orders 2 set", "3 earlier revisions left out"]);
}

#[test]
fn a_suggested_command_names_the_same_service() {
    let service = Manual::start();
    Run::of(&mut millpond("no address", &["--url", &service.url, "set", "orders", "threads=8"]))
        .says(&[&format!("millpond rollback orders --url {}\n", service.url)]);
}

#[test]
fn rates_and_sizes_are_shown_as_they_were_typed() {
    let service = Service::start();
    service.run(&["set", "db", "rate=100/min"]).says(&["none → 100/min"]);
    service.run(&["set", "orders", "queue_bytes=64MiB"]).says(&["unbounded → 64MiB"]);
    service.run(&["status", "db"]).says(&["rate 100/min override"]);
    service.run(&["history"]).says(&["none → 100/min", "unbounded → 64MiB"]);
}
