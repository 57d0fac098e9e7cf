//! What std can tell of the process anywhere.

use std::thread;

use super::{Limit, Usage};

pub(super) fn usage() -> Option<Usage> {
    None
}

pub(super) fn resident_bytes() -> Option<u64> {
    None
}

pub(super) fn cpus() -> Option<f64> {
    thread::available_parallelism().ok().map(|cpus| cpus.get() as f64)
}

pub(super) fn limits() -> Vec<Limit> {
    Vec::new()
}

pub(super) fn throttled_periods(_: &Limit) -> Option<u64> {
    None
}
