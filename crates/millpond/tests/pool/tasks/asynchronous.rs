//! Handles on Tokio. Most tests use one thread, where a call that blocked would stall them.

use millpond::{Completions, ErrorKind, Limiter, WhenFull, all};
use tokio::task::{JoinSet, yield_now};
use tokio::time::timeout;

use super::*;

async fn in_time<F: Future>(future: F) -> F::Output {
    timeout(DEADLINE, future).await.expect("the future never finished")
}

#[tokio::test]
async fn run_never_blocks_or_runs_on_the_runtimes_thread_under_any_policy() {
    for policy in POLICIES {
        let pool = sized(1, 1, 1).when_full(policy).build().unwrap();
        let gate = occupy(&pool, 1);
        pool.execute(|| ()).unwrap();
        let (result, ()) = tokio::join!(in_time(pool.run(thread_name)), async { gate.open() });
        let expected = match policy {
            WhenFull::Reject | WhenFull::CallerRuns => Err(ErrorKind::Full),
            WhenFull::Discard => Err(ErrorKind::Discarded),
            _ => Ok("test-1".to_owned()),
        };
        assert_eq!(result.map_err(|error| error.kind()), expected);
    }
}

#[tokio::test]
async fn reserve_waits_without_blocking_and_gives_up_its_place_on_a_timeout() {
    let pool = sized(1, 1, 0).build().unwrap();
    let (gate, on) = (occupy(&pool, 1), pool.task("t"));
    assert!(timeout(GLANCE, on.reserve()).await.is_err());
    assert_eq!(refusal(in_time(on.reserve().timeout(GLANCE)).await), ErrorKind::TimedOut);
    assert_eq!(pool.snapshot().waiters, 0);
    let (slot, ()) = tokio::join!(in_time(on.reserve()), async { gate.open() });
    assert_eq!(in_time(slot.unwrap().submit(|| 7)).await.unwrap(), 7);
}

#[tokio::test]
async fn aborting_an_async_task_frees_its_queued_work_and_signals_its_running_work() {
    let (pool, started, drops) =
        (sized(1, 1, 1).build().unwrap(), Gate::default(), Drops::default());
    let running = pool.run(until_signalled(&started));
    started.await_arrivals(1);
    let request = tokio::spawn(running.zip(pool.run(drops.task())));
    yield_now().await;
    request.abort();
    assert!(request.await.unwrap_err().is_cancelled());
    assert_eq!((drain(&pool).cancelled, drops.live()), (2, 0));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn many_callers_share_a_small_pool_and_a_limiter_and_lose_no_wake_up() {
    let pool = sized(2, 2, 2).when_full(WhenFull::Wait(HOUR)).build().unwrap();
    let (limiter, mut callers) = (Limiter::new("db", 8), JoinSet::new());
    for _ in 0..64 {
        let (on, limiter) = (pool.task("t"), limiter.clone());
        callers.spawn(async move {
            for n in 0..100 {
                let _permit = limiter.acquire().await.unwrap();
                assert_eq!(on.run(move || n).await.unwrap(), n);
            }
        });
    }
    in_time(callers.join_all()).await;
    assert_eq!((drain(&pool).succeeded, limiter.snapshot().acquired), (6_400, 6_400));
}

#[tokio::test]
async fn combinators_completions_and_close_can_be_awaited() {
    let (pool, mut set) = (sized(2, 2, 16).build().unwrap(), Completions::new());
    for n in 1..=3 {
        let pair = all([pool.run(move || n), pool.run(move || n * 10)]);
        set.push(pair.then(&pool.task("sum"), |pair| Ok(pair[0] + pair[1])));
    }
    let mut total = 0;
    while let Some(sum) = in_time(set.next_async()).await {
        total += sum.unwrap();
    }
    assert_eq!(total, 66);
    assert!(in_time(pool.close(HOUR, HOUR)).await.unwrap().still_running.is_empty());
}

// Field report: propolis 838
#[tokio::test]
async fn a_busy_pool_may_be_dropped_in_async_code() {
    let (pool, gate) = (sized(1, 1, 1).build().unwrap(), Gate::default());
    let (busy, end) = (pool.run(gate.before(|| 7)), pool.terminated());
    drop(pool);
    gate.open();
    assert_eq!(in_time(busy.zip(end)).await.unwrap(), (7, ()));
}

#[test]
fn a_handle_outlives_the_runtime_that_first_polled_it() {
    let (pool, gate) = (sized(1, 1, 1).build().unwrap(), Gate::default());
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let mut handle = pool.run(gate.before(|| 7));
    assert!(runtime().block_on(async { timeout(GLANCE, &mut handle).await }).is_err());
    let (result, ()) =
        runtime().block_on(async { tokio::join!(in_time(handle), async { gate.open() }) });
    assert_eq!(result.unwrap(), 7);
}
