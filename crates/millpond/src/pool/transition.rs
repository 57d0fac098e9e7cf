//! Every move of a task from one state to another. `task/state.rs` has the table.
//!
//! [`Tasks`] owns the structures that hold accepted tasks, and the ledger. Others may read those,
//! but only the methods here change them, and each counts the move that it makes. That is why the
//! ledger always balances. None of this runs user code: what has to be told is given back, as an
//! [`Ending`], to be carried out once the locks are released.

use std::sync::Arc;

use super::estimates::Estimates;
use super::runners::{JOURNAL_LEN, Returned, Run, Runners};
use super::settings::{Settings, UNBOUNDED};
use crate::error::ErrorKind;
use crate::metrics::{FinishedRun, Kind, Ledger, OpenRun, TaskStats};
use crate::overload::{Gate, Moment, Reading, RunTime};
use crate::queue::{Delays, Inbox, Place, Queue};
use crate::task::{
    Ending, Entry, Key, Listener, Origin, Reporter, Runnable, RunnerId, Seq, Standing, Tag, Task,
    TaskState, Terms, Unstarted,
};
use crate::time::{Clock, NEVER, Nanos};

/// A run this long goes into the ledger at once, so that the estimate of its kind is up to date.
/// Beside such a run, the cost of doing so is nothing.
const POSTED_AT_ONCE: Nanos = 100_000;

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
    /// How many queued tasks its end may have made ready: one for its key, and one for its tenant.
    pub(super) unblocked: u8,
}

#[repr(C)]
pub(super) struct Tasks {
    /// The pool's `deadline`, or `NEVER`.
    deadline: Nanos,
    /// They learn of a run when the ledger does.
    estimates: Estimates,
    runners: Runners,
    queue: Queue,
    ledger: Ledger,
    delays: Delays,
    recalled: usize,
}

impl Tasks {
    pub(super) fn new(settings: &Settings) -> Self {
        let mut tasks = Self {
            deadline: NEVER,
            runners: Runners::default(),
            queue: Queue::default(),
            ledger: Ledger::default(),
            estimates: Estimates::new(),
            delays: Delays::default(),
            recalled: 0,
        };
        tasks.follow(settings);
        tasks
    }

    /// Takes over the settings that are needed for every task.
    pub(super) fn follow(&mut self, settings: &Settings) {
        self.deadline = settings.deadline_nanos();
        self.queue.set_tenant_threads(Some(settings.tenant_threads).filter(|n| *n != UNBOUNDED));
    }

    #[inline]
    pub(super) fn deadline(&self) -> Nanos {
        self.deadline
    }

    #[inline]
    pub(super) fn run_time(&self, kind: Kind) -> &RunTime {
        self.estimates.run_time(kind)
    }

    #[inline]
    pub(super) fn gate(&self) -> &Gate {
        &self.estimates.gate
    }

