//! The order in which queued tasks start, expire and are discarded. It holds only their numbers.
//!
//! The tasks that are in a lane's line are not listed here by priority. `Queue` merges the two.

use std::mem;

use super::keys::Keys;
use super::ordered::OrderedSet;
use super::ready::{Ready, rank, unranked};
use super::tenants::{Account, Tenants};
use crate::task::{Key, Origin, Seq, Standing, Tag, Terms};
use crate::time::{NEVER, Nanos};

#[derive(Default)]
#[repr(C)]
pub(super) struct Order {
    /// Tasks with no tenant that any worker may take.
    ready: Ready,
    tenants: Tenants,
    /// Tasks with no tenant that wait for their key, and that `DiscardOldest` may take. Keeping this
    /// list costs more than the rest of a key's work, so it is empty until `lists_blocked` is set.
    blocked: OrderedSet,
    lists_blocked: bool,
    /// Every task that has a timeout of its own, by its deadline.
    deadlines: OrderedSet,
    keys: Keys,
    bytes: usize,
    scheduled: usize,
}

impl Order {
    /// Tasks that any worker may take now.
    #[inline]
    pub(super) fn ready(&self) -> usize {
        self.ready.len() + self.tenants.startable()
    }

    #[inline]
    pub(super) fn keys(&self) -> &Keys {
        &self.keys
    }

    #[inline]
    pub(super) fn tenants(&self) -> &Tenants {
        &self.tenants
    }

    #[inline]
    pub(super) fn tenants_mut(&mut self) -> &mut Tenants {
        &mut self.tenants
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn scheduled(&self) -> usize {
        self.scheduled
    }

    /// Adds the newest task. It takes its key, or else becomes `Blocked`. True if it belongs in its
    /// lane's line, in which case only its key and its deadline are kept here.
    #[inline]
    pub(super) fn add(&mut self, tag: &Tag, terms: &mut Terms, lane_priority: i32) -> bool {
        let seq = tag.seq();
        if terms.options.key.is_some_and(|key| !self.keys.acquire(key, seq)) {
            terms.standing = Standing::Blocked;
        }
        if terms.deadline != NEVER {
            self.deadlines.insert((terms.deadline, seq));
        }
        self.bytes = self.bytes.wrapping_add(terms.weight());
        self.scheduled += usize::from(terms.origin == Origin::Schedule);
        if let Some(tenant) = terms.options.tenant() {
            let account = self.tenants.open(tenant);
            terms.account = Some(account);
            self.tenants.add(account, seq, terms, tag.since);
            return false;
        }

        // A task that weighs something is listed so that `victims_up_to` finds it.
        let in_line = terms.standing == Standing::Ready
            && !terms.is_spared()
            && terms.options.priority == lane_priority
            && terms.weight() == 0;
        if !in_line {
            self.list(seq, terms);
        }
        in_line
    }

    /// Forgets a task. One that held its key still does, until [`release`](Self::release).
    #[inline]
    pub(super) fn remove(&mut self, seq: Seq, terms: &Terms, was_in_line: bool) {
        if let Some(account) = terms.account {
            self.tenants.remove(account, seq, terms);
        } else if !was_in_line {
            self.unlist(seq, terms);
        }
        if let (Some(key), Standing::Blocked) = (terms.options.key, terms.standing) {
            self.keys.stop_waiting(key, seq);
        }
        if terms.deadline != NEVER {
            self.deadlines.remove((terms.deadline, seq));
        }
        self.bytes = self.bytes.wrapping_sub(terms.weight());
        self.scheduled -= usize::from(terms.origin == Origin::Schedule);
    }

    /// For a task that is not in the line, or has just left it.
    pub(super) fn set_standing(
        &mut self,
        seq: Seq,
        terms: &mut Terms,
        standing: Standing,
        was_in_line: bool,
    ) {
        if !was_in_line {
            self.unlist(seq, terms);
        }
        terms.standing = standing;
        self.list(seq, terms);
    }

    /// Passes a key on, and says to whom. The caller makes that task `Ready`.
    pub(super) fn release(&mut self, key: Key) -> Option<Seq> {
        self.keys.release(key)
    }

    /// The priority and the number of the first of its ready tasks that have no tenant.
    #[inline]
    pub(super) fn next(&self) -> Option<(i32, Seq)> {
        self.ready.first().map(unranked)
    }

    #[inline]
    pub(super) fn next_deadline(&self) -> Option<(Nanos, Seq)> {
        self.deadlines.first()
    }

    /// Makes the next two methods cover blocked tasks too, from now on. `tasks` has all of those.
    pub(super) fn list_blocked<'a>(&mut self, tasks: impl Iterator<Item = (&'a Tag, &'a Terms)>) {
        if !mem::replace(&mut self.lists_blocked, true) {
            // A tenant's account lists its own.
            let is_unlisted =
                |terms: &Terms| terms.standing == Standing::Blocked && terms.account.is_none();
            for (tag, terms) in tasks.filter(|(_, terms)| is_unlisted(terms)) {
                self.list(tag.seq(), terms);
            }
        }
    }

    /// The priority and the number of the oldest task of the lowest priority that may be discarded,
    /// among those of one tenant or of none.
    pub(super) fn victim(&self, tenant: Option<Key>) -> Option<(i32, Seq)> {
        self.expendable(tenant).filter_map(OrderedSet::first_of_last_order).map(unranked).min()
    }

    /// Every such task of at most `priority`.
    pub(super) fn victims_up_to(
        &self,
        tenant: Option<Key>,
        priority: i32,
    ) -> impl Iterator<Item = Seq> {
        let sets = self.expendable(tenant);
        sets.flat_map(move |set| set.items_from(rank(priority))).map(|(_, seq)| seq)
    }

    fn expendable(&self, tenant: Option<Key>) -> impl Iterator<Item = &OrderedSet> {
        let sets = match tenant {
            Some(tenant) => {
                let account = self.tenants.find(tenant);
                [account.map(|it| it.ready().expendable()), account.map(Account::blocked)]
            }
            None => [Some(self.ready.expendable()), Some(&self.blocked)],
        };
        sets.into_iter().flatten()
    }

    /// A claimed task is in no list: it has a thread, and discarding it would free no room.
    #[inline]
    fn list(&mut self, seq: Seq, terms: &Terms) {
        if let Some(account) = terms.account {
            self.tenants.list(account, seq, terms);
        } else if terms.standing == Standing::Ready {
            self.ready.insert(seq, terms);
        } else if self.belongs_in_blocked(terms) {
            self.blocked.insert((rank(terms.options.priority), seq));
        }
    }

    #[inline]
    fn unlist(&mut self, seq: Seq, terms: &Terms) {
        if let Some(account) = terms.account {
            self.tenants.unlist(account, seq, terms);
        } else if terms.standing == Standing::Ready {
            self.ready.remove(seq, terms);
        } else if self.belongs_in_blocked(terms) {
            self.blocked.remove((rank(terms.options.priority), seq));
        }
    }

    fn belongs_in_blocked(&self, terms: &Terms) -> bool {
        self.lists_blocked && terms.standing == Standing::Blocked && !terms.is_spared()
    }

    pub(super) fn has_spare_memory(&self) -> bool {
        self.ready.has_spare_memory()
            || self.tenants.has_spare_memory()
            || self.blocked.has_spare_memory()
            || self.deadlines.has_spare_memory()
            || self.keys.has_spare_memory()
    }

    pub(super) fn trim(&mut self) {
        self.ready.trim();
        self.tenants.trim();
        self.blocked.trim();
        self.deadlines.trim();
        self.keys.trim();
    }
}
