//! Task options and composition: timeouts, keys, schedules, combinators, scopes and context.

mod async_callers;
mod asynchronous;
mod batches;
mod bytes;
mod catching_up;
mod chains;
mod completions;
mod context;
mod deadlock;
mod delays;
mod expiring_heads;
mod holders;
mod hot_keys;
mod joining;
mod keys;
mod last_resort;
#[cfg(feature = "tower")]
mod layer;
mod limiter;
mod nested_completions;
mod quota;
mod rate;
mod repeat_spans;
mod repeats;
mod scope_endings;
mod scopes;
mod signalled_waits;
#[cfg(feature = "rayon")]
mod stealing;
mod steps;
mod timeouts;
mod tokens;

use std::time::Duration;

use millpond::{Builder, Handle, ManualClock, Pool, current};

use crate::support::*;

const SECOND: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_nanos(1);

/// Builds the pool on a clock of its own.
fn clocked(builder: Builder) -> (Pool, ManualClock) {
    let clock = ManualClock::default();
    (builder.clock(&clock).build().unwrap(), clock)
}

/// Moves time, and waits for whatever that made due.
#[track_caller]
fn pass_time(pool: &Pool, clock: &ManualClock, d: Duration) {
    clock.advance(d);
    assert!(pool.wait_idle(DEADLINE));
}

/// A task that arrives at `gate` without stopping there, and returns only once it is signalled.
fn until_signalled(gate: &Gate) -> impl FnOnce() + Send + use<> {
    let gate = gate.clone();
    move || {
        gate.meet(0);
        assert!(current::sleep(Duration::MAX).is_err());
    }
}

/// A handle that has already succeeded.
fn ready<T>(value: T) -> Handle<T> {
    Ok(value).into()
}
