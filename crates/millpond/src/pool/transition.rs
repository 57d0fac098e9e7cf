//! Every move of a task from one state to another. `task/state.rs` has the table.
//!
//! [`Tasks`] owns the structures that hold accepted tasks, and the ledger. Others may read those,
//! but only the methods here change them, and each counts the move that it makes. That is why the
//! ledger always balances. None of this runs user code: what has to be told is given back, as an
//! [`Ending`], to be carried out once the locks are released.

use std::sync::Arc;

use super::runners::{JOURNAL_LEN, Returned, Run, Runners};
use crate::error::ErrorKind;
use crate::metrics::{FinishedRun, Kind, Ledger};
use crate::queue::{Delays, Inbox, Place, Queue};
use crate::task::{
    Ending, Entry, Listener, Origin, Reporter, Runnable, RunnerId, Seq, Standing, Task, TaskState,
    Terms, Unstarted,
};
use crate::time::{Clock, Nanos};

/// A task that is asking to be let in: it is `New`, `Waiting` or `Recalled`.
pub(super) struct Offer {
    pub(super) entry: Entry,
    pub(super) counted: Counted,
}

/// Whether a task is in `submitted` already, as only one that was recalled is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Counted {
    No,
    AsRecalled,
}

impl Offer {
    pub(super) fn new(entry: Entry) -> Self {
        Self { entry, counted: Counted::No }
    }
}

/// Whose outcome a task has, now that its closure has returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    /// The closure's.
    Own,
    /// One that was decided while it ran, and has been delivered.
    Late,
    /// `Cancelled`, because it saw the signal of a shutdown and may have stopped short.
    Interrupted,
}

pub(super) struct Finished {
    pub(super) verdict: Verdict,
    pub(super) record: Option<Arc<dyn Task>>,
    pub(super) released_key: bool,
}

#[derive(Default)]
#[repr(C)]
pub(super) struct Tasks {
    runners: Runners,
    queue: Queue,
    ledger: Ledger,
    delays: Delays,
    recalled: usize,
}

impl Tasks {
    #[inline]
    pub(super) fn queue(&self) -> &Queue {
        &self.queue
    }

    #[inline]
    pub(super) fn runners(&self) -> &Runners {
        &self.runners
    }

    #[inline]
    pub(super) fn delays(&self) -> &Delays {
        &self.delays
    }

    pub(super) fn recalled(&self) -> usize {
        self.recalled
    }

    // Into the pool.

    /// Takes the tasks of the inbox. This is all that needs the submitters' lock, and
    /// [`admit_collected`](Self::admit_collected) must follow before the workers' is released.
    #[inline]
    pub(super) fn collect(&mut self, inbox: &mut Inbox) {
        self.queue.collect(inbox);
    }

    /// Completes the move from `New` to `Queued`, which their submitters began by setting their state.
    pub(super) fn admit_collected(&mut self) {
        self.queue.sort(|tags| {
            for alike in tags.chunk_by(|one, next| one.kind() == next.kind()) {
                self.ledger.count_submitted(alike[0].kind(), alike.len());
            }
        });
    }

    /// An offer to `Queued`. The inbox, which numbers it, has been collected.
    pub(super) fn enqueue(&mut self, offer: Offer, inbox: &mut Inbox) -> Seq {
        self.count_submission(offer.entry.tag.kind(), offer.counted);
        self.push(offer.entry, inbox)
    }

    /// `New` to `Scheduled`.
    #[inline]
    pub(super) fn schedule(&mut self, entry: Entry, due: Nanos) {
        self.ledger.count_submitted(entry.tag.kind(), 1);
        entry.set_state(TaskState::Scheduled(self.delays.len()));
        self.delays.add(entry, due);
    }

    /// `Scheduled` to `Queued`, for the first task. Its wait and its timeout begin when it was due.
    pub(super) fn fall_due(&mut self, clock: &Clock, inbox: &mut Inbox) {
        let (due, Some(index)) = (self.delays.next_due(), self.delays.next()) else { return };
        let mut entry = self.delays.remove(index);
        entry.tag.since = due;
        entry.terms =
            Terms { origin: Origin::Schedule, ..Terms::new(entry.terms.options, due, clock) };
        self.push(entry, inbox);
    }

