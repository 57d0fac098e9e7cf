//! A worker's life: take a task, run it, sleep, leave. `docs/architecture.md` has the wake protocol.

pub(super) mod parker;

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use crate::Error;
use crate::metrics::State;
use crate::pool::reconcile::PoolGuard;
use crate::pool::runs::{Delivery, Run, StationId};
use crate::pool::state::{Head, Shared};
use crate::pool::threads::{Sleeper, WorkerId};
use crate::pool::worker::parker::Parker;
use crate::queue::Terms;
use crate::sync::spin::{self, Spinner};
use crate::sync::thread::JoinHandle;
use crate::sync::{Guard, dispose};
use crate::task::frame::Frame;
use crate::task::{Entry, Signal, perform, perform_bare};
use crate::time::{self, Clock, NEVER, Nanos, os};

/// How long a worker that is outrunning a stream of submissions lets the next batch gather.
const GATHER: Duration = Duration::from_micros(2);

/// A worker's place in its pool.
#[derive(Clone)]
pub(in crate::pool) struct Post {
    seat: WorkerId,
    station: StationId,
    signal: Arc<Signal>,
}

struct Worker<'a> {
    shared: &'a Shared,
    post: Post,
    /// `None` for a job of a work-stealing pool, which returns where a thread would sleep.
    bell: Option<Arc<Parker>>,
    spinner: Spinner,
    /// Real time, set when a keep-alive first applies.
    idle_since: Option<Nanos>,
    /// Tasks run since it last slept.
    streak: usize,
    /// It is one of the pool's `TimedSleepers`.
    minds_timer: bool,
}

enum Next {
    Run(Entry, Nanos),
    Sleep { until: Nanos, trim: bool },
    Leave(Vec<JoinHandle<()>>),
}

/// The body of a new worker.
pub(in crate::pool) fn begin(shared: &Shared, id: WorkerId) {
    let mut pool = shared.lock_all();
    // The seat is gone if the spawner reported a failure and ran the body all the same.
    let Some(seat) = pool.head.crew.seat(id) else { return };
    seat.taken = true;
    let claim = seat.claim.take();
    pool.head.crew.confirm(id);
    pool.head.crew.note_success();
    let (station, signal) = pool.head.runs.open_for_worker();
    let mut worker = Worker::new(shared, Post { seat: id, station, signal });

    if pool.fire_if_due(shared.stamp()) {
        drop(pool);
        pool = shared.lock_all();
    }
    let first = match claim {
        Some(seq) if pool.head.paused => {
            pool.head.queue.make_ready(seq);
            None
        }
        claim => claim.and_then(|seq| pool.head.queue.take(seq)),
    };
    let next = match first {
        Some((entry, terms)) => worker.start(pool, entry, terms, shared.stamp()),
        None => worker.look(pool, shared.stamp()),
    };
    worker.serve(next);
}

/// The job that a work-stealing pool spawns where another would unpark a thread.
#[cfg(feature = "rayon")]
pub(in crate::pool) fn resume(shared: &Shared, post: Post) {
    let mut worker = Worker::new(shared, post);
    let mut pool = shared.lock_all();
    pool.tail.sleepers.searcher_arrived();
    let next = worker.look(pool, shared.stamp());
    worker.serve(next);
}

impl<'a> Worker<'a> {
    fn new(shared: &'a Shared, post: Post) -> Self {
        let bell = shared.config.shape.stealing.is_none().then(|| Arc::new(Parker::new()));
        Self {
            shared,
            post,
            bell,
            spinner: Spinner::NEW,
            idle_since: None,
            streak: 0,
            minds_timer: false,
        }
    }

    fn serve(mut self, mut next: Next) {
        let frame = Frame { owner: self.shared.arc(), signal: Arc::clone(&self.post.signal) };
        // Rayon may have nested this job in another task.
        frame.enter(|| {
            crate::context::suspended(|| {
                loop {
                    next = match (next, self.bell.clone()) {
                        (Next::Run(entry, started), _) => self.run(entry, started),
                        (Next::Sleep { until, trim }, Some(bell)) => self.sleep(&bell, until, trim),
                        (Next::Sleep { .. }, None) => return self.shared.trim(),
                        (Next::Leave(earlier), _) => {
                            self.shared.trim();
                            return earlier.into_iter().for_each(|thread| dispose(thread.join()));
                        }
                    };
                }
            });
        });
    }

