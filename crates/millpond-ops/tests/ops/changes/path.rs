use std::sync::Barrier;
use std::thread;

use millpond_ops::{Change, ErrorKind, Layer, Trigger};
use serde_json::json;

use super::{CONFIG, set};
use crate::support::{Service, assert_refused, assert_says, secs};

#[test]
fn a_change_is_applied_and_recorded() {
    let service = Service::new(CONFIG);
    service.pass(5);
    let receipt = service.apply(set("max_threads", 16).author("on call").reason("sale")).unwrap();
    assert_eq!((receipt.applied, receipt.revision), (true, 2));
    assert_eq!(service.pool("orders").unwrap().settings().max_threads, 16);
    let [start, record] = &service.history("orders").unwrap()[..] else { panic!("not two") };
    assert_eq!(
        (record.author.as_deref(), record.reason.as_deref()),
        (Some("on call"), Some("sale"))
    );
    assert_eq!((record.trigger, record.time), (Trigger::Set, start.time + secs(5)));
    assert_eq!(record.differences[0].to_string(), "max_threads 4 → 16");
}

#[test]
fn a_refusal_changes_nothing_and_a_dry_run_gives_the_same_one() {
    let service = Service::new(CONFIG);
    let state = || serde_json::to_value(service.status("orders").unwrap()).unwrap();
    let (before, good) = (state(), || set("queue_capacity", 99));
    for (change, kind, words) in [
        (good().set("max_threads", 17), ErrorKind::OutOfBounds, "2 to 16"),
        (good().set("threads", 1), ErrorKind::OutOfBounds, "2 to 16"),
        (good().set("core_threads", 5), ErrorKind::Invalid, "core_threads"),
        (good().set("corePoolSize", 3), ErrorKind::Invalid, "core_threads"),
        (good().set("keep_alive", 60), ErrorKind::Invalid, "keep_alive"),
        (good().set("queue_capacity", 98), ErrorKind::Invalid, "twice"),
        (good().if_revision(7), ErrorKind::Conflict, "is 1"),
        (good().guard(secs(3600)), ErrorKind::Invalid, "15m"),
        (good().guard(secs(30)).expires_after(secs(30)), ErrorKind::Invalid, "before its guard"),
        (good().expires_after(secs(u64::MAX)), ErrorKind::Invalid, "a year"),
        (good().reason("x".repeat(2001)), ErrorKind::Invalid, "reason"),
        (Change::to("orders"), ErrorKind::Invalid, "no setting"),
        (Change::to("ordres").set("threads", 2), ErrorKind::NotFound, "\"orders\""),
        (Change::rollback("orders", Some(9)), ErrorKind::NotFound, "revision 9"),
    ] {
        assert_refused(service.apply(change.clone().dry_run()), kind, words);
        assert_refused(service.apply(change), kind, words);
        assert_eq!(state(), before);
    }
}

#[test]
fn a_dry_run_says_what_would_change() {
    let service = Service::new(CONFIG);
    let receipt = service.apply(set("queue_capacity", "unbounded").dry_run()).unwrap();
    assert_eq!((receipt.applied, receipt.revision), (false, 1));
    assert_eq!(receipt.differences[0].to_string(), "queue_capacity 10 → unbounded");
    assert_says(receipt.warnings.concat(), "unbounded");
    assert_eq!(service.setting("orders", "queue_capacity"), (json!(10), Layer::Config));
}

#[test]
fn setting_what_is_in_force_makes_no_revision() {
    let receipt = Service::new(CONFIG).apply(set("max_threads", 4).guard(secs(5))).unwrap();
    assert_eq!((receipt.applied, receipt.revision, receipt.guard), (false, 1, None));
}

#[test]
fn of_changes_that_race_for_one_revision_exactly_one_wins() {
    let (service, start) = (&Service::new(CONFIG), &Barrier::new(4));
    for revision in 1..=20 {
        let results = thread::scope(|scope| {
            let racers = [0, 1, 2, 3].map(|n| {
                scope.spawn(move || {
                    start.wait();
                    service.apply(set("queue_capacity", 100 * revision + n).if_revision(revision))
                })
            });
            racers.map(|racer| racer.join().unwrap())
        });
        let (won, lost): (Vec<_>, Vec<_>) = results.into_iter().partition(Result::is_ok);
        let [Ok(winner)] = &won[..] else { panic!("{won:?}") };
        assert_eq!(service.setting("orders", "queue_capacity").0, winner.differences[0].new);
        lost.into_iter().for_each(|result| assert_refused(result, ErrorKind::Conflict, "by now"));
    }
}

