//! The tasks that are waiting for a thread. These are plain data structures, with no locks and no
//! clock.
//!
//! Every task takes the same way, whatever its options:
//!
//! 1. Its submitter writes it to a chunk of the [`Inbox`], in the lane for its priority.
//! 2. A worker collects the inbox. The chunks join their [`Lane`]s as they are. A task that has a key,
//!    a deadline or a tenant, or whose priority has no lane, also has its number put into the [`Order`].
//! 3. A worker asks which task is next, and takes it from its chunk.
//!
//! No task belongs to a worker before it starts, so any can still be cancelled or expire, and one
//! that blocks strands no other.

mod chunk;
mod delays;
mod inbox;
mod keys;
mod lane;
mod order;
mod ordered;
mod ready;
mod spares;
mod tenants;
#[cfg(all(test, not(loom)))]
mod tests;

use std::cmp::Reverse;

use chunk::Chunk;
pub(crate) use chunk::NewTask;
pub(crate) use delays::Delays;
pub(crate) use inbox::Inbox;
use lane::{LANES, Lane, Spot, lane_of};
use order::Order;
use ready::rank;
use spares::{Chunks, IDLE_LIST_CAPACITY, Spares};
pub(crate) use tenants::{Account, Cost, Tenants};

use crate::overload::Backlog;
use crate::task::{AccountId, Entry, Key, Role, Runnable, Seq, Standing, Tag, Terms};
use crate::time::Nanos;

#[derive(Default)]
#[repr(C)]
pub(crate) struct Queue {
    /// The highest index of a lane that has ever had a task.
    last_lane: usize,
    /// Of the tasks that have no tenant. Each tenant has its own.
    backlog: Backlog,
    /// The last of those to arrive while the pool had tenants, whose tasks may bury it in its lane.
    last_untenanted: Seq,
    lanes: [Lane; LANES],
    /// The priority of the tasks that are in each lane's line.
    priorities: [i32; LANES],
    order: Order,
    spares: Spares,
    /// What has been taken from the inbox and not yet sorted. It is empty whenever the lock is free.
    batch: Chunks,
}

/// Where a task is, until the next task is added or taken.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    lane: usize,
    spot: Spot,
}

