//! Starts threads, outside the locks, and copes when that fails.

use std::io;
use std::sync::Arc;
use std::task::Waker;

use super::reconcile::PoolGuard;
use super::state::{Body, Shared};
use super::threads::{Wakeup, WorkerId};
use super::worker;
use crate::metrics::State;
use crate::queue::Terms;
use crate::sync::contain;
use crate::sync::thread::{self, JoinHandle};
use crate::task::{Entry, Seq, frame};
use crate::time::Clock;
use crate::{Error, ErrorKind};

/// A start that failed, with the pool still frozen.
pub(super) struct Failure<'a> {
    pub(super) pool: PoolGuard<'a>,
    pub(super) cause: io::Error,
    /// The task that the thread was started for, if it was asked for back.
    pub(super) task: Option<(Entry, Terms)>,
}

/// Travels in a thread's body, and notices if that is dropped unrun.
struct Ticket {
    shared: Arc<Shared>,
    seat: Option<WorkerId>,
}

impl Ticket {
    fn redeem(mut self) {
        if let Some(seat) = self.seat.take() {
            worker::begin(&self.shared, seat);
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let Some(id) = self.seat else { return };
        let mut pool = self.shared.lock_all();
        match pool.head.crew.seat(id) {
            Some(seat) if seat.launching => seat.dropped = true,
            Some(_) => drop(pool.fail_start(id, &body_dropped(), None)),
            None => {}
        }
    }
}

pub(super) fn body_dropped() -> io::Error {
    io::Error::other("the thread spawner dropped the thread's body without running it")
}

#[allow(clippy::result_large_err, reason = "boxing would allocate under the locks")]
impl Shared {
    #[inline]
    pub(super) fn wake(&self, wakeup: Wakeup) {
        match wakeup {
            Wakeup::Unpark(thread) => thread.unpark(),
            #[cfg(feature = "rayon")]
            Wakeup::Spawn(post) => {
                let shared = self.arc();
                self.scheduler.resume(Box::new(move || worker::resume(&shared, post)));
            }
        }
    }

    pub(super) fn launch(&self, seat: WorkerId) -> Result<(), Failure<'_>> {
        self.launch_for(seat, None)
    }

    /// Starts the thread of a new seat. On failure, `task` comes back out of the queue.
    pub(super) fn launch_for(&self, id: WorkerId, task: Option<Seq>) -> Result<(), Failure<'_>> {
        let ticket = Ticket { shared: self.arc(), seat: Some(id) };
        let spawned = self.start(id, Box::new(move || ticket.redeem()));

        let mut pool = self.lock_all();
        let crew = &mut pool.head.crew;
        crew.launches -= 1;
        let (handle, error) = match spawned {
            Ok(handle) => (handle, None),
            Err(error) => (None, Some(error)),
        };
        let Some(seat) = crew.seat(id) else {
            crew.departed.extend(handle);
            pool.effects.call(move || drop(error));
            return Ok(());
        };
        (seat.launching, seat.handle) = (false, handle);
        match error.or_else(|| seat.dropped.then(body_dropped)) {
            Some(cause) if !seat.taken => {
                let task = pool.fail_start(id, &cause, task);
                Err(Failure { pool, cause, task })
            }
            error => {
                crew.confirm(id);
                pool.effects.call(move || drop(error));
                Ok(())
            }
        }
    }

    fn start(&self, id: WorkerId, body: Body) -> io::Result<Option<JoinHandle<()>>> {
        #[cfg(feature = "rayon")]
        if let Some(threads) = self.config.shape.stealing {
            return self.scheduler.start(self, threads, body).map(|()| None);
        }
        self.spawn_thread(id, body).map(Some)
    }

    pub(super) fn spawn_thread(&self, number: u64, life: Body) -> io::Result<JoinHandle<()>> {
        let mut builder = thread::Builder::new().name(format!("{}-{number}", self.name()));
        if let Some(bytes) = self.config.stack_size {
            builder = builder.stack_size(bytes);
        }
        let shared = self.arc();
        let body = move || frame::employed(shared.id(), || shared.cpu.measure(life));
        let spawned = contain(|| match &self.config.spawner {
            Some(spawner) => spawner(builder, Box::new(body)),
            None => builder.spawn(body),
        });
        spawned.unwrap_or_else(|| Err(io::Error::other("the thread spawner panicked")))
    }

    pub(super) fn prestart(&self) -> Result<usize, Error> {
        let missing = self
            .inspect(|head, _| head.settings.core_threads.saturating_sub(self.threads_alive(head)));
        for started in 0.. {
            let mut pool = self.lock_all();
            if pool.head.state != State::Running {
                return Err(self.shut_down());
            }
            if started == missing || pool.head.crew.len() >= pool.head.settings.core_threads {
                return Ok(started);
            }
            let seat = pool.head.crew.add(None);
            drop(pool);
            if let Err(Failure { pool, cause, .. }) = self.launch(seat) {
                let survivors = pool.head.crew.len();
                drop(pool);
                return if survivors > 0 { Ok(started) } else { Err(self.no_thread(cause)) };
            }
        }
        Ok(missing)
    }

    pub(super) fn no_thread(&self, cause: io::Error) -> Error {
        let message = format!("pool {:?} has no thread and could not start one", self.name());
        Error::new(ErrorKind::NoThread, message).caused_by(cause.into())
    }
}

impl PoolGuard<'_> {
    /// Gives up a seat. With no thread left, nothing may stay in the queue.
    fn fail_start(
        &mut self,
        seat: WorkerId,
        cause: &io::Error,
        wanted_back: Option<Seq>,
    ) -> Option<(Entry, Terms)> {
        if !self.head.crew.is_failing() {
            let (pool, kind, code) = (self.shared().arc(), cause.kind(), cause.raw_os_error());
            self.effects.call(move || {
                let pool = pool.name();
                tracing::warn!(target: "millpond", pool, %kind, code, "a thread could not start");
            });
        }
        if let Some(claim) = self.head.crew.remove(seat) {
            self.head.queue.make_ready(claim);
        }
        self.head.crew.note_failure();
        let task = wanted_back.and_then(|seq| self.head.withdraw(seq));
        if self.head.crew.len() == 0 && !self.head.paused {
            while let Some(seq) = self.head.queue.oldest().map(|entry| entry.tag.seq()) {
                self.end_queued(seq, ErrorKind::NoThread);
            }
            // Each would otherwise try a start of its own, from inside the failure of the last.
            while let Some((&seq, _)) = self.head.waiters.first_key_value() {
                self.turn_away(seq, ErrorKind::NoThread);
            }
        }
        task
    }

    /// Starts the threads that queued tasks would have got, had they been submitted just now.
    #[inline]
    pub(super) fn add_threads_for_backlog(&mut self) {
        while self.wants_thread() {
            if let Some(until) = self.head.crew.backoff() {
                if self.head.crew.retry.as_ref().is_none_or(|retry| retry.at() < until) {
                    let waker = Waker::from(self.shared().arc());
                    self.head.crew.retry = Some(Clock::Real.set_alarm(until, waker));
                    self.effects.kick(Clock::Real);
                }
                return;
            }
            self.add_thread(None);
        }
    }

    #[inline]
    fn wants_thread(&self) -> bool {
        let (head, settings) = (&*self.head, &self.head.settings);
        head.crew.len() < settings.max_threads
            && head.runnable() > head.idle_workers()
            && (head.crew.len() < settings.eager_threads()
                || head.backlog() > settings.queue_capacity)
    }

    pub(super) fn add_thread(&mut self, claim: Option<Seq>) {
        self.effects.launch(self.head.crew.add(claim));
    }
}
