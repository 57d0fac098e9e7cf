//! Takes the samples: of pools and limiters, the process, gauges, other executors and job queues.

mod executors;
mod gauges;
mod queues;

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;
use std::time::Instant;

pub(crate) use executors::WatchedExecutor;
pub use executors::{Executor, ExecutorReading};
pub use gauges::DownstreamGauge;
pub(crate) use queues::Queues;

use crate::Error;
use crate::catalog::Catalog;
use crate::clock::Clock;
use crate::lock::Lock;
use crate::names::check_room;
use crate::probe::Probe;
use crate::window::{Downstream, Process, Tick};

pub(crate) struct Monitor {
    catalog: Arc<Catalog>,
    clock: Arc<Clock>,
    /// With the time of its last reading.
    probe: Lock<(Probe, Instant)>,
    process: Lock<Process>,
    gauges: Lock<Vec<Arc<DownstreamGauge>>>,
    executors: Lock<BTreeMap<String, Arc<WatchedExecutor>>>,
    pub(crate) queues: Queues,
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
        let is_taken = gauges.iter().any(|other| other.name() == gauge.name());
        check_room("gauge", gauge.name(), is_taken, gauges.len())?;
        gauges.push(Arc::new(gauge));
        Ok(())
    }

    pub(crate) fn add_executor(&self, name: String, executor: impl Executor) -> Result<(), Error> {
        let watched = Arc::new(WatchedExecutor::new(name.clone(), executor));
        self.catalog.reserve(&name)?;
        self.executors.lock().insert(name, watched);
        Ok(())
    }

    /// Adds a sample to every window, and says what period it covers.
    pub(crate) fn sample(&self) -> Tick {
        let tick = self.end_period();
        if self.clock.is_manual() {
            self.queues.poll();
        }
        // The pools are read before any user code can delay that.
        let entries = self.catalog.entries();
        let readings: Vec<_> = entries.iter().map(|entry| entry.subject.read()).collect();
        let gauges = self.gauges.lock().clone();
        gauges.iter().for_each(|gauge| gauge.read());

        for (reading, entry) in readings.into_iter().zip(&entries) {
            let its_own = gauges.iter().filter(|gauge| gauge.concerns(&entry.subject));
            let downstream = its_own.filter_map(|gauge| gauge.latest()).collect();
            let sample = entry.series.lock().add(reading, &tick, downstream);
            entry.history.lock().observe(&sample);
        }
        self.executors().iter().for_each(|executor| executor.sample(&tick));
        tick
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

    /// In order of name.
    pub(crate) fn executors(&self) -> Vec<Arc<WatchedExecutor>> {
        self.executors.lock().values().cloned().collect()
    }

    pub(crate) fn executor(&self, name: &str) -> Option<Arc<WatchedExecutor>> {
        self.executors.lock().get(name).cloned()
    }

    /// Each gauge as it was last read.
    pub(crate) fn downstream(&self) -> Vec<Downstream> {
        self.gauges.lock().iter().filter_map(|gauge| gauge.latest()).collect()
    }
}
