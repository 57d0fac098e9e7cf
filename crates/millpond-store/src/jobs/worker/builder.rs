//! Sets a worker up.

use std::collections::HashSet;
use std::sync::{Arc, Weak};
use std::time::Duration;
use std::{fmt, io, thread};

use millpond::{BoxError, Pool};

use super::body::Body;
use super::coordinator::{Coordinator, Terms};
use super::handler::Handler;
use super::{Attempt, Common, Owner, Worker};
use crate::jobs::exchange::Retention;
use crate::jobs::limits::{self, FOREVER};
use crate::jobs::schedule::{Schedule, Scheduler};
use crate::jobs::{Cron, Job, Jobs, NewJob};
use crate::{Error, ErrorKind};

const SHORTEST_LEASE: Duration = Duration::from_millis(100);
const SHORTEST_POLL: Duration = Duration::from_millis(1);

/// A [`Worker`]'s handlers and options.
#[must_use]
pub struct WorkerBuilder {
    jobs: Jobs,
    pool: Pool,
    handlers: Vec<Handler>,
    schedules: Vec<Result<Schedule, Error>>,
    terms: Terms,
}

impl WorkerBuilder {
    pub(in crate::jobs) fn new(jobs: Jobs, pool: Pool) -> Self {
        let retention = Retention { finished: Duration::from_secs(86_400), dead: None };
        let terms =
            Terms { lease: Duration::from_secs(15), poll: Duration::from_secs(1), retention };
        Self { jobs, pool, handlers: Vec::new(), schedules: Vec::new(), terms }
    }

    /// Runs jobs of type `J` with `handler`. A worker claims no kind that it has no handler for.
    ///
    /// An error or a panic is retried, unless it is [`Permanent`](crate::Permanent) or the attempts
    /// are spent. A job can run more than once, so make the handler safe to repeat.
    ///
    /// A handler that returns `Ok` after the pool's `run_timeout`, and never saw the signal, has
    /// succeeded, though the pool counts it as timed out. A payload that does not decode is an
    /// ordinary failure, since a newer worker may be able to read it.
    pub fn handle<J: Job>(
        mut self,
        handler: impl Fn(J, &Attempt) -> Result<J::Output, BoxError> + Send + Sync + 'static,
    ) -> Self {
        self.handlers.push(Handler::new::<J>(Body::blocking(handler)));
        self
    }

