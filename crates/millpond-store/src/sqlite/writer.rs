//! The thread that writes. Whatever arrives during one commit shares the next, and its `fsync`.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};
use std::{iter, slice};

use rusqlite::{Connection, ErrorCode, TransactionBehavior};

use super::files::Files;
use crate::lock::Lock;
use crate::reply::Reply;
use crate::{Error, ErrorKind};

/// How often it looks for other connections' commits, while that is wanted.
const LOOK: Duration = Duration::from_millis(10);
/// The most changes in one transaction, so that the lock is given up now and then.
const GROUP: usize = 1024;
/// How long a drop waits for the file to close. An unclosed file is whole too, with its log.
const CLOSE: Duration = Duration::from_millis(250);

/// Hears of commits by other connections.
pub(crate) trait Watcher: Send + Sync {
    /// Asked again after each write.
    fn is_watching(&self) -> bool;
    fn changed(&self);
}

trait Write: Send {
    fn apply(&mut self, connection: &Connection, files: &Files) -> rusqlite::Result<()>;
    fn answer(self: Box<Self>, committed: Result<(), Error>);
}

struct Pending<F, T> {
    change: F,
    value: Option<T>,
    reply: Reply<T>,
}

impl<T: Send, F: FnMut(&Connection, &Files) -> rusqlite::Result<T> + Send> Write for Pending<F, T> {
    fn apply(&mut self, connection: &Connection, files: &Files) -> rusqlite::Result<()> {
        self.value = Some((self.change)(connection, files)?);
        Ok(())
    }

    fn answer(self: Box<Self>, committed: Result<(), Error>) {
        let Self { value, reply, .. } = *self;
        if let Some(answer) = committed.map(|()| value).transpose() {
            reply.send(answer);
        }
    }
}

#[derive(Debug)]
pub(super) struct Writer {
    writes: Option<Sender<Box<dyn Write>>>,
    thread: ThreadId,
    closed: Lock<Receiver<()>>,
}

impl Writer {
    pub(super) fn start(
        files: Arc<Files>,
        connection: Connection,
        watcher: Arc<dyn Watcher>,
    ) -> Result<Self, Error> {
        let (writes, arriving) = mpsc::channel();
        let (closing, closed) = mpsc::channel();
        let thread = thread::Builder::new().name("millpond-sqlite".into()).spawn(move || {
            serve(&files, connection, &arriving, &*watcher);
            drop(closing);
        });
        let thread = thread.map_err(|error| {
            Error::new(ErrorKind::Other, format!("the store's thread could not start: {error}"))
        })?;
        let closed = Lock(Mutex::new(closed));
        Ok(Self { writes: Some(writes), thread: thread.thread().id(), closed })
    }

    pub(super) fn send<T: Send + 'static>(
        &self,
        change: impl FnMut(&Connection, &Files) -> rusqlite::Result<T> + Send + 'static,
        reply: Reply<T>,
    ) {
        if let Some(writes) = &self.writes {
            // A write that cannot be sent is dropped, and its reply says so.
            drop(writes.send(Box::new(Pending { change, value: None, reply })));
        }
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.writes = None;
        if thread::current().id() != self.thread {
            let _ = self.closed.lock().recv_timeout(CLOSE);
        }
    }
}

fn serve(
    files: &Files,
    mut connection: Connection,
    arriving: &Receiver<Box<dyn Write>>,
    watcher: &dyn Watcher,
) {
    let mut seen = None;
    let mut next_look = Instant::now();
    loop {
        let mut patience = Duration::MAX;
        if watcher.is_watching() {
            if Instant::now() >= next_look {
                let version = data_version(&connection).ok();
                if std::mem::replace(&mut seen, version) != version {
                    watcher.changed();
                }
                next_look = Instant::now() + LOOK;
            }
            patience = next_look.saturating_duration_since(Instant::now());
        }
        match arriving.recv_timeout(patience) {
            Ok(first) => {
                let group = iter::once(first).chain(arriving.try_iter()).take(GROUP).collect();
                write(files, &mut connection, group);
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}

fn data_version(connection: &Connection) -> rusqlite::Result<i64> {
    connection.prepare_cached("PRAGMA data_version")?.query_row([], |row| row.get(0))
}

fn write(files: &Files, connection: &mut Connection, mut group: Vec<Box<dyn Write>>) {
    let together = commit(files, connection, &mut group);
    // One large job on a nearly full disk must not keep the outcomes of others from being written.
    let apart = group.len() > 1
        && together.as_ref().is_err_and(|error| {
            matches!(error.kind(), ErrorKind::DiskFull | ErrorKind::Unreadable)
        });
    for mut write in group {
        let committed = if apart {
            commit(files, connection, slice::from_mut(&mut write))
        } else {
            together.clone()
        };
        write.answer(committed);
    }
}

fn commit(
    files: &Files,
    connection: &mut Connection,
    group: &mut [Box<dyn Write>],
) -> Result<(), Error> {
    let mut apply_all = |connection: &mut Connection| {
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        group.iter_mut().try_for_each(|write| write.apply(&transaction, files))?;
        transaction.commit()
    };
    files.check_unchanged()?;
    let mut committed = apply_all(connection);
    if committed.as_ref().is_err_and(|error| error.sqlite_error_code() == Some(ErrorCode::DiskFull))
    {
        // After a checkpoint the log is written again from its start, in space that it has already.
        let checkpoint = connection.query_row("PRAGMA wal_checkpoint", [], |_| Ok(()));
        committed = checkpoint.and_then(|()| apply_all(connection));
    }
    committed.map_err(|error| files.explain(&error))?;
    files.check_unchanged()
}