    pub(super) fn gate_mut(&mut self) -> &mut Gate {
        &mut self.estimates.gate
    }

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
        let mut entry = self.queue.remove(seq)?;
        // Its tenant's account may have closed with it.
        entry.terms.account = None;
        entry.set_state(TaskState::Recalled);
        self.recalled += 1;
        Some(Offer { entry, counted: Counted::AsRecalled })
    }

    // Onto a thread.

    /// `Queued` to `Running`, for a task that is not blocked.
    #[inline(always)]
    pub(super) fn start(&mut self, place: Place, runner: RunnerId, now: Nanos, to: &mut Runnable) {
        let (queue, estimates) = (&mut self.queue, &self.estimates);
        let charged = queue.charge(place, now, |tag| estimates.run_time(tag.kind()).mean());
        self.runners.start(
            runner,
            now,
            #[inline(always)]
            |run| {
                queue.start(place, to, &mut run.tag, &mut run.terms);
                run.charged = charged;
                run.was_awaited = to.record.as_ref().is_some_and(|it| it.latch().has_waiter());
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
        let Entry { tag, mut terms, context, job } = offer.entry;
        let charged = self.queue.charge_unqueued(&mut terms, now, self.run_time(kind).mean());
        to.load(job, context);
        self.runners.start(runner, now, |run| {
            let (record, terms) = (to.record.clone(), Some(terms));
            *run =
                Run { tag, started: now, charged, was_awaited: false, running: 0, record, terms };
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
        let Returned { run, journal, was_lingering, saw_signal, was_overloaded } =
            self.runners.finish(runner, now);
        let is_complete = failure.is_none() && !saw_signal;
        let (verdict, failure) = match (was_lingering, saw_signal) {
            (true, _) => (Verdict::Late, None),
            (false, true) => (Verdict::Interrupted, Some(ErrorKind::Cancelled)),
            (false, false) => (Verdict::Own, failure),
        };
        let (kind, ran) = (run.tag.kind(), now.saturating_sub(run.started));
        let succeeded = verdict == Verdict::Own && failure.is_none();
        let (record, terms) = (run.record.take(), run.terms());
        journal.push(FinishedRun {
            kind,
            waited: run.started - run.tag.since,
            ran,
            allowed: terms.options.timeout.min(self.deadline),
            was_awaited: run.was_awaited,
            succeeded,
            is_complete,
            was_signalled: was_lingering,
            was_overloaded,
            running: run.running,
        });
        if journal.len() == JOURNAL_LEN || ran >= POSTED_AT_ONCE || was_overloaded {
            post(journal, &mut self.ledger, &mut self.estimates, now);
        }

        let mut is_unwanted = false;
        if let Some(record) = &record {
            record.header().set_state(TaskState::Ended);
            is_unwanted = succeeded && record.latch().is_forsaken();
        }
        if let Some(why) = failure {
            self.ledger.count_failure(kind, why);
        }
        if is_unwanted || verdict != Verdict::Own {
            self.ledger.count_waste(kind, ran, is_unwanted);
        }

        let frees_tenant = terms.account.is_some() && self.queue.tenants().held_back() > 0;
        self.queue.settle(terms.account, run.charged, ran);
        if let Some(key) = terms.options.key {
            self.queue.release(key);
        }
        let unblocked = u8::from(terms.options.key.is_some()) + u8::from(frees_tenant);
        Finished { verdict, record, unblocked }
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

    /// `Queued` to `Ended`, for a task that has too little time left.
    pub(super) fn shed(&mut self, seq: Seq) -> Option<Ending> {
        let entry = self.queue.remove(seq)?;
        self.ledger.count_shed(entry.tag.kind());
        Some(self.end(entry, ErrorKind::Expired).into_shed())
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

    /// Counts the whole life of a job that was never in the pool.
    pub(super) fn count_async_job(&mut self, kind: Kind, outcome: Result<(), ErrorKind>) {
        self.ledger.count_async_job(kind, outcome);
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

    /// Notes how long the caller of this task waited before giving up.
    pub(super) fn note_caller_left(&mut self, tag: Tag, now: Nanos) {
        self.ledger.count_caller_left(tag.kind(), now.saturating_sub(tag.since));
    }

    /// See [`RunTime::lets_probe_through`].
    pub(super) fn lets_probe_through(&mut self, kind: Kind, now: Nanos, allowed: Nanos) -> bool {
        self.estimates.run_time_mut(kind).lets_probe_through(now, allowed)
    }

    /// Has the estimates learn of a runner's latest short runs.
    pub(super) fn post_journal(&mut self, runner: RunnerId, now: Nanos) {
        post(self.runners.journal(runner), &mut self.ledger, &mut self.estimates, now);
    }

    /// The same for every runner. It gives the nanoseconds that workers have been busy.
    pub(super) fn post_journals(&mut self, now: Nanos) -> u128 {
        for journal in self.runners.journals() {
            post(journal, &mut self.ledger, &mut self.estimates, now);
        }
        self.runners.busy_nanos(now)
    }

    /// Moves the limit, if that is due. The journals have been posted.
    pub(super) fn tick(&mut self, at: Moment, busy_nanos: u128, has_backlog: bool) {
        let is_stuck = |run: &Run, least: Nanos| {
            let allowed = run.terms().options.timeout.min(self.deadline);
            let least = if allowed == NEVER { least } else { least.max(allowed.saturating_mul(2)) };
            run.running > 0 && at.now.saturating_sub(run.started) > least
        };
        let count_stuck =
            |least: Nanos| self.runners.runs().filter(|(.., run)| is_stuck(run, least)).count();
        self.estimates.pass_on_quick_runs(at.now);
        self.estimates
            .gate
            .tick(at, &Reading { busy_nanos, has_backlog, count_stuck: &count_stuck });
    }

    pub(super) fn let_one_past_limit(&mut self, tenant: Key) {
        self.queue.let_one_past_limit(tenant);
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

    pub(super) fn close_runner(&mut self, runner: RunnerId, now: Nanos) {
        post(&mut self.runners.close(runner), &mut self.ledger, &mut self.estimates, now);
    }

    pub(super) fn set_occupied(&mut self, runner: RunnerId, occupied: bool, now: Nanos) {
        self.runners.set_occupied(runner, occupied, now);
    }

    pub(super) fn trim(&mut self, inbox: &mut Inbox) {
        self.queue.trim(inbox);
    }

    /// The stats of each kind as they stand, and the nanoseconds that workers have been busy.
    pub(super) fn read_ledger(&mut self, now: Nanos) -> (Vec<(Kind, TaskStats)>, u128) {
        let busy_nanos = self.post_journals(now);
        // A start goes into the ledger with the run's end, so those still running are added here.
        let open = self.runners.runs().map(|(_, runner, run)| OpenRun {
            kind: run.tag.kind(),
            waited: run.started - run.tag.since,
            so_far: now.saturating_sub(run.started),
            was_awaited: run.was_awaited,
            is_wasted: runner.is_lingering(),
        });
        (self.ledger.read(open), busy_nanos)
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

/// Empties a runner's journal into the ledger and the estimates.
#[inline(never)]
fn post(
    journal: &mut Vec<FinishedRun>,
    ledger: &mut Ledger,
    estimates: &mut Estimates,
    now: Nanos,
) {
    estimates.learn(journal, now);
    journal.drain(..).for_each(|run| ledger.count_run(run));
}
