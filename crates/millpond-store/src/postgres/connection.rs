//! One connection, and the statements that run on it.

use std::cell::Cell;
use std::future::poll_fn;
use std::time::Duration;

use futures_util::future::join3;
use tokio::sync::broadcast;
use tokio::task::{self, AbortHandle};
use tokio::time::{self, Instant};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{AsyncMessage, Client, Row};

use super::connect::{Login, Route};
use super::defaults::Defaults;
use super::{Param, Result};

/// How long a cancel request or a goodbye may take.
const PARTING: Duration = Duration::from_secs(1);

/// Each statement is one round trip, and commits by itself outside [`transaction`]. It runs at
/// `READ COMMITTED` and may take all of the call's time, whatever the session's defaults are.
///
/// [`transaction`]: Self::transaction
pub(crate) struct Connection {
    client: Client,
    driver: Driver,
    route: Route,
    defaults: Defaults,
    /// The session may have other defaults by now than those that were read.
    may_have_drifted: Cell<bool>,
    /// Channels that were notified. It closes with the socket.
    notices: broadcast::Receiver<String>,
    in_transaction: Cell<bool>,
    /// A transaction could not be ended, so the session's state is unknown.
    is_broken: Cell<bool>,
    pub(super) is_listening: Cell<bool>,
    /// When the current call, or the last, runs out of time.
    pub(super) deadline: Instant,
    /// When the last call ended.
    pub(super) last_used: Instant,
}

/// The task that owns the socket, which would otherwise wait for a silent server for ever.
struct Driver(AbortHandle);

impl Drop for Driver {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Connection {
    /// Takes over a new session, and reads its defaults. Behind a pooler they are only a sample,
    /// since each transaction may get another session.
    pub(super) async fn start(
        login: Login,
        is_pooled: bool,
    ) -> Result<Self, tokio_postgres::Error> {
        let Login { client, mut socket, route } = login;
        let (notify, notices) = broadcast::channel(16);
        let driver = task::spawn_local(async move {
            while let Some(Ok(message)) = poll_fn(|cx| socket.poll_message(cx)).await {
                if let AsyncMessage::Notification(notice) = message {
                    let _ = notify.send(notice.channel().to_owned());
                }
            }
        });
        let driver = Driver(driver.abort_handle());
        let defaults: Defaults = Defaults::read(&client).await?;
        Ok(Self {
            client,
            driver,
            route,
            defaults,
            may_have_drifted: Cell::new(is_pooled),
            notices,
            in_transaction: Cell::new(false),
            is_broken: Cell::new(false),
            is_listening: Cell::new(false),
            deadline: Instant::now(),
            last_used: Instant::now(),
        })
    }

    pub(crate) async fn query(&self, sql: &str, params: &[&dyn Param]) -> Result<Vec<Row>> {
        self.run(async || self.client.query_typed(sql, &typed(params)).await).await
    }

    /// Fails unless there is exactly one row.
    pub(crate) async fn query_one(&self, sql: &str, params: &[&dyn Param]) -> Result<Row> {
        self.run(async || self.client.query_typed_one(sql, &typed(params)).await).await
    }

    /// Fails if there is more than one row.
    pub(crate) async fn query_opt(&self, sql: &str, params: &[&dyn Param]) -> Result<Option<Row>> {
        self.run(async || self.client.query_typed_opt(sql, &typed(params)).await).await
    }

    /// Gives the number of rows that changed.
    pub(crate) async fn execute(&self, sql: &str, params: &[&dyn Param]) -> Result<u64> {
        self.run(async || self.client.execute_typed(sql, &typed(params)).await).await
    }

    /// Runs statements that are separated by semicolons.
    pub(crate) async fn batch(&self, sql: &str) -> Result<()> {
        self.run(async || self.client.batch_execute(sql).await).await
    }

    /// Sends a statement as it is if the session's defaults suit it, and otherwise inside a
    /// transaction that replaces them.
    async fn run<T>(
        &self,
        statement: impl AsyncFn() -> Result<T, tokio_postgres::Error>,
    ) -> Result<T> {
        if self.in_transaction.get() {
            return Ok(statement().await?);
        }
        if !self.may_have_drifted.get() && self.defaults.suit(self.time_left()) {
            // A reload of the server's configuration changes the defaults of open sessions.
            match statement().await {
                // The statement was rolled back, so it is safe to send again.
                Err(error) if error.code() == Some(&SqlState::T_R_SERIALIZATION_FAILURE) => {
                    self.may_have_drifted.set(true);
                }
                Err(error) if error.code() == Some(&SqlState::QUERY_CANCELED) => {
                    self.may_have_drifted.set(true);
                    return Err(error.into());
                }
                answer => return Ok(answer?),
            }
        }
        // The driver sends each request when it is first polled, and `join3` polls in order. So the
        // three share one round trip, and the server holds no lock while it waits for us. After a
        // failure, `COMMIT` rolls back.
        let begin: String = self.defaults.begin(self.time_left());
        let (begun, answer, committed) = join3(
            self.client.batch_execute(&begin),
            statement(),
            self.client.batch_execute("COMMIT"),
        )
        .await;
        if committed.is_err() {
            self.is_broken.set(true);
        }
        // If the transaction could not begin, that is why the statement failed.
        let value: T = answer.map_err(|error| begun.err().unwrap_or(error))?;
        committed?;
        Ok(value)
    }

    /// Runs `body` at `READ COMMITTED`, and commits unless it fails. It must pass on the failure of
    /// any statement. The server keeps the call's time limit too, so a client that is cut off does
    /// not keep its locks.
    pub(crate) async fn transaction<T>(&self, body: impl AsyncFnOnce() -> Result<T>) -> Result<T> {
        self.in_transaction.set(true);
        self.batch(&self.defaults.begin(self.time_left())).await?;
        let answer = body().await;
        let ended = self.batch(if answer.is_ok() { "COMMIT" } else { "ROLLBACK" }).await;
        self.in_transaction.set(ended.is_err());
        answer.and_then(|value| ended.map(|()| value))
    }

    fn time_left(&self) -> Duration {
        self.deadline.duration_since(Instant::now())
    }

    pub(super) fn defaults(&self) -> &Defaults {
        &self.defaults
    }

    pub(super) fn is_reusable(&self) -> bool {
        // Near its `idle_session_timeout`, the server may end the session as a statement arrives.
        let is_fresh = |timeout: Duration| self.last_used.elapsed() < timeout / 2;
        !self.client.is_closed()
            && !self.in_transaction.get()
            && !self.is_broken.get()
            && self.defaults.idle_timeout.is_none_or(is_fresh)
    }

    pub(super) fn notices(&self) -> broadcast::Receiver<String> {
        self.notices.resubscribe()
    }

    /// Asks the server to stop the statement: one that waits for a lock does not see a socket close.
    pub(super) async fn cancel(self) {
        let cancel = async {
            self.route.cancel(self.client.cancel_token()).await;
            // PgBouncer passes the request on only while this connection is open.
            self.client.check_connection().await
        };
        let _ = time::timeout(PARTING, cancel).await;
    }

    /// Says goodbye, which keeps a complaint out of the server's log.
    pub(super) async fn close(self) {
        let Self { client, driver: _driver, mut notices, .. } = self;
        drop(client);
        let _ = time::timeout(PARTING, async { while notices.recv().await.is_ok() {} }).await;
    }
}

fn typed<'a>(params: &[&'a dyn Param]) -> Vec<(&'a (dyn ToSql + Sync), Type)> {
    params.iter().map(|&param| (param as _, param.sql_type())).collect()
}
