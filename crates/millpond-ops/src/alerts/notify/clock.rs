//! The time that paces and retries go by.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::lock::Lock;

#[derive(Clone)]
pub(super) enum Clock {
    Real,
    /// Moved by `Registry::tick`.
    Manual(Arc<Lock<Instant>>),
}

impl Clock {
    pub(super) fn manual() -> Self {
        Self::Manual(Arc::new(Lock::new(Instant::now())))
    }

    pub(super) fn is_manual(&self) -> bool {
        matches!(self, Self::Manual(_))
    }

    pub(super) fn now(&self) -> Instant {
        match self {
            Self::Real => Instant::now(),
            Self::Manual(now) => *now.lock(),
        }
    }

    pub(super) fn advance(&self, by: Duration) {
        if let Self::Manual(now) = self {
            *now.lock() += by;
        }
    }
}
