//! Keeps a panic in user code from unwinding into the pool.

use std::any::Any;
use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// How many payloads in a row may panic while they are dropped before the last one is leaked.
const NESTED_PAYLOADS: usize = 8;

/// Runs `f`, giving `None` if it panics. The panic hook has already reported the message.
#[inline]
pub(crate) fn contain<R>(f: impl FnOnce() -> R) -> Option<R> {
    catch_unwind(AssertUnwindSafe(f)).map_err(drop_payload).ok()
}

#[cold]
fn drop_payload(mut payload: Box<dyn Any + Send>) {
    for _ in 0..NESTED_PAYLOADS {
        let Err(next) = catch_unwind(AssertUnwindSafe(move || drop(payload))) else { return };
        payload = next;
    }
    mem::forget(payload);
}

/// Drops a value whose destructor may panic.
#[inline]
pub(crate) fn dispose<T>(value: T) {
    contain(move || drop(value));
}
