//! A pool's threads: how many there are, which are asleep, and when another may start.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use crate::pool::worker::parker::Parker;
use crate::sync::thread::{JoinHandle, Thread};
use crate::task::Seq;
use crate::time::{self, Alarm, Nanos};

/// The pause after a failed start doubles from the first to the second.
const BACKOFF: (Duration, Duration) = (Duration::from_millis(1), Duration::from_millis(500));

/// A thread's number, which is also the end of its name.
pub(super) type WorkerId = u64;

/// A place for one thread, from the decision to start it until its decision to leave.
pub(super) struct ThreadEntry {
    /// The task that it was started for.
    pub(super) claim: Option<Seq>,
    /// The spawner has not returned yet.
    pub(super) launching: bool,
    /// The spawner returned well, or the thread began.
    confirmed: bool,
    /// The thread began.
    pub(super) taken: bool,
    /// Its body was dropped unrun while the spawner had yet to return.
    pub(super) dropped: bool,
    pub(super) handle: Option<JoinHandle<()>>,
}

#[derive(Default)]
pub(super) struct Threads {
    seats: BTreeMap<WorkerId, ThreadEntry>,
    last_id: WorkerId,
    confirmed: usize,
    largest: usize,
    /// Calls of the spawner that are due or under way.
    pub(super) launches: usize,
    /// Threads that have left and that nobody has joined. The next to leave, or the end, joins them.
    pub(super) departed: Vec<JoinHandle<()>>,
    /// The most slots that a worker has stayed for when it would have left.
    pub(super) held_for: usize,
    backoff: Option<(Duration, Nanos)>,
    /// Comes back to a backlog that got no thread because of the backoff.
    pub(super) retry: Option<Alarm>,
}

impl Threads {
    /// Threads alive or starting.
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.seats.len()
    }

    pub(super) fn alive(&self) -> usize {
        self.confirmed
    }

    pub(super) fn largest(&self) -> usize {
        self.largest
    }

    pub(super) fn seat(&mut self, id: WorkerId) -> Option<&mut ThreadEntry> {
        self.seats.get_mut(&id)
    }

    /// Counts a new thread. The caller must launch it.
    pub(super) fn add(&mut self, claim: Option<Seq>) -> WorkerId {
        self.last_id += 1;
        self.launches += 1;
        let (confirmed, taken, dropped) = (false, false, false);
        let seat = ThreadEntry { claim, launching: true, confirmed, taken, dropped, handle: None };
        self.seats.insert(self.last_id, seat);
        self.last_id
    }

    pub(super) fn confirm(&mut self, id: WorkerId) {
        if self.seat(id).is_some_and(|seat| !mem::replace(&mut seat.confirmed, true)) {
            self.confirmed += 1;
            self.largest = self.largest.max(self.confirmed);
        }
    }

    /// Gives the task that the seat still had a claim on.
    pub(super) fn remove(&mut self, id: WorkerId) -> Option<Seq> {
        let seat = self.seats.remove(&id)?;
        self.confirmed -= usize::from(seat.confirmed);
        self.departed.extend(seat.handle);
        seat.claim
    }

    /// The departed that have ended. To wait for the others would let a chain of leavers pile up.
    pub(super) fn take_ended(&mut self) -> Vec<JoinHandle<()>> {
        #[cfg(not(loom))]
        return self.departed.extract_if(.., |thread| thread.is_finished()).collect();
        #[cfg(loom)]
        return std::mem::take(&mut self.departed);
    }

    /// When a start may next be tried, if not now. A pool with no thread always tries.
    pub(super) fn backoff(&self) -> Option<Nanos> {
        let (_, until) = self.backoff?;
        (!self.seats.is_empty() && time::real_now() < until).then_some(until)
    }

    pub(super) fn note_failure(&mut self) {
        let pause = self.backoff.map_or(BACKOFF.0, |(pause, _)| BACKOFF.1.min(pause * 2));
        self.backoff = Some((pause, time::after(time::real_now(), pause)));
        // With no worker to join them, threads that dropped their body would pile up.
        #[cfg(not(loom))]
        self.take_ended();
    }

    /// Whether the last start failed.
    pub(super) fn is_failing(&self) -> bool {
        self.backoff.is_some()
    }

    pub(super) fn note_success(&mut self) {
        self.backoff = None;
    }
}

pub(super) enum Sleeper {
    Thread(Arc<Parker>),
    /// A work-stealing pool's worker is a job that is spawned again for each task.
    #[cfg(feature = "rayon")]
    Job(super::worker::Post),
}

/// What it takes to wake a sleeper, once the locks are released.
pub(super) enum Wakeup {
    Unpark(Thread),
    #[cfg(feature = "rayon")]
    Spawn(super::worker::Post),
}

/// Invariant: while a task is ready and a worker sleeps, some worker is searching.
#[derive(Default)]
#[repr(C)]
pub(super) struct Sleepers {
    /// Workers that were rung and have not yet looked at the queue.
    searching: usize,
    /// The last to go idle is rung first, so that spare ones can time out.
    stack: Vec<Sleeper>,
}

impl Sleepers {
    pub(super) fn push(&mut self, sleeper: Sleeper) {
        if let Some(Sleeper::Thread(top)) = self.stack.last() {
            top.hush();
        }
        self.stack.push(sleeper);
    }

    /// Rings one sleeper, unless a worker is on its way already.
    #[inline]
    #[must_use]
    pub(super) fn ensure_searcher(&mut self) -> Option<Wakeup> {
        if self.searching > 0 {
            return None;
        }
        let sleeper = self.stack.pop()?;
        self.searching = 1;
        sleeper.ring()
    }

    pub(super) fn ring_all(&mut self) -> impl Iterator<Item = Wakeup> {
        self.searching += self.stack.len();
        self.stack.drain(..).filter_map(Sleeper::ring)
    }

    /// A worker that was rung is about to look at the queue.
    pub(super) fn searcher_arrived(&mut self) {
        self.searching -= 1;
    }

    /// Takes off the stack a worker whose time ran out.
    pub(super) fn remove(&mut self, bell: &Arc<Parker>) {
        self.stack.retain(|other| !matches!(other, Sleeper::Thread(b) if Arc::ptr_eq(b, bell)));
    }
}

impl Sleeper {
    #[inline]
    fn ring(self) -> Option<Wakeup> {
        match self {
            Self::Thread(bell) => bell.ring().map(Wakeup::Unpark),
            #[cfg(feature = "rayon")]
            Self::Job(post) => Some(Wakeup::Spawn(post)),
        }
    }
}
