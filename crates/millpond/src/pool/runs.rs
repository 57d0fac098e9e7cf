//! The tasks that are on a thread now.

use std::sync::Arc;

use slab::Slab;

use super::reconcile::PoolGuard;
use super::state::{Head, Shared};
use crate::queue::Terms;
use crate::sync::thread::{self, ThreadId};
use crate::task::frame::Frame;
use crate::task::{
    Ending, Entry, Inline, Job, Key, Notice, Seq, Signal, Tag, Task, conclude, perform,
};
use crate::time::Nanos;
use crate::{Error, ErrorKind, context};

pub(super) type StationId = usize;

/// Where one task at a time runs. A worker has one for life. A task that runs in its caller or in
/// place has one of its own.
pub(super) struct Station {
    pub(super) thread: ThreadId,
    pub(super) is_worker: bool,
    pub(super) signal: Arc<Signal>,
    pub(super) run: Option<Run>,
}

pub(super) struct Run {
    pub(super) tag: Tag,
    pub(super) started: Nanos,
    pub(super) task: Option<Arc<dyn Task>>,
    pub(super) key: Option<Key>,
    pub(super) deadline: Nanos,
    /// Its outcome was decided and counted before its closure returned.
    pub(super) lingering: bool,
}

#[derive(Default)]
pub(super) struct Runs {
    stations: Slab<Station>,
    active: usize,
    busy_workers: usize,
    /// The length of the workers' finished runs.
    busy_nanos: u128,
    /// The most that [`busy_nanos`](Self::busy_nanos) has said.
    busy_reported: u128,
}

impl Runs {
    /// Runs of any sort, lingering ones included.
    pub(super) fn active(&self) -> usize {
        self.active
    }

    pub(super) fn busy_workers(&self) -> usize {
        self.busy_workers
    }

    /// It never falls, although a run's end is stamped a moment before it is recorded.
    pub(super) fn busy_nanos(&mut self, now: Nanos) -> u128 {
        let workers = self.iter().filter(|(_, station, _)| station.is_worker);
        let open: u128 = workers.map(|(.., run)| u128::from(now.saturating_sub(run.started))).sum();
        self.busy_reported = self.busy_reported.max(self.busy_nanos + open);
        self.busy_reported
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (StationId, &Station, &Run)> {
        self.stations.iter().filter_map(|(id, station)| Some((id, station, station.run.as_ref()?)))
    }

    /// What a station is running, and since when.
    pub(super) fn at(&self, station: StationId) -> (Tag, Nanos) {
        let run = self.stations[station].run.as_ref().expect("its own thread is in the run");
        (run.tag, run.started)
    }

    pub(super) fn station_of(&self, seq: Seq) -> Option<StationId> {
        self.iter().find(|(.., run)| run.tag.seq() == seq).map(|(station, ..)| station)
    }

    pub(super) fn worker_threads(&self) -> impl Iterator<Item = ThreadId> {
        self.stations.iter().filter(|(_, station)| station.is_worker).map(|(_, s)| s.thread)
    }

    pub(super) fn open_for_worker(&mut self) -> (StationId, Arc<Signal>) {
        self.open(true)
    }

    fn open(&mut self, is_worker: bool) -> (StationId, Arc<Signal>) {
        let (thread, signal) = (thread::current().id(), Arc::<Signal>::default());
        let station = Station { thread, is_worker, signal: Arc::clone(&signal), run: None };
        (self.stations.insert(station), signal)
    }

    pub(super) fn close(&mut self, station: StationId) {
        self.stations.remove(station);
    }
}

impl Head {
    /// Records the start of a task that has left the queue, and gives the moment of it.
    #[inline(always)]
    pub(super) fn start(
        &mut self,
        at: StationId,
        entry: &Entry,
        terms: Terms,
        now: Nanos,
    ) -> Nanos {
        let started = self.ledger.note_start(entry.tag.kind(), entry.tag.since, now);
        let (task, key, deadline) = (entry.job.task().cloned(), terms.key, terms.deadline);
        let station = &mut self.runs.stations[at];
        assert!(station.run.is_none(), "a station has one run at a time");
        station.run = Some(Run { tag: entry.tag, started, task, key, deadline, lingering: false });
        self.runs.active += 1;
        self.runs.busy_workers += usize::from(station.is_worker);
        started
    }

