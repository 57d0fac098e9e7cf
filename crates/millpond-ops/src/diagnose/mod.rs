//! Why a pool is backed up: a pure function of its window, against its own healthy baseline.

mod episode;
mod evidence;
mod remedy;
mod words;

use std::fmt;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use evidence::Evidence;
use words::Words;

use crate::{Resource, RunningTask, Summary, Window};

/// The most stuck tasks that are listed.
const MAX_STUCK: usize = 16;

/// The main cause of a backlog. The first that fits is chosen, in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Cause {
    /// No lasting backlog, or one that is draining.
    Healthy,
    /// Threads are busy, and nothing finishes.
    Stalled,
    /// Threads mostly wait on a limiter or a saturated downstream gauge.
    DownstreamWait,
    /// Threads are busy, and the CPU quota is used up.
    CpuSaturated,
    /// Arrivals are steady, and run time is up.
    SlowTasks,
    /// Arrivals are up, and run time is steady.
    TrafficSurge,
    /// The queue wait exceeds the time that tasks have.
    PastDeadline,
    /// A backlog or rejections at usual traffic, with CPU and downstream to spare.
    Undersized,
    /// It cannot tell.
    #[serde(other)]
    Unknown,
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Why a pool is backed up, and what to do. The words are for people, and may change.
///
/// A limiter has one too, in which permits count as threads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Diagnosis {
    /// The pool or limiter; empty for a bare window.
    pub name: String,
    /// The main cause.
    pub cause: Cause,
    /// The cause in a sentence, with its figures.
    pub summary: String,
    /// What else is worth knowing.
    pub findings: Vec<String>,
    /// What to do.
    pub advice: String,
    /// Whether more threads would get more done.
    pub more_threads_would_help: bool,
    /// How many to have then, within the bounds; `None` if those allow no more.
    pub suggested_threads: Option<usize>,
    /// The task kinds responsible, worst first.
    pub kinds: Vec<String>,
    /// Tasks that have run far longer than usual, oldest first; at most 16.
    pub stuck: Vec<RunningTask>,
    /// When the trouble began.
    #[serde(default, with = "crate::time::optional")]
    pub since: Option<SystemTime>,
    /// The figures of the last ten seconds at most.
    pub recent: Summary,
    /// The figures of up to five minutes without trouble, or else of the window's start.
    pub baseline: Option<Summary>,
}

/// The summary, and then the advice.
impl fmt::Display for Diagnosis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.summary, self.advice)
    }
}

/// What a window does not say.
#[derive(Debug, Default)]
pub(crate) struct Facts<'a> {
    pub(crate) name: &'a str,
    pub(crate) resource: Resource,
    /// Oldest first.
    pub(crate) running: &'a [RunningTask],
    /// The most threads that a live change may give it.
    pub(crate) most_threads: Option<usize>,
    /// It is a limiter whose share of a budget is below its own `concurrency`.
    pub(crate) held_by_budget: bool,
}

impl Diagnosis {
    /// Diagnoses a pool's window alone, such as a stored one.
    ///
    /// [`Registry::diagnose`](crate::Registry::diagnose) also knows the running tasks and the bounds.
    pub fn of(window: &Window) -> Self {
        Self::with(window, &Facts::default())
    }

    pub(crate) fn with(window: &Window, facts: &Facts<'_>) -> Self {
        let evidence = Evidence::of(window);
        let cause = evidence.cause();
        let kinds = evidence.culprits(cause, facts);
        let needed = evidence.threads_needed(cause);
        let suggested_threads = needed
            .map(|needed| needed.min(facts.most_threads.unwrap_or(needed)))
            .filter(|threads| *threads > evidence.now.gauges.threads);
        let words = Words { evidence: &evidence, facts, cause, kinds: &kinds };
        let summary = words.summary();
        let first = evidence.episode.whole.samples().next().filter(|_| cause != Cause::Healthy);
        Self {
            name: facts.name.to_owned(),
            cause,
            findings: words.findings(&summary),
            summary,
            advice: words.advice(needed, suggested_threads),
            more_threads_would_help: needed.is_some(),
            suggested_threads,
            stuck: evidence.stuck(facts).take(MAX_STUCK).cloned().collect(),
            kinds,
            since: first.and_then(|first| {
                first.time.checked_sub(Duration::try_from_secs_f64(first.seconds).ok()?)
            }),
            recent: evidence.now,
            baseline: evidence.usual,
        }
    }
}
