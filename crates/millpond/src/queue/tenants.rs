//! Whose turn it is, among the tenants that have tasks in a pool.
//!
//! Each tenant has an account of the thread time that it has *used*. Of those with a ready task of the
//! highest priority, the one that has used least goes next. Tasks with no tenant share one account.
//!
//! - A task is charged an estimate when it starts, and the difference when it ends. Otherwise one
//!   tenant could take every thread before its first task had cost it anything.
//! - The *floor* is what the last tenant to start a task had used by then. No account starts a task
//!   from below it, so time spent idle, capped or at a low priority earns no credit.
//! - An account is closed with its last task. What it was ahead of the floor is then shared out by
//!   raising the floor. Otherwise a stream of new tenants, who all begin at the floor, would keep an
//!   older one waiting for ever.
//! - A tenant that submits one task at a time would so be forgiven half of each. The last few large
//!   debts are therefore remembered, until the pool is idle.

use std::collections::BTreeSet;

use super::ordered::OrderedSet;
use super::ready::{Ready, rank, unranked};
use crate::overload::Backlog;
use crate::task::{AccountId, Key, KeyMap, Name, Seq, Standing, Terms};
use crate::time::Nanos;

/// Thread time in units of about a microsecond, whose sum over all threads cannot overflow.
pub(crate) type Cost = u64;

/// A correction below this leaves a tenant's place among the turns as it is until its next move.
const NEGLIGIBLE: Cost = 10;
/// A closed account that was this far ahead of the floor is remembered.
const LARGE_DEBT: Cost = 1000;
const MOST_DEBTORS: usize = 256;
/// The closed accounts that an idle pool keeps for reuse.
const IDLE_ACCOUNTS: usize = 8;

/// Even the shortest task costs something, so that tenants take turns on a clock that stands still.
fn cost_of(time: Nanos) -> Cost {
    (time / 1024).max(1)
}

#[derive(Default)]
pub(crate) struct Tenants {
    open: KeyMap<AccountId>,
    accounts: Vec<Account>,
    /// Closed accounts are reused with their lists, since most tenants come and go with each task.
    closed: Vec<AccountId>,
    /// What some tenants with no account had used when it was closed.
    debtors: KeyMap<Cost>,
    turns: BTreeSet<Turn>,
    floor: Cost,
    /// The account of the tasks that have no tenant.
    others: Usage,
    /// `None` if one tenant may have every thread.
    thread_limit: Option<usize>,
    queued: usize,
    /// At least as many as any one tenant has queued.
    most_queued: usize,
    startable: usize,
    held_back: usize,
}

/// The first ready task of a tenant that is below its limit. The least turn goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Turn {
    pub(super) rank: u64,
    pub(super) used: Cost,
    pub(super) seq: Seq,
}

impl Turn {
    pub(super) fn task(self) -> (i32, Seq) {
        unranked((self.rank, self.seq))
    }
}

#[derive(Clone, Copy, Default)]
struct Usage {
    used: Cost,
    /// What its recent tasks have cost. `None` until one has ended.
    typical: Option<Cost>,
}

pub(crate) struct Account {
    name: Name,
    usage: Usage,
    ready: Ready,
    /// Its tasks that wait for their key, and may be discarded.
    blocked: OrderedSet,
    /// Its next task may start beyond the limit, because all those that run are waiting for it.
    has_pass: bool,
    backlog: Backlog,
    /// All of its tasks in the queue, whether ready, claimed or waiting for a key.
    queued: usize,
    claimed: usize,
    running: usize,
    bytes: usize,
    /// What it adds to the totals and the turns, as of the last `refresh`.
    startable: usize,
    held_back: usize,
    turn: Option<Turn>,
}

impl Account {
    pub(crate) fn name(&self) -> &Name {
        &self.name
    }

    /// The places that it holds in the queue.
    pub(crate) fn places(&self) -> usize {
        self.queued - self.claimed
    }

    pub(crate) fn queued(&self) -> usize {
        self.queued
    }

    pub(crate) fn running(&self) -> usize {
        self.running
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Its ready tasks that may not start, because it has all the threads that it may have.
    pub(crate) fn held_back(&self) -> usize {
        self.held_back
    }

    /// Whether it has ready tasks, none of which can start until one of its running tasks ends.
    pub(crate) fn waits_for_itself(&self) -> bool {
        self.held_back > 0 && self.startable + self.claimed == 0
    }

    pub(super) fn blocked(&self) -> &OrderedSet {
        &self.blocked
    }

    pub(super) fn ready(&self) -> &Ready {
        &self.ready
    }

    pub(super) fn backlog(&self) -> &Backlog {
        &self.backlog
    }
}

impl Tenants {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.open.len()
    }

