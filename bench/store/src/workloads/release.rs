//! The present code beside the last release, whose own benchmark `build-last-release` builds.

use std::process::{Command, Stdio};

use millpond_bench_harness::workload::{Contender, Rivals, Workload};

use super::{life, throughput};
use crate::database::Database;
use crate::queues::millpond::Millpond;

const PROGRAM: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/last-release/release/millpond-store-bench");
const RELEASE: Rivals = Rivals { label: "last release", names: &["last-release"] };

pub fn all() -> [Workload; 3] {
    let workload = |name, title, present: fn() -> Vec<f64>, released: fn() -> Vec<f64>| Workload {
        name,
        title,
        contenders: vec![
            Contender::rust("millpond", present),
            Contender::rust("last-release", released),
        ],
        measures: throughput::measures(0.9, RELEASE),
    };
    [
        workload(
            "sqlite-release",
            "Beside the last release, on SQLite",
            || life::<Millpond<true>>(Database::sqlite),
            || released("sqlite", "millpond"),
        ),
        workload(
            "postgres-release",
            "Beside the last release, on PostgreSQL",
            || life::<Millpond<false>>(Database::postgres),
            || released("postgres", "millpond"),
        ),
        workload(
            "postgres-keep-release",
            "Beside the last release, on PostgreSQL, keeping finished jobs",
            || life::<Millpond<true>>(Database::postgres),
            || released("postgres", "millpond/keep"),
        ),
    ]
}

fn released(workload: &str, contender: &str) -> Vec<f64> {
    let mut command = Command::new(PROGRAM);
    command.args(["--measure", workload, contender]).stderr(Stdio::inherit());
    let output = command.output().expect("./build-last-release has been run");
    assert!(output.status.success(), "the last release's round failed");
    let figures = String::from_utf8_lossy(&output.stdout);
    figures.split_whitespace().map(|figure| figure.parse().expect("it prints numbers")).collect()
}
