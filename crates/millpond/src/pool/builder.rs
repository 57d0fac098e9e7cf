//! Describes a pool.

use std::time::Duration;
use std::{fmt, io};

use super::backend::{Backend, Spawner, ThreadFactory};
use super::front::Pool;
use super::settings::{Growth, Settings, Shape, WhenFull};
use super::state::{Config, Overflow, Shared};
use super::{exit, thread_body, tuning};
use crate::context::Propagator;
use crate::error::{Error, ErrorKind};
use crate::name::check_name;
use crate::sync::spin::cpus;
use crate::sync::thread::{self, JoinHandle};
use crate::task::{Observer, Reporter, Unstarted};
use crate::time::{Clock, ManualClock, Timekeeper};

/// Describes a pool. Nothing is checked until [`build`](Self::build).
///
/// ```
/// use std::time::Duration;
/// use millpond::{Pool, WhenFull};
///
/// let pool = Pool::builder("render")
///     .core_threads(4)
///     .max_threads(8)
///     .queue_capacity(200)
///     .when_full(WhenFull::Wait(Duration::from_millis(50)))
///     .build()?;
/// # Ok::<(), millpond::Error>(())
/// ```
#[must_use]
pub struct Builder {
    name: String,
    core_threads: Option<usize>,
    max_threads: Option<usize>,
    settings: Settings,
    chosen: Vec<&'static str>,
    serial: bool,
    backend: Backend,
    spawner: Option<Spawner>,
    stack_size: Option<usize>,
    overflow: Option<Overflow>,
    propagators: Vec<Propagator>,
    observers: Vec<Box<dyn Observer>>,
    clock: Clock,
    exit_grace: Duration,
}

impl Pool {
    /// Starts describing a pool whose threads are `name-1`, `name-2` and so on.
    pub fn builder(name: impl Into<String>) -> Builder {
        Builder {
            name: name.into(),
            core_threads: None,
            max_threads: None,
            settings: Settings::DEFAULT,
            chosen: Vec::new(),
            serial: false,
            backend: Backend::Threads,
            spawner: None,
            stack_size: None,
            overflow: None,
            propagators: Vec::new(),
            observers: Vec::new(),
            clock: Clock::Real,
            exit_grace: exit::DEFAULT_GRACE,
        }
    }
}

impl Builder {
    /// Sets both `core_threads` and `max_threads`.
    #[doc(alias = "newFixedThreadPool")]
    pub fn threads(self, n: usize) -> Self {
        self.core_threads(n).max_threads(n)
    }

    /// Sets [`Settings::core_threads`]. Default: the CPUs available, capped by `max_threads`.
    pub fn core_threads(mut self, n: usize) -> Self {
        self.core_threads = Some(n);
        self.chosen.push("core_threads");
        self
    }

    /// Sets [`Settings::max_threads`]. Default: `core_threads`.
    pub fn max_threads(mut self, n: usize) -> Self {
        self.max_threads = Some(n);
        self.chosen.push("max_threads");
        self
    }

    /// One task at a time, for good: more threads or `CallerRuns` is `Invalid`, at build or live.
    ///
    /// Nor does a task run inside another's `join`, so a task that joins a later one of the same
    /// pool gets `Deadlock`.
    #[doc(alias = "newSingleThreadExecutor")]
    pub fn serial(mut self) -> Self {
        self.serial = true;
        self
    }

    /// No core threads, no queue, at most `max` threads.
    #[doc(alias = "newCachedThreadPool")]
    pub fn cached(self, max: usize) -> Self {
        self.core_threads(0).max_threads(max).queue_capacity(0)
    }

    /// Runs tasks on `n` threads of rayon's scheduler, so that `par_iter` and `rayon::join` inside
    /// a task use them too. Admission, handles and the ledger are as on any pool.
    ///
    /// All the threads start with the first task, and their number cannot change. Two things come
    /// with rayon. A thread that waits in one of its joins may run another task of this pool in the
    /// meantime, so hold no lock across one. And since nothing can tell whose piece of work a
    /// thread is running, tasks get no context and no signal: use
    /// [`current::with_token`](crate::current::with_token) for those.
    #[cfg(feature = "rayon")]
    #[doc(alias = "ForkJoinPool", alias = "newWorkStealingPool")]
    pub fn work_stealing(mut self, n: usize) -> Self {
        self.backend = Backend::work_stealing(n);
        self.threads(n)
    }

