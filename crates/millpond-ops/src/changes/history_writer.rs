//! Writes the history file on a thread of its own, so that a slow disk holds up no guard or expiry.

use std::sync::{Arc, Condvar, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{io, mem};

use crate::lock::Lock;
use crate::{Error, background};

/// The most bytes held back while the file cannot be written.
const MAX_UNWRITTEN: usize = 16 << 20;

pub(super) struct HistoryWriter {
    shared: Arc<Shared>,
    /// A write that takes longer than this is reported, and is no longer waited for.
    patience: Duration,
}

#[derive(Default)]
struct Shared {
    state: Lock<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// Lines stay here until they are on the disk.
    unwritten: Vec<u8>,
    is_write_wanted: bool,
    writing_since: Option<Instant>,
    /// Why the last write failed, until one succeeds.
    failure: Option<String>,
    is_closing: bool,
    has_closed: bool,
}

impl HistoryWriter {
    pub(super) fn start(
        patience: Duration,
        write: impl FnMut(&[u8]) -> io::Result<()> + Send + 'static,
    ) -> Result<Self, Error> {
        let shared: Arc<Shared> = Arc::default();
        let for_thread = Arc::clone(&shared);
        background::spawn("millpond-history", move || {
            for_thread.serve(write);
            for_thread.update(|state| state.has_closed = true);
        })?;
        Ok(Self { shared, patience })
    }

    /// Queues these lines, and tries again any that could not be written. It does not wait.
    pub(super) fn append(&self, lines: &[u8]) {
        let mut state = self.shared.state.lock();
        if state.unwritten.len() < MAX_UNWRITTEN {
            state.unwritten.extend(lines);
        }
        if !state.unwritten.is_empty() {
            state.is_write_wanted = true;
            self.shared.changed.notify_all();
        }
    }

    /// Waits until what is queued has been written, or has failed to be.
    pub(super) fn wait(&self) {
        self.wait_until(|state| !state.is_write_wanted && state.writing_since.is_none());
    }

    /// Why the latest changes may not be on the disk.
    pub(super) fn problem(&self) -> Option<String> {
        let state = self.shared.state.lock();
        let waited =
            state.writing_since.map(|since| since.elapsed()).filter(|it| *it >= self.patience);
        let is_slow =
            waited.map(|time| format!("the disk has not answered for {} s", time.as_secs()));
        is_slow.or_else(|| state.failure.clone())
    }

    fn wait_until(&self, is_done: impl Fn(&State) -> bool) {
        let mut state = self.shared.state.lock();
        while !is_done(&state) {
            let waited = state.writing_since.map_or(Duration::ZERO, |since| since.elapsed());
            if state.writing_since.is_some() && waited >= self.patience {
                return;
            }
            state = self.shared.wait(state, self.patience - waited);
        }
    }
}

/// The file is free for the next registry when this returns, unless its disk is stuck.
impl Drop for HistoryWriter {
    fn drop(&mut self) {
        self.append(&[]);
        self.shared.update(|state| state.is_closing = true);
        self.wait_until(|state| state.has_closed);
    }
}

impl Shared {
    fn serve(&self, mut write: impl FnMut(&[u8]) -> io::Result<()>) {
        let mut state = self.state.lock();
        loop {
            if mem::take(&mut state.is_write_wanted) && !state.unwritten.is_empty() {
                let lines = state.unwritten.clone();
                state.writing_since = Some(Instant::now());
                drop(state);
                let written = write(&lines);
                state = self.state.lock();
                if written.is_ok() {
                    state.unwritten.drain(..lines.len());
                }
                state.failure = written.err().map(|error| error.to_string());
                state.writing_since = None;
            } else if state.is_closing {
                return;
            } else {
                self.changed.notify_all();
                state = self.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
            }
        }
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state.lock());
        self.changed.notify_all();
    }

    fn wait<'a>(&self, state: MutexGuard<'a, State>, most: Duration) -> MutexGuard<'a, State> {
        self.changed.wait_timeout(state, most).unwrap_or_else(PoisonError::into_inner).0
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn a_stuck_disk_is_reported_and_then_gets_every_line() {
        let (release, gate) = mpsc::channel::<()>();
        let (disk, written) = mpsc::channel();
        let write = move |lines: &[u8]| {
            let _ = gate.recv();
            disk.send(lines.to_vec()).map_err(io::Error::other)
        };
        let writer = HistoryWriter::start(Duration::from_millis(1), write).unwrap();
        for line in [b"a", b"b"] {
            writer.append(line);
            writer.wait();
            assert!(writer.problem().unwrap().contains("has not answered"));
        }
        drop((release, writer));
        assert_eq!(written.iter().collect::<Vec<_>>().concat(), b"ab");
    }
}
