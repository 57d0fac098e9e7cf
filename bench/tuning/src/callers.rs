//! Callers of real pools. They arrive at random, and no slower when a pool is in trouble.

use std::sync::{Arc, Mutex};
use std::thread::sleep;
use std::time::{Duration, Instant};

use millpond::{Builder, Error, Growth, Pool};

/// A pool of `size` threads, or with `None` an adaptive one of 2 to 200.
pub fn sized(size: Option<usize>, deadline: Duration) -> Result<Pool, Error> {
    let builder: Builder = Pool::builder("orders").deadline(deadline);
    match size {
        Some(threads) => builder.threads(threads).build(),
        None => builder.core_threads(2).max_threads(200).growth(Growth::Adaptive).build(),
    }
}

pub fn label(size: Option<usize>) -> String {
    size.map_or("Adaptive".to_owned(), |threads| format!("{threads} threads"))
}

/// Sends each task to one of `pools`, and gives the results that came in time in each second.
///
/// `rate` and `work` are told the second. `work` says whether it succeeded.
pub fn call(
    pools: &[Pool],
    seconds: usize,
    rate: impl Fn(usize) -> f64,
    work: impl Fn(usize) -> bool + Send + Sync + 'static,
) -> Vec<f64> {
    let deadline: Duration = pools[0].settings().deadline.expect("callers have a deadline");
    let shared = Arc::new((work, Mutex::new(vec![0.0; seconds])));
    let (start, mut due) = (Instant::now(), Duration::ZERO);
    while due.as_secs() < seconds as u64 {
        sleep(due.saturating_sub(start.elapsed()));
        let (shared, arrived) = (Arc::clone(&shared), start + due);
        let task = move || {
            let (work, good) = &*shared;
            let second = || start.elapsed().as_secs() as usize;
            if work(second()) && arrived.elapsed() <= deadline {
                good.lock().unwrap().get_mut(second()).into_iter().for_each(|count| *count += 1.0);
            }
        };
        // A handle keeps the pool from logging each task that it sheds.
        drop(pools[fastrand::usize(..pools.len())].submit(task).map(|handle| handle.settled()));
        due +=
            Duration::from_secs_f64(-(1.0 - fastrand::f64()).ln() / rate(due.as_secs() as usize));
    }
    for pool in pools {
        drop(pool.close(deadline, Duration::from_secs(30)).join());
    }
    shared.1.lock().unwrap().clone()
}
