use std::sync::mpsc;

use millpond::{Limiter, Pool};
use millpond_ops::{Change, ErrorKind, Layer};
use serde_json::json;

use crate::support::{DEADLINE, Service, assert_refused, assert_says, secs};

const CONFIG: &str = "[pools.orders]\nqueue_capacity = 10\n[limiters.db]\nconcurrency = 1\n";

fn coded(name: &str) -> Pool {
    Pool::builder(name).threads(5).queue_capacity(77).build().unwrap()
}

#[test]
fn a_name_gives_the_same_pool_or_limiter_every_time() {
    let service = Service::new(CONFIG);
    service.pool("orders").unwrap().submit(|| ()).unwrap().join().unwrap();
    assert_eq!(service.pool("orders").unwrap().snapshot().tasks.succeeded, 1);
    let _only_permit = service.limiter("db").unwrap().try_acquire().unwrap();
    assert!(service.limiter("db").unwrap().try_acquire().is_err());
}

#[test]
fn an_unknown_name_gets_a_suggestion() {
    let service = Service::new(CONFIG);
    assert_refused(service.pool("ordres"), ErrorKind::NotFound, "did you mean \"orders\"");
    assert_refused(service.pool("db"), ErrorKind::NotFound, "is not a pool");
    assert_refused(service.limiter("orders"), ErrorKind::NotFound, "is not a limiter");
}

#[test]
fn a_name_is_created_once() {
    let service = Service::new(CONFIG);
    service.pool("orders").unwrap();
    service.register(&coded("mail")).unwrap();
    for name in ["orders", "mail"] {
        let second = coded(name);
        assert_refused(service.register(&second), ErrorKind::Conflict, "only once");
        assert_eq!(second.settings().queue_capacity, 77);
    }
    let limiter = Limiter::new("mail", 1);
    assert_refused(service.register_limiter(&limiter), ErrorKind::Conflict, "only once");
    assert_refused(service.register(&coded("db")), ErrorKind::Config, "limiter");
}

#[test]
fn the_config_governs_a_registered_pool_until_its_section_goes() {
    let (service, pool) = (Service::new(CONFIG), coded("orders"));
    service.register(&pool).unwrap();
    assert_eq!((pool.settings().max_threads, pool.settings().queue_capacity), (5, 10));
    service.save(&CONFIG.replace("10", "20"));
    assert_eq!(pool.settings().queue_capacity, 20);
    service.save("[limiters.db]\nconcurrency = 1\n");
    assert_eq!(service.setting("orders", "queue_capacity"), (json!(77), Layer::Code));
}

#[test]
fn the_pool_that_a_registered_one_replaces_leaves_no_revision() {
    let service = Service::new(CONFIG);
    service.tick();
    service.register(&coded("orders")).unwrap();
    assert_eq!(service.history("orders").unwrap().len(), 1);
    assert_refused(service.apply(Change::rollback("orders", None)), ErrorKind::NotFound, "never");
}

#[test]
fn each_layer_wins_over_the_one_before() {
    let mut service = Service::stopped(
        "[defaults]\nkeep_alive = '1s'\nmax_waiters = 1\nqueue_capacity = 1\nscheduled_capacity = 1
        [pools.orders]\nqueue_capacity = 3\nscheduled_capacity = 3",
    );
    let code = |b: millpond::Builder| b.max_waiters(2).queue_capacity(2).scheduled_capacity(2);
    service.restart_with(|builder| builder.customize("orders", code)).unwrap();
    service.apply(Change::to("orders").set("scheduled_capacity", 4)).unwrap();
    for (key, value, layer) in [
        ("when_full", json!("reject"), Layer::BuiltIn),
        ("keep_alive", json!("1s"), Layer::Defaults),
        ("max_waiters", json!(2), Layer::Code),
        ("queue_capacity", json!(3), Layer::Config),
        ("scheduled_capacity", json!(4), Layer::Override),
    ] {
        assert_eq!(service.setting("orders", key), (value, layer), "{key}");
    }
}

#[test]
fn code_adds_handlers_to_a_pool_that_a_later_config_describes() {
    let (mut service, (spill, spilt)) = (Service::stopped(CONFIG), mpsc::channel());
    let handler = move |builder: millpond::Builder| {
        let spill = spill.clone();
        builder.overflow(move |task| spill.send(task).map_err(|unsent| unsent.0))
    };
    service.restart_with(|builder| builder.customize("mail", handler)).unwrap();
    assert_says(&service.health().warnings[0], "\"mail\"");

    service.save(&format!("{CONFIG}[pools.mail]\nqueue_capacity = 0"));
    assert!(service.health().warnings.is_empty());
    let mail = service.pool("mail").unwrap();
    mail.pause();
    mail.task("letter").execute(|| ()).unwrap();
    assert_eq!(spilt.recv_timeout(DEADLINE).unwrap().info().kind(), "letter");
}

#[test]
fn a_section_that_nearly_names_a_registered_pool_is_reported() {
    let service = Service::new("[pools.ordres]\nthreads = 2");
    service.register(&coded("orders")).unwrap();
    assert_says(&service.health().warnings[0], "\"ordres\"");
    service.save("[pools.order]\nthreads = 2");
    assert_says(&service.health().warnings[0], "\"order\"");
    service.save("[pools.orders]\nthreads = 2");
    assert!(service.health().warnings.is_empty());
}

#[test]
fn a_setting_has_one_effect_by_builder_by_file_and_live_on_every_kind_of_pool() {
    type Edit = fn(millpond::Builder) -> millpond::Builder;
    let kinds: [Edit; 4] = [
        |b| b.threads(2),
        |b| b.core_threads(1).max_threads(4),
        |b| b.cached(4),
        millpond::Builder::serial,
    ];
    let settings: [(&str, &str, Edit); 8] = [
        ("threads", "3", |b| b.threads(3)),
        ("max_threads", "6", |b| b.max_threads(6)),
        ("queue_capacity", "7", |b| b.queue_capacity(7)),
        ("keep_alive", "'9s'", |b| b.keep_alive(secs(9))),
        ("core_timeout", "true", |b| b.core_timeout(true)),
        ("queue_timeout", "'2s'", |b| b.queue_timeout(secs(2))),
        ("run_timeout", "'2s'", |b| b.run_timeout(secs(2))),
        ("when_full", "'caller-runs'", |b| b.when_full(millpond::WhenFull::CallerRuns)),
    ];
    for (kind, (key, value, edit)) in kinds.iter().flat_map(|k| settings.map(|s| (k, s))) {
        let built = edit(kind(Pool::builder("built"))).build().ok().map(|pool| pool.settings());
        let service = Service::new("[pools.unrelated]\nthreads = 1");
        let [filed, live] = ["filed", "live"].map(|n| kind(Pool::builder(n)).build().unwrap());
        let untouched = live.settings();
        service.register(&filed).unwrap();
        service.register(&live).unwrap();

        service.save(&format!("[pools.filed]\n{key} = {value}"));
        let applied = service.apply(Change::to("live").set(key, value.trim_matches('\'')));
        assert_eq!([service.health().is_healthy(), applied.is_ok()], [built.is_some(); 2], "{key}");
        let expected = built.unwrap_or(untouched);
        assert_eq!([filed.settings(), live.settings()], [expected.clone(), expected], "{key}");
    }
}