    /// Offers `f` each unkeyed, unscoped task that finds no room. Handing it back, or panicking
    /// with it, applies `when_full`. It runs on the submitting thread.
    ///
    /// ```
    /// # use millpond::Pool;
    /// let spare = Pool::builder("spare").threads(1).build()?;
    /// let pool = Pool::builder("main").overflow(move |task| spare.adopt(task)).build()?;
    /// # Ok::<(), millpond::Error>(())
    /// ```
    ///
    /// `f` may run the task, keep it, or give it to another pool with [`Pool::adopt`]. The task's
    /// handle works wherever it goes. A panic in `f` is logged.
    pub fn overflow(
        mut self,
        f: impl Fn(Unstarted) -> Result<(), Unstarted> + Send + Sync + 'static,
    ) -> Self {
        self.overflow = Some(Box::new(f));
        self
    }

    /// Starts each thread, and so can wrap its whole life. The `thread::Builder` has the name and
    /// stack size. Dropping the body unrun counts as a failed start.
    #[doc(alias = "ThreadFactory")]
    pub fn thread_spawner(
        mut self,
        f: impl Fn(thread::Builder, Box<dyn FnOnce() + Send>) -> io::Result<JoinHandle<()>>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        self.spawner = Some(Box::new(f));
        self
    }

    /// The stack that each task can count on, in bytes. A thread has 1 MiB more, for joins.
    pub fn stack_size(mut self, bytes: usize) -> Self {
        self.stack_size = Some(bytes);
        self
    }

    /// Adds an observer.
    pub fn observer(mut self, observer: impl Observer) -> Self {
        self.observers.push(Box::new(observer));
        self
    }

