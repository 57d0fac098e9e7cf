//! The contenders behind common traits. Every call through them is monomorphised.

mod adapters;
mod reply;
mod timers;
pub mod watch;

use std::sync::{Arc, Barrier};

pub use self::adapters::{
    Channel, Futures, Millpond, Qubit, Rayon, RustyPool, Threadpool, Tokio, bounded, channel,
};
pub use self::reply::{ViaCrossbeam, ViaOneshot};
pub use self::timers::{PENDING, Scheduler, far_delay, fill};
pub use crate::workload::CAPACITY;
use crate::workload::Contender;

/// Threads in a pool, unless a workload says otherwise.
pub const WORKERS: usize = 2;

/// A pool that runs closures.
pub trait Execute: Sized + Sync {
    fn new(workers: usize) -> Self;

    fn execute(&self, task: impl FnOnce() + Send + 'static);

    /// A pool whose threads have all started and run a task.
    fn started(workers: usize) -> Self {
        Self::new(workers).warmed(workers)
    }

    /// This pool, once each of its `workers` threads has run a task.
    fn warmed(self, workers: usize) -> Self {
        self.with_workers_held(workers, || ());
        self
    }

    /// Runs `meanwhile` while every worker is stuck in a task.
    fn with_workers_held(&self, workers: usize, meanwhile: impl FnOnce()) {
        let gate = Arc::new(Barrier::new(workers + 1));
        for _ in 0..workers {
            let gate = Arc::clone(&gate);
            self.execute(move || {
                gate.wait();
                gate.wait();
            });
        }
        gate.wait();
        meanwhile();
        gate.wait();
    }
}

/// A pool that hands back results.
pub trait Submit: Execute {
    type Handle;

    fn submit(&self, task: impl FnOnce() -> u64 + Send + 'static) -> Self::Handle;

    fn join(handle: Self::Handle) -> u64;
}

/// A pool that runs one task while the caller waits.
pub trait Call: Execute {
    fn call(&self, task: impl FnOnce() -> u64 + Send + 'static) -> u64;
}

impl<P: Submit> Call for P {
    fn call(&self, task: impl FnOnce() -> u64 + Send + 'static) -> u64 {
        P::join(self.submit(task))
    }
}

/// The JDK's general executors, on one of the Java program's workloads.
pub fn jdk(workload: &'static str, parameters: &[u64]) -> Vec<Contender> {
    ["jdk/linked", "jdk/array", "jdk/fork-join"]
        .map(|name| Contender::java(name, workload, parameters))
        .into()
}

/// One contender a listed pool, whose round is `$round` with `$P` standing for the pool's type.
macro_rules! contenders {
    (|$P:ident| $round:expr; $($name:literal => $pool:ty),+ $(,)?) => {
        vec![$($crate::workload::Contender::rust($name, || {
            type $P = $pool;
            $round
        })),+]
    };
}

/// [`contenders`] for every [`Execute`] pool.
macro_rules! executors {
    (|$P:ident| $round:expr) => {{
        use $crate::pools::*;
        contenders!(|$P| $round;
            "millpond" => Millpond,
            "rayon" => Rayon,
            "tokio" => Tokio,
            "threadpool" => Threadpool,
            "rusty_pool" => RustyPool,
            "futures" => Futures,
            "qubit" => Qubit,
            "channel" => Channel,
        )
    }};
}

/// [`contenders`] for every [`Submit`] pool.
macro_rules! submitters {
    (|$P:ident| $round:expr) => {{
        use $crate::pools::*;
        contenders!(|$P| $round;
            "millpond" => Millpond,
            "rayon/oneshot" => ViaOneshot<Rayon>,
            "rayon/crossbeam" => ViaCrossbeam<Rayon>,
            "tokio" => Tokio,
            "threadpool/oneshot" => ViaOneshot<Threadpool>,
            "threadpool/crossbeam" => ViaCrossbeam<Threadpool>,
            "rusty_pool" => RustyPool,
            "futures/oneshot" => ViaOneshot<Futures>,
            "futures/crossbeam" => ViaCrossbeam<Futures>,
            "qubit" => Qubit,
            "channel/oneshot" => ViaOneshot<Channel>,
            "channel/crossbeam" => ViaCrossbeam<Channel>,
        )
    }};
}

/// [`contenders`] for every [`Scheduler`].
macro_rules! schedulers {
    (|$P:ident| $round:expr) => {
        $crate::pools::contenders!(|$P| $round;
            "millpond" => millpond::Pool,
            "scheduled-thread-pool" => scheduled_thread_pool::ScheduledThreadPool,
        )
    };
}

pub(crate) use {contenders, executors, schedulers, submitters};
