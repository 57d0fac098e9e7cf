//! `diagnose`.

use std::sync::mpsc;

use crate::support::{Manual, eventually};

#[test]
fn a_stall_is_explained_for_people_and_as_json() {
    let service = Manual::start();
    service.run(&["set", "orders", "threads=1"]).says(&["4 → 1"]);
    let (pool, (release, gate)) = (service.registry.pool("orders").unwrap(), mpsc::channel::<()>());
    pool.task("export").id("order\u{1b}7").execute(move || _ = gate.recv()).unwrap();
    eventually(|| pool.running().len() == 1);
    pool.execute(|| ()).unwrap();
    (0..12).for_each(|_| service.registry.tick());

    let parts = ["orders: stalled", "would not help", r"export order\u{1b}7 12s", file!()];
    service.run(&["diagnose", "orders"]).says(&parts);
    service.run(&["diagnose"]).says(&["orders: stalled", "db: healthy"]);
    assert_eq!(service.run(&["diagnose", "orders", "--json"]).json(0)["cause"], "stalled");
    assert_eq!(service.run(&["diagnose", "--json"]).json(0)[1]["kinds"][0], "export");
    service.run(&["diagnose", "ordrs"]).fails(1, &["did you mean \"orders\""]);
    drop(release);
}

#[test]
fn the_advised_command_can_be_pasted() {
    let service = Manual::start();
    service.run(&["pause", "orders"]).says(&["orders"]);
    service.registry.pool("orders").unwrap().execute(|| ()).unwrap();
    (0..12).for_each(|_| service.registry.tick());

    let page = service.run(&["diagnose", "orders"]).stdout;
    let command = page.lines().find_map(|line| line.strip_prefix("Run:")).expect(&page);
    let words = shlex::split(command).unwrap();
    assert_eq!(words[0], "millpond");
    service.run(&Vec::from_iter(words[1..].iter().map(String::as_str))).says(&["orders"]);
    assert!(!service.registry.pool("orders").unwrap().snapshot().paused);
}
