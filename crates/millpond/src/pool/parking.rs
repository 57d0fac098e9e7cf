//! How idle workers sleep and are woken.
//!
//! Idle workers are on a stack under the submitters' lock, `tail`, beside a count of those that are
//! *searching*: they have been notified, and have not yet looked at the queue. The invariant is:
//!
//! **While a task is ready in an unpaused pool and a worker sleeps, some worker is searching.**
//!
//! | | Worker | Submitter |
//! |---|---|---|
//! | 1 | Under both locks: collects the inbox, finds nothing, resets its parker and pushes it on the stack | Under `tail`: appends the task to the inbox |
//! | 2 | Spins for up to 30 µs, if that has been paying and it is on top | Still under `tail`: if nobody is searching, pops a parker, counts it as searching and swaps in `NOTIFIED` |
//! | 3 | Sets `PARKED`, then parks for as long as it is not `NOTIFIED` | After the release: unparks the thread, if the swap saw `PARKED` |
//! | 4 | Under both locks: stops searching, and looks again | |
//!
//! Five races could lose a wake-up.
//!
//! - **A task arrives as the worker decides to sleep.** The last look and the push are one critical
//!   section of `tail`, and so are the append and the notification. Either the worker sees the task
//!   or the submitter sees the parker.
//! - **The notification comes as the worker parks.** Both sides change one atomic with a
//!   read-modify-write. If the notification is first, the worker sees `NOTIFIED` and does not park.
//!   If it is second, it sees `PARKED` and unparks, and an unpark that comes early is kept.
//! - **A submitter notifies nobody, and the searcher takes another task.** The searcher takes it
//!   under both locks, and releasing those notifies more sleepers if tasks are still ready. Each
//!   searcher wakes up to two, so a burst costs its submitter one wake-up and reaches every core in
//!   a few rounds.
//! - **A finished task frees its key or its tenant's thread, under the workers' lock alone.** That
//!   makes one task ready, and the same worker takes one before it lets go of the lock. If it has
//!   freed both, or has anything else to do first, it releases both locks in the usual way, which
//!   notifies a sleeper.
//! - **The notification comes as keep-alive runs out.** The worker reads its parker again under the
//!   locks, and leaves only if it then finds nothing. Its leaving takes back the submitters' credit
//!   if the pool is now short of threads, so the next task starts one.
//!
//! In an adaptive pool, the invariant leaves out as many sleepers as there are threads above the limit.
//! If only those sleep, as many workers are awake as may run, and each will look at the queue before
//! it sleeps. The limit changes only under both locks, and releasing those notifies as usual.
//!
//! The last worker to go idle is notified first, which lets spare ones time out. Nothing polls, so
//! an idle pool wakes no thread. The models in `tests/loom/wake.rs` explore each of these races.

use std::sync::Arc;
use std::time::Duration;

use crate::sync::atomic::{AtomicU8, Ordering};
use crate::sync::park_timeout;
use crate::sync::thread::{self, Thread};

/// Set by the worker, under the pool's locks: it is on the stack, and may be spinning.
const IDLE: u8 = 0;
/// Set by the next worker to go idle: this one is no longer on top, so spinning is pointless.
const BURIED: u8 = 1;
/// Set by the worker: it needs an `unpark` to notice a notification.
const PARKED: u8 = 2;
/// Set by whoever pops it off the stack: it must come and look for work.
const NOTIFIED: u8 = 4;

/// What one worker's thread sleeps on.
#[derive(Debug)]
pub(super) struct Parker {
    state: AtomicU8,
    thread: Thread,
}

impl Parker {
    pub(super) fn for_this_thread() -> Self {
        Self { state: AtomicU8::new(IDLE), thread: thread::current() }
    }

    /// Whether it is still next in line for a notification, and has had none.
    #[inline]
    pub(super) fn is_worth_spinning(&self) -> bool {
        self.state.load(Ordering::Relaxed) == IDLE
    }

    pub(super) fn is_notified(&self) -> bool {
        self.state.load(Ordering::Acquire) & NOTIFIED != 0
    }

    /// Parks until notified, or until `left` gives zero. `None` is no limit.
    pub(super) fn park(&self, left: impl Fn() -> Option<Duration>) {
        self.state.fetch_or(PARKED, Ordering::AcqRel);
        // A notification that came before the line above sent no `unpark`, so look before parking.
        while !self.is_notified() {
            match left() {
                None => thread::park(),
                Some(Duration::ZERO) => return,
                Some(time) => park_timeout(time),
            }
        }
    }
}

pub(super) enum Sleeper {
    Thread(Arc<Parker>),
    /// A worker with no thread of its own. It has returned, and this starts it again.
    Job(Box<dyn FnOnce() + Send>),
}

/// What it takes to wake a sleeper, once the locks are released.
pub(super) enum Wakeup {
    Unpark(Thread),
    Resume(Box<dyn FnOnce() + Send>),
}

impl Sleeper {
    /// `None` if the worker is spinning, and so will notice by itself.
    #[inline]
    fn notify(self) -> Option<Wakeup> {
        match self {
            Self::Thread(parker) => {
                let before = parker.state.swap(NOTIFIED, Ordering::AcqRel);
                (before & PARKED != 0).then(|| Wakeup::Unpark(parker.thread.clone()))
            }
            Self::Job(resume) => Some(Wakeup::Resume(resume)),
        }
    }
}

#[derive(Default)]
#[repr(C)]
pub(super) struct Sleepers {
    searching: usize,
    /// How many are not to be notified, because the pool has that many threads above its limit.
    kept_asleep: usize,
    stack: Vec<Sleeper>,
}

impl Sleepers {
    pub(super) fn push(&mut self, sleeper: Sleeper) {
        if let Sleeper::Thread(parker) = &sleeper {
            parker.state.store(IDLE, Ordering::Relaxed);
        }
        if let Some(Sleeper::Thread(top)) = self.stack.last() {
            top.state.fetch_or(BURIED, Ordering::Relaxed);
        }
        self.stack.push(sleeper);
    }

    pub(super) fn len(&self) -> usize {
        self.stack.len()
    }

    /// Leaves this many asleep when tasks come. Each would only wake to find the gate shut.
    #[inline]
    pub(super) fn keep_asleep(&mut self, workers: usize) {
        self.kept_asleep = workers;
    }

    /// Notifies one sleeper, unless `wanted` workers are searching already.
    #[inline]
    #[must_use]
    pub(super) fn notify_one(&mut self, wanted: usize) -> Option<Wakeup> {
        if self.searching >= wanted || self.stack.len() <= self.kept_asleep {
            return None;
        }
        let sleeper = self.stack.pop()?;
        self.searching += 1;
        sleeper.notify()
    }

    pub(super) fn notify_all(&mut self) -> impl Iterator<Item = Wakeup> {
        self.searching += self.stack.len();
        self.stack.drain(..).filter_map(Sleeper::notify)
    }

    /// A worker that was notified is about to look at the queue.
    pub(super) fn stop_searching(&mut self) {
        self.searching -= 1;
    }

    /// A thread is awake, because it was notified or because its time ran out.
    pub(super) fn woke(&mut self, parker: &Arc<Parker>) {
        if parker.is_notified() {
            self.stop_searching();
        } else {
            self.stack
                .retain(|other| !matches!(other, Sleeper::Thread(p) if Arc::ptr_eq(p, parker)));
        }
    }
}
