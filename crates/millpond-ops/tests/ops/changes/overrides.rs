use millpond_ops::{Change, ErrorKind, Layer, Trigger};
use serde_json::json;

use super::{CONFIG, set};
use crate::support::{Service, assert_refused, assert_says, secs};

#[test]
fn an_override_that_expires_uncovers_the_one_before_it() {
    let service = Service::new(CONFIG);
    service.apply(set("max_threads", 6).expires_after(secs(4))).unwrap();
    let receipt = service.apply(set("max_threads", 8).expires_after(secs(2))).unwrap();
    assert_eq!(service.status("orders").unwrap().origins["max_threads"].expires, receipt.expires);
    let seen = [(); 5].map(|()| {
        service.tick();
        service.pool("orders").unwrap().settings().max_threads
    });
    assert_eq!(seen, [8, 6, 6, 4, 4]);
    let last = service.last("orders");
    assert_eq!((last.revision, last.trigger), (5, Trigger::Expiry));
}

#[test]
fn a_lasting_override_replaces_an_expiring_one_until_it_is_unset() {
    let service = Service::new(CONFIG);
    service.apply(set("max_threads", 8).expires_after(secs(1))).unwrap();
    service.apply(set("max_threads", 8)).unwrap();
    service.pass(2);
    assert_eq!(service.setting("orders", "max_threads"), (json!(8), Layer::Override));
    service.apply(Change::to("orders").unset("max_threads")).unwrap();
    assert_eq!(service.setting("orders", "max_threads"), (json!(4), Layer::Config));
}

#[test]
fn a_change_that_an_expiry_would_break_is_refused() {
    let service = Service::new(CONFIG);
    service.apply(set("max_threads", 8).expires_after(secs(60))).unwrap();
    assert_refused(service.apply(set("core_threads", 6)), ErrorKind::Invalid, "expires");
}

#[test]
fn the_file_ends_only_the_overrides_of_keys_that_it_changes() {
    let service = Service::new(CONFIG);
    service.apply(set("max_threads", 8).set("queue_capacity", 50)).unwrap();
    service.save(&CONFIG.replace("= 10", "= 20"));
    assert_eq!(service.setting("orders", "max_threads"), (json!(8), Layer::Override));
    assert_eq!(service.setting("orders", "queue_capacity"), (json!(20), Layer::Config));
    service.save(CONFIG);
    assert_eq!(service.setting("orders", "queue_capacity"), (json!(10), Layer::Config));
}

#[test]
fn a_file_that_clashes_with_an_override_is_refused_until_that_ends() {
    let service = Service::new(CONFIG);
    service.apply(set("max_threads", 16)).unwrap();
    service.save(&CONFIG.replace("16]", "8]").replace("= 10", "= 20"));
    assert_says(service.complaint(), "overridden live: max_threads");
    assert_eq!(service.setting("orders", "queue_capacity").0, 10);
    service.apply(Change::to("orders").unset("max_threads")).unwrap();
    service.tick();
    assert_eq!(service.setting("orders", "queue_capacity").0, 20);
}

#[test]
fn a_direct_reconfigure_is_recorded_once_and_outlives_other_changes() {
    let service = Service::new(CONFIG);
    let orders = service.pool("orders").unwrap();
    orders.reconfigure(|settings| settings.max_threads = 32).unwrap();
    service.pass(3);
    let last = service.last("orders");
    assert_eq!((last.revision, last.trigger), (2, Trigger::Code));

    orders.reconfigure(|settings| settings.core_threads = 3).unwrap();
    let stale = service.apply(set("queue_capacity", 5).if_revision(2));
    assert_refused(stale, ErrorKind::Conflict, "is 3");
    service.apply(set("queue_capacity", 5)).unwrap();
    assert_eq!((orders.settings().core_threads, orders.settings().max_threads), (3, 32));
}

#[test]
fn a_direct_change_is_recorded_with_the_time_of_its_call() {
    let registry = millpond_ops::Registry::builder().build().unwrap();
    let pool = millpond::Pool::builder("orders").threads(2).build().unwrap();
    registry.register(&pool).unwrap();
    let before = std::time::SystemTime::now();
    pool.reconfigure(|settings| settings.max_threads = 3).unwrap();
    let after = std::time::SystemTime::now();
    registry.apply(set("queue_capacity", 5)).unwrap();
    let record = &registry.history("orders").unwrap()[1];
    assert_eq!(record.trigger, millpond_ops::Trigger::Code);
    assert!((before..=after).contains(&record.time));
}
