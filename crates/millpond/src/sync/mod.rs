//! Locks, atomics and threads. Under `--cfg loom` they are loom's.

mod contain;
#[cfg(not(loom))]
mod futex;
mod lock;
#[cfg(not(loom))]
mod mutex;
mod per_process;
#[cfg_attr(loom, path = "loom_shim.rs")]
mod shim;
pub(crate) mod spin;

pub(crate) use contain::{contain, dispose};
pub(crate) use lock::Lock;
pub(crate) use per_process::PerProcess;
#[cfg(loom)]
pub(crate) use shim::model_time;
pub(crate) use shim::{Guard, atomic, park_timeout, per_thread, thread};
