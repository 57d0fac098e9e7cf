//! The task under test, and how each form of it gets into the pool.

use std::ops::ControlFlow;
use std::sync::mpsc;
use std::time::Duration;

use millpond::{BoxError, ErrorKind, Handle, ManualClock, Pool, Repeat, Submitter, current};

use super::case::{Call, Case, Fate, Form};
use crate::support::*;

/// The kind of the task under test.
pub(super) const KIND: &str = "subject";
/// Every timeout.
pub(super) const LIMIT: Duration = Duration::from_secs(10);
const DELAY: Duration = Duration::from_secs(1);

/// What the test shares with the closure.
#[derive(Clone, Default)]
pub(super) struct Probe {
    /// Counts the closure, its value and a step's input.
    pub(super) drops: Drops,
    pub(super) gate: Gate,
    /// For each run, whether it had been signalled when it passed the gate.
    pub(super) runs: Trail<bool>,
}

/// A handle, whatever its value, and whatever else must end with it.
#[derive(Default)]
pub(super) struct Subject {
    pub(super) handle: Option<Box<dyn AnyHandle>>,
    /// Ends the thread that submitted it, and gives the handle if only that had it.
    pub(super) caller: Option<Box<dyn FnOnce() -> Subject>>,
}

pub(super) trait AnyHandle: Send {
    fn cancel(&self) -> bool;
    fn failure(self: Box<Self>) -> Option<ErrorKind>;
}

impl<T: Send> AnyHandle for Handle<T> {
    fn cancel(&self) -> bool {
        Handle::cancel(self)
    }

    fn failure(self: Box<Self>) -> Option<ErrorKind> {
        outcome(*self).err().map(|error| error.kind())
    }
}

impl<T: Send + 'static> From<Handle<T>> for Subject {
    fn from(handle: Handle<T>) -> Self {
        Self { handle: Some(Box::new(handle)), caller: None }
    }
}

impl Probe {
    fn closure(&self, fate: Fate) -> impl Fn() -> Result<Token, BoxError> + Send + Sync + use<> {
        let (probe, token) = (self.clone(), self.drops.token());
        move || {
            let _owned = &token;
            probe.gate.pass();
            probe.runs.push(current::is_cancelled());
            match fate {
                Fate::Error => Err("told to fail".into()),
                Fate::Panic => boom(),
                _ => Ok(probe.drops.token()),
            }
        }
    }
}

fn send<T: Send + 'static>(
    to: &Submitter,
    call: Call,
    f: impl FnOnce() -> Result<T, BoxError> + Send + 'static,
) -> Option<Handle<T>> {
    match call {
        Call::Execute => to.execute(|| drop(f())).map(|()| None).unwrap(),
        Call::Submit => Some(to.submit_fallible(f).unwrap()),
        Call::Run => Some(to.run_fallible(f)),
    }
}

/// Takes the task as far as `Moment::Pending`. Calling the result takes it into the queue.
pub(super) fn begin(
    case: Case,
    pool: &Pool,
    clock: &ManualClock,
    probe: &Probe,
) -> Box<dyn FnOnce() -> Subject> {
    let (Case { form, call, fate, .. }, f) = (case, probe.closure(case.fate));
    let task = match (form, pool.task(KIND)) {
        (Form::Priority, task) => task.priority(-1),
        (Form::Key, task) => task.key("key"),
        (Form::Bytes, task) => task.bytes(100),
        (Form::After, task) => task.after(DELAY),
        (Form::Timeout, task) => task.timeout(LIMIT),
        (_, task) => task,
    };
    let subject = match form {
        Form::Slot => {
            let slot = task.try_reserve().unwrap();
            return Box::new(move || {
                if call == Call::Submit {
                    return slot.submit_fallible(f).into();
                }
                slot.execute(move || drop(f()));
                Subject::default()
            });
        }
        Form::Step => {
            let (source, gate, input) =
                (sized(1, 1, 1).build().unwrap(), Gate::default(), probe.drops.token());
            let input = send(&source.task("input"), call, gate.before(|| Ok(input))).unwrap();
            let step = input.then(&task, move |_input| f());
            return Box::new(move || {
                gate.open();
                drain(&source);
                step.into()
            });
        }
        Form::Scoped => {
            let dropped = matches!(fate, Fate::DropQueued | Fate::DropRunning);
            // A failure is the scope's only if nobody reads it.
            in_scope(task, f, case.verdict().outcome.filter(|_| dropped))
        }
        Form::Repeat => {
            // A late `Break` would end the series well, although its run timed out.
            let flow = if fate == Fate::TimeOut {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            };
            let when = Repeat::fixed_delay(HOUR).stop_after_failures(1);
            task.repeat(when, move || f().map(|_| flow)).unwrap().into()
        }
        Form::InCaller => {
            pool.execute(probe.drops.task()).unwrap();
            let caller = background(move || send(&task, call, f));
            probe.gate.await_arrivals(1);
            let end = || caller.finish().map(Subject::from).unwrap_or_default();
            Subject { handle: None, caller: Some(Box::new(end)) }
        }
        _ => send(&task, call, f).map(Subject::from).unwrap_or_default(),
    };
    let clock = clock.clone();
    Box::new(move || {
        if form == Form::After {
            clock.advance(DELAY);
        }
        subject
    })
}

/// Submits a task that borrows `f`, from a scope that stays open until the test is done with it.
fn in_scope(
    task: Submitter,
    f: impl Fn() -> Result<Token, BoxError> + Send + Sync + 'static,
    failure: Option<ErrorKind>,
) -> Subject {
    let ((give, take), done) = (mpsc::channel(), Gate::default());
    let stay = done.task();
    let caller = background(move || {
        let ended = task.scope(|scope| {
            give.send(scope.submit_fallible(&f)?).unwrap();
            stay();
            Ok(())
        });
        assert_eq!(ended.err().map(|error| error.kind()), failure);
    });
    let end = move || {
        done.open();
        caller.finish();
        Subject::default()
    };
    Subject { caller: Some(Box::new(end)), ..take.recv_timeout(DEADLINE).unwrap().into() }
}
