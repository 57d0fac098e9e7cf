//! Every queued task, in order of arrival, in the chunk that its submitter wrote it to.
//!
//! A task can be taken from anywhere, by its number. That leaves a gap, and a few tasks that stay
//! could each keep a chunk alive. So two neighbours that are nearly empty are merged, which bounds
//! the memory of a queued task to an eighth of a chunk, however tasks come and go.
//!
//! Most tasks are ready and have the default priority, so they start in the order in which they
//! stand here. They are *in the line*, which costs one bit each, and need no place in the `Order`.

use std::cell::Cell;
use std::collections::VecDeque;

use super::chunk::Chunk;
use super::inbox::{self, Chunks, IDLE_LIST_CAPACITY};
use crate::task::{Entry, Job, Seq, Tag, Terms};

/// The most empty chunks that a busy pool keeps.
const BUSY_SPARES: usize = 2048;

#[derive(Default)]
#[repr(C)]
pub(super) struct Arrivals {
    len: usize,
    line_len: usize,
    /// The index of the first chunk that has a task in the line, while any has.
    line_front: usize,
    /// Each has a task, and stands beside the lowest number that it has held.
    chunks: VecDeque<(Seq, Box<Chunk>)>,
    spares: Chunks,
    /// The chunk that the last search found. Tasks of one priority leave from one chunk after another.
    last_found: Cell<usize>,
}

/// Where a task is, until the next task is added or taken.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    chunk: usize,
    position: usize,
}

impl Arrivals {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(super) fn line_len(&self) -> usize {
        self.line_len
    }

    pub(super) fn spares(&mut self) -> &mut Chunks {
        &mut self.spares
    }

    /// Adds tasks that arrived after all that are here.
    #[inline]
    pub(super) fn append(&mut self, mut chunk: Box<Chunk>) {
        let (len, line_len) = (chunk.len(), chunk.line_len());
        match self.chunks.back_mut() {
            Some((_, last)) if len <= Chunk::ALWAYS_FIT && last.has_room_for_all(&chunk) => {
                last.append(&mut chunk);
                self.recycle(chunk);
            }
            _ => self.chunks.push_back((chunk.tags()[0].seq(), chunk)),
        }
        self.count_in_last_chunk(len, line_len);
    }

