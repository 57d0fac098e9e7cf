//! The line of callers who wait for room, first come first served.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::admission::Room;
use super::transition::Offer;
use crate::error::Error;
use crate::metrics::Kind;
use crate::task::{Key, KeyMap, Options, Promise, TaskState, WaiterId};
use crate::time::{NEVER, Nanos};

pub(super) enum Waiter {
    Task {
        offer: Offer,
        /// What the submitter is blocked on. `None` for `run`, whose handle waits in its place.
        caller: Option<Arc<Promise<()>>>,
        /// When it is turned away, on the pool's clock.
        gives_up: Nanos,
    },
    Slot {
        kind: Kind,
        options: Options,
        request: Box<dyn SlotRequest>,
    },
}

/// A call of `reserve` that has yet to be answered.
pub(super) trait SlotRequest: Send {
    /// Wins the right to answer. False if its caller has just given up. A lock may be held.
    fn claim(&self) -> bool;

    /// Settles its handle, with room that the pool has already counted as reserved.
    fn answer(self: Box<Self>, answer: Result<Room, Error>);
}

impl Waiter {
    pub(super) fn options(&self) -> &Options {
        match self {
            Self::Task { offer, .. } => &offer.entry.terms.options,
            Self::Slot { options, .. } => options,
        }
    }

    /// The bytes that the pool holds for it already.
    pub(super) fn weight(&self) -> usize {
        match self {
            Self::Task { caller: None, .. } => self.options().bytes,
            _ => 0,
        }
    }

    fn gives_up(&self) -> Nanos {
        match self {
            Self::Task { gives_up, .. } => *gives_up,
            Self::Slot { .. } => NEVER,
        }
    }
}

#[derive(Default)]
pub(super) struct Waiters {
    line: BTreeMap<WaiterId, Waiter>,
    last_id: WaiterId,
    /// Those who have no key, and the first of each key, by tenant. Only they may pass others.
    leaders: BTreeSet<(Option<Key>, WaiterId)>,
    /// The first leader of each tenant, in order of arrival.
    firsts: BTreeSet<(WaiterId, Option<Key>)>,
    bytes_by_tenant: KeyMap<usize>,
    by_key: KeyMap<BTreeSet<WaiterId>>,
    deadlines: BTreeSet<(Nanos, WaiterId)>,
    bytes: usize,
}

impl Waiters {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.line.len()
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.line.is_empty()
    }

    /// What the waiting tasks of `run` count against `queue_bytes`.
    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn bytes_of(&self, tenant: Option<Key>) -> usize {
        tenant.and_then(|tenant| self.bytes_by_tenant.get(&tenant).copied()).unwrap_or(0)
    }

    pub(super) fn get(&self, id: WaiterId) -> Option<&Waiter> {
        self.line.get(&id)
    }

    pub(super) fn first(&self) -> Option<(WaiterId, &Waiter)> {
        self.line.first_key_value().map(|(id, waiter)| (*id, waiter))
    }

    pub(super) fn last(&self) -> Option<&Waiter> {
        self.line.last_key_value().map(|(_, waiter)| waiter)
    }

    pub(super) fn has_key(&self, key: Option<Key>) -> bool {
        key.is_some_and(|key| self.by_key.contains_key(&key))
    }

    /// The first who could go ahead without passing another of the same key. The first test is put to
    /// each tenant's first waiter, so skipping a tenant costs the same however many of its callers wait.
    pub(super) fn first_leader(
        &self,
        tenant_may_go: impl Fn(&Waiter) -> bool,
        key_may_go: impl Fn(Key) -> bool,
    ) -> Option<(WaiterId, &Waiter)> {
        let mut best: Option<WaiterId> = None;
        for (first, tenant) in &self.firsts {
            if best.is_some_and(|best| best < *first) {
                break;
            }
            if tenant_may_go(&self.line[first]) {
                let may_go = |id: &WaiterId| self.line[id].options().key.is_none_or(&key_may_go);
                best = best.into_iter().chain(self.leaders_of(*tenant).find(may_go)).min();
            }
        }
        best.map(|id| (id, &self.line[&id]))
    }

    fn leaders_of(&self, tenant: Option<Key>) -> impl Iterator<Item = WaiterId> {
        self.leaders.range((tenant, 0)..(tenant, WaiterId::MAX)).map(|(_, id)| *id)
    }

    fn set_leader(&mut self, tenant: Option<Key>, id: WaiterId, is_leader: bool) {
        let first = |waiters: &Self| waiters.leaders_of(tenant).next().map(|id| (id, tenant));
        if let Some(old) = first(self) {
            self.firsts.remove(&old);
        }
        if is_leader {
            self.leaders.insert((tenant, id));
        } else {
            self.leaders.remove(&(tenant, id));
        }
        self.firsts.extend(first(self));
    }

    /// `change` adds a waiter's weight to a count, or takes it away.
    fn weigh(&mut self, waiter: &Waiter, change: fn(usize, usize) -> usize) {
        self.bytes = change(self.bytes, waiter.weight());
        if let Some(tenant) = waiter.options().tenant_hash().filter(|_| waiter.weight() > 0) {
            match change(self.bytes_of(Some(tenant)), waiter.weight()) {
                0 => self.bytes_by_tenant.remove(&tenant),
                bytes => self.bytes_by_tenant.insert(tenant, bytes),
            };
        }
    }

    #[inline]
    pub(super) fn next_deadline(&self) -> Option<(Nanos, WaiterId)> {
        self.deadlines.first().copied()
    }

    /// The id that the next waiter will have.
    pub(super) fn next_id(&self) -> WaiterId {
        self.last_id + 1
    }

    /// A task is not counted while it waits, so this is the one move that leaves the ledger alone.
    pub(super) fn push(&mut self, waiter: Waiter) -> WaiterId {
        self.last_id += 1;
        let id = self.last_id;
        if let Waiter::Task { offer, .. } = &waiter {
            offer.entry.set_state(TaskState::Waiting(id));
        }
        let is_leader = waiter.options().key.is_none_or(|key| {
            let same_key = self.by_key.entry(key).or_default();
            same_key.insert(id);
            same_key.len() == 1
        });
        if is_leader {
            self.set_leader(waiter.options().tenant_hash(), id, true);
        }
        if waiter.gives_up() != NEVER {
            self.deadlines.insert((waiter.gives_up(), id));
        }
        self.weigh(&waiter, usize::wrapping_add);
        self.line.insert(id, waiter);
        id
    }

    pub(super) fn remove(&mut self, id: WaiterId) -> Option<Waiter> {
        let waiter = self.line.remove(&id)?;
        self.set_leader(waiter.options().tenant_hash(), id, false);
        if let Some(key) = waiter.options().key
            && let Some(same_key) = self.by_key.get_mut(&key)
        {
            same_key.remove(&id);
            match same_key.first().copied() {
                Some(next) => self.set_leader(self.line[&next].options().tenant_hash(), next, true),
                None => drop(self.by_key.remove(&key)),
            }
        }
        if self.line.is_empty() {
            self.by_key.shrink_to_fit();
            self.bytes_by_tenant.shrink_to_fit();
        }
        self.deadlines.remove(&(waiter.gives_up(), id));
        self.weigh(&waiter, usize::wrapping_sub);
        Some(waiter)
    }
}
