//! What the coordinator, the handlers' tasks and the user's clones of a worker share.

use std::sync::Arc;
use std::time::Duration;

use millpond::{ExitWork, Pool};

use super::closing::{Deadlines, LAST_WORDS};
use super::handler::Handler;
use super::inbox::Inbox;
use super::spill::Memory;
use crate::jobs::Jobs;

/// How long an exit gives a job to heed its signal.
const FORCE_AT_EXIT: Duration = Duration::from_millis(50);

pub(super) struct Common {
    pub(super) jobs: Jobs,
    pub(super) pool: Pool,
    pub(super) handlers: Vec<Handler>,
    pub(super) inbox: Arc<Inbox>,
    pub(super) memory: Memory,
    #[cfg(feature = "tokio")]
    pub(super) time_limit: super::time_limit::TimeLimit,
}

/// An exit closes the worker, so that the jobs which it has only in memory are stored.
impl ExitWork for Common {
    fn begin_exit(&self) {
        let grace = self.pool.grace_at_exit(self.inbox.was_closed());
        self.inbox.close(Deadlines::from_now(grace, FORCE_AT_EXIT));
    }

    fn is_worth_waiting_for(&self, waited: Duration) -> bool {
        // The coordinator reports by then, unless it is the thread that exits.
        let latest = self.pool.grace_at_exit(true).saturating_add(LAST_WORDS * 2);
        waited < latest && !self.inbox.has_report()
    }
}
