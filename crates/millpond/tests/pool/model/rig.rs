//! Performs a script's steps on a real pool, and reports what can be seen of it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};
use std::thread;

use millpond::{
    Error, ErrorKind, Handle, ManualClock, Observer, Pool, Settings, Slot, Submitter, TaskInfo,
    current,
};

use super::script::{Call, Ending, Options, Shape, Step};
use super::view::{Counts, Outcome, Reply, View};
use crate::support::*;

/// What tasks and the observer write down, by task number.
#[derive(Default)]
struct Board {
    on_threads: BTreeMap<usize, Sender<Ending>>,
    outcomes: BTreeMap<usize, Outcome>,
    signalled: BTreeSet<usize>,
    /// Task numbers by id. A slot has its id before it has a task.
    numbers: BTreeMap<String, usize>,
    settled_twice: Vec<usize>,
}

#[derive(Clone, Default)]
struct SharedBoard(Arc<Mutex<Board>>);

impl Observer for SharedBoard {
    fn settled(&self, task: &TaskInfo, outcome: Result<(), &Error>) {
        let mut board = self.0.lock().unwrap();
        let Some(&number) = board.numbers.get(task.id().unwrap()) else { return };
        if board.outcomes.insert(number, outcome.map_err(Error::kind)).is_some() {
            board.settled_twice.push(number);
        }
    }
}

pub(super) struct Rig {
    pool: Pool,
    clock: ManualClock,
    board: SharedBoard,
    closures: Drops,
    results: Drops,
    /// Submitters made so far; each has its number as its id.
    submitters: usize,
    tasks: usize,
    handles: BTreeMap<usize, Handle<Token>>,
    slots: VecDeque<(String, Slot)>,
    waiters: VecDeque<(String, Handle<Slot>)>,
    reply: Reply,
}

impl Rig {
    pub(super) fn new(shape: Shape) -> Self {
        let (board, clock) = (SharedBoard::default(), ManualClock::default());
        let pool = sized(1, 1, 1).observer(board.clone()).clock(&clock).build().unwrap();
        pool.reconfigure(|settings| reshape(settings, shape)).unwrap();
        Self {
            pool,
            clock,
            board,
            closures: Drops::default(),
            results: Drops::default(),
            submitters: 0,
            tasks: 0,
            handles: BTreeMap::new(),
            slots: VecDeque::new(),
            waiters: VecDeque::new(),
            reply: Reply::Done,
        }
    }

    pub(super) fn apply(&mut self, step: Step) {
        self.reply = self.perform(step).unwrap_or_else(|error| Reply::Refused(error.kind()));
    }

    /// Waits until the pool looks as the model says, and then checks its ledger. False if the pool
    /// has shed a task instead.
    pub(super) fn await_view(&mut self, expected: &View, step: Step) -> bool {
        let agrees = eventually(|| match self.view() {
            seen if seen == *expected => Ok(true),
            _ if self.pool.snapshot().tasks.shed > 0 => Ok(false),
            seen => Err(format!("{seen:?} after {step:?}, where the model has {expected:?}")),
        });
        assert_ledger(&self.pool.snapshot());
        agrees
    }

    /// Ends a script early, with the checks that need no model.
    pub(super) fn cut_short(mut self) {
        self.slots.clear();
        self.waiters.clear();
        drop(self.pool.shutdown_now());
        let ended = self.pool.terminated();
        eventually(|| {
            let on_threads = std::mem::take(&mut self.board.0.lock().unwrap().on_threads);
            on_threads.into_values().for_each(|task| task.send(Ending::Return).unwrap());
            ended.is_finished().then_some(()).ok_or("running")
        });
        drain(&self.pool);
        assert_eq!(self.board.0.lock().unwrap().settled_twice, []);
    }

    /// Checks that each handle agrees with the observer, and that everything is dropped once.
    pub(super) fn finish(self) {
        drain(&self.pool);
        let board = self.board.0.lock().unwrap();
        let (outcomes, settled_twice) = (board.outcomes.clone(), board.settled_twice.clone());
        drop(board);
        assert_eq!((outcomes.len(), settled_twice), (self.tasks, vec![]));
        for (number, handle) in self.handles {
            assert_eq!(outcome(handle).map(drop).map_err(|e| e.kind()), outcomes[&number]);
        }
        assert_eq!((self.closures.live(), self.results.live()), (0, 0));
    }

