//! A task whose failure was decided for it, before it ran or while it runs.

use std::sync::Arc;

use super::entry::Entry;
use super::frame;
use super::info::TaskInfo;
use super::latch::Notice;
use super::options::Terms;
use super::record::Task;
use super::report::Reporter;
use super::tag::Tag;
use crate::error::{Error, ErrorKind};
use crate::helpers;
use crate::time::Nanos;

/// It is made under a lock, and carried out after the lock is released, in three steps: announce
/// the outcome, wake those who wait for it, and drop the closure. They are separate because the
/// last can take any time, and the first two must not wait for that.
pub(crate) struct Ending {
    why: ErrorKind,
    /// No setting asks for the task to be lost like this, so it is logged if nobody reads of it.
    is_loss: bool,
    /// It is `Expired` before its time is up, because too little of that is left.
    is_shed: bool,
    subject: Subject,
}

enum Subject {
    Unstarted(Entry),
    Running { tag: Tag, terms: Terms, record: Option<Arc<dyn Task>>, started: Nanos },
}

/// A handle that has settled, and whose waiters have yet to be woken. Waking runs user code.
#[must_use]
pub(crate) struct Settled(Arc<dyn Task>, Notice);

impl Settled {
    pub(crate) fn wake(self) {
        self.0.deliver(self.1);
    }
}

impl Ending {
    #[inline]
    pub(crate) fn unstarted(entry: Entry, why: ErrorKind) -> Self {
        let is_loss = why == ErrorKind::NoThread;
        Self { why, is_loss, is_shed: false, subject: Subject::Unstarted(entry) }
    }

    pub(crate) fn running(
        (tag, terms): (Tag, Terms),
        record: Option<Arc<dyn Task>>,
        started: Nanos,
        why: ErrorKind,
    ) -> Self {
        let subject = Subject::Running { tag, terms, record, started };
        Self { why, is_loss: false, is_shed: false, subject }
    }

    pub(crate) fn into_shed(self) -> Self {
        Self { is_shed: true, ..self }
    }

    pub(crate) fn into_loss(self) -> Self {
        Self { is_loss: true, ..self }
    }

    /// All three steps, for a thread that asked for this ending itself.
    #[inline]
    pub(crate) fn carry_out(self, reporter: &Arc<Reporter>) {
        frame::occupied(|| self.wake_and_drop(reporter, |ending| ending.announce(reporter)));
    }

    /// As [`carry_out`](Self::carry_out), for a task whose submitter is given `refusal` as well.
    pub(crate) fn carry_out_refusal(self, refusal: &Error, reporter: &Arc<Reporter>) {
        self.wake_and_drop(reporter, |ending| {
            let echo = match ending.record() {
                Some(_) => reporter.report_if_detached(refusal.echo(), ending.info(reporter)),
                None if reporter.is_observed() => refusal.echo(),
                None => return None,
            };
            ending.announce_as(echo, reporter)
        });
    }

    #[inline]
    fn wake_and_drop(self, reporter: &Reporter, announce: impl FnOnce(&Self) -> Option<Settled>) {
        if let Some(settled) = announce(&self) {
            settled.wake();
        }
        match self.into_unrun() {
            Some(entry) if helpers::is_settling() => {
                reporter.time.helpers.drop_later(move || entry.discard());
            }
            Some(entry) => entry.discard(),
            None => {}
        }
    }

    /// Whether [`announce`](Self::announce) may call an observer or the log.
    pub(crate) fn announcing_runs_user_code(&self, reporter: &Reporter) -> bool {
        self.is_loss || reporter.is_observed()
    }

    /// Tells the observers, and then settles the handle.
    #[inline]
    pub(crate) fn announce(&self, reporter: &Arc<Reporter>) -> Option<Settled> {
        if !self.announcing_runs_user_code(reporter) {
            let record = self.record()?;
            if self.why == ErrorKind::Cancelled {
                return record.latch().cancel().map(|notice| Settled(Arc::clone(record), notice));
            }
        }
        self.announce_as(self.error(reporter), reporter)
    }

    fn announce_as(&self, error: Error, reporter: &Reporter) -> Option<Settled> {
        reporter.settled(|| self.info(reporter), Err(&error));
        let record = self.record()?;
        record.fail(error).map(|notice| Settled(Arc::clone(record), notice))
    }

    /// The closure that never ran, for the caller to [discard](Entry::discard).
    #[inline]
    pub(crate) fn into_unrun(self) -> Option<Entry> {
        match self.subject {
            Subject::Unstarted(entry) => Some(entry),
            Subject::Running { .. } => None,
        }
    }

    pub(crate) fn info(&self, reporter: &Reporter) -> TaskInfo {
        let now = reporter.time.clock.stamp();
        match &self.subject {
            Subject::Unstarted(entry) => reporter.describe(&entry.tag, &entry.terms, None, now),
            Subject::Running { tag, terms, started, .. } => {
                reporter.describe(tag, terms, Some(*started), now)
            }
        }
    }

    fn error(&self, reporter: &Arc<Reporter>) -> Error {
        let what = match self.why {
            ErrorKind::Cancelled => return self.why.into(),
            ErrorKind::Discarded => "was discarded, because the pool was full",
            ErrorKind::Expired if self.is_shed => "was shed, so that younger tasks finish in time",
            ErrorKind::Expired => "ran out of time in the queue",
            ErrorKind::TimedOut => "timed out while running",
            ErrorKind::Abandoned => "was abandoned before it started",
            ErrorKind::NoThread => "was refused, because no thread could start",
            ErrorKind::ShutDown => "was refused, because the pool shut down",
            _ => "was refused, because the pool stayed full",
        };
        let info = self.info(reporter);
        let error = Error::new(self.why, format!("{} {what}", info.in_pool(&reporter.pool)));
        match self.why {
            _ if self.is_loss => reporter.report_if_unread(error, info),
            ErrorKind::Full | ErrorKind::ShutDown => reporter.report_if_detached(error, info),
            _ => error,
        }
    }

    #[inline]
    fn record(&self) -> Option<&Arc<dyn Task>> {
        match &self.subject {
            Subject::Unstarted(entry) => entry.record(),
            Subject::Running { record, .. } => record.as_ref(),
        }
    }
}
