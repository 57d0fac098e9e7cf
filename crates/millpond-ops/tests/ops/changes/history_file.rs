use std::fs;

use millpond::Pool;
use millpond_ops::{Change, ErrorKind, Layer, Trigger, Verdict};
use serde_json::json;

use super::{CONFIG, set};
use crate::support::{Service, assert_refused, assert_says, secs};

const FILE: &str = "history.jsonl";
const FORMAT_1: &str = include_str!("../../fixtures/history-1.jsonl");

fn keeping(config: &str) -> String {
    format!("{config}[history]\nfile = '{FILE}'\n")
}

fn with_file(bytes: impl AsRef<[u8]>) -> Service {
    let service = Service::stopped(&keeping(CONFIG));
    fs::write(service.path(FILE), bytes).unwrap();
    service
}

#[test]
fn revisions_and_overrides_survive_a_restart() {
    let mut service = Service::new(&keeping(CONFIG));
    service.apply(set("max_threads", 8).reason("two\nlines")).unwrap();
    service.apply(set("queue_timeout", "1s").expires_after(secs(3600))).unwrap();
    let records = |s: &Service| serde_json::to_value(&s.history("orders").unwrap()[..3]).unwrap();
    let before = records(&service);
    service.restart().unwrap();
    assert_eq!(records(&service), before);
    assert_eq!(service.pool("orders").unwrap().settings().queue_timeout, Some(secs(1)));
    assert_eq!(service.apply(Change::rollback("orders", Some(1))).unwrap().revision, 5);
}

#[test]
fn a_registered_pool_keeps_its_overrides_and_its_revision_across_restarts() {
    let config = "[defaults]\nmax_waiters = 1\n[pools.orders]\nqueue_capacity = 10\n";
    let mut service = Service::new(&keeping(config));
    let pool = || Pool::builder("orders").threads(5).max_waiters(2).build().unwrap();
    service.register(&pool()).unwrap();
    service.apply(set("max_waiters", 3)).unwrap();
    for _ in 0..2 {
        service.restart().unwrap();
        service.tick();
        service.register(&pool()).unwrap();
        assert_eq!(service.setting("orders", "max_waiters"), (json!(3), Layer::Override));
        assert_eq!(service.last("orders").revision, 3);
    }
}

#[test]
fn a_config_that_changed_meanwhile_ends_an_override_for_good() {
    let mut service = Service::new(&keeping(CONFIG));
    service.apply(set("max_threads", 8)).unwrap();
    for threads in [8, 4] {
        service.write(&keeping(&CONFIG.replace("= 4", &format!("= {threads}"))));
        service.restart().unwrap();
        service.pool("orders").unwrap();
        service.tick();
        assert_eq!(service.setting("orders", "max_threads"), (json!(threads), Layer::Config));
    }
}

#[test]
fn a_restart_reverts_a_change_that_is_still_on_trial() {
    let mut service = Service::new(&keeping(CONFIG));
    service.apply(set("max_threads", 8).guard(secs(30))).unwrap();
    service.restart().unwrap();
    assert_eq!(service.setting("orders", "max_threads").0, 4);
    let guard = service.history("orders").unwrap()[1].guard.clone().unwrap();
    assert_eq!(guard.verdict, Verdict::Reverted);
    assert_says(&guard.findings[0], "restarted");
}

#[test]
fn a_file_of_format_1_opens() {
    let mut service = with_file(FORMAT_1);
    service.restart().unwrap();
    let records = service.history("orders").unwrap();
    let triggers: Vec<_> = records.iter().map(|record| record.trigger).collect();
    assert_eq!(triggers, [Trigger::Start, Trigger::Set, Trigger::Set, Trigger::Start]);
    let guard = records[1].guard.as_ref().unwrap();
    assert_eq!(guard.verdict, Verdict::Inconclusive);
    assert_eq!(guard.evidence.as_ref().unwrap().after.seconds, 1.0);
    assert_eq!(service.setting("orders", "max_threads"), (json!(8), Layer::Override));
    // Its other override expired long ago.
    assert_eq!(service.setting("orders", "queue_capacity"), (json!(10), Layer::Config));
}

#[test]
fn a_rollback_undoes_the_last_change_of_an_older_release() {
    let lines: Vec<&str> = FORMAT_1.split_inclusive('\n').take(3).collect();
    let mut service = with_file(lines.concat());
    service.restart().unwrap();
    assert!(service.apply(Change::rollback("orders", None)).unwrap().applied);
    assert_eq!(service.setting("orders", "max_threads").0, json!(4));
}

#[test]
fn a_rollback_to_an_older_release_ends_the_settings_that_it_lacked() {
    let mut service = with_file(FORMAT_1);
    service.restart().unwrap();
    service.apply(set("deadline", "2s")).unwrap();
    service.apply(Change::rollback("orders", Some(1))).unwrap();
    assert_eq!(service.pool("orders").unwrap().settings().deadline, None);
}

#[test]
fn a_torn_last_line_loses_only_itself() {
    let tails = ["{\"for", "{\"format\":1,\"name\":\"ord", "\0\0\0", "{\"fo\0\0"];
    let files = tails.map(|tail| format!("{FORMAT_1}{tail}"));
    for text in files.into_iter().chain([FORMAT_1.trim_end().to_owned()]) {
        let mut service = with_file(text);
        service.restart().unwrap();
        service.apply(set("core_threads", 3)).unwrap();
        service.restart().unwrap();
        let records = service.history("orders").unwrap();
        assert_eq!(records.iter().filter(|record| record.trigger == Trigger::Set).count(), 3);
        assert!(service.health().warnings.is_empty());
    }
}

