//! A repeat outlives the request that started it, so it has a span of its own.

use std::ops::ControlFlow::Continue;

use millpond::Repeat;
use millpond::context::Local;
use tracing::span::{Attributes, Id};
use tracing::{Span, info_span};
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::{Layer, Registry};

use super::*;

static TENANT: Local<u32> = Local::new();

/// What happened to a span, by name.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    Opened { span: &'static str, parent: Option<&'static str> },
    Follows { span: &'static str, from: &'static str },
    Closed(&'static str),
}

struct Spans(Trail<Step>);

impl Layer<Registry> for Spans {
    fn on_new_span(&self, _: &Attributes<'_>, id: &Id, spans: Context<'_, Registry>) {
        let span = spans.span(id).unwrap();
        self.0.push(Step::Opened { span: span.name(), parent: span.parent().map(|p| p.name()) });
    }

    fn on_follows_from(&self, id: &Id, from: &Id, spans: Context<'_, Registry>) {
        let [span, from] = [id, from].map(|id| spans.span(id).unwrap().name());
        self.0.push(Step::Follows { span, from });
    }

    fn on_close(&self, id: Id, spans: Context<'_, Registry>) {
        self.0.push(Step::Closed(spans.span(&id).unwrap().name()));
    }
}

/// A repeat that was started inside a request, and has run three times.
struct Sweep {
    _pool: Pool,
    handle: Handle<()>,
    steps: Trail<Step>,
    /// The current span's name and the tenant, in each run.
    runs: Trail<(Option<&'static str>, Option<u32>)>,
}

impl Sweep {
    fn start(builder: Builder) -> Self {
        let (steps, runs) = (Trail::default(), Trail::default());
        let subscriber = tracing_subscriber::registry().with(Spans(steps.clone()));
        tracing::subscriber::set_global_default(subscriber).unwrap();
        let ((pool, clock), its_runs) = (clocked(builder), runs.clone());
        let run = move || {
            its_runs.push((Span::current().metadata().map(|span| span.name()), TENANT.get()));
            Ok(Continue(()))
        };
        let start = || pool.task("sweep").after(SECOND).repeat(Repeat::fixed_rate(SECOND), run);
        let handle = info_span!("request").in_scope(|| TENANT.scope(7, start)).unwrap();
        for n in 1..=3 {
            clock.advance(SECOND);
            reaches(&pool, |s| s.tasks.succeeded == n && s.scheduled == 1);
        }
        Self { _pool: pool, handle, steps, runs }
    }

    #[track_caller]
    fn await_step(&self, step: Step) {
        eventually(|| self.steps.items().contains(&step).then_some(()).ok_or(self.steps.items()));
    }
}

#[test]
fn the_requests_span_closes_while_the_repeat_lives() {
    isolated(|| {
        let sweep = Sweep::start(sized(1, 1, 4));
        sweep.await_step(Step::Closed("request"));
        assert!(!sweep.handle.is_finished());
    });
}

#[test]
fn runs_are_in_a_root_span_that_follows_from_the_request() {
    isolated(|| {
        let sweep = Sweep::start(sized(1, 1, 4));
        assert_eq!(sweep.runs.items(), [(Some("repeat"), Some(7)); 3]);
        sweep.await_step(Step::Opened { span: "repeat", parent: None });
        sweep.await_step(Step::Follows { span: "repeat", from: "request" });
        sweep.handle.cancel();
        sweep.await_step(Step::Closed("repeat"));
    });
}

#[test]
fn foreign_context_does_not_bring_the_requests_span_back() {
    isolated(|| {
        let sweep = Sweep::start(sized(1, 1, 4).propagate(|| (), |(), task| task()));
        assert_eq!(sweep.runs.items(), [(Some("repeat"), Some(7)); 3]);
        sweep.await_step(Step::Closed("request"));
    });
}