#[test]
fn a_rollback_is_a_new_revision() {
    let service = Service::new(CONFIG);
    service.apply(set("threads", 8)).unwrap();
    service.apply(set("queue_timeout", "1s")).unwrap();
    assert_eq!(service.apply(Change::rollback("orders", None)).unwrap().revision, 4);
    service.apply(Change::rollback("orders", Some(1))).unwrap();
    let records = service.history("orders").unwrap();
    assert_eq!(records[3].settings, records[1].settings);
    assert_eq!(
        (&records[4].settings, records[4].trigger),
        (&records[0].settings, Trigger::Rollback)
    );
    assert_eq!(service.setting("orders", "max_threads"), (json!(4), Layer::Config));
}

#[test]
fn a_rollback_can_undo_a_reload_but_not_leave_its_bounds() {
    let service = Service::new(CONFIG);
    service.save(&CONFIG.replace("= 4", "= 8"));
    service.apply(Change::rollback("orders", None)).unwrap();
    service.pass(2);
    assert_eq!(service.setting("orders", "max_threads"), (json!(4), Layer::Override));
    service.save(&CONFIG.replace("= 4", "= 9").replace("[2,", "[6,"));
    let back = service.apply(Change::rollback("orders", Some(1)));
    assert_refused(back, ErrorKind::OutOfBounds, "6 to 16");
}

#[test]
fn a_pause_holds_tasks_and_is_recorded() {
    let service = Service::new(CONFIG);
    service.apply(Change::pause("orders")).unwrap();
    let task = service.pool("orders").unwrap().submit(|| 7).unwrap();
    let status = service.status("orders").unwrap();
    assert_eq!((status.state.as_str(), status.gauges.queued), ("paused", 1));
    assert!(!service.apply(Change::pause("orders")).unwrap().applied);
    service.apply(Change::resume("orders")).unwrap();
    assert_eq!(task.join().unwrap(), 7);
    assert_eq!(service.last("orders").differences[0].to_string(), "paused true → false");
}

#[test]
fn a_limiter_takes_the_same_path() {
    let service = Service::new("[limiters.db]\nconcurrency = 2\nbounds = { concurrency = [1, 5] }");
    let to = |n: usize| service.apply(Change::to("db").set("concurrency", n));
    assert_refused(to(6), ErrorKind::OutOfBounds, "1 to 5");
    to(5).unwrap();
    assert_eq!(service.limiter("db").unwrap().settings().concurrency, 5);
    assert_refused(service.apply(Change::pause("db")), ErrorKind::Invalid, "only a pool");
}

#[test]
fn only_the_last_revisions_are_kept_in_memory() {
    let service = Service::new(CONFIG);
    (100..349).for_each(|n| drop(service.apply(set("queue_capacity", n)).unwrap()));
    let records = service.history("orders").unwrap();
    assert_eq!((records.len(), records[0].revision), (200, 51));
}

#[test]
fn rates_and_sizes_read_as_they_are_typed_and_stay_numbers_in_json() {
    let service = Service::new(&format!(
        "{CONFIG}[limiters.db]\nrate = 2\nbounds = {{ rate = [1, '200/min'] }}"
    ));
    let rate = |text| service.apply(Change::to("db").set("rate", text));
    let slow = &rate("100/min").unwrap().differences[0];
    assert_eq!((slow.to_string(), &slow.new), ("rate 2/s → 100/min".into(), &json!(100.0 / 60.0)));
    assert_refused(
        rate("250/min"),
        ErrorKind::OutOfBounds,
        "250/min is outside its bounds, 1/s to 200/min",
    );
    let size = &service.apply(set("queue_bytes", "64MiB")).unwrap().differences[0];
    assert_eq!(size.to_string(), "queue_bytes unbounded → 64MiB");
    assert_eq!(size.new, 64 << 20);
}
