//! The tasks that are waiting for a thread. These are plain data structures, with no locks and no
//! clock.
//!
//! Every task takes the same way, whatever its options:
//!
//! 1. Its submitter writes it to a chunk of the [`Inbox`].
//! 2. A worker collects the inbox. The chunks join the [`Arrivals`] as they are. A task that
//!    has a priority, a key or a deadline also has its number put into the [`Order`].
//! 3. A worker asks which task is next, and takes it from its chunk.
//!
//! No task belongs to a worker before it starts, so any can still be cancelled or expire, and one
//! that blocks strands no other.

mod arrivals;
mod chunk;
mod delays;
mod inbox;
mod keys;
mod order;
mod ordered;

use arrivals::Arrivals;
pub(crate) use arrivals::Place;
use chunk::Chunk;
pub(crate) use chunk::NewTask;
pub(crate) use delays::Delays;
use inbox::Chunks;
pub(crate) use inbox::Inbox;
use order::Order;

use crate::task::{Entry, Key, Role, Runnable, Seq, Standing, Tag, Terms};
use crate::time::Nanos;

#[derive(Default)]
#[repr(C)]
pub(crate) struct Queue {
    arrivals: Arrivals,
    order: Order,
    /// What has been taken from the inbox and not yet sorted. It is empty whenever the lock is free.
    batch: Chunks,
}

impl Queue {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.arrivals.len()
    }

    /// Tasks that any worker may take now.
    #[inline]
    pub(crate) fn ready(&self) -> usize {
        self.arrivals.line_len() + self.order.ready()
    }

    /// Tasks that are waiting for their key.
    #[inline]
    pub(crate) fn blocked(&self) -> usize {
        self.order.keys().blocked()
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
        self.arrivals.find(seq)
    }

    #[inline]
    pub(crate) fn at(&self, place: Place) -> (&Tag, &Terms) {
        self.arrivals.get(place)
    }

    pub(crate) fn get(&self, seq: Seq) -> Option<(&Tag, &Terms)> {
        Some(self.at(self.find(seq)?))
    }

    pub(crate) fn oldest(&self) -> Option<&Tag> {
        self.arrivals.oldest()
    }

    /// The priority and the place of the next task to start.
    #[inline(always)]
    pub(crate) fn next(&self) -> Option<(i32, Place)> {
        if self.order.ready() == 0 {
            Some((0, self.arrivals.first_in_line()?))
        } else {
            self.next_of_all()
        }
    }

    fn next_of_all(&self) -> Option<(i32, Place)> {
        let (priority, seq) = self.order.next()?;
        if priority <= 0
            && let Some(first) = self.arrivals.first_in_line()
            && (priority < 0 || self.at(first).0.seq() < seq)
        {
            return Some((0, first));
        }
        Some((priority, self.find(seq)?))
    }

    /// The earliest end of a task's own timeout.
    #[inline]
    pub(crate) fn next_deadline(&self) -> Option<(Nanos, Seq)> {
        self.order.next_deadline()
    }

    /// Must be called before either of the next two methods.
    pub(crate) fn prepare_to_discard(&mut self) {
        self.order.list_blocked(self.arrivals.with_terms());
    }

    /// The priority and the number of the oldest task of the lowest priority that may be discarded.
    pub(crate) fn victim(&self) -> Option<(i32, Seq)> {
        let first = self.arrivals.first_in_line().map(|place| (0, self.at(place).0.seq()));
        first.into_iter().chain(self.order.victim()).min()
    }

    /// Whether discarding tasks of at most `priority` could free `bytes`.
    pub(crate) fn can_free(&self, bytes: usize, priority: i32) -> bool {
        let mut left = bytes;
        let mut victims = self.order.victims_up_to(priority).filter_map(|seq| self.get(seq));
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
        let repeats = self.arrivals.with_terms().filter(|(_, t)| t.options.role == Role::Repeat);
        repeats.map(|(tag, _)| tag.seq()).collect()
    }

    /// Empties the inbox. This is all that needs the submitters' lock; [`sort`](Self::sort) must follow.
    #[inline]
    pub(crate) fn collect(&mut self, inbox: &mut Inbox) {
        inbox.hand_over(&mut self.batch, self.arrivals.spares());
    }

    /// Puts the collected tasks in order, and shows their tags to `arrived`.
    #[inline]
    pub(crate) fn sort(&mut self, mut arrived: impl FnMut(&[Tag])) {
        for mut chunk in self.batch.drain(..) {
            arrived(chunk.tags());
            add_to_order(&mut chunk, &mut self.order);
            self.arrivals.append(chunk);
        }
    }

    /// Adds a task directly. Its number is the highest so far, and the inbox is empty.
    pub(crate) fn push(&mut self, mut entry: Entry) {
        let in_line = self.order.add(entry.tag.seq(), &mut entry.terms);
        self.arrivals.push(entry, in_line);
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
        self.arrivals.take(
            place,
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
        let (place, order) = (self.arrivals.find(seq)?, &mut self.order);
        let entry = self.arrivals.take(place, |chunk, position| {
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

    /// Passes a key to the next task in its line.
    pub(crate) fn release(&mut self, key: Key) {
        if let Some(next) = self.order.release(key) {
            self.set_standing(next, Standing::Ready);
        }
    }

    /// Does nothing if the task has left the queue.
    pub(crate) fn set_standing(&mut self, seq: Seq, standing: Standing) {
        if let Some(place) = self.arrivals.find(seq) {
            let was_in_line = self.arrivals.leave_line(place);
            self.order.set_standing(seq, self.arrivals.terms_mut(place), standing, was_in_line);
        }
    }

    /// Whether [`trim`](Self::trim) would free anything.
    pub(crate) fn has_spare_memory(&self, inbox: &Inbox) -> bool {
        self.arrivals.has_spare_memory()
            || self.order.has_spare_memory()
            || inbox.has_spare_memory()
    }

    /// Gives back the memory that a burst left behind.
    pub(crate) fn trim(&mut self, inbox: &mut Inbox) {
        self.arrivals.trim();
        self.order.trim();
        self.batch.shrink_to(inbox::IDLE_LIST_CAPACITY);
        inbox.trim();
    }
}

/// `chunk` comes from the inbox, so its tasks have consecutive numbers and none has left.
#[inline]
fn add_to_order(chunk: &mut Chunk, order: &mut Order) {
    chunk.put_all_in_line();
    if chunk.is_plain() {
        return;
    }
    for (position, seq) in (0..chunk.tags().len()).zip(chunk.tags()[0].seq()..) {
        if chunk.terms_mut(position).is_some_and(|terms| !order.add(seq, terms)) {
            chunk.leave_line(position);
        }
    }
}

/// A task with no terms is in the line, and the order knows nothing of it.
#[inline(always)]
fn remove_from_order(chunk: &Chunk, position: usize, order: &mut Order) {
    if let Some(terms) = chunk.terms(position) {
        order.remove(chunk.tags()[position].seq(), terms, chunk.is_in_line(position));
    }
}
