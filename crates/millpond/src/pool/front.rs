//! The public face of a pool. It keeps no state of its own, and hands each call to the part that does.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, SystemTime};

use super::close::{self, ShutdownReport};
use super::route::Route;
use super::settings::{Settings, Shape};
use super::state::Shared;
use super::submitter::Submitter;
use super::{admit, control, exit, shutdown, snapshot};
use crate::error::{BoxError, Error, ErrorKind};
use crate::handle::Handle;
use crate::metrics::{Feeder, Kind, Snapshot, State};
use crate::task::{TaskInfo, Unstarted};

/// A bounded thread pool. Clones share it.
///
/// Dropping the last clone shuts it down without waiting. Submitters, slots and handles do not count
/// as clones. If the process then exits, accepted tasks get a [grace](crate::Builder::exit_grace) to
/// finish. To wait at any other time, use [`close`](Self::close).
///
/// # Threads
///
/// Beside its workers, a pool has up to 16 `millpond-helper` threads while there is clean-up to do.
/// They run the observers, hooks and destructors that timeouts set off, and those of tasks that a
/// `run` discards. If destructors fall behind, the pool has no room while more closures wait to be
/// dropped than the larger of 1,024 and `queue_capacity`. One `millpond-timer` thread serves the
/// whole process, and runs none of your code.
///
/// If the pool has no thread and cannot start one, a submission that needs one is refused as
/// `NoThread`. Tasks that were already accepted, such as timers, fail that way only after about 2 s
/// of retries.
#[derive(Clone)]
#[doc(alias = "ThreadPoolExecutor", alias = "ExecutorService", alias = "ThreadPool")]
pub struct Pool {
    shared: Arc<Shared>,
    _keeper: Arc<Keeper>,
}

/// Counts the clones of a `Pool` alone.
struct Keeper(Arc<Shared>);

impl Drop for Keeper {
    fn drop(&mut self) {
        self.0.disowned.store(true, Ordering::Relaxed);
        shutdown::shutdown(&self.0);
    }
}

impl Pool {
    pub(super) fn new(shared: Arc<Shared>) -> Self {
        Self { _keeper: Arc::new(Keeper(Arc::clone(&shared))), shared }
    }

    /// A submitter whose tasks carry this label in metrics and logs.
    #[inline]
    pub fn task(&self, kind: &'static str) -> Submitter {
        Submitter::new(&self.shared, kind)
    }

