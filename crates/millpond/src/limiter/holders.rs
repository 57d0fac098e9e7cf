//! The permits that are out, and what each tells the tuner when it comes back.

use slab::Slab;

use super::callers::{Caller, CallerId};
use crate::overload::Gate;
use crate::overload::tuner::Ending;
use crate::time::Nanos;

/// The most callers whose hold times the tuner compares apart. The rest share one more row.
const MOST_KINDS: usize = 16;

pub(super) struct Holder {
    pub(super) caller: Caller,
    pub(super) since: Nanos,
    waited: Nanos,
    /// The permits that were out once it had this one.
    running: u32,
    pub(super) is_overloaded: bool,
}

/// How a permit came back.
#[derive(Clone, Copy)]
pub(super) struct Return {
    pub(super) now: Nanos,
    /// Its caller's time was up, or its task had been signalled.
    pub(super) is_late: bool,
    /// Its work is known to have been stopped.
    pub(super) is_cut_short: bool,
}

#[derive(Default)]
pub(super) struct Holders {
    holders: Slab<Holder>,
    /// A quick query and a slow one usually ask from different places.
    kinds: Vec<CallerId>,
}

impl Holders {
    /// Gives the new holder's place.
    #[inline]
    pub(super) fn add(&mut self, caller: Caller, since: Nanos, waited: Nanos) -> usize {
        let running = (self.holders.len() + 1) as u32;
        self.holders.insert(Holder { caller, since, waited, running, is_overloaded: false })
    }

    pub(super) fn report_overload(&mut self, place: usize) {
        self.holders[place].is_overloaded = true;
    }

    #[inline]
    pub(super) fn remove(&mut self, place: usize, how: Return, gate: &mut Gate) -> Holder {
        let holder = self.holders.remove(place);
        if gate.is_adaptive() {
            self.tell_tuner(&holder, how, gate);
        }
        holder
    }

    fn tell_tuner(&mut self, holder: &Holder, how: Return, gate: &mut Gate) {
        let held = how.now.saturating_sub(holder.since);
        let ending = if holder.is_overloaded {
            Some(Ending::Overloaded)
        } else {
            Ending::of(holder.waited, held, how.is_late, !how.is_cut_short)
        };
        if let Some(ending) = ending {
            gate.record(
                self.kind_of(holder.caller.id()),
                held,
                holder.running as usize,
                ending,
                how.now,
            );
        }
    }

    fn kind_of(&mut self, caller: CallerId) -> usize {
        let row = self.kinds.iter().position(|other| *other == caller).unwrap_or(self.kinds.len());
        if row == self.kinds.len() && row < MOST_KINDS {
            self.kinds.push(caller);
        }
        row
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Holder> {
        self.holders.iter().map(|(_, holder)| holder)
    }
}
