//! When incident files are written, what they hold, and how they are bounded.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use millpond_ops::{Cause, Change, Config, ErrorKind, Format, Incident, IncidentState, Rule};

use super::*;
use crate::support::{Service, assert_refused, assert_says};

fn recording(more: &str) -> Service {
    Service::new(&format!("{ORDERS}[incidents]\ndir = 'record'\n{more}"))
}

/// Newest first.
fn files(service: &Service) -> Vec<PathBuf> {
    let ids = service.incidents().unwrap().incidents.into_iter().map(|summary| summary.id);
    ids.map(|id| service.path(&format!("record/incident-{id}.json"))).collect()
}

fn only(service: &Service) -> Incident {
    let [file] = &files(service)[..] else { panic!("{:?}", service.incidents()) };
    Incident::read(file).unwrap()
}

fn stall_and_recover(service: &Service) {
    let jam = Jam::start(&service.pool("orders").unwrap());
    service.pass(30);
    jam.end();
    service.pass(10);
}

#[test]
fn a_file_is_written_when_trouble_begins_and_when_it_ends() {
    let service = recording("");
    service.pass(200);
    service.apply(Change::to("orders").set("queue_capacity", 50).reason("sale")).unwrap();
    let jam = Jam::start(&service.pool("orders").unwrap());
    service.pass(14);
    assert!(!service.path("record").exists());

    service.pass(1);
    assert_eq!(service.incidents().unwrap().incidents[0].state, IncidentState::Open);
    let begun = only(&service);
    assert_eq!(
        (begun.summary.state, begun.alerts[0].alert.rule),
        (IncidentState::NoEnd, Rule::Stall)
    );
    assert_eq!(begun.changes.last().unwrap().reason.as_deref(), Some("sale"));
    let orders = &begun.subjects[0];
    assert_eq!((orders.series.len(), orders.first.running.len()), (120, 8));

    service.pass(400);
    jam.end();
    service.pass(10);
    let ended = only(&service);
    assert_eq!(ended.summary.state, IncidentState::Over);
    assert!(ended.alerts.iter().map(|it| it.alert.rule).eq([Rule::Stall, Rule::AllBusy]));
    assert!(ended.alerts.iter().all(|it| it.ended.is_some()));
    let orders = &ended.subjects[0];
    assert_eq!(orders.series[..120], begun.subjects[0].series[..]);
    assert!(orders.series.len() <= 240 && orders.series.last().unwrap().gauges.busy_threads == 0);
    assert_eq!(orders.last.as_ref().unwrap().diagnosis.cause, Cause::Stalled);
}

#[cfg(unix)]
#[test]
fn the_files_and_their_folder_are_private() {
    use std::os::unix::fs::PermissionsExt;

    let service = recording("");
    stall_and_recover(&service);
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(service.path("record")), mode(files(&service).remove(0))), (0o700, 0o600));
}

#[test]
fn trouble_that_flaps_makes_one_file_and_only_the_oldest_of_ours_are_removed() {
    let service = recording("keep = 2");
    (0..2).for_each(|_| stall_and_recover(&service));
    assert_eq!(only(&service).alerts.iter().filter(|it| it.alert.rule == Rule::AllBusy).count(), 2);
    let (first, saved) = (files(&service).remove(0), service.path("record/incident-saved.json"));
    fs::copy(&first, &saved).unwrap();
    for _ in 0..2 {
        service.pass(1000);
        stall_and_recover(&service);
    }
    assert_eq!((files(&service).len(), first.exists(), saved.exists()), (2, false, true));
}

#[test]
fn an_alert_that_never_ends_does_not_swallow_later_trouble() {
    let service = recording("");
    service.write("[pools.orders");
    service.pass(400);
    stall_and_recover(&service);
    let states = service.incidents().unwrap().incidents.into_iter().map(|it| (it.state, it.names));
    assert!(
        states
            .eq([(IncidentState::Over, vec!["orders".to_owned()]), (IncidentState::Open, vec![])])
    );
}

#[test]
fn a_shutdown_is_recorded_only_if_it_leaves_work_behind() {
    let clean = recording("");
    assert!(clean.close(&[], DEADLINE, DEADLINE).unwrap().is_clean());
    assert_eq!(files(&clean).len(), 0);

    let service = recording("");
    let pool = service.pool("orders").unwrap();
    let jam = Jam::start(&pool);
    (0..3).for_each(|_| pool.task("mail").execute(|| ()).unwrap());
    let report = service.close(&[], Duration::ZERO, Duration::ZERO).unwrap();
    let incident = only(&service);
    assert_eq!(incident.summary.state, IncidentState::ShutDown);
    let left = &incident.left_behind[0];
    assert_eq!((left.unstarted.count, left.still_running.count), (3, 8));
    assert_eq!(
        (&*left.unstarted.first[0].kind, incident.subjects[0].first.running.len()),
        ("mail", 8)
    );
    drop((report, jam));
}

