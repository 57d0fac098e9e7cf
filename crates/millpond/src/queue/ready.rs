//! Tasks that lack only a thread, by priority and then by arrival.

use super::ordered::{Item, OrderedSet};
use crate::task::{Seq, Terms};

#[derive(Default)]
#[repr(C)]
pub(super) struct Ready {
    /// Those that may be discarded or shed.
    expendable: OrderedSet,
    /// Those of slots, scopes, timers and steps, which may not.
    spared: OrderedSet,
}

/// Sorts higher priorities first.
#[inline]
pub(super) fn rank(priority: i32) -> u64 {
    (i64::from(i32::MAX) - i64::from(priority)).cast_unsigned()
}

/// The priority and the number of a ranked task.
#[inline]
pub(super) fn unranked((rank, seq): Item) -> (i32, Seq) {
    ((i64::from(i32::MAX) - rank.cast_signed()) as i32, seq)
}

impl Ready {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.expendable.len() + self.spared.len()
    }

    #[inline]
    pub(super) fn insert(&mut self, seq: Seq, terms: &Terms) {
        self.set_for(terms).insert((rank(terms.options.priority), seq));
    }

    #[inline]
    pub(super) fn remove(&mut self, seq: Seq, terms: &Terms) {
        self.set_for(terms).remove((rank(terms.options.priority), seq));
    }

    /// The rank and the number of the one that should start first.
    #[inline]
    pub(super) fn first(&self) -> Option<Item> {
        let Some(spared) = self.spared.first() else { return self.expendable.first() };
        Some(self.expendable.first().map_or(spared, |other| other.min(spared)))
    }

    pub(super) fn expendable(&self) -> &OrderedSet {
        &self.expendable
    }

    /// The latest arrival of each priority, as long as few priorities are in use.
    pub(super) fn youngest(&self) -> impl Iterator<Item = Seq> {
        self.expendable.ends().chain(self.spared.ends()).map(|(_, seq)| seq)
    }

    pub(super) fn has_spare_memory(&self) -> bool {
        self.expendable.has_spare_memory() || self.spared.has_spare_memory()
    }

    pub(super) fn trim(&mut self) {
        self.expendable.trim();
        self.spared.trim();
    }

    #[inline]
    fn set_for(&mut self, terms: &Terms) -> &mut OrderedSet {
        if terms.is_spared() { &mut self.spared } else { &mut self.expendable }
    }
}
