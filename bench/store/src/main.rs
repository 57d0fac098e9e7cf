//! Millpond's durable jobs side by side with other job queues, and the cost of a fleet.
//! `README.md` describes the method.

mod database;
mod queues;
mod tally;
mod workloads;

use std::env;
use std::process::ExitCode;

use workloads::{fleet_deploy, fleet_load};

type Result<T = ()> = std::result::Result<T, millpond::BoxError>;

fn main() -> ExitCode {
    if let Some(config) = env::var_os(fleet_deploy::CONFIG) {
        fleet_deploy::be_an_instance(config.as_ref()).expect("the instance runs");
        return ExitCode::SUCCESS;
    }
    if let Ok(arguments) = env::var(fleet_load::HOST) {
        fleet_load::be_a_host(&arguments).expect("the instances run");
        return ExitCode::SUCCESS;
    }
    millpond_bench_harness::main(workloads::all())
}
