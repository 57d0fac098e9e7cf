//! What an incident file says of the other features, and how they end an incident.

use std::path::Path;
use std::time::Duration;

use millpond_ops::{Incident, IncidentState, Rule, Trigger};

use super::*;
use crate::support::{Jobs, Load, secs};

fn config(settings: &str, folder: &str) -> String {
    format!("[pools.orders]\n{settings}\n[incidents]\ndir = '{folder}'")
}

/// The only incident in the folder that the service uses now.
#[track_caller]
fn incident(service: &Service) -> Incident {
    let list = service.incidents().unwrap();
    let [summary] = &list.incidents[..] else { panic!("{list:?}") };
    let folder = Path::new(list.dir.as_ref().unwrap());
    Incident::read(folder.join(format!("incident-{}.json", summary.id))).unwrap()
}

/// A service whose pool has had two stuck tasks for long enough to begin an incident.
fn stalled(settings: &str) -> (Service, [Sender<()>; 2]) {
    let service = Service::new(&config(settings, "record"));
    let export = service.pool("orders").unwrap().task("export");
    let stuck = [(); 2].map(|()| start_blocked(&export).1);
    service.pass(20);
    assert_eq!(incident(&service).alerts[0].alert.rule, Rule::Stall);
    (service, stuck)
}

#[test]
fn an_incident_of_an_adaptive_pool_records_its_limit() {
    let (service, _stuck) = stalled("growth = 'adaptive'\ncore_threads = 2\nmax_threads = 50");
    let orders = incident(&service).subjects.remove(0);
    let gauges = &orders.series.last().unwrap().gauges;
    assert_eq!((gauges.adaptive_limit, gauges.max_threads), (Some(2), Some(50)));
    assert_eq!(orders.first.running.len(), 2);
}

#[test]
fn a_pause_ends_an_incident_and_is_among_its_changes() {
    let (service, _stuck) = stalled("threads = 2");
    service.apply(Change::pause("orders")).unwrap();
    service.pass(10);
    let ended = incident(&service);
    assert_eq!(ended.summary.state, IncidentState::Over);
    assert_eq!(ended.changes.last().unwrap().trigger, Trigger::Pause);
}

#[test]
fn an_open_incident_follows_a_reload_to_another_folder_with_its_beginning() {
    let (service, _stuck) = stalled("threads = 2");
    let begun = incident(&service);
    service.save(&config("threads = 2\nqueue_capacity = 5", "moved"));
    service.pass(12);
    let moved = incident(&service);
    assert!(service.path("moved").is_dir());
    assert_eq!(moved.summary.id, begun.summary.id);
    assert_eq!(moved.subjects[0].first.time, begun.subjects[0].first.time);
    assert_eq!(moved.changes.last().unwrap().differences[0].key, "queue_capacity");
}

#[test]
fn a_resize_in_code_during_an_incident_is_among_its_changes() {
    let (service, _stuck) = stalled("threads = 2");
    service.pool("orders").unwrap().reconfigure(|settings| settings.max_threads = 4).unwrap();
    service.pass(12);
    assert_eq!(incident(&service).changes.last().unwrap().trigger, Trigger::Code);
}

#[test]
fn an_incident_shows_the_harmful_change_and_its_revert() {
    let service = Service::new(&config("threads = 8\nqueue_capacity = 0", "record"));
    let mut load = Load::on(&service, "orders");
    load.run(21, 6);
    service.apply(set("threads", 1).guard(secs(20))).unwrap();
    load.run(45, 6);
    let ended = incident(&service);
    assert!(ended.alerts.iter().any(|it| it.alert.rule == Rule::Rejections));
    assert_eq!(ended.summary.state, IncidentState::Over);
    let [_start, change, revert] = &ended.changes[..] else { panic!("{:?}", ended.changes) };
    assert_eq!(change.guard.as_ref().unwrap().verdict, millpond_ops::Verdict::Reverted);
    assert_eq!(revert.trigger, Trigger::Guard);
}

#[test]
fn a_close_records_the_timers_and_the_waiting_tasks_that_it_left() {
    let service = Service::new(&config("threads = 4\ntenant_threads = 1", "record"));
    let pool = service.pool("orders").unwrap();
    let _stuck = start_blocked(&pool.task("export").tenant("acme").key("cart"));
    pool.task("behind-cap").tenant("acme").execute(|| ()).unwrap();
    pool.task("behind-key").key("cart").execute(|| ()).unwrap();
    pool.task("timer").after(secs(3600)).execute(|| ()).unwrap();
    let _report = service.close(&[], Duration::ZERO, Duration::ZERO).unwrap();
    let left = incident(&service).left_behind.remove(0);
    let mut kinds = Vec::from_iter(left.unstarted.first.iter().map(|task| task.kind.as_str()));
    kinds.sort_unstable();
    assert_eq!(kinds, ["behind-cap", "behind-key", "timer"]);
}

#[test]
fn dead_jobs_begin_an_incident_that_holds_their_queues_counts() {
    let service = Service::new(&config("", "record"));
    service.watch_jobs("outbox", Jobs::with("mail", |jobs| jobs.dead = 3)).unwrap();
    service.pass(2);
    let begun = incident(&service);
    assert_eq!(begun.alerts[0].alert.rule, Rule::JobsDead);
    assert_eq!((begun.jobs[0].name.as_str(), begun.jobs[0].counts.dead), ("outbox", 3));
}
