//! One second's work: read everything, and add it to the histories.

use std::time::Instant;

use super::Registry;
use crate::probe::Probe;
use crate::window::{Process, Tick};

pub(super) struct Sampler {
    probe: Probe,
    last: Instant,
    process: Process,
}

impl Sampler {
    pub(super) fn new() -> Self {
        Self { probe: Probe::new(), last: Instant::now(), process: Process::default() }
    }

    /// On a manual clock the real process has nothing to do with the second that passed.
    fn tick(&mut self, manual: bool) -> (f64, Process) {
        if manual {
            return (1.0, Process::default());
        }
        let seconds = std::mem::replace(&mut self.last, Instant::now()).elapsed().as_secs_f64();
        self.process = self.probe.read(seconds);
        (seconds, self.process)
    }
}

impl Registry {
    pub(super) fn sample(&self) {
        let (seconds, process) = self.0.sampler.lock().tick(self.0.manual.is_some());
        let tick = Tick { time: self.now(), seconds, process };
        // The pools are read before any user code can delay that.
        let readings: Vec<_> = self.entries().into_iter().map(|e| (e.subject.read(), e)).collect();
        let gauges = self.0.gauges.lock().clone();
        let values: Vec<_> = gauges.iter().filter_map(|g| Some((g, g.read()?))).collect();

        for (reading, entry) in readings {
            let its_own = values.iter().filter(|(gauge, _)| gauge.concerns(&entry.subject));
            let downstream = its_own.map(|(_, value)| value.clone()).collect();
            let sample = entry.series.lock().add(reading, &tick, downstream);
            entry.history.lock().observe(&sample);
        }
        self.executors().iter().for_each(|executor| executor.sample(&tick));
        self.keep_books();
        self.mind_fleet();
        self.raise_alerts(&tick);
    }

    /// The process in the last second.
    pub(crate) fn process(&self) -> Process {
        self.0.sampler.lock().process
    }
}
