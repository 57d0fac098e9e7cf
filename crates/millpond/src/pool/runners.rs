//! The places where a pool's tasks run, and the task that is in each.

use std::mem;
use std::panic::Location;
use std::sync::Arc;

use slab::Slab;

use crate::metrics::{FinishedRun, Kind};
use crate::queue::Cost;
use crate::sync::thread::{self, ThreadId};
use crate::task::{RunnerId, Signal, Tag, Task, TaskThread, Terms};
use crate::time::Nanos;

/// How many finished runs a runner notes before they go into the ledger.
pub(super) const JOURNAL_LEN: usize = 32;

/// A place for one task at a time. A worker has one for life. A task that runs in its caller, in
/// place or on a borrowed thread has one to itself.
///
/// It is aligned to a cache line so that two workers never write to the same one.
#[repr(align(64))]
pub(super) struct Runner {
    activity: Activity,
    is_worker: bool,
    /// The current run, or else the last one, which is kept so that the next is written in place.
    run: Run,
    signal: Arc<Signal>,
    /// The ledger's histograms are shared, so writing them for every task would keep their cache
    /// lines moving between cores. Each runner notes its runs here, and adds them in a batch.
    journal: Vec<FinishedRun>,
    thread: ThreadId,
    identity: TaskThread,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Activity {
    Idle,
    Running,
    /// The closure is still running, but its outcome has been decided and counted.
    Lingering,
    /// Between tasks, in an observer or a destructor, since this moment.
    Occupied(Nanos),
}

pub(super) struct Run {
    pub(super) tag: Tag,
    pub(super) started: Nanos,
    /// What its tenant was charged for it. It is 0 while the pool has no tenants.
    pub(super) charged: Cost,
    /// A caller was waiting for it when it started.
    pub(super) was_awaited: bool,
    /// The workers that were busy once it had started. It is 0 if it is not on a worker.
    pub(super) running: u32,
    pub(super) record: Option<Arc<dyn Task>>,
    /// `None` if they are plain.
    pub(super) terms: Option<Terms>,
}

impl Run {
    #[inline]
    pub(super) fn terms(&self) -> &Terms {
        Terms::or_plain(self.terms.as_ref())
    }
}

impl Runner {
    pub(super) fn thread(&self) -> ThreadId {
        self.thread
    }

    pub(super) fn identity(&self) -> &TaskThread {
        &self.identity
    }

    pub(super) fn signal(&self) -> &Arc<Signal> {
        &self.signal
    }

    pub(super) fn is_lingering(&self) -> bool {
        self.activity == Activity::Lingering
    }

    /// The run whose closure has not returned.
    pub(super) fn run(&self) -> Option<&Run> {
        Some(&self.run).filter(|_| matches!(self.activity, Activity::Running | Activity::Lingering))
    }

    fn busy_since(&self) -> Option<Nanos> {
        match self.activity {
            Activity::Occupied(since) => Some(since),
            _ => self.run().map(|run| run.started),
        }
    }
}

/// What [`Runners::finish`] found.
pub(super) struct Returned<'a> {
    pub(super) run: &'a mut Run,
    pub(super) journal: &'a mut Vec<FinishedRun>,
    pub(super) was_lingering: bool,
    pub(super) saw_signal: bool,
    pub(super) was_overloaded: bool,
}

#[derive(Default)]
#[repr(C)]
pub(super) struct Runners {
    active: usize,
    busy_workers: usize,
    /// The length of the workers' finished spells of work.
    busy_nanos: u128,
    runners: Slab<Runner>,
    /// The most that [`busy_nanos`](Self::busy_nanos) has said.
    busy_reported: u128,
}

impl Runners {
    /// Closures that have not returned, lingering ones included.
    #[inline]
    pub(super) fn active(&self) -> usize {
        self.active
    }

    #[inline]
    pub(super) fn busy_workers(&self) -> usize {
        self.busy_workers
    }

    pub(super) fn get(&self, id: RunnerId) -> &Runner {
        &self.runners[id]
    }

    /// The current run of a runner, or else its last.
    pub(super) fn latest_run(&self, id: RunnerId) -> &Run {
        &self.runners[id].run
    }

    /// Every run whose closure has not returned.
    pub(super) fn runs(&self) -> impl Iterator<Item = (RunnerId, &Runner, &Run)> {
        self.runners.iter().filter_map(|(id, runner)| Some((id, runner, runner.run()?)))
    }

    pub(super) fn worker_threads(&self) -> impl Iterator<Item = ThreadId> {
        self.workers().map(Runner::thread)
    }

