//! Queued tasks in order of arrival, in the chunks that their submitters wrote them to.
//!
//! A lane is for one priority. Most of its tasks are ready and have that priority, so they start in
//! the order in which they stand. They are *in the line*, which costs one bit each. The others, such
//! as those that wait for a key, stand among them and are started by way of the `Order`.
//!
//! A task can be taken from anywhere, by its number. That leaves a gap, and a few tasks that stay
//! could each keep a chunk alive. So two neighbours that are nearly empty are merged, which bounds
//! the memory of a queued task to an eighth of a chunk, however tasks come and go.

use std::cell::Cell;
use std::collections::VecDeque;
use std::mem;

use super::chunk::Chunk;
use super::spares::{IDLE_LIST_CAPACITY, Spares};
use crate::task::{Entry, Job, Seq, Tag, Terms};

/// One for the default priority, and three for others.
pub(super) const LANES: usize = 4;

/// So few tasks are cheaper to copy than to keep a chunk for.
const FEW: usize = 15;
const _: () = assert!(FEW <= Chunk::ALWAYS_FIT);

/// A task's number says which lane it is in, and still sorts by arrival across lanes.
#[inline]
pub(super) fn seq_in_lane(arrival: u64, lane: usize) -> Seq {
    arrival * LANES as u64 + lane as u64
}

#[inline]
pub(super) fn lane_of(seq: Seq) -> usize {
    (seq % LANES as u64) as usize
}

#[derive(Default)]
#[repr(C)]
pub(super) struct Lane {
    len: usize,
    line_len: usize,
    /// The index of the first chunk that has a task in the line, while any has.
    line_front: usize,
    /// Each has a task, and stands beside the lowest number that it has held.
    chunks: VecDeque<(Seq, Box<Chunk>)>,
    /// The chunk that the last search found. The next search is usually for a neighbour.
    last_found: Cell<usize>,
}

/// Where a task is in its lane, until the next task is added or taken.
#[derive(Clone, Copy)]
pub(super) struct Spot {
    chunk: u32,
    position: u8,
}

impl Spot {
    #[inline(always)]
    fn new(chunk: usize, position: usize) -> Self {
        Self { chunk: chunk as u32, position: position as u8 }
    }

    #[inline(always)]
    fn indexes(self) -> (usize, usize) {
        (self.chunk as usize, self.position.into())
    }
}

impl Lane {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(super) fn line_len(&self) -> usize {
        self.line_len
    }

    /// Adds tasks that arrived after all that are here.
    #[inline]
    pub(super) fn append(&mut self, mut chunk: Box<Chunk>, spares: &mut Spares) {
        let (len, line_len) = (chunk.len(), chunk.line_len());
        match self.chunks.back_mut() {
            Some((_, last)) if last.has_room_for_all(&chunk) => {
                last.append(&mut chunk);
                spares.give(chunk);
            }
            _ => self.chunks.push_back((chunk.tags()[0].seq(), chunk)),
        }
        self.count_in_last_chunk(len, line_len);
    }

    /// Adds one task that arrived after all that are here.
    pub(super) fn push(&mut self, entry: Entry, in_line: bool, spares: &mut Spares) {
        let Entry { tag, terms, context, job } = entry;
        let bytes = size_of::<Box<dyn FnOnce()>>();
        if !self.chunks.back().is_some_and(|(_, last)| last.has_room(bytes)) {
            self.chunks.push_back((tag.seq(), spares.take()));
        }
        let (_, last) = self.chunks.back_mut().expect("there is one with room");
        if in_line {
            last.put_in_line(last.tags().len());
        }
        let mut task = last.push(tag);
        if !terms.is_plain() {
            task.put_terms(|| terms);
        }
        if let Some(context) = context {
            task.put_context(context);
        }
        match job {
            Job::Closure(closure) => task.put_closure(closure),
            Job::Record(record) => task.put_record(record),
        }
        self.count_in_last_chunk(1, in_line.into());
    }

    #[inline]
    fn count_in_last_chunk(&mut self, len: usize, line_len: usize) {
        if self.line_len == 0 {
            self.line_front = self.chunks.len() - 1;
        }
        self.len += len;
        self.line_len += line_len;
    }

    #[inline(always)]
    pub(super) fn first_in_line(&self) -> Option<Spot> {
        let (_, chunk) = self.chunks.get(self.line_front)?;
        Some(Spot::new(self.line_front, chunk.first_in_line()?))
    }

    /// Takes a task out of the line, and says whether it was in it.
    pub(super) fn leave_line(&mut self, spot: Spot) -> bool {
        let (index, position) = spot.indexes();
        let (_, chunk) = &mut self.chunks[index];
        let was_in_line = chunk.is_in_line(position);
        if was_in_line {
            chunk.leave_line(position);
            self.line_len -= 1;
            self.find_line_front();
        }
        was_in_line
    }

