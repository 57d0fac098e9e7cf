//! Drives real pools with open-loop traffic, to see where more threads or a longer queue stop paying.

mod arrivals;
mod report;
mod step;
mod work;

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, iter, thread};

use millpond::BoxError;

pub use arrivals::Arrivals;
pub use report::{LoadReport, LoadStep, Sweep};
pub use work::Work;

use crate::{Error, ErrorKind};
use step::Task;

const MAX_STEPS: usize = 32;
const MAX_QUEUE: usize = 1_000_000;
const MIN_DURATION: Duration = Duration::from_millis(10);
const MAX_TOTAL: Duration = Duration::from_secs(3600);

/// A load test: the same traffic against a fresh pool for each of several sizes.
///
/// It is open-loop: tasks arrive on schedule however slow the pool is, and a full pool rejects them.
/// When a step's time is up, its queue is dropped and its running tasks are
/// [signalled](millpond::current) and given a second to return.
///
/// Its limits are 100,000 tasks a second, [`MAX_THREADS`](Self::MAX_THREADS), a queue of a million,
/// 32 steps, and an hour in all.
///
/// ```
/// use std::time::Duration;
/// use millpond_ops::{Arrivals, LoadTest};
///
/// let report = LoadTest::new(Arrivals::steady(200.0))
///     .threads([1, 2, 4])
///     .duration(Duration::from_millis(100))
///     .run(|| {
///         std::thread::sleep(Duration::from_millis(5));
///         Ok(())
///     })?;
/// for step in &report.steps {
///     println!("{} threads: {:.0}/s", step.threads, step.throughput);
/// }
/// # Ok::<(), millpond_ops::Error>(())
/// ```
#[must_use]
pub struct LoadTest {
    arrivals: Arrivals,
    threads: Vec<usize>,
    queues: Vec<usize>,
    duration: Duration,
    deadline: Option<Duration>,
    seed: u64,
    progress: Box<dyn Fn(usize, usize) + Send + Sync>,
}

/// Sorted and distinct. It reads no further than it takes to know that there are too many.
fn sweep(values: impl IntoIterator<Item = usize>) -> Vec<usize> {
    let mut values: Vec<_> = values.into_iter().take(MAX_STEPS + 1).collect();
    if values.len() <= MAX_STEPS {
        values.sort_unstable();
        values.dedup();
    }
    values
}

impl LoadTest {
    /// The most threads in a step.
    pub const MAX_THREADS: usize = 1024;

    /// One step of three seconds, with a thread for each CPU and a queue of 1,024.
    pub fn new(arrivals: Arrivals) -> Self {
        let cpus = thread::available_parallelism().map_or(1, usize::from);
        Self {
            arrivals,
            threads: vec![cpus.min(Self::MAX_THREADS)],
            queues: vec![1024],
            duration: Duration::from_secs(3),
            deadline: None,
            seed: 1,
            progress: Box::new(|_, _| {}),
        }
    }

    /// The threads of each step. Several make a sweep, which runs from the smallest up.
    pub fn threads(self, counts: impl IntoIterator<Item = usize>) -> Self {
        Self { threads: sweep(counts), ..self }
    }

    /// The queue capacity of each step. A test sweeps this or the threads, not both.
    pub fn queue_capacity(self, capacities: impl IntoIterator<Item = usize>) -> Self {
        Self { queues: sweep(capacities), ..self }
    }

    /// How long each step lasts.
    pub fn duration(self, duration: Duration) -> Self {
        Self { duration, ..self }
    }

    /// Gives each pool this [`deadline`](millpond::Settings::deadline), so that only the results
    /// that come within it are goodput.
    pub fn deadline(self, deadline: Duration) -> Self {
        Self { deadline: Some(deadline), ..self }
    }

    /// Picks the arrival times and a [`Work`]'s task times, the same in every step; default 1.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Called with the steps that are done and the steps in all: at the start, and after each.
    pub fn on_progress(self, f: impl Fn(usize, usize) + Send + Sync + 'static) -> Self {
        Self { progress: Box::new(f), ..self }
    }

    /// Runs `task` for each arrival, and blocks until the last step is over.
    ///
    /// It is `Invalid` beyond the limits, and `Io` if the threads cannot be started.
    pub fn run(
        &self,
        task: impl Fn() -> Result<(), BoxError> + Send + Sync + 'static,
    ) -> Result<LoadReport, Error> {
        self.check()?;
        let task = Arc::new(task);
        self.run_steps(|| iter::repeat(Arc::clone(&task)).map(|task| move || task()))
    }

    /// Like [`run`](Self::run), with tasks that compute and wait as `work` says.
    pub fn simulate(&self, work: &Work) -> Result<LoadReport, Error> {
        self.check()?;
        let tasks = work.prepare()?;
        self.run_steps(|| tasks.of_step(self.seed))
    }

    fn run_steps<W: Iterator<Item: Task>>(
        &self,
        work: impl Fn() -> W,
    ) -> Result<LoadReport, Error> {
        let (mut steps, total) = (Vec::new(), self.threads.len() * self.queues.len());
        (self.progress)(0, total);
        for threads in &self.threads {
            for queue in &self.queues {
                steps.push(self.step(*threads, *queue, work())?);
                (self.progress)(steps.len(), total);
            }
        }
        let sweep = if self.queues.len() > 1 { Sweep::QueueCapacity } else { Sweep::Threads };
        Ok(LoadReport::new(sweep, self.seed, steps))
    }

    fn check(&self) -> Result<(), Error> {
        let (steps, most) = (self.threads.len() * self.queues.len(), Self::MAX_THREADS);
        let problem = if self.threads.len() > 1 && self.queues.len() > 1 {
            "a test sweeps the threads or the queue capacity, not both; give one value for the other"
                .into()
        } else if !(1..=MAX_STEPS).contains(&steps) {
            format!("a sweep has from 1 to {MAX_STEPS} steps")
        } else if let Some(n) = self.threads.iter().find(|n| !(1..=most).contains(*n)) {
            format!("a step has from 1 to {most} threads, not {n}")
        } else if let Some(n) = self.queues.iter().find(|n| **n > MAX_QUEUE) {
            format!("a step's queue holds at most {MAX_QUEUE} tasks, not {n}")
        } else if self.deadline == Some(Duration::ZERO) {
            "a deadline of 0 would fail every task".into()
        } else if self.duration < MIN_DURATION {
            "the duration of a step is at least 10ms".into()
        } else if self.duration.saturating_mul(steps as u32) > MAX_TOTAL {
            "the steps together last at most 1h; shorten the duration or the sweep".into()
        } else {
            return self.arrivals.check(self.duration);
        };
        Err(invalid(problem))
    }
}

impl fmt::Debug for LoadTest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LoadTest")
            .field("arrivals", &self.arrivals)
            .field("threads", &self.threads)
            .field("queues", &self.queues)
            .field("duration", &self.duration)
            .field("deadline", &self.deadline)
            .field("seed", &self.seed)
            .finish_non_exhaustive()
    }
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Invalid, message)
}

/// A draw from the exponential distribution whose mean is 1.
fn exponential(random: &mut fastrand::Rng) -> f64 {
    -(1.0 - random.f64()).ln()
}
