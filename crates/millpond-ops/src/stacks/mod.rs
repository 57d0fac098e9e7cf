//! Where a pool's running tasks are, found with no signal and with no thread stopped.
//!
//! Linux tells the stack pointer and the program counter of a thread that is blocked (`thread/`).
//! Its stack is copied, and unwound if the thread has not moved meanwhile (`unwind/`). One thread
//! does this for the whole process (`inspector.rs`), and each pool keeps its latest results here.

// Without the unwinder, no frame is ever named.
#![cfg_attr(
    not(all(
        feature = "stacks",
        target_os = "linux",
        target_arch = "x86_64",
        not(millpond_portable)
    )),
    allow(dead_code)
)]

mod capture;
mod frames;
mod inspector;
mod thread;
#[cfg_attr(
    not(all(
        feature = "stacks",
        target_os = "linux",
        target_arch = "x86_64",
        not(millpond_portable)
    )),
    path = "no_unwind.rs"
)]
mod unwind;

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use millpond::Pool;

use crate::Stacks;
use crate::clock::Clock;
use crate::lock::Lock;

/// Whoever asks again within this time gets the same answer. It is under a second, so that the
/// sampler gets a new one each time.
const SHORTEST_GAP: Duration = Duration::from_millis(800);
/// The captures that are kept as samples of where the time goes.
const KEPT: usize = 5;
/// An older capture says nothing of the present.
const LIFE: Duration = Duration::from_secs(20);
/// On a manual clock a caller always waits for the capture, so that tests see the same each time.
const TEST_PATIENCE: Duration = Duration::from_secs(60);

/// One pool's latest captures.
#[derive(Debug, Default)]
pub(crate) struct Captures {
    state: Lock<State>,
    captured: Condvar,
}

#[derive(Debug, Default)]
struct State {
    /// Oldest first, each with the time when it was asked for.
    kept: VecDeque<(Instant, Arc<Stacks>)>,
    is_ordered: bool,
}

impl State {
    fn is_current(&self, now: Instant) -> bool {
        self.kept.back().is_some_and(|(asked, _)| now - *asked < SHORTEST_GAP)
    }
}

impl Captures {
    /// Has the stacks captured, unless that has just been done, and waits for at most `patience`.
    /// It is `None` if they have not come by then.
    pub(crate) fn current(
        self: &Arc<Self>,
        pool: &Pool,
        clock: &Clock,
        patience: Duration,
    ) -> Option<Arc<Stacks>> {
        let (now, time) = (clock.instant(), clock.now());
        let mut state = self.state.lock();
        if !state.is_current(now) && !state.is_ordered {
            state.is_ordered = self.order(pool.clone(), now, time);
            if !state.is_ordered {
                return None;
            }
        }
        let patience = if clock.is_manual() { TEST_PATIENCE } else { patience };
        let waited = self.captured.wait_timeout_while(state, patience, |state| state.is_ordered);
        let (state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        state.kept.back().filter(|_| !state.is_ordered).map(|(_, stacks)| Arc::clone(stacks))
    }

    /// The captures of the last seconds, oldest first.
    pub(crate) fn recent(&self, clock: &Clock) -> Vec<Arc<Stacks>> {
        let (now, state) = (clock.instant(), self.state.lock());
        let recent = state.kept.iter().filter(|(asked, _)| now - *asked < LIFE);
        recent.map(|(_, stacks)| Arc::clone(stacks)).collect()
    }

    /// False if there is no thread to do it.
    fn order(self: &Arc<Self>, pool: Pool, asked: Instant, time: SystemTime) -> bool {
        let captures = Arc::clone(self);
        inspector::order(pool, time, move |stacks| {
            let mut state = captures.state.lock();
            if state.kept.len() == KEPT {
                state.kept.pop_front();
            }
            state.kept.push_back((asked, Arc::new(stacks)));
            state.is_ordered = false;
            captures.captured.notify_all();
        })
    }
}