    /// Runs jobs of type `J` as tasks on `runtime`, each under a permit of `limiter`, and at most
    /// 1,024 at once. They use none of the pool's threads. Handlers may share a limiter.
    ///
    /// The future is dropped on a cancel, a lost lease, the pool's `run_timeout` or `deadline`, or the
    /// signal of [`close`](Worker::close). The rest is as for [`handle`](Self::handle), and the pool
    /// counts their outcomes.
    ///
    /// A timeout is a failure. Pausing the pool stops claims. The limit is for this process, unless
    /// `limiter` draws on a fleet's budget.
    #[cfg(feature = "tokio")]
    #[track_caller]
    pub fn handle_async<J: Job, F>(
        mut self,
        runtime: &tokio::runtime::Handle,
        limiter: &millpond::Limiter,
        handler: impl Fn(J, Attempt) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<J::Output, BoxError>> + Send + 'static,
    {
        let body = super::body::AsyncBody::new(runtime, limiter, handler);
        self.handlers.push(Handler::new::<J>(Body::Async(body)));
        self
    }

    /// Enqueues `job` at each time of `cron`, once, however many workers have a schedule of this
    /// `name`. Any worker with a handler for its kind may run it.
    ///
    /// A new schedule begins with its next slot. If workers disagree on the expression or the zone,
    /// all follow the one that started last, though each enqueues its own payload. After a
    /// rollback, the old definition returns within three minutes. A schedule that leaves the code
    /// stops, and is listed as having no worker until it is deleted.
    pub fn schedule(mut self, name: impl Into<String>, cron: Cron, job: impl Into<NewJob>) -> Self {
        self.schedules.push(Schedule::new(name.into(), cron, job.into()));
        self
    }

    /// How long a job stays this worker's without word from it; default 15 s, at least 100 ms.
    ///
    /// It does not limit how long a job runs: the pool's `run_timeout` does.
    pub fn lease(mut self, lease: Duration) -> Self {
        self.terms.lease = lease.min(FOREVER);
        self
    }

    /// How often it renews leases, stores progress, learns of cancels and looks for jobs that it was
    /// not told of; default 1 s. It does so at least three times a lease.
    pub fn poll(mut self, interval: Duration) -> Self {
        self.terms.poll = interval;
        self
    }

    /// How long succeeded and cancelled jobs of its kinds are kept; default 24 hours.
    pub fn keep_finished(mut self, age: Duration) -> Self {
        self.terms.retention.finished = age.min(FOREVER);
        self
    }

    /// How long dead jobs of its kinds are kept; by default for good.
    pub fn keep_dead(mut self, age: Duration) -> Self {
        self.terms.retention.dead = Some(age.min(FOREVER));
        self
    }

    /// Starts claiming jobs, and enqueuing those of its schedules.
    pub fn start(self) -> Result<Worker, Error> {
        self.check()?;
        let Self { jobs, pool, handlers, schedules, terms } = self;
        let no_thread = |error: io::Error| {
            Error::new(ErrorKind::Other, format!("the worker's thread could not start: {error}"))
        };
        let schedules: Vec<Schedule> = schedules.into_iter().collect::<Result<_, _>>()?;
        let scheduler = (!schedules.is_empty())
            .then(|| Scheduler::start(jobs.clone(), schedules, terms.poll).map_err(no_thread))
            .transpose()?;
        let (inbox, memory) = Default::default();
        let common = Arc::new(Common {
            jobs,
            pool,
            handlers,
            inbox,
            memory,
            #[cfg(feature = "tokio")]
            time_limit: super::time_limit::TimeLimit::default(),
        });
        let coordinator = Coordinator::new(Arc::clone(&common), terms, scheduler);
        let thread = thread::Builder::new().name("millpond-jobs".into());
        thread.spawn(|| coordinator.run()).map_err(no_thread)?;
        let weak: Weak<Common> = Arc::downgrade(&common);
        millpond::wait_at_exit(weak);
        Ok(Worker(Arc::new(Owner(common))))
    }

    fn check(&self) -> Result<(), Error> {
        let invalid = |message: String| Err(Error::new(ErrorKind::Invalid, message));
        let Terms { lease, poll, .. } = self.terms;
        if lease < SHORTEST_LEASE {
            return invalid(format!("a lease lasts at least {SHORTEST_LEASE:?}, not {lease:?}"));
        }
        if poll < SHORTEST_POLL {
            return invalid(format!("polls are at least {SHORTEST_POLL:?} apart, not {poll:?}"));
        }
        if self.pool.state() != millpond::State::Running {
            return invalid(format!("pool {:?} is shut down", self.pool.name()));
        }
        if self.handlers.is_empty() && self.schedules.is_empty() {
            return invalid("a worker needs a handler; call `handle` before `start`".into());
        }
        let mut names: HashSet<&str> = HashSet::new();
        for Schedule { name, .. } in self.schedules.iter().flatten() {
            if !names.insert(name) {
                return invalid(format!("two schedules have the name {name:?}"));
            }
        }
        for (index, handler) in self.handlers.iter().enumerate() {
            let name = handler.kind.name;
            limits::check("kind", name, limits::KIND)?;
            if handler.kind.max_attempts == 0 {
                return invalid(format!("MAX_ATTEMPTS of {name:?} is 0; it counts the first too"));
            }
            if self.handlers[..index].iter().any(|earlier| earlier.kind.name == name) {
                return invalid(format!("two handlers have the kind {name:?}"));
            }
        }
        Ok(())
    }
}

impl fmt::Debug for WorkerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WorkerBuilder").field("kinds", &self.handlers).finish_non_exhaustive()
    }
}
