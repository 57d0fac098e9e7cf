//! Applies the pool's time limit to async attempts, also when it changes while they run.

use std::future::poll_fn;
use std::mem;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use millpond::Pool;
use tokio::sync::watch;
use tokio::time::{Instant, timeout};

/// The shorter of the pool's `run_timeout` and its `deadline`, as they were last seen.
#[derive(Default)]
pub(super) struct TimeLimit(watch::Sender<Option<Duration>>);

impl TimeLimit {
    /// Reads the pool's settings, and wakes the running attempts if the limit has changed.
    pub(super) fn follow(&self, pool: &Pool) {
        self.0.send_if_modified(|limit| {
            let settings = pool.settings();
            let current = [settings.run_timeout, settings.deadline].into_iter().flatten().min();
            mem::replace(limit, current) != current
        });
    }

    /// Gives the output of `work`, or else drops it and gives the limit that it ran into.
    pub(super) async fn enforce<T>(
        &self,
        pool: &Pool,
        work: impl Future<Output = T>,
    ) -> Result<T, Duration> {
        self.follow(pool);
        let (started, mut limits) = (Instant::now(), self.0.subscribe());
        let mut work = pin!(work);
        loop {
            let limit = *limits.borrow_and_update();
            let mut change = pin!(limits.changed());
            let output_or_change = poll_fn(|context| match work.as_mut().poll(context) {
                Poll::Ready(output) => Poll::Ready(Some(output)),
                Poll::Pending => change.as_mut().poll(context).map(|_| None),
            });
            // With no limit it sets no timer, so the runtime need not have any.
            let output = match limit {
                None => output_or_change.await,
                Some(limit) => {
                    let left = limit.saturating_sub(started.elapsed());
                    timeout(left, output_or_change).await.map_err(|_| limit)?
                }
            };
            if let Some(output) = output {
                return Ok(output);
            }
        }
    }
}
