//! A window that grows by a sample with each reading.

use std::sync::Arc;

use super::{Downstream, Reading, Sample, Tick, Window};

#[derive(Debug)]
pub(crate) struct Series {
    last: Reading,
    pub(crate) window: Window,
}

impl Series {
    pub(crate) fn new(first: Reading) -> Self {
        Self { last: first, window: Window::default() }
    }

    pub(crate) fn add(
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
