//! The standard task, and proof that every one of them ran.
//!
//! Each thread adds to a cache line of its own with plain stores. The waiter reads the lines only
//! once it has submitted everything, and sleeps between readings.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::thread;
use std::time::Duration;

use crossbeam_utils::CachePadded;

/// How many threads of one process can record tasks.
pub const MOST_THREADS: usize = 4_096;
const POLL: Duration = Duration::from_micros(20);

/// Written by one thread. `count` is published last, so it vouches for `sum`.
struct Line {
    count: AtomicU64,
    sum: AtomicU64,
}

static LINES: [CachePadded<Line>; MOST_THREADS] =
    [const { CachePadded::new(Line { count: AtomicU64::new(0), sum: AtomicU64::new(0) }) }; _];
static CLAIMED: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static OWN: Cell<Option<&'static Line>> = const { Cell::new(None) };
}

#[cold]
fn claim() -> &'static Line {
    let line = LINES.get(CLAIMED.fetch_add(1, Relaxed)).expect("too many threads to tally");
    OWN.set(Some(line));
    line
}

/// Notes that task `number` ran.
#[inline]
pub fn record(number: u64) {
    let line = OWN.get().unwrap_or_else(claim);
    line.sum.store(line.sum.load(Relaxed).wrapping_add(number), Relaxed);
    line.count.store(line.count.load(Relaxed) + 1, Release);
}

/// A closure that captures `WORDS` × 8 bytes, reads them all and returns `number`.
#[inline]
pub fn echo<const WORDS: usize>(number: u64) -> impl FnOnce() -> u64 + Send + 'static {
    let words = [number; WORDS];
    move || words.into_iter().fold(0, |all, word| all | word)
}

/// The standard task with a result: captures 24 bytes and returns `number`.
#[inline]
pub fn value(number: u64) -> impl FnOnce() -> u64 + Send + 'static {
    echo::<3>(number)
}

/// The standard task with no result: captures 24 bytes and records `number`.
#[inline]
pub fn task(number: u64) -> impl FnOnce() + Send + 'static {
    let value = value(number);
    move || record(value())
}

fn totals() -> (u64, u64) {
    LINES.iter().take(CLAIMED.load(Relaxed)).fold((0, 0), |(count, sum), line| {
        (count + line.count.load(Acquire), sum.wrapping_add(line.sum.load(Relaxed)))
    })
}

/// Calls `submit`, then waits until tasks `0..tasks` have run, and checks their count and checksum.
pub fn complete(tasks: u64, submit: impl FnOnce()) {
    let (count_before, sum_before) = totals();
    submit();
    loop {
        let (count, sum) = totals();
        if count - count_before >= tasks {
            assert_eq!(count - count_before, tasks, "too many tasks ran");
            assert_eq!(
                sum.wrapping_sub(sum_before),
                (0..tasks).sum::<u64>(),
                "the wrong tasks ran"
            );
            return;
        }
        thread::sleep(POLL);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn standard_tasks_capture_24_bytes() {
        assert_eq!(size_of_val(&task(1)), 24);
        assert_eq!(size_of_val(&value(1)), 24);
    }

    #[test]
    #[should_panic(expected = "the wrong tasks ran")]
    fn a_task_run_twice_does_not_hide_a_lost_one() {
        complete(3, || [0, 1, 1].into_iter().for_each(record));
    }
}
