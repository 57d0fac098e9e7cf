//! A task's options, and the right to submit.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::route::Route;
use super::state::Shared;
use crate::error::{BoxError, Error};
use crate::handle::Handle;
use crate::metrics::Kind;
use crate::task::{Name, Options, Role};
use crate::time::{self, Nanos};

/// Task options plus the right to submit, and no right to stop or retune: what a library should take.
///
/// It comes from [`Pool::task`](crate::Pool::task), can be used any number of times, and does not
/// keep the pool running.
///
/// ```
/// use std::time::Duration;
///
/// let pool = millpond::Pool::builder("orders").build()?;
/// let total = pool
///     .task("price")
///     .id("order-7")
///     .key("customer-3")
///     .timeout(Duration::from_secs(20))
///     .submit(|| 2 * 21)?;
/// assert_eq!(total.join()?, 42);
/// # Ok::<(), millpond::Error>(())
/// ```
///
/// # What combines
///
/// Every option works with every other, on every pool, except as shown here.
///
/// | This | With | Result |
/// |---|---|---|
/// | `after` | `reserve`, `try_reserve` | `Invalid`: a delayed task takes no room |
/// | `after` | `then` | The delay starts when the input is there |
/// | `after` | `key` | The task takes its place in the key's order when it is due |
/// | `after`, `repeat`, `then` | `when_full`, `overflow` | Not applied; beyond `scheduled_capacity` they are `Full` |
/// | `repeat` | `timeout`, `key`, `priority` | They apply to each run |
/// | `repeat` | A period of 0, or `stop_after_failures(0)` | `Invalid` |
/// | `key` | `priority` | It ranks only the first task of each key |
/// | `key` | `tenant` | A key keeps its order, also across tenants |
/// | `key` | `overflow` | Not offered |
/// | `key`, `run`, a paused pool, a tenant at `tenant_threads` | `CallerRuns` | `Full` |
/// | A busy `key` | Idle or new threads | They are not room; the task needs a place in the queue |
/// | Slots, scopes, `after`, `repeat`, `then` | `DiscardOldest`, shedding | Never discarded or shed, though their time can run out |
/// | `tenant` | `DiscardOldest` | Only the tenant's own tasks are discarded for it |
/// | `tenant_threads` | A join inside a task | The joined task runs beyond the limit if all of the tenant's running tasks wait for it |
/// | `scope` | `when_full`, `overflow` | Not applied; it waits for room, and the pool's own worker acts as under `CallerRuns` |
/// | `scope` in a task | The same `serial()` pool | `Deadlock`, or `Full` if there is no room |
/// | `scope` | `shutdown_now` | Queued tasks are `Abandoned`, not returned |
/// | `serial()` | `CallerRuns`, more threads | `Invalid` |
/// | `adopt` | `after`, `timeout` | The task is due at once, and its timeout starts again |
/// | `Unstarted::run` | `after`, `timeout`, `key` | Not applied |
/// | `any`, `invoke_any` | No inputs | `Invalid` |
#[derive(Clone)]
#[must_use]
#[doc(alias = "Executor")]
pub struct Submitter {
    shared: Arc<Shared>,
    kind: Kind,
    options: Options,
    delay: Option<Nanos>,
}

impl Submitter {
    #[inline]
    pub(super) fn new(shared: &Arc<Shared>, label: &'static str) -> Self {
        let kind = shared.reporter.kinds.row(label);
        let options = Options::labelled(Some(label).filter(|_| kind == Kind::OTHER));
        Self { shared: Arc::clone(shared), kind, options, delay: None }
    }

    /// Names the task in logs, never in metric labels.
    pub fn id(mut self, id: impl fmt::Display) -> Self {
        self.options.set_id(id.to_string().into());
        self
    }

    /// Higher starts first, and equals in order of arrival; default 0. It never reorders a key.
    #[inline]
    pub fn priority(mut self, priority: i32) -> Self {
        self.options.priority = priority;
        self
    }

    /// Tasks whose keys have equal text run one at a time, in order of admission.
    ///
    /// A key is held until its closure returns, even after a cancel or timeout. A task behind a busy
    /// key needs room in the queue itself: an idle or new thread does not count.
    ///
    /// Keys are compared by hash, so two keys with the same hash also take turns.
    pub fn key(mut self, key: impl fmt::Display) -> Self {
        self.options.set_key(Name::of(key));
        self
    }

