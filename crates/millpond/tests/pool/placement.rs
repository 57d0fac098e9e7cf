//! A pool's threads have the affinity and priority of its builder, whoever causes them to start.
#![allow(unsafe_code, reason = "std has no way to read or set affinity and priority")]

use std::mem;

use millpond::Builder;

use crate::support::*;

/// The CPUs and the nice value of one thread.
#[derive(Clone, Debug, PartialEq)]
struct Placement {
    cpus: Vec<usize>,
    nice: i32,
}

fn no_cpus() -> libc::cpu_set_t {
    // SAFETY: a `cpu_set_t` is an array of integers, and all zeros is the empty set.
    unsafe { mem::zeroed() }
}

fn placement() -> Placement {
    let mut set = no_cpus();
    // SAFETY: `set` is writable and has the size that is given.
    assert_eq!(unsafe { libc::sched_getaffinity(0, size_of_val(&set), &mut set) }, 0);
    // SAFETY: each index is below the number of bits in `set`.
    let cpus = (0..size_of_val(&set) * 8).filter(|cpu| unsafe { libc::CPU_ISSET(*cpu, &set) });
    // SAFETY: the call takes no pointer. On Linux it reads the calling thread's own value.
    Placement { cpus: cpus.collect(), nice: unsafe { libc::getpriority(libc::PRIO_PROCESS, 0) } }
}

fn set_nice(nice: i32) -> bool {
    // SAFETY: the call takes no pointer. On Linux it changes the calling thread alone.
    unsafe { libc::setpriority(libc::PRIO_PROCESS, 0, nice) == 0 }
}

/// Pins the calling thread to one CPU and lowers its priority.
///
/// One step of priority shows as well as nineteen, and does not starve on a loaded machine.
fn demote() -> Placement {
    let (before, mut set) = (placement(), no_cpus());
    // SAFETY: the index came from a set of the same size.
    unsafe { libc::CPU_SET(before.cpus[0], &mut set) };
    // SAFETY: `set` is readable and has the size that is given.
    assert_eq!(unsafe { libc::sched_setaffinity(0, size_of_val(&set), &set) }, 0);
    assert!(set_nice(before.nice + 1));
    placement()
}

/// Calls `f` on a new thread that has been demoted.
fn demoted<T: Send + 'static>(f: impl FnOnce() -> T + Send + 'static) -> T {
    background(|| {
        demote();
        f()
    })
    .finish()
}

/// Fails unless `seen` is the calling thread's placement, as far as the system lets a thread that
/// was demoted get it back.
#[track_caller]
fn assert_like_this_thread(seen: &Placement) {
    let own = placement();
    assert_eq!(seen.cpus, own.cpus);
    if demoted(move || set_nice(own.nice)) {
        assert_eq!(seen.nice, own.nice);
    }
}

fn builders() -> Vec<Builder> {
    vec![
        sized(1, 1, 4),
        sized(1, 1, 4).thread_spawner(|thread, body| thread.spawn(body)),
        #[cfg(feature = "rayon")]
        millpond::Pool::builder("steal").work_stealing(2),
    ]
}

#[test]
fn a_worker_does_not_take_after_the_submitter_that_started_it() {
    for builder in builders() {
        let pool = builder.build().unwrap();
        assert_like_this_thread(&demoted(move || value(pool.run(placement))));
    }
}

#[test]
fn a_worker_takes_after_a_builder_that_was_demoted() {
    for builder in builders() {
        let (pool, builders_own) = demoted(|| (builder.build().unwrap(), placement()));
        assert_eq!(value(pool.run(placement)), builders_own);
    }
}

#[test]
fn a_worker_does_not_take_after_the_pool_whose_result_started_it() {
    let (batch, gate) = (demoted(|| sized(1, 1, 4).build().unwrap()), Gate::default());
    let (first, pool) = (gate.task(), sized(1, 1, 4).build().unwrap());
    let input = demoted(move || batch.run(first));
    let step = input.then(&pool.task("step"), |()| Ok(placement()));
    gate.open();
    assert_like_this_thread(&value(step));
}

#[test]
fn a_worker_does_not_take_after_the_pool_that_set_the_first_alarm() {
    isolated(|| {
        let (batch, distant) = demoted(|| {
            let batch = sized(1, 1, 4).build().unwrap();
            let distant = batch.task("t").after(HOUR).run(|| ());
            (batch, distant)
        });
        let pool = sized(1, 1, 4).build().unwrap();
        assert_like_this_thread(&value(pool.task("t").after(GLANCE).run(placement)));
        drop((distant, batch));
    });
}

#[test]
fn what_a_spawner_sets_inside_its_wrapper_is_kept() {
    let set = Trail::default();
    let its_set = set.clone();
    let builder = sized(1, 1, 4).thread_spawner(move |thread, body| {
        let set = its_set.clone();
        thread.spawn(move || {
            set.push(demote());
            body();
        })
    });
    let seen = value(builder.build().unwrap().run(placement));
    assert_eq!(set.items(), [seen]);
}
