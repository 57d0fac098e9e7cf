//! Typed values that are set for the length of a call.

use std::any::Any;
use std::cell::RefCell;
use std::future::poll_fn;
use std::marker::PhantomData;
use std::pin::pin;
use std::sync::Arc;
use std::{fmt, ptr};

use crate::sync::per_thread;

type Value = Arc<dyn Any + Send + Sync>;

/// The value of each `Local` that has one, by the `Local`'s address. It never changes, so a
/// capture is one clone.
#[derive(Clone, Default)]
pub(super) struct Locals(Option<Arc<[(usize, Value)]>>);

per_thread! {
    static CURRENT: RefCell<Locals> = RefCell::new(Locals(None));
}

impl Locals {
    #[inline]
    pub(super) fn current() -> Self {
        CURRENT.try_with(|current| current.borrow().clone()).unwrap_or_default()
    }

    #[inline]
    pub(super) fn any() -> bool {
        CURRENT.try_with(|current| current.borrow().0.is_some()).unwrap_or(false)
    }

    fn entries(&self) -> &[(usize, Value)] {
        self.0.as_deref().unwrap_or_default()
    }

    fn with(&self, key: usize, value: Value) -> Self {
        let others = self.entries().iter().filter(|(other, _)| *other != key).cloned();
        Self(Some(others.chain([(key, value)]).collect()))
    }

    /// Makes these the thread's locals while `f` runs.
    pub(super) fn enter<R>(self, f: impl FnOnce() -> R) -> R {
        struct Restore(Locals);

        impl Drop for Restore {
            fn drop(&mut self) {
                self.0.swap();
            }
        }

        let mut restore = Restore(self);
        restore.0.swap();
        f()
    }

    fn swap(&mut self) {
        // A thread that is being torn down has no locals to swap with.
        let _ = CURRENT.try_with(|current| std::mem::swap(self, &mut current.borrow_mut()));
    }
}

/// A value that tasks inherit from the call that submits them. Declare it as a `static`.
///
/// There is no `set` and no guard, so a value cannot outlive its call and leak into the next task.
#[doc(alias = "ThreadLocal", alias = "ScopedValue", alias = "MDC")]
pub struct Local<T> {
    value: PhantomData<fn(T) -> T>,
    /// Gives each `static` an address of its own.
    _place: u8,
}

impl<T: Clone + Send + Sync + 'static> Local<T> {
    /// A local with no value.
    #[allow(clippy::new_without_default, reason = "a `Local` is only of use as a `static`")]
    pub const fn new() -> Self {
        Self { value: PhantomData, _place: 0 }
    }

    /// The value in force.
    pub fn get(&'static self) -> Option<T> {
        let locals = Locals::current();
        let mut mine = locals.entries().iter().filter(|(key, _)| *key == self.key());
        mine.next()?.1.downcast_ref().cloned()
    }

    /// Sets it while `f` runs.
    pub fn scope<R>(&'static self, value: T, f: impl FnOnce() -> R) -> R {
        Locals::current().with(self.key(), Arc::new(value)).enter(f)
    }

    /// Sets it during each poll of `future`.
    pub async fn scope_async<F: Future>(&'static self, value: T, future: F) -> F::Output {
        let value: Value = Arc::new(value);
        let mut future = pin!(future);
        poll_fn(|cx| {
            Locals::current()
                .with(self.key(), Arc::clone(&value))
                .enter(|| future.as_mut().poll(cx))
        })
        .await
    }

    fn key(&'static self) -> usize {
        ptr::from_ref(self).addr()
    }
}

impl<T> fmt::Debug for Local<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Local").finish_non_exhaustive()
    }
}
