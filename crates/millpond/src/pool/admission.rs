//! Whether there is room for a task, and what happens when there is none.

use std::io;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::WhenFull;
use super::launch::Failure;
use super::reconcile::PoolGuard;
use super::state::{Head, Shared};
use crate::metrics::{Kind, State};
use crate::queue::{Origin, Standing, Terms};
use crate::sync::contain;
use crate::task::{Ending, Entry, Options, Role, Seq, Tag, frame};
use crate::time::{self, NEVER, Nanos};
use crate::{Error, ErrorKind, Unstarted};

/// Whether the submitting thread may be held up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Caller {
    Blocking,
    Async,
}

/// A task that is asking to be let in.
pub(super) struct Offer {
    pub(super) entry: Entry,
    pub(super) terms: Terms,
    /// The thread started for it failed, so it is in `submitted` already, and in `Head::recalled`.
    counted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Room {
    NewThread,
    IdleWorker,
    Queue,
}

pub(super) enum Refusal {
    ShutDown,
    NoRoom,
    /// It is larger than `queue_bytes`.
    TooLarge(usize),
    /// This many timers and steps fill `scheduled_capacity`.
    NoTimer(usize),
    NoThread(io::Error),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Grow {
    IfAllowed,
    /// A start has just failed.
    No,
}

/// The terms of a task that is due at `due`.
pub(super) fn terms_of(options: &Options, origin: Origin, due: impl FnOnce() -> Nanos) -> Terms {
    let deadline = options.timeout.map_or(NEVER, |timeout| time::after(due(), timeout));
    let (priority, key, bytes) = (options.priority, options.key, options.bytes);
    Terms { priority, key, bytes, deadline, origin }
}

impl Shared {
    pub(super) fn offer_of(&self, entry: Entry, origin: Origin) -> Offer {
        let terms = terms_of(entry.job.options(), origin, || self.reporter.clock.now());
        Offer { entry, terms, counted: false }
    }

    /// The whole of admission. A refused task's handle is settled with the same error.
    pub(super) fn admit(&self, entry: Entry, caller: Caller) -> Result<(), Error> {
        let scoped = entry.job.options().role == Role::Scoped;
        let origin = if scoped { Origin::Reservation } else { Origin::Submission };
        let mut offer = self.offer_of(entry, origin);
        let mut overflow = self.config.overflow.as_deref();
        loop {
            let Err((pool, refused, refusal)) = self.lock_all().try_admit(offer) else {
                return Ok(());
            };
            if !matches!(refusal, Refusal::NoRoom) {
                return Err(pool.refuse(refused, refusal));
            }
            match overflow.take().filter(|_| !scoped && refused.terms.key.is_none()) {
                None => return pool.when_full(refused, caller),
                Some(overflow) => {
                    drop(pool);
                    let Some(back) = self.forward(refused, overflow) else { return Ok(()) };
                    offer = back;
                }
            }
        }
    }

    /// Offers a task to `overflow`, and gives it again if it is handed back.
    fn forward(
        &self,
        offer: Offer,
        overflow: &dyn Fn(Unstarted) -> Result<(), Unstarted>,
    ) -> Option<Offer> {
        let (kind, counted) = (offer.entry.tag.kind(), offer.counted);
        let answer = contain(|| overflow(Unstarted::new(offer.entry, &self.reporter)));
        if let Some(Err(back)) = &answer
            && let Some((offer, _)) = self.take_over(back)
        {
            return Some(Offer { counted, ..offer });
        }
        let mut pool = self.lock_all();
        pool.count_as(kind, counted);
        let stats = pool.head.ledger.of(kind);
        *(if answer.is_some() { &mut stats.forwarded } else { &mut stats.abandoned }) += 1;
        drop(pool);
        None
    }

    /// Makes a task this pool's, unless it was cancelled. Its old tag is for giving it back.
    fn take_over(&self, task: &Unstarted) -> Option<(Offer, Tag)> {
        let mut entry = task.move_to(self.arc())?;
        let (old, kind) = (entry.tag, self.reporter.kinds.row(task.info().kind()));
        entry.tag = Tag::new(kind, old.location, self.stamp());
        Some((self.offer_of(entry, Origin::Submission), old))
    }

    pub(super) fn adopt(&self, task: Unstarted) -> Result<(), Unstarted> {
        let pool = self.lock_all();
        let Some((offer, tag)) = self.take_over(&task) else {
            drop(pool);
            return Ok(());
        };
        let Err((mut pool, offer, _refusal)) = pool.try_admit(offer) else { return Ok(()) };
        pool.count(&offer);
        pool.head.ledger.of(offer.entry.tag.kind()).rejected += 1;
        task.take_back(Entry { tag, ..offer.entry });
        drop(pool);
        Err(task)
    }

