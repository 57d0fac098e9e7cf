//! Has a registry sample and scrape what is being timed, as it would in production.

use std::hint::black_box;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use millpond::Pool;
use millpond_ops::{Error, Registry};

const SECOND: Duration = Duration::from_secs(1);
/// How far into the round the first sample and scrape fall: past its warm-up, within its span.
const INTO_THE_ROUND: Duration = Duration::from_millis(60);

static DISABLED: AtomicBool = AtomicBool::new(false);

/// For a round that counts the whole process's allocations or wake-ups.
pub fn disable() {
    DISABLED.store(true, Relaxed);
}

pub fn pool(pool: Pool) -> Pool {
    start(|registry| registry.register(&pool));
    pool
}

/// Watches until the process ends. A round is shorter than a second, so this returns only when the
/// first sample is nearly due.
pub fn start(register: impl FnOnce(&Registry) -> Result<(), Error>) {
    if DISABLED.load(Relaxed) {
        return;
    }
    let registry = Registry::builder().build().unwrap();
    register(&registry).unwrap();
    thread::spawn(move || {
        loop {
            thread::sleep(SECOND);
            black_box(registry.prometheus());
        }
    });
    thread::sleep(SECOND - INTO_THE_ROUND);
}
