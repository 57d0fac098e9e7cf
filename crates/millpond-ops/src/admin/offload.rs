//! Runs calls that may block on threads of their own, a bounded number at a time.
//!
//! The other calls wait here, where giving up leaves nothing behind to be run by surprise later.
//! The threads are our own, because a mounted service cannot count on the program's blocking pool
//! having one to spare, and must not fill that pool with calls that hang.

use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use tokio::sync::{Semaphore, oneshot};
use tokio::time::timeout;

/// How long a call waits for a thread.
const TURN_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a request waits for a call that has started.
pub(super) const CALL_TIMEOUT: Duration = Duration::from_secs(20);

pub(super) struct Offload {
    thread_name: &'static str,
    /// A permit for each request that is waiting, for a thread or for its answer.
    requests: Semaphore,
    /// A permit for each thread. A call that hangs keeps its permit after its request has left.
    threads: Arc<Semaphore>,
    turn_timeout: Duration,
    call_timeout: Duration,
}

/// Why a call gave no result.
#[derive(Debug)]
pub(super) enum NoResult {
    /// It never started, because earlier calls hold every thread.
    Busy,
    /// It never started, because the system refused a thread.
    NoThread(io::Error),
    Panicked,
    /// It is still running.
    TimedOut,
}

impl Offload {
    pub(super) fn new(thread_name: &'static str, max_threads: usize, max_requests: usize) -> Self {
        Self {
            thread_name,
            requests: Semaphore::new(max_requests),
            threads: Arc::new(Semaphore::new(max_threads)),
            turn_timeout: TURN_TIMEOUT,
            call_timeout: CALL_TIMEOUT,
        }
    }

    /// Whatever `call` owns is dropped before its result is returned.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        call: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, NoResult> {
        let _place = self.requests.try_acquire().map_err(|_| NoResult::Busy)?;
        let turn = timeout(self.turn_timeout, Arc::clone(&self.threads).acquire_owned()).await;
        let Ok(Ok(turn)) = turn else { return Err(NoResult::Busy) };

        let (answer, answered) = oneshot::channel();
        let work = move || {
            let result = call();
            drop(turn);
            let _ = answer.send(result);
        };
        let builder = thread::Builder::new().name(self.thread_name.into());
        builder.spawn(work).map_err(NoResult::NoThread)?;

        match timeout(self.call_timeout, answered).await {
            Ok(result) => result.map_err(|_| NoResult::Panicked),
            Err(_) => Err(NoResult::TimedOut),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[tokio::test]
    async fn a_call_that_hangs_keeps_its_thread_until_it_returns() {
        let mut offload = Offload::new("test", 1, 8);
        offload.call_timeout = Duration::ZERO;
        offload.turn_timeout = Duration::ZERO;
        let (release, gate) = mpsc::channel::<()>();
        assert!(matches!(offload.run(move || gate.recv()).await, Err(NoResult::TimedOut)));
        assert!(matches!(offload.run(|| ()).await, Err(NoResult::Busy)));

        drop(release);
        offload.call_timeout = Duration::from_secs(60);
        offload.turn_timeout = Duration::from_secs(60);
        assert!(matches!(offload.run(|| 42).await, Ok(42)));
    }
}