    /// Runs this task, and then as many plain ones as can be had under the head lock alone.
    #[inline(never)]
    fn run(&mut self, mut entry: Entry, mut started: Nanos) -> Next {
        let (shared, station) = (self.shared, self.post.station);
        let (observed, is_thread) = (shared.reporter.is_observed(), self.bell.is_some());
        self.idle_since = None;
        loop {
            let mut outcome = perform(entry, started, &shared.reporter);
            let (mut head, mut now) = loop {
                // One task's end is the next one's start.
                let now = shared.stamp();
                self.streak += 1;
                let mut head = shared.head.lock();
                let may_turn_over = outcome.is_ok() && is_thread && !observed;
                let Some(next) = may_turn_over.then(|| head.turn_over(station, now)).flatten()
                else {
                    break (head, now);
                };
                drop(head);
                outcome =
                    perform_bare(next, || shared.head.lock().runs.at(station), &shared.reporter);
            };
            let run = head.finish(station, outcome.as_ref().err().map(Error::kind), now);
            let delivery = if outcome.is_err() || run.lingering || observed {
                Some(Delivery::Outcome(outcome))
            } else {
                run.task.as_ref().and_then(|task| task.latch().settle()).map(Delivery::Notice)
            };
            // It may be the last reference to the record, so it is kept until the lock is released.
            let spent = match delivery {
                None => Some(run),
                Some(delivery) => {
                    head = self.deliver(head, run, delivery, now);
                    now = shared.stamp();
                    None
                }
            };

            if now < head.fast_until
                && is_thread
                && let Some(next) = head.queue.pop_plain()
            {
                started = head.start(station, &next, Terms::PLAIN, now);
                entry = next;
                drop(head);
                drop(spent);
            } else {
                return self.look(shared.lock_tail(head), now);
            }
        }
    }

