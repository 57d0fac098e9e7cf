//! Timeouts hold in a process that can start no more threads.
#![allow(unsafe_code, reason = "std has no way to set a resource limit or change the user")]

use std::thread;

use millpond::{ErrorKind, Limiter};

use crate::support::*;

const NOBODY: libc::uid_t = 65_534;

/// No thread can start while this lives. It undoes itself, because the leak checker needs a thread.
struct ThreadLimit {
    before: libc::rlimit,
    was_root: bool,
}

impl ThreadLimit {
    /// `None` where the system does not enforce the limit.
    fn reach() -> Option<Self> {
        let mut before = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: `before` is a writable `rlimit`.
        assert_eq!(unsafe { libc::getrlimit(libc::RLIMIT_NPROC, &mut before) }, 0);
        // The limit does not bind root. The saved user stays, which is the way back.
        // SAFETY: the call takes no pointer.
        let is_root = unsafe { libc::geteuid() } == 0;
        // SAFETY: the call takes no pointer.
        let was_root = is_root && unsafe { libc::setresuid(NOBODY, NOBODY, 0) } == 0;
        set_limit(&libc::rlimit { rlim_cur: 1, ..before });
        let limit = Self { before, was_root };
        thread::Builder::new().spawn(|| ()).is_err().then_some(limit)
    }
}

impl Drop for ThreadLimit {
    fn drop(&mut self) {
        set_limit(&self.before);
        if self.was_root {
            // SAFETY: the call takes no pointer.
            assert_eq!(unsafe { libc::setresuid(0, 0, 0) }, 0);
            // A change of user forbids tracing, which is how the leak checker stops the threads.
            // SAFETY: this option takes one integer.
            unsafe { libc::prctl(libc::PR_SET_DUMPABLE, 1 as libc::c_ulong) };
        }
    }
}

fn set_limit(limit: &libc::rlimit) {
    // SAFETY: `limit` is a readable `rlimit`.
    assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_NPROC, limit) }, 0);
}

/// Calls `set_up`, and then `test` at the limit, which may be logged once.
#[track_caller]
fn at_the_limit<T>(set_up: fn() -> T, test: fn(&T)) {
    isolated(|| {
        let (log, subject) = (Log::capture(), set_up());
        let Some(_limit) = ThreadLimit::reach() else { return };
        test(&subject);
        let lines = log.lines_with("");
        assert!(lines.len() <= 1, "{} lines, beginning with {:?}", lines.len(), &lines[..2]);
    });
}

fn with_a_worker() -> millpond::Pool {
    let pool = sized(1, 1, 16).build().unwrap();
    value(pool.run(|| ()));
    pool
}

#[test]
fn timeouts_fire_while_the_only_worker_is_stuck() {
    at_the_limit(with_a_worker, |pool| {
        let (hold, drops) = (Hold::new(), Drops::default());
        let stuck = pool.run(hold.task());
        hold.await_arrivals(1);
        for _ in 0..5 {
            assert_eq!(
                failure(pool.task("t").timeout(GLANCE).run(drops.task())),
                ErrorKind::Expired
            );
            assert_eq!(failure(pool.run(drops.task()).timeout(GLANCE)), ErrorKind::TimedOut);
        }
        pool.reconfigure(|s| s.run_timeout = Some(GLANCE)).unwrap();
        assert_eq!(failure(stuck), ErrorKind::TimedOut);
        drop(hold);
        drain(pool);
        drops.await_live(0);
    });
}

#[test]
fn timers_fall_due_and_close_reports() {
    at_the_limit(with_a_worker, |pool| {
        assert_eq!(value(pool.task("t").after(GLANCE).run(|| 7)), 7);
        let hold = Hold::new();
        pool.execute(hold.task()).unwrap();
        hold.await_arrivals(1);
        assert_eq!(value(pool.close(GLANCE, GLANCE)).still_running.len(), 1);
    });
}

#[test]
fn a_wait_for_a_permit_times_out() {
    at_the_limit(
        || Limiter::new("database", 0),
        |limiter| {
            for _ in 0..5 {
                assert_eq!(failure(limiter.acquire().timeout(GLANCE)), ErrorKind::TimedOut);
            }
        },
    );
}

#[test]
fn a_limiter_keeps_granting_at_its_rate() {
    at_the_limit(
        || Limiter::builder("api").rate(100.0).build().unwrap(),
        |limiter| (0..5).for_each(|_| drop(value(limiter.acquire()))),
    );
}
