//! What a registry tells of itself, as plain data. The admin API's JSON is these types.

mod health;
mod status;

pub(crate) use health::FleetHealth;
pub use health::{Health, SourceHealth};
pub use status::{ExecutorStatus, Overview, RunningTask, Status};
