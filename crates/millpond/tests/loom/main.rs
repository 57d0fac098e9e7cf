//! Models of the pool's races. Under `--cfg loom` the crate's locks, atomics and threads are
//! loom's, so these explore the shipped code, all but `mutex` through the public API.
//!
//! ```sh
//! RUSTFLAGS="--cfg loom" cargo test -p millpond --test loom --target-dir target/loom
//! ```
//!
//! A lost wake-up shows as loom's "deadlock". Time stands still, except that a wait of one
//! nanosecond runs out. `.ci/mutations` shows that each model fails without the step that it
//! guards.
#![cfg(loom)]

mod adaptive;
mod cancel;
mod credit;
mod mutex;
mod order;
mod retire;
mod settle;
mod shutdown;
mod wake;

use loom::sync::mpsc;
use loom::thread::{self, JoinHandle};
use millpond::{Builder, Pool};

/// In words. Loom's default is too small for an unoptimised build.
const STACK: usize = 1 << 15;

/// Runs `scenario` in every interleaving that has at most this many preemptions.
/// `LOOM_MAX_PREEMPTIONS` overrides the bound.
fn explore(preemptions: usize, scenario: fn()) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound.get_or_insert(preemptions);
    model.check(move || drop(spawn(scenario)));
}

/// Runs `steps` in one interleaving only, so that a model spends its time on the race that follows.
fn set_up<T>(steps: impl FnOnce() -> T) -> T {
    loom::stop_exploring();
    let made = steps();
    loom::explore();
    made
}

/// Runs the rest of the model in one interleaving only. Dropping a pool shuts it down, which has
/// models of its own and would multiply the interleavings of every other.
fn race_is_over() {
    loom::skip_branch();
}

fn spawn<T: Send + 'static>(f: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    thread::Builder::new().stack_size(STACK).spawn(f).unwrap()
}

fn builder() -> Builder {
    Pool::builder("model").stack_size(STACK)
}

/// A fixed pool whose workers are on their way to sleep, and whose fast paths are open.
fn started(threads: usize) -> Pool {
    let pool = builder().threads(threads).build().unwrap();
    assert_eq!(pool.prestart().unwrap(), threads);
    pool
}

/// A pool whose core threads are all asleep.
fn asleep(builder: Builder) -> Pool {
    set_up(|| {
        let pool = builder.build().unwrap();
        pool.prestart().unwrap();
        thread::yield_now();
        pool
    })
}

/// A task that blocks its thread, and the function that lets it return.
fn gate() -> (impl FnOnce() + Send, impl FnOnce() + Send) {
    let (sender, receiver) = mpsc::channel();
    (move || receiver.recv().unwrap(), move || sender.send(()).unwrap())
}
