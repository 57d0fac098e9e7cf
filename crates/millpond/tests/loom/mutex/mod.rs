//! The pool's own mutex. Loom's stands in for it in the other models, so these compile its source
//! beside a `futex` module that loom can schedule.

mod futex;
#[path = "../../../src/sync/mutex.rs"]
mod shipped;

use std::sync::Arc;

use futex::{MACHINE, Machine};
use loom::cell::Cell;
use shipped::Mutex;

use crate::{explore, spawn};

/// Starts a thread for each of `turns`, which takes the mutex that many times, and gives the count
/// that they kept under it. Loom fails the model if two uses of the `Cell` are not ordered.
fn count_under_the_mutex(machine: Machine, turns: &[usize]) -> usize {
    MACHINE.set(machine);
    let mutex = Arc::new(Mutex::new(Cell::new(0)));
    let count = |turns: usize| {
        let mutex = Arc::clone(&mutex);
        move || {
            for _ in 0..turns {
                let count = mutex.try_lock().unwrap_or_else(|| mutex.lock());
                count.set(count.get() + 1);
            }
        }
    };
    let threads: Vec<_> = turns.iter().map(|turns| spawn(count(*turns))).collect();
    threads.into_iter().for_each(|thread| thread.join().unwrap());
    mutex.try_lock().expect("every guard has been dropped").get()
}

/// A release may miss a new sleeper here, which then gets in because its sleep has a limit.
#[test]
fn holders_exclude_each_other_and_all_get_in_despite_stale_loads() {
    explore(3, || assert_eq!(count_under_the_mutex(Machine::Weak, &[2, 1]), 3));
}

/// The holder may release the mutex and take it again while the other is on its way to sleep.
#[test]
fn a_sleeper_is_woken_although_the_mutex_was_retaken() {
    explore(4, || assert_eq!(count_under_the_mutex(Machine::Strict, &[2, 1]), 3));
}

#[test]
fn a_woken_sleeper_wakes_the_next() {
    explore(3, || assert_eq!(count_under_the_mutex(Machine::Strict, &[1, 1, 1]), 3));
}
