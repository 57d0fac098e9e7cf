//! The crate from outside, on real files, servers and processes.

#[cfg(feature = "fleet")]
mod fleet;
#[cfg(all(unix, feature = "ops"))]
mod getting_started;
mod jobs;
mod pairs;
#[cfg(feature = "postgres")]
mod postgres;
mod sqlite;
mod support;
