//! What was decided under a pool's locks, and has to be done once they are released.

use super::parking::Wakeup;
use super::threads::WorkerId;
use crate::task::{Ending, Hook, Listener};
use crate::time::Clock;

/// `release.rs` carries these out in the order of the fields: what others wait for comes before
/// what may block.
#[derive(Default)]
pub(super) struct Effects {
    pub(super) wakeups: Vec<Wakeup>,
    pub(super) clocks_to_arm: Vec<Clock>,
    pub(super) hooks: Vec<Hook>,
    pub(super) launches: Vec<WorkerId>,
    pub(super) endings: Vec<Ending>,
    /// These settle the promises of callers that wait, or log.
    pub(super) calls: Vec<Box<dyn FnOnce() + Send>>,
    /// One of the calls answers a `reserve`, whose handle may have any user code waiting on it.
    pub(super) answers_slot: bool,
    /// The releasing thread must not be held up, so the user code among these goes to helper threads.
    pub(super) use_helpers: bool,
    /// A manual clock is ringing the pool's alarm, and will look at it again by itself. Arming that
    /// clock would ring the next batch from inside this one.
    pub(super) is_rung_by_hand: bool,
}

impl Effects {
    pub(super) fn call(&mut self, call: impl FnOnce() + Send + 'static) {
        self.calls.push(Box::new(call));
    }

    pub(super) fn tell(&mut self, listeners: Vec<Listener>) {
        for listener in listeners {
            match listener {
                Listener::Parked(thread) => self.wakeups.push(Wakeup::Unpark(thread)),
                Listener::Hook(hook) => self.hooks.push(hook),
            }
        }
    }

    pub(super) fn has_user_code(&self) -> bool {
        self.hooks.len() + self.launches.len() + self.endings.len() + self.calls.len() > 0
    }
}