    /// `Queued` to `Recalled`.
    pub(super) fn recall(&mut self, seq: Seq) -> Option<Offer> {
        let entry = self.queue.remove(seq)?;
        entry.set_state(TaskState::Recalled);
        self.recalled += 1;
        Some(Offer { entry, counted: Counted::AsRecalled })
    }

    // Onto a thread.

    /// `Queued` to `Running`, for a task that is not blocked.
    #[inline(always)]
    pub(super) fn start(&mut self, place: Place, runner: RunnerId, now: Nanos, to: &mut Runnable) {
        let queue = &mut self.queue;
        self.runners.start(
            runner,
            now,
            #[inline(always)]
            |run| {
                queue.start(place, to, &mut run.tag, &mut run.terms);
                if let Some(record) = &to.record {
                    record.header().set_state(TaskState::Running(runner));
                    run.record = Some(Arc::clone(record));
                }
            },
        );
    }

    /// An offer to `Running`, on its submitter's thread.
    pub(super) fn start_in_caller(
        &mut self,
        offer: Offer,
        runner: RunnerId,
        now: Nanos,
        to: &mut Runnable,
    ) {
        let kind = offer.entry.tag.kind();
        self.count_submission(kind, offer.counted);
        self.ledger.count_run_in_caller(kind);
        offer.entry.set_state(TaskState::Running(runner));
        let Entry { tag, terms, context, job } = offer.entry;
        to.load(job, context);
        self.runners.start(runner, now, |run| {
            *run = Run { tag, started: now, record: to.record.clone(), terms: Some(terms) };
        });
    }

    // To an outcome.

    /// `Running` or `Lingering` to `Ended`. From here on its thread is room and its key is free.
    #[inline(always)]
    pub(super) fn finish(
        &mut self,
        runner: RunnerId,
        failure: Option<ErrorKind>,
        now: Nanos,
    ) -> Finished {
        let Returned { run, journal, was_lingering, saw_signal } = self.runners.finish(runner, now);
        let (verdict, failure) = match (was_lingering, saw_signal) {
            (true, _) => (Verdict::Late, None),
            (false, true) => (Verdict::Interrupted, Some(ErrorKind::Cancelled)),
            (false, false) => (Verdict::Own, failure),
        };
        let kind = run.tag.kind();
        let timings = FinishedRun {
            kind,
            waited: run.started - run.tag.since,
            ran: now.saturating_sub(run.started),
            succeeded: verdict == Verdict::Own && failure.is_none(),
        };
        let (record, key) = (run.record.take(), run.terms().options.key);

        if let Some(record) = &record {
            record.header().set_state(TaskState::Ended);
        }
        if let Some(why) = failure {
            self.ledger.count_failure(kind, why);
        }
        journal.push(timings);
        if journal.len() == JOURNAL_LEN {
            post(journal, &mut self.ledger);
        }
        if let Some(key) = key {
            self.queue.release(key);
        }
        Finished { verdict, record, released_key: key.is_some() }
    }

    /// `Running` to `Lingering`. It raises the task's signal, and gives those who listen to that.
    /// `None` if the outcome has been decided already.
    pub(super) fn end_running(
        &mut self,
        runner: RunnerId,
        why: ErrorKind,
    ) -> Option<(Ending, Vec<Listener>)> {
        let run @ Run { tag, record, started, .. } = self.runners.linger(runner)?;
        if let Some(record) = record {
            record.header().set_state(TaskState::Lingering);
        }
        self.ledger.count_failure(tag.kind(), why);
        let ending = Ending::running((*tag, run.terms().clone()), record.clone(), *started, why);
        Some((ending, self.runners.get(runner).signal().raise()))
    }

    /// `Queued` to `Ended`.
    pub(super) fn end_queued(&mut self, seq: Seq, why: ErrorKind) -> Option<Ending> {
        let entry = self.queue.remove(seq)?;
        Some(self.end(entry, why))
    }

    /// `Scheduled` to `Ended`.
    #[inline]
    pub(super) fn end_scheduled(&mut self, index: usize, why: ErrorKind) -> Ending {
        let entry = self.delays.remove(index);
        self.end(entry, why)
    }

