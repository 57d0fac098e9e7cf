//! What code chose for a pool, and pools that come and go.

use millpond::{Pool, WhenFull};
use millpond_ops::{Change, ErrorKind, Layer};
use serde_json::json;

use crate::support::{DEADLINE, Service, assert_refused};

fn close(pool: &Pool) {
    pool.shutdown();
    assert!(pool.terminated().wait_timeout(DEADLINE));
}

#[test]
fn what_code_set_wins_over_the_defaults_even_if_it_is_the_built_in_value() {
    let mut service = Service::stopped("[defaults]\nwhen_full = 'discard'\n[pools.orders]\n");
    let rejecting = |builder: millpond::Builder| builder.when_full(WhenFull::Reject);
    service.restart_with(|builder| builder.customize("orders", rejecting)).unwrap();
    service.register(&rejecting(Pool::builder("mail")).build().unwrap()).unwrap();
    service.register(&Pool::builder("silent").build().unwrap()).unwrap();
    for name in ["orders", "mail"] {
        assert_eq!(service.setting(name, "when_full"), (json!("reject"), Layer::Code));
    }
    assert_eq!(service.setting("silent", "when_full"), (json!("discard"), Layer::Defaults));
}

/// micrometer 5366.
#[test]
fn a_new_pool_takes_the_place_of_a_closed_one() {
    let service = Service::new("[pools.orders]\nqueue_capacity = 7\n");
    let old = service.pool("orders").unwrap();
    service.apply(Change::to("orders").set("max_waiters", 3)).unwrap();
    let new = Pool::builder("orders").threads(3).build().unwrap();
    assert_refused(service.register(&new), ErrorKind::Conflict, "taken");
    old.shutdown();
    service.register(&new).unwrap();
    assert_eq!((new.settings().queue_capacity, new.settings().max_waiters), (7, 3));
    assert_eq!(service.status("orders").unwrap().state, "running");
    assert_eq!(service.last("orders").revision, 3);
}

#[test]
fn closed_pools_are_released() {
    let service = Service::new("[pools.orders]\n");
    close(&service.pool("orders").unwrap());
    for number in 0..4200 {
        let pool = Pool::builder(format!("import-{number}")).build().unwrap();
        service.register(&pool).unwrap();
        close(&pool);
    }
    assert_eq!(service.status("import-4199").unwrap().state, "terminated");
    service.pass(61);
    let left = Vec::from_iter(service.overview().pools.into_iter().map(|pool| pool.name));
    assert_eq!(left, ["orders"], "the config still names this one");
}
