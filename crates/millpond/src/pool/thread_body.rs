//! What a new thread does: become a worker, or run the one task that it was borrowed for.

use std::sync::Arc;

use super::backend::{self, Body};
use super::state::{PoolGuard, Shared};
use super::threads::{Assignment, Loan, WorkerId};
use super::worker::{self, Worker};
use super::{deadlines, execute, launch, release};
use crate::sync::dispose;
use crate::task::{Seq, frame};

/// The body of the thread `id`. If it is dropped unrun, the pool counts a failed start.
pub(super) fn new(shared: Arc<Shared>, id: WorkerId) -> Body {
    let mut pending = PendingThread { shared, id: Some(id) };
    Box::new(move || pending.begin())
}

struct PendingThread {
    shared: Arc<Shared>,
    /// `None` once the thread has begun.
    id: Option<WorkerId>,
}

impl PendingThread {
    fn begin(&mut self) {
        let Some(id) = self.id.take() else { return };
        let mut pool = self.shared.lock_all();
        match pool.head.threads.begin(id) {
            Some(Assignment { claim: Some(seq), loan: Some(loan) }) => {
                run_borrowed(pool, id, seq, loan)
            }
            Some(Assignment { claim, .. }) => {
                let runner = pool.head.tasks.open_runner(true);
                Worker::new(&self.shared, id, runner).serve(pool, claim);
            }
            // The spawner reported a failure, and ran the body all the same.
            None => release::unlock(pool),
        }
    }
}

impl Drop for PendingThread {
    fn drop(&mut self) {
        let Some(id) = self.id else { return };
        release::update(&self.shared, |pool| {
            if pool.head.threads.body_dropped(id) {
                launch::give_up(pool, id, &backend::body_dropped());
            }
        });
    }
}

fn run_borrowed(mut pool: PoolGuard<'_>, id: WorkerId, seq: Seq, loan: Loan) {
    let shared = pool.shared;
    if deadlines::may_be_due(&pool.head, shared.clock().stamp()) {
        pool = worker::fire_deadlines(pool);
    }
    frame::inherit_depth(loan.depth);
    if pool.head.may_start_tasks() {
        execute::run_queued_here(pool, seq);
    } else {
        pool.head.tasks.set_claimed(seq, false);
        release::unlock(pool);
    }

    let earlier = release::update(shared, |pool| {
        let earlier = pool.head.threads.take_ended();
        pool.head.threads.remove(id);
        earlier
    });
    for thread in earlier {
        dispose(thread.join());
    }
}
