//! Lets a job that is suspected of crashing its process run with no other job beside it.
//!
//! All the workers of one `Jobs` share this. A job holds a [`Presence`] from its claim until its
//! handler has returned or its lease is lost.

use std::sync::Arc;

use super::wakers::Wakers;
use crate::lock::Lock;

#[derive(Debug)]
pub(super) struct Isolation {
    state: Lock<State>,
    wakers: Arc<Wakers>,
}

#[derive(Debug, Default)]
struct State {
    ordinary_jobs: usize,
    /// A suspect is running, or is waiting for the ordinary jobs to end.
    has_suspect: bool,
}

/// One job's part in the process.
pub(super) struct Presence {
    isolation: Arc<Isolation>,
    is_suspect: bool,
}

impl Isolation {
    pub(super) fn new(wakers: &Arc<Wakers>) -> Arc<Self> {
        Arc::new(Self { state: Lock::default(), wakers: Arc::clone(wakers) })
    }

    pub(super) fn has_suspect(&self) -> bool {
        self.state.lock().has_suspect
    }

    pub(super) fn has_ordinary_jobs(&self) -> bool {
        self.state.lock().ordinary_jobs > 0
    }

    /// `None` while there is a suspect. A suspect must then wait until there are no ordinary jobs.
    pub(super) fn enter(self: &Arc<Self>, is_suspect: bool) -> Option<Presence> {
        let mut state = self.state.lock();
        if state.has_suspect {
            return None;
        }
        state.has_suspect = is_suspect;
        state.ordinary_jobs += usize::from(!is_suspect);
        Some(Presence { isolation: Arc::clone(self), is_suspect })
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        let mut state = self.isolation.state.lock();
        let lets_others_start = if self.is_suspect {
            state.has_suspect = false;
            true
        } else {
            state.ordinary_jobs -= 1;
            state.has_suspect && state.ordinary_jobs == 0
        };
        drop(state);
        if lets_others_start {
            self.isolation.wakers.wake_all();
        }
    }
}
