//! Carries a trace context from the code that enqueues a job to its handler.

use std::fmt;

use millpond::context::Local;

use super::limits;

type Get = Box<dyn Fn() -> Option<String> + Send + Sync>;
type Wrap = Box<dyn Fn(&str, &mut dyn FnMut()) + Send + Sync>;

/// The context of the job that is running, which the jobs that it enqueues inherit.
static RUNNING: Local<String> = Local::new();

#[derive(Default)]
pub(super) struct Tracer(pub(super) Option<(Get, Wrap)>);

impl Tracer {
    /// A context that cannot be stored is left behind: it must not cost the caller its job.
    pub(super) fn capture(&self) -> Option<String> {
        let context = self.0.as_ref().and_then(|(get, _)| get()).or_else(|| RUNNING.get())?;
        limits::check("trace context", &context, limits::TRACE).is_ok().then_some(context)
    }

    /// `None` if the user's `wrap` did not call `body`.
    pub(super) fn restore<T>(&self, context: Option<&str>, body: impl FnOnce() -> T) -> Option<T> {
        let Some(context) = context else { return Some(body()) };
        RUNNING.scope(context.to_owned(), || {
            let Some((_, wrap)) = &self.0 else { return Some(body()) };
            let mut body = Some(body);
            let mut value = None;
            wrap(context, &mut || value = body.take().map(|body| body()).or(value.take()));
            value
        })
    }
}

impl fmt::Debug for Tracer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Tracer")
    }
}
