//! A worker's life: take a task, run it, sleep, leave. `parking.rs` has the wake protocol.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use super::execute::{self, Done};
use super::parking::{Parker, Sleeper};
use super::state::{Head, PoolGuard, Shared};
use super::threads::WorkerId;
use super::{deadlines, release, shed};
use crate::metrics::State;
use crate::queue::Place;
use crate::sync::dispose;
use crate::sync::spin::{self, Spinner};
use crate::sync::thread::JoinHandle;
use crate::sys;
use crate::task::{Runnable, RunnerId, Seq};
use crate::time::{self, NEVER, Nanos, timer};

/// How long a worker that is outrunning a stream of submissions lets the next batch gather.
const GATHER: Duration = Duration::from_micros(2);

/// How long a tenant's task may stay in the inbox while older tasks of its priority start.
const TENANT_LAG: Duration = Duration::from_micros(50);

/// How long a worker idles before it gives back a burst's memory. Bursts often come close together.
const TRIM_AFTER: Duration = Duration::from_millis(10);

pub(super) struct Worker<'a> {
    shared: &'a Shared,
    id: WorkerId,
    runner: RunnerId,
    /// The task that it has started and not yet run.
    task: Runnable,
    /// `None` if it has no thread of its own, and so returns where another would sleep.
    parker: Option<Arc<Parker>>,
    spinner: Spinner,
    /// Real time, set when a keep-alive first applies.
    idle_since: Option<Nanos>,
    /// Tasks run since it last slept.
    streak: usize,
    /// It has collected the inbox so recently that it would rather not again before this.
    gathers_until: Nanos,
}

enum Action {
    Run,
    Sleep(Sleep),
    /// It joins these threads, which left before it, on its way out.
    Leave(Vec<JoinHandle<()>>),
}

struct Sleep {
    /// Real time.
    until: Nanos,
    /// It is one of the `TimedSleepers`, and `until` is when a delay is due.
    is_for_timer: bool,
    /// The queue has memory to give back, if this sleep turns out to be a long one.
    should_trim: bool,
}

impl<'a> Worker<'a> {
    pub(super) fn new(shared: &'a Shared, id: WorkerId, runner: RunnerId) -> Self {
        let has_thread = !shared.config.backend.shares_threads();
        Self {
            shared,
            id,
            runner,
            task: Runnable::empty(),
            parker: has_thread.then(|| Arc::new(Parker::for_this_thread())),
            spinner: Spinner::NEW,
            idle_since: None,
            streak: 0,
            gathers_until: 0,
        }
    }

    /// The worker loop. `claim` is the task that the worker was started for.
    pub(super) fn serve(mut self, pool: PoolGuard<'a>, claim: Option<Seq>) {
        let (shared, frame) = (self.shared, execute::frame_of(&pool, self.runner));
        let mut action = self.next_action(pool, claim, shared.clock().stamp());
        frame.enter(|| {
            loop {
                action = match action {
                    Action::Run => self.run_tasks(),
                    Action::Sleep(sleep) => {
                        // A worker with no thread has left a job that starts it again.
                        let Some(parker) = self.parker.clone() else {
                            if sleep.should_trim {
                                trim(shared);
                            }
                            return;
                        };
                        let pool = self.sleep(&parker, sleep);
                        self.next_action(pool, None, shared.clock().stamp())
                    }
                    Action::Leave(earlier) => {
                        trim(shared);
                        return earlier.into_iter().for_each(|thread| dispose(thread.join()));
                    }
                };
            }
        });
    }

    /// Runs the task that has been started, and then as many as it can without both locks.
    #[inline(never)]
    fn run_tasks(&mut self) -> Action {
        let shared = self.shared;
        self.idle_since = None;
        let (pool, now) = loop {
            // Run the task with no lock held. This comes back with the workers' lock.
            let Done { mut head, mut now } = execute::run(shared, self.runner, &mut self.task);
            self.streak += 1;

            // Collecting a few tasks at a time would keep the submitter's cache lines moving between
            // the two cores, which slows both. So step aside, and let a batch gather.
            if now < self.gathers_until && next_without_collecting(shared, &head, now).is_none() {
                drop(head);
                spin::pause(GATHER);
                now = shared.clock().stamp();
                head = shared.lock_head();
            }

            // Anything unusual, such as a pause, a waiter or an alarm that is due, needs both locks.
            if self.parker.is_none() || !head.fast_starts.contains(&now) || head.is_gate_shut() {
                break (shared.lock_rest(head), now);
            }

            // Take the next task, from the inbox if need be.
            let place = match next_without_collecting(shared, &head, now) {
                Some(place) => place,
                None => {
                    let mut tail = shared.lock_tail();
                    if tail.inbox.len() == 0 && head.tasks.queue().ready() == 0 {
                        break (PoolGuard::new(shared, head, tail), now);
                    }
                    // Submitters can go on while this worker sorts what they have sent.
                    shared.collect(&mut head, &mut tail);
                    drop(tail);
                    self.gathers_until = time::after(now, GATHER);
                    if head.uses_tenants() && shared.clock().is_real() {
                        head.collect_from = time::after(now, TENANT_LAG);
                    }
                    head.tasks.admit_collected();
                    let Some((_, place)) = head.tasks.queue().next() else {
                        break (shared.lock_rest(head), now);
                    };
                    place
                }
            };

            // Whether to shed it depends on the whole queue. With no alarm, no task has a time limit.
            if head.fast_starts.end != NEVER && shed::is_candidate(&head, place, now) {
                break (shared.lock_rest(head), now);
            }

            // Start it, and tell submitters of the place that it leaves.
            head.tasks.start(place, self.runner, now, &mut self.task);
            shared.starts().count_one();
        };
        self.next_action(pool, None, now)
    }

