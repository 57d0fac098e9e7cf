//! A pool's threads: how many there are, how far each has started, and when another may.

use std::collections::BTreeMap;
use std::mem;
use std::time::Duration;

use crate::sync::thread::{JoinHandle, ThreadId};
use crate::task::Seq;
use crate::time::{self, Nanos};

/// The pause after a failed start doubles from the first to the second.
const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
/// How long starts may keep failing, with no thread left, before accepted tasks fail.
const PATIENCE: Duration = Duration::from_secs(2);
/// A failure this long after the last pause has nothing to do with the failures before it.
const FORGET_AFTER: Duration = Duration::from_secs(5);

/// A thread's number, which is also the end of its name.
pub(super) type WorkerId = u64;

/// A thread that is started beyond `max_threads`, to run one task for a joiner that is blocked.
#[derive(Clone, Copy, Debug)]
pub(super) struct Loan {
    pub(super) joiner: ThreadId,
    pub(super) depth: usize,
}

/// What a new thread is started for.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Assignment {
    /// The queued task that it runs first.
    pub(super) claim: Option<Seq>,
    pub(super) loan: Option<Loan>,
}

/// One thread, from the decision to start it until its decision to leave.
///
/// The spawner's return and the thread's beginning can come in either order, and a spawner may also
/// drop the thread's body, or report a failure and run it all the same.
#[derive(Default)]
struct ThreadEntry {
    assignment: Assignment,
    spawner_returned: bool,
    began: bool,
    body_dropped: bool,
    /// It counts as alive: it began, or the spawner said that it would.
    confirmed: bool,
    handle: Option<JoinHandle<()>>,
}

/// Starts that have failed one after another.
struct Failures {
    since: Nanos,
    pause: Duration,
    retry_at: Nanos,
}

#[derive(Default)]
pub(super) struct Threads {
    entries: BTreeMap<WorkerId, ThreadEntry>,
    last_id: WorkerId,
    borrowed: usize,
    confirmed: usize,
    largest: usize,
    /// Calls of the spawner that are due or under way.
    spawner_calls: usize,
    /// Threads that have left and that nobody has joined. The next to leave, or the end, joins them.
    departed: Vec<JoinHandle<()>>,
    failures: Option<Failures>,
    /// No thread is to be had, so what is queued or waiting must fail.
    given_up: bool,
}

impl Threads {
    /// Workers alive or starting. Borrowed threads are not workers.
    #[inline]
    pub(super) fn workers(&self) -> usize {
        self.entries.len() - self.borrowed
    }

    pub(super) fn borrowed(&self) -> usize {
        self.borrowed
    }

    pub(super) fn alive(&self) -> usize {
        self.confirmed
    }

    pub(super) fn largest(&self) -> usize {
        self.largest
    }

    /// Whether no thread is left, and none is being started.
    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.spawner_calls == 0
    }

    /// The tasks that run on the threads that this joiner has borrowed.
    pub(super) fn loans_to(&self, joiner: ThreadId) -> impl Iterator<Item = Seq> {
        let assignments = self.entries.values().map(|entry| entry.assignment);
        let own = assignments.filter(move |it| it.loan.is_some_and(|loan| loan.joiner == joiner));
        own.filter_map(|it| it.claim)
    }

    pub(super) fn is_borrowed(&self, id: WorkerId) -> bool {
        self.entries.get(&id).is_some_and(|entry| entry.assignment.loan.is_some())
    }

    /// Counts a new thread. The caller must launch it.
    pub(super) fn add(&mut self, assignment: Assignment) -> WorkerId {
        self.last_id += 1;
        self.spawner_calls += 1;
        self.borrowed += usize::from(assignment.loan.is_some());
        self.entries.insert(self.last_id, ThreadEntry { assignment, ..ThreadEntry::default() });
        self.last_id
    }

    /// Notes what the spawner gave, and says whether the start has failed. `spawned` is false if it
    /// reported an error.
    #[must_use]
    pub(super) fn spawner_returned(
        &mut self,
        id: WorkerId,
        spawned: bool,
        handle: Option<JoinHandle<()>>,
    ) -> bool {
        self.spawner_calls -= 1;
        let Some(entry) = self.entries.get_mut(&id) else {
            // The thread has come and gone already.
            self.departed.extend(handle);
            return false;
        };
        entry.spawner_returned = true;
        entry.handle = handle;
        let failed = !entry.began && (!spawned || entry.body_dropped);
        if !failed {
            self.confirm(id);
        }
        failed
    }

    /// Notes that a thread's body was dropped unrun, and says whether the caller has to give the
    /// thread up. If the spawner has yet to return, its caller does that.
    #[must_use]
    pub(super) fn body_dropped(&mut self, id: WorkerId) -> bool {
        let Some(entry) = self.entries.get_mut(&id) else { return false };
        entry.body_dropped = true;
        entry.spawner_returned
    }

    /// Called on the new thread. `None` if it has been given up.
    pub(super) fn begin(&mut self, id: WorkerId) -> Option<Assignment> {
        let entry = self.entries.get_mut(&id)?;
        entry.began = true;
        let assignment = entry.assignment;
        self.confirm(id);
        self.failures = None;
        Some(assignment)
    }

    fn confirm(&mut self, id: WorkerId) {
        if self.entries.get_mut(&id).is_some_and(|entry| !mem::replace(&mut entry.confirmed, true))
        {
            self.confirmed += 1;
            self.largest = self.largest.max(self.confirmed);
        }
    }

    /// Gives what the thread was started for.
    pub(super) fn remove(&mut self, id: WorkerId) -> Assignment {
        let entry = self.entries.remove(&id).unwrap_or_default();
        self.confirmed -= usize::from(entry.confirmed);
        self.borrowed -= usize::from(entry.assignment.loan.is_some());
        self.departed.extend(entry.handle);
        entry.assignment
    }

    /// The departed that have ended. To wait for the others would let a chain of leavers pile up.
    pub(super) fn take_ended(&mut self) -> Vec<JoinHandle<()>> {
        #[cfg(not(loom))]
        return self.departed.extract_if(.., |thread| thread.is_finished()).collect();
        #[cfg(loom)]
        return self.take_departed();
    }

    pub(super) fn take_departed(&mut self) -> Vec<JoinHandle<()>> {
        mem::take(&mut self.departed)
    }

    /// When a start may next be tried, if not now.
    #[inline]
    pub(super) fn retry_at(&self) -> Option<Nanos> {
        self.failures.as_ref().map(|failures| failures.retry_at).filter(|at| time::real_now() < *at)
    }

    /// Notes a failed start, and says whether it is the first of a series.
    pub(super) fn note_failure(&mut self) -> bool {
        let now = time::real_now();
        let earlier = self.failures.take().filter(|f| now < time::after(f.retry_at, FORGET_AFTER));
        let (since, pause) = match &earlier {
            Some(earlier) => (earlier.since, LONGEST_PAUSE.min(earlier.pause * 2)),
            None => (now, FIRST_PAUSE),
        };
        self.failures = Some(Failures { since, pause, retry_at: time::after(now, pause) });
        self.given_up = self.workers() == 0 && now >= time::after(since, PATIENCE);
        // With no worker to join them, threads that dropped their body would pile up.
        if !cfg!(loom) {
            self.take_ended();
        }
        earlier.is_none()
    }

    #[inline]
    pub(super) fn has_given_up(&self) -> bool {
        self.given_up
    }

    /// Everything that was stranded has failed, so the next task tries afresh.
    pub(super) fn stop_giving_up(&mut self) {
        self.given_up = false;
    }
}
