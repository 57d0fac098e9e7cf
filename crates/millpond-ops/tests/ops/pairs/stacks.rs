//! A capture finds a task wherever it runs, and for as long as it holds a thread.

use std::hint::black_box;
use std::sync::mpsc::Receiver;
use std::thread;

use millpond::ErrorKind;
use millpond_ops::StackThread;

use super::*;
use crate::support::{assert_says, eventually};

#[inline(never)]
fn wait_for_partner(answer: &Receiver<()>) {
    // The number keeps the compiler from merging this function with another.
    black_box((answer.recv().is_ok(), 4711));
}

/// A task that blocks in `wait_for_partner` until the sender is dropped.
fn partner_call() -> (impl FnOnce() + Send, Sender<()>) {
    let (release, answer) = mpsc::channel();
    (move || wait_for_partner(&answer), release)
}

/// Waits until a capture shows `count` tasks in `wait_for_partner`, and gives their threads.
#[track_caller]
fn blocked_threads(service: &Service, count: usize) -> Vec<StackThread> {
    let mut threads = Vec::new();
    eventually(|| {
        // A capture is reused until the next second.
        service.tick();
        let groups = service.stacks("orders").map(|stacks| stacks.groups).unwrap_or_default();
        let blocked = groups.into_iter().filter(|group| group.place.contains("wait_for_partner"));
        threads = blocked.flat_map(|group| group.threads).collect();
        threads.len() == count
    });
    threads
}

#[test]
fn a_task_that_its_caller_runs_has_the_callers_stack() {
    let service =
        Service::new("[pools.orders]\nthreads = 1\nqueue_capacity = 0\nwhen_full = 'caller-runs'");
    let pool = service.pool("orders").unwrap();
    let (_busy, (call, release)) = (start_blocked(&pool.task("busy")), partner_call());
    let caller = thread::Builder::new().name("caller".into());
    let caller = caller.spawn(move || pool.execute(call).unwrap()).unwrap();
    assert_eq!(blocked_threads(&service, 1)[0].name.as_deref(), Some("caller"));
    drop(release);
    caller.join().unwrap();
}

#[test]
fn a_task_that_was_told_to_stop_has_a_stack_until_it_returns() {
    type Stop = fn(&Service, &Handle<()>);
    let stops: [(Stop, Option<ErrorKind>); 4] = [
        (|_, task| assert!(task.cancel()), Some(ErrorKind::Cancelled)),
        (|it, _| _ = it.apply(set("run_timeout", "1ms")).unwrap(), Some(ErrorKind::TimedOut)),
        (|it, _| _ = it.apply(set("deadline", "1ms")).unwrap(), Some(ErrorKind::TimedOut)),
        (|it, _| drop(it.pool("orders").unwrap().shutdown_now()), None),
    ];
    let service = Service::new("[pools.orders]\nthreads = 1");
    let pool = service.pool("orders").unwrap();
    for (stop, error) in stops {
        let (call, release) = partner_call();
        let task = pool.task("call").priority(3).submit(call).unwrap();
        blocked_threads(&service, 1);
        stop(&service, &task);
        let found = blocked_threads(&service, 1).remove(0).task;
        assert_eq!((found.kind.as_str(), found.priority), ("call", 3));
        drop(release);
        assert_eq!(task.join().err().map(|error| error.kind()), error);
        eventually(|| pool.running().is_empty());
        service.apply(Change::to("orders").unset("run_timeout").unset("deadline")).unwrap();
    }
}

#[test]
fn a_child_that_runs_on_its_parents_thread_is_listed_with_that_parent() {
    let service = Service::new("[pools.orders]\nthreads = 1");
    let (pool, (call, _release)) = (service.pool("orders").unwrap(), partner_call());
    let child = pool.task("child");
    pool.task("parent").execute(move || child.run(call).join().unwrap()).unwrap();
    let threads = blocked_threads(&service, 2);
    assert_eq!(threads[0].id, threads[1].id);

    service.pass(70);
    let stuck = service.diagnose("orders").unwrap().stuck;
    let mut kinds = Vec::from_iter(stuck.iter().map(|task| task.kind.as_str()));
    kinds.sort_unstable();
    assert_eq!(kinds, ["child", "parent"]);
}

#[test]
fn a_task_of_a_work_stealing_pool_has_a_stack() {
    let (service, pool) = with_work_stealing();
    let (call, _release) = partner_call();
    pool.execute(call).unwrap();
    assert_says(blocked_threads(&service, 1)[0].name.as_ref().unwrap(), "orders");
}
