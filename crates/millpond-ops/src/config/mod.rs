//! The config document: its vocabulary, how it is read and checked, and where it comes from.
//!
//! ```text
//! source → text → syntax (one tree, with lines) → read (sections) → check → Config
//! ```

mod alerts;
mod check;
mod document;
mod duration;
mod fleet;
mod limits;
mod notify;
mod number;
mod problem;
mod rate;
mod read;
mod setting;
mod source;
mod suggest;
mod syntax;
mod value;
mod values;

pub use alerts::Rule;
pub(crate) use alerts::{Policy, Threshold, Tunings};
pub(crate) use check::{lint, out_of_bounds, problem};
pub use document::Config;
pub(crate) use document::{AdminConfig, IncidentsConfig, Section};
pub use duration::parse_duration;
pub(crate) use duration::show_duration;
pub(crate) use fleet::{FleetConfig, Given, MAX_BUDGET};
pub(crate) use notify::{NotifyConfig, Receiver, SecretUrl, Service};
pub(crate) use problem::{is_hidden, printable};
pub(crate) use setting::Key;
pub use setting::Resource;
#[cfg(feature = "http")]
pub use source::UrlSource;
pub use source::{FileSource, Source};
pub(crate) use suggest::closest;
pub use syntax::Format;
pub(crate) use value::{Bound, Value};
pub(crate) use values::{Values, complete, of_limiter, of_pool, set_limiter, set_pool};
