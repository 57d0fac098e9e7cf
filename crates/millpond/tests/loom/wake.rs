//! Sleep against wake: the five races that `src/pool/parking.rs` lists, and the wait for room.

use std::time::Duration;

use loom::sync::mpsc;
use loom::thread;
use millpond::WhenFull;

use crate::{asleep, builder, explore, gate, race_is_over, set_up, started};

/// The first two races: the task comes as the worker decides to sleep, or as it parks.
#[test]
fn a_worker_on_its_way_to_sleep_misses_no_task() {
    explore(2, || {
        let pool = started(1);
        for n in 0..2 {
            assert_eq!(pool.submit(move || n).unwrap().join().unwrap(), n);
        }
        race_is_over();
    });
}

/// The third race: the second submission notifies nobody, and the searcher takes the first task.
#[test]
fn no_task_waits_behind_a_blocked_one_while_a_worker_sleeps() {
    explore(2, || {
        let pool = asleep(builder().threads(2));
        let (sender, receiver) = mpsc::channel();
        let blocked = pool.submit(move || receiver.recv().unwrap()).unwrap();
        pool.execute(move || sender.send(7).unwrap()).unwrap();
        assert_eq!(blocked.join().unwrap(), 7);
        race_is_over();
    });
}

/// The third race again, where one wake-up by the submitter has to reach three workers.
#[test]
fn searchers_wake_a_worker_for_each_task_of_a_burst() {
    explore(2, || {
        let pool = asleep(builder().threads(3));
        // Ending the pool would take one more thread than loom has. This task keeps it from ending.
        set_up(|| pool.task("never").after(Duration::MAX).execute(|| ()).unwrap());
        let ((first, end_first), (second, end_second)) = (gate(), gate());
        pool.execute(first).unwrap();
        pool.execute(second).unwrap();
        assert_eq!(pool.submit(|| 7).unwrap().join().unwrap(), 7);
        race_is_over();
        end_first();
        end_second();
    });
}

/// The fourth race, where the worker that frees the key takes an older task and blocks in it.
#[test]
fn a_freed_key_is_not_stranded_by_a_worker_that_takes_another_task() {
    explore(2, || {
        let pool = asleep(builder().threads(2));
        let keyed = pool.task("keyed").key("a");
        let ((holder, end_holder), (older, end_older)) = (gate(), gate());
        set_up(|| {
            keyed.execute(holder).unwrap();
            thread::yield_now();
        });
        pool.execute(older).unwrap();
        let next = keyed.submit(|| 7).unwrap();
        end_holder();
        assert_eq!(next.join().unwrap(), 7);
        race_is_over();
        end_older();
    });
}

/// The fourth race, where the worker that frees the key has a slow destructor to run first.
#[test]
fn a_freed_key_goes_to_a_sleeper_while_its_worker_drops_a_value() {
    struct CallOnDrop<F: FnOnce()>(Option<F>);

    impl<F: FnOnce()> Drop for CallOnDrop<F> {
        fn drop(&mut self) {
            self.0.take().unwrap()();
        }
    }

    explore(2, || {
        let pool = asleep(builder().threads(2));
        let keyed = pool.task("keyed").key("a");
        let ((holder, end_holder), (destructor, end_destructor)) = (gate(), gate());
        set_up(|| {
            let holder = || {
                holder();
                CallOnDrop(Some(destructor))
            };
            // With no handle to take the value, the worker drops it.
            keyed.submit(holder).unwrap().detach();
            thread::yield_now();
        });
        let next = keyed.submit(|| 7).unwrap();
        end_holder();
        assert_eq!(next.join().unwrap(), 7);
        race_is_over();
        end_destructor();
    });
}

/// The fifth race: the task comes before the worker's sleep runs out, just after, or once the
/// worker has left.
#[test]
fn a_task_that_comes_as_keep_alive_runs_out_is_run() {
    explore(3, || {
        let brief = builder().threads(1).core_timeout(true).keep_alive(Duration::from_nanos(1));
        let pool = brief.build().unwrap();
        pool.prestart().unwrap();
        let same_pool = pool.clone();
        let keep_worker = move || same_pool.reconfigure(|s| s.core_timeout = false).is_ok();
        assert!(pool.submit(keep_worker).unwrap().join().unwrap());
        race_is_over();
        // The worker now sleeps with no limit, so this is lost if the race left a searcher counted.
        thread::yield_now();
        assert_eq!(pool.submit(|| 7).unwrap().join().unwrap(), 7);
    });
}

#[test]
fn a_caller_waiting_for_room_gets_the_room_that_is_freed() {
    explore(3, || {
        let hand_off = builder().threads(1).queue_capacity(0);
        let pool = hand_off.when_full(WhenFull::Wait(Duration::MAX)).build().unwrap();
        pool.execute(|| ()).unwrap();
        assert_eq!(pool.submit(|| 7).unwrap().join().unwrap(), 7);
        race_is_over();
    });
}
