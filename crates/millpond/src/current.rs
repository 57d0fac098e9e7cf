//! The running task's view of its own cancellation and timeout, and its word to the pool.
//!
//! Nothing can stop a closure from outside. A cancel, a timeout or `shutdown_now` only signals it,
//! so a task that may run long should [`check`] now and then. A task that has seen its signal does
//! not succeed, whatever it returns. Outside a task these functions act as if never cancelled.
//!
//! ```
//! use millpond::{ErrorKind, Pool, current};
//!
//! let pool = Pool::builder("search").build()?;
//! let search = pool.submit_fallible(|| {
//!     for candidate in 0_u64.. {
//!         current::check()?;
//!         if candidate == u64::MAX {
//!             return Ok(candidate);
//!         }
//!     }
//!     Err::<u64, millpond::BoxError>("nothing found".into())
//! })?;
//! search.cancel();
//! assert_eq!(search.join().unwrap_err().kind(), ErrorKind::Cancelled);
//! # Ok::<(), millpond::Error>(())
//! ```
//!
//! On a work-stealing pool these functions see no signal. Use [`with_token`] there.
//!
//! If a task on such a pool asks for its signal without a token, the pool logs a warning, once.
//!
//! # Waits that the signal ends
//!
//! | Wait | Gives |
//! |---|---|
//! | `join`, also on `reserve()` or a limiter's `acquire()` | `Cancelled`; the handle is dropped as usual, and no slot or permit is taken |
//! | `wait_timeout`, `wait_idle` | `false` |
//! | `execute` or `submit` under `Wait` | `Cancelled`; the new task is never admitted |
//! | Iterating `Completions` | `Cancelled` for each unfinished handle, which is dropped |
//! | `scope` | `Cancelled`, once it has cancelled its tasks and their closures are gone |
//!
//! A task that has seen the signal of a shutdown in any of these ways is `Cancelled`, and so is its
//! `scope` or `repeat`. A task that finishes without seeing that signal keeps its result.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tracing::Span;

use crate::context::{Local, Locals};
use crate::error::{Error, ErrorKind};
use crate::helpers::Duty;
use crate::join::wait;
use crate::sync::{contain, dispose, thread};
use crate::task::frame::{self, Frame};
use crate::task::{Listener, Node, Promise, Signal};
use crate::time::{self, NEVER};

/// The frame of the running task, unless its thread is shared with other tasks.
fn own_frame() -> Option<Frame> {
    let frame = frame::top()?;
    if frame.is_shared {
        frame.owner.warn_of_shared_thread();
        return None;
    }
    Some(frame)
}

fn cancelled_if(is_cancelled: bool) -> Result<(), Error> {
    if is_cancelled { Err(ErrorKind::Cancelled.into()) } else { Ok(()) }
}

fn time_left(frame: &Frame) -> Option<Duration> {
    let left = frame.runner.and_then(|runner| frame.owner.time_left(runner));
    if frame.signal.observe() { Some(Duration::ZERO) } else { left }
}

/// Whether the running task was cancelled, timed out or told to stop.
#[doc(alias = "isInterrupted")]
pub fn is_cancelled() -> bool {
    // This is called in tight loops, so it counts no reference to the frame.
    match frame::inspect(|frame| (!frame.is_shared).then(|| frame.signal.observe())) {
        Some(Some(is_raised)) => is_raised,
        Some(None) => own_frame().is_some(),
        None => false,
    }
}

/// Fails with `Cancelled` once the running task was cancelled, timed out or told to stop.
pub fn check() -> Result<(), Error> {
    cancelled_if(is_cancelled())
}

/// The time until the running task times out, for a socket's or a query's own timeout.
///
/// It is the earliest of the task's own timeout and the pool's `deadline` and `run_timeout`, and
/// `None` with none of them. It is zero once the task has been signalled. Many calls refuse a timeout of zero, or
/// take it to mean none, so give them a small floor.
pub fn remaining() -> Option<Duration> {
    time_left(&own_frame()?)
}

/// Says that the running task's dependency has answered "too many", as with HTTP 429 or a refused
/// connection slot.
///
/// When that happens often, an [adaptive](crate::Growth::Adaptive) pool goes down to what the
/// dependency accepts. Any pool counts it, and the task's outcome is still its own. For a
/// limiter, use [`Permit::report_overload`](crate::Permit::report_overload).
pub fn report_overload() {
    if let Some(signal) = frame::signal() {
        signal.report_overload();
    }
}

