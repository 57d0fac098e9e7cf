//! The one machine behind every combinator: watch some inputs until they decide an outcome.
//!
//! Values stay in their inputs until the decision, so the machine needs to know nothing of their
//! types. Whoever takes its state out, to decide or to stop, is the only one to go on.

use std::sync::Arc;
use std::task::{Wake, Waker};

use crate::error::Error;
use crate::handle::Handle;
use crate::handle::OnDrop;
use crate::helpers;
use crate::sync::Lock;
use crate::task::{Driver, Needs, Node, Promise, Stop, cascade};
use crate::time::Timekeeper;

/// What decides the outcome before the last input has settled, and cancels the others.
pub(super) enum Rule {
    /// Nothing does.
    Every,
    FirstFailure,
    FirstSuccess,
    /// Either of two: the work, or the countdown of its timeout.
    Timeout,
    /// The first failure, which cancels only later inputs. The first input's success calls this.
    InTurn(Box<dyn Fn() + Send + Sync>),
}

struct Combination<F> {
    rule: Rule,
    time: Option<Timekeeper>,
    open: Lock<Option<Open<F>>>,
}

struct Open<F> {
    /// `None` once it has been seen to settle.
    inputs: Vec<Option<Arc<dyn Node>>>,
    left: usize,
    /// It owns the inputs' handles, so dropping it passes a drop on.
    finish: F,
}

/// Watches `inputs`, of which there is at least one. `finish` is called once, with the index of the
/// one that settled last.
pub(super) fn combine<T, F>(
    inputs: Vec<Arc<dyn Node>>,
    rule: Rule,
    on_drop: OnDrop,
    finish: F,
) -> Handle<T>
where
    T: Send + 'static,
    F: FnMut(usize) -> Result<T, Error> + Send + 'static,
{
    let time = inputs.iter().find_map(|input| input.timekeeper());
    let open =
        Open { inputs: inputs.iter().cloned().map(Some).collect(), left: inputs.len(), finish };
    let promise = Promise::new(Combination { rule, time, open: Lock::new(Some(open)) });
    for (index, input) in inputs.iter().enumerate() {
        let arrival = Arc::new(Arrival { promise: Arc::clone(&promise), index });
        if !input.latch().subscribe(&Waker::from(Arc::clone(&arrival))) {
            arrival.note();
        }
    }
    Handle::pending(promise, on_drop)
}

struct Arrival<T, F> {
    promise: Arc<Promise<T, Combination<F>>>,
    index: usize,
}

impl<T: Send + 'static, F: FnMut(usize) -> Result<T, Error> + Send + 'static> Arrival<T, F> {
    /// It may be called twice, because a subscription can lose its race and still be woken.
    fn note(&self) {
        let Combination { rule, open, .. } = &self.promise.driver;
        let mut guard = open.lock();
        let Some(open) = guard.as_mut() else { return };
        let Some(input) = open.inputs[self.index].take() else { return };
        open.left -= 1;
        let decided = open.left == 0
            || match rule {
                Rule::Every => false,
                Rule::FirstFailure | Rule::InTurn(_) => input.has_failed(),
                Rule::FirstSuccess => !input.has_failed(),
                Rule::Timeout => true,
            };
        let decision = guard.take_if(|_| decided && self.promise.claim());
        drop(guard);
        match (decision, rule) {
            (Some(Open { inputs, mut finish, .. }), _) => {
                let outcome = finish(self.index);
                let spared = if matches!(rule, Rule::InTurn(_)) { self.index } else { 0 };
                cancel(inputs[spared..].iter().rev());
                helpers::dispose_unless_settling(finish);
                self.promise.fulfil(outcome);
            }
            (None, Rule::InTurn(next)) if !decided && self.index == 0 => next(),
            (None, _) => {}
        }
    }
}

impl<T: Send + 'static, F: FnMut(usize) -> Result<T, Error> + Send + 'static> Wake
    for Arrival<T, F>
{
    fn wake(self: Arc<Self>) {
        cascade::run(move || self.note());
    }
}

/// Callers begin with the last, so that a thread freed by one cancellation cannot start the next.
fn cancel<'a>(inputs: impl Iterator<Item = &'a Option<Arc<dyn Node>>>) {
    for input in inputs.flatten() {
        input.stop(Stop::Cancel);
    }
}

impl<F: Send + 'static> Driver for Combination<F> {
    fn stop(&self, why: Stop) {
        let Some(Open { inputs, finish, .. }) = self.open.lock().take() else { return };
        let in_turn = matches!(self.rule, Rule::InTurn(_));
        cascade::run(move || {
            match why {
                // A step owns its input's handle, so cancelling it first would only drop that.
                Stop::Cancel if in_turn => cancel(inputs.iter()),
                Stop::Cancel => cancel(inputs.iter().rev()),
                Stop::Drop => {}
            }
            helpers::dispose_unless_settling(finish);
        });
    }

    fn needs(&self) -> Needs<'_> {
        let open = self.open.lock();
        let Some(open) = open.as_ref() else { return Needs::Outside };
        let inputs = open.inputs.iter().flatten().cloned().collect();
        match self.rule {
            Rule::Every | Rule::FirstFailure => Needs::All(inputs),
            Rule::FirstSuccess => Needs::Any(inputs),
            Rule::Timeout => open.inputs[0].clone().map_or(Needs::Outside, Needs::Timed),
            Rule::InTurn(_) => Needs::Sequence(inputs),
        }
    }

    fn timekeeper(&self) -> Option<Timekeeper> {
        self.time.clone()
    }
}
