//! Sizing, from given figures and from measured ones.

use std::time::Duration;

use millpond_ops::{Advice, Config, ErrorKind, Format, Sizing, Summary};
use serde_json::json;

fn ms(n: u64) -> Option<Duration> {
    Some(Duration::from_millis(n))
}

fn sizing(fill: impl FnOnce(&mut Sizing)) -> Sizing {
    let mut sizing = Sizing::default();
    fill(&mut sizing);
    sizing
}

#[track_caller]
fn warns(advice: &Advice, part: &str) {
    assert!(advice.warnings.iter().any(|warning| warning.contains(part)), "{advice:#?}");
}

/// 400 tasks a second of 80 ms, a twentieth of it on a CPU, in a pool of 64 threads.
fn measured() -> Summary {
    let summary = json!({
        "seconds": 60.0,
        "arrival_rate": 400.0,
        "counts": { "succeeded": 24_000 },
        "run_time_seconds": { "mean": 0.08, "p50": 0.08, "p95": 0.08, "p99": 0.08 },
        "mean_busy_threads": 32.0,
        "cpu_cores": 1.6,
        "process": { "cpu_cores": 1.7, "cpu_quota_cores": 4.0 },
        "gauges": { "max_threads": 64, "queue_capacity": 600, "deadline_seconds": 1.08 },
    });
    serde_json::from_value(summary).unwrap()
}

#[test]
fn concurrency_is_what_exact_arithmetic_gives() {
    for rate in (1..=1000_u64).step_by(9) {
        for millis in 1..=200 {
            let given = sizing(|s| (s.rate, s.task_time) = (Some(rate as f64), ms(millis)));
            let advice = given.advise().unwrap();
            assert_eq!(advice.concurrency, Some((rate * millis).div_ceil(1000)), "{given:?}");
            assert_eq!(advice.threads, Some((rate * millis).div_ceil(800)), "{given:?}");
        }
    }
}

#[test]
fn the_downstream_caps_the_threads_at_a_share_less_the_reserve() {
    let mut given = sizing(|s| {
        (s.rate, s.task_time) = (Some(400.0), ms(80));
        (s.instances, s.connections, s.downstream) = (Some(4), Some(30), Some(83));
        s.reserve = Some(5);
    });
    let advice = given.advise().unwrap();
    assert_eq!((advice.downstream_threads, advice.threads), (Some(15), Some(15)));
    warns(&advice, "exceed the 83");
    warns(&advice, "needs 32 threads");

    given.reserve = Some(25);
    let advice = given.advise().unwrap();
    assert_eq!((advice.downstream_threads, advice.threads), (Some(0), Some(1)));
    warns(&advice, "no connection is left");
}

#[test]
fn the_deadline_caps_the_queue_and_its_bytes() {
    let given = sizing(|s| {
        (s.burst_rate, s.drain_rate, s.burst) = (Some(900.0), Some(500.0), ms(2000));
        (s.queue, s.deadline, s.task_bytes) = (Some(400), ms(800), Some(10));
    });
    let advice = given.advise().unwrap();
    warns(&advice, "turns away 400");
    warns(&advice, "the burst's queue of 800 waits 1.6s");
    assert_eq!(advice.warnings.len(), 2, "a wait that equals the deadline meets it");
    let block = "[pools.a]\nqueue_capacity = 400\nqueue_bytes = 4000\ndeadline = \"800ms\"\n";
    assert_eq!(advice.config("a"), block);
}

#[test]
fn the_queue_leaves_a_task_time_to_run() {
    let mut given = sizing(|s| (s.rate, s.task_time, s.deadline) = (Some(70.0), ms(100), ms(500)));
    let advice = given.advise().unwrap();
    let block = "[pools.a]\nthreads = 9\nqueue_capacity = 36\ndeadline = \"500ms\"\n";
    assert_eq!((advice.config("a").as_str(), advice.warnings.len()), (block, 0));
    given.deadline = ms(90);
    let advice = given.advise().unwrap();
    warns(&advice, "no setting helps");
    assert_eq!(advice.config("a"), "[pools.a]\nthreads = 9\n");
}

#[test]
fn a_wait_for_a_limiter_is_no_reason_for_more_threads() {
    let mut summary = measured();
    summary.gauges.threads = 64;
    summary.limiter_waiters.insert("db".into(), 24.0);
    let advice = sizing(|s| s.rate = Some(4000.0)).advise_from(&summary).unwrap();
    assert_eq!((advice.concurrency, advice.threads), (Some(80), Some(10)));
}

#[test]
fn a_pool_whose_bursts_queue_already_is_not_made_smaller() {
    let mut summary = measured();
    let waits = json!({ "mean": 0.4, "p50": 0.4, "p95": 0.8, "p99": 0.9 });
    summary.queue_wait_seconds = serde_json::from_value(waits).unwrap();
    let advice = Sizing::default().advise_from(&summary).unwrap();
    assert_eq!((advice.threads, advice.queue_capacity), (Some(64), Some(600)));
}

#[test]
fn a_pool_name_stays_a_name_in_the_config() {
    let advice = Sizing::default().advise_from(&measured()).unwrap();
    for name in ["orders.read", "订单", "a \"b\"] # c"] {
        let config = Config::parse(&advice.config(name), Format::Toml, "advice").unwrap();
        assert_eq!(config.pools().collect::<Vec<_>>(), [name]);
    }
}

#[test]
fn measurements_supply_the_inputs_and_given_ones_override_them() {
    let advice = Sizing::default().advise_from(&measured()).unwrap();
    assert_eq!((advice.concurrency, advice.cpu_threads), (Some(32), Some(80)));
    assert_eq!((advice.tail_wait_seconds, advice.warnings.len()), (Some(0.75), 0));
    assert_eq!((advice.threads, advice.queue_capacity), (Some(40), Some(600)));

    let advice = sizing(|s| s.rate = Some(1200.0)).advise_from(&measured()).unwrap();
    assert_eq!((advice.concurrency, advice.threads), (Some(96), Some(80)));
    warns(&advice, "the CPUs can feed only 80");
}

#[test]
fn a_measurement_that_misleads_is_doubted() {
    let mut summary = measured();
    summary.process.cpu_cores = Some(3.9);
    summary.limiter_waiters.insert("db".into(), 20.0);
    let advice = Sizing::default().advise_from(&summary).unwrap();
    warns(&advice, "CPUs are used up");
    warns(&advice, "waiting on a limiter");
}

#[test]
fn an_idle_pool_and_an_absurd_result_are_refused() {
    let idle = Sizing::default().advise_from(&Summary::default()).unwrap_err();
    assert_eq!(idle.kind(), ErrorKind::Invalid);
    let huge = sizing(|s| (s.queue, s.task_bytes) = (Some(1 << 39), Some(1 << 39)));
    assert!(huge.advise().unwrap_err().to_string().contains("queue_bytes comes to"));
}