    pub(super) fn shut_down(&self) -> Error {
        let disowned = self.disowned.load(Ordering::Relaxed);
        let why = if disowned { ": its last `Pool` was dropped" } else { "" };
        let message = format!("pool {:?} is shut down and takes no new tasks{why}", self.name());
        Error::new(ErrorKind::ShutDown, message)
    }
}

impl Head {
    pub(super) fn check_open(&self, bytes: usize) -> Result<(), Refusal> {
        if self.state != State::Running {
            Err(Refusal::ShutDown)
        } else if bytes > self.settings.queue_bytes {
            Err(Refusal::TooLarge(bytes))
        } else {
            Ok(())
        }
    }
}

impl<'a> PoolGuard<'a> {
    /// The design's order of admission, for a task that nobody is ahead of.
    pub(super) fn room(&self, terms: &Terms, grow: Grow) -> Option<Room> {
        let (head, settings) = (&*self.head, &self.head.settings);
        let can_start = !head.paused && !head.queue.is_blocked(terms);
        let grows_below = |limit: usize| {
            can_start
                && head.crew.len() < limit
                && grow == Grow::IfAllowed
                && head.crew.backoff().is_none()
        };
        if grows_below(settings.core_threads) {
            Some(Room::NewThread)
        } else if can_start && head.runnable() + head.reserved < head.idle_workers() {
            Some(Room::IdleWorker)
        } else if grows_below(settings.eager_threads()) {
            Some(Room::NewThread)
        } else if head.backlog() < settings.queue_capacity && self.bytes_over(terms) == 0 {
            Some(Room::Queue)
        } else {
            grows_below(settings.max_threads).then_some(Room::NewThread)
        }
    }

    /// How many bytes must leave the queue before this task fits.
    fn bytes_over(&self, terms: &Terms) -> usize {
        let held = self.head.queue.bytes().saturating_add(self.head.reserved_bytes);
        let over = held.saturating_add(terms.bytes).saturating_sub(self.head.settings.queue_bytes);
        // After `queue_bytes` has shrunk, a newcomer makes room only for itself.
        over.min(terms.bytes)
    }

    /// Room for a newcomer, which may not pass those who wait.
    pub(super) fn find_room(&self, terms: &Terms, grow: Grow) -> Result<Room, Refusal> {
        self.head.check_open(terms.bytes)?;
        self.room(terms, grow).filter(|_| self.head.waiters.is_empty()).ok_or(Refusal::NoRoom)
    }

    /// Admits a task if there is room now, starting its thread if it gets one.
    #[allow(clippy::result_large_err, reason = "boxing would allocate under the locks")]
    fn try_admit(mut self, mut offer: Offer) -> Result<(), (Self, Offer, Refusal)> {
        let (shared, mut grow) = (self.shared(), Grow::IfAllowed);
        loop {
            let room = match self.find_room(&offer.terms, grow) {
                Ok(room) => room,
                Err(refusal) => return Err((self, offer, refusal)),
            };
            let bytes = offer.terms.bytes;
            let seq = self.place(offer, room);
            if room != Room::NewThread {
                return Ok(());
            }
            let seat = self.head.crew.add(Some(seq));
            drop(self);
            let (pool, cause, entry, terms) = match shared.launch_for(seat, Some(seq)) {
                Ok(()) => return Ok(()),
                Err(Failure { pool, cause, task: Some((entry, terms)) }) => {
                    (pool, cause, entry, terms)
                }
                Err(Failure { task: None, .. }) => return Ok(()),
            };
            (self, grow) = (pool, Grow::No);
            self.head.recalled += 1;
            offer = Offer { entry, terms: Terms { bytes, ..terms }, counted: true };
            if self.head.crew.len() == 0 {
                return Err((self, offer, Refusal::NoThread(cause)));
            }
            self.effects.call(move || drop(cause));
        }
    }

    /// Called once for each offer, as it gets its place in the ledger.
    pub(super) fn count(&mut self, offer: &Offer) {
        self.count_as(offer.entry.tag.kind(), offer.counted);
    }

    fn count_as(&mut self, kind: Kind, counted: bool) {
        if counted {
            self.head.recalled -= 1;
        } else {
            self.tail.count_submission(kind);
        }
    }

    /// Counts and queues a task. For `NewThread`, the caller must add the seat that claims it.
    pub(super) fn place(&mut self, mut offer: Offer, room: Room) -> Seq {
        self.count(&offer);
        if room != Room::Queue {
            // It will not wait, so it weighs nothing.
            offer.terms.bytes = 0;
        }
        let standing = if room == Room::NewThread { Standing::Claimed } else { Standing::Ready };
        self.enqueue(offer.entry, offer.terms, standing)
    }

