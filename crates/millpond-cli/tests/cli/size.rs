//! `millpond size`

use std::fs;

use serde_json::{Value as Json, json};

use crate::support::{Manual, Run, offline};

const EXAMPLES: [(&str, &str, f64); 8] = [
    ("--rate 400 --task-time 80ms", "concurrency", 32.0),
    ("--cpus 8 --workload cpu", "starting_threads", 9.0),
    ("--cpus 8 --workload io", "starting_threads", 16.0),
    ("--cpus 4 --utilization 1.0 --wait 50ms --compute 50ms", "cpu_threads", 8.0),
    ("--burst-rate 600 --drain-rate 500 --burst 2s", "burst_queue", 200.0),
    ("--queue 500 --drain-rate 500 --deadline 800ms", "tail_wait_seconds", 1.0),
    ("--queue 500 --task-bytes 2KiB", "queue_bytes", 1_024_000.0),
    ("--instances 4 --connections 20 --downstream 80 --threads 40", "downstream_threads", 20.0),
];

fn size(flags: &str) -> Run {
    offline(&["size"].into_iter().chain(flags.split_whitespace()).collect::<Vec<_>>())
}

#[test]
fn each_group_of_flags_gives_its_own_key_and_no_other() {
    for (flags, key, value) in EXAMPLES {
        let answer = size(&format!("{flags} --json")).json(0);
        for (_, other, _) in EXAMPLES {
            let expected = (other == key).then_some(Some(value));
            assert_eq!(answer.get(other).map(Json::as_f64), expected, "{flags}: {other}");
        }
    }
}

#[test]
fn the_output_ends_with_a_config_that_check_accepts() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("millpond.toml");
    for (flags, ..) in EXAMPLES {
        let output = size(flags).stdout;
        fs::write(&file, &output[output.find("[pools.").unwrap()..]).unwrap();
        offline(&["check", file.to_str().unwrap()]).says(&["is valid.", "my-pool"]);
    }
}

#[test]
fn a_conflict_is_a_warning_in_both_forms() {
    let cases = [(5, "cannot finish within the 800ms deadline"), (7, "40 threads are too many")];
    for (flags, warning) in cases.map(|(example, warning)| (EXAMPLES[example].0, warning)) {
        size(flags).says(&["warning: ", warning]);
        let answer = size(&format!("{flags} --json")).json(0);
        assert!(answer["warnings"][0].as_str().unwrap().contains(warning), "{answer}");
    }
}

#[test]
fn missing_flags_are_named() {
    size("--rate 400").fails(2, &["concurrency also needs --task-time"]);
    size("").fails(2, &["--rate and --task-time", "--queue and --task-bytes"]);
    size("--rate 400 --task-time 80ms --burst 2s")
        .says(&["400/s × 80ms = 32", "burst_queue also needs --burst-rate and --drain-rate"]);
}

#[test]
fn nonsense_is_refused_by_its_flag() {
    let flags = ["--rate 0", "--rate -4", "--rate NaN", "--cpus inf", "--utilization 80"];
    let more = ["--task-time 0s", "--wait -5ms", "--burst 2", "--queue -1", "--instances 0"];
    for flag in flags.into_iter().chain(more) {
        let (name, _) = flag.split_once(' ').unwrap();
        let run = size(flag);
        assert!(!run.fails(2, &[name]).stderr.contains("needs"), "{run:?}");
    }
}

#[test]
fn traffic_that_has_just_risen_is_not_hidden_by_the_average() {
    let service = Manual::start();
    (0..19).for_each(|_| service.registry.tick());
    let pool = service.registry.pool("orders").unwrap();
    (0..100).for_each(|_| pool.submit(|| ()).unwrap().join().unwrap());
    service.registry.tick();
    service.run(&["size", "orders", "--task-time", "1s"]).says(&["rate = 5/s", "risen to 10/s"]);
}

#[test]
fn a_running_pool_supplies_what_the_flags_do_not() {
    let service = Manual::start();
    service.registry.tick();
    service.run(&["size", "orders"]).fails(1, &["no traffic", "--rate and --task-time"]);
    service.run(&["size", "db"]).fails(1, &["is a limiter"]);

    let pool = service.registry.pool("orders").unwrap();
    (0..100).for_each(|_| pool.submit(|| ()).unwrap().join().unwrap());
    service.registry.tick();
    let flags = ["size", "orders", "--task-time", "2s", "--cpus", "64", "--compute", "1ms"];
    let answer = service.run(&[&flags[..], &["--json"]].concat()).json(0);
    assert_eq!(answer["concurrency"], json!(100), "{answer}");
    assert_eq!(answer["tail_wait_seconds"], json!(100.0));
    service.run(&flags).says(&[
        "rate = 50/s",
        "bounds of [1, 64]",
        "[pools.orders]\nthreads = 125",
    ]);
}
