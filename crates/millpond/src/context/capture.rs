//! The context that one task carries from its submission to its run.

use std::sync::Arc;

use tracing::{Span, dispatcher};

use super::local::Locals;
use crate::log;

/// A subscriber that still has a current span after this many exits is not keeping a stack.
const MAX_SPAN_DEPTH: usize = 256;

/// Runs a task inside one piece of foreign context.
type Wrap = Box<dyn FnOnce(&mut dyn FnMut()) + Send>;

/// The two functions given to `Builder::propagate`, with their context type erased.
pub(crate) struct Propagator(Box<dyn Fn() -> Wrap + Send + Sync>);

impl Propagator {
    pub(crate) fn new<C: Send + 'static>(
        get: impl Fn() -> C + Send + Sync + 'static,
        wrap: impl Fn(C, &mut dyn FnMut()) + Send + Sync + 'static,
    ) -> Self {
        let wrap = Arc::new(wrap);
        Self(Box::new(move || {
            let (context, wrap) = (get(), Arc::clone(&wrap));
            Box::new(move |task| wrap(context, task))
        }))
    }

    #[allow(clippy::box_collection, reason = "it is how they are stored")]
    fn capture_all(propagators: &[Self]) -> Box<Vec<Wrap>> {
        Box::new(propagators.iter().rev().map(|propagator| (propagator.0)()).collect())
    }
}

pub(crate) struct TaskContext {
    span: Span,
    locals: Locals,
    /// Innermost first.
    #[allow(clippy::box_collection, reason = "rare, and every task in a span pays for its size")]
    wraps: Option<Box<Vec<Wrap>>>,
}

impl TaskContext {
    /// The failure of a task that was never entered.
    pub(crate) const SKIPPED: &str = "a `wrap` given to `propagate` did not call it";

    /// Whether [`capture`](Self::capture) would find anything. It costs less when it would not.
    #[inline]
    pub(crate) fn exists(propagators: &[Propagator]) -> bool {
        !propagators.is_empty() || Locals::any() || has_span()
    }

    /// The calling thread's context, or `None` if it has none.
    pub(crate) fn capture(propagators: &[Propagator]) -> Option<Self> {
        let span = Span::current();
        if span.is_none() && propagators.is_empty() && !Locals::any() {
            return None;
        }
        let wraps = (!propagators.is_empty()).then(|| Propagator::capture_all(propagators));
        Some(Self { span, locals: Locals::current(), wraps })
    }

    /// The span and locals again. Foreign context is used up by a run, so it is left out.
    pub(crate) fn share(&self) -> Self {
        Self { span: self.span.clone(), locals: self.locals.clone(), wraps: None }
    }

    pub(crate) fn has_foreign(&self) -> bool {
        self.wraps.is_some()
    }

    /// Puts a root span that follows from this one in its place, so that this one can close.
    pub(crate) fn outlive_span(&mut self, root: impl FnOnce() -> Span) {
        let Some(dispatch) = self.span.with_subscriber(|(_, dispatch)| dispatch.clone()) else {
            return;
        };
        let root = dispatcher::with_default(&dispatch, root);
        root.follows_from(&self.span);
        self.span = root;
    }

    /// Calls `task` inside this context, unless a foreign `wrap` fails to.
    #[inline]
    pub(crate) fn enter(self, task: &mut dyn FnMut()) {
        let Self { span, locals, wraps } = self;
        locals.enter(|| in_span(&span, || wrapped(&mut unboxed(wraps), task)));
    }

    /// Like [`enter`](Self::enter), for a thread that is in the span and the locals already.
    pub(crate) fn enter_foreign(self, task: &mut dyn FnMut()) {
        wrapped(&mut unboxed(self.wraps), task);
    }
}

#[allow(clippy::box_collection, reason = "it is how they are stored")]
fn unboxed(wraps: Option<Box<Vec<Wrap>>>) -> Vec<Wrap> {
    wraps.map_or_else(Vec::new, |wraps| *wraps)
}

/// Enters `span`. A subscriber that was set for the submitting thread alone comes along.
#[inline]
pub(crate) fn in_span<R>(span: &Span, f: impl FnOnce() -> R) -> R {
    if !span.is_disabled()
        && !log::has_subscriber()
        && let Some(dispatch) = span.with_subscriber(|(_, dispatch)| dispatch.clone())
    {
        return dispatcher::with_default(&dispatch, || span.in_scope(f));
    }
    span.in_scope(f)
}

#[inline]
fn has_span() -> bool {
    dispatcher::get_default(|dispatch| dispatch.current_span().id().is_some())
}

fn wrapped(wraps: &mut Vec<Wrap>, task: &mut dyn FnMut()) {
    match wraps.pop() {
        Some(wrap) => wrap(&mut || wrapped(wraps, task)),
        None => task(),
    }
}

/// Runs `f` with the thread's spans and locals put aside, for a task that has its own.
pub(crate) fn suspended<R>(f: impl FnOnce() -> R) -> R {
    struct Reenter(Vec<Span>);

    impl Drop for Reenter {
        fn drop(&mut self) {
            for span in self.0.iter().rev() {
                span.with_subscriber(|(id, dispatch)| dispatch.enter(id));
            }
        }
    }

    let mut left = Reenter(Vec::new());
    while has_span() && left.0.len() < MAX_SPAN_DEPTH {
        let span = Span::current();
        span.with_subscriber(|(id, dispatch)| dispatch.exit(id));
        left.0.push(span);
    }
    Locals::default().enter(f)
}
