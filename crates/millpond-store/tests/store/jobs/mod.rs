//! The conformance suite: every test here runs on every store.

mod adaptive;
#[cfg(feature = "tokio")]
mod async_handlers;
mod backlog;
mod crash;
mod enqueue;
mod exit;
mod format;
#[cfg(feature = "postgres")]
mod last_release;
mod leases;
mod logs;
mod operate;
mod payloads;
mod run;
mod schedules;
mod shutdown;
mod spill;
mod timeouts;
