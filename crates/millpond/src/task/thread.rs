//! The thread that a task is on, as tools outside the program know it.

use std::thread::{self, Thread};

use crate::sys;

#[derive(Clone, Debug)]
pub(crate) struct TaskThread {
    pub(super) handle: Thread,
    pub(super) system_id: Option<u32>,
}

impl TaskThread {
    pub(crate) fn current() -> Self {
        Self { handle: thread::current(), system_id: sys::thread_id() }
    }
}
