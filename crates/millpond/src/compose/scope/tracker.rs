//! What a scope still has to wait for, and its first failure.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::error::{Error, ErrorKind};
use crate::join::wait;
use crate::join::{self, OnSignal};
use crate::sync::{Guard, Lock};
use crate::task::{Node, Promise, Source, Stop, frame};
use crate::time::NEVER;

pub(super) type MemberId = u64;

/// A member, whatever the type of its value.
pub(super) trait Tracked: Send + Sync {
    fn set_id(&self, id: MemberId);

    fn task(&self) -> &Arc<dyn Source<()>>;

    /// Whether its own handle asked for it to be cancelled.
    fn was_stopped_by_handle(&self) -> bool;

    /// Empties its cell for good.
    fn drop_value(&self);
}

#[derive(Default)]
pub(super) struct Tracker(Lock<State>);

#[derive(Default)]
struct State {
    /// Tasks whose outcome nobody has taken.
    members: BTreeMap<MemberId, Arc<dyn Tracked>>,
    enlisted: MemberId,
    /// Closures that still exist.
    loans: usize,
    /// What `close` waits on. It settles with the last loan, or with a new member to help.
    gate: Option<Arc<Promise<()>>>,
    failure: Option<Error>,
}

/// Keeps the scope open.
pub(super) struct Loan(Arc<Tracker>);

impl Drop for Loan {
    fn drop(&mut self) {
        let mut state = self.0.0.lock();
        state.loans -= 1;
        if state.loans == 0 {
            open_gate(state);
        }
    }
}

fn open_gate(mut state: Guard<'_, State>) {
    let gate = state.gate.take();
    drop(state);
    if let Some(gate) = gate {
        gate.settle(Ok(()));
    }
}

impl Tracker {
    pub(super) fn lend(self: &Arc<Self>) -> Result<Loan, Error> {
        let mut state = self.0.lock();
        if state.failure.is_some() {
            return Err(Error::new(ErrorKind::Cancelled, "the scope has already failed"));
        }
        state.loans += 1;
        Ok(Loan(Arc::clone(self)))
    }

    pub(super) fn enlist(&self, member: Arc<dyn Tracked>) {
        let mut state = self.0.lock();
        state.enlisted += 1;
        let id = state.enlisted;
        member.set_id(id);
        state.members.insert(id, member);
        open_gate(state);
    }

    pub(super) fn has_failed(&self) -> bool {
        self.0.lock().failure.is_some()
    }

    /// Gives a settled member's outcome to its handle. `None` if the scope has taken it.
    pub(super) fn discharge(&self, id: MemberId) -> Option<Result<(), Error>> {
        let member = self.0.lock().members.remove(&id)?;
        member.task().take()
    }

    /// Takes a settled member's outcome for the scope, in one step, so that `close` cannot miss it.
    pub(super) fn inherit(&self, id: MemberId) {
        let mut state = self.0.lock();
        let Some(member) = state.members.remove(&id) else { return };
        match member.task().take() {
            // A cancel that its own handle asked for is no failure. One by a shutdown is.
            Some(Err(error))
                if error.kind() != ErrorKind::Cancelled || !member.was_stopped_by_handle() =>
            {
                Self::record(state, error);
            }
            _ => drop(state),
        }
    }

    /// Cancels every task, unless there has been a failure before this one.
    pub(super) fn fail(&self, error: Error) {
        Self::record(self.0.lock(), error);
    }

    fn record(mut state: Guard<'_, State>, error: Error) {
        if state.failure.is_some() {
            return drop((state, error));
        }
        state.failure = Some(error);
        let tasks: Vec<_> = state.members.values().map(|m| Arc::clone(m.task())).collect();
        drop(state);
        for task in tasks.iter().rev() {
            task.stop(Stop::Cancel);
        }
    }

    /// Returns when every task has settled, every closure is gone and every cell is empty.
    ///
    /// It never unwinds. A destructor of a value may add tasks, so it goes on until nothing is left.
    pub(super) fn close(&self) -> Option<Error> {
        let mut joined = 0;
        loop {
            let mut state = self.0.lock();
            if let Some((&id, member)) = state.members.range(joined + 1..).next() {
                let task = Arc::clone(member.task()) as Arc<dyn Node>;
                drop(state);
                // Once a signal has cancelled the tasks, the scope still has to wait for them.
                let join = || join::until_settled(&task, OnSignal::Leave);
                match if self.has_failed() { frame::detached(join) } else { join() } {
                    Ok(()) => joined = id,
                    Err(error) => self.fail(error),
                }
            } else if state.loans > 0 {
                let gate = Arc::clone(state.gate.insert(Promise::new(())));
                drop(state);
                wait::until_settled(gate.latch(), NEVER);
            } else if let Some((&id, member)) = state.members.first_key_value() {
                let member = Arc::clone(member);
                drop(state);
                member.drop_value();
                self.inherit(id);
            } else {
                return state.failure.take();
            }
        }
    }
}
