//! What the tests share.

pub(crate) mod child;
#[cfg(feature = "postgres")]
pub(crate) mod pgbouncer;
#[cfg(feature = "postgres")]
pub(crate) mod postgres;
#[cfg(feature = "postgres")]
pub(crate) mod proxy;
pub(crate) mod puppet;
#[cfg(feature = "postgres")]
pub(crate) mod session;
pub(crate) mod site;

use std::thread;
use std::time::{Duration, Instant};

use millpond::Pool;
use millpond_store::{Job, JobId, JobState, JobStatus, Jobs, WorkerBuilder};
use serde::{Deserialize, Serialize};

/// Longer than any test.
pub(crate) const HOUR: Duration = Duration::from_secs(3600);
/// How long to wait for what must happen. Only a failing test waits it out.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

/// Has three attempts, an hour apart.
#[derive(Serialize, Deserialize)]
pub(crate) struct Work(pub(crate) String);

impl Job for Work {
    const KIND: &'static str = "work";
    const MAX_ATTEMPTS: u32 = 3;
    type Output = String;

    fn backoff(_: u32) -> Duration {
        HOUR
    }
}

pub(crate) fn work(name: impl ToString) -> Work {
    Work(name.to_string())
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Other(pub(crate) u32);

impl Job for Other {
    const KIND: &'static str = "other";
    type Output = ();
}

/// It must not be repeated.
#[derive(Serialize, Deserialize)]
pub(crate) struct Once;

impl Job for Once {
    const KIND: &'static str = "once";
    const MAX_ATTEMPTS: u32 = 1;
    type Output = ();
}

pub(crate) fn pool(threads: usize) -> Pool {
    Pool::builder("jobs").threads(threads).build().unwrap()
}

/// A worker that polls often, and whose leases end only when a test ages them.
pub(crate) fn eager(jobs: &Jobs, pool: &Pool) -> WorkerBuilder {
    jobs.worker(pool).lease(HOUR).poll(Duration::from_millis(10))
}

/// A worker that polls once. While its pool is busy it is as good as frozen.
pub(crate) fn drowsy(jobs: &Jobs, pool: &Pool) -> WorkerBuilder {
    jobs.worker(pool).lease(HOUR).poll(HOUR)
}

/// Waits for something that another thread or process does, and that offers no signal.
#[track_caller]
pub(crate) fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "it never happened");
        thread::sleep(Duration::from_millis(5));
    }
}

#[track_caller]
pub(crate) fn until(mut holds: impl FnMut() -> bool) {
    eventually(|| holds().then_some(()));
}

#[track_caller]
pub(crate) fn reaches(jobs: &Jobs, id: JobId, state: JobState) -> JobStatus {
    eventually(|| jobs.status(id).ok().filter(|status| status.state == state))
}

#[track_caller]
pub(crate) fn finishes(jobs: &Jobs, id: JobId) -> JobStatus {
    eventually(|| jobs.status(id).ok().filter(|status| status.state.is_finished()))
}

/// The SQL snippet in a page of the manual.
pub(crate) fn sql_of(page: &str) -> &str {
    page.split_once("```sql\n").unwrap().1.split_once("```").unwrap().0
}
