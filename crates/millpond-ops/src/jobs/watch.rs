//! When a queue is read, and for how long its figures are believed.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use super::{JobAdmin, JobAdminError, JobCounts, JobKindStatus, JobQueue, JobQueueStatus};
use crate::lock::Lock;
use crate::text::seconds;

/// The rest after a read is this many times as long as the read, within the limits below.
const REST_FACTOR: u32 = 49;
const LEAST_REST: Duration = Duration::from_secs(5);
/// Reads are slowest when the backlog is largest, which is when its figures matter most.
const MOST_REST: Duration = Duration::from_secs(60);
/// After a change to the jobs the rest is cut to this many times as long as the read, so that the
/// change shows soon and a stream of changes still leaves the store mostly alone.
const SHORT_REST_FACTOR: u32 = 9;
/// A read that has taken this long is reported, though it goes on.
const PATIENCE: Duration = Duration::from_secs(15);

const MAX_KINDS: usize = 63;
const OTHER: &str = "other";
/// Characters that are kept of a kind, and of an error.
const MAX_TEXT: usize = 250;

pub(crate) struct Watch {
    name: String,
    queue: Box<dyn JobQueue>,
    operable: bool,
    state: Lock<State>,
}

struct State {
    /// A kind stays once it has been seen, so that its series fall to zero and are bounded for good.
    kinds: BTreeMap<String, JobCounts>,
    paused_kinds: Vec<String>,
    error: Option<String>,
    due: Instant,
    /// When the next read is due if the jobs have been changed since the last one began.
    due_after_change: Instant,
    /// How many changes the admin API has made, and how many it had when the last read began.
    changes: u64,
    changes_read: u64,
    reading_since: Option<Instant>,
}

impl Watch {
    pub(crate) fn new(name: String, queue: impl JobQueue, now: Instant) -> Self {
        let state = State {
            kinds: BTreeMap::new(),
            error: Some("it has not been read yet".to_owned()),
            paused_kinds: Vec::new(),
            due: now,
            due_after_change: now,
            changes: 0,
            changes_read: 0,
            reading_since: None,
        };
        let operable = queue.as_admin().is_some();
        Self { name, queue: Box::new(queue), operable, state: Lock::new(state) }
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn is_operable(&self) -> bool {
        self.operable
    }

    /// This runs the program's code, so it is not for the admin server's runtime.
    pub(crate) fn admin(&self) -> Result<&dyn JobAdmin, JobAdminError> {
        let withdrawn = || JobAdminError::Failed("it no longer offers a JobAdmin".to_owned());
        self.queue.as_admin().ok_or_else(withdrawn)
    }

    /// Records that the jobs may have changed, which brings the next read forward.
    pub(crate) fn note_change(&self) {
        self.state.lock().changes += 1;
    }

    /// How many times [`note_change`](Self::note_change) has been called.
    pub(crate) fn changes(&self) -> u64 {
        self.state.lock().changes
    }

    /// Reads the queue if that is due.
    pub(crate) fn poll(&self, now: impl Fn() -> Instant) {
        let start = now();
        {
            let mut state = self.state.lock();
            if state.changes != state.changes_read {
                state.due = state.due.min(state.due_after_change);
            }
            if start < state.due || state.reading_since.is_some() {
                return;
            }
            state.reading_since = Some(start);
            state.changes_read = state.changes;
        }
        let read = || self.queue.read().map_err(|error| cut(&error.to_string()));
        let reading = catch_unwind(AssertUnwindSafe(read));
        let reading = reading.unwrap_or_else(|_| Err("reading it panicked".to_owned()));

        let end = now();
        let took = end.saturating_duration_since(start);
        let mut state = self.state.lock();
        state.error = reading.map(|kinds| state.count(kinds)).err();
        state.reading_since = None;
        state.due = end + took.saturating_mul(REST_FACTOR).clamp(LEAST_REST, MOST_REST);
        state.due_after_change = end + took.saturating_mul(SHORT_REST_FACTOR).min(MOST_REST);
    }

    pub(crate) fn status(&self, now: Instant) -> JobQueueStatus {
        let state = self.state.lock();
        let error = state.trouble(now);
        let kinds = state.kinds.iter().filter(|_| error.is_none());
        let kinds: Vec<_> =
            kinds.map(|(kind, &counts)| JobKindStatus { kind: kind.clone(), counts }).collect();
        let counts = kinds.iter().fold(JobCounts::default(), |all, kind| all.plus(kind.counts));
        let paused_kinds = if error.is_none() { state.paused_kinds.clone() } else { Vec::new() };
        JobQueueStatus {
            name: self.name.clone(),
            error,
            counts,
            kinds,
            paused_kinds,
            operable: self.operable,
        }
    }
}

impl State {
    fn count(&mut self, reading: BTreeMap<String, JobCounts>) {
        self.kinds.values_mut().for_each(|counts| *counts = JobCounts::default());
        let paused = reading.iter().filter(|(_, counts)| counts.paused);
        self.paused_kinds = paused.take(MAX_KINDS).map(|(kind, _)| cut(kind)).collect();
        for (kind, counts) in reading {
            let kind = cut(&kind);
            let fits = self.kinds.len() < MAX_KINDS || self.kinds.contains_key(&kind);
            let sum = self.kinds.entry(if fits { kind } else { OTHER.to_owned() }).or_default();
            *sum = sum.plus(counts);
        }
    }

    fn trouble(&self, now: Instant) -> Option<String> {
        match self.reading_since.map(|start| now.saturating_duration_since(start)) {
            Some(waited) if waited >= PATIENCE => {
                Some(format!("it has not answered for {}", seconds(waited.as_secs_f64().floor())))
            }
            _ => self.error.clone(),
        }
    }
}

fn cut(text: &str) -> String {
    text.chars().take(MAX_TEXT).collect()
}
