use std::fs;

use millpond_ops::{Change, ErrorKind, Layer};
use serde_json::{Value as Json, json};

use super::{CONFIG, set};
use crate::support::{Service, assert_refused, assert_says, secs};

fn undo() -> Change {
    Change::rollback("orders", None)
}

fn back_to(revision: u64) -> Change {
    Change::rollback("orders", Some(revision))
}

/// The value of `max_threads` after each of the next seconds.
fn next<const N: usize>(service: &Service) -> [Json; N] {
    [(); N].map(|()| {
        service.tick();
        service.setting("orders", "max_threads").0
    })
}

#[test]
fn a_second_rollback_is_refused_and_a_redo_is_named() {
    let service = Service::new(CONFIG);
    service.apply(set("max_threads", 8)).unwrap();
    service.apply(undo()).unwrap();
    assert_refused(service.apply(undo()), ErrorKind::Conflict, "already rolled back revision 2");

    let receipt = service.apply(back_to(2)).unwrap();
    assert_says(receipt.warnings.join(" "), "redoes revision 2, which revision 3 rolled back");
    assert_eq!(json!(service.last("orders"))["redoes"], 2);

    service.apply(undo()).unwrap();
    assert_eq!(service.setting("orders", "max_threads"), (json!(4), Layer::Config));
    assert_eq!(json!(service.last("orders"))["redoes"], Json::Null);
}

#[test]
fn going_further_back_is_no_redo_but_coming_forward_is() {
    let service = Service::new(CONFIG);
    for threads in [6, 8, 10] {
        service.apply(set("max_threads", threads)).unwrap();
    }
    let redone = [3, 1, 2].map(|to| json!(service.apply(back_to(to)).unwrap())["redoes"].clone());
    assert_eq!(redone, [Json::Null, Json::Null, json!(2)]);
}

#[test]
fn a_rollback_keeps_the_end_of_every_temporary_value() {
    let service = Service::new(CONFIG);
    service.apply(set("max_threads", 6).expires_after(secs(4))).unwrap();
    let first_end = service.apply(set("max_threads", 7).expires_after(secs(2))).unwrap().expires;
    service.apply(set("queue_capacity", 20)).unwrap();
    service.apply(set("max_threads", 8)).unwrap();
    assert_eq!(service.apply(undo()).unwrap().expires, first_end);
    assert_eq!(next(&service), [7, 6, 6, 4]);
    assert_eq!(service.setting("orders", "queue_capacity").0, 20);
}

#[test]
fn a_rollback_keeps_an_end_that_was_extended_before_a_restart() {
    let mut service = Service::new(&format!("{CONFIG}[history]\nfile = 'history.jsonl'\n"));
    service.apply(set("max_threads", 6).expires_after(secs(600))).unwrap();
    let extended = json!(service.apply(set("max_threads", 6).expires_after(secs(3600))).unwrap());
    service.apply(set("max_threads", 8)).unwrap();
    service.restart().unwrap();
    assert_eq!(json!(service.apply(undo()).unwrap())["expires"], extended["expires"]);
}

#[test]
fn a_rollback_keeps_an_end_from_a_file_that_lists_no_expiries() {
    let mut service = Service::new(&format!("{CONFIG}[history]\nfile = 'history.jsonl'\n"));
    let temporary = json!(service.apply(set("max_threads", 6).expires_after(secs(600))).unwrap());
    service.apply(set("queue_capacity", 20)).unwrap();
    service.apply(set("max_threads", 8)).unwrap();
    service.stop();
    let path = service.path("history.jsonl");
    fs::write(&path, fs::read_to_string(&path).unwrap().replace("\"expiries\"", "\"x\"")).unwrap();
    service.restart().unwrap();
    assert_eq!(json!(service.apply(undo()).unwrap())["expires"], temporary["expires"]);
}

#[test]
fn what_has_expired_comes_back_only_for_a_time_that_is_given() {
    let service = Service::new(CONFIG);
    service.apply(set("max_threads", 6).expires_after(secs(1))).unwrap();
    service.pass(2);
    for change in [undo(), back_to(2)] {
        assert_refused(service.apply(change), ErrorKind::Conflict, "max_threads = 6 has expired");
    }
    service.apply(back_to(2).expires_after(secs(2))).unwrap();
    assert_eq!(next(&service), [6, 4]);
}

#[test]
fn a_rollback_passes_over_a_value_that_has_expired_meanwhile() {
    let service = Service::new(CONFIG);
    service.apply(set("max_threads", 6).expires_after(secs(1))).unwrap();
    service.apply(set("max_threads", 8)).unwrap();
    service.pass(2);
    assert_says(service.apply(undo()).unwrap().warnings.join(" "), "max_threads = 6 has expired");
    assert_eq!(service.setting("orders", "max_threads"), (json!(4), Layer::Config));
}

#[test]
fn a_rollback_to_a_lasting_value_lasts() {
    let service = Service::new(CONFIG);
    service.apply(set("max_threads", 8)).unwrap();
    service.apply(set("max_threads", 6)).unwrap();
    service.apply(set("max_threads", 8).expires_after(secs(1))).unwrap();
    service.apply(back_to(2)).unwrap();
    assert_eq!(next(&service), [8, 8]);
}

#[test]
fn an_end_that_would_change_nothing_is_pointed_out() {
    let service = Service::new(CONFIG);
    service.apply(set("max_threads", 6).expires_after(secs(600))).unwrap();
    let receipt = service.apply(set("max_threads", 6).expires_after(secs(60))).unwrap();
    assert_says(receipt.warnings.join(" "), "nothing will change when this ends");
}
