//! `millpond fleet`, with instances in this process.

use std::fs;

use millpond_ops::{Change, Registry};
use millpond_store::Fleet;

use crate::postgres::{Postgres, sql};
use crate::support::{eventually, offline};

#[test]
fn it_needs_a_database_and_a_size() {
    offline(&["fleet", "status"]).fails(2, &["MILLPOND_FLEET_URL"]);
    offline(&["fleet", "budget", "db"]).fails(2, &["PERMITS"]);
    offline(&["fleet", "set", "orders", "threads=2", "--canary", "1.5%"])
        .fails(2, &["whole number"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_fleet_is_seen_changed_and_rolled_back() {
    let server = Postgres::start();
    let (url, folder) = (server.url(), tempfile::tempdir().unwrap());
    let [a, b] = ["a", "b"].map(|name| {
        let path = folder.path().join(name).with_extension("toml");
        let text = format!(
            "[pools.orders]\nthreads = 1\nbounds.max_threads = [1, 8]\n[limiters.db]\nconcurrency = 9\n\
             [fleet]\nname = 'shop'\nurl = '{url}'\ninstance = '{name}'\ncache = '{name}.json'\n\
             labels.zone = '{name}'\nbudgets.db = 80\n"
        );
        fs::write(&path, text).unwrap();
        let registry = Registry::from_file(path).unwrap();
        Fleet::join(&registry).unwrap();
        registry
    });
    let fleet = |args: &[&str]| offline(&[&["fleet", "--store", &url], args].concat());
    let threads = |registry: &Registry| registry.pool("orders").unwrap().settings().max_threads;
    eventually(|| fleet(&["status"]).stdout.contains("2 live instances"));

    fleet(&["set", "orders", "max_threads=2", "--reason", "sale \x1b[2J"])
        .says(&["Made revision 1 (set)", "max_threads (config) → 2"]);
    eventually(|| threads(&a) == 2 && threads(&b) == 2);

    fleet(&["set", "orders", "max_threads=4", "--canary", "zone=b"]).says(&["watched on b for 1m"]);
    eventually(|| {
        fleet(&["status"]).stdout.contains("drift: orders has max_threads 2 on a; 4 on b")
    });
    fleet(&["status"]).says(&[
        "Revision 2 is being rolled out",
        "b canary 2 zone=b",
        "budget of db is 80",
    ]);
    fleet(&["set", "orders", "max_threads=5"]).fails(1, &["promote it or roll it back"]);
    fleet(&["promote"]).says(&["revision 3 (promote)"]);
    eventually(|| threads(&a) == 4);

    fleet(&["set", "orders", "max_threads=9", "--dry-run"]).fails(1, &["outside its bounds"]);
    // Only the instance can tell that this does not go with its own override.
    a.apply(Change::to("orders").set("keep_alive", "0s")).unwrap();
    let refused =
        fleet(&["set", "orders", "core_timeout=true", "--canary", "a", "--wait", "--json"]).json(5);
    assert!(refused["end"]["reason"].as_str().unwrap().contains("a: it refused"));

    fleet(&["budget", "db", "40"]).says(&["db: budget (config) → 40"]);
    assert_eq!(fleet(&["budget", "--json"]).json(0)[0]["permits"], 40);
    fleet(&["rollback", "--to", "1", "--dry-run"]).says(&[
        "Dry run",
        "max_threads 4 → 2",
        "40 → (config)",
    ]);
    fleet(&["history"]).says(&["set by oncall", "why: sale \\u{1b}[2J"]);
    fleet(&["status", "--fleet", "shops"]).fails(1, &["did you mean \"shop\""]);

    let dead = "'shop', 'db', 'id', 'c', 1, 80, 0, 3, 3, now(), now() + interval '1 hour'";
    sql(&url, &format!("INSERT INTO millpond.fleet_shares VALUES ({dead})"));
    fleet(&["status"]).says(&["warning: silent instances hold 3", "millpond fleet forget"]);
    fleet(&["forget", "a"]).fails(1, &["has not ended"]);
    fleet(&["forget", "c"]).says(&["db: 3 permits freed"]);
    fleet(&["forget", "c"]).fails(1, &["no instance \"c\""]);
}
