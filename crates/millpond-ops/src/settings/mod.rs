//! The one path of a change: bounds, dry run, revision, apply, record, guard.
//!
//! A [`SettingsHistory`] decides and remembers. It applies nothing itself, so that no user code runs under its
//! lock: the registry takes a [`Plan`] from it, retunes the [`Subject`], and commits the plan.

#[cfg(feature = "fleet")]
mod fleet;
mod history;
mod journal;
mod layers;
mod plan;
mod request;
mod revision;
mod subject;

pub(crate) use history::SettingsHistory;
pub(crate) use journal::{Journal, Line, SavedHistory};
pub(crate) use layers::Layers;
pub use layers::{Layer, Origin};
pub(crate) use plan::Plan;
pub use request::Change;
#[cfg(feature = "fleet")]
pub(crate) use request::read_edits;
pub(crate) use revision::settings_of;
pub use revision::{Difference, Receipt, Revision, Trigger};
pub(crate) use subject::Subject;
