//! Locks, atomics and threads. Under `--cfg loom` they are loom's, so the shipped code is what
//! the models check.

#[cfg(not(loom))]
pub(crate) mod chores;
mod contain;
mod lock;
#[cfg(not(loom))]
mod mutex;
pub(crate) mod spin;

pub(crate) use contain::{contain, dispose};
pub(crate) use lock::Lock;
pub(crate) use shim::*;

#[cfg(not(loom))]
mod shim {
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
}

#[cfg(loom)]
mod shim {
    pub(super) use loom::sync::Mutex;
    pub(crate) use loom::sync::{MutexGuard as Guard, atomic};

    /// Loom's own `unpark` also wakes a thread that is waiting for a mutex, and forgets the token of
    /// one that blocks before it parks. A `Notify` behaves as std does, spurious wake-ups included.
    pub(crate) mod thread {
        use std::sync::Arc;

        use loom::sync::Notify;
        pub(crate) use loom::thread::{Builder, JoinHandle, ThreadId};

        #[derive(Clone, Debug)]
        pub(crate) struct Thread(ThreadId, Arc<Notify>);

        loom::thread_local! {
            static CURRENT: Thread = Thread(loom::thread::current().id(), Arc::default());
        }

        impl Thread {
            pub(crate) fn id(&self) -> ThreadId {
                self.0
            }

            pub(crate) fn unpark(&self) {
                self.1.notify();
            }
        }

        pub(crate) fn current() -> Thread {
            CURRENT.with(Thread::clone)
        }

        pub(crate) fn park() {
            current().1.wait();
        }
    }

    /// Time stands still in a model, so only a wait of zero ever times out.
    pub(crate) fn park_timeout(_: std::time::Duration) {
        thread::park();
    }

    macro_rules! per_thread {
        ($(#[$doc:meta])* static $name:ident: $type:ty = $init:expr;) => {
            loom::thread_local!(static $name: $type = $init);
        };
    }
    pub(crate) use per_thread;

    pub(crate) mod chores {
        pub(crate) fn defer(chore: impl FnOnce() + Send + 'static) {
            // Loom's default stack is too small for an unoptimised build.
            loom::thread::Builder::new().stack_size(1 << 15).spawn(chore).unwrap();
        }

        pub(crate) fn off_timer(chore: impl FnOnce() + Send + 'static) {
            chore();
        }

        pub(crate) fn on_timer() -> bool {
            false
        }

        pub(crate) fn mark_timer() {}
    }
}