    /// `line_front` is not past the first chunk that has a task in the line.
    fn find_line_front(&mut self) {
        while self.line_len > 0 && self.chunks[self.line_front].1.first_in_line().is_none() {
            self.line_front += 1;
        }
    }

    #[inline]
    pub(super) fn find(&self, seq: Seq) -> Option<Spot> {
        let index = match self.chunks.get(1) {
            Some((second, _)) if *second <= seq => self.search(seq),
            _ => 0,
        };
        let (first, chunk) = self.chunks.get(index)?;
        let guess = seq.wrapping_sub(*first) as usize / LANES;
        Some(Spot::new(index, chunk.position_of(seq, guess)?))
    }

    fn search(&self, seq: Seq) -> usize {
        let begins_by =
            |index: usize| self.chunks.get(index).is_some_and(|(first, _)| *first <= seq);
        if !begins_by(self.last_found.get()) || begins_by(self.last_found.get() + 1) {
            self.last_found.set(self.chunks.partition_point(|(first, _)| *first <= seq) - 1);
        }
        self.last_found.get()
    }

    pub(super) fn oldest(&self) -> Option<&Tag> {
        let (_, first) = self.chunks.front()?;
        first.tags().get(first.positions().next()?)
    }

    #[inline]
    pub(super) fn get(&self, spot: Spot) -> (&Tag, &Terms) {
        let (index, position) = spot.indexes();
        let (_, chunk) = &self.chunks[index];
        (&chunk.tags()[position], Terms::or_plain(chunk.terms(position)))
    }

    pub(super) fn terms_mut(&mut self, spot: Spot) -> &mut Terms {
        let (index, position) = spot.indexes();
        self.chunks[index].1.own_terms(position)
    }

    pub(super) fn youngest_first(&self) -> impl Iterator<Item = (&Tag, &Terms)> {
        self.chunks.iter().rev().flat_map(|(_, chunk)| {
            let task = |at: usize| (&chunk.tags()[at], Terms::or_plain(chunk.terms(at)));
            chunk.positions_from_last().map(task)
        })
    }

    /// The tasks that have terms.
    pub(super) fn with_terms(&self) -> impl Iterator<Item = (&Tag, &Terms)> {
        let chunks = self.chunks.iter().map(|(_, chunk)| chunk).filter(|chunk| !chunk.is_plain());
        chunks.flat_map(|chunk| {
            chunk.positions().filter_map(|at| Some((&chunk.tags()[at], chunk.terms(at)?)))
        })
    }

    /// Has `take` remove the task at `spot` from its chunk.
    #[inline(always)]
    pub(super) fn take<R>(
        &mut self,
        spot: Spot,
        spares: &mut Spares,
        take: impl FnOnce(&mut Chunk, usize) -> R,
    ) -> R {
        let (index, position) = spot.indexes();
        let (_, chunk) = &mut self.chunks[index];
        self.len -= 1;
        self.line_len -= usize::from(chunk.is_in_line(position));
        let taken = take(chunk, position);
        if chunk.first_in_line().is_none() || index > 0 {
            self.tidy(index, spares);
        }
        taken
    }

    /// Puts things in order after a task has left the chunk at `index`.
    #[inline(never)]
    fn tidy(&mut self, index: usize, spares: &mut Spares) {
        let len = self.chunks[index].1.len();
        if len == 0 {
            spares.give(self.remove_chunk(index));
        }
        // The first chunk is the one that is being drained, so merging it would be wasted.
        if index > 0 && len < FEW {
            self.merge_if_sparse(index, spares);
            self.merge_if_sparse(index - 1, spares);
        }
        self.find_line_front();
    }

    /// Its tasks, if it has any, are about to join the chunk before it.
    fn remove_chunk(&mut self, index: usize) -> Box<Chunk> {
        if self.line_front >= index {
            self.line_front = self.line_front.saturating_sub(1);
        }
        self.chunks.remove(index).expect("the caller has looked at it").1
    }

    /// Merges the chunk at `index` with the next, if together they have only a few tasks.
    fn merge_if_sparse(&mut self, index: usize, spares: &mut Spares) {
        let Some((_, next)) = self.chunks.get(index + 1) else { return };
        if self.chunks[index].1.len() + next.len() > FEW {
            return;
        }
        let mut next = self.remove_chunk(index + 1);
        let (_, chunk) = &mut self.chunks[index];
        if !chunk.has_room_for_all(&next) {
            let mut packed = spares.take();
            packed.append(chunk);
            spares.give(mem::replace(chunk, packed));
        }
        chunk.append(&mut next);
        spares.give(next);
    }

    pub(super) fn has_spare_memory(&self) -> bool {
        self.chunks.capacity() > IDLE_LIST_CAPACITY
    }

    pub(super) fn trim(&mut self) {
        self.chunks.shrink_to(IDLE_LIST_CAPACITY);
    }

    #[cfg(test)]
    pub(super) fn chunks(&self) -> usize {
        self.chunks.len()
    }
}
