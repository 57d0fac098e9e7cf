//! A task as it sits in a queue: one cache line.

use std::panic::Location;
use std::sync::Arc;

use super::{Inline, Options, Task};
use crate::metrics::Kind;
use crate::sync::dispose;
use crate::time::Nanos;

/// A task's number in its pool's order of arrival.
pub(crate) type Seq = u64;

#[repr(C)]
pub(crate) struct Entry {
    pub(crate) job: Job,
    pub(crate) tag: Tag,
}

const _: () = assert!(size_of::<Entry>() <= 64);

pub(crate) enum Job {
    /// No handle, no options and no context.
    Inline(Inline),
    Record(Arc<dyn Task>),
}

/// What is known of every task.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tag {
    pub(crate) location: &'static Location<'static>,
    /// When it joined the queue.
    pub(crate) since: Nanos,
    /// The `Seq`, above a byte for the `Kind`.
    ticket: u64,
}

impl Tag {
    #[inline]
    pub(crate) fn new(kind: Kind, location: &'static Location<'static>, since: Nanos) -> Self {
        Self { location, since, ticket: kind.0.into() }
    }

    #[inline]
    pub(crate) fn seq(&self) -> Seq {
        self.ticket >> u8::BITS
    }

    #[inline]
    pub(crate) fn kind(&self) -> Kind {
        Kind(self.ticket as u8)
    }

    #[inline]
    pub(crate) fn numbered(self, seq: Seq) -> Self {
        Self { ticket: (seq << u8::BITS) | u64::from(self.kind().0), ..self }
    }
}

impl Entry {
    #[inline]
    pub(crate) fn set_seq(&mut self, seq: Seq) {
        self.tag = self.tag.numbered(seq);
        if let Job::Record(task) = &self.job {
            task.header().set_seq(seq);
        }
    }
}

impl Job {
    #[inline]
    pub(crate) fn task(&self) -> Option<&Arc<dyn Task>> {
        match self {
            Self::Inline(_) => None,
            Self::Record(task) => Some(task),
        }
    }

    #[inline]
    pub(crate) fn is_bare(&self) -> bool {
        matches!(self, Self::Inline(_))
    }

    #[inline]
    pub(crate) fn options(&self) -> &Options {
        self.task().map_or(Options::NONE, |task| task.header().options())
    }

    /// Drops the closure without running it. No lock may be held.
    #[inline(always)]
    pub(crate) fn discard(self) {
        match self {
            Self::Inline(closure) => dispose(closure),
            Self::Record(task) => task.discard(),
        }
    }
}
