//! The request that a running task stop.

use std::mem;

use crate::sync::Lock;
use crate::sync::atomic::{AtomicBool, Ordering};

/// Called once, with no lock held, when the signal is raised.
pub(crate) type Listener = Box<dyn FnOnce() + Send>;

/// A worker keeps one for all its tasks. It is raised and lowered only under the lock that says
/// which task is running, so it never reaches the next one.
#[derive(Default)]
pub(crate) struct Signal {
    raised: AtomicBool,
    /// A stack, since the calls that listen nest.
    listeners: Lock<Vec<Listener>>,
}

impl Signal {
    pub(crate) fn is_raised(&self) -> bool {
        self.raised.load(Ordering::Acquire)
    }

    #[must_use]
    pub(crate) fn raise(&self) -> Vec<Listener> {
        let mut listeners = self.listeners.lock();
        self.raised.store(true, Ordering::Release);
        mem::take(&mut listeners)
    }

    pub(crate) fn lower(&self) {
        self.raised.store(false, Ordering::Release);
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

    /// Takes back the latest listener, unless it has been handed out to be called.
    pub(crate) fn unlisten(&self) -> Option<Listener> {
        self.listeners.lock().pop()
    }
}
