//! Starts a thread that has the pool's name, stack and scheduling, whichever thread asks for it.

use std::sync::{Arc, LazyLock};
use std::time::Duration;
use std::{env, io};

use crate::metrics::CpuMeter;
use crate::sync::contain;
use crate::sync::thread::{self, JoinHandle};
use crate::sys::Scheduling;
use crate::task::{OwnerId, frame};

pub(in crate::pool) type Body = Box<dyn FnOnce() + Send>;
pub(in crate::pool) type Spawner =
    Box<dyn Fn(thread::Builder, Body) -> io::Result<JoinHandle<()>> + Send + Sync>;

/// Added to every stack, for the tasks that wait beneath one that runs in place. So that task too
/// has all that it was promised. Untouched stack costs only address space.
const SPARE_STACK: usize = if cfg!(loom) { 0 } else { 1 << 20 };

/// What std gives a thread, which it has no way to ask for.
static DEFAULT_STACK: LazyLock<usize> = LazyLock::new(|| {
    env::var("RUST_MIN_STACK").ok().and_then(|bytes| bytes.parse().ok()).unwrap_or(2 << 20)
});

pub(in crate::pool) struct ThreadFactory {
    spawner: Option<Spawner>,
    stack_size: usize,
    scheduling: Scheduling,
    cpu: Arc<CpuMeter>,
}

impl ThreadFactory {
    /// Its threads get the scheduling of the thread that calls this.
    pub(in crate::pool) fn new(spawner: Option<Spawner>, stack_size: Option<usize>) -> Self {
        Self {
            spawner,
            stack_size: stack_size.unwrap_or_else(|| *DEFAULT_STACK),
            scheduling: Scheduling::of_this_thread(),
            cpu: Arc::default(),
        }
    }

    /// The CPU time of every thread that it has started.
    pub(in crate::pool) fn cpu_time(&self) -> Option<Duration> {
        self.cpu.read()
    }

    pub(in crate::pool) fn spawn(
        &self,
        pool: OwnerId,
        name: String,
        life: Body,
    ) -> io::Result<JoinHandle<()>> {
        let (promised, cpu) = (self.stack_size, Arc::clone(&self.cpu));
        let builder =
            thread::Builder::new().name(name).stack_size(promised.saturating_add(SPARE_STACK));
        let body = move || frame::as_member(pool, promised, SPARE_STACK, || cpu.measure(life));
        let spawned = match &self.spawner {
            Some(spawner) => self.with_scheduling(|| contain(|| spawner(builder, Box::new(body)))),
            None => {
                let scheduling = self.scheduling.clone();
                contain(|| {
                    builder.spawn(move || {
                        scheduling.adopt();
                        body();
                    })
                })
            }
        };
        spawned.unwrap_or_else(|| Err(io::Error::other("the thread spawner panicked")))
    }

    /// Calls `spawn` on a thread that has the pool's scheduling, for the new thread to inherit.
    ///
    /// The new thread cannot adopt it by itself here, because that would undo whatever the user's
    /// spawner has set before it calls the body.
    fn with_scheduling<R: Send>(&self, spawn: impl FnOnce() -> Option<R> + Send) -> Option<R> {
        if self.scheduling == Scheduling::of_this_thread() {
            return spawn();
        }
        let mut spawn = Some(spawn);
        let spawned = std::thread::scope(|scope| {
            let builder = std::thread::Builder::new().name("millpond-helper".into());
            let go_between = builder.spawn_scoped(scope, || {
                self.scheduling.adopt();
                spawn.take()?()
            });
            go_between.ok()?.join().ok()?
        });
        // If there was no thread to spare for the go-between, the spawner is still to be called.
        spawned.or_else(|| spawn?())
    }
}

pub(in crate::pool) fn body_dropped() -> io::Error {
    io::Error::other("the thread spawner dropped the thread's body without running it")
}
