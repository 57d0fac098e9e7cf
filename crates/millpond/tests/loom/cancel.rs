//! Cancel against start, and against a task that waits.

use std::sync::Arc;
use std::time::Duration;

use loom::sync::mpsc;
use millpond::{ErrorKind, current};

use crate::{asleep, builder, explore, gate, race_is_over, started};

#[test]
fn a_cancelled_task_has_one_outcome() {
    explore(3, || {
        let (pool, capture) = (started(1), Arc::new(()));
        let value = Arc::clone(&capture);
        let handle = pool.submit(move || value).unwrap();
        let cancelled = handle.cancel();
        assert!(pool.wait_idle(Duration::MAX));
        assert_eq!(Arc::strong_count(&capture), if cancelled { 1 } else { 2 });

        let failure = handle.join().err().map(|error| error.kind());
        assert_eq!(failure, cancelled.then_some(ErrorKind::Cancelled));
        let tasks = pool.snapshot().tasks;
        assert_eq!((tasks.cancelled, tasks.succeeded), (cancelled.into(), (!cancelled).into()));
    });
}

#[test]
fn a_signal_never_reaches_the_next_task() {
    explore(3, || {
        let pool = started(1);
        let first = pool.submit(|| ()).unwrap();
        let second = pool.submit(current::is_cancelled).unwrap();
        first.cancel();
        assert!(!second.join().unwrap());
        race_is_over();
    });
}

#[test]
fn a_hook_fires_however_late_it_is_registered() {
    explore(3, || {
        let pool = started(1);
        let (sender, receiver) = mpsc::channel();
        let hook = move || sender.send(()).unwrap();
        let blocked = move || current::on_cancel(hook, || receiver.recv().unwrap());
        assert!(pool.submit(blocked).unwrap().cancel());
        assert!(pool.wait_idle(Duration::MAX));
    });
}

#[test]
fn a_cancel_ends_the_join_that_its_task_is_blocked_in() {
    explore(3, || {
        let (pool, other) = (asleep(builder().threads(1)), builder().build().unwrap());
        let never = other.terminated();
        let ((await_start, note_start), (sender, receiver)) = (gate(), mpsc::channel());
        let joiner = move || {
            note_start();
            sender.send(never.join().map_err(|error| error.kind())).unwrap();
        };
        let handle = pool.submit(joiner).unwrap();
        await_start();
        assert!(handle.cancel());
        assert_eq!(receiver.recv().unwrap(), Err(ErrorKind::Cancelled));
        race_is_over();
    });
}
