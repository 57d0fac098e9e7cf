//! Millpond's durable jobs side by side with other job queues, and the cost of a fleet.
//! `README.md` describes the method.

mod database;
mod queues;
mod tally;
mod workloads;

use std::env;
use std::process::ExitCode;

use workloads::deploy;

type Result<T = ()> = std::result::Result<T, millpond::BoxError>;

fn main() -> ExitCode {
    if let Some(config) = env::var_os(deploy::CONFIG) {
        deploy::be_an_instance(config.as_ref()).expect("the instance runs");
        return ExitCode::SUCCESS;
    }
    millpond_bench_harness::main(workloads::all())
}