    fn perform(&mut self, step: Step) -> Result<Reply, Error> {
        match step {
            Step::Offer(call, options) => {
                let (id, submitter) = self.submitter(options);
                let (number, task) = self.task(id);
                let handle = match call {
                    Call::Execute => submitter.execute(|| drop(task())).map(|()| None)?,
                    Call::Submit => Some(submitter.submit_fallible(task)?),
                    Call::Run => Some(submitter.run_fallible(task)),
                };
                self.handles.extend(handle.map(|handle| (number, handle)));
            }
            Step::End(number, ending) => {
                let task = self.board.0.lock().unwrap().on_threads.remove(&number).unwrap();
                task.send(ending).unwrap();
            }
            Step::Cancel(number) => return Ok(Reply::Count(self.handles[&number].cancel().into())),
            Step::TryReserve(options) => {
                let (id, submitter) = self.submitter(options);
                self.slots.push_back((id, submitter.try_reserve()?));
            }
            Step::Reserve(options) => {
                let (id, submitter) = self.submitter(options);
                match submitter.reserve() {
                    answer if answer.is_finished() => self.slots.push_back((id, answer.join()?)),
                    place => self.waiters.push_back((id, place)),
                }
            }
            Step::UseSlot => {
                let (id, slot) = self.slots.pop_front().unwrap();
                let (number, task) = self.task(id);
                self.handles.insert(number, slot.submit_fallible(task));
            }
            Step::DropSlot => drop(self.slots.pop_front()),
            Step::DropWaiter => drop(self.waiters.pop_front()),
            Step::Reconfigure(shape) => _ = self.pool.reconfigure(|s| reshape(s, shape))?,
            Step::Advance(time) => self.clock.advance(time),
            Step::Prestart => return self.pool.prestart().map(Reply::Count),
            Step::Pause => self.pool.pause(),
            Step::Resume => self.pool.resume(),
            Step::Shutdown => self.pool.shutdown(),
            Step::ShutdownNow => return Ok(Reply::Count(self.pool.shutdown_now().len())),
        }
        Ok(Reply::Done)
    }

    fn submitter(&mut self, options: Options) -> (String, Submitter) {
        self.submitters += 1;
        let mut submitter =
            self.pool.task(options.kind).priority(options.priority).bytes(options.bytes);
        if let Some(key) = options.key {
            submitter = submitter.key(key);
        }
        if let Some(delay) = options.after {
            submitter = submitter.after(delay);
        }
        if let Some(limit) = options.timeout {
            submitter = submitter.timeout(limit);
        }
        (self.submitters.to_string(), submitter.id(self.submitters))
    }

    /// The next task. It blocks until told how to end, unless it runs in the caller.
    fn task(
        &mut self,
        id: String,
    ) -> (usize, impl FnOnce() -> Result<Token, &'static str> + use<>) {
        let (number, driver) = (self.tasks, thread::current().id());
        self.tasks += 1;
        self.board.0.lock().unwrap().numbers.insert(id, number);
        let (board, token, results) =
            (self.board.clone(), self.closures.token(), self.results.clone());
        let task = move || {
            let _token = token;
            if thread::current().id() == driver {
                return Ok(results.token());
            }
            let (ending, told) = mpsc::channel();
            board.0.lock().unwrap().on_threads.insert(number, ending);
            let ending = told.recv().expect("the script ends every task");
            if current::is_cancelled() {
                board.0.lock().unwrap().signalled.insert(number);
            }
            match ending {
                Ending::Return => Ok(results.token()),
                Ending::Fail => Err("told to fail"),
                Ending::Panic => boom(),
            }
        };
        (number, task)
    }

    fn view(&mut self) -> View {
        // Waiters are answered in order, so once one is seen, a second look finds the earliest.
        while self.waiters.iter().any(|(_, waiter)| waiter.is_finished()) {
            let first = self.waiters.iter().position(|(_, waiter)| waiter.is_finished());
            let (id, served) = self.waiters.remove(first.unwrap()).unwrap();
            match served.join() {
                Ok(slot) => self.slots.push_back((id, slot)),
                Err(error) => {
                    assert!(matches!(error.kind(), ErrorKind::ShutDown | ErrorKind::Full))
                }
            }
        }
        let snapshot = self.pool.snapshot();
        let (tasks, board) = (&snapshot.tasks, self.board.0.lock().unwrap());
        View {
            reply: self.reply,
            state: snapshot.state,
            threads: snapshot.threads,
            largest_threads: snapshot.largest_threads,
            busy_threads: snapshot.busy_threads,
            queued: snapshot.queued,
            queued_bytes: snapshot.queued_bytes,
            oldest_wait: snapshot.oldest_wait,
            scheduled: snapshot.scheduled,
            lingering: snapshot.lingering,
            reserved: snapshot.reserved,
            waiters: snapshot.waiters.max(self.waiters.len()),
            on_threads: board.on_threads.keys().copied().collect(),
            outcomes: board.outcomes.clone(),
            signalled: board.signalled.clone(),
            closures: self.closures.live(),
            counts: Counts {
                succeeded: tasks.succeeded,
                failed: tasks.failed,
                panicked: tasks.panicked,
                cancelled: tasks.cancelled,
                expired: tasks.expired,
                timed_out: tasks.timed_out,
                discarded: tasks.discarded,
                rejected: tasks.rejected,
                abandoned: tasks.abandoned,
                ran_in_caller: tasks.ran_in_caller,
            },
        }
    }
}

fn reshape(settings: &mut Settings, shape: Shape) {
    settings.core_threads = shape.core;
    settings.max_threads = shape.max;
    settings.queue_capacity = shape.capacity;
    settings.queue_bytes = shape.bytes;
    settings.scheduled_capacity = shape.timers;
    settings.queue_timeout = shape.queue_timeout;
    settings.run_timeout = shape.run_timeout;
    settings.when_full = shape.when_full;
    settings.growth = shape.growth;
}
