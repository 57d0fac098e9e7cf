//! What was decided under a pool's locks, and is done once they are released.

use super::state::Shared;
use super::threads::{Wakeup, WorkerId};
use crate::sync::{chores, contain};
use crate::task::{Ending, Listener};
use crate::time::Clock;

/// Runs when dropped.
pub(super) struct Effects<'a> {
    pub(super) shared: &'a Shared,
    wakeup: Option<Wakeup>,
    rest: Option<Box<Rest>>,
}

#[derive(Default)]
struct Rest {
    wakeups: Vec<Wakeup>,
    clocks: Vec<Clock>,
    user_code: Option<UserCode>,
}

/// In the order that it runs: what others wait for comes before what may block.
#[derive(Default)]
struct UserCode {
    listeners: Vec<Listener>,
    launches: Vec<WorkerId>,
    endings: Vec<Ending>,
    calls: Vec<Box<dyn FnOnce() + Send>>,
}

impl<'a> Effects<'a> {
    #[inline]
    pub(super) fn new(shared: &'a Shared) -> Self {
        Self { shared, wakeup: None, rest: None }
    }

    pub(super) fn wake(&mut self, wakeup: Wakeup) {
        if let Some(earlier) = self.wakeup.replace(wakeup) {
            self.rest.get_or_insert_default().wakeups.push(earlier);
        }
    }

    pub(super) fn kick(&mut self, clock: Clock) {
        self.rest.get_or_insert_default().clocks.push(clock);
    }

    pub(super) fn notify(&mut self, listeners: Vec<Listener>) {
        if !listeners.is_empty() {
            self.user_code().listeners.extend(listeners);
        }
    }

    pub(super) fn launch(&mut self, seat: WorkerId) {
        self.user_code().launches.push(seat);
    }

    pub(super) fn end(&mut self, ending: Ending) {
        self.user_code().endings.push(ending);
    }

    pub(super) fn call(&mut self, call: impl FnOnce() + Send + 'static) {
        self.user_code().calls.push(Box::new(call));
    }

    pub(super) fn has_user_code(&self) -> bool {
        self.rest.as_ref().is_some_and(|rest| rest.user_code.is_some())
    }

    fn user_code(&mut self) -> &mut UserCode {
        self.rest.get_or_insert_default().user_code.get_or_insert_default()
    }
}

impl Drop for Effects<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(wakeup) = self.wakeup.take() {
            self.shared.wake(wakeup);
        }
        if let Some(rest) = self.rest.take() {
            rest.run(self.shared);
        }
    }
}

impl Rest {
    fn run(self, shared: &Shared) {
        self.wakeups.into_iter().for_each(|wakeup| shared.wake(wakeup));
        self.clocks.iter().for_each(Clock::kick);
        if let Some(user_code) = self.user_code {
            let shared = shared.arc();
            chores::off_timer(move || user_code.run(&shared));
        }
    }
}

impl UserCode {
    fn run(self, shared: &Shared) {
        self.listeners.into_iter().for_each(|listener| listener());
        for seat in self.launches {
            drop(shared.launch(seat));
        }
        self.endings.iter().for_each(|ending| ending.announce(&shared.reporter));
        for call in self.calls {
            contain(call);
        }
        self.endings.into_iter().for_each(Ending::finish);
    }
}
