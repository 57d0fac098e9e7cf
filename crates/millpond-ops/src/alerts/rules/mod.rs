//! When an alert fires. A rule is a pure function from a window to a [`Level`]; a [`Tracker`] turns
//! one rule's levels, second by second, into messages.
//!
//! Every rule runs every second for every pool, so it reads only the last seconds unless it is
//! about to fire, and puts nothing into words until it is asked.

mod backlog;
mod callers;
mod event;
pub(crate) mod executor;
pub(crate) mod jobs;
mod progress;
mod ratio;
pub(crate) mod registry;
mod tracker;

use std::time::Duration;

pub(crate) use event::event;
pub(crate) use tracker::{Course, Subject, Tracker};

use crate::Rule;
use crate::config::{Policy, Threshold};
use crate::window::{self, FRESH, Sample, Window};

/// The period of rates and percentiles.
const SPAN: Duration = Duration::from_secs(10);
/// The most that a rule reads of a healthy pool.
pub(crate) const RECENT: Duration = Duration::from_secs(FRESH as u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Level {
    /// Counts towards the hold time.
    Over,
    /// The hysteresis: it neither counts towards the hold time nor resolves.
    Between,
    Clear,
}

impl Level {
    fn of(over: bool, clear: bool) -> Self {
        match (over, clear) {
            (true, _) => Self::Over,
            (_, true) => Self::Clear,
            _ => Self::Between,
        }
    }
}

/// A sentence and its figures. It is as true of a healthy pool, because it also ends an alert.
pub(crate) type Account = (String, Vec<(&'static str, f64)>);

/// One rule's view of one pool.
pub(crate) struct Case<'a> {
    /// All of it, which is dear to fetch.
    pub(crate) window: &'a dyn Fn() -> &'a Window,
    /// It too reads further back than `recent`.
    pub(crate) is_draining: &'a dyn Fn() -> bool,
    /// The end of the window, with nothing from a pause.
    pub(crate) recent: &'a Window,
    pub(crate) last: &'a Sample,
    pub(crate) critical: bool,
    pub(crate) policy: Policy,
    pub(crate) course: Course,
}

trait Condition {
    fn level(&self, case: &Case<'_>) -> Level;
    fn account(&self, case: &Case<'_>) -> Account;
}

/// A rule that judges a window.
pub(crate) struct Judge {
    pub(crate) rule: Rule,
    condition: &'static (dyn Condition + Sync),
}

pub(crate) const JUDGES: [Judge; 12] = [
    Judge { rule: Rule::QueueHigh, condition: &backlog::QueueHigh },
    Judge { rule: Rule::FallingBehind, condition: &backlog::FallingBehind },
    Judge { rule: Rule::WaitNearTimeout, condition: &backlog::WaitNearTimeout },
    Judge { rule: Rule::AllBusy, condition: &progress::AllBusy },
    Judge { rule: Rule::Stall, condition: &progress::Stall },
    Judge { rule: Rule::Quiet, condition: &progress::Quiet },
    Judge { rule: Rule::Failures, condition: &ratio::FAILURES },
    Judge { rule: Rule::Timeouts, condition: &ratio::TIMEOUTS },
    Judge { rule: Rule::Rejections, condition: &ratio::REJECTIONS },
    Judge { rule: Rule::WastedWork, condition: &callers::WastedWork },
    Judge { rule: Rule::CallersWaiting, condition: &callers::CallersWaiting },
    Judge { rule: Rule::Paused, condition: &progress::Paused },
];

impl Judge {
    pub(crate) fn level(&self, case: &Case<'_>) -> Level {
        self.condition.level(case)
    }

    pub(crate) fn account(&self, case: &Case<'_>) -> Account {
        let (summary, mut figures) = self.condition.account(case);
        figures.push(("hold_seconds", case.policy.hold.as_secs_f64()));
        (summary, figures)
    }
}

impl Case<'_> {
    /// The threshold of a rule that takes only percentages.
    fn share(&self) -> f64 {
        match self.policy.threshold {
            Some(Threshold::Share(share)) => share,
            _ => 0.0,
        }
    }

    /// The samples of the last [`SPAN`], newest first.
    fn span(&self) -> impl Iterator<Item = &Sample> + Clone {
        self.recent.samples().rev().take(SPAN.as_secs() as usize)
    }
}

/// Whether the backlog at the end of `window` is draining.
pub(crate) fn is_draining(window: &Window) -> bool {
    let samples: Vec<&Sample> = window.samples().collect();
    let standing = samples.rsplit(|sample| !sample.has_standing_backlog()).next();
    standing.is_some_and(window::progress::is_draining)
}

/// The last [`RECENT`] of `window`, since it was last paused.
pub(crate) fn since_pause(window: &Window) -> Window {
    let recent = window.last(RECENT);
    let since = recent.samples().rev().position(|sample| sample.gauges.paused);
    match since {
        Some(running) => recent.slice(recent.len() - running, recent.len()),
        None => recent,
    }
}
