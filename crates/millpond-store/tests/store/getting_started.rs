//! docs/getting-started.md quotes its example truly, and the example does what the page says.

#[path = "../../examples/getting_started.rs"]
mod example;

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{self, Command, ExitStatus};

use millpond_store::{JobFilter, JobState, JobStatus, Jobs};

use crate::support::child::{self, Child};
use crate::support::{PATIENCE, eventually, reaches};

const PAGE: &str = include_str!("../../../../docs/getting-started.md");
const SOURCE: &str = include_str!("../../examples/getting_started.rs");
const CONFIG: &str = include_str!("../../examples/getting_started.toml");
const TOKEN: &str = "example-token-for-loopback";

#[test]
fn each_block_of_the_page_stands_in_the_example() {
    let unindented = |text: &str| -> String {
        text.lines().map(|line| format!("\n{}", line.trim())).collect::<String>() + "\n"
    };
    let mut not_quoted: Vec<&str> = Vec::new();
    for block in PAGE.split("```").skip(1).step_by(2) {
        let (language, code) = block.split_once('\n').unwrap();
        let original: &str = match language.split(',').next().unwrap() {
            "rust" => SOURCE,
            "toml" => CONFIG,
            "sh" => continue,
            other => panic!("a block in {other:?} would go unchecked"),
        };
        if !unindented(original).contains(&unindented(code)) {
            not_quoted.push(code.lines().next().unwrap());
        }
    }
    assert_eq!(not_quoted, ["[dependencies]", "// Before"]);
}

#[test]
fn the_example_serves_sheds_runs_a_job_and_stops_on_sigterm() {
    if child::argument().is_some() {
        child::say(&process::id().to_string());
        return example::main().unwrap();
    }
    let folder: tempfile::TempDir = tempfile::tempdir().unwrap();
    let log = folder.path().join("log");
    // A loaded machine could miss the page's deadline.
    let config: String = CONFIG.replace(":7878", ":0").replace("500ms", "1h");
    fs::write(folder.path().join("millpond.toml"), config).unwrap();
    let test: &str = "getting_started::the_example_serves_sheds_runs_a_job_and_stops_on_sigterm";
    let mut child: Child = Child::start_with(test, "", |command| {
        command.current_dir(folder.path()).stderr(File::create(&log).unwrap());
        command.env("MILLPOND_TOKEN", TOKEN).env("PORT", "0");
        command.env_remove("CONFIG").env_remove("MILLPOND_JOBS");
    });
    let pid: String = child.hear().unwrap();
    let admin: String = logged_address(&mut child, &log, "The admin API");
    let service: String = logged_address(&mut child, &log, "The service");

    let quote: String = ask(&service, "GET /quote/7", "", 200);
    assert!(quote.ends_with("item 7 costs 12.50\n"), "{quote}");
    eventually(|| {
        let metrics: String = ask(&admin, "GET /metrics", "", 200);
        metrics.contains("millpond_pool_goodput_total{pool=\"quotes\"} 1.0\n").then_some(())
    });

    // A paused pool starts nothing, so the next quote is sure to miss its deadline.
    ask(&admin, "POST /api/pools/quotes/changes", r#"{"set": {"deadline": "10ms"}}"#, 200);
    ask(&admin, "POST /api/pools/quotes/pause", "", 200);
    ask(&service, "GET /quote/7", "", 503);
    ask(&admin, "POST /api/pools/quotes/resume", "", 200);

    ask(&service, "POST /receipt/7", "", 202);
    let jobs: Jobs = Jobs::open(folder.path().join("jobs.db")).unwrap();
    let stored: Vec<JobStatus> = jobs.list(&JobFilter::default()).unwrap();
    assert_eq!(stored.len(), 1);
    reaches(&jobs, stored[0].id, JobState::Succeeded);

    assert!(Command::new("sh").args(["-c", "kill -TERM $0", &pid]).status().unwrap().success());
    let exit: ExitStatus = eventually(|| child.exit_status());
    let logged: String = fs::read_to_string(&log).unwrap();
    assert!(exit.success() && !logged.contains("Work was left"), "{exit}: {logged}");
}

/// Waits for the example to log where `server` listens.
fn logged_address(child: &mut Child, log: &Path, server: &str) -> String {
    eventually(|| {
        let has_died: bool = child.has_died();
        let logged: String = fs::read_to_string(log).unwrap();
        assert!(!has_died, "the example ended: {logged}");
        let (_, rest) = logged.split_once(&format!("{server} is at http://"))?;
        Some(rest.split_once('\n')?.0.to_owned())
    })
}

/// Sends `request`, which is a method and a path. Checks the status, and gives the whole answer.
#[track_caller]
fn ask(address: &str, request: &str, body: &str, status: u16) -> String {
    let mut stream: TcpStream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    let message: String = format!(
        "{request} HTTP/1.1\r\nHost: {address}\r\nAuthorization: Bearer {TOKEN}\r\n\
         Connection: close\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    );
    stream.write_all(message.as_bytes()).unwrap();
    let mut answer: String = String::new();
    stream.read_to_string(&mut answer).unwrap();
    assert!(answer.starts_with(&format!("HTTP/1.1 {status} ")), "{request}: {answer}");
    answer
}
