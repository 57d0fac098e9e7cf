//! The tuner's benchmarks. `../README.md` has their methods.

mod callers;
mod computing;
mod contest;
mod database;
mod peers;
#[allow(dead_code, reason = "the store's tests use the rest")]
#[path = "../../../crates/millpond-store/tests/store/support/postgres.rs"]
mod postgres_server;
mod scenario;
mod score;
mod simulation;
mod threads;

use millpond::BoxError;

fn main() -> Result<(), BoxError> {
    match std::env::args().nth(1).as_deref() {
        None => contest::run(),
        Some("threads") => threads::run()?,
        Some("computing") => computing::run()?,
        Some("postgres") => database::run()?,
        Some(_) => return Err("give threads, computing, postgres or nothing".into()),
    }
    Ok(())
}
