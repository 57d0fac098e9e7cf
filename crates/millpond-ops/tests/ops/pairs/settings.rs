//! Reloads and overrides reach the newer settings, and respect what else is going on in a pool.

use millpond::{Growth, Settings, State};
use millpond_ops::{Cause, ErrorKind, Layer, Trigger};
use serde_json::json;

use super::*;
use crate::support::{Callers, assert_refused, assert_says, eventually, secs};

const ORDERS: &str = "[pools.orders]\ncore_threads = 2\nmax_threads = 8\n";

/// The keys for deadlines, tenants, timers and self-tuning.
const KEYS: [(&str, &str); 4] = [
    ("deadline", "5s"),
    ("tenant_threads", "1"),
    ("scheduled_capacity", "3"),
    ("growth", "adaptive"),
];

#[track_caller]
fn assert_has_the_keys(pool: &Pool) {
    let Settings { deadline, tenant_threads, scheduled_capacity, growth, .. } = pool.settings();
    assert_eq!(
        (deadline, tenant_threads, scheduled_capacity, growth),
        (Some(secs(5)), 1, 3, Growth::Adaptive)
    );
    assert!(pool.snapshot().tuning.is_some());
}

/// Sets the keys with `begin` while a tenant has a task running, and ends them with `end`.
fn keys_come_and_go(begin: impl FnOnce(&Service), end: impl FnOnce(&Service)) {
    let service = Service::new(ORDERS);
    let pool = service.pool("orders").unwrap();
    let (before, acme) = (pool.settings(), pool.task("work").tenant("acme"));
    let (running, release) = start_blocked(&acme);
    begin(&service);
    assert_has_the_keys(&pool);
    let held_back = acme.submit(|| ()).unwrap();
    assert_eq!(pool.snapshot().held_back, 1);

    end(&service);
    assert_eq!((pool.settings(), pool.snapshot().tuning), (before, None));
    assert!(held_back.wait_timeout(DEADLINE));
    service.pass(10);
    drop(release);
    running.join().expect("the deadline is gone, also for a task that ran under it");
}

#[test]
fn a_reload_sets_and_removes_the_keys_of_deadlines_tenants_timers_and_tuning() {
    let lines = KEYS.map(|(key, value)| format!("{key} = '{value}'\n")).concat();
    keys_come_and_go(|it| it.save(&format!("{ORDERS}{lines}")), |it| it.save(ORDERS));
}

#[test]
fn an_override_of_the_keys_of_deadlines_tenants_timers_and_tuning_expires() {
    let change = KEYS.iter().fold(Change::to("orders"), |it, (key, value)| it.set(*key, value));
    keys_come_and_go(|it| _ = it.apply(change.expires_after(secs(2))).unwrap(), |it| it.pass(2));
}

#[test]
fn a_reload_of_another_key_keeps_the_limit_that_was_found() {
    let config = "[pools.orders]\ngrowth = 'adaptive'\ncore_threads = 6\nmax_threads = 8\n";
    let service = Service::new(config);
    let pool = service.pool("orders").unwrap();
    // The pool has no threads, so a tuner that began again would begin at `core_threads`.
    service.save(&config.replace("= 6", "= 1\nqueue_capacity = 5"));
    assert_eq!((pool.settings().queue_capacity, pool.snapshot().tuning.unwrap().limit), (5, 6));
}

#[test]
fn a_reload_that_raises_a_limiters_concurrency_serves_its_waiters() {
    let service = Service::new("[limiters.db]\nconcurrency = 1");
    let db = service.limiter("db").unwrap();
    let (_held, waiter) = (db.try_acquire().unwrap(), db.acquire());
    assert!(!waiter.is_finished());
    service.save("[limiters.db]\nconcurrency = 2");
    assert!(waiter.is_finished() && waiter.join().is_ok());
}

