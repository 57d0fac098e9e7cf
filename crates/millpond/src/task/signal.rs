//! The request that a running task stop.

use std::mem;

use crate::metrics::Kind;
use crate::sync::Lock;
use crate::sync::atomic::{AtomicU8, Ordering};
use crate::sync::thread::Thread;

const LOWERED: u8 = 0;
const RAISED: u8 = 1;
/// It is raised, and the task knows. What the task returns may then be cut short.
const SEEN: u8 = 2;

pub(crate) type Hook = Box<dyn FnOnce() + Send>;

/// Told once, with no lock held, when the signal is raised.
pub(crate) enum Listener {
    /// A thread that is parked in one of our waits. Waking it runs no user code.
    Parked(Thread),
    Hook(Hook),
}

impl Listener {
    pub(crate) fn tell(self) {
        match self {
            Self::Parked(thread) => thread.unpark(),
            Self::Hook(hook) => hook(),
        }
    }
}

/// A worker keeps one for all its tasks. It is raised and lowered only under the lock that says
/// which task is running, so it never reaches the next one.
#[derive(Default)]
pub(crate) struct Signal {
    state: AtomicU8,
    /// The running task's kind. It is here so that the task can read it without its pool's lock.
    /// Only that task's thread uses it, so the models need not follow it.
    kind: std::sync::atomic::AtomicU8,
    /// The task has called `report_overload`. The pool reads it once the closure has returned.
    is_overloaded: std::sync::atomic::AtomicBool,
    /// A stack, since the calls that listen nest.
    listeners: Lock<Vec<Listener>>,
}

impl Signal {
    #[inline]
    pub(crate) fn kind(&self) -> Kind {
        Kind(self.kind.load(Ordering::Relaxed))
    }

    #[inline]
    pub(crate) fn set_kind(&self, kind: Kind) {
        self.kind.store(kind.0, Ordering::Relaxed);
    }

    pub(crate) fn report_overload(&self) {
        self.is_overloaded.store(true, Ordering::Relaxed);
    }

    /// Whether the last task reported an overload. The next one starts with none.
    #[inline]
    pub(crate) fn take_overload(&self) -> bool {
        self.is_overloaded.load(Ordering::Relaxed)
            && self.is_overloaded.swap(false, Ordering::Relaxed)
    }

    /// Looks on behalf of the pool. The task learns nothing from it.
    #[inline]
    pub(crate) fn is_raised(&self) -> bool {
        self.state.load(Ordering::Acquire) != LOWERED
    }

    /// Looks on behalf of the task, which from then on counts as interrupted.
    #[inline]
    pub(crate) fn observe(&self) -> bool {
        let state = self.state.load(Ordering::Acquire);
        if state == RAISED {
            self.state.store(SEEN, Ordering::Release);
        }
        state != LOWERED
    }

    /// Whether the task has looked since it was raised.
    pub(crate) fn is_seen(&self) -> bool {
        self.state.load(Ordering::Acquire) == SEEN
    }

    #[must_use]
    pub(crate) fn raise(&self) -> Vec<Listener> {
        let mut listeners = self.listeners.lock();
        if !self.is_raised() {
            self.state.store(RAISED, Ordering::Release);
        }
        mem::take(&mut listeners)
    }

    /// Makes it ready for the next task, and says whether the last one saw it raised.
    #[inline]
    pub(crate) fn lower(&self) -> bool {
        self.is_raised() && self.state.swap(LOWERED, Ordering::AcqRel) == SEEN
    }

    /// Gives the listener back if the signal is already raised.
    pub(crate) fn listen(&self, listener: Listener) -> Result<(), Listener> {
        let mut listeners = self.listeners.lock();
        if self.is_raised() {
            return Err(listener);
        }
        listeners.push(listener);
        Ok(())
    }

    /// Takes back the latest listener, unless it has been handed out to be told.
    pub(crate) fn unlisten(&self) -> Option<Listener> {
        self.listeners.lock().pop()
    }

    /// Runs `body`, and has `hook` called if the signal is raised before or during it. The hook may
    /// still be running afterwards.
    pub(crate) fn with_hook<R>(
        &self,
        hook: impl FnOnce() + Send + 'static,
        body: impl FnOnce() -> R,
    ) -> R {
        struct Listening<'a>(&'a Signal);

        impl Drop for Listening<'_> {
            fn drop(&mut self) {
                drop(self.0.unlisten());
            }
        }

        if let Err(listener) = self.listen(Listener::Hook(Box::new(hook))) {
            listener.tell();
        }
        let _listening = Listening(self);
        body()
    }
}