#[test]
fn a_foreign_or_newer_file_is_refused_and_left_alone() {
    for (text, words) in [
        ("my notes".to_owned(), "line 1 is not a record"),
        ("{\"format\":\"yaml\"}".to_owned(), "line 1 is not a record"),
        (format!("{FORMAT_1}{{\"format\":2}}"), "has format 2"),
    ] {
        let mut service = with_file(&text);
        assert_refused(service.restart(), ErrorKind::Io, words);
        assert_eq!(fs::read_to_string(service.path(FILE)).unwrap(), text);
    }
}

#[test]
fn damage_is_set_aside_and_reported() {
    let mut text = FORMAT_1.replacen('\n', "\n{\"format\":1,\n", 1).into_bytes();
    text.splice(0..0, *b"\xff\0 not text\n");
    let mut service = with_file(&text);
    service.restart().unwrap();
    assert_says(service.health().warnings.concat(), "2 lines, from line 1, could not be read");
    assert_eq!(fs::read(service.path("history.jsonl.damaged")).unwrap(), text);
    for _ in 0..2 {
        assert_eq!(service.setting("orders", "max_threads"), (json!(8), Layer::Override));
        service.restart().unwrap();
    }
    assert!(service.health().warnings.is_empty());
}

#[test]
fn a_large_file_is_compacted_and_the_one_before_is_kept() {
    let first: serde_json::Value = serde_json::from_str(FORMAT_1.lines().next().unwrap()).unwrap();
    let line = |revision| {
        let mut line = first.clone();
        line["name"] = json!("retired");
        line["revision"] = json!(revision);
        line["reason"] = json!("x".repeat(2000));
        format!("{line}\n")
    };
    let text = FORMAT_1.to_owned() + &String::from_iter((1..4000).map(line));
    let mut service = with_file(&text);
    service.restart().unwrap();
    service.apply(set("core_threads", 3)).unwrap();
    service.restart().unwrap();
    assert!(fs::metadata(service.path(FILE)).unwrap().len() < 1 << 20);
    assert!(fs::read_to_string(service.path("history.jsonl.1")).unwrap().starts_with(&text));
    assert_eq!(["core_threads", "max_threads"].map(|key| service.setting("orders", key).0), [3, 8]);
    service.register(&Pool::builder("retired").build().unwrap()).unwrap();
    assert_eq!(service.history("retired").unwrap().len(), 200);
}

#[cfg(unix)]
#[test]
fn every_file_that_is_written_is_private() {
    use std::os::unix::fs::PermissionsExt;

    let mut service = with_file(format!("damage\n{FORMAT_1}"));
    let cache = service.path("cache.toml");
    fs::write(&cache, "").unwrap();
    service.restart_with(|builder| builder.cache(cache)).unwrap();
    for file in [FILE, "history.jsonl.damaged", "cache.toml"] {
        assert_eq!(
            fs::metadata(service.path(file)).unwrap().permissions().mode() & 0o77,
            0,
            "{file}"
        );
    }
}

#[test]
fn a_file_that_is_emptied_under_a_running_registry_stays_readable() {
    let mut service = Service::new(&keeping(CONFIG));
    service.apply(set("max_threads", 8)).unwrap();
    fs::write(service.path(FILE), "").unwrap();
    service.apply(set("core_threads", 3)).unwrap();
    service.restart().unwrap();
    assert_eq!(service.setting("orders", "max_threads").0, 8);
}

#[cfg(unix)]
mod child {
    use std::process::Command;

    use millpond_ops::Registry;

    use super::*;

    /// Runs `test` again in a process of its own, which finds the config in `CONFIG_PATH`.
    fn run(test: &str, service: &Service, setup: &str) {
        let output = Command::new("sh")
            .args(["-c", &format!("{setup} exec \"$0\" --exact \"$1\"")])
            .arg(std::env::current_exe().unwrap())
            .arg(format!("changes::history_file::child::{test}"))
            .env(CONFIG_PATH, service.path("millpond.toml"))
            .output();
        assert_says(String::from_utf8_lossy(&output.unwrap().stdout), " 1 passed");
    }

    const CONFIG_PATH: &str = "MILLPOND_TEST_CONFIG";

    #[test]
    fn two_processes_cannot_share_a_file() {
        let Some(path) = std::env::var_os(CONFIG_PATH) else {
            return run("two_processes_cannot_share_a_file", &Service::new(&keeping(CONFIG)), "");
        };
        assert_refused(Registry::from_file(path), ErrorKind::Io, "in use");
    }

    #[test]
    fn a_failed_write_is_reported_and_made_up_for() {
        let Some(path) = std::env::var_os(CONFIG_PATH) else {
            // No file may grow past 4 kB, or 8 kB in some shells.
            let (service, limit) = (with_file(""), "trap '' XFSZ; ulimit -f 8;");
            return run("a_failed_write_is_reported_and_made_up_for", &service, limit);
        };
        let start = || Registry::builder().file(&path).clock(&Default::default()).build().unwrap();
        let registry = start();
        let fails = |n: &usize| {
            let receipt = registry.apply(set("queue_capacity", n)).unwrap();
            receipt.warnings.concat().contains("a restart would forget")
        };
        let last = (100..200).find(fails).expect("every write succeeded");
        assert_eq!(registry.status("orders").unwrap().settings["queue_capacity"], last);
        assert!(!registry.health().is_healthy());

        fs::write(std::path::Path::new(&path).with_file_name(FILE), "").unwrap();
        registry.tick();
        assert!(registry.health().is_healthy());
        drop(registry);
        assert_eq!(start().status("orders").unwrap().settings["queue_capacity"], last);
    }
}
