//! Each window is from `bench/`'s `diagnosis --record`: 15 healthy seconds, then 15 of its fault.

use std::fs;

use millpond_ops::{Cause, Diagnosis, Window};
use serde_json::Value as Json;

use crate::support::assert_says;

const FAULTS: [(&str, Cause); 12] = [
    ("stalled", Cause::Stalled),
    ("limiter-wait", Cause::DownstreamWait),
    ("gauge-wait", Cause::DownstreamWait),
    ("cpu-saturated", Cause::CpuSaturated),
    ("slow-tasks", Cause::SlowTasks),
    ("traffic-surge", Cause::TrafficSurge),
    ("past-deadline", Cause::PastDeadline),
    ("undersized", Cause::Undersized),
    ("callers-cancel", Cause::TrafficSurge),
    ("failing", Cause::Failing),
    ("hot-key", Cause::HotKey),
    ("noisy-tenant", Cause::NoisyTenant),
];

/// The diagnosis of a recording whose samples `edit` has changed.
fn edited(name: &str, edit: impl FnOnce(&mut Vec<Json>)) -> Diagnosis {
    let path = format!("{}/tests/ops/diagnosis/windows/{name}.json", env!("CARGO_MANIFEST_DIR"));
    let mut window: Json = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    edit(window["samples"].as_array_mut().unwrap());
    Diagnosis::of(&serde_json::from_value::<Window>(window).unwrap())
}

fn after(name: &str, seconds: usize) -> Diagnosis {
    edited(name, |samples| samples.truncate(seconds))
}

#[test]
fn each_fault_is_named_within_fifteen_seconds_and_never_as_another() {
    for (name, cause) in FAULTS {
        let causes: Vec<_> = (1..=30).map(|seconds| after(name, seconds).cause).collect();
        assert_eq!(causes[..15], [Cause::Healthy; 15], "{name}");
        let named = causes.iter().position(|other| *other != Cause::Healthy).expect(name);
        assert!(causes[named..].iter().all(|other| *other == cause), "{name}: {causes:?}");
    }
}

#[test]
fn bursts_that_drain_are_healthy_at_every_second() {
    let seconds: Vec<_> = (1..=30).map(|seconds| after("healthy", seconds)).collect();
    assert!(seconds.iter().any(|diagnosis| diagnosis.recent.gauges.queued > 20));
    assert!(seconds.iter().all(|diagnosis| diagnosis.cause == Cause::Healthy));
}

#[test]
fn more_threads_are_advised_only_where_they_get_more_done() {
    for (name, cause) in FAULTS {
        let diagnosis = after(name, 30);
        let helps = matches!(
            cause,
            Cause::TrafficSurge | Cause::PastDeadline | Cause::Undersized | Cause::NoisyTenant
        );
        assert_eq!(diagnosis.more_threads_would_help, helps, "{name}");
        assert_eq!(diagnosis.suggested_threads.is_some(), helps, "{name}");
    }
    let Diagnosis { suggested_threads, baseline, advice, .. } = after("undersized", 30);
    let (threads, used) = (suggested_threads.unwrap(), baseline.unwrap().mean_busy_threads);
    assert!(used < threads as f64 && (threads as f64) < 2.0 * used, "{threads} for {used}");
    assert_says(advice, &format!("threads={threads}"));
}

#[test]
fn the_words_name_who_is_responsible() {
    let slow = after("slow-tasks", 30);
    assert_eq!(slow.kinds, ["write"]);
    assert_says(slow.summary, "\"write\" tasks take");
    assert_says(after("limiter-wait", 30).summary, "limiter \"database\"");
    assert_says(after("gauge-wait", 30).summary, "\"connection-waiters\" is saturated");
    assert_says(after("cpu-saturated", 30).summary, "of 1 cores");
    assert_says(after("past-deadline", 30).advice, "`deadline`");
    assert_says(after("callers-cancel", 30).advice, "First set deadline=");
    assert_says(after("hot-key", 30).summary, "Key \"hot\"");
    assert_says(after("noisy-tenant", 30).summary, "Tenant \"7\"");
}

#[test]
fn with_no_baseline_only_causes_that_need_none_are_given() {
    let without = |name| edited(name, |samples| drop(samples.drain(..20))).cause;
    for name in ["slow-tasks", "traffic-surge", "undersized"] {
        assert_eq!(without(name), Cause::Unknown, "{name}");
    }
    assert_eq!(without("stalled"), Cause::Stalled);
    assert_eq!(without("cpu-saturated"), Cause::CpuSaturated);
    assert_eq!(Diagnosis::of(&Window::default()).cause, Cause::Unknown);
}

#[test]
fn a_gauge_that_is_saturated_by_others_is_not_blamed_for_a_surge() {
    let diagnosis = edited("traffic-surge", |samples| {
        samples[15..].iter_mut().for_each(|sample| sample["downstream"][0]["value"] = 9.into());
    });
    assert_eq!((diagnosis.cause, diagnosis.more_threads_would_help), (Cause::TrafficSurge, false));
    assert_says(diagnosis.findings.join(" "), "is saturated");
}

#[test]
fn a_container_that_is_throttled_has_no_cpu_to_spare_whatever_its_mean_use() {
    let throttled = |share: f64| {
        edited("undersized", |samples| {
            for sample in &mut samples[15..] {
                sample["process"]["cpu_throttled_share"] = share.into();
            }
        })
    };
    let (often, seldom) = (throttled(0.6), throttled(0.1));
    assert_eq!((often.cause, often.more_threads_would_help), (Cause::CpuSaturated, false));
    assert_says(&often.summary, "runs out of its CPU quota in 60% of the periods");
    assert_eq!(seldom.cause, Cause::Undersized);
    assert_says(seldom.findings.join(" "), "in 10% of the periods");
}
