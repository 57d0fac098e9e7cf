//! What the mutex is built from. Its loom model puts another module in the place of this one.

pub(super) use std::sync::atomic::{AtomicU32, Ordering};

pub(super) use crate::sys::{sleep_while, wake_one};
