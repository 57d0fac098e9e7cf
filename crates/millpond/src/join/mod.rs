//! Waiting for an outcome on a thread: plainly, or from inside a task, where it could deadlock.

mod blocking;
mod deadlock;
mod help;
pub(crate) mod wait;

pub(crate) use blocking::until_settled;
pub(crate) use help::{OnSignal, Progress, check_own_end, help};
