//! How many threads and how long a queue, by arithmetic: no thread, no clock.
//!
//! ```text
//! inputs (given, then measured) → check → formulas → conflicts → settings
//! ```

mod advice;
mod conflicts;
mod formulas;
mod inputs;
mod measured;
mod settings;

use std::time::Duration;

pub use advice::Advice;

use crate::{Diagnosis, Error, ErrorKind, Summary};

/// What is known of a pool's work. Fill in what you have: each figure of the [`Advice`] is worked
/// out if its inputs are there. Rates are a second, and times are averages.
///
/// Messages name these fields in backticks.
///
/// ```
/// use std::time::Duration;
///
/// let mut sizing = millpond_ops::Sizing::default();
/// sizing.rate = Some(400.0);
/// sizing.task_time = Some(Duration::from_millis(80));
/// let advice = sizing.advise()?;
/// assert_eq!((advice.concurrency, advice.threads), (Some(32), Some(40)));
/// # Ok::<(), millpond_ops::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Sizing {
    /// Tasks that arrive.
    pub rate: Option<f64>,
    /// How long one holds a thread.
    pub task_time: Option<Duration>,
    /// The cores that the process may use.
    pub cpus: Option<f64>,
    /// What tasks mostly do.
    pub workload: Option<Workload>,
    /// The share of those cores that the pool should use, up to 1.
    pub utilization: Option<f64>,
    /// The time that a task waits, on a database for instance. It may be 0.
    pub wait: Option<Duration>,
    /// The time that a task computes.
    pub compute: Option<Duration>,
    /// Tasks that arrive during a burst.
    pub burst_rate: Option<f64>,
    /// Tasks that the pool finishes when every thread is busy.
    pub drain_rate: Option<f64>,
    /// How long a burst lasts.
    pub burst: Option<Duration>,
    /// The queue's capacity. It may be 0.
    pub queue: Option<u64>,
    /// How long callers wait for a result: a task's wait and its run together.
    pub deadline: Option<Duration>,
    /// The memory that a queued task holds.
    pub task_bytes: Option<u64>,
    /// Copies of the service that share the downstream.
    pub instances: Option<u64>,
    /// The connections that each of them may open.
    pub connections: Option<u64>,
    /// The connections that the downstream accepts from them all.
    pub downstream: Option<u64>,
    /// The threads that the pool has, or is meant to have.
    pub threads: Option<u64>,
    /// Each instance's connections that are kept for other work. It may be 0.
    pub reserve: Option<u64>,
}

/// What a pool's tasks mostly do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Workload {
    /// They compute.
    Cpu,
    /// They wait.
    Io,
}

impl Sizing {
    /// Works out what these inputs allow. An input that lacks its companions gets a warning.
    ///
    /// It is `Invalid` if nothing can be worked out, or if an input is nonsense: not above 0, a
    /// time above 24 hours, or a number above 10¹².
    pub fn advise(&self) -> Result<Advice, Error> {
        self.check()?;
        let reach = self.threads.zip(self.task_time).map(|(n, run)| n as f64 / run.as_secs_f64());
        let drain_rate = self.drain_rate.or(reach.filter(|_| self.queue.is_some()));
        Self { drain_rate, ..self.clone() }.work_out(self, Advice::default())
    }

    /// Like [`advise`](Self::advise), and takes what is not given from a running pool:
    /// `registry.window(name)?.summary()`.
    ///
    /// It is also `Invalid` if the pool had no traffic to measure, unless `rate` and `task_time`
    /// are given.
    pub fn advise_from(&self, measured: &Summary) -> Result<Advice, Error> {
        self.check()?;
        let mut advice = Advice::default();
        self.completed_by(measured, &mut advice)?.work_out(self, advice)
    }

    /// Like [`advise_from`](Self::advise_from), and agrees with the pool's diagnosis: it takes the
    /// deadline and the threads which that advises, and adds no thread where none would help.
    pub fn advise_with(&self, measured: &Summary, diagnosis: &Diagnosis) -> Result<Advice, Error> {
        self.check()?;
        let mut advice = Advice::default();
        let heeding = self.heeding(diagnosis, &mut advice)?;
        heeding.completed_by(measured, &mut advice)?.work_out(self, advice)
    }

    /// The longest that a task can wait, and still finish by the deadline. `None` if it cannot.
    fn time_to_wait(&self) -> Option<Duration> {
        self.deadline?.checked_sub(self.task_time.unwrap_or_default()).filter(|it| !it.is_zero())
    }

    fn work_out(&self, given: &Self, mut advice: Advice) -> Result<Advice, Error> {
        let missing = self.missing(given);
        self.apply_formulas(&mut advice)?;
        if advice.working.is_empty() {
            let why = if missing.is_empty() { inputs::every_group() } else { missing };
            let lead = if why.len() > 1 { "\n  " } else { " " };
            return Err(invalid(format!("there is nothing to work out:{lead}{}", why.join(lead))));
        }
        advice.warnings.extend(missing);
        self.find_conflicts(&mut advice);
        self.choose_settings(&mut advice)?;
        Ok(advice)
    }
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Invalid, message)
}
