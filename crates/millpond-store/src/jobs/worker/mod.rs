//! Runs stored jobs on a pool.
//!
//! Each worker has one thread of its own, the coordinator, so leases are renewed however busy the
//! pool is. It alone talks to the store, one exchange at a time: whatever ends during one exchange
//! is recorded by the next, in the same commit that claims more. Handlers only post to its inbox.

mod attempt;
mod backlog;
mod blocking;
mod body;
mod builder;
mod claims;
mod closing;
mod common;
mod coordinator;
mod failure_log;
#[cfg(feature = "tokio")]
mod future;
mod handler;
mod inbox;
mod lane;
mod link;
mod prefetch;
mod room;
mod run;
mod saver;
mod spill;
mod starter;
mod suspect;
#[cfg(feature = "tokio")]
mod time_limit;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

pub use attempt::Attempt;
pub use builder::WorkerBuilder;
pub use closing::WorkerReport;
pub use spill::Spilled;

use self::closing::Deadlines;
use self::common::Common;

/// Claims jobs and runs them on a pool. Clones are the same worker.
///
/// Dropping the last clone, or shutting the pool down, closes it with no deadline and without
/// waiting. A normal exit closes it too: what has not started is stored, but running jobs get little
/// time. So call [`close`](Self::close) first.
///
/// A worker claims only as many jobs as its pool will soon start, so a stuck one leaves jobs to
/// others. Jobs that wait in the store count as the backlog of its pool, or of an async handler's
/// limiter. While the worker is behind, it counts them twice a second, or less often if counting
/// would take over 2% of the time.
///
/// The log has each kind's first ten retries and ten deaths in a minute, and then one line that
/// counts them all.
///
/// # Crashes
///
/// When a worker's leases end, another worker takes its jobs back, and logs the suspects and the
/// dead among them.
///
/// | The job | Becomes |
/// |---|---|
/// | Had not started | Waiting, with no attempt spent |
/// | Was on its last attempt | Dead, with the cause |
/// | Has been in a crash before, or has one attempt left | A suspect |
/// | Any other | Waiting, with the attempt spent |
///
/// A suspect backs off for 2 s, doubled with each crash. It then runs alone, once the running jobs
/// of that [`Jobs`](crate::Jobs) have ended. If those outlast a lease, the suspect goes back for
/// another worker, and this worker waits twice as long the next time. An ordinary failure or a
/// retry clears the suspicion.
///
/// A job waits for the store to record its start, which costs a commit. A quick job with attempts
/// to spare does not wait, so one crash may give it an attempt back.
///
/// # Outages
///
/// A worker that cannot reach its store backs off, and logs that once a minute. After a whole
/// lease, its running jobs are signalled. Once the store is back, the worker takes no jobs from
/// other workers for one lease, since they could not renew either.
///
/// On SQLite, workers stop claiming when free disk space falls to a quarter of what an enqueue
/// needs.
#[derive(Clone)]
#[must_use = "dropping a worker closes it"]
pub struct Worker(Arc<Owner>);

struct Owner(Arc<Common>);

impl Worker {
    /// Stops claiming, and hands back unstarted jobs with their attempts unspent. Running jobs have
    /// `grace` to finish, and are then signalled and have `force` more. One that gives up after the
    /// signal is handed back too, or is dead if it has only one attempt. The signal drops an async
    /// handler's future.
    ///
    /// It returns once the store has every outcome, or 5 s after the last if the store does not
    /// answer. The pool is left running, so close the worker first.
    pub fn close(&self, grace: Duration, force: Duration) -> WorkerReport {
        pollster::block_on(self.close_async(grace, force))
    }

    /// [`close`](Self::close) for async code. It starts at this call, and dropping the future does
    /// not stop it.
    pub fn close_async(
        &self,
        grace: Duration,
        force: Duration,
    ) -> impl Future<Output = WorkerReport> + Send + 'static + use<> {
        let inbox = &self.0.0.inbox;
        inbox.close(Deadlines::from_now(grace, force));
        inbox.report()
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.inbox.close(Deadlines::never());
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Common { pool, handlers, .. } = &*self.0.0;
        f.debug_struct("Worker").field("pool", &pool.name()).field("kinds", handlers).finish()
    }
}