    /// An offer to `Ended`.
    pub(super) fn end_offer(&mut self, offer: Offer, why: ErrorKind) -> Ending {
        self.count_submission(offer.entry.tag.kind(), offer.counted);
        self.end(offer.entry, why)
    }

    /// Counts a submission that was refused with no task to end: a reservation, or an `adopt`.
    pub(super) fn count_refusal(&mut self, kind: Kind, counted: Counted) {
        self.count_submission(kind, counted);
        self.ledger.count_failure(kind, ErrorKind::Full);
    }

    // Out of the pool.

    /// An offer to `Outside` for good, now that `overflow` has kept it.
    pub(super) fn count_forwarded(&mut self, kind: Kind, counted: Counted) {
        self.count_submission(kind, counted);
        self.ledger.count_forwarded(kind);
    }

    /// The oldest queued task, or else the first scheduled one, to `Outside`. One that `stays`
    /// goes to `Ended` instead. `None` if there is no task left.
    pub(super) fn abandon_next(
        &mut self,
        reporter: &Arc<Reporter>,
        stays: impl FnOnce(&Entry) -> bool,
    ) -> Option<Result<Unstarted, Ending>> {
        let entry = match self.queue.oldest().map(|tag| tag.seq()) {
            Some(seq) => self.queue.remove(seq)?,
            None => self.delays.remove(self.delays.next()?),
        };
        if stays(&entry) {
            return Some(Err(self.end(entry, ErrorKind::Abandoned)));
        }
        self.ledger.count_failure(entry.tag.kind(), ErrorKind::Abandoned);
        Some(Ok(Unstarted::new(entry, reporter)))
    }

    // Changes that leave every task in its state.

    /// Keeps a ready task for a thread that is being started, or frees it for any worker again.
    pub(super) fn set_claimed(&mut self, seq: Seq, claimed: bool) {
        self.queue.set_standing(seq, if claimed { Standing::Claimed } else { Standing::Ready });
    }

    pub(super) fn prepare_to_discard(&mut self) {
        self.queue.prepare_to_discard();
    }

    pub(super) fn set_due(&mut self, index: usize, due: Nanos) {
        self.delays.set_due(index, due);
    }

    pub(super) fn open_runner(&mut self, is_worker: bool) -> RunnerId {
        self.runners.open(is_worker)
    }

    pub(super) fn close_runner(&mut self, runner: RunnerId) {
        post(&mut self.runners.close(runner), &mut self.ledger);
    }

    pub(super) fn set_occupied(&mut self, runner: RunnerId, occupied: bool, now: Nanos) {
        self.runners.set_occupied(runner, occupied, now);
    }

    pub(super) fn trim(&mut self, inbox: &mut Inbox) {
        self.queue.trim(inbox);
    }

    /// The ledger as it stands, and the nanoseconds that workers have been busy.
    pub(super) fn read_ledger(&mut self, now: Nanos) -> (Ledger, u128) {
        for journal in self.runners.journals() {
            post(journal, &mut self.ledger);
        }
        // A start goes into the ledger with the run's end, so those still running are added here.
        let mut ledger = self.ledger.clone();
        for (_, _, run) in self.runners.runs() {
            ledger.count_start(run.tag.kind(), run.started - run.tag.since);
        }
        (ledger, self.runners.busy_nanos(now))
    }

    fn count_submission(&mut self, kind: Kind, counted: Counted) {
        match counted {
            Counted::No => self.ledger.count_submitted(kind, 1),
            Counted::AsRecalled => self.recalled -= 1,
        }
    }

    fn push(&mut self, mut entry: Entry, inbox: &mut Inbox) -> Seq {
        let seq = inbox.next_seq(&entry.terms.options);
        entry.tag = entry.tag.numbered(seq);
        entry.set_state(TaskState::Queued(seq));
        self.queue.push(entry);
        seq
    }

    #[inline]
    fn end(&mut self, entry: Entry, why: ErrorKind) -> Ending {
        entry.set_state(TaskState::Ended);
        self.ledger.count_failure(entry.tag.kind(), why);
        Ending::unstarted(entry, why)
    }
}

/// Empties a runner's journal into the ledger.
#[inline(never)]
fn post(journal: &mut Vec<FinishedRun>, ledger: &mut Ledger) {
    for run in journal.drain(..) {
        ledger.count_run(run);
    }
}
