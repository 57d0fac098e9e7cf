//! What a restart brings back, and what is said of it.

use std::fs;

use millpond::Pool;
use millpond_ops::{Change, Layer, Trigger};
use serde_json::json;

use super::{CONFIG, set};
use crate::support::{Service, assert_says, secs};

fn keeping_history() -> Service {
    Service::new(&format!("{CONFIG}[history]\nfile = 'history.jsonl'\n"))
}

fn restart(service: &mut Service) {
    service.restart().unwrap();
    service.pool("orders").unwrap();
    service.tick();
}

#[test]
fn what_code_set_is_not_restored() {
    for is_of_an_earlier_release in [false, true] {
        let mut service = keeping_history();
        let release = |service: &Service, threads| {
            let pool = Pool::builder("render").threads(threads).build().unwrap();
            service.register(&pool).unwrap();
            pool
        };
        release(&service, 8).reconfigure(|settings| settings.core_threads = 1).unwrap();
        service.tick();
        service.apply(Change::to("render").set("max_waiters", 3)).unwrap();
        service.stop();
        if is_of_an_earlier_release {
            let text = fs::read_to_string(service.path("history.jsonl")).unwrap();
            let text = text.replace(",\"code\":true", "").replace(",\"code\":false", "");
            fs::write(service.path("history.jsonl"), text).unwrap();
        }
        service.restart().unwrap();
        let settings = release(&service, 16).settings();
        assert_eq!((settings.core_threads, settings.max_waiters), (16, 3));
        assert_says(
            service.last("render").reason.unwrap(),
            "core_threads = 1 ended, as code had set it",
        );
    }
}

#[test]
fn the_history_says_what_came_back_and_what_did_not() {
    let mut service = keeping_history();
    service.apply(set("max_threads", 8).set("queue_capacity", 20)).unwrap();
    service.apply(Change::pause("orders")).unwrap();
    let config = fs::read_to_string(service.path("millpond.toml")).unwrap();
    service.write(&config.replace("= 10", "= 30"));
    restart(&mut service);

    let record = service.last("orders");
    let differences = Vec::from_iter(record.differences.iter().map(ToString::to_string));
    assert_eq!(record.trigger, Trigger::Start);
    assert_eq!(differences, ["queue_capacity 20 → 30", "paused true → false"]);
    assert_says(record.reason.as_ref().unwrap(), "max_threads = 8 was restored");
    assert_says(
        record.reason.as_ref().unwrap(),
        "queue_capacity = 20 ended, as the config changed",
    );

    // A crash loop does not push the rest of the history out.
    (0..5).for_each(|_| restart(&mut service));
    assert_eq!(service.last("orders").revision, record.revision + 1);
    assert_eq!(service.setting("orders", "max_threads"), (json!(8), Layer::Override));
}

#[test]
fn a_receipt_says_when_a_change_will_not_outlive_a_restart() {
    let warns = |service: &Service, change: Change| {
        service.apply(change).unwrap().warnings.concat().contains("restart")
    };
    let (forgetful, keeping) = (Service::new(CONFIG), keeping_history());
    assert!(warns(&forgetful, set("max_threads", 8).dry_run()));
    assert!(warns(&forgetful, set("max_threads", 8).expires_after(secs(600))));
    assert!(!warns(&forgetful, Change::to("orders").unset("max_threads")));
    assert!(!warns(&keeping, set("max_threads", 8)));
    assert!(warns(&keeping, Change::pause("orders")));
}
