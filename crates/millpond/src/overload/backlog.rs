//! How long a queue has gone without being empty.

use crate::time::Nanos;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Backlog {
    /// When the first task arrived after the queue was last empty.
    since: Nanos,
    last_start: Nanos,
}

impl Backlog {
    /// Notes that a task which was submitted at `at` has found nothing ahead of it.
    ///
    /// A pool sees its arrivals in batches, some time after they were submitted. If this one was
    /// submitted before the last task started, the queue only looked empty.
    #[inline]
    pub(crate) fn note_first_arrival(&mut self, at: Nanos) {
        if at >= self.last_start {
            self.since = at;
        }
    }

    #[inline]
    pub(crate) fn note_start(&mut self, now: Nanos) {
        self.last_start = now;
    }

    /// It means nothing while the queue is empty.
    #[inline]
    pub(crate) fn age(&self, now: Nanos) -> Nanos {
        now.saturating_sub(self.since)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_queue_was_empty_only_if_nothing_had_been_submitted_when_its_last_task_started() {
        let mut backlog = Backlog::default();
        backlog.note_first_arrival(100);
        backlog.note_start(150);
        backlog.note_first_arrival(140);
        assert_eq!(backlog.age(200), 100);
        backlog.note_start(200);
        backlog.note_first_arrival(230);
        assert_eq!(backlog.age(250), 20);
    }
}
