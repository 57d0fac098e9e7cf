//! The locks, atomics and threads of an ordinary build. `loom_shim.rs` has the same names.

pub(crate) use std::sync::atomic;
pub(crate) use std::thread::{self, park_timeout};

pub(crate) use super::mutex::Guard;
pub(super) use super::mutex::Mutex;

/// Declares a thread-local whose initial value is a constant.
macro_rules! per_thread {
    ($(#[$doc:meta])* static $name:ident: $type:ty = $init:expr;) => {
        std::thread_local!($(#[$doc])* static $name: $type = const { $init });
    };
}
pub(crate) use per_thread;
