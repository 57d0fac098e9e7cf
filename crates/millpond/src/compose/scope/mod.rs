//! Tasks that borrow.
//!
//! The pool only takes `'static` tasks, so two lifetimes are erased here: a closure's, and that of
//! the cell for its value. Both rest on [`Tracker::close`], which [`Submitter::scope`] calls on every
//! path. When it returns, every closure has been dropped and every cell is empty for good.

#![allow(unsafe_code)]

mod member;
mod tracker;

use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, Location, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::{fmt, mem};

use member::{Member, Membership, Value};
use tracker::{Loan, Tracker};

use crate::error::{BoxError, Error, ErrorKind};
use crate::handle::Handle;
use crate::handle::OnDrop;
use crate::join::wait;
use crate::pool::Submitter;
use crate::task::{Role, frame};

/// Submits tasks that borrow. It comes from [`Submitter::scope`], and has that submitter's options.
///
/// A task cannot borrow from inside the scope's closure, which returns before the tasks do:
///
/// ```compile_fail,E0373
/// # let pool = millpond::Pool::builder("p").build().unwrap();
/// pool.task("t").scope(|scope| {
///     let local = 1;
///     scope.submit(|| local + 1)?;
///     Ok(())
/// });
/// ```
///
/// Two tasks cannot change the same value:
///
/// ```compile_fail,E0499
/// # let pool = millpond::Pool::builder("p").build().unwrap();
/// let mut total = 0;
/// pool.task("t").scope(|scope| {
///     scope.submit(|| total += 1)?;
///     scope.submit(|| total += 2)?;
///     Ok(())
/// });
/// ```
///
/// Nor can the scope get out:
///
/// ```compile_fail,E0521
/// # let pool = millpond::Pool::builder("p").build().unwrap();
/// let mut stolen = None;
/// pool.task("t").scope(|scope| {
///     stolen = Some(scope);
///     Ok(())
/// });
/// ```
///
/// And what is shared must be `Sync`:
///
/// ```compile_fail,E0277
/// # let pool = millpond::Pool::builder("p").build().unwrap();
/// let count = std::cell::Cell::new(0);
/// pool.task("t").scope(|scope| {
///     scope.submit(|| count.set(1))?;
///     Ok(())
/// });
/// ```
#[doc(alias = "StructuredTaskScope")]
pub struct Scope<'s, 'env: 's> {
    submitter: Submitter,
    tracker: Arc<Tracker>,
    /// Both lifetimes are invariant, as in `std::thread::Scope`.
    lifetimes: PhantomData<(&'s mut &'s (), &'env mut &'env ())>,
}

type Closure<'s> = Box<dyn FnOnce() -> Result<(), BoxError> + Send + 's>;

/// The loan ends after the closure is gone, whether that is called, dropped or unwinds.
struct Borrower {
    closure: Closure<'static>,
    _loan: Loan,
}

impl Borrower {
    fn call(self) -> Result<(), BoxError> {
        (self.closure)()
    }
}

/// Closing a scope does not unwind. If a bug made it, the tasks would outlive what they borrow.
struct AbortOnUnwind;

impl Drop for AbortOnUnwind {
    fn drop(&mut self) {
        std::process::abort();
    }
}