#[test]
fn a_folder_that_cannot_be_written_shows_in_the_health_and_is_tried_again() {
    let service = recording("");
    fs::write(service.path("record"), "").unwrap();
    stall_and_recover(&service);
    assert_says(service.health().problems.join(" "), "an incident cannot be written to");
    assert_says(&service.incidents().unwrap().unreadable[0], "an incident cannot be written to");
    fs::remove_file(service.path("record")).unwrap();
    service.pass(2);
    assert!(service.health().is_healthy());
    assert_eq!(only(&service).subjects[0].first.diagnosis.cause, Cause::Stalled);
}

#[test]
fn huge_ids_cannot_make_a_huge_file() {
    let service = recording("");
    let (pool, gate) = (service.pool("orders").unwrap(), Arc::new(Mutex::new(())));
    let closed = gate.lock().unwrap();
    for gate in vec![Arc::clone(&gate); 8] {
        pool.task("export").id("x".repeat(1 << 20)).execute(move || drop(gate.lock())).unwrap();
    }
    eventually(|| pool.running().len() == 8);
    service.pass(16);
    assert!(fs::metadata(&files(&service)[0]).unwrap().len() <= 4 << 20);
    assert_eq!(only(&service).subjects[0].first.running.len(), 8);
    drop(closed);
}

#[test]
fn a_file_of_format_one_opens_whole() {
    for name in ["incident-1", "incident-1-shutdown"] {
        let path = format!("{}/tests/fixtures/{name}.json", env!("CARGO_MANIFEST_DIR"));
        let stored = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        assert_holds(&serde_json::to_value(Incident::read(&path).unwrap()).unwrap(), &stored);
    }
}

/// A later release may add fields.
fn assert_holds(read: &serde_json::Value, stored: &serde_json::Value) {
    use serde_json::Value::{Array, Object};
    match stored {
        Object(fields) => fields.iter().for_each(|(key, value)| assert_holds(&read[key], value)),
        Array(items) => items.iter().enumerate().for_each(|(n, item)| assert_holds(&read[n], item)),
        _ => assert_eq!(read, stored),
    }
}

#[test]
fn a_file_that_is_cut_short_or_too_new_says_so_and_hides_no_other() {
    let service = recording("");
    stall_and_recover(&service);
    let (whole, other) = (
        fs::read_to_string(&files(&service)[0]).unwrap(),
        service.path("record/incident-20200101-000000-abcdef.json"),
    );
    fs::write(&other, format!("\u{feff}{whole}\r\n")).unwrap();
    assert_eq!(files(&service).len(), 2);
    fs::write(&other, &whole[..whole.len() / 2]).unwrap();
    assert_refused(Incident::read(&other), ErrorKind::Invalid, "not a whole incident file");
    fs::write(&other, r#"{"format": 99}"#).unwrap();
    let list = service.incidents().unwrap();
    assert_eq!(list.incidents.len(), 1);
    assert_says(&list.unreadable[0], "needs a later version");
}

#[test]
fn a_section_that_would_record_nothing_or_elsewhere_says_so() {
    let parse = |keys: &str| Config::parse(&format!("[incidents]\n{keys}"), Format::Toml, "config");
    assert_says(&parse("keep = 5").unwrap().warnings()[0], "`dir`");
    assert_refused(parse("dir = '~/incidents'"), ErrorKind::Config, "`~` is not expanded");
}

#[test]
fn the_stacks_of_a_stall_are_kept_between_other_troubles() {
    let service = recording("");
    let pool = service.pool("orders").unwrap();
    let fail_for = |seconds: usize| {
        for _ in 0..seconds {
            for _ in 0..5 {
                pool.submit_fallible(|| Err::<(), _>("no")).unwrap().join().unwrap_err();
            }
            service.tick();
        }
    };
    fail_for(30);
    stall_and_recover(&service);
    fail_for(40);

    let orders = &only(&service).subjects[0];
    let ends = [&orders.first, orders.last.as_ref().unwrap()];
    assert_eq!(ends.map(|moment| moment.diagnosis.cause), [Cause::Failing; 2]);
    let stall = orders.between.iter().find(|moment| moment.diagnosis.cause == Cause::Stalled);
    assert_eq!(stall.unwrap().running.len(), 8);
}
