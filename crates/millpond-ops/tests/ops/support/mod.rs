//! What the tests share.

mod callers;
mod jobs;
mod load;
mod service;

use std::thread;
use std::time::{Duration, Instant};

pub(crate) use callers::Callers;
pub(crate) use jobs::Jobs;
pub(crate) use load::Load;
pub(crate) use service::Service;

use millpond_ops::{Error, ErrorKind};

/// How long a test waits before it calls something a hang.
pub(crate) const DEADLINE: Duration = Duration::from_secs(60);

pub(crate) fn secs(n: u64) -> Duration {
    Duration::from_secs(n)
}

/// Waits for what another thread is about to do.
#[track_caller]
pub(crate) fn eventually(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < DEADLINE, "it never came true");
        thread::sleep(Duration::from_millis(1));
    }
}

#[track_caller]
pub(crate) fn assert_says(text: impl ToString, words: &str) {
    let text = text.to_string();
    assert!(text.contains(words), "{text:?} does not say {words:?}");
}

#[track_caller]
pub(crate) fn assert_refused<T>(result: Result<T, Error>, kind: ErrorKind, words: &str) {
    let Err(error) = result else { panic!("it was not refused") };
    assert_eq!(error.kind(), kind, "{error}");
    assert_says(error, words);
}
