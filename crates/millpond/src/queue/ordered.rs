//! A sorted set that costs no more than a deque when its items arrive nearly in order.
//!
//! Tasks of one priority arrive in the order that they start, and tasks with one timeout arrive in
//! the order that they expire. So the set keeps a few sorted runs, and appends a new item to the
//! run that it follows most closely. Each priority or timeout in use ends up with a run of its own,
//! without anyone naming them. Only an item that extends no run goes into a tree.

use std::collections::{BTreeSet, VecDeque};

use crate::task::Seq;

/// What is sorted by, and then the task's number.
pub(super) type Item = (u64, Seq);

const MAX_RUNS: usize = 6;
/// The capacity that a run keeps in an idle pool.
const IDLE_CAPACITY: usize = 64;

#[derive(Default)]
pub(super) struct OrderedSet {
    len: usize,
    runs: Vec<Run>,
    others: BTreeSet<Item>,
}

/// Items in ascending order. One that is removed from the middle is only marked, because closing
/// the gap would move the rest. Neither end is ever marked, and at most half of the items are.
#[derive(Default)]
struct Run {
    slots: VecDeque<Slot>,
    marked: usize,
}

/// An item whose `Seq` is shifted up to make room for the mark, which keeps its order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Slot(u64, u64);

impl Slot {
    #[inline]
    fn new((order, seq): Item) -> Self {
        Self(order, seq << 1)
    }

    #[inline]
    fn item(&self) -> Item {
        (self.0, self.1 >> 1)
    }

    #[inline]
    fn is_marked(&self) -> bool {
        self.1 & 1 == 1
    }
}

impl OrderedSet {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// Adds an item that is not in the set.
    #[inline]
    pub(super) fn insert(&mut self, item: Item) {
        self.len += 1;
        match self.run_for(item) {
            Some(run) => run.slots.push_back(Slot::new(item)),
            None => drop(self.others.insert(item)),
        }
    }

    /// The run with the greatest end below `item`, or else an empty one.
    #[inline]
    fn run_for(&mut self, item: Item) -> Option<&mut Run> {
        let mut best: Option<(usize, Option<Item>)> = None;
        for (index, run) in self.runs.iter().enumerate() {
            let end = run.slots.back().map(Slot::item);
            if end < Some(item) && best.is_none_or(|(_, best_end)| end > best_end) {
                best = Some((index, end));
            }
        }
        match best {
            Some((index, _)) => Some(&mut self.runs[index]),
            None if self.runs.len() < MAX_RUNS => Some(self.runs.push_mut(Run::default())),
            None => None,
        }
    }

    #[inline(always)]
    pub(super) fn first(&self) -> Option<Item> {
        match &self.runs[..] {
            _ if self.len == 0 => None,
            [only] if self.others.is_empty() => only.slots.front().map(Slot::item),
            _ => Some(self.least()),
        }
    }

    /// The first item of a set that is not empty.
    #[inline(never)]
    fn least(&self) -> Item {
        let mut least = self.others.first().copied().unwrap_or((u64::MAX, Seq::MAX));
        for slot in self.runs.iter().filter_map(|run| run.slots.front()) {
            least = least.min(slot.item());
        }
        least
    }

    /// Does nothing if the item is not in the set.
    #[inline(always)]
    pub(super) fn remove(&mut self, item: Item) {
        let slot = Slot::new(item);
        match self.runs.iter_mut().find(|run| run.slots.front() == Some(&slot)) {
            Some(run) => {
                run.slots.pop_front();
                if run.marked > 0 {
                    run.tidy();
                }
                self.len -= 1;
            }
            None => self.remove_from_middle(item),
        }
    }

    fn remove_from_middle(&mut self, item: Item) {
        if self.runs.iter_mut().any(|run| run.mark(item)) || self.others.remove(&item) {
            self.len -= 1;
        }
    }

    /// The last item of each run, and of the tree.
    pub(super) fn ends(&self) -> impl Iterator<Item = Item> {
        let ends = self.runs.iter().filter_map(|run| run.slots.back().map(Slot::item));
        ends.chain(self.others.last().copied())
    }

