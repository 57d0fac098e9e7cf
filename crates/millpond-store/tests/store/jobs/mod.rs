//! The conformance suite: every test here runs on every store.

mod backlog;
mod crash;
mod enqueue;
mod format;
mod leases;
mod run;
mod shutdown;
mod spill;
