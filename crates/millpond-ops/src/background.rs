//! Threads that work about once a second, for as long as their owner lives.

use std::convert::Infallible;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::Instant;

use crate::clock::SECOND;
use crate::{Error, ErrorKind};

/// Dropping it ends the thread after its present turn. Nothing waits for that.
pub(crate) struct Background {
    _stop: Sender<Infallible>,
}

impl Background {
    /// Calls `work` at `first`, and then each second. Seconds that were missed are not made up.
    pub(crate) fn start(
        name: &str,
        first: Instant,
        mut work: impl FnMut() + Send + 'static,
    ) -> Result<Self, Error> {
        let (stop, stopped) = mpsc::channel();
        let life = move || {
            let mut due = first;
            while stopped.recv_timeout(due.saturating_duration_since(Instant::now()))
                == Err(RecvTimeoutError::Timeout)
            {
                work();
                due = (due + SECOND).max(Instant::now() + SECOND / 2);
            }
        };
        spawn(name, life)?;
        Ok(Self { _stop: stop })
    }
}

pub(crate) fn spawn(name: &str, life: impl FnOnce() + Send + 'static) -> Result<(), Error> {
    thread::Builder::new().name(name.into()).spawn(life).map(drop).map_err(|error| {
        Error::new(ErrorKind::Io, format!("the thread {name} could not start: {error}"))
    })
}
