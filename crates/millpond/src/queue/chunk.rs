//! Up to 64 queued tasks, in order of arrival, stored in columns.
//!
//! A task is written here by its submitter and read by the worker that runs it, so what it costs is
//! the cache lines that cross between their cores. With columns, a task takes only the bytes of the
//! parts that it has: a closure with no handle, options or context touches two of the five.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Arc;

use crate::context::TaskContext;
use crate::task::{Closure, Closures, Entry, Job, Runnable, Seq, Tag, Task, Terms};

const CAPACITY: usize = Closures::POSITIONS;

/// A task keeps its position until it leaves, and positions are not reused until all have left.
#[repr(C)]
pub(super) struct Chunk {
    /// A bit for each position whose task is still here.
    live: u64,
    /// Those of them that are in the line, as `lane.rs` explains.
    in_line: u64,
    /// One for each position that has been used, in ascending order of `Seq`.
    tags: Vec<Tag>,
    records: Column<Arc<dyn Task>>,
    terms: Column<Terms>,
    contexts: Column<TaskContext>,
    closures: Closures,
}

/// A part that only some tasks have. It is as long as the last position that had one.
struct Column<T>(Vec<Option<T>>);

/// Where a new task's parts go. Each is written straight to its column, because copying a value
/// that has only just been put together stalls the processor.
pub(crate) struct NewTask<'a> {
    chunk: &'a mut Chunk,
    position: usize,
}

impl NewTask<'_> {
    #[inline(always)]
    pub(crate) fn seq(&self) -> Seq {
        self.chunk.tags[self.position].seq()
    }

    #[inline(always)]
    pub(crate) fn put_terms(&mut self, terms: impl FnOnce() -> Terms) {
        self.chunk.terms.put(self.position, terms);
    }

    #[inline(always)]
    pub(crate) fn put_context(&mut self, context: TaskContext) {
        self.chunk.contexts.put(self.position, || context);
    }

    #[inline(always)]
    pub(crate) fn put_closure(self, closure: impl FnOnce() + Send + 'static) {
        self.chunk.closures.put(self.position, closure);
    }

    #[inline(always)]
    pub(crate) fn put_record(self, record: Arc<dyn Task>) {
        self.chunk.records.put(self.position, || record);
    }
}

impl Chunk {
    /// This many tasks always fit in an empty chunk.
    pub(super) const ALWAYS_FIT: usize = Closures::ALWAYS_FIT;

    #[cold]
    pub(super) fn new() -> Box<Self> {
        Box::new(Self {
            live: 0,
            in_line: 0,
            tags: Vec::with_capacity(CAPACITY),
            records: Column(Vec::new()),
            terms: Column(Vec::new()),
            contexts: Column(Vec::new()),
            closures: Closures::new(),
        })
    }

    pub(super) fn len(&self) -> usize {
        self.live.count_ones() as usize
    }

    #[inline]
    pub(super) fn has_room(&self, closure_bytes: usize) -> bool {
        self.tags.len() < CAPACITY && self.closures.has_space(closure_bytes)
    }

    pub(super) fn has_room_for_all(&self, other: &Self) -> bool {
        self.tags.len() + other.len() <= CAPACITY
            && self.closures.has_space_for_all(&other.closures)
    }

    /// Whether no task here has terms.
    #[inline]
    pub(super) fn is_plain(&self) -> bool {
        self.terms.0.is_empty()
    }

    #[inline]
    pub(super) fn is_in_line(&self, position: usize) -> bool {
        self.in_line & (1 << position) != 0
    }

    #[inline]
    pub(super) fn first_in_line(&self) -> Option<usize> {
        (self.in_line != 0).then(|| self.in_line.trailing_zeros() as usize)
    }

    pub(super) fn line_len(&self) -> usize {
        self.in_line.count_ones() as usize
    }

    pub(super) fn put_all_in_line(&mut self) {
        self.in_line = self.live;
    }

    pub(super) fn put_in_line(&mut self, position: usize) {
        self.in_line |= 1 << position;
    }

    pub(super) fn leave_line(&mut self, position: usize) {
        self.in_line &= !(1 << position);
    }

    /// No task at another position has terms.
    #[inline]
    pub(super) fn positions_with_terms(&self) -> Range<usize> {
        0..self.terms.0.len()
    }

    /// The tag of every task that has been here, also those that have left.
    #[inline]
    pub(super) fn tags(&self) -> &[Tag] {
        &self.tags
    }

    /// The positions of the tasks that are here, in order of arrival.
    pub(super) fn positions(&self) -> impl Iterator<Item = usize> + use<> {
        let mut left = self.live;
        std::iter::from_fn(move || {
            let position = (left != 0).then(|| left.trailing_zeros() as usize)?;
            left &= left - 1;
            Some(position)
        })
    }

    /// The same, latest first.
    pub(super) fn positions_from_last(&self) -> impl Iterator<Item = usize> {
        (0..self.tags.len()).rev().filter(|position| self.live & (1 << position) != 0)
    }

