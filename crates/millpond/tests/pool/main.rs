//! Millpond's guarantees, tested through the public API alone.
//!
//! `Contract N` and `Trap TN` cite `docs/jdk-contract.md`. Tests hold tasks at gates, move time
//! with a `ManualClock` and poll for states; none depends on how fast the machine is.
#![cfg(not(loom))]

mod support;

mod admission;
mod bursts;
mod busy_workers;
mod cancellation;
mod close;
mod combinations;
mod destructors;
mod errors;
#[cfg(all(target_os = "linux", not(millpond_portable)))]
mod exit;
mod extremes;
mod failed_starts;
mod footprint;
#[cfg(all(target_os = "linux", not(millpond_portable)))]
mod fork;
mod handles;
mod histogram;
mod interruption;
mod java_sample;
mod logging;
mod lost_work;
mod mass_timers;
mod model;
mod observers;
mod overflow;
mod overload;
mod pairs;
mod pause;
#[cfg(all(target_os = "linux", not(millpond_portable)))]
mod placement;
mod queues;
mod reconfigure;
mod reentry;
mod scenarios;
mod settings;
mod shutdown;
mod slots;
mod snapshot;
mod soak;
mod stuck_cleanup;
mod tasks;
#[cfg(all(target_os = "linux", not(millpond_portable)))]
mod thread_limit;
mod traits;
mod waiting;
mod when_full;
mod workers;
