//! How one idle worker is woken. `docs/architecture.md` has the whole protocol.
//!
//! | State | Set by | Meaning |
//! |---|---|---|
//! | `LISTENING` | the worker, under the pool's locks | It is on the idle stack and may be spinning. |
//! | `HUSHED` | the next worker to go idle | It is no longer on top, so spinning is pointless. |
//! | `PARKED` | the worker | It needs `unpark` to notice a ring. |
//! | `RUNG` | whoever pops it off the stack | It must come and look for work. |

use std::time::Duration;

use crate::sync::atomic::{AtomicU8, Ordering};
use crate::sync::thread::{self, Thread};

const LISTENING: u8 = 0;
const HUSHED: u8 = 1;
const PARKED: u8 = 2;
const RUNG: u8 = 4;

#[derive(Debug)]
pub(crate) struct Parker {
    state: AtomicU8,
    thread: Thread,
}

impl Parker {
    /// A bell that wakes the calling thread.
    pub(crate) fn new() -> Self {
        Self { state: AtomicU8::new(LISTENING), thread: thread::current() }
    }

    pub(crate) fn listen(&self) {
        self.state.store(LISTENING, Ordering::Relaxed);
    }

    pub(crate) fn hush(&self) {
        self.state.fetch_or(HUSHED, Ordering::Relaxed);
    }

    /// Rings, and gives the thread to unpark once the locks are released, if it is parked.
    #[inline]
    #[must_use]
    pub(crate) fn ring(&self) -> Option<Thread> {
        let before = self.state.swap(RUNG, Ordering::AcqRel);
        (before & PARKED != 0).then(|| self.thread.clone())
    }

    #[inline]
    pub(crate) fn is_listening(&self) -> bool {
        self.state.load(Ordering::Relaxed) == LISTENING
    }

    pub(crate) fn is_rung(&self) -> bool {
        self.state.load(Ordering::Acquire) & RUNG != 0
    }

    /// Parks until rung, or until `left` gives zero. `None` is no limit.
    pub(crate) fn park(&self, left: impl Fn() -> Option<Duration>) {
        self.state.fetch_or(PARKED, Ordering::AcqRel);
        // A ring that came before the line above sent no `unpark`, so look before parking.
        while !self.is_rung() {
            match left() {
                None => thread::park(),
                Some(Duration::ZERO) => return,
                Some(time) => crate::sync::park_timeout(time),
            }
        }
    }
}
