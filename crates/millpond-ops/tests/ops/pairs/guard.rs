//! Guards on the newer settings, and guards that meet a direct resize or a shutdown.

use millpond_ops::Verdict;

use super::*;
use crate::support::{Callers, Load, secs};

const ORDERS: &str = "[pools.orders]\nthreads = 8\n";
const WINDOW: usize = 10;

fn apply_guarded(service: &Service, change: Change) {
    service.apply(change.guard(secs(WINDOW as u64))).unwrap();
}

fn verdict(service: &Service, name: &str) -> Verdict {
    service.history(name).unwrap()[1].guard.as_ref().unwrap().verdict
}

#[test]
fn a_cap_that_starves_the_only_tenant_is_reverted() {
    let service = Service::new(ORDERS);
    let mut callers = Callers::of(&service, "orders");
    callers.run_with(WINDOW + 1, 8, |task, _| task.tenant("acme"));
    apply_guarded(&service, set("tenant_threads", 1));
    callers.run_with(WINDOW, 8, |task, _| task.tenant("acme"));
    assert_eq!(verdict(&service, "orders"), Verdict::Reverted);
    assert_eq!(service.pool("orders").unwrap().snapshot().held_back, 0);
}

#[test]
fn a_change_after_which_callers_give_up_is_reverted() {
    let service = Service::new(ORDERS);
    let mut callers = Callers::of(&service, "orders");
    callers.patience = 3;
    callers.run(WINDOW + 1, 8);
    apply_guarded(&service, set("threads", 2));
    callers.run(WINDOW, 8);
    assert!(service.status("orders").unwrap().totals.cancelled > 0);
    assert_eq!(verdict(&service, "orders"), Verdict::Reverted);
}

#[test]
fn a_direct_resize_supersedes_a_guard_on_the_same_key_and_frees_the_adaptive_limit() {
    let service = Service::new("[pools.orders]\ngrowth = 'adaptive'\nthreads = 2");
    let pool = service.pool("orders").unwrap();
    apply_guarded(&service, set("max_threads", 4));
    assert!(pool.snapshot().tuning.unwrap().is_held);
    pool.reconfigure(|settings| settings.max_threads = 6).unwrap();
    service.tick();
    assert_eq!(
        (verdict(&service, "orders"), pool.settings().max_threads),
        (Verdict::Superseded, 6)
    );
    assert!(!pool.snapshot().tuning.unwrap().is_held);
}

#[test]
fn a_shutdown_of_the_pool_is_not_taken_for_harm_done_by_a_guarded_change() {
    let service = Service::new(ORDERS);
    let mut load = Load::on(&service, "orders");
    load.run(WINDOW + 1, 8);
    apply_guarded(&service, set("max_waiters", 3));
    load.run(2, 8);
    service.pool("orders").unwrap().shutdown();
    load.run(WINDOW, 8);
    assert_eq!(verdict(&service, "orders"), Verdict::Watching);
}

#[test]
fn a_change_that_leaves_async_jobs_waiting_for_a_limiter_is_reverted() {
    let service = Service::new("[limiters.mail]\nconcurrency = 16");
    let mail = service.limiter("mail").unwrap();
    // This is how a worker tells the limiter of the jobs that wait in the store.
    let backlog = mail.feeder();
    backlog.report(5000, secs(60));
    let work = |seconds: usize| {
        for _ in 0..seconds {
            let permits = mail.settings().concurrency;
            let _held = Vec::from_iter((0..permits).map(|_| mail.try_acquire().unwrap()));
            service.tick();
        }
    };
    work(WINDOW + 1);
    apply_guarded(&service, Change::to("mail").set("concurrency", 1));
    work(WINDOW);
    assert_eq!((verdict(&service, "mail"), mail.settings().concurrency), (Verdict::Reverted, 16));
}
