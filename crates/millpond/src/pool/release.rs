//! Releases a pool's locks, and then does what was put off.
//!
//! User code runs on the releasing thread, which asked for the change, with three exceptions: the
//! timer thread, a helper that has other handles to settle, and a thread that has said that it must
//! not be held up. Those leave it to the pool's helper threads.

use std::sync::Arc;
use std::task::Wake;
use std::time::Duration;

use super::effects::Effects;
use super::state::{PoolGuard, Shared};
use super::threads::WorkerId;
use super::{deadlines, launch, reconcile};
use crate::helpers::{self, Duty};
use crate::sync::contain;
use crate::task::{Ending, Settled, frame};

/// Makes a change under both locks, and releases them.
pub(super) fn update<R>(shared: &Shared, change: impl FnOnce(&mut PoolGuard<'_>) -> R) -> R {
    let mut pool = shared.lock_all();
    let result = change(&mut pool);
    unlock(pool);
    result
}

/// Restores the invariants, releases the locks, and carries out the effects.
pub(super) fn unlock(pool: PoolGuard<'_>) {
    unlock_for(pool, Releaser::Free);
}

/// As [`unlock`], for a worker that has started a task or joined the sleepers. The pool counts on it
/// to call that task or answer a notification at once, so it may not wait for other tasks' code.
pub(super) fn unlock_committed(pool: PoolGuard<'_>) {
    unlock_for(pool, Releaser::Committed);
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Releaser {
    Free,
    Committed,
}

fn unlock_for(mut pool: PoolGuard<'_>, releaser: Releaser) {
    let shared = pool.shared;
    loop {
        // The pool must not seem idle between counting these outcomes and delivering them.
        let delivers_later = pool
            .effects_so_far()
            .is_some_and(|effects| !effects.endings.is_empty() && needs_helpers(effects));
        pool.head.delivering += usize::from(delivers_later);

        let is_done = reconcile::restore(&mut pool);
        if let Some(mut effects) = pool.into_effects() {
            let may_take_long = effects.answers_slot || !effects.endings.is_empty();
            effects.use_helpers |= releaser == Releaser::Committed && may_take_long;
            carry_out(shared, *effects, delivers_later);
        }
        if is_done {
            return;
        }
        pool = relock(shared);
    }
}

/// Takes the locks for the next batch of a long job, after a pause. The locks are not fair, so
/// without the pause nobody else would get them in between.
pub(super) fn relock(shared: &Shared) -> PoolGuard<'_> {
    std::thread::sleep(Duration::from_micros(1));
    shared.lock_all()
}

fn needs_helpers(effects: &Effects) -> bool {
    effects.use_helpers || helpers::is_ringing_alarms() || helpers::is_settling()
}

fn carry_out(shared: &Shared, mut effects: Effects, delivers_later: bool) {
    for wakeup in effects.wakeups.drain(..) {
        shared.wake(wakeup);
    }
    for clock in
        effects.clocks_to_arm.iter().filter(|clock| clock.is_real() || !effects.is_rung_by_hand)
    {
        clock.arm();
    }
    if !effects.has_user_code() {
        return;
    }
    if needs_helpers(&effects) {
        hand_to_helpers(shared, effects, delivers_later);
    } else if effects.endings.is_empty() && effects.hooks.is_empty() {
        run_here(shared, effects);
    } else {
        // These belong to other tasks than the one that this thread may be running.
        frame::occupied(|| frame::detached(|| run_here(shared, effects)));
    }
}

fn run_here(shared: &Shared, effects: Effects) {
    for hook in effects.hooks {
        hook();
    }
    for id in effects.launches {
        start_thread(shared, id);
    }
    announce(shared, &effects.endings);
    for call in effects.calls {
        contain(call);
    }
    for entry in effects.endings.into_iter().filter_map(Ending::into_unrun) {
        entry.discard();
    }
}

fn hand_to_helpers(shared: &Shared, effects: Effects, delivers_later: bool) {
    let Effects { hooks, launches, endings, calls, .. } = effects;
    let (reporter, helpers) = (&shared.reporter, &shared.reporter.time.helpers);

    // A handle that no observer has to hear of first is settled here and now.
    let (observed, unobserved): (Vec<Ending>, Vec<Ending>) =
        endings.into_iter().partition(|ending| ending.announcing_runs_user_code(reporter));
    let settled: Vec<Settled> =
        unobserved.iter().filter_map(|ending| ending.announce(reporter)).collect();

    for hook in hooks {
        helpers.run(Duty::Hooks, hook);
    }
    for id in launches {
        let shared = shared.arc();
        helpers.run(Duty::Threads, move || start_thread(&shared, id));
    }

    let closures = observed.len() + unobserved.len();
    if closures + calls.len() == 0 {
        return;
    }
    let (shared, mut undropped) = (shared.arc(), helpers.count_undropped(closures));
    let settle = move || {
        settled.into_iter().for_each(Settled::wake);
        announce(&shared, &observed);
        for call in calls {
            contain(call);
        }
        for entry in observed.into_iter().chain(unobserved).filter_map(Ending::into_unrun) {
            undropped.drop_later(move || entry.discard());
        }
        drop(undropped);
        if delivers_later {
            update(&shared, |pool| pool.head.delivering -= 1);
        }
    };
    if helpers::is_settling() { settle() } else { helpers.run(Duty::Settle, settle) }
}

fn announce(shared: &Shared, endings: &[Ending]) {
    for settled in endings.iter().filter_map(|ending| ending.announce(&shared.reporter)) {
        settled.wake();
    }
}

fn start_thread(shared: &Shared, id: WorkerId) {
    let (pool, error) = launch::start(shared, id);
    unlock(pool);
    drop(error);
}

/// Either of the pool's alarms has rung.
impl Wake for Shared {
    fn wake(self: Arc<Self>) {
        // The timer thread turns to other pools after one batch. `ManualClock::advance` promises
        // that everything has been done when it returns.
        let is_rung_by_hand = !helpers::is_ringing_alarms();
        let fire = |pool: &mut PoolGuard<'_>| {
            pool.effects().is_rung_by_hand = is_rung_by_hand;
            deadlines::fire(pool)
        };
        while !update(&self, fire) && is_rung_by_hand {}
        // The last reference owns the observers, whose destructors are user code.
        if let Some(last) = Arc::into_inner(self) {
            Arc::clone(&last.reporter.time.helpers).run_off_timer(move || drop(last));
        }
    }
}
