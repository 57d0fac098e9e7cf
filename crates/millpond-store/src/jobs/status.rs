//! What can be read about stored jobs.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::{Job, limits};
use crate::{Error, ErrorKind};

/// Names a job in its store, which never uses it again, even after a failover. As text and as JSON
/// it is a number of up to 16 digits, which a JavaScript number holds exactly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct JobId(pub(super) i64);

impl From<i64> for JobId {
    fn from(id: i64) -> Self {
        Self(id)
    }
}

impl From<JobId> for i64 {
    fn from(id: JobId) -> Self {
        id.0
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for JobId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        text.trim().parse().map(Self).map_err(|_| {
            Error::new(ErrorKind::Invalid, format!("{text:?} is not a job's id, which is a number"))
        })
    }
}

/// Where a job is in its life. As text and as JSON it is its name in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum JobState {
    /// Not due yet: it has a delay, or is to be retried.
    Scheduled,
    /// Due, and not claimed.
    Waiting,
    /// Claimed by a worker.
    Running,
    /// Its handler returned `Ok`.
    Succeeded,
    /// It has failed for good, and is kept until it is retried.
    Dead,
    /// Cancelled by id.
    Cancelled,
}

impl JobState {
    const ALL: [Self; 6] = [
        Self::Scheduled,
        Self::Waiting,
        Self::Running,
        Self::Succeeded,
        Self::Dead,
        Self::Cancelled,
    ];

    /// Whether it has succeeded, is dead or was cancelled.
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Succeeded | Self::Dead | Self::Cancelled)
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Scheduled => "scheduled",
            Self::Waiting => "waiting",
            Self::Running => "running",
            Self::Succeeded => "succeeded",
            Self::Dead => "dead",
            Self::Cancelled => "cancelled",
        }
    }
}

impl fmt::Display for JobState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for JobState {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let named = |state: &Self| state.name().eq_ignore_ascii_case(text.trim());
        Self::ALL.into_iter().find(named).ok_or_else(|| {
            let names = Self::ALL.map(Self::name).join(", ");
            Error::new(ErrorKind::Invalid, format!("{text:?} is not a job's state; use {names}"))
        })
    }
}

/// How far an attempt has come, in units of the handler's choice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Progress {
    /// Units done.
    pub done: u64,
    /// Units in all.
    pub total: u64,
}

/// One failed attempt.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AttemptError {
    /// Its number, from 1.
    pub attempt: u32,
    /// When it was recorded.
    pub time: SystemTime,
    /// The error and its sources, cut to 4 KiB.
    pub message: String,
}

impl AttemptError {
    /// Reads `[{"attempt": 1, "time": milliseconds since 1970, "message": "…"}, …]`.
    pub(super) fn decode_all(json: &str) -> serde_json::Result<Vec<Self>> {
        #[derive(Deserialize)]
        struct Stored {
            attempt: u32,
            time: i64,
            message: String,
        }

        let failure =
            |Stored { attempt, time, message }| Self { attempt, time: moment(time), message };
        Ok(serde_json::from_str::<Vec<Stored>>(json)?.into_iter().map(failure).collect())
    }
}

pub(super) fn moment(unix_millis: i64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(unix_millis.try_into().unwrap_or(0))
}

/// A job as it is stored.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct JobStatus {
    /// Its id.
    pub id: JobId,
    /// Its [`Job::KIND`].
    pub kind: String,
    /// Where it is in its life.
    pub state: JobState,
    /// Its priority.
    pub priority: i32,
    /// Its unique key.
    pub unique_key: Option<String>,
    /// Attempts spent, a running one included.
    pub attempts: u32,
    /// Attempts allowed; known once a worker has claimed it.
    pub max_attempts: Option<u32>,
    /// When it was stored.
    pub created: SystemTime,
    /// When its latest or next attempt is due.
    pub due: SystemTime,
    /// When it finished.
    pub finished: Option<SystemTime>,
    /// What its latest attempt reported.
    pub progress: Option<Progress>,
    /// Its payload, as JSON.
    pub payload: String,
    /// What its handler returned, as JSON; [`output`](Self::output) decodes it.
    pub result: Option<String>,
    /// Its latest 20 failures, oldest first.
    pub errors: Vec<AttemptError>,
    /// Its trace context.
    pub trace: Option<String>,
    /// The time that it is for, if a schedule enqueued it.
    pub slot: Option<SystemTime>,
    /// Whether it may be crashing its process, so that it backs off and runs with no job beside it.
    pub suspect: bool,
}

