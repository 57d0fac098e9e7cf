//! What `millpond-store` needs of a registry to make it one of a fleet. It is not for services, and
//! changes with any release.
//!
//! The fleet's settings are a [`Layer`](crate::Layer) between the config and live overrides. This
//! side knows settings, bounds, records and guards, and nothing of the database.

#![allow(clippy::exhaustive_enums, clippy::exhaustive_structs, reason = "it is no public API")]

mod digest;
mod member;
mod seat;
mod settings;

pub use digest::Digest;
pub use member::Member;
pub use seat::{PoolReport, Seat, Trial};
pub use settings::{Proposal, Settings, check, edit};

pub use crate::names::suggest;

/// The largest budget.
pub const MAX_BUDGET: u32 = crate::config::MAX_BUDGET;

/// Moments as RFC 3339 text, for `#[serde(with)]`.
pub mod time {
    use std::time::SystemTime;

    /// Writes one.
    pub fn serialize<S: serde::Serializer>(time: &SystemTime, to: S) -> Result<S::Ok, S::Error> {
        crate::time::serialize(time, to)
    }

    /// Reads one.
    pub fn deserialize<'de, D: serde::Deserializer<'de>>(from: D) -> Result<SystemTime, D::Error> {
        crate::time::deserialize(from)
    }
}