    /// The hottest path: a bare closure has succeeded, and the next task is one too. This is
    /// `finish` and `start` in one, with the run updated where it lies. `None` changes nothing.
    #[inline(always)]
    pub(super) fn turn_over(&mut self, at: StationId, now: Nanos) -> Option<Inline> {
        let run = self.runs.stations[at].run.as_mut()?;
        let next = self.queue.peek_plain()?;
        if now >= self.fast_until || run.lingering || run.task.is_some() || !next.job.is_bare() {
            return None;
        }
        let length = now.saturating_sub(run.started);
        self.runs.busy_nanos += u128::from(length);
        let stats = self.ledger.of(run.tag.kind());
        stats.run_time.record_nanos(length);
        stats.succeeded += 1;
        let started = self.ledger.note_start(next.tag.kind(), next.tag.since, now);
        (run.tag, run.started) = (next.tag, started);
        match self.queue.lane.pop()?.job {
            Job::Inline(closure) => Some(closure),
            Job::Record(_) => unreachable!("it was bare a moment ago, under the same lock"),
        }
    }

    /// Records that a closure returned. From here on its thread is room and its key is free.
    #[inline(always)]
    pub(super) fn finish(&mut self, at: StationId, failure: Option<ErrorKind>, now: Nanos) -> Run {
        let station = &mut self.runs.stations[at];
        let run = station.run.take().expect("only a station's own thread ends its run");
        let length = now.saturating_sub(run.started);
        self.runs.active -= 1;
        if station.is_worker {
            self.runs.busy_workers -= 1;
            self.runs.busy_nanos += u128::from(length);
        }
        let stats = self.ledger.of(run.tag.kind());
        stats.run_time.record_nanos(length);
        if run.lingering {
            station.signal.lower();
        } else {
            stats.count(failure);
        }
        self.timetable.clear_deadline(run.deadline, run.tag.seq());
        if let Some(key) = run.key {
            self.queue.release(key);
        }
        run
    }
}

/// What a thread has to do, with no lock held, after a closure has returned.
pub(super) enum Delivery {
    /// The outcome is published, and somebody needs to hear of it.
    Notice(Notice),
    Outcome(Result<(), Error>),
}

impl Run {
    pub(super) fn deliver(self, delivery: Delivery, ended: Nanos, shared: &Shared) {
        let (task, reporter) = (self.task.as_ref(), &shared.reporter);
        match delivery {
            Delivery::Notice(notice) => task.into_iter().for_each(|task| notice.deliver(&**task)),
            Delivery::Outcome(outcome) if self.lingering => {
                Ending::drop_late_outcome(task, outcome)
            }
            Delivery::Outcome(outcome) => {
                let info = || reporter.describe(&self.tag, task, Some(self.started), ended);
                conclude(task, outcome, info, reporter);
            }
        }
    }
}

impl PoolGuard<'_> {
    /// Settles and signals a running task. False if that has been done already.
    pub(super) fn end_running(&mut self, at: StationId, why: ErrorKind) -> bool {
        let head = &mut *self.head;
        let station = &mut head.runs.stations[at];
        let Some(run) = station.run.as_mut().filter(|run| !run.lingering) else { return false };
        run.lingering = true;
        head.ledger.of(run.tag.kind()).count(Some(why));
        self.effects.notify(station.signal.raise());
        self.effects.end(Ending::running(run.tag, run.task.clone(), run.started, why));
        true
    }

    /// Starts a task outside the fast path, which may be the first under a `run_timeout`.
    pub(super) fn start(
        &mut self,
        at: StationId,
        entry: &Entry,
        terms: Terms,
        now: Nanos,
    ) -> Nanos {
        let started = self.head.start(at, entry, terms, now);
        self.note_start(started);
        started
    }

    /// Runs a task on the calling thread, on top of whatever that is doing.
    pub(super) fn run_here(mut self, entry: Entry, terms: Terms) {
        let shared = self.shared();
        let (station, signal) = self.head.runs.open(false);
        let started = self.start(station, &entry, terms, shared.stamp());
        drop(self);

        let frame = Frame { owner: shared.arc(), signal };
        frame.enter(|| {
            let outcome = context::suspended(|| perform(entry, started, &shared.reporter));
            let ended = shared.stamp();
            let mut pool = shared.lock_all();
            let run = pool.head.finish(station, outcome.as_ref().err().map(Error::kind), ended);
            pool.head.runs.close(station);
            pool.head.delivering += 1;
            drop(pool);
            run.deliver(Delivery::Outcome(outcome), ended, shared);
        });
        shared.lock_all().head.delivering -= 1;
    }
}
