//! All of a fleet's logic: budgets, settings and rollouts. It reaches its database only through
//! [`FleetStore`], so it is tested without one.
//!
//! `millpond-store` implements that trait for PostgreSQL, and exports the names that services use.
//! The rest is not for services, and changes with any release.

#![allow(clippy::exhaustive_structs, reason = "a store fills in these records")]

mod budget;
mod change;
mod digest;
mod identity;
mod judge;
mod member;
mod revision;
mod roster;
mod status;
mod store;
#[cfg(test)]
mod tests;

pub use budget::{BudgetSummary, Division, Grant, Ledger, ShareRow};
pub use change::{Canaries, FleetChange, apply, forget};
pub use identity::Identity;
pub use member::{Presence, join};
pub use revision::{FleetAction, FleetRevision, Rollout};
pub use roster::{Outcome, REMEMBERED, Report, RosterEntry};
pub use status::{Budget, FleetPool, FleetStatus, Instance, Share, status};
pub use store::{FleetStore, Neighbour, Renewal, Renewed, ShareAnswer, ShareRequest};

pub use crate::names::suggest;
