//! One connection, and the statements that run on it.

use std::cell::Cell;
use std::future::poll_fn;
use std::time::Duration;

use tokio::sync::broadcast;
use tokio::task::{self, AbortHandle};
use tokio::time::{self, Instant};
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{AsyncMessage, Client, Row};

use super::target::Target;
use super::tls::Tls;
use super::{Param, Result};

/// How long a cancel request or a goodbye may take.
const PARTING: Duration = Duration::from_secs(1);

/// Each statement is one round trip, and commits by itself outside [`transaction`].
///
/// [`transaction`]: Self::transaction
pub(crate) struct Connection {
    client: Client,
    driver: Driver,
    /// Channels that were notified. It closes with the socket.
    notices: broadcast::Receiver<String>,
    in_transaction: Cell<bool>,
    pub(super) is_listening: Cell<bool>,
    /// When the current call, or the last, runs out of time.
    pub(super) deadline: Instant,
}

/// The task that owns the socket, which would otherwise wait for a silent server for ever.
struct Driver(AbortHandle);

impl Drop for Driver {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Connection {
    pub(super) async fn open(target: &Target) -> Result<Self> {
        let (client, mut socket) = target.config.connect(target.tls.clone()).await?;
        let (notify, notices) = broadcast::channel(16);
        let driver = task::spawn_local(async move {
            while let Some(Ok(message)) = poll_fn(|cx| socket.poll_message(cx)).await {
                if let AsyncMessage::Notification(notice) = message {
                    let _ = notify.send(notice.channel().to_owned());
                }
            }
        });
        Ok(Self {
            client,
            driver: Driver(driver.abort_handle()),
            notices,
            in_transaction: Cell::new(false),
            is_listening: Cell::new(false),
            deadline: Instant::now(),
        })
    }

    pub(crate) async fn query(&self, sql: &str, params: &[&dyn Param]) -> Result<Vec<Row>> {
        Ok(self.client.query_typed(sql, &typed(params)).await?)
    }

    /// Fails unless there is exactly one row.
    pub(crate) async fn query_one(&self, sql: &str, params: &[&dyn Param]) -> Result<Row> {
        Ok(self.client.query_typed_one(sql, &typed(params)).await?)
    }

    /// Fails if there is more than one row.
    pub(crate) async fn query_opt(&self, sql: &str, params: &[&dyn Param]) -> Result<Option<Row>> {
        Ok(self.client.query_typed_opt(sql, &typed(params)).await?)
    }

    /// Gives the number of rows that changed.
    pub(crate) async fn execute(&self, sql: &str, params: &[&dyn Param]) -> Result<u64> {
        Ok(self.client.execute_typed(sql, &typed(params)).await?)
    }

    /// Runs statements that are separated by semicolons.
    pub(crate) async fn batch(&self, sql: &str) -> Result<()> {
        Ok(self.client.batch_execute(sql).await?)
    }

    /// Runs `body` at `READ COMMITTED`, and commits unless it fails. It must pass on the failure of
    /// any statement. The server keeps the call's time limit too, so a client that is cut off does
    /// not keep its locks.
    pub(crate) async fn transaction<T>(&self, body: impl AsyncFnOnce() -> Result<T>) -> Result<T> {
        let left = self.deadline.duration_since(Instant::now()).as_millis() + 1;
        self.in_transaction.set(true);
        self.batch(&format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED;
             SET LOCAL statement_timeout = {left};
             SET LOCAL idle_in_transaction_session_timeout = {left}"
        ))
        .await?;
        let answer = body().await;
        let ended = self.batch(if answer.is_ok() { "COMMIT" } else { "ROLLBACK" }).await;
        self.in_transaction.set(ended.is_err());
        answer.and_then(|value| ended.map(|()| value))
    }

    pub(super) fn is_reusable(&self) -> bool {
        !self.client.is_closed() && !self.in_transaction.get()
    }

    pub(super) fn notices(&self) -> broadcast::Receiver<String> {
        self.notices.resubscribe()
    }

    /// Asks the server to stop the statement: one that waits for a lock does not see a socket close.
    pub(super) async fn cancel(self, tls: Tls) {
        let cancel = async {
            self.client.cancel_token().cancel_query(tls).await?;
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
