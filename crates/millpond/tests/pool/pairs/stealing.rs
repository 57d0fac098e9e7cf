//! A work-stealing pool admits, orders and ends tasks as any other pool does.

use std::ops::ControlFlow;

use millpond::{ErrorKind, Repeat, WhenFull, current};

use super::*;

fn stealing(threads: usize) -> Builder {
    Pool::builder("steal").work_stealing(threads)
}

#[test]
fn each_policy_for_a_full_queue_applies_to_a_work_stealing_pool() {
    for policy in POLICIES {
        let pool = stealing(1).queue_capacity(1).when_full(policy).build().unwrap();
        let busy = occupy(&pool, 1);
        let (older, newer) = (pool.run(|| ()), pool.run(|| ()));
        if policy == WhenFull::CallerRuns {
            assert_eq!(value(pool.submit(thread_name).unwrap()), thread_name());
        }
        busy.open();
        assert_fates(policy, older, newer);
    }
}

#[test]
fn a_work_stealing_pool_sheds_late_tasks_and_signals_at_the_deadline() {
    let (pool, clock) = clocked(stealing(1).deadline(LIMIT));
    let (work, teacher) = (pool.task("work"), clock.clone());
    value(work.run(move || teacher.advance(LIMIT / 4)));
    let (busy, started) = (occupy(&pool, 1), Gate::default());
    let old = work.run(|| ());
    clock.advance(LIMIT * 9 / 10);
    let arrival = started.clone();
    let young = work.run(current::with_token(move |token| {
        arrival.meet(0);
        eventually(|| token.check().err().ok_or("not signalled"));
    }));
    busy.open();
    started.await_arrivals(1);
    assert_mentions(outcome(old).unwrap_err(), &["was shed"]);
    clock.advance(LIMIT);
    assert_eq!(failure(young), ErrorKind::TimedOut);
    drain(&pool);
}

#[test]
fn tenants_take_turns_on_a_work_stealing_pool_which_refuses_a_cap() {
    let ((pool, _clock), order) = (clocked(stealing(1)), Trail::default());
    let capped = pool.reconfigure(|settings| settings.tenant_threads = 1);
    assert_eq!(refusal(capped), ErrorKind::Invalid);
    let busy = occupy(&pool, 1);
    for tenant in ["a", "a", "a", "b", "b", "b"] {
        pool.task("work").tenant(tenant).execute(order.task(tenant)).unwrap();
    }
    busy.open();
    drain(&pool);
    assert_eq!(order.items(), ["a", "b", "a", "b", "a", "b"]);
}

#[test]
fn timers_repeats_and_slots_run_on_the_threads_of_a_work_stealing_pool() {
    let ((pool, clock), seen) = (clocked(stealing(2)), Trail::default());
    let later = pool.task("timer").after(LIMIT);
    let timer = later.submit(rayon::current_thread_index).unwrap();
    let note = seen.clone();
    let once = move || {
        note.push(rayon::current_thread_index());
        Ok(ControlFlow::Break(()))
    };
    let repeat = later.repeat(Repeat::fixed_delay(HOUR), once).unwrap();
    seen.push(value(value(pool.task("upload").reserve()).submit(rayon::current_thread_index)));
    assert!(!timer.is_finished() && !repeat.is_finished());
    clock.advance(LIMIT);
    value(repeat);
    seen.push(value(timer));
    assert!(matches!(seen.items()[..], [Some(_), Some(_), Some(_)]));
}

#[test]
fn a_permit_is_listed_and_returned_when_a_work_stealing_task_holds_it() {
    let (pool, limiter) = (stealing(2).build().unwrap(), Limiter::new("db", 1));
    let gate = Gate::default();
    let queries = [(); 2].map(|()| {
        let (db, work) = (limiter.clone(), gate.task());
        pool.task("query").run(move || {
            let _permit = db.acquire().join().unwrap();
            work();
        })
    });
    gate.await_arrivals(1);
    await_waiters(&limiter, 1);
    assert_eq!(limiter.holders()[0].count, 1);
    gate.open();
    queries.into_iter().for_each(value);
    assert_eq!((limiter.snapshot().in_use, limiter.snapshot().goodput()), (0, 2));
}

#[test]
fn a_pause_holds_new_tasks_while_a_running_one_goes_on_forking() {
    let (pool, gate) = (stealing(2).build().unwrap(), Gate::default());
    let both = Gate::default();
    let running = pool.run(gate.before(move || rayon::join(|| both.meet(2), || both.meet(2))));
    gate.await_arrivals(1);
    pool.pause();
    let queued = pool.run(|| 7);
    gate.open();
    value(running);
    assert!(!queued.wait_timeout(GLANCE));
    pool.resume();
    assert_eq!(value(queued), 7);
}
