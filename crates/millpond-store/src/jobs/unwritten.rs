//! The jobs that are on their way to the database. There is a bound on them, and an exit waits for them.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use millpond::ExitWork;

use super::limits;
use crate::{Error, ErrorKind};

/// A store that is down holds up an exit for this long.
const AT_EXIT: Duration = Duration::from_secs(10);

/// Their weight.
#[derive(Debug)]
pub(super) struct Unwritten(AtomicUsize);

/// One batch, which counts until this is dropped.
pub(super) struct InFlight {
    all: Arc<Unwritten>,
    weight: usize,
}

impl Unwritten {
    pub(super) fn new() -> Arc<Self> {
        let unwritten = Arc::new(Self(AtomicUsize::new(0)));
        let weak: Weak<Self> = Arc::downgrade(&unwritten);
        millpond::wait_at_exit(weak);
        unwritten
    }

    pub(super) fn add(self: &Arc<Self>, weight: usize) -> Result<InFlight, Error> {
        let add = |before| Some(before + weight).filter(|&after| after <= limits::UNWRITTEN);
        if self.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add).is_err() {
            let mib = limits::UNWRITTEN >> 20;
            let message = format!("{mib} MiB of jobs are still to be written; nothing was stored");
            return Err(Error::new(ErrorKind::Unavailable, message));
        }
        Ok(InFlight { all: Arc::clone(self), weight })
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        self.all.0.fetch_sub(self.weight, Ordering::Relaxed);
    }
}

impl ExitWork for Unwritten {
    fn is_worth_waiting_for(&self, waited: Duration) -> bool {
        waited < AT_EXIT && self.0.load(Ordering::Relaxed) > 0
    }
}
