//! One named pool or limiter, with its history and its samples.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::lock::Lock;
use crate::settings::{SettingsHistory, Subject};
use crate::window::{Downstream, Reading, Sample, Tick, Window};

#[derive(Debug)]
pub(crate) struct Entry {
    pub(crate) subject: Subject,
    pub(crate) history: Lock<SettingsHistory>,
    pub(crate) series: Lock<Series>,
    /// The registry built it, from the config.
    pub(super) described: bool,
    /// The program has it. Set under the lock of the registry's table, and never unset.
    in_use: AtomicBool,
}

impl Entry {
    pub(super) fn new(subject: Subject, history: SettingsHistory, described: bool) -> Arc<Self> {
        let (series, in_use) =
            (Lock::new(Series::new(subject.read())), AtomicBool::new(!described));
        Arc::new(Self { subject, history: Lock::new(history), series, described, in_use })
    }

    pub(super) fn in_use(&self) -> bool {
        self.in_use.load(Ordering::Relaxed)
    }

    pub(super) fn mark_in_use(&self) {
        self.in_use.store(true, Ordering::Relaxed);
    }
}

#[derive(Debug)]
pub(crate) struct Series {
    last: Reading,
    pub(crate) window: Window,
}

impl Series {
    pub(super) fn new(first: Reading) -> Self {
        Self { last: first, window: Window::default() }
    }

    pub(super) fn add(
        &mut self,
        now: Reading,
        tick: &Tick,
        gauges: Vec<Downstream>,
    ) -> Arc<Sample> {
        let sample = Arc::new(Sample::between(&self.last, &now, tick, gauges));
        self.last = now;
        self.window.push(Arc::clone(&sample));
        sample
    }
}
