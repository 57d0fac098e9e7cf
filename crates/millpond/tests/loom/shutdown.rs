//! Shutdown against submit, and against a task that runs.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use millpond::{ErrorKind, Unstarted, current};

use crate::{asleep, builder, explore, gate, race_is_over, spawn, started};

#[test]
fn a_task_is_refused_or_runs_before_the_pool_ends() {
    explore(2, || {
        let pool = started(1);
        let (submitter, ran) = (pool.task("racer"), Arc::new(OnceLock::new()));
        let mark = Arc::clone(&ran);
        let racer = spawn(move || submitter.execute(move || mark.set(()).unwrap()));
        pool.shutdown();
        assert_eq!(pool.execute(|| ()).map_err(|error| error.kind()), Err(ErrorKind::ShutDown));
        pool.terminated().join().unwrap();
        let ran_before_the_end = ran.get().is_some();
        match racer.join().unwrap() {
            Ok(()) => assert!(ran_before_the_end),
            Err(error) => assert_eq!((error.kind(), ran.get()), (ErrorKind::ShutDown, None)),
        }
    });
}

#[test]
fn shutdown_now_returns_a_task_or_lets_it_run() {
    explore(3, || {
        let pool = started(1);
        let handle = pool.submit(|| 7).unwrap();
        let returned: Vec<Unstarted> = pool.shutdown_now();
        let expected = if returned.is_empty() { Ok(7) } else { Err(ErrorKind::Abandoned) };
        drop(returned);
        pool.terminated().join().unwrap();
        assert_eq!(pool.snapshot().threads, 0);
        assert_eq!(handle.join().map_err(|error| error.kind()), expected);
    });
}

#[test]
fn a_task_counts_as_interrupted_exactly_if_it_saw_the_signal() {
    explore(3, || {
        let (pool, saw_signal) = (asleep(builder().threads(1)), Arc::new(OnceLock::new()));
        let (note, (await_start, note_start)) = (Arc::clone(&saw_signal), gate());
        let task = move || {
            note_start();
            // Without this, loom never tries the order in which the signal comes before the look.
            loom::thread::yield_now();
            note.set(current::is_cancelled()).unwrap();
        };
        let handle = pool.submit(task).unwrap();
        await_start();
        assert!(pool.shutdown_now().is_empty());
        let outcome = handle.join().map_err(|error| error.kind());
        race_is_over();
        let expected = if *saw_signal.get().unwrap() { Err(ErrorKind::Cancelled) } else { Ok(()) };
        assert_eq!(outcome, expected);
        let tasks = pool.snapshot().tasks;
        assert_eq!(tasks.cancelled, outcome.is_err().into());
        assert_eq!(tasks.succeeded, outcome.is_ok().into());
    });
}

#[test]
fn shutdown_now_interrupts_a_task_on_its_way_to_sleep() {
    explore(3, || {
        let (pool, (await_start, note_start)) = (asleep(builder().threads(1)), gate());
        let sleeper = || {
            note_start();
            current::sleep(Duration::MAX).is_ok()
        };
        let handle = pool.submit(sleeper).unwrap();
        await_start();
        assert!(pool.shutdown_now().is_empty());
        assert_eq!(handle.join().map_err(|error| error.kind()), Err(ErrorKind::Cancelled));
        race_is_over();
    });
}
