//! What can change while a pool runs, and which combinations make sense.

use std::time::Duration;

use crate::error::Error;
use crate::problem::SettingsProblem;
use crate::time::{self, NEVER, Nanos};

/// No limit, for any capacity.
pub const UNBOUNDED: usize = usize::MAX;

/// What can change live: plain data, so it can be compared, stored and reverted.
///
/// Shrinking a limit evicts and signals nothing. What is over the limit drains as usual.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Settings {
    /// Threads kept while idle. Lowering it leaves the surplus to `keep_alive`.
    #[doc(alias = "corePoolSize")]
    pub core_threads: usize,
    /// Most threads at once. Above a lowered maximum, a thread leaves before its next task.
    #[doc(alias = "maximumPoolSize")]
    pub max_threads: usize,
    /// How long a spare thread idles; default 60 s.
    #[doc(alias = "keepAliveTime")]
    pub keep_alive: Duration,
    /// Whether core threads time out too.
    #[doc(alias = "allowCoreThreadTimeOut")]
    pub core_timeout: bool,
    /// Most waiting tasks; default 1,024; 0 hands off. Idle threads are room on top of this.
    pub queue_capacity: usize,
    /// Most declared bytes waiting; default [`UNBOUNDED`]. A larger task is `Full` at once.
    pub queue_bytes: usize,
    /// Most timers and `then` steps that have not started; default 65,536. Beyond it they are
    /// `Full` when created.
    pub scheduled_capacity: usize,
    /// Most callers waiting for room; default 65,536.
    pub max_waiters: usize,
    /// What happens with no room; default `Reject`.
    #[doc(alias = "RejectedExecutionHandler")]
    pub when_full: WhenFull,
    /// Whether to queue first, grow first, or find the best size; default `QueueFirst`.
    pub growth: Growth,
    /// Longest wait in the queue, after which a task is `Expired`. A change applies to the tasks
    /// already there.
    pub queue_timeout: Option<Duration>,
    /// Longest run, after which a task is `TimedOut` and signalled. A change applies to the tasks
    /// already running.
    pub run_timeout: Option<Duration>,
    /// How long callers wait for a result. Set it on any pool that serves requests.
    ///
    /// It acts as a [`timeout`](crate::Submitter::timeout) for every task, also those already
    /// there. And once the queue has not been empty for this long, tasks are shed after a quarter
    /// of the wait that they could afford, so that the rest are answered promptly. That part is off
    /// under `Wait` and `CallerRuns`, where a standing queue is the backpressure that was asked for.
    pub deadline: Option<Duration>,
    /// Most threads that one [tenant](crate::Submitter::tenant) may have at once; default
    /// [`UNBOUNDED`]. Its other tasks wait, even beside idle threads.
    pub tenant_threads: usize,
}

/// What `execute`, `submit` and `run` do with no room.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WhenFull {
    /// Fail with `Full`.
    #[doc(alias = "AbortPolicy")]
    Reject,
    /// Settle the newcomer as `Discarded`. The submission itself returns `Ok`.
    #[doc(alias = "DiscardPolicy")]
    Discard,
    /// Settle the oldest of the lowest priority as `Discarded`, which may be the newcomer. Tasks
    /// from slots, scopes, timers and `then` are spared.
    #[doc(alias = "DiscardOldestPolicy")]
    DiscardOldest,
    /// Run on the submitting thread. `run`, keyed tasks and a paused pool give `Full` instead.
    #[doc(alias = "CallerRunsPolicy")]
    CallerRuns,
    /// Wait this long, first come first served, then `Full`. `run` waits in its handle, if its
    /// bytes fit within `queue_bytes`. The pool's own workers get `Full` at once.
    ///
    /// A free thread goes to the first waiter that can use it, so callers behind a busy key hold up
    /// nobody else. A caller beyond `max_waiters` gets `Full` at once. To wait for bytes in async
    /// code, use [`reserve`](crate::Submitter::reserve).
    Wait(Duration),
}

/// When a pool uses more than its core threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Growth {
    /// The JDK's order: grow only when the queue is full. With no core threads, the pool grows
    /// first all the same.
    QueueFirst,
    /// Reach `max_threads` before queueing.
    ThreadsFirst,
    /// Find out how many threads should work at once, from `core_threads` to `max_threads`.
    ///
    /// While tasks wait, the pool tries a slightly higher and a slightly lower limit in turn, and
    /// keeps the threads that add throughput. It starts at `core_threads`.
    /// [`Snapshot::tuning`](crate::Snapshot::tuning) has the limit, and the evidence for it.
    ///
    /// ```
    /// use millpond::{Growth, Pool};
    ///
    /// let builder = Pool::builder("orders").core_threads(2).max_threads(200);
    /// let pool = builder.growth(Growth::Adaptive).build()?;
    /// assert_eq!(pool.snapshot().tuning.map(|tuning| tuning.limit), Some(2));
    /// # Ok::<(), millpond::Error>(())
    /// ```
    Adaptive,
}

/// What a pool promised at build time, and no later change may break.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Shape {
    /// It runs one task at a time.
    pub serial: bool,
    /// The size of a work-stealing pool, which cannot change.
    pub fixed_threads: Option<usize>,
}