    #[inline]
    fn route(&self) -> Route<'_> {
        Route { shared: &self.shared, kind: Kind::DEFAULT, options: None, delay: None }
    }

    /// [`Submitter::execute`] with no options. A closure of up to 256 bytes is not allocated.
    #[inline]
    #[track_caller]
    pub fn execute(&self, f: impl FnOnce() + Send + 'static) -> Result<(), Error> {
        self.route().execute(f)
    }

    /// [`Submitter::submit`] with no options.
    #[inline]
    #[track_caller]
    pub fn submit<T: Send + 'static>(
        &self,
        f: impl FnOnce() -> T + Send + 'static,
    ) -> Result<Handle<T>, Error> {
        self.route().submit(|| Ok(f()))
    }

    /// [`Submitter::submit_fallible`] with no options.
    #[track_caller]
    pub fn submit_fallible<T: Send + 'static, E: Into<BoxError>>(
        &self,
        f: impl FnOnce() -> Result<T, E> + Send + 'static,
    ) -> Result<Handle<T>, Error> {
        self.route().submit(|| f().map_err(Into::into))
    }

    /// [`Submitter::run`] with no options.
    #[must_use = "dropping this handle cancels the task"]
    #[track_caller]
    pub fn run<T: Send + 'static>(&self, f: impl FnOnce() -> T + Send + 'static) -> Handle<T> {
        self.route().run(|| Ok(f()))
    }

    /// [`Submitter::run_fallible`] with no options.
    #[must_use = "dropping this handle cancels the task"]
    #[track_caller]
    pub fn run_fallible<T: Send + 'static, E: Into<BoxError>>(
        &self,
        f: impl FnOnce() -> Result<T, E> + Send + 'static,
    ) -> Handle<T> {
        self.route().run(|| f().map_err(Into::into))
    }

    /// Admits another pool's task if there is room now. It never applies `overflow` or `when_full`.
    ///
    /// The task keeps its handle, context and options. It is due at once, and its timeout starts anew.
    pub fn adopt(&self, task: Unstarted) -> Result<(), Unstarted> {
        admit::adopt(&self.shared, task)
    }

    /// The name given to the builder.
    pub fn name(&self) -> &str {
        self.shared.name()
    }

    /// The settings in force.
    pub fn settings(&self) -> Settings {
        self.shared.lock_head().settings.clone()
    }

    /// Applies all of the edit or none, and returns the old settings.
    ///
    /// `edit` runs with no lock held, and again if another change came first.
    ///
    /// ```
    /// let pool = millpond::Pool::builder("orders").threads(2).build()?;
    /// let old = pool.reconfigure(|s| (s.core_threads, s.max_threads) = (8, 16))?;
    /// assert!(pool.reconfigure(|s| s.max_threads = 4).is_err());
    /// pool.reconfigure(|s| *s = old.clone())?;
    /// # Ok::<(), millpond::Error>(())
    /// ```
    ///
    /// Raising `core_threads` starts threads for the tasks that are queued, and raising a capacity
    /// admits the callers that wait for room.
    #[doc(alias = "setCorePoolSize", alias = "setMaximumPoolSize")]
    pub fn reconfigure(&self, mut edit: impl FnMut(&mut Settings)) -> Result<Settings, Error> {
        loop {
            let old = self.settings();
            let mut new = old.clone();
            edit(&mut new);
            match self.check(&new) {
                Ok(()) if control::replace_settings(&self.shared, &old, new) => return Ok(old),
                Err(invalid) if self.settings() == old => return Err(invalid),
                _ => {}
            }
        }
    }

    /// Whether [`reconfigure`](Self::reconfigure) would accept these settings. It changes nothing.
    pub fn check(&self, settings: &Settings) -> Result<(), Error> {
        settings.check(self.name(), self.shared.config.shape)
    }

    /// Gauges and cumulative counters.
    pub fn snapshot(&self) -> Snapshot {
        snapshot::snapshot(&self.shared)
    }

    /// The tasks on a thread now, longest first, timed-out and cancelled ones included.
    pub fn running(&self) -> Vec<TaskInfo> {
        snapshot::running(&self.shared, &self.shared.lock_head())
    }

    /// For a job worker, whose backlog is in its store.
    #[doc(hidden)]
    pub fn feeder(&self) -> Feeder {
        self.shared.lock_head().feeders.add()
    }

    /// Whether its builder was given a value for the field of [`Settings`] that has this name.
    #[doc(hidden)]
    pub fn was_built_with(&self, setting: &str) -> bool {
        self.shared.config.chosen.contains(&setting)
    }

    /// What its builder fixed, for [`Settings::problem`].
    #[doc(hidden)]
    pub fn shape(&self) -> Shape {
        self.shared.config.shape
    }

    /// When [`reconfigure`](Self::reconfigure) last succeeded.
    #[doc(hidden)]
    pub fn reconfigured_at(&self) -> Option<SystemTime> {
        *self.shared.reconfigured_at.lock()
    }

    /// [`Tuning::limit`](crate::Tuning::limit), for less than the cost of a snapshot.
    #[doc(hidden)]
    pub fn adaptive_limit(&self) -> Option<usize> {
        self.shared.lock_head().tasks.gate().adaptive_limit()
    }

    /// Holds an adaptive limit still while a change is being judged, or lets it move again.
    #[doc(hidden)]
    pub fn set_guarded(&self, is_guarded: bool) {
        control::set_guarded(&self.shared, is_guarded);
    }

    /// How long an exit on this thread waits for a job worker's running jobs.
    #[doc(hidden)]
    pub fn grace_at_exit(&self, is_worker_closing: bool) -> Duration {
        exit::grace(&self.shared, is_worker_closing)
    }

    /// Counts an attempt of a worker's async handler, which ran on no thread of this pool.
    #[doc(hidden)]
    pub fn count_async_job(&self, kind: &'static str, outcome: Result<(), ErrorKind>) {
        let kind = self.shared.reporter.kinds.row(kind);
        self.shared.lock_head().tasks.count_async_job(kind, outcome);
    }

    /// Starts the missing core threads and says how many. It stops at one that fails to start.
    #[doc(alias = "prestartAllCoreThreads")]
    pub fn prestart(&self) -> Result<usize, Error> {
        control::prestart(&self.shared)
    }

    /// Stops starting tasks. Admission and timeouts go on, and shutdown resumes.
    ///
    /// While it is paused, only the queue is room: an idle thread is not.
    pub fn pause(&self) {
        control::pause(&self.shared);
    }

    /// Undoes [`pause`](Self::pause).
    pub fn resume(&self) {
        control::resume(&self.shared);
    }

    /// Blocks until nothing is queued or running, and says whether that came in time. Timers not yet
    /// due do not count. From one of the pool's own tasks it is false at once, and from another
    /// pool's as soon as that task is signalled.
    #[doc(alias = "awaitQuiescence")]
    pub fn wait_idle(&self, timeout: Duration) -> bool {
        shutdown::wait_idle(&self.shared, timeout)
    }

    /// Where the pool is in its life.
    pub fn state(&self) -> State {
        self.shared.lock_head().state
    }

    /// Refuses new tasks, cancels repeats, and lets accepted work finish. It does not wait.
    ///
    /// Accepted work includes delayed tasks and `then` steps.
    pub fn shutdown(&self) {
        shutdown::shutdown(&self.shared);
    }

    /// Also signals running tasks and returns the others, in order of arrival and then of due time.
    /// Scoped ones are dropped in place. It does not wait.
    ///
    /// A running task that sees the signal is `Cancelled`, whatever it returns.
    ///
    /// A returned task counts as `abandoned`, whatever you then do with it.
    #[doc(alias = "shutdownNow")]
    pub fn shutdown_now(&self) -> Vec<Unstarted> {
        shutdown::shutdown_now(&self.shared)
    }

    /// Settles when every thread has exited. It does not start a shutdown.
    ///
    /// One of the pool's own tasks that joins it gets `Deadlock`.
    #[must_use]
    #[doc(alias = "awaitTermination")]
    pub fn terminated(&self) -> Handle<()> {
        shutdown::terminated(&self.shared)
    }

    /// `shutdown` now, `shutdown_now` after `grace`, and a report at most `force` later.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let pool = millpond::Pool::builder("orders").build()?;
    /// pool.execute(|| println!("last order"))?;
    /// let report = pool.close(Duration::from_secs(20), Duration::from_secs(5)).join()?;
    /// for task in &report.still_running {
    ///     eprintln!("{task} is stuck");
    /// }
    /// # assert!(report.unstarted.is_empty());
    /// # Ok::<(), millpond::Error>(())
    /// ```
    #[must_use = "join or await this to wait"]
    pub fn close(&self, grace: Duration, force: Duration) -> Handle<ShutdownReport> {
        close::close(&self.shared, grace, force)
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pool").field("name", &self.name()).finish_non_exhaustive()
    }
}
