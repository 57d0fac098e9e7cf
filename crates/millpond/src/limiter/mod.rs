//! Limits on a resource, for threads and async tasks alike.

mod allowance;
mod builder;
mod callers;
mod front;
mod holders;
#[cfg(feature = "tower")]
mod layer;
mod ledger;
mod line;
mod pace;
mod quota;
mod settings;
mod snapshot;
mod state;

pub use builder::LimiterBuilder;
pub use callers::Callers;
pub use front::Limiter;
#[cfg(feature = "tower")]
pub use layer::{Limited, LimiterLayer};
pub use quota::Quota;
pub use settings::LimiterSettings;
pub use snapshot::LimiterSnapshot;
pub use state::Permit;
