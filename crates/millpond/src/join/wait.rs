//! Blocks a thread until a latch settles.

use std::cell::{Cell, OnceCell};
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Duration;

use crate::sync::spin::Spinner;
use crate::sync::thread::{self, Thread};
use crate::sync::{park_timeout, per_thread};
use crate::task::Latch;
use crate::time::{self, Nanos};

struct Unparker(Thread);

impl Wake for Unparker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.0.unpark();
    }
}

per_thread! {
    static WAKER: OnceCell<Waker> = OnceCell::new();
}
per_thread! {
    static SPINNER: Cell<Spinner> = Cell::new(Spinner::NEW);
}

pub(crate) fn thread_waker() -> Waker {
    let new = || Waker::from(Arc::new(Unparker(thread::current())));
    WAKER.try_with(|waker| waker.get_or_init(new).clone()).unwrap_or_else(|_| new())
}

/// The real moment `time` from now.
pub(crate) fn deadline(time: Duration) -> Nanos {
    time::after(time::real_now(), time)
}

pub(crate) fn park_until(deadline: Nanos, ready: impl Fn() -> bool) {
    while !ready() {
        time::revive_timer();
        match time::real_until(deadline) {
            None => thread::park(),
            Some(Duration::ZERO) => return,
            Some(time) => park_timeout(time),
        }
    }
}

/// Whether `latch` settled by the real time `deadline`.
pub(crate) fn until_settled(latch: &Latch, deadline: Nanos) -> bool {
    if latch.is_settled() || time::real_until(deadline) == Some(Duration::ZERO) {
        return latch.is_settled();
    }
    let mut spinner = SPINNER.with(Cell::get);
    spinner.wait(
        || latch.is_settled(),
        || latch.is_settled(),
        || {
            let waker = thread_waker();
            if latch.watch(&waker) {
                park_until(deadline, || latch.is_settled());
            }
            latch.unwatch(&waker);
        },
    );
    SPINNER.with(|cell| cell.set(spinner));
    latch.is_settled()
}