    /// Delivery runs user code, so the worker holds no lock and no next task during it.
    #[inline(never)]
    fn deliver(
        &self,
        mut head: Guard<'a, Head>,
        run: Run,
        delivery: Delivery,
        ended: Nanos,
    ) -> Guard<'a, Head> {
        head.delivering += 1;
        if head.waiters.is_empty() && run.key.is_none() {
            drop(head);
        } else {
            // Others may use the room and the key while this takes its time.
            drop(self.shared.lock_tail(head));
        }
        run.deliver(delivery, ended, self.shared);
        let mut head = self.shared.head.lock();
        head.delivering -= 1;
        head
    }

    /// Decides what to do next. A worker sleeps only if it found nothing under both locks.
    fn look(&mut self, mut pool: PoolGuard<'a>, mut now: Nanos) -> Next {
        if pool.fire_if_due(now) && pool.effects.has_user_code() {
            // What has expired is disposed of before a task depends on this thread.
            drop(pool);
            (pool, now) = (self.shared.lock_all(), self.shared.stamp());
        }
        if pool.head.crew.len() > pool.head.settings.max_threads {
            return self.leave(pool);
        }
        let may_take = !pool.head.paused && (self.bell.is_some() || self.streak == 0);
        if may_take && let Some((entry, terms)) = pool.head.queue.pop() {
            return self.start(pool, entry, terms, now);
        }
        let mut until = self.leaves_at(&pool.head);
        if until != NEVER && until <= time::real_now() {
            if !must_stay(&mut pool.head) {
                return self.leave(pool);
            }
            until = NEVER;
        }
        let due = pool.head.timetable.delays.next();
        if due < until && self.mind(&mut pool, due, until == NEVER) {
            (self.minds_timer, until) = (true, due);
        }
        pool.tail.sleepers.push(self.sleeper());
        Next::Sleep { until, trim: pool.head.queue.lane.is_bloated(&pool.tail.inbox) }
    }

    /// Joins the minders of `due` if they need one more. A worker that may time out is never the
    /// second, since the two would share the tasks and keep each other alive.
    fn mind(&self, pool: &mut PoolGuard<'_>, due: Nanos, stays: bool) -> bool {
        let (covering, wanted) = (pool.head.minders.covering(due), if stays { 2 } else { 1 });
        if covering >= wanted
            || self.bell.is_none()
            || !matches!(self.shared.reporter.clock, Clock::Real)
        {
            return false;
        }
        pool.head.minders.add(due);
        // A busy worker comes by of itself; a sleeping one has to be asked.
        if covering + 1 < wanted
            && pool.head.runs.busy_workers() == 0
            && let Some(wakeup) = pool.tail.sleepers.ensure_searcher()
        {
            pool.effects.wake(wakeup);
        }
        true
    }

    fn start(&self, mut pool: PoolGuard<'_>, entry: Entry, terms: Terms, now: Nanos) -> Next {
        let started = pool.start(self.post.station, &entry, terms, now);
        Next::Run(entry, started)
    }

    fn sleeper(&self) -> Sleeper {
        match &self.bell {
            Some(bell) => {
                bell.listen();
                Sleeper::Thread(Arc::clone(bell))
            }
            #[cfg(feature = "rayon")]
            None => Sleeper::Job(self.post.clone()),
            #[cfg(not(feature = "rayon"))]
            None => unreachable!("only a work-stealing pool has workers without a thread"),
        }
    }

    /// When this worker should leave if it stays idle.
    fn leaves_at(&mut self, head: &Head) -> Nanos {
        if head.state != State::Running && head.queue.ready() == 0 {
            0
        } else if head.settings.core_timeout || head.crew.len() > head.settings.core_threads {
            let since = *self.idle_since.get_or_insert_with(time::real_now);
            time::after(since, head.settings.keep_alive)
        } else {
            NEVER
        }
    }

    fn sleep(&mut self, bell: &Arc<Parker>, until: Nanos, trim: bool) -> Next {
        let (shared, streaming) = (self.shared, mem::take(&mut self.streak) > 1);
        let (minds_timer, mut parked) = (mem::take(&mut self.minds_timer), false);
        self.spinner.wait(
            || !bell.is_listening(),
            || bell.is_rung(),
            || {
                if trim {
                    shared.trim();
                }
                time::revive_timer();
                let park = || bell.park(|| time::real_until(until));
                if minds_timer {
                    os::with_sharp_sleeps(park)
                } else {
                    park()
                }
                parked = true;
            },
        );
        if streaming && !parked {
            spin::pause(GATHER);
        }
        let mut pool = shared.lock_all();
        if minds_timer {
            pool.head.minders.remove(until);
        }
        if bell.is_rung() {
            pool.tail.sleepers.searcher_arrived();
        } else {
            pool.tail.sleepers.remove(bell);
        }
        self.look(pool, shared.stamp())
    }

    fn leave(&self, mut pool: PoolGuard<'_>) -> Next {
        let earlier = pool.head.crew.take_ended();
        pool.head.crew.remove(self.post.seat);
        pool.head.runs.close(self.post.station);
        if self.bell.is_none() {
            // A job rests after each task, so others may have done so since the shutdown roused them.
            pool.notify_all();
        }
        Next::Leave(earlier)
    }
}

/// Whether an idle worker is needed although its time is up: by a slot, or as the last one of a
/// paused pool with tasks.
fn must_stay(head: &mut Head) -> bool {
    let idle = head.crew.len() - head.runs.busy_workers();
    if head.reserved >= idle && head.state != State::Stopping {
        head.crew.held_for = head.crew.held_for.max(head.reserved);
        return true;
    }
    head.paused && head.crew.len() == 1 && head.queue.len() > 0
}

impl Shared {
    /// Frees the memory that a burst left behind, unless another has begun.
    fn trim(&self) {
        self.inspect(|head, tail| {
            if head.queue.len() == 0 {
                head.queue.lane.trim(&mut tail.inbox);
            }
        });
    }
}
