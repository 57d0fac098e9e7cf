//! What a queue offers beyond its counts: looking at its jobs, and changing them.

use std::fmt;

use super::{JobBulk, JobKindTotals, JobQuery, JobSchedule, StoredJob};

/// Lets the admin API and the console look into a [`JobQueue`](super::JobQueue) and change it.
///
/// With its `ops` feature, `millpond-store` implements this for its `Jobs`. Every method may block:
/// each call has a thread of its own, and only a few are made at once.
pub trait JobAdmin: Send + Sync {
    /// The jobs of each kind in every state, by kind. A paused kind is listed even with no jobs.
    fn kinds(&self) -> Result<Vec<JobKindTotals>, JobAdminError>;

    /// The schedules, by name.
    fn schedules(&self) -> Result<Vec<JobSchedule>, JobAdminError>;

    /// At most `limit` jobs that match, highest id first. Payloads and results are not needed.
    fn list(&self, query: &JobQuery, limit: usize) -> Result<Vec<StoredJob>, JobAdminError>;

    /// One job, with all its content.
    fn job(&self, id: i64) -> Result<StoredJob, JobAdminError>;

    /// Gives a dead or cancelled job a fresh set of attempts.
    fn retry(&self, id: i64) -> Result<(), JobAdminError>;

    /// Cancels a job that has not finished.
    fn cancel(&self, id: i64) -> Result<(), JobAdminError>;

    /// Removes a job that is not running.
    fn delete(&self, id: i64) -> Result<(), JobAdminError>;

    /// Makes a scheduled job due.
    fn run_now(&self, id: i64) -> Result<(), JobAdminError>;

    /// Retries every job that matches. The query has a state.
    fn retry_all(&self, query: &JobQuery) -> Result<JobBulk, JobAdminError>;

    /// Removes every job that matches. The query has a state.
    fn delete_all(&self, query: &JobQuery) -> Result<JobBulk, JobAdminError>;

    /// Stops every worker from starting jobs of this kind.
    fn pause(&self, kind: &str) -> Result<(), JobAdminError>;

    /// Lets workers start jobs of this kind again.
    fn resume(&self, kind: &str) -> Result<(), JobAdminError>;

    /// Removes a schedule that no worker has any longer.
    fn delete_schedule(&self, name: &str) -> Result<(), JobAdminError>;
}

/// Why a [`JobAdmin`] did not do what was asked.
///
/// The text goes to the admin API's caller, so it must hold no password and none of a job's content.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum JobAdminError {
    /// An argument is wrong. Nothing changed.
    Invalid(String),
    /// There is no such job or schedule. Nothing changed.
    NotFound(String),
    /// The state of the job or schedule does not allow it. Nothing changed.
    Conflict(String),
    /// The store failed. A change may or may not have been made.
    Failed(String),
}

impl fmt::Display for JobAdminError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Invalid(text)
        | Self::NotFound(text)
        | Self::Conflict(text)
        | Self::Failed(text)) = self;
        f.write_str(text)
    }
}

impl std::error::Error for JobAdminError {}
