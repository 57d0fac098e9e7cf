//! The one thing to wait on.

use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use std::{fmt, mem};

use crate::error::{Error, ErrorKind};
use crate::join::{self, OnSignal, wait};
use crate::sync::dispose;
use crate::task::{Node, Promise, Source, Stop};

/// An outcome to come. [`join`](Self::join) it on a thread, or `.await` it on any runtime.
///
/// A handle from `submit` detaches when dropped: the task goes on, and a failure is logged. A handle
/// from `run` cancels when dropped, unless you [`detach`](Self::detach) it. A combined handle passes cancel and drop to its inputs.
#[doc(alias = "Future", alias = "CompletableFuture")]
pub struct Handle<T> {
    state: State<T>,
    on_drop: OnDrop,
}

enum State<T> {
    Pending(Arc<dyn Source<T>>),
    /// The mutex only makes the handle `Sync`.
    Ready(Mutex<Result<T, Error>>),
    Taken,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum OnDrop {
    Detach,
    /// It stops combining and drops its inputs, none of which cancels.
    Pass,
    Cancel,
}

impl OnDrop {
    /// For a step or timeout on such a handle, which goes on for as long as the work does.
    pub(crate) fn outlasting(self) -> Self {
        if self == Self::Cancel { self } else { Self::Detach }
    }
}

impl<T> Handle<T> {
    /// Blocks for the outcome.
    ///
    /// A worker that waits for a task of its own pool, when there is no other thread for it, runs
    /// that task in place, or lends its place to an extra thread if the task can time out. So hold
    /// no lock or `RefCell` that the task needs. Inside any task, the wait fails with `Cancelled`
    /// once that task is signalled, and with `Deadlock` if it provably cannot end. The handle is
    /// then dropped as usual.
    ///
    /// A child also gets a borrowed thread if the joiner is short of stack, or if the joiner or
    /// this wait can time out. A joiner borrows one thread at a time, not counting those of
    /// children that have timed out, and a pool borrows at most `max_threads` + 128. Joins nest at
    /// most 128 × `max_threads` deep.
    #[doc(alias = "get")]
    #[inline]
    pub fn join(mut self) -> Result<T, Error> {
        if !self.is_finished()
            && let Some(node) = self.node()
        {
            join::until_settled(&node, self.on_signal())?;
        }
        self.read()
    }

    /// Blocks at most `d`, and says whether it has settled. It never runs or cancels the task.
    ///
    /// Inside a task, it stops blocking once that task is signalled.
    pub fn wait_timeout(&self, d: Duration) -> bool {
        let State::Pending(source) = &self.state else { return true };
        self.is_finished()
            || join::check_own_end(&**source).is_ok()
                && wait::until_settled_in_task(source.latch(), d)
    }

    /// Whether it has settled. A timed-out or cancelled closure may still be running.
    #[doc(alias = "isDone")]
    #[inline]
    pub fn is_finished(&self) -> bool {
        !matches!(&self.state, State::Pending(source) if !source.latch().is_settled())
    }

    /// Settles as `Cancelled`; false if the outcome was already decided.
    ///
    /// A queued task is dropped at once and frees its room. A running one is signalled through
    /// [`current`](crate::current), and keeps its thread until it returns.
    pub fn cancel(&self) -> bool {
        matches!(&self.state, State::Pending(source) if source.stop(Stop::Cancel))
    }

    /// Lets the work go on with nobody holding it, also if dropping this handle would cancel it.
    ///
    /// A failure is then logged as unread, and so is a refusal.
    ///
    /// ```
    /// # let pool = millpond::Pool::builder("audit").build()?;
    /// pool.run(|| println!("recorded")).detach(); // Unlike `execute`, this never blocks.
    /// # Ok::<(), millpond::Error>(())
    /// ```
    pub fn detach(mut self) {
        self.on_drop = OnDrop::Detach;
        match &self.state {
            State::Pending(source) => source.latch().let_go(),
            _ => dispose(self.take().map_err(Error::mark_detached)),
        }
    }

    #[inline]
    pub(crate) fn pending(source: Arc<dyn Source<T>>, on_drop: OnDrop) -> Self {
        Self { state: State::Pending(source), on_drop }
    }

    pub(crate) fn on_drop(&self) -> OnDrop {
        self.on_drop
    }

    pub(crate) fn on_signal(&self) -> OnSignal {
        if self.on_drop == OnDrop::Cancel { OnSignal::Drop } else { OnSignal::Leave }
    }

    pub(crate) fn node(&self) -> Option<Arc<dyn Node>> {
        match &self.state {
            State::Pending(source) => Some(Arc::<dyn Source<T>>::clone(source)),
            _ => None,
        }
    }

    /// Has `waker` woken when it settles. False, with no promise of a wake-up, if it has.
    pub(crate) fn subscribe(&self, waker: &Waker) -> bool {
        !self.is_finished()
            && matches!(&self.state, State::Pending(source) if source.latch().subscribe(waker))
    }

    /// The outcome of a settled handle, for a user.
    #[inline]
    pub(crate) fn read(&mut self) -> Result<T, Error> {
        self.take().map_err(Error::mark_read)
    }

    /// The outcome of a settled handle. An error in it still counts as unread.
    #[inline]
    pub(crate) fn take(&mut self) -> Result<T, Error> {
        let outcome = match mem::replace(&mut self.state, State::Taken) {
            State::Pending(source) => source.take(),
            State::Ready(ready) => Some(ready.into_inner().unwrap_or_else(PoisonError::into_inner)),
            State::Taken => None,
        };
        outcome.unwrap_or_else(|| {
            Err(Error::new(ErrorKind::Invalid, "this handle has already given its outcome"))
        })
    }
}

impl<T: Send + 'static> Handle<T> {
    /// What it points to. An outcome that it holds itself is moved into a promise first.
    pub(crate) fn share(&mut self) -> Arc<dyn Source<T>> {
        if let State::Pending(source) = &self.state {
            return Arc::clone(source);
        }
        let promise = Promise::new(());
        promise.settle(self.take());
        self.state = State::Pending(Arc::<Promise<T>>::clone(&promise));
        promise
    }

    /// What it points to, which is neither detached nor cancelled.
    pub(crate) fn into_source(mut self) -> Arc<dyn Source<T>> {
        let source = self.share();
        self.state = State::Taken;
        source
    }
}

impl<T> Unpin for Handle<T> {}

impl<T> Future for Handle<T> {
    type Output = Result<T, Error>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        if self.subscribe(cx.waker()) {
            return Poll::Pending;
        }
        Poll::Ready(self.read())
    }
}

impl<T> From<Result<T, Error>> for Handle<T> {
    #[inline]
    fn from(settled: Result<T, Error>) -> Self {
        Self { state: State::Ready(Mutex::new(settled)), on_drop: OnDrop::Detach }
    }
}

impl<T> Drop for Handle<T> {
    #[inline]
    fn drop(&mut self) {
        match &self.state {
            State::Pending(source) => {
                if self.on_drop != OnDrop::Detach {
                    source.stop(Stop::Drop);
                }
                source.detach();
            }
            State::Ready(_) => dispose(mem::replace(&mut self.state, State::Taken)),
            State::Taken => {}
        }
    }
}

impl<T> fmt::Debug for Handle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handle").field("finished", &self.is_finished()).finish_non_exhaustive()
    }
}
