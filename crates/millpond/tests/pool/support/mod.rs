//! What the tests share: gates, drop counters, recorders, deadlines and the ledger equation.

mod drops;
mod gate;
mod heap;
mod hold;
mod ledger;
mod log;
mod process;
mod record;
mod spawner;
mod wait;
mod waker;

use std::panic::resume_unwind;
use std::thread;

use millpond::{Builder, Pool, WhenFull};

pub(crate) use drops::{Bomb, Drops, OnDrop, Token, leak};
pub(crate) use gate::{Gate, occupy};
pub(crate) use heap::live_bytes;
pub(crate) use hold::Hold;
pub(crate) use ledger::{assert_ledger, drain, outcomes};
pub(crate) use log::Log;
pub(crate) use process::isolated;
pub(crate) use record::{Event, Recorder, Trail};
pub(crate) use spawner::Spawner;
pub(crate) use wait::{
    DEADLINE, GLANCE, HOUR, background, eventually, failure, outcome, reaches, refusal, value,
};
pub(crate) use waker::Wakes;

/// Every policy for a full pool.
pub(crate) const POLICIES: [WhenFull; 5] = [
    WhenFull::Reject,
    WhenFull::Discard,
    WhenFull::DiscardOldest,
    WhenFull::CallerRuns,
    WhenFull::Wait(HOUR),
];

/// A pool named `test` of the given shape, whose idle threads outlast any test.
pub(crate) fn sized(core: usize, max: usize, queue: usize) -> Builder {
    Pool::builder("test").core_threads(core).max_threads(max).queue_capacity(queue).keep_alive(HOUR)
}

/// Panics with the payload `"boom"`, without the panic hook's output.
pub(crate) fn boom<T>() -> T {
    resume_unwind(Box::new("boom"))
}

/// The name of the calling thread, or an empty string.
pub(crate) fn thread_name() -> String {
    thread::current().name().unwrap_or_default().to_owned()
}

/// Fails unless `message` contains every one of `parts`.
#[track_caller]
pub(crate) fn assert_mentions(message: impl ToString, parts: &[&str]) {
    let message = message.to_string();
    for part in parts {
        assert!(message.contains(part), "{part:?} is missing from {message:?}");
    }
}
