//! One incident from end to end: an axum service on PostgreSQL is overloaded by HTTP clients that
//! time out, and an operator runs the command that `millpond diagnose` prints. `README.md` has the
//! method.

mod clients;
#[path = "../../../../crates/millpond-store/tests/store/support/postgres.rs"]
mod postgres_server;
mod service;

use std::process::Command;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use millpond::BoxError;
use millpond_ops::Severity;

use crate::clients::{Clients, Leaving};
use crate::postgres_server::Postgres;
use crate::service::{POOL, Service};

const BASELINE: Duration = Duration::from_secs(15);
const USUAL_LOAD: f64 = 0.6;
const OVERLOAD: f64 = 2.0;
/// How long the operator waits for an alert, and then for a command.
const PATIENCE: Duration = Duration::from_secs(30);
/// How long the operator takes to reach a terminal.
const REACTION: Duration = Duration::from_secs(5);

fn main() -> Result<(), BoxError> {
    let database: Postgres = Postgres::start();
    let rows: [Result<String, BoxError>; 2] = thread::scope(|scope| {
        let url: String = database.url();
        let runs = [Leaving::Closes, Leaving::StaysConnected]
            .map(|leaving| (leaving, url.clone()))
            .map(|(leaving, url)| scope.spawn(move || incident(&url, leaving)));
        runs.map(|run| run.join().expect("an incident panicked"))
    });
    println!("| Clients | Critical alert | Goodput then | Command | Goodput after | Guard |");
    println!("|---|---|---|---|---|---|");
    for row in rows {
        println!("{}", row?);
    }
    Ok(())
}

fn incident(database: &str, leaving: Leaving) -> Result<String, BoxError> {
    let service: Service = Service::start(database)?;
    let clients: Clients = Clients::start(service.address, leaving, USUAL_LOAD * service.capacity)?;
    sleep(BASELINE);
    if let Some(alert) = service.registry.alerts().first() {
        return Err(format!("an alert fired at the usual load: {}", alert.summary).into());
    }

    clients.set_rate(OVERLOAD * service.capacity);
    let onset: Instant = Instant::now();
    let alert = wait_for("a critical alert", || {
        service.registry.alerts().into_iter().find(|alert| alert.severity == Severity::Critical)
    })?;
    let alerted: f64 = onset.elapsed().as_secs_f64();
    let before: f64 = clients.goodput_during(|| sleep(REACTION)).0 / service.capacity;

    let command: String = wait_for("a command", || {
        let page: String = shell(&service, &format!("millpond diagnose {POOL}")).ok()?;
        let command = page.lines().find_map(|line| line.strip_prefix("Run:"))?.trim().to_owned();
        eprintln!("{}\n{page}", shell(&service, "millpond status").ok()?);
        Some(command)
    })?;
    let (goodput, said) = clients.goodput_during(|| shell(&service, &format!("{command} --wait")));
    eprintln!("{}", said?);
    let guard = service.registry.history(POOL)?.into_iter().find_map(|record| record.guard);
    Ok(format!(
        "| {leaving:?} | `{}` after {alerted:.1} s | {:.1}% | `{command}` | {:.1}% of {:.1}/s | {} |",
        alert.rule,
        100.0 * before,
        100.0 * goodput / service.capacity,
        service.capacity,
        guard.ok_or("the command set no guard")?.verdict,
    ))
}

fn wait_for<T>(what: &str, look: impl Fn() -> Option<T>) -> Result<T, BoxError> {
    let start: Instant = Instant::now();
    while start.elapsed() < PATIENCE {
        if let Some(found) = look() {
            return Ok(found);
        }
        sleep(Duration::from_millis(200));
    }
    Err(format!("there was no sign of {what} in {PATIENCE:?}").into())
}

/// Runs a line as an operator's shell would, and gives what it printed.
fn shell(service: &Service, line: &str) -> Result<String, BoxError> {
    let output = Command::new("sh").args(["-c", line]).envs(service.variables()).output()?;
    if !output.status.success() {
        let said = [output.stdout, output.stderr].concat();
        return Err(format!("`{line}` failed: {}", String::from_utf8_lossy(&said)).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}
