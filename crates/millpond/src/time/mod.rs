//! Time, as nanoseconds on one line that is either real or moved by hand.

mod alarms;
mod clock;
mod counter;
mod manual;
mod nanos;
pub(crate) mod timer;

pub(crate) use clock::{Alarm, Clock, Timekeeper};
pub use manual::ManualClock;
pub(crate) use nanos::{NEVER, Nanos, after, between, nanos, real_now, real_until, total};
