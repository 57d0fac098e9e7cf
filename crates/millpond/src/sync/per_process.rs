//! A global that starts afresh in the child of a `fork`.

use std::process;
use std::sync::OnceLock;

/// A child inherits its parent's memory but none of its threads, so it must not trust a global
/// that says a thread is running, or a lock that one of them held. Each process finds its own
/// value, by its id, at the end of a list that holds those of its ancestors.
pub(crate) struct PerProcess<T>(OnceLock<Box<Generation<T>>>);

struct Generation<T> {
    process: u32,
    value: T,
    child: PerProcess<T>,
}

impl<T: Default> PerProcess<T> {
    pub(crate) const fn new() -> Self {
        Self(OnceLock::new())
    }

    pub(crate) fn get(&self) -> &T {
        let process = process::id();
        let generation = self.0.get_or_init(|| {
            Box::new(Generation { process, value: T::default(), child: Self::new() })
        });
        if generation.process == process { &generation.value } else { generation.child.get() }
    }
}