    /// Carries foreign context: `get` runs at submission, and `wrap` around the task, which it must
    /// call once. The first one added is the outermost. A task that `wrap` skips has `Failed`.
    #[doc(alias = "TaskDecorator")]
    pub fn propagate<C: Send + 'static>(
        mut self,
        get: impl Fn() -> C + Send + Sync + 'static,
        wrap: impl Fn(C, &mut dyn FnMut()) + Send + Sync + 'static,
    ) -> Self {
        self.propagators.push(Propagator::new(get, wrap));
        self
    }

    /// Drives delays, repeats, timeouts and `current::sleep` by hand. Blocking waits keep real time.
    pub fn clock(mut self, clock: &ManualClock) -> Self {
        self.clock = Clock::Manual(clock.clone());
        self
    }

    /// Sets [`Settings::keep_alive`].
    pub fn keep_alive(mut self, d: Duration) -> Self {
        self.settings.keep_alive = d;
        self.chosen.push("keep_alive");
        self
    }

    /// Sets [`Settings::core_timeout`].
    pub fn core_timeout(mut self, on: bool) -> Self {
        self.settings.core_timeout = on;
        self.chosen.push("core_timeout");
        self
    }

    /// Sets [`Settings::queue_capacity`].
    pub fn queue_capacity(mut self, n: usize) -> Self {
        self.settings.queue_capacity = n;
        self.chosen.push("queue_capacity");
        self
    }

    /// Sets [`Settings::queue_bytes`].
    pub fn queue_bytes(mut self, n: usize) -> Self {
        self.settings.queue_bytes = n;
        self.chosen.push("queue_bytes");
        self
    }

    /// Sets [`Settings::scheduled_capacity`].
    pub fn scheduled_capacity(mut self, n: usize) -> Self {
        self.settings.scheduled_capacity = n;
        self.chosen.push("scheduled_capacity");
        self
    }

    /// Sets [`Settings::max_waiters`].
    pub fn max_waiters(mut self, n: usize) -> Self {
        self.settings.max_waiters = n;
        self.chosen.push("max_waiters");
        self
    }

    /// Sets [`Settings::when_full`].
    pub fn when_full(mut self, policy: WhenFull) -> Self {
        self.settings.when_full = policy;
        self.chosen.push("when_full");
        self
    }

    /// Sets [`Settings::growth`].
    pub fn growth(mut self, growth: Growth) -> Self {
        self.settings.growth = growth;
        self.chosen.push("growth");
        self
    }

    /// Sets [`Settings::queue_timeout`].
    pub fn queue_timeout(mut self, d: Duration) -> Self {
        self.settings.queue_timeout = Some(d);
        self.chosen.push("queue_timeout");
        self
    }

    /// Sets [`Settings::run_timeout`].
    pub fn run_timeout(mut self, d: Duration) -> Self {
        self.settings.run_timeout = Some(d);
        self.chosen.push("run_timeout");
        self
    }

    /// Sets [`Settings::deadline`].
    pub fn deadline(mut self, d: Duration) -> Self {
        self.settings.deadline = Some(d);
        self.chosen.push("deadline");
        self
    }

    /// Sets [`Settings::tenant_threads`].
    pub fn tenant_threads(mut self, n: usize) -> Self {
        self.settings.tenant_threads = n;
        self.chosen.push("tenant_threads");
        self
    }

    /// How long a normal exit of the process waits for this pool's accepted tasks, once the pool
    /// has been dropped or shut down. Default: 10 s. What is left is reported on standard error.
    ///
    /// A pool that is still open, such as one in a `static`, gets 50 ms at most.
    ///
    /// All pools are waited for at once, and the wait ends as soon as their work is done. It does
    /// not cover a timer that is due after the limit, or a task that was cancelled or timed out.
    /// There is no wait for a pool that has given a [`close`](Pool::close) report, or whose own
    /// task is the one that exits.
    pub fn exit_grace(mut self, d: Duration) -> Self {
        self.exit_grace = d;
        self
    }

    /// Validates and builds. It starts no thread.
    ///
    /// On Linux, the pool's threads get the CPU affinity of the thread that calls this, and its
    /// priority where the system allows.
    ///
    /// # Errors
    ///
    /// These are `Invalid`, here and in [`Pool::reconfigure`], with a message that says what to
    /// change:
    ///
    /// - `max_threads` of 0, or below `core_threads`.
    /// - A `deadline` or `tenant_threads` of 0.
    /// - `core_timeout` with a `keep_alive` of 0.
    /// - `DiscardOldest` with a `queue_capacity` of 0.
    /// - More than one thread, `CallerRuns` or adaptive growth on a serial pool.
    /// - Another thread count, `core_timeout`, `tenant_threads`, adaptive growth or `propagate` on
    ///   a work-stealing pool.
    /// - A name that is empty or has a control character.
    pub fn build(self) -> Result<Pool, Error> {
        check_name("pool", &self.name)?;
        let shape = Shape { serial: self.serial, fixed_threads: self.backend.fixed_threads() };
        let max_threads = self.max_threads.or(self.serial.then_some(1));
        let core_threads =
            self.core_threads.unwrap_or_else(|| cpus().min(max_threads.unwrap_or(usize::MAX)));
        let settings = Settings {
            core_threads,
            max_threads: max_threads.unwrap_or(core_threads),
            ..self.settings
        };
        settings.check(&self.name, shape)?;
        if self.backend.shares_threads() && !self.propagators.is_empty() {
            let message = format!(
                "pool {:?}: a work-stealing pool would show one task's context to another, so it \
                 cannot `propagate`; capture the value in the task's closure",
                self.name
            );
            return Err(Error::new(ErrorKind::Invalid, message));
        }

        let config = Config {
            shape,
            backend: self.backend,
            factory: ThreadFactory::new(self.spawner, self.stack_size),
            overflow: self.overflow,
            propagators: self.propagators,
            exit_grace: self.exit_grace,
            chosen: self.chosen,
            thread_body: thread_body::new,
        };
        let reporter = Reporter::new(&self.name, Timekeeper::new(self.clock), self.observers);
        let shared = Shared::new(reporter, config, settings);
        tuning::follow(&shared, &mut shared.lock_head());
        exit::register(&shared);
        Ok(Pool::new(shared))
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("name", &self.name).finish_non_exhaustive()
    }
}
