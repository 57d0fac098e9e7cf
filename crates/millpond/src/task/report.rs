//! Tells observers and the log what happened to a pool's tasks.

use std::io::{self, Write};
use std::sync::Arc;

use tracing::subscriber::NoSubscriber;
use tracing::{Dispatch, Span, dispatcher};

use super::{Options, Tag, Task, TaskInfo};
use crate::Error;
use crate::context::Carried;
use crate::metrics::Kinds;
use crate::sync::contain;
use crate::time::{Clock, Nanos, between};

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
    pub(crate) clock: Clock,
    pub(crate) kinds: Kinds,
    pub(crate) observers: Vec<Box<dyn Observer>>,
}

impl Reporter {
    #[inline]
    pub(crate) fn is_observed(&self) -> bool {
        !self.observers.is_empty()
    }

    pub(crate) fn describe(
        &self,
        tag: &Tag,
        task: Option<&Arc<dyn Task>>,
        started: Option<Nanos>,
        now: Nanos,
    ) -> TaskInfo {
        let options = task.map_or(Options::NONE, |task| task.header().options());
        TaskInfo {
            kind: options.label.unwrap_or_else(|| self.kinds.label(tag.kind())),
            id: options.id.clone(),
            priority: options.priority,
            location: tag.location,
            queue_wait: between(tag.since, started.unwrap_or(now)),
            run_time: started.map(|started| between(started, now)),
        }
    }

    pub(crate) fn settled(&self, info: impl FnOnce() -> TaskInfo, outcome: Result<(), &Error>) {
        if self.is_observed() {
            let info = info();
            self.tell(|observer| observer.settled(&info, outcome));
        }
    }

    pub(crate) fn tell(&self, hook: impl Fn(&dyn Observer)) {
        for observer in &self.observers {
            contain(|| hook(&**observer));
        }
    }

    /// Has `error` reported if it is dropped unread, in the span that is current now.
    pub(crate) fn guard(self: &Arc<Self>, error: Error, info: TaskInfo) -> Error {
        let (reporter, span) = (Arc::clone(self), Span::current());
        error.if_unread(move |error| {
            Carried::in_span(&span, || {
                contain(|| reporter.log(&info, error));
                reporter.tell(|observer| observer.unread_failure(&info, error));
            });
        })
    }

    fn log(&self, task: &TaskInfo, error: &Error) {
        let (pool, text) = (&*self.pool, error.to_string());
        if dispatcher::get_default(Dispatch::is::<NoSubscriber>) {
            let line =
                format!("millpond: nobody read the failure of {task}: {}\n", printable(&text));
            // If standard error is gone too, the ledger is the only witness left.
            let _ = io::stderr().write_all(line.as_bytes());
        } else {
            let (kind, id, location) = (task.kind(), task.id(), task.location());
            let error = text.as_str();
            tracing::error!(target: "millpond", pool, kind, id, %location, error, "unread failure");
        }
    }
}

/// Spells out control characters, so that a message cannot forge a line or drive a terminal.
fn printable(text: &str) -> String {
    let spell = |c: char| if c.is_control() { c.escape_debug().to_string() } else { c.to_string() };
    text.chars().map(spell).collect()
}
