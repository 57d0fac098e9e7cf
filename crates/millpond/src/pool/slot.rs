//! Room that is taken before there is a task to put in it.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use super::admission::Room;
use super::refusal::Refusal;
use super::room::{self, Grow};
use super::state::{PoolGuard, Shared};
use super::submitter::Submitter;
use super::threads::Assignment;
use super::transition::{Counted, Offer};
use super::waiters::{SlotRequest, Waiter};
use super::{launch, release, tuning};
use crate::error::{BoxError, Error, ErrorKind};
use crate::handle::{Handle, OnDrop};
use crate::metrics::State;
use crate::task::{Driver, Job, Origin, Promise, Site, Stop, WaiterId, frame};
use crate::time::Timekeeper;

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
        self.fill(Job::Closure(Box::new(f)), Location::caller());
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
        let (task, handle) =
            self.submitter.route().record(|| f().map_err(Into::into), OnDrop::Detach);
        self.fill(Job::Record(task), Location::caller());
        handle
    }

    fn fill(mut self, job: Job, site: Site) {
        let route = self.submitter.route();
        let mut entry = route.entry(job, route.capture(), site, route.clock().stamp());
        entry.terms.origin = Origin::Slot;
        let Some(room) = self.held.take() else { return };
        release::update(route.shared, |pool| {
            pool.head.reserved.remove(room, &entry.terms.options);
            if matches!(pool.head.state, State::Running | State::ShuttingDown) {
                // If the slot needed a new thread, that was started when it was reserved.
                let room = if room == Room::Queue { room } else { Room::IdleWorker };
                room::place(pool, Offer::new(entry), room);
            } else {
                let ending = pool.head.tasks.end_offer(Offer::new(entry), ErrorKind::Abandoned);
                pool.effects().endings.push(ending.into_loss());
            }
        });
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        if let Some(room) = self.held {
            let route = self.submitter.route();
            release::update(route.shared, |pool| pool.head.reserved.remove(room, route.options()));
        }
    }
}

impl fmt::Debug for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Slot").field(&self.submitter).finish()
    }
}

/// Drives the handle of a `reserve` that has to wait.
struct PlaceInLine {
    submitter: Submitter,
    id: WaiterId,
}

impl Driver for PlaceInLine {
    fn stop(&self, _: Stop) {
        release::update(self.submitter.route().shared, |pool| pool.head.waiters.remove(self.id));
    }

    fn timekeeper(&self) -> Option<Timekeeper> {
        Some(self.submitter.route().reporter().time.clone())
    }
}

impl SlotRequest for Arc<Promise<Slot, PlaceInLine>> {
    fn claim(&self) -> bool {
        Promise::claim(self)
    }

    fn answer(self: Box<Self>, answer: Result<Room, Error>) {
        self.fulfil(
            answer.map(|room| Slot { submitter: self.driver.submitter.clone(), held: Some(room) }),
        );
    }
}

impl Submitter {
    /// Takes room now or fails, whatever `when_full` says. It starts the thread if one is needed.
    ///
    /// A delayed task takes no room, so this is `Invalid` with [`after`](Self::after).
    pub fn try_reserve(&self) -> Result<Slot, Error> {
        self.check_reservable()?;
        take_room(self).map_err(|(pool, why)| refuse(self, pool, why))
    }

    /// Waits its turn for room: join it, await it or add a `timeout`. Dropping it gives up the place.
    ///
    /// It is `Full` beyond `max_waiters`, and at once for the pool's own workers.
    #[must_use]
    pub fn reserve(&self) -> Handle<Slot> {
        let (mut pool, why) = match self.check_reservable().map(|()| take_room(self)) {
            Err(invalid) => return Err(invalid).into(),
            Ok(Ok(slot)) => return Ok(slot).into(),
            Ok(Err(refused)) => refused,
        };
        if !matches!(why, Refusal::NoRoom(_)) || !may_wait(&pool) {
            return Err(refuse(self, pool, why)).into();
        }
        let route = self.route();
        let promise =
            Promise::new(PlaceInLine { submitter: self.clone(), id: pool.head.waiters.next_id() });
        let request = Box::new(Arc::clone(&promise));
        pool.head.waiters.push(Waiter::Slot {
            kind: route.kind,
            options: route.options().clone(),
            request,
        });
        release::unlock(pool);
        Handle::pending(promise, OnDrop::Cancel)
    }

    fn check_reservable(&self) -> Result<(), Error> {
        let route = self.route();
        if route.delay.is_none() {
            return Ok(());
        }
        let message = format!(
            "pool {:?}: a delayed task takes no room, so `after` cannot be reserved; submit it",
            route.shared.name()
        );
        Err(Error::new(ErrorKind::Invalid, message))
    }
}

/// One of the pool's own threads may not: it could be waiting for itself.
fn may_wait(pool: &PoolGuard<'_>) -> bool {
    pool.head.waiters.len() < pool.head.settings.max_waiters
        && frame::home_pool() != Some(pool.shared.id())
}

/// Takes room now, and starts a thread if that is the room. Without any, the pool stays locked.
fn take_room(submitter: &Submitter) -> Result<Slot, (PoolGuard<'_>, Refusal)> {
    let route = submitter.route();
    let (shared, options): (&Shared, _) = (route.shared, route.options());
    let (mut pool, mut grow) = (shared.lock_all(), Grow::IfAllowed);
    loop {
        let room = match room::find(&pool, options, grow) {
            Ok(room) => room,
            Err(why) => {
                tuning::note_refusal(&mut pool);
                return Err((pool, why));
            }
        };
        pool.head.reserved.add(room, options);
        let mut failure = None;
        if room == Room::NewThread {
            let id = pool.head.threads.add(Assignment::default());
            release::unlock(pool);
            (pool, failure) = launch::start(shared, id);
        }
        let Some(cause) = failure else {
            release::unlock(pool);
            return Ok(Slot { submitter: submitter.clone(), held: Some(room) });
        };

        pool.head.reserved.remove(room, options);
        if pool.head.threads.workers() == 0 {
            return Err((pool, Refusal::NoThread(cause)));
        }
        pool.effects().call(move || drop(cause));
        grow = Grow::No;
    }
}

fn refuse(submitter: &Submitter, mut pool: PoolGuard<'_>, why: Refusal) -> Error {
    let route = submitter.route();
    pool.head.tasks.count_refusal(route.kind, Counted::No);
    release::unlock(pool);
    why.into_error(route.shared)
}
