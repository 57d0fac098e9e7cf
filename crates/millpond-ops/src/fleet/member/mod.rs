//! One instance's life in a fleet.
//!
//! It has two threads, so that a change that is held up by user code or a disk costs it no lease.
//! The [`Heartbeat`] makes every call to the store, and the [`Follower`] applies what it brings.

mod follower;
mod heartbeat;
mod host;
mod join;
mod presence;

#[cfg(test)]
pub(super) use follower::Follower;
#[cfg(test)]
pub(super) use heartbeat::Heartbeat;
#[cfg(test)]
pub(super) use join::enrol;
pub use join::join;
pub use presence::Presence;
