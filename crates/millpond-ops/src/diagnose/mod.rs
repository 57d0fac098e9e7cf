//! Why a pool is in trouble: a pure function of its window, against its own healthy baseline.

mod advice;
mod crowding;
mod deadline;
mod episode;
mod evidence;
mod remedy;
mod tried;
pub(crate) mod whereabouts;
mod words;

use std::collections::BTreeMap;
use std::fmt;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

pub(crate) use episode::present_trouble;
use evidence::Evidence;
use remedy::Remedy;
use words::Words;

use crate::{Resource, RunningTask, Summary, Window};

/// The most stuck tasks that are listed.
const MAX_STUCK: usize = 16;

/// The main cause of a pool's trouble. [`Registry::diagnose`](crate::Registry::diagnose) has the
/// evidence for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Cause {
    /// Tasks succeed, and there is no lasting backlog, or one that is draining.
    Healthy,
    /// Threads are busy, and nothing finishes.
    Stalled,
    /// Threads mostly wait on a limiter, a saturated downstream gauge, or something that the tuner
    /// has found to be saturated.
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
    /// Many tasks fail, panic or time out.
    Failing,
    /// The backlog waits for a key, whose tasks run one at a time.
    HotKey,
    /// The backlog is one tenant's, which has taken more of the pool than it used to.
    NoisyTenant,
    /// It cannot tell.
    #[serde(other)]
    Unknown,
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Why a pool is in trouble, and what to do. The words are for people, and may change.
///
/// A limiter has one too, in which permits count as threads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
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
    /// The settings to change first, as [`Change::set`](crate::Change::set) takes them. It is empty
    /// where no setting would help.
    #[serde(default)]
    pub change: BTreeMap<String, String>,
    /// The `millpond` command that makes that change under a guard. With no change, it may resume a
    /// paused pool, or undo the revision with which the trouble began.
    pub command: Option<String>,
    /// Whether more threads would get more done.
    pub more_threads_would_help: bool,
    /// How many to have then, within the bounds; `None` if those allow no more.
    pub suggested_threads: Option<usize>,
    /// The task kinds responsible, worst first.
    pub kinds: Vec<String>,
    /// Tasks that have run far longer than usual, oldest first; at most 16.
    pub stuck: Vec<RunningTask>,
    /// Where its stuck tasks are, where a slow pool's time goes, or who holds a limiter's permits.
    /// This sentence is also in the summary of a stall, or else among the findings.
    #[serde(default)]
    pub whereabouts: Option<String>,
    /// When the trouble began.
    #[serde(default, with = "crate::time::optional")]
    #[cfg_attr(test, ts(type = "string | null"))]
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
    pub(crate) critical: bool,
    /// Oldest first.
    pub(crate) running: &'a [RunningTask],
    /// The most threads that a live change may give it.
    pub(crate) most_threads: Option<usize>,
    /// It is a limiter whose share of a budget is below its own `concurrency`.
    pub(crate) held_by_budget: bool,
    pub(crate) tuning: Option<millpond::Tuning>,
}

impl Diagnosis {
    /// Diagnoses a pool's window alone, such as a stored one.
    ///
    /// [`Registry::diagnose`](crate::Registry::diagnose) also knows the running tasks, the bounds
    /// and the tuner's experiments.
    pub fn of(window: &Window) -> Self {
        Self::with(window, &Facts::default())
    }

    pub(crate) fn with(window: &Window, facts: &Facts<'_>) -> Self {
        let evidence = Evidence::of(window, facts);
        let cause = evidence.cause();
        let kinds = remedy::culprits(&evidence, cause, facts);
        let remedy = Remedy::of(&evidence, cause, facts);
        let words = Words { evidence: &evidence, facts, cause, kinds: &kinds };
        let summary = words.summary();
        let lasted = Duration::try_from_secs_f64(evidence.trouble_seconds()).ok();
        let lasted = lasted.filter(|lasted| cause != Cause::Healthy && !lasted.is_zero());
        Self {
            name: facts.name.to_owned(),
            cause,
            findings: words.findings(&summary),
            summary,
            advice: advice::advise(&words, &remedy),
            command: remedy.command(facts.name),
            more_threads_would_help: remedy.threads_needed.is_some() || remedy.is_rising,
            suggested_threads: remedy.suggested_threads,
            change: remedy.change,
            stuck: evidence.stuck(facts).take(MAX_STUCK).cloned().collect(),
            whereabouts: None,
            kinds,
            since: evidence.now.time.zip(lasted).and_then(|(now, lasted)| now.checked_sub(lasted)),
            recent: evidence.now,
            baseline: evidence.usual,
        }
    }
}
