//! What a registry tells of itself, as plain data. The admin API's JSON is these types.

mod health;
mod incident;
mod stacks;
mod status;
mod tuning;

pub(crate) use health::FleetHealth;
pub use health::{Health, SourceHealth};
pub use incident::{
    Incident, IncidentAlert, IncidentList, IncidentMoment, IncidentState, IncidentSubject,
    IncidentSummary, LeftBehind, TaskList,
};
pub use stacks::{CallerGroup, Permits, StackFrame, StackGroup, StackThread, Stacks};
pub use status::{ExecutorStatus, Overview, RunningTask, Status};
pub use tuning::{LimitMove, TuningStatus};
