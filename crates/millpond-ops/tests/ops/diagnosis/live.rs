//! What only a registry knows: running tasks, bounds, pauses, and history that has aged out.

use std::sync::mpsc;
use std::time::Duration;

use millpond_ops::{Cause, Change};

use crate::support::{Load, Service, assert_says, eventually};

const CONFIG: &str = "
[pools.orders]
threads = 8
queue_capacity = 100
bounds = { max_threads = [1, 10] }
[limiters.db]
concurrency = 8
";

fn cause(service: &Service) -> Cause {
    service.diagnose("orders").unwrap().cause
}

#[test]
fn a_stall_lists_the_stuck_tasks_with_kind_id_age_and_call_site() {
    let service = Service::new("[pools.orders]\nthreads = 1");
    let (pool, (release, gate)) = (service.pool("orders").unwrap(), mpsc::channel::<()>());
    pool.task("export").id("order-7").execute(move || _ = gate.recv()).unwrap();
    eventually(|| pool.running().len() == 1);
    service.pass(10);
    let unqueued = service.diagnose("orders").unwrap();
    assert_eq!((unqueued.cause, unqueued.stuck.len()), (Cause::Healthy, 1));

    pool.execute(|| ()).unwrap();
    service.pass(10);
    let diagnosis = service.diagnose("orders").unwrap();
    assert_eq!((diagnosis.cause, diagnosis.more_threads_would_help), (Cause::Stalled, false));
    assert_eq!(diagnosis.kinds, ["export"]);
    let stuck = &diagnosis.stuck[0];
    assert_eq!((stuck.id.as_deref(), stuck.run_time_seconds), (Some("order-7"), 20.0));
    assert_says(&stuck.location, file!());
    drop(release);
}

#[test]
fn the_suggested_threads_stay_within_the_bounds() {
    let service = Service::new(CONFIG);
    Load::on(&service, "orders").run(20, 12);
    let diagnosis = service.diagnose("orders").unwrap();
    assert_eq!((diagnosis.cause, diagnosis.suggested_threads), (Cause::Undersized, Some(10)));
    assert_eq!(diagnosis.to_string(), format!("{} {}", diagnosis.summary, diagnosis.advice));
    assert_says(diagnosis.advice, "above its bounds");
}

#[test]
fn a_backlog_that_is_draining_is_healthy() {
    let service = Service::new(CONFIG);
    let mut load = Load::on(&service, "orders");
    load.run(15, 4);
    load.run(12, 16);
    assert_eq!(cause(&service), Cause::TrafficSurge);
    load.run(9, 0);
    let diagnosis = service.diagnose("orders").unwrap();
    assert_eq!(diagnosis.cause, Cause::Healthy);
    assert_says(diagnosis.summary, "is draining");
}

#[test]
fn a_burst_that_comes_just_before_the_last_has_cleared_is_healthy() {
    let service = Service::new(CONFIG);
    let mut load = Load::on(&service, "orders");
    for arrivals in [60, 0, 0, 0, 0, 0, 0, 52, 0, 0, 0, 0, 0, 0, 52, 0] {
        load.run(1, arrivals);
        assert_eq!(cause(&service), Cause::Healthy);
    }
}

#[test]
fn trouble_that_outlasts_the_history_keeps_its_baseline() {
    let service = Service::new(CONFIG);
    let mut load = Load::on(&service, "orders");
    load.run(30, 4);
    load.run(1000, 12);
    let diagnosis = service.diagnose("orders").unwrap();
    assert_eq!(diagnosis.cause, Cause::TrafficSurge);
    assert!(diagnosis.baseline.unwrap().arrival_rate < 5.0);
}

#[test]
fn a_limiter_is_blamed_by_its_pool_and_has_a_diagnosis_of_its_own() {
    let service = Service::new(CONFIG);
    let mut load = Load::on(&service, "orders").through("db");
    load.run(15, 6);
    service.apply(Change::to("db").set("concurrency", 1)).unwrap();
    load.run(15, 6);
    assert_eq!(cause(&service), Cause::DownstreamWait);
    let names: Vec<_> = service.diagnoses().into_iter().map(|d| (d.name, d.cause)).collect();
    assert_eq!(names[0], ("db".to_owned(), Cause::Undersized));
    let findings = service.diagnose("db").unwrap().findings.join(" ");
    assert_says(findings, "began with revision 2: concurrency 8 → 1");
}

#[test]
fn a_limiter_that_its_share_holds_back_points_to_the_budget() {
    let service = Service::new(CONFIG);
    let quota = service.limiter("db").unwrap().quota().unwrap();
    quota.grant([(1, quota.now() + Duration::from_secs(3_600))]);
    let mut load = Load::on(&service, "orders").through("db");
    load.run(15, 6);
    let diagnosis = service.diagnose("db").unwrap();
    assert_eq!(diagnosis.recent.gauges.max_threads, Some(1));
    assert_says(diagnosis.advice, "millpond fleet budget");
}

#[test]
fn a_paused_pool_is_not_called_undersized() {
    let service = Service::new(CONFIG);
    service.apply(Change::pause("orders")).unwrap();
    service.pool("orders").unwrap().execute(|| ()).unwrap();
    service.pass(20);
    let diagnosis = service.diagnose("orders").unwrap();
    assert_eq!((diagnosis.cause, diagnosis.advice.as_str()), (Cause::Unknown, "Resume it."));
}
