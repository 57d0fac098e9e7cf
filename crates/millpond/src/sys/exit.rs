//! The C library's hook into a normal exit, which every platform with threads has.

#![allow(unsafe_code)]

use std::ffi::c_int;

// SAFETY: this is the C standard's signature, and any function pointer is a valid argument.
unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> c_int;
}

/// Has `handler` called when `main` returns or `process::exit` is called. Other threads are still
/// running then, but the calling thread's thread-locals may have been destroyed.
pub(crate) fn at_exit(handler: extern "C" fn()) {
    // It fails only when memory is exhausted, and there is nothing to do about that here.
    atexit(handler);
}