impl JobStatus {
    /// What its handler returned, once it has succeeded. It is `Invalid` if the job is not a `J`.
    pub fn output<J: Job>(&self) -> Result<Option<J::Output>, Error> {
        let invalid = |why| Error::new(ErrorKind::Invalid, format!("job {}: {why}", self.id));
        if self.kind != J::KIND {
            return Err(invalid(format!("it is a {:?}, not a {:?}", self.kind, J::KIND)));
        }
        let output = self.result.as_deref().map(serde_json::from_str).transpose();
        output.map_err(|error| invalid(format!("its result does not decode: {error}")))
    }
}

/// Which jobs [`Jobs::list`](super::Jobs::list) gives. The default is the newest 100.
#[derive(Clone, Debug)]
#[must_use]
pub struct JobFilter {
    pub(super) state: Option<JobState>,
    pub(super) kind: Option<String>,
    pub(super) before: Option<JobId>,
    pub(super) limit: usize,
    pub(super) has_payloads: bool,
}

impl Default for JobFilter {
    fn default() -> Self {
        Self { state: None, kind: None, before: None, limit: 100, has_payloads: true }
    }
}

impl JobFilter {
    /// Only jobs in this state.
    pub fn state(self, state: JobState) -> Self {
        Self { state: Some(state), ..self }
    }

    /// Only jobs of this kind.
    pub fn kind(self, kind: impl Into<String>) -> Self {
        Self { kind: Some(kind.into()), ..self }
    }

    /// Only jobs with a lower id: give the last id of one page to get the next.
    pub fn before(self, id: JobId) -> Self {
        Self { before: Some(id), ..self }
    }

    /// At most this many, up to 1,000.
    pub fn limit(self, limit: usize) -> Self {
        Self { limit, ..self }
    }

    /// Leaves each job's `payload` empty and its `result` out, since each may have 1 MiB.
    pub fn without_payloads(self) -> Self {
        Self { has_payloads: false, ..self }
    }

    pub(super) fn check_kind(&self) -> Result<(), Error> {
        self.kind.as_ref().map_or(Ok(()), |kind| limits::check("kind", kind, limits::KIND))
    }
}

/// How many jobs of one kind are in each [`JobState`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each count is named as in `JobState`")]
pub struct KindStats {
    pub kind: String,
    pub scheduled: u64,
    pub waiting: u64,
    pub running: u64,
    pub succeeded: u64,
    pub dead: u64,
    pub cancelled: u64,
    /// How long the longest waiting job has been due.
    pub oldest_wait: Duration,
    /// Whether the kind is [paused](super::Jobs::pause).
    pub paused: bool,
}

impl KindStats {
    /// Sums rows of kind, state, count, and how long ago the first of them was due.
    pub(super) fn sum(
        rows: impl IntoIterator<Item = (String, JobState, u64, Duration)>,
        paused_kinds: Vec<String>,
    ) -> Vec<Self> {
        let paused = |kind: String| (kind.clone(), Self { kind, paused: true, ..Self::default() });
        let mut kinds: BTreeMap<String, Self> = paused_kinds.into_iter().map(paused).collect();
        for (kind, state, count, wait) in rows {
            let stats = kinds.entry(kind.clone()).or_insert(Self { kind, ..Self::default() });
            *match state {
                JobState::Scheduled => &mut stats.scheduled,
                JobState::Waiting => &mut stats.waiting,
                JobState::Running => &mut stats.running,
                JobState::Succeeded => &mut stats.succeeded,
                JobState::Dead => &mut stats.dead,
                JobState::Cancelled => &mut stats.cancelled,
            } += count;
            if state == JobState::Waiting {
                stats.oldest_wait = stats.oldest_wait.max(wait);
            }
        }
        kinds.into_values().collect()
    }
}
