use std::fs;

use millpond_ops::{Change, DownstreamGauge, ErrorKind, GuardReport, Trigger, Verdict};

use super::set;
use crate::support::{Callers, DEADLINE, Load, Service, assert_refused, assert_says, secs};

const WINDOW: usize = 30;

fn with(settings: &str) -> Service {
    let rest = "[limiters.db]\nconcurrency = 5\n[history]\nfile = 'history.jsonl'";
    Service::new(&format!("[pools.orders]\n{settings}\n{rest}"))
}

/// A window of traffic, the change, and another window, with these arrivals a second.
fn trial(service: &Service, mut load: Load, change: Change, arrivals: [usize; 2]) -> GuardReport {
    load.run(WINDOW + 1, arrivals[0]);
    service.apply(change.guard(secs(WINDOW as u64))).unwrap();
    load.run(WINDOW - 1, arrivals[1]);
    let guard = service.status("orders").unwrap().guard.unwrap();
    assert_eq!((guard.verdict, guard.watched_seconds), (Verdict::Watching, 29.0));
    load.run(1, arrivals[1]);
    service.history("orders").unwrap()[1].guard.clone().unwrap()
}

fn steady(service: &Service, change: Change, arrivals: usize) -> GuardReport {
    trial(service, Load::on(service, "orders"), change, [arrivals; 2])
}

#[track_caller]
fn assert_reverted(service: &Service, guard: &GuardReport, words: &str) {
    assert_eq!(guard.verdict, Verdict::Reverted, "{:?}", guard.findings);
    assert_says(guard.findings.concat(), words);
    let records = service.history("orders").unwrap();
    assert_eq!((records.len(), records[2].trigger), (3, Trigger::Guard));
    assert_says(records[2].reason.as_ref().unwrap(), words);
    assert_eq!(service.status("orders").unwrap().settings, records[0].settings);
}

#[test]
fn less_goodput_under_the_same_demand_reverts() {
    let service = with("threads = 10");
    let guard = steady(&service, set("threads", 5), 10);
    assert_reverted(&service, &guard, "goodput fell from 10/s");
    let evidence = guard.evidence.unwrap();
    assert_eq!((evidence.before.arrival_rate, evidence.after.arrival_rate), (10.0, 10.0));
}

#[test]
fn a_longer_wait_reverts() {
    let service = with("threads = 20");
    assert_reverted(&service, &steady(&service, set("threads", 17), 20), "queue wait");
}

#[test]
fn more_rejections_revert() {
    let service = with("threads = 10\nqueue_capacity = 0");
    assert_reverted(&service, &steady(&service, set("threads", 9), 10), "rejections rose");
}

#[test]
fn more_timeouts_revert() {
    let service = with("threads = 5");
    assert_reverted(&service, &steady(&service, set("run_timeout", "1ms"), 5), "timeouts rose");
}

#[test]
fn more_failures_revert() {
    let service = with("threads = 5");
    let mut callers = Callers::of(&service, "orders");
    callers.run(WINDOW, 5);
    service.apply(set("max_waiters", 3).guard(secs(WINDOW as u64))).unwrap();
    callers.run(WINDOW - 4, 5);
    callers.fail = true;
    callers.run(4, 5);
    let guard = service.history("orders").unwrap()[1].guard.clone().unwrap();
    assert_reverted(&service, &guard, "failures rose");
}

#[test]
fn a_longer_wait_on_a_limiter_reverts() {
    let service = with("threads = 5");
    let load = Load::on(&service, "orders").through("db");
    let guard = trial(&service, load, set("threads", 10), [7; 2]);
    assert_reverted(&service, &guard, "the wait on limiter \"db\" rose");
}

#[test]
fn a_downstream_gauge_that_saturates_reverts() {
    let service = with("threads = 5");
    let orders = service.pool("orders").unwrap();
    let connections =
        DownstreamGauge::new("connections", move || orders.settings().max_threads as f64);
    service.add_gauge(connections.saturated_at(10.0)).unwrap();
    assert_reverted(&service, &steady(&service, set("threads", 10), 5), "\"connections\" rose");
}

#[cfg(target_os = "linux")]
#[test]
fn more_cpu_for_the_same_completions_reverts() {
    let service = with("threads = 1");
    let orders = service.pool("orders").unwrap();
    let second = || {
        (0..100).for_each(|_| orders.execute(|| ()).unwrap());
        assert!(orders.wait_idle(DEADLINE));
        service.tick();
    };
    second();
    service.apply(set("threads", 2).guard(secs(1))).unwrap();
    let own = orders.clone();
    let cpu = move || own.snapshot().cpu_time.unwrap().as_secs_f64();
    let enough = 3.0 * cpu() + 0.3;
    orders.submit(move || while cpu() < enough {}).unwrap().join().unwrap();
    second();
    let guard = service.history("orders").unwrap()[1].guard.clone().unwrap();
    assert_reverted(&service, &guard, "CPU rose");
}

#[test]
fn a_good_change_is_kept_also_across_a_restart() {
    let mut service = with("threads = 5");
    assert_eq!(steady(&service, set("threads", 12), 8).verdict, Verdict::Kept);
    service.restart().unwrap();
    assert_eq!(service.setting("orders", "max_threads").0, 12);
}

#[test]
fn a_change_is_not_blamed_for_a_change_in_demand() {
    for (arrivals, verdict) in
        [([8, 6], Verdict::Kept), ([8, 2], Verdict::Inconclusive), ([8, 16], Verdict::Inconclusive)]
    {
        let service = with("threads = 8");
        let guard = trial(&service, Load::on(&service, "orders"), set("max_waiters", 3), arrivals);
        assert_eq!(guard.verdict, verdict, "{:?}", guard.findings);
    }
}

#[test]
fn too_little_traffic_is_said_and_the_change_stays() {
    let service = with("threads = 5");
    let guard = steady(&service, set("threads", 1), 0);
    assert_eq!(guard.verdict, Verdict::Inconclusive);
    assert_says(&guard.findings[0], "too little traffic");
    assert_eq!(service.setting("orders", "max_threads").0, 1);
}

#[test]
fn neither_a_late_rollback_nor_a_crash_brings_a_reverted_change_back() {
    let mut service = with("threads = 10");
    steady(&service, set("threads", 5), 10);
    let late = service.apply(Change::rollback("orders", None));
    assert_refused(late, ErrorKind::Conflict, "already reverted revision 2");

    service.stop();
    let text = fs::read_to_string(service.path("history.jsonl")).unwrap();
    let revert = text.rfind("\"trigger\":\"guard\"").unwrap();
    fs::write(service.path("history.jsonl"), &text[..revert]).unwrap();
    service.restart().unwrap();
    assert_eq!(service.setting("orders", "max_threads").0, 10);
}
