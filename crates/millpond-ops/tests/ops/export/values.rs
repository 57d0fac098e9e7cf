//! What the series say.

use std::fs;
use std::time::Duration;

use millpond_ops::Change;

use super::{CONFIG, Service, populate};

const REJECTED: &str = r#"pool_outcomes_total{pool="orders",outcome="rejected"}"#;

#[test]
fn every_outcome_is_there_at_zero_before_it_happens() {
    let service = Service::new();
    let page = service.scrape();
    let outcomes: Vec<_> = page.named("millpond_pool_outcomes_total").map(|(_, n)| n).collect();
    assert_eq!(outcomes, [0.0; 10]);
    assert_eq!(page.of(r#"limiter_outcomes_total{limiter="db",outcome="rejected"}"#), 0.0);

    service.run("query", Duration::from_millis(250));
    let page = service.scrape();
    assert_eq!(page.named("millpond_kind_outcomes_total").count(), 10);
    let kind = r#"pool="orders",kind="query""#;
    assert_eq!(page.of(&format!(r#"kind_outcomes_total{{{kind},outcome="succeeded"}}"#)), 1.0);
    assert_eq!(page.of(&format!(r#"kind_outcomes_total{{{kind},outcome="rejected"}}"#)), 0.0);
    assert_eq!(page.of(&format!("kind_run_time_seconds_total{{{kind}}}")), 0.25);
}

#[test]
fn the_ledger_balances_and_a_scrape_changes_nothing() {
    let service = Service::new();
    assert!(service.orders.submit_fallible(|| Err::<(), _>("no")).unwrap().join().is_err());
    service.settle();
    let _release = service.occupy();
    service.orders.task("later").after(Duration::from_secs(9)).execute(|| ()).unwrap();
    (0..5).for_each(|_| drop(service.orders.execute(|| ())));

    let [page, again] = [(); 2].map(|()| {
        let mut page = service.scrape();
        page.series.retain(|(name, _), _| name != "millpond_pool_cpu_seconds_total");
        page
    });
    assert_eq!(page, again);
    let of = |name: &str| page.of(&format!(r#"pool_{name}{{pool="orders"}}"#));
    let outcomes: f64 = page.named("millpond_pool_outcomes_total").map(|(_, n)| n).sum();
    assert_eq!((page.of(REJECTED), outcomes), (3.0, 4.0));
    let rest = ["running_tasks", "queued_tasks", "scheduled_tasks", "submitted_total"].map(of);
    assert_eq!(rest, [1.0, 2.0, 1.0, 8.0]);
}

#[test]
fn one_saturated_second_in_fifteen_shows_at_the_next_scrape() {
    let service = Service::new();
    let ticks = |n: u32| (0..n).for_each(|_| service.registry.tick());
    let read = |names: [&str; 3]| {
        let page = service.scrape();
        names.map(|name| page.of(&format!(r#"pool_{name}{{pool="orders"}}"#)))
    };
    let peaks = ["peak_busy_threads", "peak_queued_tasks", "peak_oldest_wait_seconds"];

    ticks(7);
    let release = service.occupy();
    (0..3).for_each(|_| drop(service.orders.execute(|| ())));
    ticks(1);
    drop(release);
    service.settle();
    ticks(7);

    assert_eq!(read(["busy_threads", "queued_tasks", "oldest_wait_seconds"]), [0.0; 3]);
    assert_eq!(read(peaks), [1.0, 2.0, 1.0]);
    assert_eq!(
        read(["busy_seconds_total", "queue_wait_seconds_sum", "started_total"]),
        [1.0, 2.0, 3.0]
    );
    assert_eq!(service.scrape().of(REJECTED), 1.0);

    ticks(52);
    assert_eq!(read(peaks), [1.0, 2.0, 1.0]);
    ticks(1);
    assert_eq!(read(peaks), [0.0; 3]);
}

#[test]
fn histogram_buckets_are_exact_on_both_sides_of_every_bound() {
    let service = Service::new();
    let bounds = |page: &super::Page, name: &str| -> Vec<String> {
        page.named(name).map(|(labels, _)| labels["le"].clone()).collect()
    };
    let empty = bounds(&service.scrape(), "millpond_limiter_hold_time_seconds_bucket");
    let edges = (10..42).flat_map(|power| [(1 << power) - 1, 1 << power]);
    let times: Vec<u64> = edges.chain([0]).collect();
    times.iter().for_each(|nanos| service.run("edge", Duration::from_nanos(*nanos)));

    let page = service.scrape();
    assert_eq!(empty.len(), 26);
    assert_eq!(bounds(&page, "millpond_pool_run_time_seconds_bucket"), empty);
    for (labels, count) in page.named("millpond_pool_run_time_seconds_bucket") {
        let le: f64 = labels["le"].parse().unwrap();
        let within = times.iter().filter(|nanos| **nanos as f64 / 1e9 <= le).count();
        assert_eq!(count, within as f64, "le {le}");
    }
    let sum = Duration::from_nanos(times.iter().sum()).as_secs_f64();
    assert_eq!(page.of(r#"pool_run_time_seconds_sum{pool="orders"}"#), sum);
}

#[test]
fn a_limiter_shows_its_waits_and_holds() {
    let service = Service::new();
    let (permit, next) = (service.db.try_acquire().unwrap(), service.db.acquire());
    service.db.try_acquire().unwrap_err();
    service.registry.tick();
    drop(permit);
    let _held = next.join().unwrap();

    let page = service.scrape();
    let of = |name: &str| page.of(&format!(r#"limiter_{name}{{limiter="db"}}"#));
    assert_eq!(["permits_in_use", "waiters", "peak_waiters"].map(of), [1.0, 0.0, 1.0]);
    assert_eq!(["wait_time_seconds_count", "wait_time_seconds_sum"].map(of), [2.0, 1.0]);
    assert_eq!(["hold_time_seconds_count", "hold_time_seconds_sum"].map(of), [1.0, 1.0]);
    assert_eq!(["concurrency", "rate"].map(of), [1.0, f64::INFINITY]);
    assert_eq!(page.of(r#"limiter_outcomes_total{limiter="db",outcome="rejected"}"#), 1.0);
}

#[test]
fn a_live_change_shows_at_once() {
    let service = Service::new();
    let read = || {
        let page = service.scrape();
        ["queue_capacity", "queue_timeout_seconds", "revision", "paused", "critical"]
            .map(|name| page.of(&format!(r#"pool_{name}{{pool="orders"}}"#)))
    };
    assert_eq!(read(), [2.0, f64::INFINITY, 1.0, 0.0, 1.0]);
    let change = Change::to("orders").set("queue_capacity", "unbounded");
    service.registry.apply(change.set("queue_timeout", "500ms")).unwrap();
    service.orders.pause();
    assert_eq!(read(), [f64::INFINITY, 0.5, 2.0, 1.0, 1.0]);
}

#[test]
fn a_broken_config_shows_until_it_is_mended() {
    let service = Service::new();
    let healthy_after = |text: &str| {
        fs::write(&service.file, text).unwrap();
        (0..3).for_each(|_| service.registry.tick());
        service.scrape().of("config_healthy")
    };
    assert_eq!([CONFIG, "[pools.orders", CONFIG].map(healthy_after), [1.0, 0.0, 1.0]);
}

#[test]
fn executors_and_downstream_gauges_show_what_they_last_said() {
    let service = Service::new();
    populate(&service.registry);
    let page = service.scrape();
    let only = |name: &str| page.named(&format!("millpond_{name}")).next().unwrap().1;
    let executor = ["threads", "queued_tasks", "tasks", "busy_seconds_total"];
    assert_eq!(executor.map(|name| only(&format!("executor_{name}"))), [2.0, 3.0, 5.0, 7.5]);
    assert_eq!(["downstream_value", "downstream_saturated_at"].map(only), [4.5, 20.0]);
}
