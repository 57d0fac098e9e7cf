//! Describes a pool.

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use super::settings::Shape;
use super::state::{Config, Shared};
use super::{Growth, Pool, Settings, WhenFull};
use crate::context::Propagator;
use crate::metrics::Kinds;
use crate::sync::spin::cpus;
use crate::sync::thread::{self, JoinHandle};
use crate::task::Reporter;
use crate::time::Clock;
use crate::{Error, ErrorKind, ManualClock, Observer, Unstarted};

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
    reporter: Reporter,
    core_threads: Option<usize>,
    max_threads: Option<usize>,
    settings: Settings,
    config: Config,
}

impl Builder {
    pub(super) fn new(name: String) -> Self {
        let reporter = Reporter {
            pool: name.into(),
            clock: Clock::Real,
            kinds: Kinds::new(),
            observers: Vec::new(),
        };
        let (settings, config) = (Settings::DEFAULT, Config::default());
        Self { reporter, core_threads: None, max_threads: None, settings, config }
    }

    /// Sets both `core_threads` and `max_threads`.
    #[doc(alias = "newFixedThreadPool")]
    pub fn threads(self, n: usize) -> Self {
        self.core_threads(n).max_threads(n)
    }

    /// Sets [`Settings::core_threads`]. Default: the CPUs available, capped by `max_threads`.
    pub fn core_threads(mut self, n: usize) -> Self {
        self.core_threads = Some(n);
        self
    }

    /// Sets [`Settings::max_threads`]. Default: `core_threads`.
    pub fn max_threads(mut self, n: usize) -> Self {
        self.max_threads = Some(n);
        self
    }

    /// One task at a time, for good: more threads or `CallerRuns` is `Invalid`, at build or live.
    ///
    /// Nor does a task run inside another's `join`, so a task that joins a later one of the same
    /// pool gets `Deadlock`.
    #[doc(alias = "newSingleThreadExecutor")]
    pub fn serial(mut self) -> Self {
        self.config.shape.serial = true;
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
    /// meantime, so hold no lock across one. And the halves that other threads steal carry neither
    /// the task's context nor its cancellation.
    #[cfg(feature = "rayon")]
    #[doc(alias = "ForkJoinPool", alias = "newWorkStealingPool")]
    pub fn work_stealing(mut self, n: usize) -> Self {
        self.config.shape.stealing = Some(n);
        self.threads(n)
    }

    /// Offers `f` each unkeyed, unscoped task that finds no room. Handing it back applies
    /// `when_full`. It runs on the submitting thread.
    ///
    /// ```
    /// # use millpond::Pool;
    /// let spare = Pool::builder("spare").threads(1).build()?;
    /// let pool = Pool::builder("main").overflow(move |task| spare.adopt(task)).build()?;
    /// # Ok::<(), millpond::Error>(())
    /// ```
    pub fn overflow(
        mut self,
        f: impl Fn(Unstarted) -> Result<(), Unstarted> + Send + Sync + 'static,
    ) -> Self {
        self.config.overflow = Some(Box::new(f));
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
        self.config.spawner = Some(Box::new(f));
        self
    }

    /// Stack size of each thread, in bytes.
    pub fn stack_size(mut self, bytes: usize) -> Self {
        self.config.stack_size = Some(bytes);
        self
    }

    /// Adds an observer.
    pub fn observer(mut self, observer: impl Observer) -> Self {
        self.reporter.observers.push(Box::new(observer));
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
        self.config.propagators.push(Propagator::new(get, wrap));
        self
    }

    /// Drives delays, repeats, timeouts and `current::sleep` by hand. Blocking waits keep real time.
    pub fn clock(mut self, clock: &ManualClock) -> Self {
        self.reporter.clock = Clock::Manual(clock.clone());
        self
    }

    /// Sets [`Settings::keep_alive`].
    pub fn keep_alive(mut self, d: Duration) -> Self {
        self.settings.keep_alive = d;
        self
    }

    /// Sets [`Settings::core_timeout`].
    pub fn core_timeout(mut self, on: bool) -> Self {
        self.settings.core_timeout = on;
        self
    }

    /// Sets [`Settings::queue_capacity`].
    pub fn queue_capacity(mut self, n: usize) -> Self {
        self.settings.queue_capacity = n;
        self
    }

    /// Sets [`Settings::queue_bytes`].
    pub fn queue_bytes(mut self, n: usize) -> Self {
        self.settings.queue_bytes = n;
        self
    }

    /// Sets [`Settings::scheduled_capacity`].
    pub fn scheduled_capacity(mut self, n: usize) -> Self {
        self.settings.scheduled_capacity = n;
        self
    }

    /// Sets [`Settings::max_waiters`].
    pub fn max_waiters(mut self, n: usize) -> Self {
        self.settings.max_waiters = n;
        self
    }

    /// Sets [`Settings::when_full`].
    pub fn when_full(mut self, policy: WhenFull) -> Self {
        self.settings.when_full = policy;
        self
    }

    /// Sets [`Settings::growth`].
    pub fn growth(mut self, growth: Growth) -> Self {
        self.settings.growth = growth;
        self
    }

    /// Sets [`Settings::queue_timeout`].
    pub fn queue_timeout(mut self, d: Duration) -> Self {
        self.settings.queue_timeout = Some(d);
        self
    }

    /// Sets [`Settings::run_timeout`].
    pub fn run_timeout(mut self, d: Duration) -> Self {
        self.settings.run_timeout = Some(d);
        self
    }

    /// Validates and builds. It starts no thread.
    pub fn build(self) -> Result<Pool, Error> {
        let Self { reporter, core_threads, max_threads, mut settings, config } = self;
        check_name("pool", &reporter.pool)?;
        let Shape { serial, .. } = config.shape;
        let max_threads = max_threads.or(serial.then_some(1));
        settings.core_threads =
            core_threads.unwrap_or_else(|| cpus().min(max_threads.unwrap_or(usize::MAX)));
        settings.max_threads = max_threads.unwrap_or(settings.core_threads);
        settings.check(&reporter.pool, config.shape)?;
        Ok(Pool::new(Shared::new(Arc::new(reporter), config, settings)))
    }
}

/// A name goes into thread names, logs and metric labels.
pub(crate) fn check_name(what: &str, name: &str) -> Result<(), Error> {
    let problem = if name.is_empty() {
        "the name is empty; give it one that says what it is for"
    } else if name.contains(char::is_control) {
        "the name has a control character; use printable ones"
    } else {
        return Ok(());
    };
    Err(Error::new(ErrorKind::Invalid, format!("{what} {name:?}: {problem}")))
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("name", &self.reporter.pool).finish_non_exhaustive()
    }
}
