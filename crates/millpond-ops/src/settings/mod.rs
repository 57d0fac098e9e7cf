//! The settings of one pool or limiter: their layers, the checks on a change, and their revisions.
//!
//! A [`SettingsHistory`] decides and remembers. It applies nothing itself, so that no user code runs
//! under its lock: an editor takes a [`Plan`] from it, retunes the [`Subject`], and commits the plan.

#[cfg(feature = "fleet")]
mod fleet;
mod history;
mod layers;
mod plan;
mod request;
mod revision;
mod rollback;
mod saved;
mod subject;
mod trial;

pub(crate) use history::SettingsHistory;
pub(crate) use layers::Layers;
pub use layers::{Layer, Origin};
pub(crate) use plan::Plan;
pub use request::Change;
#[cfg(feature = "fleet")]
pub(crate) use request::{read_edits, read_values};
pub(crate) use revision::settings_of;
pub use revision::{Difference, Receipt, Revision, Trigger, show_setting};
pub(crate) use saved::{FORMAT, Line, SavedHistories, SavedHistory};
pub(crate) use subject::Subject;
