//! The child of a `fork` has none of its parent's threads, and must not count on them.
#![allow(unsafe_code, reason = "std has no `fork`")]

use std::fs;
use std::panic::catch_unwind;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use millpond::{ErrorKind, Limiter};

use crate::support::*;

static IS_FORKED: AtomicBool = AtomicBool::new(false);

/// In a forked child, the leak checker would miss whatever the parent's other threads point to.
extern "C" fn skip_the_leak_check() {
    if IS_FORKED.load(SeqCst) {
        // SAFETY: it ends the process at once, and takes no pointer.
        unsafe { libc::_exit(0) }
    }
}

/// Calls `parent`, forks, and fails unless `child` passes and its process then exits normally.
#[track_caller]
fn forked<T>(parent: fn() -> T, child: fn()) {
    isolated(|| {
        // Handlers run last to first, so this one follows Millpond's and precedes the checker's.
        // SAFETY: the handler is a function that does not unwind.
        assert_eq!(unsafe { libc::atexit(skip_the_leak_check) }, 0);
        let _kept = parent();
        await_other_threads_asleep();
        // SAFETY: the other threads are parked, and the child never returns into the test harness.
        let id = unsafe { libc::fork() };
        if id == 0 {
            be_the_child(child);
        }
        let mut status = 0;
        // SAFETY: `status` is a writable integer.
        assert_eq!(unsafe { libc::waitpid(id, &mut status, 0) }, id);
        assert_eq!(status, 0, "the forked child failed, or did not exit");
    });
}

fn be_the_child(test: fn()) -> ! {
    // SAFETY: the call takes no pointer. Its signal ends a child that hangs.
    unsafe { libc::alarm(DEADLINE.as_secs().try_into().unwrap()) };
    if catch_unwind(test).is_err() {
        // SAFETY: it ends the process at once, and takes no pointer.
        unsafe { libc::_exit(1) }
    }
    IS_FORKED.store(true, SeqCst);
    // SAFETY: no other thread of this process is exiting.
    unsafe { libc::exit(1) }
}

/// Needs the timer, a thread start for a timer, and a clean-up after an expiry.
fn use_timers_and_close() {
    let (pool, drops) = (sized(1, 1, 4).build().unwrap(), Drops::default());
    assert_eq!(value(pool.task("t").after(GLANCE).run(|| 7)), 7);
    pool.pause();
    assert_eq!(failure(pool.task("t").timeout(GLANCE).run(drops.task())), ErrorKind::Expired);
    assert_eq!(failure(pool.run(drops.task()).timeout(GLANCE)), ErrorKind::TimedOut);
    drops.await_live(0);
    assert!(value(pool.close(HOUR, HOUR)).still_running.is_empty());
}

/// A thread that is in the middle of something may hold a lock, of std's or of the allocator's,
/// which nothing in the child would ever release.
fn await_other_threads_asleep() {
    eventually(|| {
        let threads = fs::read_dir("/proc/self/task").unwrap().flatten();
        let stats = threads.filter_map(|task| fs::read_to_string(task.path().join("stat")).ok());
        let awake = stats.filter(|stat| !stat.contains(") S ")).count();
        if awake <= 1 { Ok(()) } else { Err(awake) }
    });
}

#[test]
fn a_new_pool_keeps_time_after_the_only_pool_was_closed() {
    forked(use_timers_and_close, use_timers_and_close);
}

#[test]
fn a_new_limiter_keeps_its_rate_after_the_only_pool_was_closed() {
    forked(use_timers_and_close, || {
        let limiter = Limiter::builder("api").rate(100.0).build().unwrap();
        (0..3).for_each(|_| drop(value(limiter.acquire())));
    });
}

#[test]
fn the_childs_exit_does_not_wait_for_the_parents_pools() {
    let leave_work = || {
        let (pool, hold) = (sized(1, 1, 4).exit_grace(HOUR).build().unwrap(), Hold::new());
        pool.execute(hold.task()).unwrap();
        hold.await_arrivals(1);
        hold
    };
    forked(leave_work, || ());
}
