//! Loom's locks, atomics and threads, so that the models check the shipped code.

use std::cell::Cell;
use std::time::Duration;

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

std::thread_local! {
    /// Loom runs all the threads of a model on the test's own, so they share this.
    static NOW: Cell<u64> = const { Cell::new(0) };
}

/// A model's time, in nanoseconds. Only [`park_timeout`] moves it.
pub(crate) fn model_time() -> u64 {
    NOW.get()
}

/// Only a wait of one nanosecond runs out, which lets a model choose the timeout that it explores.
/// If all did, they would hide lost wake-ups, and a wait that looks again would never end.
pub(crate) fn park_timeout(time: Duration) {
    if time == Duration::from_nanos(1) { NOW.set(NOW.get() + 1) } else { thread::park() }
}

macro_rules! per_thread {
    ($(#[$doc:meta])* static $name:ident: $type:ty = $init:expr;) => {
        loom::thread_local!(static $name: $type = $init);
    };
}
pub(crate) use per_thread;
