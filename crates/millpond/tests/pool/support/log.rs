//! The log, for a test that has to wait for a line from another thread.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use super::eventually;

/// What the global `tracing` subscriber has written.
#[derive(Clone, Default)]
pub(crate) struct Log(Arc<Mutex<Vec<u8>>>);

impl Log {
    /// Sets the global subscriber, so it is only for use inside [`super::isolated`].
    pub(crate) fn capture() -> Self {
        let log = Self::default();
        let writer = log.clone();
        tracing_subscriber::fmt().with_writer(move || writer.clone()).without_time().init();
        log
    }

    /// The lines so far that contain `part`.
    pub(crate) fn lines_with(&self, part: &str) -> Vec<String> {
        let text = String::from_utf8_lossy(&self.0.lock().unwrap()).into_owned();
        text.lines().filter(|line| line.contains(part)).map(str::to_owned).collect()
    }

    /// Waits for the first line that contains `part`.
    #[track_caller]
    pub(crate) fn await_line(&self, part: &str) -> String {
        eventually(|| self.lines_with(part).into_iter().next().ok_or_else(|| self.lines_with("")))
    }
}

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
