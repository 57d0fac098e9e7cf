//! More work than time: shedding, deadlines, tenants, the tuner, and the figures that tell of it.
//!
//! Most tasks here move the manual clock themselves, on a pool of one thread, so that a whole
//! overload plays out in one order.

mod adaptive_limiters;
mod adaptive_pools;
mod figures;
mod limiters;
mod shedding;
mod tenants;

use std::time::Duration;

use millpond::{Builder, ManualClock, Pool};

use crate::support::*;

fn ms(n: u64) -> Duration {
    Duration::from_millis(n)
}

fn clocked(builder: Builder) -> (Pool, ManualClock) {
    let clock = ManualClock::default();
    (builder.clock(&clock).build().unwrap(), clock)
}

/// A task that takes this many milliseconds.
fn taking(clock: &ManualClock, millis: u64) -> impl FnOnce() + Send + use<> {
    let clock = clock.clone();
    move || clock.advance(ms(millis))
}

/// Shows the pool how long tasks of the kind "work" take.
fn teach(pool: &Pool, clock: &ManualClock, millis: u64) {
    value(pool.task("work").submit(taking(clock, millis)).unwrap());
}

/// How long a call takes beside that many others, on a backend that serves `slots` at once and
/// thrashes a little beyond them.
fn call_time(slots: usize, callers: usize) -> Duration {
    let crowding = (callers as f64 / slots as f64).max(1.0);
    ms(25).mul_f64(crowding * (0.85 + 0.15 * crowding))
}
