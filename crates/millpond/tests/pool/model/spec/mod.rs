//! The pool's rules with no threads or locks. No worker ever reaches its keep-alive.

mod admission;
mod progress;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::mem;
use std::time::Duration;

use millpond::{ErrorKind, State};

use super::script::{Call, Ending, Options, Shape, Step};
use super::view::{Counts, Outcome, Reply, View};

struct Task {
    call: Call,
    options: Options,
    /// Whether `DiscardOldest` must pass it over.
    spared: bool,
    /// What it weighs in the queue: nothing, if a thread was there for it.
    weight: usize,
    due: Duration,
}

struct Slot {
    options: Options,
    weight: usize,
}

pub(super) struct Model {
    shape: Shape,
    state: State,
    paused: bool,
    now: Duration,
    threads: usize,
    largest_threads: usize,
    tasks: Vec<Task>,
    timers: BTreeSet<usize>,
    /// In order of arrival.
    queue: Vec<usize>,
    /// With the time that each started.
    on_threads: BTreeMap<usize, Duration>,
    /// Workers whose task is over, and that are in the observer.
    observing: usize,
    signalled: BTreeSet<usize>,
    slots: VecDeque<Slot>,
    waiters: VecDeque<Options>,
    outcomes: BTreeMap<usize, Outcome>,
    counts: Counts,
    reply: Reply,
}

impl Model {
    pub(super) fn new(shape: Shape) -> Self {
        Self {
            shape,
            state: State::Running,
            paused: false,
            now: Duration::ZERO,
            threads: 0,
            largest_threads: 0,
            tasks: Vec::new(),
            timers: BTreeSet::new(),
            queue: Vec::new(),
            on_threads: BTreeMap::new(),
            observing: 0,
            signalled: BTreeSet::new(),
            slots: VecDeque::new(),
            waiters: VecDeque::new(),
            outcomes: BTreeMap::new(),
            counts: Counts::default(),
            reply: Reply::Done,
        }
    }

    /// Fits a drawn step to the present state, or drops it if it has nothing to act on.
    pub(super) fn aim(&self, step: Step) -> Option<Step> {
        let pick = |n: usize, from: Vec<usize>| from.get(n % from.len().max(1)).copied();
        match step {
            Step::End(n, ending) => {
                let task = pick(n, self.on_threads.keys().copied().collect())?;
                let infallible = self.tasks[task].call == Call::Execute;
                let cannot = infallible && matches!(ending, Ending::Fail);
                Some(Step::End(task, if cannot { Ending::Return } else { ending }))
            }
            Step::Cancel(n) => {
                let live =
                    self.timers.iter().chain(&self.queue).chain(self.on_threads.keys()).copied();
                let with_handles = live.filter(|&task| self.tasks[task].call != Call::Execute);
                pick(n, with_handles.collect()).map(Step::Cancel)
            }
            Step::UseSlot | Step::DropSlot if self.slots.is_empty() => None,
            Step::DropWaiter if self.waiters.is_empty() => None,
            Step::Prestart if self.paused => None,
            Step::Reconfigure(_) if self.state != State::Running => None,
            _ => Some(step),
        }
    }

    /// The next step towards termination, once the script has run out.
    pub(super) fn closing_step(&self) -> Option<Step> {
        match self.state {
            State::Running => Some(Step::Shutdown),
            _ if !self.slots.is_empty() => Some(Step::UseSlot),
            _ if !self.timers.is_empty() => Some(Step::Advance(Duration::from_secs(1))),
            State::Terminated => None,
            _ => Some(Step::End(0, Ending::Return)),
        }
    }

    pub(super) fn apply(&mut self, step: Step) {
        self.reply = Reply::Done;
        match step {
            Step::Offer(call, options) => self.offer(call, options),
            Step::End(task, ending) => {
                self.on_threads.remove(&task);
                // Every task looks at its signal, so one that `shutdown_now` reached is interrupted.
                let stopping = self.state == State::Stopping;
                let outcome = if stopping { Err(ErrorKind::Cancelled) } else { ending.outcome() };
                if !self.settle(task, outcome) || stopping {
                    self.signalled.insert(task);
                }
                // The key passes on while the worker is still busy telling the observer.
                self.observing = 1;
                self.come_to_rest();
                self.observing = 0;
            }
            Step::Cancel(task) => {
                self.reply = Reply::Count(self.settle(task, Err(ErrorKind::Cancelled)).into());
            }
            Step::TryReserve(options) => self.reserve(options, false),
            Step::Reserve(options) => self.reserve(options, true),
            Step::UseSlot => self.use_slot(),
            Step::DropSlot => _ = self.slots.pop_front(),
            Step::DropWaiter => _ = self.waiters.pop_front(),
            Step::Reconfigure(shape) if shape.is_valid() => self.shape = shape,
            Step::Reconfigure(_) => self.reply = Reply::Refused(ErrorKind::Invalid),
            Step::Advance(time) => self.now += time,
            Step::Prestart if self.state == State::Running => {
                let missing = self.shape.core.saturating_sub(self.threads);
                self.threads += missing;
                self.reply = Reply::Count(missing);
            }
            Step::Prestart => self.reply = Reply::Refused(ErrorKind::ShutDown),
            Step::Pause => self.paused = self.state == State::Running,
            Step::Resume => self.paused = false,
            Step::Shutdown => self.shut_down(),
            Step::ShutdownNow => self.stop(),
        }
        self.come_to_rest();
    }

    pub(super) fn view(&self) -> View {
        View {
            reply: self.reply,
            state: self.state,
            threads: self.threads,
            largest_threads: self.largest_threads,
            busy_threads: self.on_threads.len(),
            queued: self.queue.len(),
            queued_bytes: self.queued_bytes(),
            oldest_wait: self
                .queue
                .iter()
                .map(|&task| self.now - self.tasks[task].due)
                .max()
                .unwrap_or_default(),
            scheduled: self.timers.len(),
            lingering: self.on_threads.keys().filter(|t| self.outcomes.contains_key(t)).count(),
            reserved: self.slots.len(),
            waiters: self.waiters.len(),
            on_threads: self.on_threads.keys().copied().collect(),
            outcomes: self.outcomes.clone(),
            signalled: self.signalled.clone(),
            closures: self.timers.len() + self.queue.len() + self.on_threads.len(),
            counts: self.counts,
        }
    }

    fn shut_down(&mut self) {
        self.paused = false;
        if self.state == State::Running {
            self.state = State::ShuttingDown;
        }
    }

    fn stop(&mut self) {
        self.paused = false;
        if self.state != State::Terminated {
            self.state = State::Stopping;
        }
        self.reply = Reply::Count(self.queue.len() + self.timers.len());
        for task in mem::take(&mut self.queue).into_iter().chain(mem::take(&mut self.timers)) {
            self.settle(task, Err(ErrorKind::Abandoned));
        }
    }

    /// Gives a task its outcome; false if it already has one.
    fn settle(&mut self, task: usize, outcome: Outcome) -> bool {
        self.timers.remove(&task);
        self.queue.retain(|&other| other != task);
        let first = !self.outcomes.contains_key(&task);
        if first {
            self.outcomes.insert(task, outcome);
            self.counts.add(outcome);
        }
        first
    }
}

impl Ending {
    fn outcome(self) -> Outcome {
        match self {
            Self::Return => Ok(()),
            Self::Fail => Err(ErrorKind::Failed),
            Self::Panic => Err(ErrorKind::Panicked),
        }
    }
}
