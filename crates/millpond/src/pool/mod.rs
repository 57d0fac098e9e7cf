//! The pool. `docs/architecture.md` follows one task through it.
//!
//! No file depends on one in a later group, and no two files depend on each other.

// Parts of the state, each of which owns its fields and takes no lock.
mod admission;
mod alarms;
mod backend;
mod credit;
mod effects;
mod estimates;
mod parking;
mod reserved;
mod runners;
mod settings;
mod threads;
mod timed_sleepers;
mod transition;
mod waiters;
mod watchers;

// The whole state, and its locks.
mod state;

// Changes that are made while both locks are held.
mod deadlines;
mod launch;
mod reconcile;
mod refusal;
mod room;
mod shed;
mod tuning;

// Releasing the locks.
mod release;

// Operations, which take the locks and release them.
mod admit;
mod close;
mod control;
mod execute;
mod exit;
mod joins;
mod owner;
mod route;
mod schedule;
mod shutdown;
mod snapshot;
mod thread_body;
mod worker;

// The public types.
mod builder;
mod front;
mod slot;
mod submitter;

pub use builder::Builder;
pub use close::ShutdownReport;
pub use exit::{ExitWork, wait_at_exit};
pub use front::Pool;
pub(crate) use schedule::Booking;
pub use settings::{Growth, Settings, Shape, UNBOUNDED, WhenFull};
pub use slot::Slot;
pub use submitter::Submitter;