    /// Among the items of the greatest order, the one with the lowest number.
    pub(super) fn first_of_last_order(&self) -> Option<Item> {
        let (order, _) = self.ends().max()?;
        let firsts = self.runs.iter().filter_map(|run| run.items_from(order).next());
        firsts.chain(self.others.range((order, 0)..).next().copied()).min()
    }

    /// The items whose order is at least `order`, in no particular sequence.
    pub(super) fn items_from(&self, order: u64) -> impl Iterator<Item = Item> {
        let in_runs = self.runs.iter().flat_map(move |run| run.items_from(order));
        in_runs.chain(self.others.range((order, 0)..).copied())
    }

    pub(super) fn has_spare_memory(&self) -> bool {
        self.runs.iter().any(|run| run.slots.capacity() > IDLE_CAPACITY)
    }

    pub(super) fn trim(&mut self) {
        for run in &mut self.runs {
            run.slots.shrink_to(IDLE_CAPACITY);
        }
    }
}

impl Run {
    /// Marks an item as removed. False if it is not here.
    fn mark(&mut self, item: Item) -> bool {
        let slot = Slot::new(item);
        let spans = self.slots.front() <= Some(&slot) && Some(&slot) <= self.slots.back();
        let Some(Ok(index)) = spans.then(|| self.slots.binary_search(&slot)) else { return false };
        self.slots[index].1 |= 1;
        self.marked += 1;
        self.tidy();
        true
    }

    fn tidy(&mut self) {
        while self.slots.pop_front_if(|slot| slot.is_marked()).is_some() {
            self.marked -= 1;
        }
        while self.slots.pop_back_if(|slot| slot.is_marked()).is_some() {
            self.marked -= 1;
        }
        if 2 * self.marked > self.slots.len() {
            self.slots.retain(|slot| !slot.is_marked());
            self.marked = 0;
        }
    }

    fn items_from(&self, order: u64) -> impl Iterator<Item = Item> {
        let start = self.slots.partition_point(|slot| slot.0 < order);
        self.slots.range(start..).filter(|slot| !slot.is_marked()).map(Slot::item)
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_tree_for_any_number_of_orders() {
        for (seed, orders) in [1, 3, 6, 7, 50].into_iter().enumerate() {
            let mut random = fastrand::Rng::with_seed(seed as u64);
            let (mut set, mut tree) = (OrderedSet::default(), BTreeSet::new());
            let mut removed = Vec::new();
            for seq in 0..3_000 {
                let item =
                    removed.pop_if(|_| random.u8(..) < 20).unwrap_or((random.u64(..orders), seq));
                set.insert(item);
                tree.insert(item);
                while random.bool() && !tree.is_empty() {
                    let index = if random.bool() { 0 } else { random.usize(..tree.len()) };
                    let item = *tree.iter().nth(index).unwrap();
                    set.remove(item);
                    set.remove(item);
                    tree.remove(&item);
                    removed.push(item);
                }
                let last_order = tree.last().map(|(order, _)| *order);
                let oldest_last = tree.iter().find(|(order, _)| Some(*order) == last_order);
                assert_eq!((set.len(), set.first()), (tree.len(), tree.first().copied()));
                assert_eq!(set.first_of_last_order(), oldest_last.copied());
                assert_eq!(set.items_from(0).collect::<BTreeSet<_>>(), tree);
                assert!(set.runs.iter().all(|run| 2 * run.marked <= run.slots.len()));
            }
        }
    }

    #[test]
    fn a_few_orders_that_each_arrive_in_turn_need_no_tree() {
        let (mut set, mut random) = (OrderedSet::default(), fastrand::Rng::with_seed(1));
        for seq in 0..5_000 {
            set.insert((random.u64(..MAX_RUNS as u64), seq));
            if seq % 3 == 0 {
                set.remove(set.first().unwrap());
            }
            assert!(set.others.is_empty());
        }
    }
}
