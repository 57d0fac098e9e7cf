//! Every form of task, by every outcome, by every way and moment of stopping its pool.
//!
//! In each case the closure and its value are dropped once, the handle and the observer hear the
//! outcome that `Case::verdict` gives, and the ledger counts it once.

mod case;
mod subject;

use std::panic::catch_unwind;
use std::time::Duration;

use millpond::{
    ErrorKind, Handle, ManualClock, Pool, ShutdownReport, State, TaskStats, Unstarted, WhenFull,
};

use crate::support::*;
use case::{Case, Fate, Form, Moment, Stop};
use subject::{KIND, LIMIT, Probe, Subject};

/// A pool of one thread with room for one task, and what stopping it has given back.
struct Stage {
    case: Case,
    pool: Option<Pool>,
    clock: ManualClock,
    events: Recorder,
    unstarted: Vec<Unstarted>,
    report: Option<Handle<ShutdownReport>>,
}

impl Stage {
    fn new(case: Case) -> Self {
        let (clock, events) = (ManualClock::default(), Recorder::default());
        let policy = if case.form == Form::InCaller {
            WhenFull::CallerRuns
        } else {
            WhenFull::DiscardOldest
        };
        let builder = sized(1, 1, 1).when_full(policy).clock(&clock).observer(events.clone());
        let builder = match (case.form, case.fate) {
            (Form::Timeout, _) => builder,
            (_, Fate::Expire) => builder.queue_timeout(LIMIT),
            (_, Fate::TimeOut) => builder.run_timeout(LIMIT),
            _ => builder,
        };
        let pool = Some(builder.queue_bytes(100).build().unwrap());
        Self { case, pool, clock, events, unstarted: Vec::new(), report: None }
    }

    fn reach(&mut self, now: Moment) {
        let Some((stop, _)) = self.case.stop.filter(|&(_, moment)| moment == now) else { return };
        let pool = self.pool.as_ref().unwrap();
        match stop {
            Stop::Shutdown => pool.shutdown(),
            Stop::NowThenRun | Stop::NowThenDrop => self.unstarted = pool.shutdown_now(),
            Stop::CloseInGrace => self.report = Some(pool.close(HOUR, HOUR)),
            Stop::CloseByForce => {
                self.report = Some(pool.close(Duration::ZERO, HOUR));
                reaches(pool, |snapshot| snapshot.state != State::ShuttingDown);
            }
            Stop::DropPool => self.pool = None,
        }
    }

    /// Waits for `close`, and so abandons what that gave back.
    fn drop_report(&mut self) {
        assert!(self.report.take().is_none_or(|report| value(report).still_running.is_empty()));
    }

    /// Runs or drops what `shutdown_now` gave back. The result waits for that.
    fn release_unstarted(&mut self) -> impl FnOnce() + use<> {
        let mut tasks = std::mem::take(&mut self.unstarted);
        tasks.retain(|_| matches!(self.case.stop, Some((Stop::NowThenRun, _))));
        let runner =
            (!tasks.is_empty()).then(|| background(|| tasks.into_iter().for_each(Unstarted::run)));
        || runner.into_iter().for_each(|runner| runner.finish())
    }
}

