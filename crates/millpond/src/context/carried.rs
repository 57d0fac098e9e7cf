//! The context that one task carries from its submission to its run.

use std::sync::Arc;

use tracing::subscriber::NoSubscriber;
use tracing::{Dispatch, Span, dispatcher};

use super::local::Locals;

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
}

pub(crate) struct Carried {
    span: Span,
    locals: Locals,
    /// Innermost first.
    wraps: Vec<Wrap>,
}

impl Carried {
    /// The failure of a task that was never entered.
    pub(crate) const SKIPPED: &str = "a `wrap` given to `propagate` did not call it";

    /// Whether [`capture`](Self::capture) would find anything.
    #[inline]
    pub(crate) fn is_needed(propagators: &[Propagator]) -> bool {
        !propagators.is_empty() || Locals::any() || in_span()
    }

    /// The calling thread's context, or `None` if it has none.
    #[inline]
    pub(crate) fn capture(propagators: &[Propagator]) -> Option<Self> {
        Self::is_needed(propagators).then(|| Self::current(propagators))
    }

    fn current(propagators: &[Propagator]) -> Self {
        Self {
            span: Span::current(),
            locals: Locals::current(),
            wraps: propagators.iter().rev().map(|propagator| (propagator.0)()).collect(),
        }
    }

    /// The span and locals again. Foreign context is used up by a run, so it is left out.
    pub(crate) fn share(&self) -> Self {
        Self { span: self.span.clone(), locals: self.locals.clone(), wraps: Vec::new() }
    }

    /// Calls `task` inside this context, unless a foreign `wrap` fails to.
    pub(crate) fn enter(self, task: &mut dyn FnMut()) {
        let Self { span, locals, mut wraps } = self;
        locals.enter(|| Self::in_span(&span, || wrapped(&mut wraps, task)));
    }

    /// Like [`enter`](Self::enter), for a thread that is in the span and the locals already.
    pub(crate) fn enter_foreign(mut self, task: &mut dyn FnMut()) {
        wrapped(&mut self.wraps, task);
    }

    /// Enters `span`. A subscriber that was set for the submitting thread alone comes along.
    pub(crate) fn in_span<R>(span: &Span, f: impl FnOnce() -> R) -> R {
        match span.with_subscriber(|(_, dispatch)| dispatch.clone()) {
            Some(dispatch) if dispatcher::get_default(Dispatch::is::<NoSubscriber>) => {
                dispatcher::with_default(&dispatch, || span.in_scope(f))
            }
            _ => span.in_scope(f),
        }
    }
}

#[inline]
fn in_span() -> bool {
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
    while in_span() && left.0.len() < MAX_SPAN_DEPTH {
        let span = Span::current();
        span.with_subscriber(|(id, dispatch)| dispatch.exit(id));
        left.0.push(span);
    }
    Locals::default().enter(f)
}
