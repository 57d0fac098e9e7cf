//! The axes of the cross product, and what each case should come to.

use millpond::ErrorKind::{self, *};

/// What sets the task apart.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Form {
    Plain,
    Priority,
    Key,
    Bytes,
    After,
    Timeout,
    Slot,
    Step,
    Scoped,
    Repeat,
    InCaller,
}

/// How it is submitted; for a step, how its input is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Call {
    Execute,
    Submit,
    Run,
}

/// What is tried on it. If that has no effect, it returns a value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fate {
    Value,
    Error,
    Panic,
    CancelQueued,
    CancelRunning,
    DropQueued,
    DropRunning,
    Expire,
    TimeOut,
    Discard,
}

/// How the pool is stopped.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Stop {
    Shutdown,
    NowThenRun,
    NowThenDrop,
    CloseInGrace,
    CloseByForce,
    DropPool,
}

/// Where the task is when the pool is stopped. The stop comes before the fate of the same stage.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Moment {
    /// A timer not yet due, a step without its input, or an empty slot.
    Pending,
    Queued,
    Running,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Case {
    pub(super) form: Form,
    pub(super) call: Call,
    pub(super) fate: Fate,
    pub(super) stop: Option<(Stop, Moment)>,
}

/// What a case should come to. `None` is success.
pub(super) struct Verdict {
    pub(super) runs: bool,
    /// What the handle and the observer are told.
    pub(super) outcome: Option<ErrorKind>,
    /// What is reported as a failure that nobody read.
    pub(super) unread: Option<ErrorKind>,
    /// What the ledger counts, which differs once the task has left the pool.
    pub(super) counted: Option<ErrorKind>,
    /// Whether its closure, if it runs, is signalled.
    pub(super) signalled: bool,
}

impl Stop {
    fn is_forced(self) -> bool {
        matches!(self, Self::NowThenRun | Self::NowThenDrop | Self::CloseByForce)
    }
}

impl Case {
    /// Every case of this form that the API can express.
    pub(super) fn all(form: Form) -> Vec<Self> {
        use {Fate::*, Stop::*};
        let stops = [Shutdown, NowThenRun, NowThenDrop, CloseInGrace, CloseByForce, DropPool];
        let moments = [Moment::Pending, Moment::Queued, Moment::Running];
        let stops = stops.into_iter().flat_map(|stop| moments.map(|moment| Some((stop, moment))));
        let own = [Value, Error, Panic, Expire, TimeOut, Discard];
        let by_handle = [CancelQueued, CancelRunning, DropQueued, DropRunning];
        let mut cases = Vec::new();
        for stop in stops.chain([None]) {
            for fate in own.into_iter().chain(by_handle) {
                let calls = [Call::Execute, Call::Submit, Call::Run];
                cases.extend(calls.map(|call| Self { form, call, fate, stop }));
            }
        }
        cases.retain(Self::is_possible);
        cases
    }

    fn is_possible(&self) -> bool {
        let Self { form, call, fate, stop } = *self;
        let has_call = match form {
            Form::Slot | Form::InCaller => call != Call::Run,
            Form::Step => call != Call::Execute,
            Form::Scoped | Form::Repeat => call == Call::Submit,
            _ => true,
        };
        let has_fate = match fate {
            Fate::Value | Fate::Panic | Fate::TimeOut => true,
            Fate::Error => call != Call::Execute,
            Fate::Expire | Fate::Discard => form != Form::InCaller,
            _ => call != Call::Execute && form != Form::InCaller,
        };
        let has_moment = match stop {
            Some((_, Moment::Pending)) => matches!(form, Form::After | Form::Slot | Form::Step),
            Some((_, Moment::Queued)) => form != Form::InCaller,
            _ => true,
        };
        has_call && has_fate && has_moment
    }

    pub(super) fn verdict(self) -> Verdict {
        let Self { form, call, fate, stop } = self;
        let early = stop.filter(|&(_, moment)| moment != Moment::Running).map(|(stop, _)| stop);
        let repeat_ends = form == Form::Repeat && early.is_some();
        let evicted = early.is_some_and(Stop::is_forced) && !repeat_ends;
        let late_slot = form == Form::Slot && matches!(stop, Some((_, Moment::Pending)));
        let spared =
            matches!(form, Form::After | Form::Slot | Form::Step | Form::Scoped | Form::Repeat);

        let unrun = match fate {
            _ if repeat_ends => Some(Cancelled),
            _ if evicted && (form == Form::Scoped || late_slot) => Some(Abandoned),
            Fate::CancelQueued => Some(Cancelled),
            Fate::DropQueued if call == Call::Run => Some(Cancelled),
            _ if evicted => (early != Some(Stop::NowThenRun)).then_some(Abandoned),
            Fate::Expire => Some(Expired),
            Fate::Discard if !spared && early.is_none() => Some(Discarded),
            _ => None,
        };
        // The closure always looks at its signal, so a forced stop interrupts it.
        let told_to_stop = early.is_none() && stop.is_some_and(|(stop, _)| stop.is_forced());
        let outcome = unrun.or(match fate {
            Fate::TimeOut if !evicted => Some(TimedOut),
            _ if told_to_stop => Some(Cancelled),
            Fate::Error => Some(Failed),
            Fate::Panic => Some(Panicked),
            Fate::CancelRunning => Some(Cancelled),
            Fate::DropRunning if call == Call::Run => Some(Cancelled),
            _ => None,
        });
        // A failure that comes after the task has ended has no handle left to go to. An error is
        // how such a task is expected to stop, so only a panic is reported.
        let own_failure = match fate {
            Fate::Error if !told_to_stop => Some(Failed),
            Fate::Panic => Some(Panicked),
            _ => None,
        };
        let unread = match unrun {
            None => own_failure.filter(|_| call == Call::Execute || told_to_stop),
            Some(_) => unrun.filter(|_| {
                evicted
                    && late_slot
                    && (call == Call::Execute
                        || matches!(fate, Fate::DropQueued | Fate::DropRunning))
            }),
        };
        Verdict {
            runs: unrun.is_none(),
            outcome,
            unread,
            counted: if evicted { Some(Abandoned) } else { outcome },
            signalled: told_to_stop || matches!(outcome, Some(Cancelled | TimedOut)),
        }
    }
}