impl Submitter {
    /// Calls `f` with a scope for tasks that borrow, and blocks until every closure and unread
    /// result is gone, also after a timeout, `shutdown_now` or a panic.
    ///
    /// An `Err` from `f`, or a failure whose handle is dropped unread, cancels the other tasks, and
    /// the first of these is returned. So is `Cancelled`, if the calling task is signalled or a
    /// shutdown interrupts one of the tasks. A Millpond [`Error`] keeps its kind. A handle that outlives
    /// the scope gives `Abandoned`. A failure that a combinator has taken belongs to the combined
    /// handle, so join that.
    ///
    /// ```
    /// # let pool = millpond::Pool::builder("sums").build()?;
    /// let mut numbers = [1, 2, 3, 4];
    /// pool.task("double").scope(|scope| {
    ///     for half in numbers.chunks_mut(2) {
    ///         scope.submit(move || half.iter_mut().for_each(|n| *n *= 2))?;
    ///     }
    ///     Ok(())
    /// })?;
    /// assert_eq!(numbers, [2, 4, 6, 8]);
    /// # Ok::<(), millpond::Error>(())
    /// ```
    pub fn scope<'env, R>(
        &self,
        f: impl for<'s> FnOnce(&'s Scope<'s, 'env>) -> Result<R, BoxError>,
    ) -> Result<R, Error> {
        let submitter = self.with_role(Role::Scoped);
        let scope = Scope { submitter, tracker: Arc::default(), lifetimes: PhantomData };
        let run_and_close = || {
            let fuse = AbortOnUnwind;
            let ended = catch_unwind(AssertUnwindSafe(|| {
                f(&scope).map_err(|source| scope.tracker.fail(scope.error_from(source))).ok()
            }));
            if ended.is_err() {
                scope.tracker.fail(ErrorKind::Cancelled.into());
            }
            let failure = scope.tracker.close();
            mem::forget(fuse);
            (ended, failure)
        };

        // The calling task may be busy in `f`, or in a child, when it is signalled.
        let tracker = Arc::clone(&scope.tracker);
        let cancel_children = move || tracker.fail(ErrorKind::Cancelled.into());
        let (ended, failure) = match frame::signal() {
            Some(signal) => signal.with_hook(cancel_children, run_and_close),
            None => run_and_close(),
        };
        if failure.as_ref().is_some_and(|failure| failure.kind() == ErrorKind::Cancelled) {
            // If that was the cause, the calling task has now seen its signal.
            drop(wait::check_signal());
        }
        match (ended, failure) {
            (Err(payload), failure) => {
                drop(failure);
                resume_unwind(payload)
            }
            (Ok(_), Some(failure)) => Err(failure.mark_read()),
            (Ok(value), None) => value.ok_or_else(|| ErrorKind::Failed.into()),
        }
    }
}

impl<'s> Scope<'s, '_> {
    /// Waits for room, whatever `when_full` says; one of the pool's own workers runs `f` in place
    /// instead. It fails with `Cancelled` once the scope has failed.
    #[track_caller]
    pub fn submit<T: Send + 's>(
        &'s self,
        f: impl FnOnce() -> T + Send + 's,
    ) -> Result<Handle<T>, Error> {
        self.submit_fallible(|| Ok::<T, BoxError>(f()))
    }

    /// Like [`submit`](Self::submit). An `Err` settles the handle as `Failed`.
    #[track_caller]
    pub fn submit_fallible<T: Send + 's, E: Into<BoxError>>(
        &'s self,
        f: impl FnOnce() -> Result<T, E> + Send + 's,
    ) -> Result<Handle<T>, Error> {
        wait::check_signal()?;
        // This may panic, so it comes before the scope has a task that it would wait for.
        let context = self.submitter.route().capture();
        let (loan, value) = (self.tracker.lend()?, Arc::new(Value::new()));
        let cell = Arc::clone(&value);
        let closure: Closure<'s> = Box::new(move || f().map(|v| cell.put(v)).map_err(Into::into));
        // SAFETY: only the lifetime changes. `'s` lasts until `close` has returned, which waits for
        // `loan`, and `Borrower` ends that only after the closure is gone.
        let closure = unsafe { mem::transmute::<Closure<'s>, Closure<'static>>(closure) };
        let (route, borrower) = (self.submitter.route(), Borrower { closure, _loan: loan });
        let (job, task) = route.record(move || borrower.call(), OnDrop::Detach);

        let task = task.into_source();
        let member: Arc<dyn Membership<T> + 's> = Member::new(task, value, &self.tracker);
        // SAFETY: only the lifetime changes. The member holds nothing of `'s` but a `T` in its
        // cell. It is enlisted before the closure can put one there, and it leaves the tracker, in
        // `close` at the latest, only with the cell emptied for good.
        let member = unsafe {
            mem::transmute::<Arc<dyn Membership<T> + 's>, Arc<dyn Membership<T> + 'static>>(member)
        };
        self.tracker.enlist(Arc::<dyn Membership<T>>::clone(&member));
        let mut handle = Handle::pending(member, OnDrop::Detach);

        if let Err(refusal) = route.send_in(job, context, Location::caller()) {
            // The caller has the refusal, so it is not the scope's failure.
            drop(handle.read());
            return Err(refusal);
        }
        if self.tracker.has_failed() {
            handle.cancel();
        }
        Ok(handle)
    }

    fn error_from(&self, source: BoxError) -> Error {
        let pool = &self.submitter.route().reporter().pool;
        let message = || format!("a scope in pool {pool:?} failed");
        source.downcast().map_or_else(
            |own| Error::new(ErrorKind::Failed, message()).caused_by(own),
            |ours| *ours,
        )
    }
}

impl fmt::Debug for Scope<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Scope").field(&self.submitter).finish()
    }
}
