//! Blocks a thread until a latch settles, or until its task is signalled.

use std::cell::{Cell, OnceCell};
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Duration;

use crate::error::{Error, ErrorKind};
use crate::sync::spin::Spinner;
use crate::sync::thread::{self, Thread};
use crate::sync::{park_timeout, per_thread};
use crate::task::{Latch, Listener, Signal, frame};
use crate::time::{self, Nanos, timer};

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

/// Whether the running task has been signalled. Asking does not make it count as interrupted.
pub(crate) fn is_signalled() -> bool {
    frame::inspect(|frame| !frame.is_shared && frame.signal.is_raised()) == Some(true)
}

/// Fails if the running task has been signalled, which it then knows.
pub(crate) fn check_signal() -> Result<(), Error> {
    match frame::inspect(|frame| !frame.is_shared && frame.signal.observe()) {
        Some(true) => Err(Error::new(ErrorKind::Cancelled, "the waiting task was told to stop")),
        _ => Ok(()),
    }
}

/// Parks until `ready` holds, `signal` is raised, or the real time is `deadline`.
pub(crate) fn park_until(deadline: Nanos, signal: Option<&Signal>, ready: impl Fn() -> bool) {
    if signal.is_some_and(|signal| signal.listen(Listener::Parked(thread::current())).is_err()) {
        return;
    }
    loop {
        // Standing in may ring the very alarm that is awaited, so it comes before the look.
        let next_stand_in = timer::stand_in();
        if ready() || signal.is_some_and(Signal::is_raised) {
            break;
        }
        match time::real_until(deadline).into_iter().chain(next_stand_in).min() {
            None => thread::park(),
            Some(Duration::ZERO) => break,
            Some(time) => park_timeout(time),
        }
    }
    if let Some(signal) = signal {
        signal.unlisten();
    }
}

/// Whether `latch` settled by the real time `deadline`. It is for waits that must outlast a signal.
pub(crate) fn until_settled(latch: &Latch, deadline: Nanos) -> bool {
    block(&[latch], None, deadline)
}

/// Whether one of `latches` settled by the real time `deadline`, and before the running task was
/// signalled. The caller decides whether the task learns of that.
pub(crate) fn until_settled_or_signalled(latches: &[&Latch], deadline: Nanos) -> bool {
    block(latches, frame::signal().as_deref(), deadline)
}

/// A user's timed wait. If a signal ends it, the task has seen that signal.
pub(crate) fn until_settled_in_task(latch: &Latch, timeout: Duration) -> bool {
    let settled = until_settled_or_signalled(&[latch], deadline(timeout));
    if !settled && !timeout.is_zero() {
        drop(check_signal());
    }
    settled
}

fn block(latches: &[&Latch], signal: Option<&Signal>, deadline: Nanos) -> bool {
    let has_settled = || latches.iter().any(|latch| latch.is_settled());
    let is_over = || has_settled() || signal.is_some_and(Signal::is_raised);
    if is_over() || time::real_until(deadline) == Some(Duration::ZERO) {
        return has_settled();
    }
    let mut spinner = SPINNER.with(Cell::get);
    spinner.wait(is_over, is_over, || {
        let waker = thread_waker();
        if latches.iter().all(|latch| latch.watch(&waker)) {
            park_until(deadline, signal, has_settled);
        }
        for latch in latches {
            latch.unwatch(&waker);
        }
    });
    SPINNER.with(|cell| cell.set(spinner));
    has_settled()
}
