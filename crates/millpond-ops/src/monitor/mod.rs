//! Takes the samples: of pools and limiters, the process, gauges, other executors and job queues.

mod delay;
mod executors;
mod gauges;
mod queues;
mod reader;

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

pub use delay::ExecutorProbe;
pub(crate) use executors::WatchedExecutor;
pub use executors::{Executor, ExecutorReading};
pub use gauges::DownstreamGauge;
pub(crate) use queues::Queues;
use reader::Reader;

use crate::catalog::Catalog;
use crate::clock::{Clock, SECOND};
use crate::lock::Lock;
use crate::names::check_room;
use crate::probe::Probe;
use crate::window::{Downstream, Process, Tick};
use crate::{Error, ExecutorStatus};

pub(crate) struct Monitor {
    catalog: Arc<Catalog>,
    clock: Arc<Clock>,
    /// With the time of its last reading.
    probe: Lock<(Probe, Instant)>,
    process: Lock<Process>,
    gauges: Lock<Vec<Read<DownstreamGauge>>>,
    executors: Lock<BTreeMap<String, Read<WatchedExecutor>>>,
    pub(crate) queues: Queues,
}

/// Something of the user's, and its thread. On a manual clock it has none, and is read in the caller.
struct Read<T> {
    source: Arc<T>,
    reader: Option<Reader>,
}

impl<T> Read<T> {
    fn problem(&self, what: &str, name: &str) -> Option<String> {
        let seconds = self.reader.as_ref()?.silence()?.as_secs();
        Some(format!(
            "{what} {name:?} has not answered for {seconds} s, so it has no current figures"
        ))
    }

    fn is_stale(&self) -> bool {
        self.reader.as_ref().is_some_and(|reader| reader.silence().is_some())
    }
}

impl Monitor {
    pub(crate) fn new(catalog: &Arc<Catalog>, clock: &Arc<Clock>) -> Self {
        Self {
            catalog: Arc::clone(catalog),
            clock: Arc::clone(clock),
            probe: Lock::new((Probe::new(), Instant::now())),
            process: Lock::default(),
            gauges: Lock::default(),
            executors: Lock::default(),
            queues: Queues::new(clock),
        }
    }

    pub(crate) fn add_gauge(&self, gauge: DownstreamGauge) -> Result<(), Error> {
        gauge.check()?;
        let mut gauges = self.gauges.lock();
        let is_taken = gauges.iter().any(|other| other.source.name() == gauge.name());
        check_room("gauge", gauge.name(), is_taken, gauges.len())?;
        let source = Arc::new(gauge);
        let gauge = Arc::clone(&source);
        gauges.push(Read { source, reader: self.reader(Instant::now(), move || gauge.read())? });
        Ok(())
    }

    pub(crate) fn add_executor(&self, name: String, executor: impl Executor) -> Result<(), Error> {
        let source = Arc::new(WatchedExecutor::new(name.clone(), executor, &self.clock));
        let executor = Arc::clone(&source);
        let mut last = Instant::now();
        let sample = move || {
            let seconds = mem::replace(&mut last, Instant::now()).elapsed().as_secs_f64();
            executor.sample(&Tick {
                time: SystemTime::now(),
                seconds,
                process: Process::default(),
            });
        };
        let reader = self.reader(Instant::now() + SECOND, sample)?;
        self.catalog.reserve(&name)?;
        self.executors.lock().insert(name, Read { source, reader });
        Ok(())
    }

    fn reader(
        &self,
        first: Instant,
        read: impl FnMut() + Send + 'static,
    ) -> Result<Option<Reader>, Error> {
        (!self.clock.is_manual()).then(|| Reader::start(first, read)).transpose()
    }

    /// Adds a sample to every window, and says what period it covers.
    pub(crate) fn sample(&self) -> Tick {
        let tick = self.end_period();
        let gauges = self.current_gauges();
        if self.clock.is_manual() {
            self.queues.poll();
            gauges.iter().for_each(|gauge| gauge.read());
            self.executors().iter().for_each(|executor| executor.sample(&tick));
        }
        for entry in self.catalog.entries() {
            let its_own = gauges.iter().filter(|gauge| gauge.concerns(&entry.subject));
            let downstream = its_own.filter_map(|gauge| gauge.latest()).collect();
            let reading = entry.subject.read();
            let sample = entry.series.lock().add(reading, &tick, downstream);
            entry.history.lock().observe(&sample);
        }
        tick
    }

    fn current_gauges(&self) -> Vec<Arc<DownstreamGauge>> {
        let gauges = self.gauges.lock();
        gauges.iter().filter(|gauge| !gauge.is_stale()).map(|it| Arc::clone(&it.source)).collect()
    }

    fn end_period(&self) -> Tick {
        let time = self.clock.now();
        // On a manual clock the real process has nothing to do with the second that passed.
        if self.clock.is_manual() {
            return Tick { time, seconds: 1.0, process: Process::default() };
        }
        let (probe, last) = &mut *self.probe.lock();
        let seconds = mem::replace(last, Instant::now()).elapsed().as_secs_f64();
        let process = probe.read(seconds);
        *self.process.lock() = process;
        Tick { time, seconds, process }
    }

    /// The process in the last second.
    pub(crate) fn process(&self) -> Process {
        *self.process.lock()
    }

    /// Those that answer, in order of name.
    pub(crate) fn executors(&self) -> Vec<Arc<WatchedExecutor>> {
        let executors = self.executors.lock();
        executors.values().filter(|it| !it.is_stale()).map(|it| Arc::clone(&it.source)).collect()
    }

    pub(crate) fn executor_statuses(&self) -> Vec<ExecutorStatus> {
        self.executors().iter().map(|executor| executor.status()).collect()
    }

    pub(crate) fn executor(&self, name: &str) -> Option<Arc<WatchedExecutor>> {
        self.executors.lock().get(name).map(|executor| Arc::clone(&executor.source))
    }

    /// Each gauge that answers, as it was last read.
    pub(crate) fn downstream(&self) -> Vec<Downstream> {
        self.current_gauges().iter().filter_map(|gauge| gauge.latest()).collect()
    }

    /// The gauges and executors that do not answer.
    pub(crate) fn problems(&self) -> Vec<String> {
        let mut problems: Vec<String> = self
            .gauges
            .lock()
            .iter()
            .filter_map(|it| it.problem("gauge", it.source.name()))
            .collect();
        problems.extend(
            self.executors.lock().iter().filter_map(|(name, it)| it.problem("executor", name)),
        );
        problems
    }
}
