//! What happens where two features meet. `.ci/pairs.md` lists every pair, and the test for each.

mod adaptive;
mod deadline;
mod live_changes;
mod priorities;
#[cfg(feature = "rayon")]
mod stealing;
mod tenants;
mod timed_joins;

use std::time::Duration;

use millpond::{Builder, Limiter, ManualClock, Pool};

use crate::support::*;

/// The length of the timeouts, deadlines and delays in these tests.
const LIMIT: Duration = Duration::from_millis(400);

fn clocked(builder: Builder) -> (Pool, ManualClock) {
    let clock = ManualClock::default();
    (builder.clock(&clock).build().unwrap(), clock)
}

#[track_caller]
fn await_waiters(limiter: &Limiter, count: usize) {
    eventually(|| match limiter.snapshot().waiters {
        waiters if waiters == count => Ok(()),
        waiters => Err(waiters),
    });
}
