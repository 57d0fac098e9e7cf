//! Tries several hosts or addresses in order, without letting a silent one use up all the time.

use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::time::{self, Instant};

use crate::{Error, ErrorKind};

/// Gives the first success, or else each failure with its candidate's index, in order.
///
/// The next candidate starts when one fails, or when the latest has had `head_start` or its share
/// of the time until `deadline`. A slow one is not given up for that, and may still win. As in
/// libpq, no candidate starts after a failure that is no outage. Unless one that is running then
/// succeeds, that failure is the only one that is given.
pub(super) async fn first_success<T>(
    mut candidates: impl ExactSizeIterator<Item: Future<Output = Result<T, Error>>>,
    head_start: Duration,
    deadline: Instant,
) -> Result<T, Vec<(usize, Error)>> {
    let count: usize = candidates.len();
    let mut running = FuturesUnordered::new();
    let mut failures: Vec<(usize, Error)> = Vec::new();
    while !running.is_empty() || candidates.len() > 0 {
        let unstarted: usize = candidates.len();
        if let Some(candidate) = candidates.next() {
            running.push(async move { (count - unstarted, candidate.await) });
        }
        let finished = if unstarted > 1 {
            let share: Duration = deadline.duration_since(Instant::now()) / unstarted as u32;
            time::timeout(share.min(head_start), running.next()).await.ok().flatten()
        } else {
            running.next().await
        };
        match finished {
            Some((_, Ok(success))) => return Ok(success),
            Some((index, Err(error))) if error.kind() == ErrorKind::Unavailable => {
                failures.push((index, error));
            }
            Some((index, Err(refusal))) => {
                while let Some((_, outcome)) = running.next().await {
                    if let Ok(success) = outcome {
                        return Ok(success);
                    }
                }
                return Err(vec![(index, refusal)]);
            }
            None => {}
        }
    }
    failures.sort_by_key(|&(index, _)| index);
    Err(failures)
}
