//! `millpond demo`. What it diagnoses depends on the machine, and is not asserted.

use std::fs;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;

use serde_json::Value as Json;

use crate::support::{DEADLINE, Run, eventually, millpond, offline};

const DEMO: [&str; 3] = ["demo", "--listen", "127.0.0.1:0"];

fn demo(args: &[&str]) -> Command {
    millpond("no address", &[&DEMO, args].concat())
}

/// A demo whose output is a pipe, as far as its welcome.
struct Running {
    child: Child,
    lines: Receiver<String>,
    url: String,
    token: String,
    config: PathBuf,
    _temporary: tempfile::TempDir,
}

impl Running {
    fn start() -> Self {
        // A demo that is killed cannot remove its folder.
        let temporary = tempfile::tempdir().unwrap();
        let mut command = demo(&["--scenario", "steady", "--duration", "5m"]);
        let mut child = command.env("TMPDIR", temporary.path()).spawn().unwrap();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            stdout.lines().map_while(Result::ok).try_for_each(|l| sender.send(l))
        });
        let (url, token, config) = Default::default();
        let mut demo = Self { child, lines, url, token, config, _temporary: temporary };

        let console = demo.after("Console:");
        let (url, token) = console.split_once("/#token=").unwrap();
        assert_eq!(demo.after("export"), format!("MILLPOND_URL={url} MILLPOND_TOKEN={token}"));
        (demo.url, demo.token, demo.config) =
            (url.into(), token.into(), demo.after("Config:").into());
        demo
    }

    /// The rest of the next line that has `part`.
    #[track_caller]
    fn after(&self, part: &str) -> String {
        loop {
            let Ok(line) = self.lines.recv_timeout(DEADLINE) else { panic!("no {part:?}") };
            if let Some((_, rest)) = line.split_once(part) {
                return rest.trim().to_owned();
            }
        }
    }

    fn ask(&self, args: &[&str]) -> Run {
        Run::of(millpond(&self.url, args).env("MILLPOND_TOKEN", &self.token))
    }

    fn edit(&self, old: &str, new: &str) {
        let text = fs::read_to_string(&self.config).unwrap();
        assert!(text.contains(old), "{text}");
        let draft = self.config.with_extension("new");
        fs::write(&draft, text.replace(old, new)).unwrap();
        fs::rename(draft, &self.config).unwrap();
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
fn it_serves_to_its_own_fresh_token_alone() {
    let (demo, other) = (Running::start(), Running::start());
    demo.ask(&["status"]).says(&["orders", "logins", "exports", "housekeeping", "orders-db"]);
    demo.ask(&["set", "orders", "threads=12"]).says(&["revision 2"]);
    assert!(demo.after("orders: revision 2 (set):").contains("max_threads 8 → 12"));

    let stranger = Run::of(millpond(&demo.url, &["status"]).env("MILLPOND_TOKEN", &other.token));
    stranger.fails(4, &["token"]);
}

#[test]
fn its_receipts_are_durable_jobs() {
    let demo = Running::start();
    let store = demo.config.with_file_name("jobs.db");
    let stats =
        || offline(&["jobs", "stats", "--json", "--store", store.to_str().unwrap()]).json(0);
    eventually(|| stats()[0]["succeeded"].as_u64() > Some(0));
    assert_eq!(stats()[0]["kind"], "send-receipt");
    demo.ask(&["status"]).says(&["JOB QUEUE", "receipts"]);
}

#[test]
fn an_edit_of_its_config_applies_and_a_broken_one_is_refused() {
    let demo = Running::start();
    let capacity =
        || demo.ask(&["status", "orders", "--json"]).json(0)["settings"]["queue_capacity"].clone();

    demo.edit("queue_capacity = 400", "queue_capacity = 123");
    assert_eq!(demo.after("orders: revision 2 (config):"), "queue_capacity 400 → 123");
    assert_eq!(capacity(), 123);

    demo.edit("queue_capacity = 123", "queue_capcity = 5");
    demo.after("config: refused");
    assert!(demo.after("queue_capcity").contains("queue_capacity"));
    assert_eq!(capacity(), 123);
}

#[cfg(unix)]
#[test]
fn a_signal_ends_it_with_a_report_and_removes_its_folder() {
    for signal in ["TERM", "INT"] {
        let mut demo = Running::start();
        let kill = format!("kill -s {signal} {}", demo.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());

        demo.after("The demo ran for");
        demo.after("SUBMITTED");
        let end =
            std::iter::repeat_with(|| demo.lines.recv_timeout(DEADLINE)).find_map(Result::err);
        assert_eq!(end, Some(RecvTimeoutError::Disconnected));
        assert_eq!(demo.child.wait().unwrap().code(), Some(0));
        assert!(!demo.config.parent().unwrap().exists());
    }
}

#[test]
fn its_duration_ends_it_with_a_report() {
    Run::of(&mut demo(&["--duration", "1s"])).says(&[
        "== shutdown",
        "The demo ran for",
        "POOL SUBMITTED",
    ]);
}

#[test]
fn json_is_the_report_alone_and_its_ledger_balances() {
    let run = Run::of(&mut demo(&["--duration", "1s", "--json"]));
    assert_eq!(run.code, Some(0), "{run:#?}");
    assert!(run.stderr.contains("/#token="), "{run:#?}");

    let report: Json = serde_json::from_str(&run.stdout).unwrap();
    let pools = report["pools"].as_array().unwrap();
    let names: Vec<_> = pools.iter().map(|pool| &pool["name"]).collect();
    assert_eq!(
        names,
        ["exports", "housekeeping", "logins", "orders", "receipts", "search", "search-fixed"]
    );
    for pool in pools {
        let counts = pool["ledger"].as_object().unwrap();
        let others =
            ["submitted", "started", "returned", "ran_in_caller", "shed", "unwanted", "awaited"];
        let outcomes = counts.iter().filter(|(key, _)| !others.contains(&key.as_str()));
        let settled: u64 = outcomes.map(|(_, n)| n.as_u64().unwrap()).sum();
        let running = pool["still_running"].as_array().unwrap().len() as u64;
        assert_eq!(counts["submitted"], settled + running, "{pool}");
    }
}

#[test]
fn an_unknown_scenario_is_refused_with_the_list() {
    let list = "steady, surge, impatient-callers, noisy-tenant, slow-query, exhausted-database, \
                cpu-saturation, stuck-task, bad-change, self-tuning";
    Run::of(&mut demo(&["--scenario", "flood"])).fails(2, &["'flood'", list]);
}

#[test]
fn a_taken_port_is_an_error_that_suggests_another() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    offline(&["demo", "--listen", &address, "--duration", "1s"]).fails(1, &[&address, "--listen"]);
}
