//! Where submitters put new tasks. It is under the submitters' lock, and the rest of the queue is
//! under the workers', so the two sides meet once for each batch and not once for each task.

use std::mem;

use super::chunk::{Chunk, NewTask};
use super::lane::{LANES, seq_in_lane};
use super::spares::{Chunks, IDLE_LIST_CAPACITY, Spares};
use crate::task::{Options, Seq, Tag};

/// It also numbers the tasks, and chooses their lanes.
#[derive(Default)]
#[repr(C)]
pub(crate) struct Inbox {
    len: usize,
    arrivals: u64,
    /// For each lane, the chunk that is being filled. None is empty.
    open: [Option<Box<Chunk>>; LANES],
    /// The priority of each lane. Past the first, 0 marks one that is not yet in use.
    priorities: [i32; LANES],
    spares: Spares,
    full: Chunks,
}

impl Inbox {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// Numbers a task that enters the queue under both locks, when this is empty.
    pub(crate) fn next_seq(&mut self, options: &Options) -> Seq {
        let lane = self.lane_for(options);
        self.next_seq_in(lane)
    }

    /// Adds a task whose closure, if it has no handle, captures `closure_bytes`. The caller adds its
    /// other parts, each of which is written once, where it stays until the task runs.
    #[inline(always)]
    pub(crate) fn push(
        &mut self,
        tag: Tag,
        options: &Options,
        closure_bytes: usize,
    ) -> NewTask<'_> {
        self.len += 1;
        let lane = self.lane_for(options);
        let tag = tag.numbered(self.next_seq_in(lane));
        if !self.open[lane].as_ref().is_some_and(|chunk| chunk.has_room(closure_bytes)) {
            self.open_chunk(lane);
        }
        self.open[lane].as_mut().expect("one was just opened").push(tag)
    }

    /// The first few priorities that a pool sees get a lane each. Every task with a key is in the
    /// first lane, because the tasks of one key have to be sorted in their order of arrival.
    #[inline(always)]
    fn lane_for(&mut self, options: &Options) -> usize {
        if options.priority == 0 || options.key.is_some() {
            return 0;
        }
        let lane = (1..LANES).find(|lane| [0, options.priority].contains(&self.priorities[*lane]));
        lane.inspect(|lane| self.priorities[*lane] = options.priority).unwrap_or(0)
    }

    #[inline(always)]
    fn next_seq_in(&mut self, lane: usize) -> Seq {
        self.arrivals += 1;
        seq_in_lane(self.arrivals, lane)
    }

    #[inline(never)]
    fn open_chunk(&mut self, lane: usize) {
        self.full.extend(self.open[lane].replace(self.spares.take()));
    }

    /// Moves every task to `batch`, and takes `spares` in return if they are more than its own.
    #[inline]
    pub(super) fn hand_over(&mut self, batch: &mut Chunks, spares: &mut Spares) {
        self.len = 0;
        batch.append(&mut self.full);
        batch.extend(self.open.iter_mut().filter_map(Option::take));
        if self.spares.len() < spares.len() {
            mem::swap(&mut self.spares, spares);
        }
    }

    pub(super) fn has_spare_memory(&self) -> bool {
        self.spares.has_spare_memory() || self.full.capacity() > IDLE_LIST_CAPACITY
    }

    pub(super) fn trim(&mut self) {
        self.spares.trim();
        self.full.shrink_to(IDLE_LIST_CAPACITY);
    }
}