    /// `guess` is right unless there are gaps in this chunk's numbers, from a merge or from other lanes.
    #[inline(always)]
    pub(super) fn position_of(&self, seq: Seq, guess: usize) -> Option<usize> {
        let position = match self.tags.get(guess) {
            Some(tag) if tag.seq() == seq => guess,
            _ => self.search(seq)?,
        };
        (self.live & (1 << position) != 0).then_some(position)
    }

    #[inline(never)]
    fn search(&self, seq: Seq) -> Option<usize> {
        self.tags.binary_search_by_key(&seq, Tag::seq).ok()
    }

    /// `None` if the task is plain.
    #[inline]
    pub(super) fn terms(&self, position: usize) -> Option<&Terms> {
        self.terms.0.get(position)?.as_ref()
    }

    /// `None` if the task is plain.
    #[inline]
    pub(super) fn terms_mut(&mut self, position: usize) -> Option<&mut Terms> {
        self.terms.0.get_mut(position)?.as_mut()
    }

    /// Gives a plain task terms of its own, so that they can be changed.
    pub(super) fn own_terms(&mut self, position: usize) -> &mut Terms {
        self.terms.extend_to(position + 1);
        self.terms.0[position].get_or_insert(Terms::PLAIN)
    }

    /// Adds a task, for which there must be room. The caller adds its job, and any other parts.
    #[inline(always)]
    pub(super) fn push(&mut self, tag: Tag) -> NewTask<'_> {
        let position = self.tags.len();
        self.tags.push(tag);
        self.live |= 1 << position;
        NewTask { chunk: self, position }
    }

    /// Takes a task out. Its job and context go to `to`, and its terms to `terms`, which are empty.
    #[inline(always)]
    pub(super) fn take(&mut self, position: usize, to: &mut Runnable, terms: &mut Option<Terms>) {
        self.live &= !(1 << position);
        self.in_line &= !(1 << position);
        self.closures.take(position, &mut to.closure);
        self.records.take(position, &mut to.record);
        self.contexts.take(position, &mut to.context);
        self.terms.take(position, terms);
    }

    pub(super) fn take_entry(&mut self, position: usize) -> Entry {
        let (mut parts, mut terms) = (Runnable::empty(), None);
        self.take(position, &mut parts, &mut terms);
        let job = match (parts.record, parts.closure.take_boxed()) {
            (Some(record), _) => Job::Record(record),
            (None, closure) => Job::Closure(closure.expect("a task has a record or a closure")),
        };
        Entry {
            tag: self.tags[position],
            terms: terms.unwrap_or(Terms::PLAIN),
            context: parts.context,
            job,
        }
    }

    /// Moves every task of `later`, all of which arrived after these, to the end of this chunk.
    pub(super) fn append(&mut self, later: &mut Self) {
        let mut closure = Closure::empty();
        for from in later.positions() {
            let to = self.push(later.tags[from]).position;
            self.in_line |= u64::from(later.is_in_line(from)) << to;
            later.closures.take(from, &mut closure);
            self.closures.put_from(to, &mut closure);
            self.records.put_from(to, &mut later.records, from);
            self.terms.put_from(to, &mut later.terms, from);
            self.contexts.put_from(to, &mut later.contexts, from);
        }
        later.live = 0;
        later.in_line = 0;
    }

    /// Readies an empty chunk for new tasks.
    ///
    /// A worker's core still holds the cache lines that it read. Writing them all at once fetches
    /// them side by side, where each submission would otherwise wait for its own.
    pub(super) fn reset(&mut self) {
        clear_and_touch(&mut self.tags);
        clear_and_touch(&mut self.records.0);
        clear_and_touch(&mut self.terms.0);
        clear_and_touch(&mut self.contexts.0);
        self.closures.reset();
    }
}

fn clear_and_touch<T>(items: &mut Vec<T>) {
    let used = items.len();
    items.clear();
    items.spare_capacity_mut()[..used].fill_with(MaybeUninit::zeroed);
}

impl<T> Column<T> {
    /// `position` is past the end.
    #[inline(always)]
    fn put(&mut self, position: usize, part: impl FnOnce() -> T) -> &mut T {
        // As a loop, this shows the compiler that the push cannot grow the list, so it makes the
        // part in place.
        while self.0.len() < position || self.0.len() == self.0.capacity() {
            self.extend_to(position);
        }
        self.0.push_mut(None).insert(part())
    }

    fn put_from(&mut self, position: usize, other: &mut Self, from: usize) {
        if let Some(part) = other.0.get_mut(from).and_then(Option::take) {
            self.put(position, || part);
        }
    }

    #[inline(never)]
    fn extend_to(&mut self, len: usize) {
        self.0.reserve_exact(CAPACITY - self.0.len());
        self.0.resize_with(len.max(self.0.len()), || None);
    }

    /// `to` is `None`, so this leaves nothing behind.
    #[inline(always)]
    fn take(&mut self, position: usize, to: &mut Option<T>) {
        if let Some(part) = self.0.get_mut(position) {
            std::mem::swap(part, to);
        }
    }
}
