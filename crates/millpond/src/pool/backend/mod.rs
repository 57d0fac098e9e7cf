//! Where a pool's workers run: on threads of their own, or as jobs of rayon's scheduler.
//!
//! This is the only seam between the two. The rest of the pool asks what it needs to know, such as
//! whether tasks share threads, and never names rayon.

mod factory;
#[cfg(feature = "rayon")]
mod stealing;

use std::io;

pub(super) use factory::{Body, Spawner, ThreadFactory, body_dropped};

use crate::sync::thread::JoinHandle;

pub(super) enum Backend {
    Threads,
    #[cfg(feature = "rayon")]
    WorkStealing(stealing::Scheduler),
}

impl Backend {
    #[cfg(feature = "rayon")]
    pub(super) fn work_stealing(threads: usize) -> Self {
        Self::WorkStealing(stealing::Scheduler::new(threads))
    }

    /// The number of threads, if they all start together and stay until the pool ends.
    pub(super) fn fixed_threads(&self) -> Option<usize> {
        match self {
            Self::Threads => None,
            #[cfg(feature = "rayon")]
            Self::WorkStealing(scheduler) => Some(scheduler.threads()),
        }
    }

    /// Whether a thread may run a piece of one task on top of another, out of the pool's sight.
    ///
    /// If so, a worker has no thread of its own. It runs one task and returns, so that a thread is
    /// never kept for longer, and an idle worker is no promise that a thread is free.
    #[inline]
    pub(super) fn shares_threads(&self) -> bool {
        !matches!(self, Self::Threads)
    }

    /// Starts a new worker, and gives its thread if it has one of its own.
    pub(super) fn start(
        &self,
        number: u64,
        worker: Body,
        spawn: &dyn Fn(u64, Body) -> io::Result<JoinHandle<()>>,
    ) -> io::Result<Option<JoinHandle<()>>> {
        match self {
            Self::Threads => spawn(number, worker).map(Some),
            #[cfg(feature = "rayon")]
            Self::WorkStealing(scheduler) => scheduler.start(worker, spawn).map(|()| None),
        }
    }

    /// Starts again a worker that returned for lack of a thread of its own.
    pub(super) fn resume(&self, worker: Body) {
        match self {
            Self::Threads => drop(worker),
            #[cfg(feature = "rayon")]
            Self::WorkStealing(scheduler) => scheduler.resume(worker),
        }
    }

    /// Lets the threads that outlive the workers end, and gives them to be joined.
    pub(super) fn stop(&self) -> Vec<JoinHandle<()>> {
        match self {
            Self::Threads => Vec::new(),
            #[cfg(feature = "rayon")]
            Self::WorkStealing(scheduler) => scheduler.stop(),
        }
    }
}
