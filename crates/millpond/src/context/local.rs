//! Typed values that are set for the length of a call.

use std::any::Any;
use std::cell::RefCell;
use std::future::poll_fn;
use std::marker::PhantomData;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::{fmt, ptr};

use crate::sync::per_thread;

type Value = Arc<dyn Any + Send + Sync>;

/// The value of each `Local` that has one, by the `Local`'s address. It never changes, so a
/// capture is one clone.
#[derive(Clone, Default)]
pub(crate) struct Locals(Option<Arc<Vec<(usize, Value)>>>);

per_thread! {
    static CURRENT: RefCell<Locals> = RefCell::new(Locals(None));
}

impl Locals {
    #[inline]
    pub(crate) fn current() -> Self {
        CURRENT.try_with(|current| current.borrow().clone()).unwrap_or_default()
    }

    #[inline]
    pub(super) fn any() -> bool {
        CURRENT.try_with(|current| current.borrow().0.is_some()).unwrap_or(false)
    }

    fn entries(&self) -> &[(usize, Value)] {
        self.0.as_deref().map_or(&[], Vec::as_slice)
    }

    pub(crate) fn get<T: Clone + Send + Sync + 'static>(
        &self,
        local: &'static Local<T>,
    ) -> Option<T> {
        let (_, value) = self.entries().iter().find(|(key, _)| *key == local.key())?;
        value.downcast_ref().cloned()
    }

    fn with(&self, key: usize, value: Value) -> Self {
        let others = self.entries().iter().filter(|(other, _)| *other != key).cloned();
        Self(Some(Arc::new(others.chain([(key, value)]).collect())))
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
///
/// A `Local` is known by its address, which a `const` does not have, so that does not compile:
///
/// ```compile_fail,E0716
/// const TENANT: millpond::context::Local<u32> = millpond::context::Local::new();
/// TENANT.get();
/// ```
///
/// ```compile_fail,E0492
/// const TENANT: &millpond::context::Local<u32> = &millpond::context::Local::new();
/// ```
#[doc(alias = "ThreadLocal", alias = "ScopedValue", alias = "MDC")]
pub struct Local<T> {
    value: PhantomData<fn(T) -> T>,
    /// Gives each `static` an address of its own. It is atomic because the compiler gives a
    /// constant with interior mutability no `'static` address, where it would merge equal ones.
    _place: AtomicU8,
}

impl<T: Clone + Send + Sync + 'static> Local<T> {
    /// A local with no value.
    #[allow(clippy::new_without_default, reason = "a `Local` is only of use as a `static`")]
    pub const fn new() -> Self {
        Self { value: PhantomData, _place: AtomicU8::new(0) }
    }

    /// The value in force.
    pub fn get(&'static self) -> Option<T> {
        Locals::current().get(self)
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
