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

use millpond::{Builder, ErrorKind, Handle, Limiter, ManualClock, Pool, WhenFull};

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

/// `older` took the only place in a queue, and `newer` came after it under `policy`.
#[track_caller]
fn assert_fates(policy: WhenFull, older: Handle<()>, newer: Handle<()>) {
    let expected = match policy {
        WhenFull::Discard => [None, Some(ErrorKind::Discarded)],
        WhenFull::DiscardOldest => [Some(ErrorKind::Discarded), None],
        WhenFull::Wait(_) => [None, None],
        _ => [None, Some(ErrorKind::Full)],
    };
    let errors = [older, newer].map(|task| outcome(task).err().map(|error| error.kind()));
    assert_eq!(errors, expected, "{policy:?}");
}
