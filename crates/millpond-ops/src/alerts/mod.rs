//! Alerts: rules that are pure functions of a window, and the notifiers that carry them.

mod message;
mod notify;
pub(crate) mod rules;

pub use crate::config::Rule;
pub use message::{Alert, AlertState, Severity};
pub(crate) use notify::Notifiers;
pub use notify::{Notifier, NotifierHealth};
