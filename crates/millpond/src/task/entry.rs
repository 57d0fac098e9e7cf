//! A task that has not started, in one piece.
//!
//! The queue stores these parts in columns, and most tasks go into it and out again without ever
//! being put together. An `Entry` is for those that are anywhere else: delayed, waiting for room,
//! being refused, or outside any pool.

use std::sync::Arc;

use super::options::Terms;
use super::record::Task;
use super::state::TaskState;
use super::tag::Tag;
use crate::context::TaskContext;
use crate::sync::dispose;

pub(crate) struct Entry {
    pub(crate) tag: Tag,
    pub(crate) terms: Terms,
    pub(crate) context: Option<TaskContext>,
    pub(crate) job: Job,
}

pub(crate) enum Job {
    /// It has no handle.
    Closure(Box<dyn FnOnce() + Send>),
    Record(Arc<dyn Task>),
}

impl Entry {
    #[inline]
    pub(crate) fn record(&self) -> Option<&Arc<dyn Task>> {
        match &self.job {
            Job::Closure(_) => None,
            Job::Record(record) => Some(record),
        }
    }

    #[inline]
    pub(crate) fn set_state(&self, next: TaskState) {
        if let Some(record) = self.record() {
            record.header().set_state(next);
        }
    }

    /// Drops the closure without running it. No lock may be held.
    #[inline]
    pub(crate) fn discard(self) {
        match self.job {
            Job::Closure(closure) => dispose(closure),
            Job::Record(record) => record.discard(),
        }
        dispose(self.context);
    }
}
