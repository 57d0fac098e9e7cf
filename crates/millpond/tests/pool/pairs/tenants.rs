//! A tenant's cap and its share of the queue hold, however its tasks come and go.

use millpond::{ErrorKind, Handle, Submitter};

use super::*;

/// A pool of four threads, and a tenant whose only allowed thread waits at the gate.
struct Capped {
    pool: Pool,
    clock: ManualClock,
    acme: Submitter,
    running: Handle<()>,
    gate: Gate,
}

fn capped() -> Capped {
    let (pool, clock) = clocked(sized(4, 4, 8).tenant_threads(1));
    let (acme, gate) = (pool.task("work").tenant("acme"), Gate::default());
    let running = acme.submit(gate.task()).unwrap();
    gate.await_arrivals(1);
    Capped { pool, clock, acme, running, gate }
}

#[test]
fn held_back_tasks_expire_and_one_that_timed_out_still_counts_against_the_cap() {
    let Capped { pool, clock, acme, running, gate } = capped();
    pool.reconfigure(|settings| settings.run_timeout = Some(LIMIT)).unwrap();
    let (impatient, patient) = (acme.clone().timeout(LIMIT).run(|| ()), acme.run(|| 7));
    clock.advance(LIMIT);
    assert_eq!((failure(running), failure(impatient)), (ErrorKind::TimedOut, ErrorKind::Expired));
    assert_eq!(pool.snapshot().held_back, 1);
    gate.open();
    assert_eq!(value(patient), 7);
}

#[test]
fn a_cancel_frees_a_tenants_place_at_once_and_its_thread_only_on_return() {
    let Capped { pool, acme, running, gate, .. } = capped();
    let queued = [(); 4].map(|()| acme.submit(|| ()).unwrap());
    assert_eq!(refusal(acme.execute(|| ())), ErrorKind::Full);
    assert!(queued[0].cancel() && running.cancel());
    let last = acme.submit(|| 7).unwrap();
    assert_eq!(pool.snapshot().held_back, 4);
    gate.open();
    assert_eq!(value(last), 7);
}

#[test]
fn a_tenants_timers_and_steps_keep_to_its_cap_and_are_never_refused_once_due() {
    let Capped { pool, clock, acme, gate, .. } = capped();
    let timers = [(); 6].map(|()| acme.clone().after(LIMIT).submit(|| ()).unwrap());
    let step = pool.run(|| 6).then(&acme, |n| Ok(n + 1));
    clock.advance(LIMIT);
    reaches(&pool, |it| it.held_back == 7);
    value(pool.task("work").tenant("other").run(|| ()));
    gate.open();
    timers.into_iter().for_each(value);
    assert_eq!(value(step), 7);
}

#[test]
fn a_resume_starts_each_tenant_up_to_its_cap() {
    let (pool, gate) = (sized(4, 4, 20).tenant_threads(1).build().unwrap(), Gate::default());
    pool.pause();
    for tenant in ["a", "a", "a", "b", "b", "b"] {
        pool.task("work").tenant(tenant).execute(gate.task()).unwrap();
    }
    pool.resume();
    gate.await_arrivals(2);
    let now = pool.snapshot();
    assert!(now.tenants.iter().all(|it| (it.running, it.queued) == (1, 2)), "{now:?}");
    assert_eq!(now.held_back, 4);
    gate.open();
    assert_eq!(drain(&pool).succeeded, 6);
}

#[test]
fn a_lowered_cap_stops_no_task_and_binds_as_tasks_end() {
    let pool = sized(4, 4, 8).build().unwrap();
    let (acme, first, second) =
        (pool.task("work").tenant("acme"), Gate::default(), Gate::default());
    let running = [&first, &second].map(|gate| acme.submit(gate.task()).unwrap());
    first.await_arrivals(1);
    second.await_arrivals(1);
    pool.reconfigure(|settings| settings.tenant_threads = 1).unwrap();
    let next = acme.submit(|| 7).unwrap();
    first.open();
    assert_eq!(reaches(&pool, |it| it.tasks.succeeded >= 1).held_back, 1);
    second.open();
    running.into_iter().for_each(value);
    assert_eq!(value(next), 7);
}

#[test]
fn shutdown_runs_held_back_tasks_and_shutdown_now_returns_them() {
    for is_forced in [false, true] {
        let Capped { pool, acme, gate, .. } = capped();
        pool.prestart().unwrap();
        let order = Trail::default();
        (0..3).for_each(|n| acme.execute(order.task(n)).unwrap());
        pool.shutdown();
        if is_forced {
            assert_eq!(pool.shutdown_now().len(), 3);
        }
        assert_eq!(order.items(), [0; 0]);
        gate.open();
        drain(&pool);
        assert_eq!(order.items(), if is_forced { vec![] } else { vec![0, 1, 2] });
        assert_eq!(pool.snapshot().active_tenants, 0);
    }
}
