//! What `millpond-store` needs of a registry to make it one of a fleet. It is not for services, and
//! changes with any release.
//!
//! The fleet's settings are a [`Layer`](crate::Layer) between the config and live overrides. This
//! side knows settings, bounds, records and guards, and nothing of the database.

#![allow(
    missing_docs,
    clippy::exhaustive_enums,
    clippy::exhaustive_structs,
    reason = "it is no public API"
)]

mod digest;
mod divide;
mod judge;
mod member;
mod revision;
mod roster;
mod seat;
mod settings;

pub use digest::Digest;
pub use divide::divide;
pub use judge::judge;
pub use member::Member;
pub use revision::{FleetAction, FleetRevision, Rollout, difference, differences};
pub use roster::{Entry, Outcome, Report};
pub use seat::{PoolReport, Seat, Trial};
pub use settings::{Proposal, Settings, check, edit};

pub use crate::names::suggest;

/// The largest budget.
pub const MAX_BUDGET: u32 = crate::config::MAX_BUDGET;
