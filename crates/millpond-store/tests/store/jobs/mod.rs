//! The conformance suite: every test here runs on every store.

mod backlog;
mod crash;
mod enqueue;
mod exit;
mod format;
mod leases;
mod payloads;
mod run;
mod shutdown;
mod spill;
mod timeouts;
