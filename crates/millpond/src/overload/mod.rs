//! What to do when there is more work than time. These are pure state machines, with no locks and
//! no clock, which pools and limiters share.

mod backlog;
mod gate;
mod shedding;
pub mod tuner;

pub(crate) use backlog::Backlog;
pub(crate) use gate::{Gate, Moment, Reading};
pub(crate) use shedding::{Lateness, RunTime, Wait};