    /// Adds one task that arrived after all that are here.
    pub(super) fn push(&mut self, entry: Entry, in_line: bool) {
        let Entry { tag, terms, context, job } = entry;
        let bytes = size_of::<Box<dyn FnOnce()>>();
        if !self.chunks.back().is_some_and(|(_, last)| last.has_room(bytes)) {
            let chunk = self.empty_chunk();
            self.chunks.push_back((tag.seq(), chunk));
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
    pub(super) fn first_in_line(&self) -> Option<Place> {
        let (_, chunk) = self.chunks.get(self.line_front)?;
        Some(Place { chunk: self.line_front, position: chunk.first_in_line()? })
    }

    /// Takes a task out of the line, and says whether it was in it.
    pub(super) fn leave_line(&mut self, place: Place) -> bool {
        let (_, chunk) = &mut self.chunks[place.chunk];
        let was_in_line = chunk.is_in_line(place.position);
        if was_in_line {
            chunk.leave_line(place.position);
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

    #[inline(always)]
    pub(super) fn find(&self, seq: Seq) -> Option<Place> {
        // Most tasks leave from the first chunk.
        let index = match self.chunks.get(1) {
            Some((second, _)) if *second <= seq => self.search(seq),
            _ => 0,
        };
        let (first, chunk) = self.chunks.get(index)?;
        Some(Place {
            chunk: index,
            position: chunk.position_of(seq, seq.wrapping_sub(*first) as usize)?,
        })
    }

    #[inline(never)]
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
    pub(super) fn get(&self, place: Place) -> (&Tag, &Terms) {
        let (_, chunk) = &self.chunks[place.chunk];
        (&chunk.tags()[place.position], Terms::or_plain(chunk.terms(place.position)))
    }

    pub(super) fn terms_mut(&mut self, place: Place) -> &mut Terms {
        self.chunks[place.chunk].1.own_terms(place.position)
    }

    /// The tasks of the chunks in which some task has terms.
    pub(super) fn with_terms(&self) -> impl Iterator<Item = (&Tag, &Terms)> {
        let chunks = self.chunks.iter().map(|(_, chunk)| chunk).filter(|chunk| !chunk.is_plain());
        chunks.flat_map(|chunk| {
            chunk.positions().map(|at| (&chunk.tags()[at], Terms::or_plain(chunk.terms(at))))
        })
    }

    /// Has `take` remove the task at `place` from its chunk.
    #[inline(always)]
    pub(super) fn take<R>(&mut self, place: Place, take: impl FnOnce(&mut Chunk, usize) -> R) -> R {
        let (_, chunk) = &mut self.chunks[place.chunk];
        self.len -= 1;
        self.line_len -= usize::from(chunk.is_in_line(place.position));
        let taken = take(chunk, place.position);
        // The first chunk is the one that is being drained, so merging it would be wasted.
        if chunk.first_in_line().is_none() || place.chunk > 0 {
            self.tidy(place.chunk);
        }
        taken
    }

    /// Puts things in order after a task has left the chunk at `index`.
    #[inline(never)]
    fn tidy(&mut self, index: usize) {
        let len = self.chunks[index].1.len();
        if len == 0 {
            let chunk = self.remove_chunk(index);
            self.recycle(chunk);
        }
        if index > 0 && len < Chunk::ALWAYS_FIT {
            self.merge_if_sparse(index);
            self.merge_if_sparse(index - 1);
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

    /// Merges the chunk at `index` with the next, if together they hold few enough tasks.
    fn merge_if_sparse(&mut self, index: usize) {
        let Some((_, next)) = self.chunks.get(index + 1) else { return };
        if self.chunks[index].1.len() + next.len() > Chunk::ALWAYS_FIT {
            return;
        }
        let mut next = self.remove_chunk(index + 1);
        if !self.chunks[index].1.has_room_for_all(&next) {
            let mut packed = self.empty_chunk();
            packed.append(&mut self.chunks[index].1);
            let emptied = std::mem::replace(&mut self.chunks[index].1, packed);
            self.recycle(emptied);
        }
        self.chunks[index].1.append(&mut next);
        self.recycle(next);
    }

    fn empty_chunk(&mut self) -> Box<Chunk> {
        let mut chunk = self.spares.pop().unwrap_or_else(Chunk::new);
        chunk.reset();
        chunk
    }

    fn recycle(&mut self, chunk: Box<Chunk>) {
        if self.spares.len() < BUSY_SPARES {
            self.spares.push(chunk);
        }
    }

    pub(super) fn has_spare_memory(&self) -> bool {
        inbox::has_spare_memory(&self.spares) || self.chunks.capacity() > IDLE_LIST_CAPACITY
    }

    pub(super) fn trim(&mut self) {
        inbox::trim(&mut self.spares);
        self.chunks.shrink_to(IDLE_LIST_CAPACITY);
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::panic::Location;
    use std::sync::Arc;
    use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

    use super::*;
    use crate::metrics::Kind;
    use crate::queue::inbox::Inbox;
    use crate::task::Runnable;

    /// Adds a task that captures `WORDS` more words, and writes its number to `ran`.
    fn submit<const WORDS: usize>(inbox: &mut Inbox, ran: &Arc<AtomicU64>) -> Seq {
        let tag = Tag::new(Kind::DEFAULT, Location::caller(), 0);
        let place = inbox.push(tag, 8 + 8 * WORDS);
        let (seq, ran) = (place.seq(), Arc::clone(ran));
        let words = [seq; WORDS];
        place.put_closure(move || ran.store(words.iter().sum::<u64>() / WORDS as u64, Relaxed));
        seq
    }

    #[test]
    fn every_task_stays_whole_and_the_chunks_stay_dense_however_tasks_leave() {
        for seed in 0..20 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut inbox, mut arrivals) = (Inbox::default(), Arrivals::default());
            let (mut queued, ran, mut task) = (Vec::new(), Arc::default(), Runnable::empty());
            let is_in_line = |seq: &Seq| seq.is_multiple_of(1 + seed * seed);
            for _ in 0..40 {
                for _ in 0..random.choice([1, 5, 300]).unwrap() {
                    let submit = random.choice([submit::<1>, submit::<11>, submit::<31>]).unwrap();
                    queued.push(submit(&mut inbox, &ran));
                }
                let mut batch = Vec::new();
                inbox.hand_over(&mut batch, arrivals.spares());
                for mut chunk in batch {
                    for position in chunk.positions() {
                        if is_in_line(&chunk.tags()[position].seq()) {
                            chunk.put_in_line(position);
                        }
                    }
                    arrivals.append(chunk);
                }

                for _ in 0..random.usize(..=queued.len()) {
                    let seq = queued.remove(random.usize(..queued.len()));
                    arrivals.take(arrivals.find(seq).unwrap(), |chunk, at| {
                        chunk.take(at, &mut task, &mut None)
                    });
                    task.closure.call();
                    assert_eq!(ran.load(Relaxed), seq);
                    assert!(arrivals.find(seq).is_none());
                    let first = arrivals.first_in_line().map(|place| arrivals.get(place).0.seq());
                    assert_eq!(first, queued.iter().copied().find(is_in_line));
                }
                assert_eq!(arrivals.len(), queued.len());
                assert_eq!(arrivals.oldest().map(Tag::seq), queued.first().copied());
                assert!(arrivals.chunks.len() <= 4 + queued.len() / 7, "seed {seed}");
            }
        }
    }
}
