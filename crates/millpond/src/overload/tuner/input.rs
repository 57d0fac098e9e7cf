//! What the tuner is told.

#![allow(clippy::exhaustive_structs, reason = "a simulation fills in these records")]

use std::fmt;

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ending {
    /// It did its work.
    InTime,
    /// Its run time alone made it too late for its caller.
    Late,
    /// Its dependency answered "too many".
    Overloaded,
}

impl Ending {
    /// Judges a run that reported no overload. `None` if it says nothing of the limit.
    ///
    /// A run that stops when its time is up never exceeds the deadline, however slow the backend is.
    /// So it is late if it spent that time running. One that spent it waiting is the queue's fault.
    pub fn of(waited: u64, ran: u64, is_out_of_time: bool, is_complete: bool) -> Option<Self> {
        if is_out_of_time && ran / 3 >= waited {
            Some(Self::Late)
        } else {
            is_complete.then_some(Self::InTime)
        }
    }
}

/// A run that has ended. One that failed for another reason says nothing, and is not reported.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    /// The row of its kind.
    pub kind: usize,
    /// How long it ran.
    pub seconds: f64,
    /// How many were running once it had started.
    pub running: usize,
    /// How it ended.
    pub ending: Ending,
    /// It stands for this many runs, with `seconds` as their mean.
    pub count: u32,
}

/// The pool at one moment. Times are in seconds.
pub struct Situation<'a> {
    /// By a clock that never steps.
    pub now: f64,
    /// Since the epoch.
    pub wall: f64,
    /// The thread time since the start, that of unfinished runs included.
    pub busy_seconds: f64,
    /// Whether any work waits that lacks only a thread.
    pub has_backlog: bool,
    /// The work that has found no room since the start.
    pub refused: u64,
    /// Counts the stuck tasks: those that have run for longer than this, and than twice any deadline.
    pub count_stuck: &'a dyn Fn(f64) -> usize,
}

impl fmt::Debug for Situation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Situation").field("now", &self.now).finish_non_exhaustive()
    }
}