/// Sleeps on the pool's clock, or fails early with `Cancelled`.
pub fn sleep(d: Duration) -> Result<(), Error> {
    let Some(Frame { owner, .. }) = frame::top() else {
        std::thread::sleep(d);
        return Ok(());
    };
    let (clock, signal) = (&owner.timekeeper().clock, own_frame().map(|frame| frame.signal));
    let end = time::after(clock.now(), d);
    let alarm = (!clock.is_real()).then(|| clock.set_alarm(end, wait::thread_waker()));
    let real_end = if alarm.is_some() { NEVER } else { end };
    wait::park_until(real_end, signal.as_deref(), || clock.now() >= end);
    cancelled_if(signal.is_some_and(|signal| signal.observe()))
}

/// Runs `body`, and calls `hook` if the task is cancelled before or during it.
///
/// This is how a blocking call is interrupted: the hook closes the socket or kills the child
/// that `body` is waiting for. The hook runs on another thread and must not block. It has returned,
/// or will never run, by the time this function does.
pub fn on_cancel<R>(hook: impl FnOnce() + Send + 'static, body: impl FnOnce() -> R) -> R {
    struct Listening {
        signal: Arc<Signal>,
        hook_done: Arc<Promise<()>>,
    }

    impl Drop for Listening {
        fn drop(&mut self) {
            if let Some(unused) = self.signal.unlisten() {
                return dispose(unused);
            }
            // The hook may have cut `body` short.
            self.signal.observe();
            wait::until_settled(self.hook_done.latch(), NEVER);
        }
    }

    let Some(Frame { signal, owner, .. }) = own_frame() else { return body() };
    let listening = Listening { signal, hook_done: Promise::new(()) };
    let (done, helpers) =
        (Arc::clone(&listening.hook_done), Arc::clone(&owner.timekeeper().helpers));
    let call_hook = move || {
        contain(hook);
        done.settle(Ok(()));
    };
    let own_thread = thread::current().id();
    let listener = Listener::Hook(Box::new(move || {
        if thread::current().id() == own_thread {
            helpers.run(Duty::Hooks, call_hook)
        } else {
            call_hook()
        }
    }));
    if let Err(listener) = listening.signal.listen(listener) {
        listener.tell();
    }
    body()
}

/// Makes a task that is given a [`Token`], which answers for that task on any thread.
///
/// A work-stealing pool needs this, because a thread there may run a piece of one task in the middle
/// of another. On any pool, it also serves threads that the task starts with `std::thread::scope`.
/// Give its result to the pool as it is, as the whole task.
///
/// ```
/// use millpond::{Pool, context::Local, current};
///
/// static TENANT: Local<&str> = Local::new();
///
/// let pool = Pool::builder("render").build()?;
/// let task = TENANT.scope("acme", || {
///     pool.run(current::with_token(|token| {
///         std::thread::scope(|scope| scope.spawn(|| token.get(&TENANT)).join().unwrap())
///     }))
/// });
/// assert_eq!(task.join()?, Some("acme"));
/// # Ok::<(), millpond::Error>(())
/// ```
pub fn with_token<T>(task: impl FnOnce(&Token) -> T + Send) -> impl FnOnce() -> T + Send {
    move || {
        // No piece of another task can be on top of this one before its closure has begun.
        let frame = frame::top();
        let (span, locals) = match frame.as_ref().and_then(|frame| frame.withheld.as_deref()) {
            Some(withheld) => withheld.clone(),
            None => (Span::current(), Locals::current()),
        };
        task(&Token { frame, span, locals })
    }
}

/// One task's signal, timeout and context, for use on any thread. See [`with_token`].
pub struct Token {
    frame: Option<Frame>,
    span: Span,
    locals: Locals,
}

impl Token {
    /// [`is_cancelled`], for this token's task.
    pub fn is_cancelled(&self) -> bool {
        self.frame.as_ref().is_some_and(|frame| frame.signal.observe())
    }

    /// Whether the task knows of its signal, so that what it returns may be cut short. Asking does
    /// not tell it. This is for a job worker, which judges a handler's late result.
    #[doc(hidden)]
    pub fn has_seen_signal(&self) -> bool {
        self.frame.as_ref().is_some_and(|frame| frame.signal.is_seen())
    }

    /// [`check`], for this token's task.
    pub fn check(&self) -> Result<(), Error> {
        cancelled_if(self.is_cancelled())
    }

    /// [`remaining`], for this token's task.
    pub fn remaining(&self) -> Option<Duration> {
        time_left(self.frame.as_ref()?)
    }

    /// The value that `local` had where the task was submitted.
    pub fn get<T: Clone + Send + Sync + 'static>(&self, local: &'static Local<T>) -> Option<T> {
        self.locals.get(local)
    }

    /// The span that was current where the task was submitted, to name as the parent of events.
    pub fn span(&self) -> &Span {
        &self.span
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Token").finish_non_exhaustive()
    }
}
