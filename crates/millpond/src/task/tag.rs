//! What is known of every task, whatever its options.

use std::panic::Location;

use crate::metrics::Kind;
use crate::time::Nanos;

/// A task's number in its queue's order of arrival.
pub(crate) type Seq = u64;

/// Where a task was submitted.
pub(crate) type Site = &'static Location<'static>;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Tag {
    pub(crate) site: Site,
    /// When it joined the queue.
    pub(crate) since: Nanos,
    /// The `Seq`, above a byte for the `Kind`.
    seq_and_kind: u64,
}

impl Tag {
    /// Its `Seq` is 0, which no queued task has, until it is [`numbered`](Self::numbered).
    #[inline]
    pub(crate) fn new(kind: Kind, site: Site, since: Nanos) -> Self {
        Self { site, since, seq_and_kind: kind.0.into() }
    }

    #[inline]
    pub(crate) fn seq(&self) -> Seq {
        self.seq_and_kind >> u8::BITS
    }

    #[inline]
    pub(crate) fn kind(&self) -> Kind {
        Kind(self.seq_and_kind as u8)
    }

    #[inline]
    pub(crate) fn numbered(self, seq: Seq) -> Self {
        Self { seq_and_kind: (seq << u8::BITS) | u64::from(self.kind().0), ..self }
    }
}
