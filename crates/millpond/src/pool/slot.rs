//! Room that is taken before there is a task to put in it.

use std::panic::Location;
use std::sync::Arc;
use std::{fmt, mem};

use super::Submitter;
use super::admission::{Grow, Refusal, Room, terms_of};
use super::launch::Failure;
use super::reconcile::PoolGuard;
use super::state::Shared;
use super::waiters::Waiter;
use crate::handle::OnDrop;
use crate::metrics::State;
use crate::queue::{Origin, Terms};
use crate::task::{Driver, Inline, Job, Promise, Seq, Stop};
use crate::time::Clock;
use crate::{BoxError, Error, ErrorKind, Handle};

/// Room for one task, with the options of the [`Submitter`] that reserved it.
///
/// Dropping it frees the room. It delays termination after `shutdown`, but not after
/// `shutdown_now`, when its task is `Abandoned`.
///
/// ```
/// # let pool = millpond::Pool::builder("import").build()?;
/// # let read_upload = || vec![0_u8; 16];
/// let slot = pool.task("parse").try_reserve()?;
/// let upload = read_upload(); // Only worth reading now that there is room.
/// assert_eq!(slot.submit(move || upload.len()).join()?, 16);
/// # Ok::<(), millpond::Error>(())
/// ```
#[must_use]
pub struct Slot {
    submitter: Submitter,
    /// What it holds, until that is used or freed.
    held: Option<Room>,
}

impl Slot {
    /// [`Submitter::execute`], which cannot be refused.
    #[track_caller]
    pub fn execute(self, f: impl FnOnce() + Send + 'static) {
        let job = self.submitter.route().job_of(Inline::new(f));
        self.fill(job, Location::caller());
    }

    /// [`Submitter::submit`], which cannot be refused.
    #[track_caller]
    pub fn submit<T: Send + 'static>(self, f: impl FnOnce() -> T + Send + 'static) -> Handle<T> {
        self.submit_fallible(|| Ok::<T, BoxError>(f()))
    }

    /// [`Submitter::submit_fallible`], which cannot be refused.
    #[track_caller]
    pub fn submit_fallible<T: Send + 'static, E: Into<BoxError>>(
        self,
        f: impl FnOnce() -> Result<T, E> + Send + 'static,
    ) -> Handle<T> {
        let (job, handle) = self.submitter.route().record(|| f().map_err(Into::into));
        self.fill(job, Location::caller());
        handle
    }

    fn fill(mut self, job: Job, location: &'static Location<'static>) {
        let Some(room) = self.held.take() else { return };
        let shared = &self.submitter.shared;
        let entry = self.submitter.route().entry(job, location);
        let offer = shared.offer_of(entry, Origin::Reservation);
        let mut pool = shared.lock_all();
        pool.release(&self.submitter, room);
        if matches!(pool.head.state, State::Running | State::ShuttingDown) {
            pool.place(offer, if room == Room::Queue { room } else { Room::IdleWorker });
        } else {
            pool.count(&offer);
            pool.end(offer.entry, ErrorKind::Abandoned);
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        if let Some(room) = self.held {
            self.submitter.shared.lock_all().release(&self.submitter, room);
        }
    }
}

impl fmt::Debug for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Slot").field(&self.submitter).finish()
    }
}

/// A place in the line for a slot.
pub(super) struct Reservation {
    shared: Arc<Shared>,
    seq: Seq,
}

impl Driver for Reservation {
    fn stop(&self, _: Stop) {
        self.shared.lock_all().take_waiter(self.seq);
    }

    fn clock(&self) -> Option<Clock> {
        Some(self.shared.reporter.clock.clone())
    }
}

impl Submitter {
    /// Takes room now or fails, whatever `when_full` says. It starts the thread if one is needed.
    ///
    /// A delayed task takes no room, so this is `Invalid` with [`after`](Self::after).
    pub fn try_reserve(&self) -> Result<Slot, Error> {
        self.take_room()?.map_err(|(pool, refusal)| self.refuse(pool, refusal))
    }

    /// Waits its turn for room: join it, await it or add a `timeout`. Dropping it gives up the place.
    ///
    /// It is `Full` beyond `max_waiters`, and at once for the pool's own workers.
    #[must_use]
    pub fn reserve(&self) -> Handle<Slot> {
        let mut pool = match self.take_room() {
            Err(error) => return Err(error).into(),
            Ok(Ok(slot)) => return Ok(slot).into(),
            Ok(Err((pool, Refusal::NoRoom))) if pool.may_wait() => pool,
            Ok(Err((pool, refusal))) => return Err(self.refuse(pool, refusal)).into(),
        };
        let seq = pool.tail.next_seq();
        let promise = Promise::new(Reservation { shared: Arc::clone(&self.shared), seq });
        let handle = promise.handle(OnDrop::Cancel);
        let (submitter, terms) = (self.clone(), self.slot_terms());
        pool.head.waiters.insert(seq, Waiter::Slot { submitter, terms, promise });
        handle
    }

    fn slot_terms(&self) -> Terms {
        terms_of(&self.options, Origin::Reservation, || 0)
    }

    fn take_room(&self) -> Result<Result<Slot, (PoolGuard<'_>, Refusal)>, Error> {
        if self.delay.is_some() {
            let message = format!(
                "pool {:?}: a delayed task takes no room, so `after` cannot be reserved; submit it",
                self.shared.name()
            );
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        let (terms, mut grow) = (self.slot_terms(), Grow::IfAllowed);
        let mut pool = self.shared.lock_all();
        loop {
            let room = match pool.find_room(&terms, grow) {
                Ok(room) => room,
                Err(refusal) => return Ok(Err((pool, refusal))),
            };
            let mut slot = pool.grant(self.clone(), room);
            if room != Room::NewThread {
                return Ok(Ok(slot));
            }
            let seat = pool.head.crew.add(None);
            drop(pool);
            let Err(Failure { pool: failed, cause, .. }) = self.shared.launch(seat) else {
                return Ok(Ok(slot));
            };
            (pool, grow) = (failed, Grow::No);
            mem::take(&mut slot.held);
            pool.release(self, room);
            if pool.head.crew.len() == 0 {
                return Ok(Err((pool, Refusal::NoThread(cause))));
            }
            pool.effects.call(move || drop(cause));
        }
    }

    fn refuse(&self, mut pool: PoolGuard<'_>, refusal: Refusal) -> Error {
        pool.tail.count_submission(self.kind);
        pool.reject(self.kind, refusal)
    }

    fn bytes_in(&self, room: Room) -> usize {
        if room == Room::Queue { self.options.bytes } else { 0 }
    }
}

impl PoolGuard<'_> {
    /// The slot must not be dropped until the locks are released.
    pub(super) fn grant(&mut self, submitter: Submitter, room: Room) -> Slot {
        self.head.reserved += 1;
        self.head.reserved_bytes = self.head.reserved_bytes.wrapping_add(submitter.bytes_in(room));
        Slot { submitter, held: Some(room) }
    }

    fn release(&mut self, submitter: &Submitter, room: Room) {
        self.head.reserved -= 1;
        self.head.reserved_bytes = self.head.reserved_bytes.wrapping_sub(submitter.bytes_in(room));
    }
}
