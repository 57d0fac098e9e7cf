//! User code that stays stuck while a test shows that something else goes on.

use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::Instant;

use super::{DEADLINE, Gate, OnDrop};

/// Blocks its tasks and destructors until it is dropped.
///
/// A gate gives up by panicking, which a pool swallows in a destructor or hook, so a test that was
/// held up behind one would pass at the deadline. A hold that had to give up fails its test.
pub(crate) struct Hold(Arc<Inner>);

struct Inner {
    arrivals: Gate,
    status: Mutex<Status>,
    released: Condvar,
    gives_up: Instant,
}

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Holding,
    Released,
    GaveUp,
}

impl Hold {
    pub(crate) fn new() -> Self {
        Self(Arc::new(Inner {
            arrivals: Gate::default(),
            status: Mutex::new(Status::Holding),
            released: Condvar::new(),
            gives_up: Instant::now() + DEADLINE * 2,
        }))
    }

    /// A task or hook that blocks. It ignores cancellation.
    pub(crate) fn task(&self) -> impl Fn() + Clone + Send + Sync + use<> {
        let inner = Arc::clone(&self.0);
        move || inner.block()
    }

    /// A value whose destructor blocks.
    pub(crate) fn value(&self) -> OnDrop {
        OnDrop::new(self.task())
    }

    /// A task that is meant never to run, and that blocks whoever drops it.
    pub(crate) fn slow_to_drop(&self) -> impl FnOnce() + Send + use<> {
        let value = self.value();
        move || drop(value)
    }

    /// How many have been blocked.
    pub(crate) fn arrivals(&self) -> usize {
        self.0.arrivals.arrivals()
    }

    /// Blocks until at least `n` are blocked.
    #[track_caller]
    pub(crate) fn await_arrivals(&self, n: usize) {
        self.0.arrivals.await_arrivals(n);
    }
}

impl Inner {
    fn block(&self) {
        self.arrivals.meet(0);
        let patience = self.gives_up.saturating_duration_since(Instant::now());
        let status = self.status.lock().unwrap();
        let waited = self.released.wait_timeout_while(status, patience, |s| *s == Status::Holding);
        let (mut status, wait) = waited.unwrap();
        if wait.timed_out() {
            *status = Status::GaveUp;
        }
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let before = std::mem::replace(&mut *self.0.status.lock().unwrap(), Status::Released);
        self.0.released.notify_all();
        assert!(before != Status::GaveUp || thread::panicking(), "the test was held up as well");
    }
}