    /// Says whose work the task is, so that one customer cannot take the pool from the others.
    ///
    /// Within a priority, tenants take turns by the thread time that they have used. A tenant may
    /// queue a task only while it holds fewer places than are free, and so never more than half of
    /// them. Tasks with no tenant take turns as one. See also
    /// [`tenant_threads`](crate::Settings::tenant_threads).
    ///
    /// The same share applies to `queue_bytes`. No task is evicted for another tenant's, and
    /// shedding is judged for each tenant. An idle tenant earns no credit, and costs no memory
    /// beyond a table of at most 256 that have just run long tasks. Tenants are never metric
    /// labels.
    pub fn tenant(mut self, tenant: impl fmt::Display) -> Self {
        self.options.set_tenant(Name::of(tenant));
        self
    }

    /// The task's weight against [`queue_bytes`](crate::Settings::queue_bytes).
    #[inline]
    pub fn bytes(mut self, n: usize) -> Self {
        self.options.bytes = n;
        self
    }

    /// Delays the task, a repeat's first run, or a `then` step from when its input is there.
    ///
    /// A delayed task counts against `scheduled_capacity`, and is never refused once due.
    #[doc(alias = "schedule")]
    #[inline]
    pub fn after(mut self, delay: Duration) -> Self {
        self.delay = Some(time::nanos(delay));
        self
    }

    /// Limits waiting plus running, from when the task is due. The pool's timeouts still apply.
    ///
    /// A task that is still waiting is dropped as `Expired`. One that is running settles as
    /// `TimedOut` and is signalled, but keeps its thread until it returns.
    ///
    /// A task that has too little time left to finish is shed, also as `Expired`, if a younger one
    /// could use its thread better.
    ///
    /// A task that returns just as its limit passes gets whichever outcome is counted first, so its
    /// own result may arrive a moment late.
    #[inline]
    pub fn timeout(mut self, d: Duration) -> Self {
        self.options.timeout = time::nanos(d);
        self
    }

    /// Fire and forget. It may block or run `f` here, as `when_full` says. A panic is logged.
    #[track_caller]
    pub fn execute(&self, f: impl FnOnce() + Send + 'static) -> Result<(), Error> {
        self.route().execute(f)
    }

    /// Like [`execute`](Self::execute), with a handle that detaches when dropped.
    #[inline]
    #[track_caller]
    pub fn submit<T: Send + 'static>(
        &self,
        f: impl FnOnce() -> T + Send + 'static,
    ) -> Result<Handle<T>, Error> {
        self.route().submit(|| Ok(f()))
    }

    /// Like [`submit`](Self::submit). An `Err` settles the handle as `Failed`.
    #[track_caller]
    pub fn submit_fallible<T: Send + 'static, E: Into<BoxError>>(
        &self,
        f: impl FnOnce() -> Result<T, E> + Send + 'static,
    ) -> Result<Handle<T>, Error> {
        self.route().submit(|| f().map_err(Into::into))
    }

    /// For async code: submits now and never blocks. A refusal arrives through the handle, which
    /// cancels the task when dropped, unless it is [detached](Handle::detach).
    #[must_use = "dropping this handle cancels the task"]
    #[track_caller]
    #[doc(alias = "spawn_blocking", alias = "supplyAsync")]
    pub fn run<T: Send + 'static>(&self, f: impl FnOnce() -> T + Send + 'static) -> Handle<T> {
        self.route().run(|| Ok(f()))
    }

    /// Like [`run`](Self::run). An `Err` settles the handle as `Failed`.
    #[must_use = "dropping this handle cancels the task"]
    #[track_caller]
    pub fn run_fallible<T: Send + 'static, E: Into<BoxError>>(
        &self,
        f: impl FnOnce() -> Result<T, E> + Send + 'static,
    ) -> Handle<T> {
        self.route().run(|| f().map_err(Into::into))
    }

    #[inline]
    pub(crate) fn route(&self) -> Route<'_> {
        let options = Some(&self.options).filter(|options| !options.is_none());
        Route { shared: &self.shared, kind: self.kind, options, delay: self.delay }
    }

    pub(crate) fn with_role(&self, role: Role) -> Self {
        let mut submitter = self.clone();
        submitter.options.role = role;
        submitter
    }
}

impl fmt::Debug for Submitter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = self.options.label().unwrap_or(self.shared.reporter.kinds.label(self.kind));
        f.debug_struct("Submitter")
            .field("pool", &self.shared.name())
            .field("kind", &kind)
            .finish_non_exhaustive()
    }
}