fn play(case: Case) {
    let (mut stage, probe, verdict) = (Stage::new(case), Probe::default(), case.verdict());
    let pool = stage.pool.as_ref().unwrap();
    let (blocker, rival, terminated) = (occupy(pool, 1), pool.task("rival"), pool.terminated());
    let enqueue = subject::begin(case, pool, &stage.clock, &probe);
    stage.reach(Moment::Pending);
    let Subject { mut handle, caller } = enqueue();

    stage.reach(Moment::Queued);
    match case.fate {
        Fate::CancelQueued => _ = handle.as_ref().unwrap().cancel(),
        Fate::DropQueued => handle = None,
        Fate::Expire => stage.clock.advance(LIMIT),
        Fate::Discard => drop(rival.execute(probe.drops.task())),
        _ => {}
    }
    let await_unstarted = stage.release_unstarted();
    blocker.open();
    if verdict.runs {
        probe.gate.await_arrivals(1);
    } else {
        stage.drop_report();
    }

    stage.reach(Moment::Running);
    match case.fate {
        Fate::CancelRunning if verdict.runs => assert!(handle.as_ref().unwrap().cancel()),
        Fate::DropRunning => handle = None,
        Fate::TimeOut => stage.clock.advance(LIMIT),
        _ => {}
    }
    probe.gate.open();
    await_unstarted();
    stage.release_unstarted()();
    stage.drop_report();

    let heard = handle.map(|handle| handle.failure());
    let heard_by_caller = caller.and_then(|end| end().handle).map(|handle| handle.failure());
    if let Some(heard) = heard.or(heard_by_caller) {
        assert_eq!(heard, verdict.outcome, "the handle");
    }
    if let Some(pool) = &stage.pool {
        drain(pool);
        let (_, stats) = pool.snapshot().kinds.into_iter().find(|(kind, _)| *kind == KIND).unwrap();
        assert_eq!((stats.submitted, count(&stats, verdict.counted)), (1, 1), "{stats:?}");
    }
    value(terminated);

    probe.drops.await_live(0);
    assert_eq!(probe.runs.items(), Vec::from_iter(verdict.runs.then_some(verdict.signalled)));
    let mut settled = stage.events.settlements();
    settled.retain(|&(kind, _)| kind == KIND);
    assert_eq!(settled, [(KIND, verdict.outcome)], "the observer");
    assert_eq!(stage.events.unread(), Vec::from_iter(verdict.unread.map(|kind| (KIND, kind))));
}

fn count(stats: &TaskStats, outcome: Option<ErrorKind>) -> u64 {
    match outcome {
        None => stats.succeeded,
        Some(ErrorKind::Failed) => stats.failed,
        Some(ErrorKind::Panicked) => stats.panicked,
        Some(ErrorKind::Cancelled) => stats.cancelled,
        Some(ErrorKind::Expired) => stats.expired,
        Some(ErrorKind::TimedOut) => stats.timed_out,
        Some(ErrorKind::Discarded) => stats.discarded,
        Some(ErrorKind::Abandoned) => stats.abandoned,
        Some(other) => panic!("no case ends as {other:?}"),
    }
}

fn ends_once(form: Form) {
    let cases = Case::all(form);
    assert!(!cases.is_empty());
    // The failures that cases leave unread would flood standard error.
    isolated(|| {
        for case in cases {
            assert!(catch_unwind(|| play(case)).is_ok(), "in {case:?}");
        }
    });
}

#[test]
fn a_plain_task_ends_exactly_once() {
    ends_once(Form::Plain);
}

#[test]
fn a_task_with_a_priority_ends_exactly_once() {
    ends_once(Form::Priority);
}

#[test]
fn a_keyed_task_ends_exactly_once() {
    ends_once(Form::Key);
}

#[test]
fn a_task_with_bytes_ends_exactly_once() {
    ends_once(Form::Bytes);
}

#[test]
fn a_delayed_task_ends_exactly_once() {
    ends_once(Form::After);
}

#[test]
fn a_task_with_a_timeout_ends_exactly_once() {
    ends_once(Form::Timeout);
}

#[test]
fn a_task_in_a_slot_ends_exactly_once() {
    ends_once(Form::Slot);
}

#[test]
fn a_step_ends_exactly_once() {
    ends_once(Form::Step);
}

#[test]
fn a_scoped_task_ends_exactly_once() {
    ends_once(Form::Scoped);
}

#[test]
fn a_repeat_ends_exactly_once() {
    ends_once(Form::Repeat);
}

#[test]
fn a_task_run_by_its_caller_ends_exactly_once() {
    ends_once(Form::InCaller);
}