    #[inline]
    pub(super) fn queued(&self) -> usize {
        self.queued
    }

    /// No tenant has more tasks queued than this.
    #[inline]
    pub(crate) fn most_queued(&self) -> usize {
        self.most_queued.min(self.queued)
    }

    /// Ready tasks that their tenants' limit allows to start.
    #[inline]
    pub(super) fn startable(&self) -> usize {
        self.startable
    }

    /// Ready tasks that it does not.
    #[inline]
    pub(crate) fn held_back(&self) -> usize {
        self.held_back
    }

    pub(crate) fn find(&self, tenant: Key) -> Option<&Account> {
        self.open.get(&tenant).map(|id| self.get(*id))
    }

    #[inline]
    pub(crate) fn get(&self, id: AccountId) -> &Account {
        &self.accounts[id.index()]
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Account> {
        self.open.values().map(|id| self.get(*id))
    }

    /// Whether one more task of this tenant would have to wait for another of its own to end.
    /// It also holds this many `slots`.
    pub(crate) fn is_at_limit(&self, tenant: Key, slots: usize) -> bool {
        let Some(limit) = self.thread_limit else { return false };
        let tasks = self.find(tenant).map_or(0, |it| it.running + it.claimed + it.ready.len());
        tasks + slots >= limit
    }

    pub(super) fn let_one_past_limit(&mut self, tenant: Key) {
        if let Some(id) = self.open.get(&tenant).copied() {
            self.accounts[id.index()].has_pass = true;
            self.refresh(id);
        }
    }

    #[inline]
    pub(super) fn next_turn(&self) -> Option<Turn> {
        self.turns.first().copied()
    }

    /// The turn of a task that has no tenant.
    pub(super) fn turn_of_others(&self, rank: u64, seq: Seq) -> Turn {
        Turn { rank, used: self.others.used.max(self.floor), seq }
    }

    pub(super) fn set_thread_limit(&mut self, limit: Option<usize>) {
        if std::mem::replace(&mut self.thread_limit, limit) != limit {
            let open: Vec<AccountId> = self.open.values().copied().collect();
            open.into_iter().for_each(|id| self.refresh(id));
        }
    }

    /// The tenant's account, which is opened if it has none. A task must be added or charged to it.
    pub(super) fn open(&mut self, name: &Name) -> AccountId {
        if self.open.is_empty() && self.debtors.is_empty() {
            // Nobody has been kept waiting by what the tasks with no tenant used before.
            self.others.used = self.floor;
        }
        *self.open.entry(name.hash).or_insert_with(|| {
            let remembered =
                if self.debtors.is_empty() { None } else { self.debtors.remove(&name.hash) };
            let usage = Usage { used: remembered.unwrap_or(0).max(self.floor), typical: None };
            if let Some(id) = self.closed.pop() {
                let account = &mut self.accounts[id.index()];
                account.name = name.clone();
                account.usage = usage;
                account.backlog = Backlog::default();
                return id;
            }
            self.accounts.push(Account {
                name: name.clone(),
                usage,
                ready: Ready::default(),
                blocked: OrderedSet::default(),
                has_pass: false,
                backlog: Backlog::default(),
                queued: 0,
                claimed: 0,
                running: 0,
                bytes: 0,
                startable: 0,
                held_back: 0,
                turn: None,
            });
            AccountId::of_index(self.accounts.len() - 1)
        })
    }

    /// Adds a task that was submitted at `since` to the queue.
    pub(super) fn add(&mut self, id: AccountId, seq: Seq, terms: &Terms, since: Nanos) {
        let account = &mut self.accounts[id.index()];
        if account.queued == 0 {
            account.backlog.note_first_arrival(since);
        }
        account.queued += 1;
        account.bytes = account.bytes.wrapping_add(terms.weight());
        self.most_queued = self.most_queued.min(self.queued).max(account.queued);
        self.queued += 1;
        self.list(id, seq, terms);
    }

    pub(super) fn remove(&mut self, id: AccountId, seq: Seq, terms: &Terms) {
        let account = &mut self.accounts[id.index()];
        account.queued -= 1;
        account.bytes = account.bytes.wrapping_sub(terms.weight());
        self.queued -= 1;
        self.unlist(id, seq, terms);
    }

    /// Files a queued task under its standing.
    pub(super) fn list(&mut self, id: AccountId, seq: Seq, terms: &Terms) {
        let account = &mut self.accounts[id.index()];
        match terms.standing {
            Standing::Ready => account.ready.insert(seq, terms),
            Standing::Claimed => account.claimed += 1,
            Standing::Blocked if terms.is_spared() => {}
            Standing::Blocked => account.blocked.insert((rank(terms.options.priority), seq)),
        }
        self.refresh(id);
    }

    pub(super) fn unlist(&mut self, id: AccountId, seq: Seq, terms: &Terms) {
        let account = &mut self.accounts[id.index()];
        match terms.standing {
            Standing::Ready => account.ready.remove(seq, terms),
            Standing::Claimed => account.claimed -= 1,
            Standing::Blocked if terms.is_spared() => {}
            Standing::Blocked => account.blocked.remove((rank(terms.options.priority), seq)),
        }
        self.refresh(id);
    }

    /// Charges for a task that starts now, and says how much. `usual` is the run time of its kind.
    /// The caller then [removes](Self::remove) the task, or else [refreshes](Self::refresh) the account.
    pub(super) fn charge(&mut self, id: Option<AccountId>, usual: Nanos, now: Nanos) -> Cost {
        let usage = match id {
            Some(id) => {
                let account = &mut self.accounts[id.index()];
                account.running += 1;
                account.has_pass = false;
                account.backlog.note_start(now);
                &mut account.usage
            }
            None => &mut self.others,
        };
        let estimate = usage.typical.unwrap_or_else(|| cost_of(usual));
        self.floor = self.floor.max(usage.used);
        usage.used = self.floor + estimate;
        estimate
    }

    /// Replaces what a task was `charged` with what it cost.
    pub(super) fn settle(&mut self, id: Option<AccountId>, charged: Cost, ran: Nanos) {
        let cost = cost_of(ran);
        let usage = id.map_or(&mut self.others, |id| &mut self.accounts[id.index()].usage);
        usage.used = (usage.used + cost).saturating_sub(charged);
        usage.typical = Some(usage.typical.map_or(cost, |typical| (3 * typical + cost) / 4).max(1));

        let Some(id) = id else { return };
        let account = &mut self.accounts[id.index()];
        account.running -= 1;
        let may_stay = account.turn.is_some() && self.thread_limit.is_none();
        if !may_stay || cost.abs_diff(charged) > NEGLIGIBLE {
            self.refresh(id);
        }
    }

    /// Brings the totals and the turns up to date with one account, and closes it if it has no task.
    pub(super) fn refresh(&mut self, id: AccountId) {
        let account = &mut self.accounts[id.index()];
        let on_threads = account.running + account.claimed;
        let allowed = self.thread_limit.map_or(usize::MAX, |most| most.saturating_sub(on_threads));
        account.has_pass &= account.ready.len() > 0;
        let startable = account.ready.len().min(allowed.max(usize::from(account.has_pass)));
        let held_back = account.ready.len() - startable;
        self.startable = self.startable + startable - account.startable;
        self.held_back = self.held_back + held_back - account.held_back;
        account.startable = startable;
        account.held_back = held_back;

        let first = account.ready.first().filter(|_| startable > 0);
        let turn = first.map(|(rank, seq)| Turn { rank, used: account.usage.used, seq });
        if turn != account.turn {
            if let Some(old) = std::mem::replace(&mut account.turn, turn) {
                self.turns.remove(&old);
            }
            self.turns.extend(turn);
        }
        if account.queued + account.running == 0 {
            self.close(id);
        }
    }

    fn close(&mut self, id: AccountId) {
        let account = &mut self.accounts[id.index()];
        if account.ready.has_spare_memory() || account.blocked.has_spare_memory() {
            account.ready.trim();
            account.blocked.trim();
        }
        self.open.remove(&account.name.hash);
        self.closed.push(id);
        // The tasks with no tenant count as one more.
        let sharers = self.open.len() as u64 + 1;
        self.floor += account.usage.used.saturating_sub(self.floor) / sharers;

        if account.usage.used > self.floor + LARGE_DEBT {
            if self.debtors.len() == MOST_DEBTORS {
                self.debtors.clear();
            }
            self.debtors.insert(account.name.hash, account.usage.used);
        }
    }

    pub(super) fn has_spare_memory(&self) -> bool {
        self.open.is_empty() && (self.accounts.len() > IDLE_ACCOUNTS || !self.debtors.is_empty())
    }

    pub(super) fn trim(&mut self) {
        if self.has_spare_memory() {
            *self = Self { thread_limit: self.thread_limit, ..Self::default() };
        }
    }
}
