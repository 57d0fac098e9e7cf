//! Millpond's guarantees, tested through the public API alone.
//!
//! `Contract N` and `Trap TN` cite `docs/jdk-contract.md`. Tests hold tasks at gates, move time
//! with a `ManualClock` and poll for states; none depends on how fast the machine is.
#![cfg(not(loom))]

mod support;

mod admission;
mod bursts;
mod cancellation;
mod close;
mod combinations;
mod destructors;
mod extremes;
mod footprint;
mod handles;
mod histogram;
mod java_sample;
mod logging;
mod model;
mod observers;
mod overflow;
mod pause;
mod queues;
mod reconfigure;
mod reentry;
mod scenarios;
mod settings;
mod shutdown;
mod slots;
mod snapshot;
mod soak;
mod tasks;
mod traits;
mod waiting;
mod when_full;
mod workers;
