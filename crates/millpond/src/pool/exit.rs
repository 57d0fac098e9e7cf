//! Gives accepted tasks time to finish when the process exits normally, and reports what is lost.
//!
//! Returning from `main` ends every other thread. Dropping a pool must not block, so this is the
//! last moment at which its queue can be saved.

use std::mem;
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

/// The child of a `fork` has none of its parent's threads, so it must not wait for their work.
static POOLS: PerProcess<Mutex<Vec<Weak<Shared>>>> = PerProcess::new();
static OTHER_WORK: PerProcess<Mutex<Vec<Weak<dyn ExitWork>>>> = PerProcess::new();
static HANDLER: Once = Once::new();

/// Accepted work that is in no pool, such as durable jobs on their way to their store.
///
/// The methods run on the exiting thread, so they may use no thread-local.
pub trait ExitWork: Send + Sync {
    /// Says that the process is exiting. It must not block.
    fn begin_exit(&self) {}

    /// Whether the exit should go on waiting, `waited` after it began. It must not block, and must
    /// not be true for ever.
    fn is_worth_waiting_for(&self, _waited: Duration) -> bool {
        false
    }

    /// Says that the exit waits for nothing more. It may block for a few seconds.
    fn finish_exit(&self) {}
}

/// Has a normal exit wait for `work`, for as long as that lives.
pub fn wait_at_exit(work: Weak<dyn ExitWork>) {
    add(OTHER_WORK.get(), work);
}

pub(super) fn register(shared: &Arc<Shared>) {
    add(POOLS.get(), Arc::downgrade(shared));
}

fn add<T: ?Sized>(list: &Mutex<Vec<Weak<T>>>, item: Weak<T>) {
    HANDLER.call_once(|| sys::at_exit(on_exit));
    let mut items = list.lock().unwrap_or_else(PoisonError::into_inner);
    if items.len() == items.capacity() {
        items.retain(|item| item.strong_count() > 0);
        // Leaving as much space as is in use keeps the cost of these sweeps constant for each item.
        let live = items.len();
        items.shrink_to(2 * live);
        items.reserve(live);
    }
    items.push(item);
}

fn living<T: ?Sized>(list: &Mutex<Vec<Weak<T>>>) -> Vec<Arc<T>> {
    list.lock().unwrap_or_else(PoisonError::into_inner).iter().filter_map(Weak::upgrade).collect()
}

extern "C" fn on_exit() {
    contain(|| {
        let pools: Vec<Arc<Shared>> = living(POOLS.get());
        let other_work: Vec<Arc<dyn ExitWork>> = living(OTHER_WORK.get());
        let exit_began = time::real_now();
        for work in &other_work {
            work.begin_exit();
        }

        // A step can pass from one pool to another between the looks at them, so two quiet rounds
        // in a row are needed.
        let is_quiet = || {
            let waited = time::between(exit_began, time::real_now());
            !pools.iter().any(|pool| is_worth_waiting_for(pool, exit_began))
                && !other_work.iter().any(|work| work.is_worth_waiting_for(waited))
        };
        while !(is_quiet() && is_quiet()) {
            std::thread::sleep(POLL);
        }
        for work in &other_work {
            work.finish_exit();
        }
        pools.iter().for_each(|pool| report(pool));
        // These may be the last references, and destructors may need thread-locals.
        mem::forget(other_work);
    });
}

/// How long an exit on this thread waits for work on `pool`. There is no grace if the pool's own
/// task is the one that exits.
pub(super) fn grace(pool: &Shared, is_closing: bool) -> Duration {
    match (frame::is_inside(pool.id()), is_closing) {
        (true, _) => Duration::ZERO,
        (false, true) => pool.config.exit_grace,
        (false, false) => pool.config.exit_grace.min(MOMENT),
    }
}

/// A pool gets no grace if it has had its time in `close`.
fn is_worth_waiting_for(pool: &Shared, exit_began: Nanos) -> bool {
    let is_shut_down = pool.lock_head().state != State::Running;
    let grace_ends = time::after(exit_began, grace(pool, is_shut_down));
    if time::real_now() >= grace_ends {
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
