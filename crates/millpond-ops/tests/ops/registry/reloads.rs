use std::thread;

use millpond::Pool;
use millpond_ops::{ErrorKind, Trigger};

use crate::support::{Service, assert_refused, assert_says};

const CONFIG: &str = "[pools.mail]\nthreads = 1\n[pools.orders]\nthreads = 2\n";

#[test]
fn a_reload_retunes_adds_and_records() {
    let service = Service::new(CONFIG);
    let orders = service.pool("orders").unwrap();
    service.save(&(CONFIG.replace('2', "3") + "[limiters.db]\nconcurrency = 4"));
    assert_eq!(orders.settings().max_threads, 3);
    assert_eq!(service.limiter("db").unwrap().settings().concurrency, 4);
    let record = service.last("orders");
    assert_eq!((record.revision, record.trigger), (2, Trigger::Config));
    assert_says(record.author.unwrap(), "millpond.toml");
    assert_eq!(record.differences[1].to_string(), "max_threads 2 → 3");
}

#[test]
fn saving_again_keeps_the_threads_and_makes_no_revision() {
    let service = Service::new(CONFIG);
    let mail = service.pool("mail").unwrap();
    let worker = || mail.submit(|| thread::current().id()).unwrap().join().unwrap();
    let first = worker();
    for text in [CONFIG.to_owned(), format!("# again\n{CONFIG}"), CONFIG.replace('2', "3")] {
        service.save(&text);
        assert_eq!((worker(), service.last("mail").revision), (first, 1));
    }
}

#[test]
fn one_fault_refuses_the_whole_reload() {
    let service = Service::new(CONFIG);
    service.pool("orders").unwrap();
    service.register(&Pool::builder("single").serial().build().unwrap()).unwrap();
    for (rest, words) in [
        ("[pools.orders]\nthraeds = 3", "threads"),
        ("[pools.ordres]\nthreads = 3", "\"orders\" is in use"),
        ("[pools.orders]\nserial = true", "serial"),
        ("[pools.orders]\nstack_size = '4MiB'", "stack_size"),
        ("[limiters.orders]\nconcurrency = 1", "limiter"),
        ("[pools.orders]\nthreads = 3\n[pools.single]\nthreads = 2", "serial"),
    ] {
        service.save(&format!("[pools.added]\nthreads = 1\n[pools.mail]\nthreads = 9\n{rest}"));
        assert_says(service.complaint(), words);
        assert_says(service.complaint(), "millpond.toml:");
        assert!(service.status("added").is_err());
        assert_eq!(service.setting("mail", "max_threads").0, 1);
        assert_eq!(service.setting("orders", "max_threads").0, 2);
    }
    service.save(CONFIG);
    assert!(service.health().is_healthy());
}

#[test]
fn a_removed_section_takes_only_an_unused_pool_with_it() {
    let service = Service::new(CONFIG);
    let orders = service.pool("orders").unwrap();
    service.save("[defaults]\nthreads = 7\n[limiters.db]\nconcurrency = 1");
    assert_refused(service.pool("mail"), ErrorKind::NotFound, "mail");
    assert_eq!(orders.settings().max_threads, 2);
    assert!(service.health().is_healthy());
    assert_says(&service.health().warnings[0], "keeps its settings");

    service.save(&CONFIG.replace('2', "3"));
    assert_eq!(orders.settings().max_threads, 3);
    assert!(service.health().warnings.is_empty());
}

#[test]
fn a_hook_that_panics_refuses_the_reload() {
    let mut service = Service::stopped(CONFIG);
    service.restart_with(|builder| builder.customize("new", |_| panic!("broken hook"))).unwrap();
    service.save(&(CONFIG.replace('2', "3") + "[pools.new]\nthreads = 1"));
    assert_says(service.complaint(), "panicked");
    assert_eq!(service.setting("orders", "max_threads").0, 2);
    service.save(&CONFIG.replace('2', "3"));
    assert_eq!(service.setting("orders", "max_threads").0, 3);
}

#[test]
fn what_needs_a_restart_is_a_warning() {
    let service = Service::new(CONFIG);
    service.save(&format!("{CONFIG}[history]\nfile = 'history.jsonl'"));
    assert_eq!(service.health().warnings, ["[history] only changes with a restart"]);
}
