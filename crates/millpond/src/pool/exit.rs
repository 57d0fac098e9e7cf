//! Gives accepted tasks time to finish when the process exits normally, and reports what is lost.
//!
//! Returning from `main` ends every other thread. Dropping a pool must not block, so this is the
//! last moment at which its queue can be saved.

use std::sync::{Arc, Mutex, Once, PoisonError, Weak};
use std::time::Duration;

use super::state::{Head, Shared};
use crate::metrics::State;
use crate::sync::{PerProcess, contain};
use crate::task::frame;
use crate::time::{self, Nanos};
use crate::{log, sys};

pub(super) const DEFAULT_GRACE: Duration = Duration::from_secs(10);

/// A pool that was never shut down may have tasks that are meant to run for ever, so it gets only
/// this long. It is for a task that has handed over its result and has yet to return.
const MOMENT: Duration = Duration::from_millis(50);

/// The exiting thread's thread-locals may be gone, and parking needs them, so it polls.
const POLL: Duration = Duration::from_millis(1);

/// The child of a `fork` has none of its parent's threads, so it must not wait for their pools.
static POOLS: PerProcess<Mutex<Vec<Weak<Shared>>>> = PerProcess::new();
static HANDLER: Once = Once::new();

pub(super) fn register(shared: &Arc<Shared>) {
    HANDLER.call_once(|| sys::at_exit(on_exit));
    let mut pools = POOLS.get().lock().unwrap_or_else(PoisonError::into_inner);
    if pools.len() == pools.capacity() {
        pools.retain(|pool| pool.strong_count() > 0);
        // Leaving as much space as is in use keeps the cost of these sweeps constant for each pool.
        let live = pools.len();
        pools.shrink_to(2 * live);
        pools.reserve(live);
    }
    pools.push(Arc::downgrade(shared));
}

extern "C" fn on_exit() {
    contain(|| {
        let registered = POOLS.get().lock().unwrap_or_else(PoisonError::into_inner);
        let pools: Vec<Arc<Shared>> = registered.iter().filter_map(Weak::upgrade).collect();
        drop(registered);

        // A step can pass from one pool to another between the looks at them, so two quiet rounds
        // in a row are needed.
        let exit_began = time::real_now();
        let is_quiet = || !pools.iter().any(|pool| is_worth_waiting_for(pool, exit_began));
        while !(is_quiet() && is_quiet()) {
            std::thread::sleep(POLL);
        }
        pools.iter().for_each(|pool| report(pool));
    });
}

/// A pool gets no grace if it has had its time in `close`, or if its own task is the one that exits.
fn is_worth_waiting_for(pool: &Shared, exit_began: Nanos) -> bool {
    let is_shut_down = pool.lock_head().state != State::Running;
    let grace =
        if is_shut_down { pool.config.exit_grace } else { pool.config.exit_grace.min(MOMENT) };
    let grace_ends = time::after(exit_began, grace);
    if time::real_now() >= grace_ends || frame::is_inside(pool.id()) {
        return false;
    }
    pool.inspect(|head, _| {
        let timer_is_near = pool.clock().is_real() && head.tasks.delays().next_due() < grace_ends;
        let has_tasks = head.tasks.queue().len() + running(head) + head.delivering > 0;
        (has_tasks || timer_is_near) && !head.watchers.has_reported()
    })
}

/// Those whose outcome is undecided. Nobody wants a lingering task any more.
fn running(head: &Head) -> usize {
    head.tasks.runners().runs().filter(|(_, runner, _)| !runner.is_lingering()).count()
}

/// It goes to standard error, because a subscriber may need thread-locals, or a thread to flush it.
fn report(pool: &Shared) {
    let (left, was_reported, was_shut_down) = pool.inspect(|head, _| {
        let delays = head.tasks.delays();
        let queued = head.tasks.queue().len() + head.waiters.len();
        let left = [running(head), queued, delays.len() - delays.repeats()];
        (left, head.watchers.has_reported(), head.state != State::Running)
    });
    if left == [0; 3] || was_reported {
        return;
    }
    let [running, queued, scheduled] = left;
    let advice =
        if was_shut_down { "" } else { "; close or drop the pool first, so that they can finish" };
    log::to_stderr(&format!(
        "the process is exiting, and pool {:?} loses its tasks: {running} running, {queued} queued \
         and {scheduled} scheduled{advice}",
        pool.name()
    ));
}