impl Settings {
    /// The thread counts are left to the builder.
    pub(super) const DEFAULT: Self = Self {
        core_threads: 0,
        max_threads: 0,
        keep_alive: Duration::from_secs(60),
        core_timeout: false,
        queue_capacity: 1024,
        queue_bytes: UNBOUNDED,
        scheduled_capacity: 65_536,
        max_waiters: 65_536,
        when_full: WhenFull::Reject,
        growth: Growth::QueueFirst,
        queue_timeout: None,
        run_timeout: None,
        deadline: None,
        tenant_threads: UNBOUNDED,
    };

    /// The longest that any task may be queued. `NEVER` if there is no limit.
    #[inline]
    pub(super) fn longest_wait(&self) -> Nanos {
        self.queue_timeout.map_or(NEVER, time::nanos).min(self.deadline_nanos())
    }

    /// `NEVER` if there is none.
    #[inline]
    pub(super) fn deadline_nanos(&self) -> Nanos {
        self.deadline.map_or(NEVER, time::nanos)
    }

    /// Whether a standing queue is overload, and not backpressure.
    #[inline]
    pub(super) fn keeps_queue_short(&self) -> bool {
        self.deadline.is_some()
            && !matches!(self.when_full, WhenFull::Wait(_) | WhenFull::CallerRuns)
    }

    /// `NEVER` if there is none.
    #[inline]
    pub(super) fn run_timeout_nanos(&self) -> Nanos {
        self.run_timeout.map_or(NEVER, time::nanos)
    }

    pub(super) fn check(&self, pool: &str, shape: Shape) -> Result<(), Error> {
        self.problem(shape).map_or(Ok(()), |problem| Err(problem.into_error("pool", pool)))
    }

    /// Why a pool of that shape would refuse these settings.
    #[doc(hidden)]
    pub fn problem(&self, shape: Shape) -> Option<SettingsProblem> {
        let (core, max) = (self.core_threads, self.max_threads);
        Some(if max == 0 {
            SettingsProblem::new(
                &["max_threads", "core_threads"],
                "max_threads is 0, so nothing could run; set it to at least 1 (it defaults to \
                 core_threads)",
            )
        } else if shape.serial && self.growth == Growth::Adaptive {
            SettingsProblem::new(
                &["growth"],
                "a serial pool has one thread, so there is no size for adaptive growth to find; \
                 leave growth out, or use a pool that is not serial",
            )
        } else if shape.fixed_threads.is_some() && self.growth == Growth::Adaptive {
            SettingsProblem::new(
                &["growth"],
                "one task of a work-stealing pool can use all of its threads, so adaptive growth \
                 cannot limit them; leave growth out, or use a plain pool",
            )
        } else if shape.serial && core.max(max) > 1 {
            let message = format!(
                "a serial pool has one thread, but core_threads is {core} and max_threads is \
                 {max}; set both to 1, or use a pool that is not serial"
            );
            SettingsProblem::new(&["core_threads", "max_threads"], message)
        } else if core > max {
            let message = format!(
                "core_threads ({core}) is above max_threads ({max}); raise max_threads to at \
                 least {core}, or lower core_threads"
            );
            SettingsProblem::new(&["core_threads", "max_threads"], message)
        } else if self.deadline == Some(Duration::ZERO) {
            SettingsProblem::new(
                &["deadline"],
                "a deadline of 0 would fail every task; give the time that callers wait, or no \
                 deadline",
            )
        } else if self.tenant_threads == 0 {
            SettingsProblem::new(
                &["tenant_threads"],
                "tenant_threads is 0, so no tenant's task could run; set it to at least 1",
            )
        } else if self.core_timeout && self.keep_alive.is_zero() {
            SettingsProblem::new(
                &["core_timeout", "keep_alive"],
                "core_timeout with a keep_alive of 0 would start a thread for every task; set \
                 keep_alive above 0, or turn core_timeout off",
            )
        } else if self.when_full == WhenFull::DiscardOldest && self.queue_capacity == 0 {
            SettingsProblem::new(
                &["when_full", "queue_capacity"],
                "when_full is DiscardOldest, but a queue_capacity of 0 holds nothing to discard; \
                 raise queue_capacity, or use Discard",
            )
        } else if shape.serial && self.when_full == WhenFull::CallerRuns {
            SettingsProblem::new(
                &["when_full"],
                "when_full is CallerRuns, which would run two tasks of a serial pool at once; use \
                 Wait or Reject",
            )
        } else {
            return self.work_stealing_problem(shape.fixed_threads?);
        })
    }

    fn work_stealing_problem(&self, threads: usize) -> Option<SettingsProblem> {
        Some(if self.core_threads != threads || self.max_threads != threads {
            let message = format!(
                "a work-stealing pool keeps its {threads} threads; leave core_threads and \
                 max_threads at {threads}, or build a new pool"
            );
            SettingsProblem::new(&["core_threads", "max_threads"], message)
        } else if self.core_timeout {
            SettingsProblem::new(
                &["core_timeout"],
                "a work-stealing pool keeps its threads; turn core_timeout off",
            )
        } else if self.tenant_threads != UNBOUNDED {
            SettingsProblem::new(
                &["tenant_threads"],
                "one task of a work-stealing pool can use all of its threads, so tenant_threads \
                 cannot hold there; leave it out, or use a plain pool",
            )
        } else {
            return None;
        })
    }
}
