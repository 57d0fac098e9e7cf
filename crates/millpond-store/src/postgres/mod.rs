//! A PostgreSQL database: a private thread talks to it, for callers on any thread or runtime.
//!
//! Nothing here relies on a session, so PgBouncer may hand each transaction to another one. SQL that
//! is built on it must do likewise: qualified names, `SET LOCAL`, and transaction-level locks.

mod connect;
mod connection;
mod defaults;
mod errors;
mod listen;
mod options;
mod param;
mod pool;
mod schema;
mod target;
mod tls;

use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::task::{JoinSet, LocalSet};

pub(crate) use self::connection::Connection;
pub(crate) use self::errors::{Failure, Result};
pub(crate) use self::param::Param;
pub(crate) use self::pool::Pool;
pub(crate) use self::schema::Schema;
use self::target::Target;
use crate::reply::{self, Reply};
use crate::{Error, ErrorKind};

/// The usual time for one call, from the wait for a connection to the last row.
pub(crate) const LIMIT: Duration = Duration::from_secs(10);

/// A handle to the thread. When the last clone is dropped, the thread finishes its calls and ends.
#[derive(Clone, Debug)]
pub(crate) struct Database {
    tasks: UnboundedSender<Task>,
    place: Arc<str>,
}

struct Task {
    start: Box<dyn FnOnce(Rc<Pool>) -> Started + Send>,
    is_awaited: bool,
}

type Started = Pin<Box<dyn Future<Output = ()>>>;

impl Database {
    /// Reads `url`, and libpq's variables and files. Only the first call connects.
    pub(crate) fn new(url: &str) -> Result<Self, Error> {
        let target = Target::parse(url)?;
        let place = target.place.as_str().into();
        let (tasks, inbox) = mpsc::unbounded_channel();
        start(target, inbox).map_err(|error| {
            Error::new(ErrorKind::Other, format!("cannot start a thread for {place}: {error}"))
        })?;
        Ok(Self { tasks, place })
    }

    /// Names the database in a message, as `the database "shop" at db.internal:5432`.
    pub(crate) fn place(&self) -> &str {
        &self.place
    }

    /// Runs `call` as [`Pool::call`] does, and does not block.
    pub(crate) fn send<T: 'static>(
        &self,
        limit: Duration,
        call: impl AsyncFnOnce(&Connection) -> Result<T> + Send + 'static,
        reply: Reply<T>,
    ) {
        self.spawn(async move |pool| reply.send(pool.call(limit, call).await));
    }

    /// Runs `call` as [`Pool::call`] does, and blocks for its answer.
    pub(crate) fn wait<T: Send + 'static>(
        &self,
        limit: Duration,
        call: impl AsyncFnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        reply::wait(|reply| self.send(limit, call, reply))
    }

    /// Runs `task` to its end on the thread, where it may use Tokio's timers and must not block.
    pub(crate) fn spawn(&self, task: impl AsyncFnOnce(&Pool) + Send + 'static) {
        self.submit(task, true);
    }

    /// As [`spawn`](Self::spawn), for a task that is dropped with the last handle, so it must not
    /// hold one.
    pub(crate) fn spawn_background(&self, task: impl AsyncFnOnce(&Pool) + Send + 'static) {
        self.submit(task, false);
    }

    /// Calls `ring` on the thread for each `NOTIFY` on `channel`, and whenever listening begins or
    /// resumes, as some may have been missed. It is a hint: with `pgbouncer=true` it never rings.
    pub(crate) fn listen(&self, channel: &'static str, ring: impl Fn() + Send + 'static) {
        self.spawn_background(async move |pool| listen::run(pool, channel, ring).await);
    }

    fn submit(&self, task: impl AsyncFnOnce(&Pool) + Send + 'static, is_awaited: bool) {
        let start = |pool: Rc<Pool>| -> Started { Box::pin(async move { task(&pool).await }) };
        // A task that is refused drops its reply, which tells the caller.
        let _ = self.tasks.send(Task { start: Box::new(start), is_awaited });
    }
}

fn start(target: Target, inbox: UnboundedReceiver<Task>) -> io::Result<()> {
    // The runtime is made on its own thread, because to drop one in async code panics.
    let (report, started) = std::sync::mpsc::channel();
    thread::Builder::new().name("millpond-pg".into()).spawn(move || {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        match builder.thread_name("millpond-dns").enable_all().build() {
            Ok(runtime) => {
                let _ = report.send(Ok(()));
                LocalSet::new().block_on(&runtime, serve(target, inbox));
            }
            Err(error) => drop(report.send(Err(error))),
        }
    })?;
    started.recv().map_err(io::Error::other)?
}

async fn serve(target: Target, mut inbox: UnboundedReceiver<Task>) {
    let pool = Rc::new(Pool::new(target));
    let (mut awaited, mut background) = (JoinSet::new(), JoinSet::new());
    let shrinking = Rc::clone(&pool);
    background.spawn_local(async move { shrinking.close_spare().await });
    while let Some(Task { start, is_awaited }) = inbox.recv().await {
        let tasks = if is_awaited { &mut awaited } else { &mut background };
        while tasks.try_join_next().is_some() {}
        tasks.spawn_local(start(Rc::clone(&pool)));
    }
    background.shutdown().await;
    while awaited.join_next().await.is_some() {}
    pool.close().await;
}