#[test]
fn neither_a_reload_nor_an_expiry_resumes_a_paused_pool() {
    let service = Service::new(ORDERS);
    let pool = service.pool("orders").unwrap();
    service.apply(set("max_waiters", 3).expires_after(secs(2))).unwrap();
    service.apply(Change::pause("orders")).unwrap();
    service.save(&format!("{ORDERS}queue_capacity = 5"));
    service.pass(2);
    assert_eq!(
        (pool.settings().queue_capacity, service.last("orders").trigger),
        (5, Trigger::Expiry)
    );
    assert!(pool.snapshot().paused);
}

#[test]
fn a_reload_keeps_a_direct_resize_unless_it_changes_that_key() {
    let service = Service::new(ORDERS);
    service.pool("orders").unwrap().reconfigure(|settings| settings.max_threads = 16).unwrap();
    service.save(&format!("{ORDERS}queue_capacity = 5"));
    assert_eq!(service.setting("orders", "max_threads"), (json!(16), Layer::Override));
    service.save(&ORDERS.replace('8', "4"));
    assert_eq!(service.setting("orders", "max_threads"), (json!(4), Layer::Config));
}

#[test]
fn a_pool_that_is_shut_down_holds_up_no_reload_or_expiry_and_stays_down() {
    let config = |capacity: usize| {
        format!("{ORDERS}queue_capacity = {capacity}\n[pools.mail]\nqueue_capacity = {capacity}")
    };
    let service = Service::new(&config(5));
    let (orders, mail) = (service.pool("orders").unwrap(), service.pool("mail").unwrap());
    service.apply(set("max_waiters", 3).expires_after(secs(2))).unwrap();
    orders.close(DEADLINE, DEADLINE).join().unwrap();
    service.save(&config(7));
    service.pass(2);
    assert!(service.health().is_healthy());
    assert_eq!(mail.settings().queue_capacity, 7);
    assert_eq!(service.setting("orders", "max_waiters").1, Layer::BuiltIn);
    assert_eq!(service.pool("orders").unwrap().state(), State::Terminated);
}

#[test]
fn neither_a_reload_nor_an_override_resizes_a_work_stealing_pool() {
    let (service, pool) = with_work_stealing();
    assert_refused(service.apply(set("threads", 3)), ErrorKind::Invalid, "work-stealing");
    service.save("[pools.other]\n[pools.orders]\nthreads = 3\nqueue_capacity = 5");
    assert_says(service.complaint(), "work-stealing");
    service.save("[pools.other]\n[pools.orders]\nqueue_capacity = 5");
    service.apply(set("max_waiters", 3)).unwrap();
    let Settings { max_threads, queue_capacity, max_waiters, .. } = pool.settings();
    assert_eq!((max_threads, queue_capacity, max_waiters), (2, 5, 3));
}

#[test]
fn the_diagnosis_gives_no_command_that_a_work_stealing_pool_would_refuse() {
    let mut service = Service::stopped("[pools.orders]");
    service.restart_with(|it| it.customize("orders", |pool| pool.work_stealing(2))).unwrap();
    let pool = service.pool("orders").unwrap();
    pool.prestart().unwrap();
    eventually(|| pool.snapshot().threads == 2);
    let mut callers = Callers::of(&service, "orders");
    callers.run(20, 1);
    service.apply(set("deadline", "5s")).unwrap();
    callers.run(15, 6);
    let found = service.diagnose("orders").unwrap();
    assert_ne!(found.cause, Cause::Healthy);
    assert!(!found.change.keys().any(|key| key.ends_with("threads")), "{found:?}");
}

#[test]
fn a_reload_neither_lifts_a_budget_nor_pretends_to_change_it() {
    let config = |concurrency: usize, budgets: &str| {
        let fleet = "[fleet]\nname = 'shop'\nurl = 'postgres://unused'";
        format!("[limiters.db]\nconcurrency = {concurrency}\n{fleet}\n{budgets}")
    };
    // The program never joins, so the limiter's share stays at nothing.
    let service = Service::new(&config(5, "budgets.db = 10"));
    let db = service.limiter("db").unwrap();
    service.save(&config(7, ""));
    assert_eq!((db.settings().concurrency, db.snapshot().share), (7, Some(0)));
    assert_says(service.health().warnings.join(" "), "restart");
}
