//! A few connections, opened when they are needed, and the time limit on every use of one.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::task;
use tokio::time::{self, Instant};

use super::connect::Connector;
use super::target::Target;
use super::{Connection, Result};
use crate::{Error, ErrorKind};

const CONNECTIONS: usize = 4;

/// A connection that has not been used for about this long is closed.
const SPARE: Duration = Duration::from_secs(60);

/// The connections, as a task on the database's thread sees them.
pub(crate) struct Pool {
    pub(super) target: Rc<Target>,
    connector: Connector,
    /// A call holds a permit, and opens a connection only if none is idle.
    permits: Arc<Semaphore>,
    /// The last is used first, so that calls which never overlap need one connection.
    idle: RefCell<Vec<Connection>>,
}

impl Pool {
    pub(super) fn new(target: Target) -> Self {
        let target = Rc::new(target);
        let connector = Connector::new(Rc::clone(&target));
        Self {
            target,
            connector,
            permits: Arc::new(Semaphore::new(CONNECTIONS)),
            idle: RefCell::default(),
        }
    }

    /// Runs `call` once, on a connection of its own, and opens one if need be. If all of that takes
    /// longer than `limit` it is `Unavailable`, and a write may or may not have happened.
    pub(crate) async fn call<T>(
        &self,
        limit: Duration,
        call: impl AsyncFnOnce(&Connection) -> Result<T>,
    ) -> Result<T, Error> {
        let deadline = Instant::now() + limit;
        let place = &self.target.place;
        let late = || {
            Error::new(ErrorKind::Unavailable, format!("{place} did not answer within {limit:.1?}"))
        };
        let permit = Arc::clone(&self.permits).acquire_owned();
        let permit = time::timeout_at(deadline, permit).await.map_err(|_| late())?;
        let mut connection: Connection = self.take(deadline).await?;
        connection.deadline = deadline;

        let Ok(answer) = time::timeout_at(deadline, call(&connection)).await else {
            // If the network has gone silent, each idle connection would cost another wait.
            self.idle.take();
            let cancel = connection.cancel();
            task::spawn_local(async move {
                cancel.await;
                drop(permit);
            });
            return Err(late());
        };
        connection.last_used = Instant::now();
        match &answer {
            Err(failure) if failure.needs_new_connection() => drop(self.idle.take()),
            _ if connection.is_reusable() => self.idle.borrow_mut().push(connection),
            _ => {}
        }
        answer.map_err(|failure| failure.explain(place))
    }

    async fn take(&self, deadline: Instant) -> Result<Connection, Error> {
        self.idle.borrow_mut().retain(Connection::is_reusable);
        let idle = self.idle.borrow_mut().pop();
        match idle {
            Some(connection) => Ok(connection),
            None => Box::pin(self.connector.connect(deadline)).await,
        }
    }

    /// Gives back the connections that a burst has left behind. It never returns.
    pub(super) async fn close_spare(&self) {
        loop {
            time::sleep(SPARE).await;
            let is_spare = |idle: &mut Connection| {
                !idle.is_listening.get() && idle.last_used.elapsed() > SPARE
            };
            for connection in self.idle.borrow_mut().extract_if(.., is_spare) {
                task::spawn_local(connection.close());
            }
        }
    }

    pub(super) async fn close(&self) {
        for connection in self.idle.take() {
            connection.close().await;
        }
    }
}
