//! The one-way switch behind every handle, and who is waiting for it.
//!
//! | Bit | Set by | Meaning |
//! |---|---|---|
//! | `SETTLED` | the producer, once | The outcome is stored and may be taken. |
//! | `WATCHED` | a waiter, after storing its waker | The producer must look at the wakers. |
//! | `DETACHED` | the handle's destructor | Nobody will take the outcome. |
//! | `LET_GO` | `Handle::detach`, before `DETACHED` | Even a refusal is worth logging. |
//! | `CANCELLED` | the producer, with `SETTLED` | The outcome is a plain cancel, which is stored nowhere else. |
//!
//! Each side sets its bit and reads the others in one operation, so of a producer and a waiter
//! that race, exactly one sees the other. An outcome that is not being waited for takes no lock.

use std::mem;
use std::task::Waker;

use crate::sync::atomic::{AtomicU8, Ordering};
use crate::sync::{Lock, contain, dispose};

const SETTLED: u8 = 1;
const WATCHED: u8 = 2;
const DETACHED: u8 = 4;
const CANCELLED: u8 = 8;
const LET_GO: u8 = 16;

#[derive(Debug)]
pub(crate) struct Latch {
    state: AtomicU8,
    wakers: Lock<Wakers>,
}

#[derive(Debug, Default)]
struct Wakers {
    first: Option<Waker>,
    /// Further threads in `wait_timeout` on a shared handle.
    #[allow(clippy::box_collection, reason = "rare, and every task pays for its size")]
    others: Option<Box<Vec<Waker>>>,
}

/// What is left to do, with no lock held, for a latch that has just settled.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub(crate) struct Notice(u8);

impl Latch {
    #[inline]
    pub(crate) fn new() -> Self {
        Self { state: AtomicU8::new(0), wakers: Lock::default() }
    }

    #[inline]
    pub(crate) fn is_settled(&self) -> bool {
        self.state.load(Ordering::Acquire) & SETTLED != 0
    }

    /// Whether a handle can still take an outcome that is yet to come.
    pub(crate) fn is_awaited(&self) -> bool {
        self.state.load(Ordering::Acquire) & (SETTLED | DETACHED) == 0
    }

    /// Whether somebody has begun to wait for the outcome, and still wants it.
    #[inline]
    pub(crate) fn has_waiter(&self) -> bool {
        self.state.load(Ordering::Relaxed) & (SETTLED | WATCHED | DETACHED | LET_GO) == WATCHED
    }

    /// Whether somebody waited for the outcome, gave up, and dropped the handle. A handle that is
    /// dropped with no wait, or detached, belongs to a task that is wanted for its effects.
    #[inline]
    pub(crate) fn is_forsaken(&self) -> bool {
        self.state.load(Ordering::Relaxed) & (WATCHED | DETACHED | LET_GO) == WATCHED | DETACHED
    }

    /// Publishes the outcome. It runs no user code, so a lock may be held.
    #[inline]
    pub(crate) fn settle(&self) -> Option<Notice> {
        let before = self.state.fetch_or(SETTLED, Ordering::AcqRel);
        Notice::of(before)
    }

    /// As [`settle`](Self::settle), with the commonest failure, which then needs no allocation.
    #[inline]
    pub(crate) fn cancel(&self) -> Option<Notice> {
        let before = self.state.fetch_or(SETTLED | CANCELLED, Ordering::AcqRel);
        Notice::of(before)
    }

    #[inline]
    pub(crate) fn is_cancelled(&self) -> bool {
        self.state.load(Ordering::Acquire) & CANCELLED != 0
    }

    pub(crate) fn let_go(&self) {
        self.state.fetch_or(LET_GO, Ordering::AcqRel);
    }

    pub(super) fn was_let_go(&self) -> bool {
        self.state.load(Ordering::Acquire) & LET_GO != 0
    }

    /// Gives up the outcome. True if it is already there, for the caller to drop.
    #[inline]
    pub(crate) fn detach(&self) -> bool {
        self.is_settled() || self.state.fetch_or(DETACHED, Ordering::AcqRel) & SETTLED != 0
    }

    /// Makes `waker` the one that the handle's owner waits on. False if already settled.
    pub(crate) fn subscribe(&self, waker: &Waker) -> bool {
        let waker = waker.clone();
        let replaced = self.wakers.lock().first.replace(waker);
        drop(replaced);
        let waiting = self.announce_waker();
        if !waiting {
            // Left here, it could be dropped by a worker, with the record.
            let unused = self.wakers.lock().first.take();
            drop(unused);
        }
        waiting
    }

    /// Adds one of our own wakers beside any others. False if already settled.
    pub(crate) fn watch(&self, waker: &Waker) -> bool {
        match &mut *self.wakers.lock() {
            Wakers { first: first @ None, .. } => *first = Some(waker.clone()),
            Wakers { others, .. } => others.get_or_insert_default().push(waker.clone()),
        }
        self.announce_waker()
    }

    pub(crate) fn unwatch(&self, waker: &Waker) {
        let mut wakers = self.wakers.lock();
        if wakers.first.take_if(|first| first.data() == waker.data()).is_none()
            && let Some(others) = &mut wakers.others
        {
            others.retain(|other| other.data() != waker.data());
        }
    }

    fn announce_waker(&self) -> bool {
        self.state.fetch_or(WATCHED, Ordering::AcqRel) & SETTLED == 0
    }
}

impl Notice {
    #[inline]
    fn of(state: u8) -> Option<Self> {
        (state & (WATCHED | DETACHED) != 0).then_some(Self(state))
    }

    pub(super) fn wake(self, latch: &Latch) {
        if self.0 & WATCHED != 0 {
            let Wakers { first, others } = mem::take(&mut *latch.wakers.lock());
            for waker in first.into_iter().chain(others.into_iter().flat_map(|others| *others)) {
                contain(|| waker.wake_by_ref());
                dispose(waker);
            }
        }
    }

    /// Whether the handle is gone, which leaves the outcome to be dropped by whoever settled it.
    pub(crate) fn is_detached(self) -> bool {
        self.0 & DETACHED != 0
    }
}
