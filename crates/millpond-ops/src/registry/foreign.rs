//! What the registry watches and does not own: other executors, and what lies downstream.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use super::Registry;
use super::entry::Series;
use crate::lock::Lock;
use crate::settings::Subject;
use crate::window::{Downstream, Gauges, Reading, Tick};
use crate::{Error, ErrorKind};

/// The most gauges, the most executors and the most job queues in one registry.
const MAX_EACH: usize = 256;

/// An executor that is not Millpond's, for [`Registry::watch_executor`]. Tokio's runtime handle is one.
pub trait Executor: Send + Sync + 'static {
    /// Its figures now. It is called once a second, and must not block.
    fn read(&self) -> ExecutorReading;
}

/// What an [`Executor`] knows of itself. Start from the default, and fill in what there is.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ExecutorReading {
    /// Its threads.
    pub threads: usize,
    /// Tasks waiting for one.
    pub queued: usize,
    /// Tasks that exist, whatever they are doing.
    pub tasks: usize,
    /// The time that its threads have worked, since the start.
    pub busy_time: Duration,
}

/// `queued` is the global queue: Tokio's stable metrics leave out each worker's own.
impl Executor for tokio::runtime::Handle {
    fn read(&self) -> ExecutorReading {
        let metrics = self.metrics();
        let threads = metrics.num_workers();
        ExecutorReading {
            threads,
            queued: metrics.global_queue_depth(),
            tasks: metrics.num_alive_tasks(),
            #[cfg(target_has_atomic = "64")]
            busy_time: (0..threads).map(|n| metrics.worker_total_busy_duration(n)).sum(),
            #[cfg(not(target_has_atomic = "64"))]
            busy_time: Duration::ZERO,
        }
    }
}

pub(crate) struct Watched {
    pub(crate) name: String,
    executor: Box<dyn Executor>,
    pub(crate) latest: Lock<ExecutorReading>,
    pub(super) series: Lock<Series>,
}

impl Watched {
    pub(super) fn sample(&self, tick: &Tick) {
        if let Ok(now) = catch_unwind(AssertUnwindSafe(|| self.executor.read())) {
            *self.latest.lock() = now;
            self.series.lock().add(reading(now), tick, Vec::new());
        }
    }
}

fn reading(ExecutorReading { threads, queued, busy_time, .. }: ExecutorReading) -> Reading {
    Reading {
        gauges: Gauges { threads, queued, ..Gauges::default() },
        busy_time,
        ..Reading::default()
    }
}

/// A figure of something that tasks depend on, such as the waiters of a connection pool.
///
/// It goes into the pools' samples, where a guard can see that a change made it worse.
///
/// ```
/// # let registry = millpond_ops::Registry::builder().build()?;
/// # let connections_in_use = || 3.0;
/// use millpond_ops::DownstreamGauge;
///
/// registry.add_gauge(DownstreamGauge::new("orders-db", connections_in_use).saturated_at(20.0).pool("orders"))?;
/// # Ok::<(), millpond_ops::Error>(())
/// ```
#[must_use]
pub struct DownstreamGauge {
    name: Arc<str>,
    read: Box<dyn Fn() -> f64 + Send + Sync>,
    saturated_at: f64,
    pools: Vec<String>,
    latest: Lock<Option<Downstream>>,
}

impl DownstreamGauge {
    /// `read` is called once a second, and must not block. A panic or a NaN leaves a gap.
    pub fn new(name: impl Into<String>, read: impl Fn() -> f64 + Send + Sync + 'static) -> Self {
        let (name, read) = (name.into().into(), Box::new(read));
        Self { name, read, saturated_at: 1.0, pools: Vec::new(), latest: Lock::default() }
    }

    /// The value from which the resource has nothing to spare; default 1, which suits waiters.
    pub fn saturated_at(self, value: f64) -> Self {
        Self { saturated_at: value, ..self }
    }

    /// Names a pool that depends on it. With none named, every pool does.
    pub fn pool(mut self, name: impl Into<String>) -> Self {
        self.pools.push(name.into());
        self
    }

    pub(super) fn read(&self) -> Option<Downstream> {
        let value = catch_unwind(AssertUnwindSafe(&self.read)).ok().filter(|v| v.is_finite());
        let (name, saturated_at) = (Arc::clone(&self.name), self.saturated_at);
        let reading = value.map(|value| Downstream { name, value, saturated_at });
        self.latest.lock().clone_from(&reading);
        reading
    }

    pub(super) fn concerns(&self, subject: &Subject) -> bool {
        self.pools.iter().any(|name| name == subject.name())
            || self.pools.is_empty() && subject.pool().is_some()
    }
}

impl fmt::Debug for DownstreamGauge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DownstreamGauge").field("name", &self.name).finish_non_exhaustive()
    }
}

pub(super) fn check_name(name: &str) -> Result<(), Error> {
    if name.is_empty() || name.contains(char::is_control) {
        let message = format!("{name:?} cannot be a name; use one of printable characters");
        return Err(Error::new(ErrorKind::Invalid, message));
    }
    Ok(())
}

pub(super) fn check_room(what: &str, name: &str, taken: bool, count: usize) -> Result<(), Error> {
    check_name(name)?;
    let problem = match count {
        _ if taken => "the name is taken, and a name is created only once".to_owned(),
        MAX_EACH.. => format!("a registry holds at most {MAX_EACH}"),
        _ => return Ok(()),
    };
    Err(Error::new(ErrorKind::Conflict, format!("{what} {name:?}: {problem}")))
}

impl Registry {
    /// Samples a foreign executor too, under a name that no pool or limiter has.
    ///
    /// ```
    /// # let registry = millpond_ops::Registry::builder().build()?;
    /// let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    /// registry.watch_executor("tokio", runtime.handle().clone())?;
    /// # Ok::<(), millpond::BoxError>(())
    /// ```
    pub fn watch_executor(
        &self,
        name: impl Into<String>,
        executor: impl Executor,
    ) -> Result<(), Error> {
        let (name, first) = (name.into(), executor.read());
        let _turn = self.0.desk.lock();
        let is_pool = self.entry(&name).is_ok();
        let mut executors = self.0.executors.lock();
        check_room("executor", &name, is_pool || executors.contains_key(&name), executors.len())?;
        let (latest, series) = (Lock::new(first), Lock::new(Series::new(reading(first))));
        let watched = Watched { name: name.clone(), executor: Box::new(executor), latest, series };
        executors.insert(name, Arc::new(watched));
        Ok(())
    }

    /// Samples a downstream gauge too.
    pub fn add_gauge(&self, gauge: DownstreamGauge) -> Result<(), Error> {
        if !(gauge.saturated_at.is_finite() && gauge.saturated_at > 0.0) {
            let message = format!("gauge {:?}: `saturated_at` must be above 0", gauge.name);
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        let mut gauges = self.0.gauges.lock();
        check_room(
            "gauge",
            &gauge.name,
            gauges.iter().any(|g| g.name == gauge.name),
            gauges.len(),
        )?;
        gauges.push(Arc::new(gauge));
        Ok(())
    }

    pub(crate) fn executors(&self) -> Vec<Arc<Watched>> {
        self.0.executors.lock().values().cloned().collect()
    }

    /// Each gauge as it was last read.
    pub(crate) fn downstream(&self) -> Vec<Downstream> {
        self.0.gauges.lock().iter().filter_map(|gauge| gauge.latest.lock().clone()).collect()
    }
}