    /// Decides what to do with the whole state in view, and releases the locks. A worker sleeps or
    /// leaves only if it has found nothing under both of them.
    #[inline(never)]
    fn next_action(
        &mut self,
        mut pool: PoolGuard<'a>,
        claim: Option<Seq>,
        mut now: Nanos,
    ) -> Action {
        loop {
            if deadlines::may_be_due(&pool.head, now) {
                pool = fire_deadlines(pool);
                now = self.shared.clock().stamp();
            }
            if claim.is_some() || self.shed_overdue(&mut pool, now) {
                break;
            }
            release::unlock(pool);
            pool = release::relock(self.shared);
            now = self.shared.clock().stamp();
        }
        let is_surplus = is_surplus(&pool.head);
        let claimed = claim.and_then(|seq| find_claimed(&mut pool, seq));
        let action = match claimed.or_else(|| self.find_next(&pool.head).filter(|_| !is_surplus)) {
            Some(place) => {
                pool.head.tasks.start(place, self.runner, now, &mut self.task);
                deadlines::cover_run(&mut pool, self.runner);
                Action::Run
            }
            None if is_surplus => self.leave(&mut pool),
            None => self.go_idle(&mut pool),
        };
        release::unlock_committed(pool);
        action
    }

    /// Sheds what is not worth starting, if this worker is about to start a task. False if there may
    /// be more to shed than one hold of the locks allows.
    fn shed_overdue(&self, pool: &mut PoolGuard<'_>, now: Nanos) -> bool {
        let head = &mut *pool.head;
        let next = self.find_next(head).filter(|_| !is_surplus(head));
        if head.alarms.due() == NEVER || !next.is_some_and(|it| shed::is_candidate(head, it, now)) {
            return true;
        }
        head.tasks.post_journal(self.runner, now);
        shed::shed_overdue(pool, now)
    }

    fn find_next(&self, head: &Head) -> Option<Place> {
        // A worker on a shared thread gives the thread back after each task.
        let may_start = head.may_start_tasks()
            && !head.is_gate_shut()
            && (self.parker.is_some() || self.streak == 0);
        head.tasks.queue().next().filter(|_| may_start).map(|(_, place)| place)
    }

    /// With nothing to run, the worker leaves if its time is up, and otherwise joins the sleepers.
    fn go_idle(&mut self, pool: &mut PoolGuard<'_>) -> Action {
        let mut until = self.leaves_at(&pool.head);
        if until != NEVER && until <= time::real_now() {
            if !must_stay(&mut pool.head) {
                return self.leave(pool);
            }
            until = NEVER;
        }
        let due = pool.head.tasks.delays().next_due();
        let is_for_timer =
            due < until && self.parker.is_some() && sleep_for_timer(pool, due, until == NEVER);
        pool.tail.sleepers.push(self.sleeper());
        Action::Sleep(Sleep {
            until: if is_for_timer { due } else { until },
            is_for_timer,
            should_trim: pool.head.tasks.queue().has_spare_memory(&pool.tail.inbox),
        })
    }

    /// When this worker should leave if it stays idle.
    fn leaves_at(&mut self, head: &Head) -> Nanos {
        // Behind a shut gate, the busy workers will finish the queue, and nobody would wake this one.
        let has_no_work =
            head.tasks.queue().ready() == 0 || head.is_gate_shut() || head.state == State::Stopping;
        if head.state != State::Running && has_no_work {
            0
        } else if head.settings.core_timeout || head.threads.workers() > head.settings.core_threads
        {
            let since = *self.idle_since.get_or_insert_with(time::real_now);
            time::after(since, head.settings.keep_alive)
        } else {
            NEVER
        }
    }

    fn sleeper(&self) -> Sleeper {
        if let Some(parker) = &self.parker {
            return Sleeper::Thread(Arc::clone(parker));
        }
        let (shared, id, runner) = (self.shared.arc(), self.id, self.runner);
        Sleeper::Job(Box::new(move || {
            let mut pool = shared.lock_all();
            pool.tail.sleepers.stop_searching();
            Worker::new(&shared, id, runner).serve(pool, None);
        }))
    }

