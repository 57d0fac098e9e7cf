//! Each general-purpose pool, set up and called the way its documentation shows.

use std::convert::Infallible;
use std::thread;
use std::time::Duration;

use qubit_executor::service::ExecutorService;

use super::{CAPACITY, Call, Execute, Submit, watch};

/// Longer than any round.
const PATIENCE: Duration = Duration::from_secs(600);

pub type Millpond = millpond::Pool;
pub type Rayon = rayon::ThreadPool;
pub type Tokio = tokio::runtime::Runtime;
pub type Threadpool = threadpool::ThreadPool;
pub type RustyPool = rusty_pool::ThreadPool;
pub type Futures = futures_executor::ThreadPool;
pub type Qubit = qubit_thread_pool::FixedThreadPool;
pub type Channel = crossbeam_channel::Sender<Box<dyn FnOnce() + Send>>;

/// Millpond as every workload starts from: bounded, and producers wait for room.
pub fn bounded() -> millpond::Builder {
    Millpond::builder("bench")
        .queue_capacity(CAPACITY)
        .when_full(millpond::WhenFull::Wait(PATIENCE))
}

impl Execute for Millpond {
    fn new(workers: usize) -> Self {
        watch::pool(bounded().threads(workers).build().unwrap())
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        Self::execute(self, task).unwrap();
    }
}

impl Submit for Millpond {
    type Handle = millpond::Handle<u64>;

    fn submit(&self, task: impl FnOnce() -> u64 + Send + 'static) -> Self::Handle {
        Self::submit(self, task).unwrap()
    }

    fn join(handle: Self::Handle) -> u64 {
        handle.join().unwrap()
    }
}

impl Execute for Rayon {
    fn new(workers: usize) -> Self {
        rayon::ThreadPoolBuilder::new().num_threads(workers).build().unwrap()
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.spawn(task);
    }
}

impl Call for Rayon {
    fn call(&self, task: impl FnOnce() -> u64 + Send + 'static) -> u64 {
        self.install(task)
    }
}

impl Execute for Tokio {
    fn new(workers: usize) -> Self {
        tokio::runtime::Builder::new_current_thread().max_blocking_threads(workers).build().unwrap()
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.spawn_blocking(task);
    }
}

impl Submit for Tokio {
    type Handle = tokio::task::JoinHandle<u64>;

    fn submit(&self, task: impl FnOnce() -> u64 + Send + 'static) -> Self::Handle {
        self.spawn_blocking(task)
    }

    fn join(handle: Self::Handle) -> u64 {
        futures_executor::block_on(handle).unwrap()
    }
}

impl Execute for Threadpool {
    fn new(workers: usize) -> Self {
        Self::new(workers)
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        Self::execute(self, task);
    }
}

impl Execute for RustyPool {
    fn new(workers: usize) -> Self {
        Self::new(workers, workers, PATIENCE)
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        Self::execute(self, task);
    }
}

impl Submit for RustyPool {
    type Handle = rusty_pool::JoinHandle<u64>;

    fn submit(&self, task: impl FnOnce() -> u64 + Send + 'static) -> Self::Handle {
        self.evaluate(task)
    }

    fn join(handle: Self::Handle) -> u64 {
        handle.await_complete()
    }
}

impl Execute for Futures {
    fn new(workers: usize) -> Self {
        Self::builder().pool_size(workers).create().unwrap()
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.spawn_ok(async move { task() });
    }
}

/// Qubit takes fallible `FnMut` closures.
fn for_qubit<T>(task: impl FnOnce() -> T) -> impl FnMut() -> Result<T, Infallible> {
    let mut task = Some(task);
    move || Ok(task.take().expect("a task ran twice")())
}

impl Execute for Qubit {
    /// Unbounded, because a full qubit queue refuses tasks and cannot be waited on.
    fn new(workers: usize) -> Self {
        Self::builder().pool_size(workers).unbounded_queue().build().unwrap()
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        ExecutorService::submit(self, for_qubit(task)).unwrap();
    }
}

impl Submit for Qubit {
    type Handle = qubit_executor::TaskHandle<u64, Infallible>;

    fn submit(&self, task: impl FnOnce() -> u64 + Send + 'static) -> Self::Handle {
        self.submit_callable(for_qubit(task)).unwrap()
    }

    fn join(handle: Self::Handle) -> u64 {
        handle.get().unwrap()
    }
}

/// A channel of `capacity` places that feeds `workers` plain threads.
pub fn channel(workers: usize, capacity: usize) -> Channel {
    let (sender, receiver): (Channel, _) = crossbeam_channel::bounded(capacity);
    for _ in 0..workers {
        let receiver = receiver.clone();
        thread::spawn(move || receiver.iter().for_each(|task| task()));
    }
    sender
}

impl Execute for Channel {
    fn new(workers: usize) -> Self {
        channel(workers, CAPACITY)
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.send(Box::new(task)).unwrap();
    }
}
