//! The CPU time of a changing set of threads.

use std::time::Duration;

use slab::Slab;

use crate::sync::Lock;
use crate::sys::CpuClock;

/// It has a lock of its own because each thread costs a system call to read.
#[derive(Debug, Default)]
pub(crate) struct CpuMeter(Lock<Threads>);

#[derive(Debug, Default)]
struct Threads {
    live: Slab<CpuClock>,
    ended: Duration,
}

impl CpuMeter {
    /// Counts the calling thread's CPU time until `life` returns.
    pub(crate) fn measure(&self, life: impl FnOnce()) {
        let Some(clock) = CpuClock::of_this_thread() else { return life() };
        let index = self.0.lock().live.insert(clock);
        life();
        let mut threads = self.0.lock();
        threads.live.remove(index);
        threads.ended += clock.read().unwrap_or_default();
    }

    pub(crate) fn read(&self) -> Option<Duration> {
        CpuClock::SUPPORTED.then(|| {
            let threads = self.0.lock();
            let live = threads.live.iter().filter_map(|(_, clock)| clock.read());
            threads.ended + live.sum::<Duration>()
        })
    }
}