    /// Waits until it is notified or its time is up, and takes the locks again.
    fn sleep(&mut self, parker: &Arc<Parker>, sleep: Sleep) -> PoolGuard<'a> {
        let shared = self.shared;
        let mut parked = false;
        let park = || {
            timer::stand_in();
            let park_until = |until: Nanos| parker.park(|| time::real_until(until));
            if sleep.should_trim && time::after(time::real_now(), TRIM_AFTER) < sleep.until {
                park_until(time::after(time::real_now(), TRIM_AFTER));
            }
            if sleep.should_trim && !parker.is_notified() {
                trim(shared);
            }
            if sleep.is_for_timer {
                sys::with_sharp_sleeps(|| park_until(sleep.until));
            } else {
                park_until(sleep.until);
            }
            parked = true;
        };
        self.spinner.wait(|| !parker.is_worth_spinning(), || parker.is_notified(), park);
        if mem::take(&mut self.streak) > 1 && !parked {
            spin::pause(GATHER);
        }

        let mut pool = shared.lock_all();
        if sleep.is_for_timer {
            pool.head.timed_sleepers.remove(sleep.until);
        }
        pool.tail.sleepers.woke(parker);
        pool
    }

    fn leave(&self, pool: &mut PoolGuard<'_>) -> Action {
        let earlier = pool.head.threads.take_ended();
        pool.head.threads.remove(self.id);
        pool.head.tasks.close_runner(self.runner, self.shared.clock().stamp());
        if self.parker.is_none() {
            // Such workers sleep after each task, so others may have since a shutdown woke them.
            pool.notify_all();
        }
        Action::Leave(earlier)
    }
}

/// The next task, unless the inbox may have a better one. Tasks in the inbox are younger, so they
/// matter only if they have a higher priority, or another tenant.
#[inline(always)]
fn next_without_collecting(shared: &Shared, head: &Head, now: Nanos) -> Option<Place> {
    let (priority, place) = head.tasks.queue().next()?;
    (now < head.collect_from && !shared.inbox_outranks(priority)).then_some(place)
}

fn is_surplus(head: &Head) -> bool {
    head.threads.workers() > head.settings.max_threads
}

/// The task that a worker was started for, if it is still queued and may start. If it may not start
/// yet, it is left to whichever worker is free when it may.
fn find_claimed(pool: &mut PoolGuard<'_>, seq: Seq) -> Option<Place> {
    if !pool.head.may_start_tasks() {
        pool.head.tasks.set_claimed(seq, false);
        return None;
    }
    pool.head.tasks.queue().find(seq)
}

/// Does the timer's work until none is left, for a thread that is about to start a task.
pub(super) fn fire_deadlines(mut pool: PoolGuard<'_>) -> PoolGuard<'_> {
    let shared = pool.shared;
    loop {
        let is_done = deadlines::fire(&mut pool);
        if is_done && pool.effects_so_far().is_none() {
            return pool;
        }
        // A test that moves a manual clock expects all of this to be over before the next task.
        pool.effects().use_helpers = shared.clock().is_real();
        release::unlock(pool);
        if is_done {
            return shared.lock_all();
        }
        pool = release::relock(shared);
    }
}

/// Whether an idle worker is needed although its time is up: by a slot, or as the last one of a
/// paused pool with tasks.
fn must_stay(head: &mut Head) -> bool {
    let idle = head.threads.workers() - head.tasks.runners().busy_workers();
    if head.reserved.slots() >= idle && head.state != State::Stopping {
        head.reserved.note_worker_stayed();
        return true;
    }
    head.paused && head.threads.workers() == 1 && head.tasks.queue().len() > 0
}

/// Joins the `TimedSleepers` for `due`, if they need one more. A worker that may time out is never
/// the second, since the two would share the tasks and keep each other alive.
fn sleep_for_timer(pool: &mut PoolGuard<'_>, due: Nanos, stays: bool) -> bool {
    let (covering, wanted) = (pool.head.timed_sleepers.covering(due), if stays { 2 } else { 1 });
    if covering >= wanted || !pool.shared.clock().is_real() {
        return false;
    }
    pool.head.timed_sleepers.add(due);
    // A busy worker looks at the timers after its task. If all are asleep, wake one to do it.
    if covering + 1 < wanted && pool.head.tasks.runners().busy_workers() == 0 {
        pool.notify_one(1);
    }
    true
}

/// Frees the memory that a burst left behind, unless another has begun.
fn trim(shared: &Shared) {
    shared.inspect(|head, tail| {
        if head.tasks.queue().len() == 0 {
            head.tasks.trim(&mut tail.inbox);
        }
    });
}
