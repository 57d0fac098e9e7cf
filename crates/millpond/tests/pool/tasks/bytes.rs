//! `queue_bytes` bounds the declared size of what waits.

use millpond::{Error, ErrorKind, WhenFull};

use super::*;

fn weighing(pool: &Pool, bytes: usize) -> Result<Handle<()>, Error> {
    pool.task("upload").bytes(bytes).submit(|| ())
}

#[test]
fn the_bound_is_exact_and_leaves_out_running_tasks() {
    let (pool, gate) = (sized(1, 1, 8).queue_bytes(100).build().unwrap(), Gate::default());
    pool.task("upload").bytes(100).execute(gate.task()).unwrap();
    gate.await_arrivals(1);
    weighing(&pool, 60).unwrap();
    assert_eq!(refusal(weighing(&pool, 41)), ErrorKind::Full);
    weighing(&pool, 40).unwrap();
    weighing(&pool, 0).unwrap();
    assert_eq!(pool.snapshot().queued_bytes, 100);
    gate.open();
    assert_eq!((drain(&pool).succeeded, pool.snapshot().queued_bytes), (4, 0));
}

#[test]
fn a_task_above_the_bound_is_full_at_once_under_every_policy() {
    for policy in POLICIES {
        let pool = sized(1, 1, 8).queue_bytes(100).when_full(policy).build().unwrap();
        for bytes in [101, usize::MAX] {
            assert_eq!(refusal(weighing(&pool, bytes)), ErrorKind::Full, "{policy:?}");
        }
        assert_eq!(drain(&pool).rejected, 2);
    }
}

#[test]
fn cancelling_or_expiring_frees_the_bytes() {
    let (pool, clock) = clocked(sized(1, 1, 8).queue_bytes(100).queue_timeout(SECOND));
    let gate = occupy(&pool, 1);
    assert!(weighing(&pool, 100).unwrap().cancel());
    weighing(&pool, 100).unwrap();
    clock.advance(SECOND);
    assert_eq!(pool.snapshot().queued_bytes, 0);
    gate.open();
}

#[test]
fn discard_oldest_evicts_as_many_as_the_newcomer_needs() {
    let pool = sized(1, 1, 8).queue_bytes(90).when_full(WhenFull::DiscardOldest).build().unwrap();
    let gate = occupy(&pool, 1);
    let handles = [30, 30, 30, 50].map(|bytes| weighing(&pool, bytes).unwrap());
    gate.open();
    assert_eq!(handles.map(|handle| outcome(handle).is_ok()), [false, false, true, true]);
    assert_eq!(drain(&pool).discarded, 2);
}

#[test]
fn shrinking_the_bound_evicts_nothing_and_raising_it_admits_waiters() {
    let pool = sized(1, 1, 8).queue_bytes(100).when_full(WhenFull::Wait(HOUR)).build().unwrap();
    let gate = occupy(&pool, 1);
    weighing(&pool, 80).unwrap();
    pool.reconfigure(|s| s.queue_bytes = 50).unwrap();
    let upload = pool.task("upload").bytes(40);
    let waiting = background(move || upload.submit(|| ()).unwrap());
    assert_eq!(reaches(&pool, |s| s.waiters == 1).queued_bytes, 80);
    pool.reconfigure(|s| s.queue_bytes = 120).unwrap();
    assert_eq!((pool.snapshot().queued_bytes, pool.snapshot().waiters), (120, 0));
    gate.open();
    value(waiting.finish());
}

#[test]
fn huge_weights_do_not_overflow_an_unbounded_total() {
    let pool = sized(1, 1, 8).build().unwrap();
    let gate = occupy(&pool, 1);
    let handles = [usize::MAX; 3].map(|bytes| weighing(&pool, bytes).unwrap());
    gate.open();
    handles.into_iter().for_each(value);
    assert_eq!(pool.snapshot().queued_bytes, 0);
}
