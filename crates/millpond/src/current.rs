//! The running task's view of its own cancellation.
//!
//! Nothing can stop a closure from outside, so a task that may run long should look now and then.
//! Outside a task these functions act as if never cancelled.
//!
//! ```
//! use std::time::Duration;
//! use millpond::{ErrorKind, Pool, current};
//!
//! let pool = Pool::builder("sync").build()?;
//! let poller = pool.submit(|| while current::sleep(Duration::from_secs(60)).is_ok() {})?;
//! poller.cancel();
//! assert_eq!(poller.join().unwrap_err().kind(), ErrorKind::Cancelled);
//! assert!(pool.wait_idle(Duration::from_secs(10)));
//! # Ok::<(), millpond::Error>(())
//! ```

use std::sync::Arc;
use std::time::Duration;

use crate::join::wait;
use crate::sync::{chores, contain, dispose, thread};
use crate::task::frame::{self, Frame};
use crate::task::{Node, Promise, Signal};
use crate::time::{self, Clock, NEVER};
use crate::{Error, ErrorKind};

/// Whether the running task was cancelled, timed out or told to stop.
#[doc(alias = "isInterrupted")]
pub fn is_cancelled() -> bool {
    frame::is_signalled()
}

/// Sleeps on the pool's clock, or fails early with `Cancelled`.
pub fn sleep(d: Duration) -> Result<(), Error> {
    let Some(Frame { owner, signal }) = frame::top() else {
        std::thread::sleep(d);
        return Ok(());
    };
    let clock = owner.clock();
    let end = time::after(clock.now(), d);
    let waker = wait::thread_waker();
    let (_alarm, real_end) = match clock {
        Clock::Real => (None, end),
        Clock::Manual(_) => (Some(clock.set_alarm(end, waker.clone())), NEVER),
    };
    if signal.listen(Box::new(|| waker.wake())).is_ok() {
        wait::park_until(real_end, || signal.is_raised() || clock.now() >= end);
    }
    match signal.unlisten() {
        Some(_) => Ok(()),
        None => Err(ErrorKind::Cancelled.into()),
    }
}

/// Runs `body`, and calls `hook` if the task is cancelled before or during it.
///
/// This is how a blocking call is interrupted: the hook closes the socket or kills the child
/// that `body` is waiting for. The hook runs on another thread and must not block. It has returned,
/// or will never run, by the time this function does.
pub fn on_cancel<R>(hook: impl FnOnce() + Send + 'static, body: impl FnOnce() -> R) -> R {
    struct Listening(Arc<Signal>, Arc<Promise<()>>);

    impl Drop for Listening {
        fn drop(&mut self) {
            match self.0.unlisten() {
                Some(unused) => dispose(unused),
                None => drop(wait::until_settled(self.1.latch(), NEVER)),
            }
        }
    }

    let Some(Frame { signal, .. }) = frame::top() else { return body() };
    let listening = Listening(signal, Promise::new(()));
    let (done, here) = (Arc::clone(&listening.1), thread::current().id());
    let fire = move || {
        contain(hook);
        done.settle(Ok(()));
    };
    let listener =
        move || if thread::current().id() == here { chores::defer(fire) } else { fire() };
    if let Err(listener) = listening.0.listen(Box::new(listener)) {
        listener();
    }
    body()
}
