//! The built `millpond` command, against real services on loopback.

mod changes;
#[cfg(feature = "demo")]
mod demo;
mod diagnose;
mod files;
mod fleet;
mod guard;
mod inside;
mod jobs;
mod load;
#[path = "../../../millpond-store/tests/store/support/postgres.rs"]
mod postgres;
mod size;
mod status;
mod support;
mod top;
mod trouble;
