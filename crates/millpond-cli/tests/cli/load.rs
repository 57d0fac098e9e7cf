//! `millpond load`

use std::fs;

use crate::support::{Run, offline};

fn load(flags: &str, more: &[&str]) -> Run {
    let flags: Vec<_> = flags.split_whitespace().collect();
    offline(&[&["load"], &flags[..], more].concat())
}

#[test]
fn the_default_sweep_surrounds_what_the_traffic_needs() {
    let report = load("--duration 20ms --json", &[]).json(0);
    let steps = report["steps"].as_array().unwrap();
    let threads: Vec<_> = steps.iter().map(|step| step["threads"].as_u64().unwrap()).collect();
    assert_eq!(threads, [2, 4, 8, 10, 12, 16, 32]);
}

#[test]
fn a_sweep_gives_a_table_and_a_plot_and_no_progress_bar_in_a_pipe() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("load.svg");
    let flags = "--threads 2 --queue 0,10 --ramp-to 900 --wait 1ms --exponential --duration 50ms \
                 --deadline 20ms";
    load(flags, &["--svg", file.to_str().unwrap()]).says(&[
        "400/s to 900/s",
        "deadline 20ms",
        "GOODPUT/S",
        "WAIT P50",
        "2 10 ",
    ]);
    let svg = fs::read_to_string(file).unwrap();
    assert!(svg.starts_with("<svg") && svg.contains("queue capacity"), "{svg}");
}

#[test]
fn a_step_in_which_nothing_finishes_is_still_reported_and_plotted() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("load.svg");
    let flags = "--threads 1 --wait 1m --duration 20ms --json";
    let report = load(flags, &["--svg", file.to_str().unwrap()]).json(0);
    assert!(report["knee"].is_null() && report["steps"][0]["run_time_seconds"].is_null());
    assert!(fs::read_to_string(file).unwrap().contains("Run time"));
}

#[test]
fn a_plot_that_cannot_be_saved_does_not_cost_the_figures() {
    let folder = tempfile::tempdir().unwrap();
    let flags = "--threads 1 --duration 10ms --json";
    let report = load(flags, &["--svg", folder.path().to_str().unwrap()]).json(1);
    assert_eq!(report["steps"][0]["threads"], 1);
    assert!(report["warnings"].to_string().contains("cannot write the plot"));
    let lost = folder.path().join("missing/load.svg");
    load("", &["--svg", lost.to_str().unwrap()]).fails(1, &["there is no folder"]);
}

#[test]
fn a_test_that_makes_no_sense_is_refused() {
    load("--rate NaN", &[]).fails(2, &["a rate is above 0"]);
    load("--threads 1,2 --queue 1,2", &[]).fails(2, &["not both"]);
    load("--queue 1,000", &[]).fails(2, &["write a thousand as 1000"]);
    load("--burst 1s", &[]).fails(2, &["--burst-rate"]);
    load("--duration 2h", &[]).fails(2, &["at most 1h"]);
}
