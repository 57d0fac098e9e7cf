//! Tells observers and the log what happened to a pool's tasks.

use std::sync::Arc;
use std::time::Duration;

use tracing::Span;

use super::info::TaskInfo;
use super::options::Terms;
use super::tag::Tag;
use crate::error::Error;
use crate::metrics::Kinds;
use crate::sync::contain;
use crate::time::{Nanos, Timekeeper, between};
use crate::{context, log};

/// Hooks into a pool's tasks. Every method, now and later, has a default.
///
/// No lock is held while a hook runs, so it may call the pool. Keep it short: it runs on a worker,
/// a submitter or a helper thread, and a handle waits for `settled`. A panic in `started` settles
/// the task as `Panicked` without running it. A panic in another hook is ignored.
///
/// ```
/// use millpond::{Error, Observer, Pool, TaskInfo};
///
/// struct Pager;
///
/// impl Observer for Pager {
///     fn unread_failure(&self, task: &TaskInfo, error: &Error) {
///         eprintln!("{} needs a look: {error}", task.kind());
///     }
/// }
///
/// let pool = Pool::builder("orders").observer(Pager).build()?;
/// # Ok::<(), Error>(())
/// ```
///
/// # The log
///
/// With or without an observer, an unread failure is logged with the task's kind, id, call site and
/// span. So is other work that would be lost without anyone being told:
///
/// - A refused `then` step that nobody reads, and a refused `run` that was detached.
/// - A task that is put into a `Slot` after `shutdown_now`, if nobody reads its handle.
/// - A `close` report that nobody reads, if it names any task.
///
/// A task that is discarded, expires, times out or is cancelled is not logged, even if it then
/// returns an error. It still reaches [`settled`](Self::settled).
#[allow(unused_variables)]
pub trait Observer: Send + Sync + 'static {
    /// On the task's thread and in its context, before it runs.
    #[doc(alias = "beforeExecute")]
    fn started(&self, task: &TaskInfo) {}

    /// Once a task, whether or not it started, and before its handle settles.
    ///
    /// An [`Unstarted`](crate::Unstarted) is reported when it is run or dropped, or else to the
    /// observers of the pool that adopts it.
    #[doc(alias = "afterExecute")]
    fn settled(&self, task: &TaskInfo, outcome: Result<(), &Error>) {}

    /// A failure or panic that nobody will read. It is also logged, under the target `millpond`.
    #[doc(alias = "UncaughtExceptionHandler")]
    fn unread_failure(&self, task: &TaskInfo, error: &Error) {}

    /// Once, before [`Pool::terminated`](crate::Pool::terminated) settles.
    fn terminated(&self) {}
}

/// A pool's name, clock, labels and observers. Errors and `Unstarted` tasks keep it after the pool.
pub(crate) struct Reporter {
    pub(crate) pool: Arc<str>,
    pub(crate) time: Timekeeper,
    pub(crate) kinds: Kinds,
    observers: Vec<Box<dyn Observer>>,
}

impl Reporter {
    pub(crate) fn new(pool: &str, time: Timekeeper, observers: Vec<Box<dyn Observer>>) -> Self {
        Self { pool: pool.into(), time, kinds: Kinds::new(), observers }
    }

    #[inline]
    pub(crate) fn is_observed(&self) -> bool {
        !self.observers.is_empty()
    }

    pub(crate) fn describe(
        &self,
        tag: &Tag,
        terms: &Terms,
        started: Option<Nanos>,
        now: Nanos,
    ) -> TaskInfo {
        TaskInfo {
            kind: terms.options.label().unwrap_or_else(|| self.kinds.label(tag.kind())),
            id: terms.options.id(),
            tenant: terms.options.tenant().cloned(),
            priority: terms.options.priority,
            location: tag.site,
            queue_wait: started.unwrap_or(now).saturating_sub(tag.since),
            run_time: started.map(|started| between(started, now)),
            thread: None,
        }
    }

    /// Unlike the other hooks, this one may unwind, which keeps the task from running.
    pub(super) fn started(&self, info: &dyn Fn() -> TaskInfo) {
        if self.is_observed() {
            let info = TaskInfo { run_time: Some(Duration::ZERO), ..info() };
            for observer in &self.observers {
                observer.started(&info);
            }
        }
    }

    pub(crate) fn settled(&self, info: impl FnOnce() -> TaskInfo, outcome: Result<(), &Error>) {
        if self.is_observed() {
            let info = info();
            self.tell(|observer| observer.settled(&info, outcome));
        }
    }

    pub(crate) fn terminated(&self) {
        self.tell(|observer| observer.terminated());
    }

    /// Has `error` reported if it is dropped unread, in the span that is current now.
    pub(crate) fn report_if_unread(self: &Arc<Self>, error: Error, info: TaskInfo) -> Error {
        error.if_unread(self.report(info, Span::current()))
    }

    /// The same for a refusal, which is only a loss if its handle was detached. A caller that
    /// drops a handle which cancels no longer wanted the task.
    pub(crate) fn report_if_detached(self: &Arc<Self>, error: Error, info: TaskInfo) -> Error {
        error.if_detached(self.report(info, Span::none()))
    }

    fn report(self: &Arc<Self>, info: TaskInfo, span: Span) -> impl FnOnce(&Error) + use<> {
        let reporter = Arc::clone(self);
        move |error| {
            context::in_span(&span, || {
                contain(|| reporter.log(&info, error));
                reporter.tell(|observer| observer.unread_failure(&info, error));
            });
        }
    }

    fn tell(&self, hook: impl Fn(&dyn Observer)) {
        for observer in &self.observers {
            contain(|| hook(&**observer));
        }
    }

    fn log(&self, task: &TaskInfo, error: &Error) {
        let text = error.to_string();
        if log::has_subscriber() {
            let (pool, error) = (&*self.pool, text.as_str());
            let (kind, id, location) = (task.kind(), task.id(), task.location());
            tracing::error!(target: "millpond", pool, kind, id, %location, error, "unread failure");
        } else {
            log::to_stderr(&format!("nobody read the failure of {task}: {text}"));
        }
    }
}
