//! The bounded set of task labels that a pool keeps figures for.

use std::ptr;
use std::sync::OnceLock;

/// Rows in a pool's ledger: 63 labels, the default among them, and `other`.
pub(crate) const MAX_KINDS: usize = 64;

/// A label's row in the ledger.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Kind(pub(crate) u8);

impl Kind {
    pub(crate) const DEFAULT: Self = Self(0);
    /// Shared by every label that came too late for a row of its own.
    pub(crate) const OTHER: Self = Self(1);

    #[inline]
    pub(crate) fn index(self) -> usize {
        usize::from(self.0) % MAX_KINDS
    }
}

/// Labels in order of first use. A lookup takes no lock.
#[derive(Debug)]
pub(crate) struct Kinds([OnceLock<&'static str>; MAX_KINDS]);

impl Kinds {
    pub(crate) fn new() -> Self {
        let kinds = Self([const { OnceLock::new() }; MAX_KINDS]);
        kinds.row("task");
        kinds.row("other");
        kinds
    }

    /// A label nearly always comes from the same literal, so its address is tried first.
    #[inline]
    pub(crate) fn row(&self, label: &'static str) -> Kind {
        let mut known = self.0.iter().map_while(OnceLock::get);
        match known.position(|known| ptr::eq(*known, label)) {
            Some(row) => Kind(row as u8),
            None => self.row_by_text(label),
        }
    }

    fn row_by_text(&self, label: &'static str) -> Kind {
        let mut rows = (0..).zip(&self.0);
        rows.find(|(_, row)| *row.get_or_init(|| label) == label)
            .map_or(Kind::OTHER, |(i, _)| Kind(i))
    }

    pub(crate) fn label(&self, kind: Kind) -> &'static str {
        self.0[kind.index()].get().unwrap_or(&"other")
    }
}
