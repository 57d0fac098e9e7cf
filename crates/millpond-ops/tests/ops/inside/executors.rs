//! A Tokio runtime that is blocked.

use millpond_ops::{AlertState, Incident, Rule, Severity};
use tokio::runtime::Builder;

use super::*;
use crate::support::{Service, assert_says};

#[test]
fn a_blocked_runtime_is_busy_and_late_and_raises_an_alert() {
    let tuned = "[defaults.alerts]\nexecutor_blocked = { threshold = '1s', hold = '1s' }";
    let service = Service::new(&format!("{ORDERS}{tuned}\n[incidents]\ndir = 'record'"));
    let (runtime, inbox) =
        (Builder::new_multi_thread().worker_threads(1).build().unwrap(), inbox(&service));
    service.watch_executor("tokio", runtime.handle().clone()).unwrap();
    // Tasks from outside run in order, so the probe has run once this one has.
    let pass_freely = |seconds: usize| {
        for _ in 0..seconds {
            runtime.block_on(runtime.spawn(async {})).unwrap();
            service.tick();
        }
    };
    pass_freely(10);
    assert_eq!(service.overview().executors[0].scheduling_delay_seconds, Some(0.0));

    let ((release, gate), (entered, inside)) = (mpsc::channel::<()>(), mpsc::channel());
    runtime.spawn(async move { entered.send(()).map(|()| gate.recv()) });
    inside.recv_timeout(DEADLINE).unwrap();
    service.pass(12);
    let status = service.overview().executors.remove(0);
    assert_eq!((status.scheduling_delay_seconds, status.mean_busy_threads), (Some(11.0), 1.0));
    assert_eq!(status.queued, 0);
    assert_says(
        service.prometheus(),
        "millpond_executor_scheduling_delay_seconds{executor=\"tokio\"} 11",
    );
    let alert = inbox.recv_timeout(DEADLINE).unwrap();
    assert_eq!((alert.rule, alert.severity), (Rule::ExecutorBlocked, Severity::Critical));
    assert_says(&alert, "critical executor_blocked on tokio (firing): A new task waits");

    drop(release);
    pass_freely(16);
    assert_eq!(inbox.recv_timeout(DEADLINE).unwrap().state, AlertState::Resolved);
    let id = service.incidents().unwrap().incidents.remove(0).id;
    let incident = Incident::read(service.path(&format!("record/incident-{id}.json"))).unwrap();
    assert!(incident.executors[0].worst_delay_seconds >= Some(10.0));
    assert_says(service.status("tokio").unwrap_err(), "is an executor");
}

#[test]
fn a_runtime_that_has_shut_down_is_not_blocked() {
    let service = Service::new(ORDERS);
    let runtime = Builder::new_current_thread().build().unwrap();
    service.watch_executor("tokio", runtime.handle().clone()).unwrap();
    service.tick();
    drop(runtime);
    service.pass(20);
    assert_eq!(service.overview().executors[0].scheduling_delay_seconds, None);
    assert_eq!(service.alerts(), []);
}
