//! A task whose failure was decided for it, before it ran or while it runs.

use std::error::Error as _;
use std::sync::Arc;

use super::{Entry, Job, Reporter, Tag, Task};
use crate::time::Nanos;
use crate::{Error, ErrorKind};

/// Made under a lock, and carried out after it.
pub(crate) struct Ending {
    kind: ErrorKind,
    tag: Tag,
    state: State,
}

enum State {
    Unstarted(Job),
    Running { task: Option<Arc<dyn Task>>, started: Nanos },
}

impl Ending {
    #[inline]
    pub(crate) fn unstarted(entry: Entry, kind: ErrorKind) -> Self {
        Self { kind, tag: entry.tag, state: State::Unstarted(entry.job) }
    }

    pub(crate) fn running(
        tag: Tag,
        task: Option<Arc<dyn Task>>,
        started: Nanos,
        kind: ErrorKind,
    ) -> Self {
        Self { kind, tag, state: State::Running { task, started } }
    }

    #[inline(always)]
    pub(crate) fn carry_out(self, reporter: &Arc<Reporter>) {
        self.announce(reporter);
        self.finish();
    }

    /// Tells the observers, then the handle.
    #[inline]
    pub(crate) fn announce(&self, reporter: &Arc<Reporter>) {
        if self.kind != ErrorKind::Cancelled || reporter.is_observed() {
            self.announce_in_words(reporter);
        } else if let Some(task) = self.task()
            && let Some(notice) = task.latch().cancel()
        {
            notice.deliver(&**task);
        }
    }

    fn announce_in_words(&self, reporter: &Arc<Reporter>) {
        let what = match self.kind {
            ErrorKind::Cancelled => return self.announce_as(self.kind.into(), reporter),
            ErrorKind::Discarded => "was discarded, because the pool was full",
            ErrorKind::Expired => "ran out of time in the queue",
            ErrorKind::TimedOut => "timed out while running",
            ErrorKind::Abandoned => "was abandoned before it started",
            ErrorKind::NoThread => "was refused, because no thread could start",
            ErrorKind::ShutDown => "was refused, because the pool shut down",
            _ => "was refused, because the pool stayed full",
        };
        let info = reporter.describe(&self.tag, self.task(), None, reporter.clock.stamp());
        let message = format!("{} {what}", info.in_pool(&reporter.pool));
        let mut error = Error::new(self.kind, message);
        if self.kind == ErrorKind::NoThread {
            // No setting asks for an accepted task to be lost like this.
            error = reporter.guard(error, info);
        }
        self.announce_as(error, reporter);
    }

    pub(crate) fn announce_as(&self, error: Error, reporter: &Reporter) {
        let started = match self.state {
            State::Unstarted(_) => None,
            State::Running { started, .. } => Some(started),
        };
        let info = || reporter.describe(&self.tag, self.task(), started, reporter.clock.stamp());
        reporter.settled(info, Err(&error));
        if let Some(task) = self.task() {
            task.fail(error);
        }
    }

    /// Drops a closure that never ran. It comes last, because a destructor may block.
    #[inline(always)]
    pub(crate) fn finish(self) {
        if let State::Unstarted(job) = self.state {
            job.discard();
        }
    }

    /// Drops what a closure produced after its task had ended. A failure is reported as unread,
    /// unless it only passes on the cancellation.
    pub(crate) fn drop_late_outcome(task: Option<&Arc<dyn Task>>, outcome: Result<(), Error>) {
        if let Some(task) = task {
            task.discard();
        }
        if let Err(error) = outcome {
            let source = error.source().and_then(|source| source.downcast_ref::<Error>());
            if source.is_some_and(|source| source.kind() == ErrorKind::Cancelled) {
                error.mark_read();
            }
        }
    }

    #[inline]
    fn task(&self) -> Option<&Arc<dyn Task>> {
        match &self.state {
            State::Unstarted(job) => job.task(),
            State::Running { task, .. } => task.as_ref(),
        }
    }
}
