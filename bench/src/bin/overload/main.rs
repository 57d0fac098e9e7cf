//! Goodput under overload, on real threads, beside the usual ways to bound blocking work in Tokio.
//! `README.md` has the method.

mod callers;
mod servers;
mod traffic;

use std::sync::Arc;
use std::thread;

use clap::Parser;

use crate::callers::Tally;
use crate::servers::Server;
use crate::traffic::{CASES, Case, Kind, PATIENCE, Request};

/// Overloads each server in the same way, and counts the replies that come in time.
#[derive(Parser)]
struct Options {
    /// Runs only the cases whose name has one of these in it.
    cases: Vec<String>,
    /// How long each case is measured, after its warm-up.
    #[arg(long, default_value_t = 10.0)]
    seconds: f64,
    /// Another seed gives other arrivals and task lengths.
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

fn main() {
    let options: Options = Options::parse();
    let names: Vec<&str> = Server::ALL.iter().map(|server| server.name()).collect();
    println!("| Case | {} |\n|---|{}", names.join(" | "), "---|".repeat(names.len()));
    let is_wanted = |case: &&Case| {
        options.cases.is_empty() || options.cases.iter().any(|part| case.name.contains(part))
    };
    for case in CASES.iter().filter(is_wanted) {
        let requests: Arc<[Request]> = case.requests(options.seconds, options.seed).into();
        // Tasks only sleep, so the servers can share the machine, and so meet the same noise.
        let tallies: Vec<Tally> = thread::scope(|scope| {
            let runs = Server::ALL.map(|server| {
                let requests = &requests;
                scope.spawn(move || callers::call(server, case, requests, options.seconds))
            });
            runs.into_iter().map(|run| run.join().expect("a run panicked")).collect()
        });
        let cells: Vec<String> = tallies.iter().map(|tally| cell(case, tally)).collect();
        println!("| {} | {} |", case.name, cells.join(" | "));
    }
    println!("\nCallers wait {PATIENCE:?}. A cell is goodput, and the p99 of the replies in time.");
    println!(
        "For tenants it is the quiet ones' replies in time, and the noisy one's share of the rest."
    );
}

fn cell(case: &Case, tally: &Tally) -> String {
    let percent = |share: f64| format!("{:.1}%", 100.0 * share);
    match (case.kind, tally.p99()) {
        (Kind::NoisyTenant, _) => {
            format!("{}, {}", percent(tally.quiet_in_time()), percent(tally.noisy_share()))
        }
        (_, Some(p99)) => format!("{}, {} ms", percent(tally.goodput()), p99.as_millis()),
        (_, None) => percent(0.0),
    }
}