    pub(super) fn enqueue(&mut self, mut entry: Entry, terms: Terms, standing: Standing) -> Seq {
        let seq = self.tail.next_seq();
        entry.set_seq(seq);
        if terms == Terms::PLAIN && standing == Standing::Ready {
            self.tail.inbox.push(|| entry);
            self.head.queue.lane.collect(&mut self.tail.inbox);
        } else {
            self.head.timetable.set_deadline(terms.deadline, seq);
            self.head.queue.set_aside(entry, terms, standing);
        }
        seq
    }

    fn when_full(mut self, offer: Offer, caller: Caller) -> Result<(), Error> {
        let shared = self.shared();
        let on_worker = frame::employer() == Some(shared.id());
        let policy = match offer.entry.job.options().role {
            Role::Scoped if on_worker => WhenFull::CallerRuns,
            Role::Scoped => WhenFull::Wait(Duration::MAX),
            _ => self.head.settings.when_full,
        };
        let may_run_here = caller == Caller::Blocking
            && offer.terms.key.is_none()
            && !self.head.paused
            && !shared.config.shape.serial;
        match policy {
            WhenFull::DiscardOldest if self.evict_for(&offer.terms) => {
                self.place(offer, Room::Queue);
            }
            WhenFull::Discard | WhenFull::DiscardOldest => {
                self.count(&offer);
                self.end(offer.entry, ErrorKind::Discarded);
            }
            WhenFull::CallerRuns if may_run_here => {
                self.count(&offer);
                let Offer { mut entry, terms, .. } = offer;
                entry.set_seq(self.tail.next_seq());
                self.head.ledger.of(entry.tag.kind()).ran_in_caller += 1;
                self.head.timetable.set_deadline(terms.deadline, entry.tag.seq());
                self.run_here(entry, terms);
            }
            WhenFull::Wait(limit) if !limit.is_zero() && self.may_wait() => {
                return self.wait_for_room(offer, limit, caller);
            }
            _ => return Err(self.refuse(offer, Refusal::NoRoom)),
        }
        Ok(())
    }

    /// Discards what it takes to fit a newcomer in. False if that is the newcomer itself.
    fn evict_for(&mut self, terms: &Terms) -> bool {
        let over = self.bytes_over(terms);
        if !self.head.queue.can_free(over, terms.priority) {
            return false;
        }
        let goal = self.head.queue.bytes().saturating_sub(over);
        while let Some((_, seq)) = self.head.queue.victim().filter(|v| v.0 <= terms.priority) {
            self.end_queued(seq, ErrorKind::Discarded);
            if self.head.queue.bytes() <= goal {
                return true;
            }
        }
        false
    }

    /// Counts a refusal, releases the locks and settles the task.
    pub(super) fn refuse(mut self, offer: Offer, refusal: Refusal) -> Error {
        let reporter = &self.shared().reporter;
        self.count(&offer);
        let error = self.reject(offer.entry.tag.kind(), refusal);
        let ending = Ending::unstarted(offer.entry, error.kind());
        ending.announce_as(error.echo(), reporter);
        ending.finish();
        error
    }

    /// Counts a rejection, releases the locks and says why.
    pub(super) fn reject(mut self, kind: Kind, refusal: Refusal) -> Error {
        let (shared, head) = (self.shared(), &mut *self.head);
        head.ledger.of(kind).rejected += 1;
        let (busy, queued, limit) =
            (head.runs.busy_workers(), head.queue.len(), head.settings.queue_bytes);
        let (paused, bytes) = (head.paused, head.queue.bytes());
        drop(self);
        let name = shared.name();
        let message = match refusal {
            Refusal::ShutDown => return shared.shut_down(),
            Refusal::NoThread(cause) => return shared.no_thread(cause),
            Refusal::TooLarge(bytes) => format!(
                "pool {name:?} can never hold a task of {bytes} bytes, because queue_bytes is {limit}"
            ),
            Refusal::NoTimer(booked) => format!(
                "pool {name:?} is full ({booked} timers and steps pending, its scheduled_capacity)"
            ),
            Refusal::NoRoom => {
                let s = if busy == 1 { "" } else { "s" };
                let bytes =
                    if bytes > 0 { format!(" holding {bytes} bytes") } else { String::new() };
                let paused = if paused { ", paused" } else { "" };
                format!(
                    "pool {name:?} is full ({busy} thread{s} busy, {queued} queued{bytes}{paused})"
                )
            }
        };
        Error::new(ErrorKind::Full, message)
    }
}