    pub(super) fn busy_worker_threads(&self) -> impl Iterator<Item = ThreadId> {
        self.workers().filter(|worker| worker.activity != Activity::Idle).map(Runner::thread)
    }

    pub(super) fn is_idle_worker(&self, thread: ThreadId) -> bool {
        self.workers().any(|worker| worker.thread == thread && worker.activity == Activity::Idle)
    }

    fn workers(&self) -> impl Iterator<Item = &Runner> {
        self.runners.iter().map(|(_, runner)| runner).filter(|runner| runner.is_worker)
    }

    /// It never falls, although a run's end is stamped a moment before it is recorded.
    pub(super) fn busy_nanos(&mut self, now: Nanos) -> u128 {
        let spells = self.workers().filter_map(Runner::busy_since);
        let open: u128 = spells.map(|since| u128::from(now.saturating_sub(since))).sum();
        self.busy_reported = self.busy_reported.max(self.busy_nanos + open);
        self.busy_reported
    }

    /// Adds a runner for the calling thread.
    pub(super) fn open(&mut self, is_worker: bool) -> RunnerId {
        self.runners.insert(Runner {
            activity: Activity::Idle,
            is_worker,
            run: Run {
                tag: Tag::new(Kind::DEFAULT, Location::caller(), 0),
                started: 0,
                charged: 0,
                was_awaited: false,
                running: 0,
                record: None,
                terms: None,
            },
            signal: Arc::default(),
            journal: Vec::with_capacity(if is_worker { JOURNAL_LEN } else { 1 }),
            thread: thread::current().id(),
            identity: TaskThread::current(),
        })
    }

    /// Gives what is left in its journal.
    pub(super) fn close(&mut self, id: RunnerId) -> Vec<FinishedRun> {
        self.runners.remove(id).journal
    }

    /// Starts a run. `fill` fills in all but the time, and finds the record and the terms empty.
    #[inline(always)]
    pub(super) fn start(&mut self, id: RunnerId, now: Nanos, fill: impl FnOnce(&mut Run)) {
        let runner = &mut self.runners[id];
        debug_assert_eq!(runner.activity, Activity::Idle);
        if runner.run.terms.is_some() {
            runner.run.terms = None;
        }
        fill(&mut runner.run);
        runner.signal.set_kind(runner.run.tag.kind());
        runner.activity = Activity::Running;
        // `now` may have been read before the task was submitted.
        runner.run.started = now.max(runner.run.tag.since);
        self.active += 1;
        if runner.is_worker {
            self.busy_workers += 1;
            runner.run.running = self.busy_workers as u32;
        }
    }

    /// Marks a run whose outcome has been decided early. `None` if that has been done already.
    pub(super) fn linger(&mut self, id: RunnerId) -> Option<&Run> {
        let runner =
            self.runners.get_mut(id).filter(|runner| runner.activity == Activity::Running)?;
        runner.activity = Activity::Lingering;
        Some(&runner.run)
    }

    /// Notes that a closure has returned, and lowers its signal.
    #[inline(always)]
    pub(super) fn finish(&mut self, id: RunnerId, now: Nanos) -> Returned<'_> {
        let runner = &mut self.runners[id];
        let was_lingering =
            mem::replace(&mut runner.activity, Activity::Idle) == Activity::Lingering;
        let run = &mut runner.run;
        self.active -= 1;
        if runner.is_worker {
            self.busy_workers -= 1;
            self.busy_nanos += u128::from(now.saturating_sub(run.started));
        }
        Returned {
            run,
            journal: &mut runner.journal,
            was_lingering,
            saw_signal: runner.signal.lower(),
            was_overloaded: runner.signal.take_overload(),
        }
    }

    pub(super) fn journal(&mut self, id: RunnerId) -> &mut Vec<FinishedRun> {
        &mut self.runners[id].journal
    }

    pub(super) fn journals(&mut self) -> impl Iterator<Item = &mut Vec<FinishedRun>> {
        self.runners.iter_mut().map(|(_, runner)| &mut runner.journal)
    }

    /// Has a worker that is between tasks count as busy, or as idle again.
    pub(super) fn set_occupied(&mut self, id: RunnerId, occupied: bool, now: Nanos) {
        let runner = &mut self.runners[id];
        match runner.activity {
            Activity::Idle if occupied && runner.is_worker => {
                runner.activity = Activity::Occupied(now);
                self.busy_workers += 1;
            }
            Activity::Occupied(since) if !occupied => {
                runner.activity = Activity::Idle;
                self.busy_workers -= 1;
                self.busy_nanos += u128::from(now.saturating_sub(since));
            }
            _ => {}
        }
    }
}