impl Queue {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.used_lanes().iter().map(Lane::len).sum()
    }

    /// Tasks that any worker may take now.
    #[inline]
    pub(crate) fn ready(&self) -> usize {
        self.used_lanes().iter().map(Lane::line_len).sum::<usize>() + self.order.ready()
    }

    /// Tasks that no thread is of use to: they wait for their key, or for their tenant's limit.
    #[inline]
    pub(crate) fn blocked(&self) -> usize {
        self.waiting_for_key() + self.tenants().held_back()
    }

    #[inline]
    pub(crate) fn waiting_for_key(&self) -> usize {
        self.order.keys().blocked()
    }

    /// For each key that tasks wait for: how many do, and the first of them.
    pub(crate) fn key_lines(&self) -> impl Iterator<Item = (usize, Seq)> {
        self.order.keys().lines()
    }

    /// The last task in the line for a key.
    pub(crate) fn last_behind(&self, key: Option<Key>) -> Option<(&Tag, &Terms)> {
        self.get(self.order.keys().last_behind(key?)?)
    }

    #[inline]
    pub(crate) fn tenants(&self) -> &Tenants {
        self.order.tenants()
    }

    #[inline]
    pub(crate) fn backlog_of(&self, account: Option<AccountId>) -> &Backlog {
        account.map_or(&self.backlog, |id| self.tenants().get(id).backlog())
    }

    /// Whether `holds` of one of the latest arrivals. They are a tenant's last ready task of each
    /// priority, or with no tenant the last `searched` tasks of each lane, whoever's they are.
    pub(crate) fn any_of_youngest(
        &self,
        account: Option<AccountId>,
        searched: usize,
        holds: impl Fn((&Tag, &Terms)) -> bool,
    ) -> bool {
        match account {
            Some(id) => {
                self.tenants().get(id).ready().youngest().filter_map(|seq| self.get(seq)).any(holds)
            }
            None => {
                let lanes = self.used_lanes().iter();
                lanes
                    .flat_map(|lane| lane.youngest_first().take(searched))
                    .chain(self.get(self.last_untenanted))
                    .any(holds)
            }
        }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.order.bytes()
    }

    /// Tasks that fell due, and so count against `scheduled_capacity`.
    pub(crate) fn scheduled(&self) -> usize {
        self.order.scheduled()
    }

    /// The task that holds a key, which may be queued or running.
    pub(crate) fn holder_of(&self, key: Option<Key>) -> Option<Seq> {
        self.order.keys().holder(key?)
    }

    #[inline]
    pub(crate) fn find(&self, seq: Seq) -> Option<Place> {
        let lane = lane_of(seq);
        Some(Place { lane, spot: self.lanes[lane].find(seq)? })
    }

    #[inline]
    pub(crate) fn at(&self, place: Place) -> (&Tag, &Terms) {
        self.lanes[place.lane].get(place.spot)
    }

    pub(crate) fn get(&self, seq: Seq) -> Option<(&Tag, &Terms)> {
        Some(self.at(self.find(seq)?))
    }

    pub(crate) fn oldest(&self) -> Option<&Tag> {
        self.used_lanes().iter().filter_map(Lane::oldest).min_by_key(|tag| tag.seq())
    }

    /// The priority and the place of the next task to start. It has the highest priority, and is the
    /// oldest of the tenant whose turn it is.
    #[inline(always)]
    pub(crate) fn next(&self) -> Option<(i32, Place)> {
        let mut lane = 0;
        for other in 1..=self.last_lane {
            let outranks =
                self.priorities[other] > self.priorities[lane] || self.lanes[lane].line_len() == 0;
            if outranks && self.lanes[other].line_len() > 0 {
                lane = other;
            }
        }
        let in_line = self.lanes[lane]
            .first_in_line()
            .map(|spot| (self.priorities[lane], Place { lane, spot }));
        if self.order.ready() == 0 { in_line } else { self.next_of_all(in_line) }
    }

    /// The best of the next task of the lines, of the order and of the tenants.
    fn next_of_all(&self, in_line: Option<(i32, Place)>) -> Option<(i32, Place)> {
        let untenanted = self.next_untenanted(in_line);
        let Some(turn) = self.tenants().next_turn() else { return untenanted };
        if let Some((priority, place)) = untenanted
            && self.tenants().turn_of_others(rank(priority), self.at(place).0.seq()) < turn
        {
            return untenanted;
        }
        let (priority, seq) = turn.task();
        Some((priority, self.find(seq)?))
    }

    #[inline]
    fn next_untenanted(&self, in_line: Option<(i32, Place)>) -> Option<(i32, Place)> {
        let Some((priority, seq)) = self.order.next() else { return in_line };
        match in_line {
            Some((own, place))
                if (own, Reverse(self.at(place).0.seq())) > (priority, Reverse(seq)) =>
            {
                in_line
            }
            _ => Some((priority, self.find(seq)?)),
        }
    }

    /// The earliest end of a task's own timeout.
    #[inline]
    pub(crate) fn next_deadline(&self) -> Option<(Nanos, Seq)> {
        self.order.next_deadline()
    }

    /// Makes the next two methods cover the tasks that wait for a key.
    pub(crate) fn prepare_to_discard(&mut self) {
        // Every task that has a key is in the first lane.
        self.order.list_blocked(self.lanes[0].with_terms());
    }

    /// The priority and the number of the oldest task of the lowest priority that may be discarded,
    /// among those of one tenant or of none.
    pub(crate) fn victim(&self, tenant: Option<Key>) -> Option<(i32, Seq)> {
        if tenant.is_some() {
            return self.order.victim(tenant);
        }
        let firsts = self.used_lanes().iter().zip(self.priorities);
        let in_line = firsts.filter_map(|(lane, priority)| {
            Some((priority, lane.get(lane.first_in_line()?).0.seq()))
        });
        in_line.chain(self.order.victim(None)).min()
    }

    /// Whether discarding such tasks of at most `priority` could free `bytes`.
    pub(crate) fn can_free(&self, tenant: Option<Key>, bytes: usize, priority: i32) -> bool {
        let mut left = bytes;
        let mut victims =
            self.order.victims_up_to(tenant, priority).filter_map(|seq| self.get(seq));
        left == 0
            || victims.any(|(_, terms)| {
                left = left.saturating_sub(terms.weight());
                left == 0
            })
    }

    /// The runs of repeats that have fallen due.
    pub(crate) fn repeats(&self) -> Vec<Seq> {
        if self.scheduled() == 0 {
            return Vec::new();
        }
        let tasks = self.used_lanes().iter().flat_map(Lane::with_terms);
        tasks
            .filter(|(_, terms)| terms.options.role == Role::Repeat)
            .map(|(tag, _)| tag.seq())
            .collect()
    }

    /// Empties the inbox. This is all that needs the submitters' lock; [`sort`](Self::sort) must follow.
    #[inline]
    pub(crate) fn collect(&mut self, inbox: &mut Inbox) {
        inbox.hand_over(&mut self.batch, &mut self.spares);
    }

    /// Puts the collected tasks in order, and shows their tags to `arrived`.
    #[inline]
    pub(crate) fn sort(&mut self, mut arrived: impl FnMut(&[Tag])) {
        let mut batch = std::mem::take(&mut self.batch);
        if self.has_only_tenants() {
            // Whichever tenant's it is, no task of the batch was submitted before this one.
            let first = batch.iter().map(|chunk| chunk.tags()[0].since).min();
            self.backlog.note_first_arrival(first.unwrap_or_default());
        }
        for mut chunk in batch.drain(..) {
            arrived(chunk.tags());
            let lane = self.open_lane(chunk.tags()[0].seq(), Terms::or_plain(chunk.terms(0)));
            chunk.put_all_in_line();
            for position in chunk.positions_with_terms() {
                let tag = chunk.tags()[position];
                let terms = chunk.terms_mut(position);
                if terms.is_some_and(|terms| !self.order.add(&tag, terms, self.priorities[lane])) {
                    chunk.leave_line(position);
                }
            }
            if self.tenants().len() > 0 {
                let has_no_tenant =
                    |at: &usize| chunk.terms(*at).is_none_or(|it| it.account.is_none());
                let last = (0..chunk.tags().len()).rfind(has_no_tenant);
                self.last_untenanted =
                    last.map_or(self.last_untenanted, |at| chunk.tags()[at].seq());
            }
            self.lanes[lane].append(chunk, &mut self.spares);
        }
        self.batch = batch;
    }

    /// Adds a task directly. Its number is the highest so far, and the inbox is empty.
    pub(crate) fn push(&mut self, mut entry: Entry) {
        if self.has_only_tenants() {
            self.backlog.note_first_arrival(entry.tag.since);
        }
        let lane = self.open_lane(entry.tag.seq(), &entry.terms);
        let in_line = self.order.add(&entry.tag, &mut entry.terms, self.priorities[lane]);
        if entry.terms.account.is_none() {
            self.last_untenanted = entry.tag.seq();
        }
        self.lanes[lane].push(entry, in_line, &mut self.spares);
    }

    /// Whether no task without a tenant is queued.
    #[inline]
    fn has_only_tenants(&self) -> bool {
        self.len() == self.tenants().queued()
    }

    /// The lane that the inbox chose for a task. Past the first, all its tasks have one priority.
    #[inline]
    fn open_lane(&mut self, seq: Seq, terms: &Terms) -> usize {
        let lane = lane_of(seq);
        if lane > 0 {
            self.priorities[lane] = terms.options.priority;
            self.last_lane = self.last_lane.max(lane);
        }
        lane
    }

    /// Must come just before [`start`](Self::start). It charges the task's tenant, and says how much.
    /// `usual` gives the run time of its kind.
    #[inline(always)]
    pub(crate) fn charge(
        &mut self,
        place: Place,
        now: Nanos,
        usual: impl FnOnce(&Tag) -> Nanos,
    ) -> Cost {
        if self.tenants().len() == 0 {
            self.backlog.note_start(now);
            return 0;
        }
        let (tag, terms) = self.at(place);
        let (account, usual) = (terms.account, usual(tag));
        if account.is_none() {
            self.backlog.note_start(now);
        }
        self.order.tenants_mut().charge(account, usual, now)
    }

    /// The same for a task that starts without having been queued.
    pub(crate) fn charge_unqueued(&mut self, terms: &mut Terms, now: Nanos, usual: Nanos) -> Cost {
        let tenants = self.order.tenants_mut();
        terms.account = terms.options.tenant().map(|tenant| tenants.open(tenant));
        let charged = tenants.charge(terms.account, usual, now);
        if let Some(account) = terms.account {
            tenants.refresh(account);
        }
        charged
    }

    /// Notes the end of a run that was `charged`, which frees one of its tenant's threads.
    #[inline(always)]
    pub(crate) fn settle(&mut self, account: Option<AccountId>, charged: Cost, ran: Nanos) {
        if charged > 0 {
            self.order.tenants_mut().settle(account, charged, ran);
        }
    }

    pub(crate) fn let_one_past_limit(&mut self, tenant: Key) {
        self.order.tenants_mut().let_one_past_limit(tenant);
    }

    pub(crate) fn set_tenant_threads(&mut self, limit: Option<usize>) {
        self.order.tenants_mut().set_thread_limit(limit);
    }

    /// Takes out a task that is not blocked, to run it. It holds its key until
    /// [`release`](Self::release). Its parts go to the last three, which are overwritten or empty.
    #[inline(always)]
    pub(crate) fn start(
        &mut self,
        place: Place,
        to: &mut Runnable,
        tag: &mut Tag,
        terms: &mut Option<Terms>,
    ) {
        let order = &mut self.order;
        self.lanes[place.lane].take(
            place.spot,
            &mut self.spares,
            #[inline(always)]
            |chunk, position| {
                remove_from_order(chunk, position, order);
                *tag = chunk.tags()[position];
                chunk.take(position, to, terms);
            },
        );
    }

    /// Takes out a task that will not run here. If it held its key, that passes on.
    pub(crate) fn remove(&mut self, seq: Seq) -> Option<Entry> {
        let (place, order) = (self.find(seq)?, &mut self.order);
        let entry = self.lanes[place.lane].take(place.spot, &mut self.spares, |chunk, position| {
            remove_from_order(chunk, position, order);
            chunk.take_entry(position)
        });
        if let Some(key) = entry.terms.options.key
            && entry.terms.standing != Standing::Blocked
        {
            self.release(key);
        }
        Some(entry)
    }

    /// Passes a key to the next task that waits for it.
    pub(crate) fn release(&mut self, key: Key) {
        if let Some(next) = self.order.release(key) {
            self.set_standing(next, Standing::Ready);
        }
    }

    /// Does nothing if the task has left the queue.
    pub(crate) fn set_standing(&mut self, seq: Seq, standing: Standing) {
        if let Some(Place { lane, spot }) = self.find(seq) {
            let was_in_line = self.lanes[lane].leave_line(spot);
            self.order.set_standing(seq, self.lanes[lane].terms_mut(spot), standing, was_in_line);
        }
    }

    /// Whether [`trim`](Self::trim) would free anything.
    pub(crate) fn has_spare_memory(&self, inbox: &Inbox) -> bool {
        self.used_lanes().iter().any(Lane::has_spare_memory)
            || self.spares.has_spare_memory()
            || self.order.has_spare_memory()
            || inbox.has_spare_memory()
    }

    /// Gives back the memory that a burst left behind.
    pub(crate) fn trim(&mut self, inbox: &mut Inbox) {
        self.lanes.iter_mut().for_each(Lane::trim);
        self.spares.trim();
        self.order.trim();
        self.batch.shrink_to(IDLE_LIST_CAPACITY);
        inbox.trim();
    }

    #[inline]
    fn used_lanes(&self) -> &[Lane] {
        &self.lanes[..=self.last_lane]
    }
}

/// A task with no terms is in the line, and the order knows nothing of it.
#[inline(always)]
fn remove_from_order(chunk: &Chunk, position: usize, order: &mut Order) {
    if let Some(terms) = chunk.terms(position) {
        order.remove(chunk.tags()[position].seq(), terms, chunk.is_in_line(position));
    }
}
