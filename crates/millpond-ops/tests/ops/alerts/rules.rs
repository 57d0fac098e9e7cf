//! Each rule fires on its trouble, and on nothing healthy.

use std::collections::VecDeque;
use std::time::Duration;

use millpond_ops::{AlertState, Cause, Rule, Severity};

use super::{PATIENCE, Service};
use crate::support::assert_says;

#[test]
fn eight_stuck_threads_alert_although_sixty_four_are_allowed() {
    let service = Service::new("core_threads = 8\nmax_threads = 64\nqueue_capacity = 10000");
    service.serve(20, 10, 0);
    let gates = service.occupy(8);
    service.each_second(30, || assert_eq!(service.offer(10), 0));

    let busy = service.alert(Rule::AllBusy);
    assert_says(
        &busy.summary,
        "8 of 8 live threads are busy (max_threads is 64), with 300 waiting.",
    );
    let worst = &service.registry.alerts()[0];
    assert_eq!((worst.rule, worst.severity), (Rule::Stall, Severity::Critical));
    let diagnosis = worst.diagnosis.as_ref().unwrap();
    assert_eq!((diagnosis.cause, diagnosis.stuck.len()), (Cause::Stalled, 8));
    let page = service.registry.prometheus();
    assert!(page.contains(r#"alert_firing{name="orders",rule="stall",severity="critical"} 1"#));

    service.release(gates);
    service.serve(5, 10, 0);
    assert_eq!(service.firing(), []);
    assert!(!service.registry.prometheus().contains("millpond_alert_firing{"));
}

#[test]
fn a_wholly_stuck_pool_alerts_before_anything_queues() {
    let service = Service::new("core_threads = 8\nmax_threads = 64");
    service.serve(5, 10, 0);
    let _gates = service.occupy(8);
    service.wait(30);
    assert_eq!(service.firing(), [Rule::Stall, Rule::AllBusy]);
}

#[test]
fn tasks_that_run_in_their_callers_do_not_hide_a_stall() {
    let service = Service::new("threads = 1\nqueue_capacity = 0\nwhen_full = 'caller-runs'");
    let _gates = service.occupy(1);
    service.each_second(20, || assert_eq!(service.offer(5), 0));
    assert_eq!(service.firing(), [Rule::Stall]);
}

#[test]
fn async_jobs_do_not_hide_a_stall() {
    let service = Service::new("threads = 1");
    let _gates = service.occupy(1);
    assert_eq!(service.offer(1), 0);
    service.each_second(20, || service.pool.count_async_job("mail", Ok(())));
    assert!(service.firing().contains(&Rule::Stall));
}

#[test]
fn bursts_that_fill_the_queue_and_drain_raise_nothing() {
    let service = Service::new("threads = 2\nqueue_capacity = 50");
    for _ in 0..20 {
        let gates = service.occupy(2);
        assert_eq!(service.offer(50), 0);
        service.wait(4);
        service.release(gates);
        service.serve(3, 5, 0);
    }
    assert_eq!(service.news(), []);
}

#[test]
fn a_periodic_pool_raises_nothing_however_long_its_task() {
    let service = Service::new("threads = 1");
    service.serve(1, 1, 0);
    for _ in 0..5 {
        let gates = service.occupy(1);
        service.wait(45);
        service.release(gates);
        service.wait(100);
        service.serve(30, 2, 0);
    }
    assert_eq!(service.news(), []);
}

/// Each second `arrivals` tasks come, and the pool's one thread finishes one.
fn one_a_second(service: &Service, backlog: usize, arrivals: usize, seconds: usize) -> Vec<Rule> {
    let mut running = service.occupy(1);
    let mut queue: VecDeque<_> = (0..backlog).map(|_| service.gated()).collect();
    service.each_second(seconds, || {
        queue.extend((0..arrivals).map(|_| service.gated()));
        let (next, inside) = queue.pop_front().unwrap();
        running[0] = next;
        inside.recv_timeout(PATIENCE).unwrap();
    });
    service.firing()
}

#[test]
fn a_high_queue_alerts_unless_it_is_draining() {
    let config = "threads = 1\nqueue_capacity = 300";
    assert_eq!(one_a_second(&Service::new(config), 300, 0, 50), []);
    assert_eq!(one_a_second(&Service::new(config), 290, 1, 12), [Rule::QueueHigh]);
}

#[test]
fn completions_behind_arrivals_alert_long_before_the_queue_is_high() {
    let service = Service::new("threads = 1\nqueue_capacity = 'unbounded'");
    assert_eq!(one_a_second(&service, 0, 2, 26), [Rule::FallingBehind]);
    let figures = service.alert(Rule::FallingBehind).figures;
    assert_eq!((figures["arrival_rate"], figures["completion_rate"]), (2.0, 1.0));
}

/// Each second, three tasks wait that long.
fn keep_waiting(service: &Service, millis: u64, seconds: usize) {
    service.each_second(seconds, || {
        let gates = service.occupy(1);
        assert_eq!(service.offer(3), 0);
        service.clock.advance(Duration::from_millis(millis));
        service.release(gates);
    });
}

#[test]
fn a_wait_near_the_timeout_alerts_before_tasks_expire() {
    let service = Service::new("threads = 1\nqueue_timeout = '500ms'");
    keep_waiting(&service, 250, 20);
    assert_eq!(service.firing(), []);
    keep_waiting(&service, 480, 15);
    assert_eq!(service.firing(), [Rule::WaitNearTimeout]);
    assert_eq!(service.alert(Rule::WaitNearTimeout).figures["queue_timeout_seconds"], 0.5);
    keep_waiting(&service, 600, 20);
    assert_eq!(service.firing(), [Rule::Timeouts]);
}

#[test]
fn steady_traffic_that_stops_alerts_until_it_returns() {
    let service = Service::new("threads = 1");
    service.serve(130, 2, 0);
    service.wait(59);
    assert_eq!(service.news(), []);
    service.wait(1);
    assert_eq!(service.alert(Rule::Quiet).summary, "No task has arrived for 1m, after 2/s.");
    service.wait(1000);
    assert_eq!(service.news(), [(Rule::Quiet, AlertState::Firing)]);
    service.serve(1, 1, 0);
    service.wait(4);
    assert_eq!(service.news(), [(Rule::Quiet, AlertState::Resolved)]);
}

fn refuse(service: &Service, tasks: usize) {
    let gates = service.occupy(1);
    assert_eq!(service.offer(tasks), tasks);
    service.release(gates);
}

#[test]
fn one_rejection_in_a_critical_pool_alerts_at_the_next_sample() {
    let service = Service::new(
        "threads = 1\nqueue_capacity = 0\ncritical = true\n\
         [defaults.alerts]\nrejections = { threshold = '50%', hold = '1m' }",
    );
    service.serve(3, 100, 0);
    refuse(&service, 1);
    service.wait(1);
    let [alert] = &service.messages()[..] else { panic!() };
    assert_eq!((alert.rule, alert.severity), (Rule::Rejections, Severity::Critical));
    assert_eq!(alert.figures["rejections"], 1.0);
}

#[test]
fn other_pools_alert_on_rejections_that_recur() {
    let service = Service::new("threads = 1\nqueue_capacity = 0");
    refuse(&service, 20);
    service.serve(40, 10, 0);
    assert_eq!(service.news(), []);
    for _ in 0..2 {
        refuse(&service, 20);
        service.serve(15, 10, 0);
    }
    assert_eq!(service.news(), [(Rule::Rejections, AlertState::Firing)]);
}

#[test]
fn a_limiter_whose_permits_never_return_is_stalled() {
    let service = Service::new("[limiters.db]\nconcurrency = 2");
    let db = service.registry.limiter("db").unwrap();
    let _permits = [db.try_acquire().unwrap(), db.try_acquire().unwrap()];
    service.wait(60);
    assert_eq!(service.news(), []);
    let _waiter = db.acquire();
    service.wait(15);
    assert_eq!(service.alert(Rule::Stall).name.as_deref(), Some("db"));
}
