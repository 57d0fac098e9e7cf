//! Names, labels and the manual's page.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Seek, Write};
use std::process::Command;

use super::{AWKWARD, Page, Service, everything, populate};

const MANUAL: &str = include_str!("../../../../../docs/metrics.md");

#[test]
fn any_name_comes_back_from_its_label_unchanged() {
    let service = Service::new();
    populate(&service.registry);
    let page = service.scrape();
    let has = |metric: &str, label: &str, value: &str| {
        page.named(metric).any(|(labels, _)| labels[label] == value)
    };
    assert!(has("millpond_pool_threads", "pool", AWKWARD));
    assert!(has("millpond_kind_started_total", "kind", "two\nlines"));
    assert!(has("millpond_limiter_waiters", "limiter", &format!("{AWKWARD}l")));
    assert!(has("millpond_pool_limiter_wait_seconds_total", "limiter", &format!("{AWKWARD}l")));
    assert!(has("millpond_executor_threads", "executor", &format!("{AWKWARD}e")));
    assert!(has("millpond_downstream_value", "gauge", AWKWARD));
}

#[test]
fn kinds_are_bounded_and_lose_no_task() {
    let service = Service::new();
    for n in 0..200 {
        service.run(format!("kind-{n}").leak(), Default::default());
    }
    let page = service.scrape();
    let counts: Vec<_> = page.named("millpond_kind_submitted_total").map(|(_, n)| n).collect();
    assert!(counts.len() <= 64);
    assert_eq!(counts.iter().sum::<f64>(), 200.0);
}

#[test]
fn the_manual_lists_every_metric_with_its_type_labels_and_meaning() {
    let page = Page::parse(&everything().prometheus());
    let on_linux = cfg!(all(target_os = "linux", not(millpond_portable)));
    let rows = MANUAL.lines().filter(|line| line.starts_with("| `millpond_"));
    let mut types = BTreeMap::new();
    for row in rows.map(|row| row.replace('`', "")) {
        let cells: Vec<_> = row.split('|').map(str::trim).collect();
        let ["", name, kind, labels, ref note @ .., ""] = cells[..] else { panic!("{row}") };
        types.insert(name.to_owned(), kind.to_owned());

        // A row either repeats the metric's HELP text or leaves the meaning to it.
        let help = page.help[name].as_str();
        assert!(!help.is_empty(), "{name} has no HELP text");
        assert!(note.is_empty() || note == [help], "{name} has the HELP text {help:?}");

        let series = if kind == "histogram" { format!("{name}_count") } else { name.to_owned() };
        let listed: BTreeSet<_> = labels.split(", ").filter(|label| !label.is_empty()).collect();
        match page.named(&series).next() {
            Some((found, _)) => assert!(found.keys().eq(listed), "{name} has {found:?}"),
            // Only a cgroup with a quota has it.
            None if name == "millpond_process_cpu_throttled_ratio" => {}
            None => assert!(!on_linux, "{name} has no series"),
        }
    }
    assert_eq!(types, page.types);
}

#[test]
fn the_manuals_recipes_use_metrics_that_exist() {
    let page = Service::new().scrape();
    let words = recipes().flat_map(|query| query.split(|c: char| !c.is_alphanumeric() && c != '_'));
    let names: Vec<_> = words.filter(|word| word.starts_with("millpond_")).collect();
    assert!(!names.is_empty());
    for name in names {
        assert!(page.types.contains_key(name.trim_end_matches("_bucket")), "{name}");
    }
}

#[test]
#[ignore = "needs promtool"]
fn promtool_finds_nothing_wrong() {
    let mut input = tempfile::tempfile().unwrap();
    input.write_all(everything().prometheus().as_bytes()).unwrap();
    input.rewind().unwrap();
    let output = Command::new("promtool").args(["check", "metrics"]).stdin(input).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
#[ignore = "needs promtool"]
fn the_manuals_recipes_are_valid_promql() {
    let rules = recipes().enumerate();
    let rules =
        rules.map(|(n, expr)| serde_json::json!({ "record": format!("r{n}"), "expr": expr }));
    let groups =
        serde_json::json!({ "groups": [{ "name": "g", "rules": rules.collect::<Vec<_>>() }] });
    let mut file = tempfile::NamedTempFile::new().unwrap();
    write!(file, "{groups}").unwrap();
    let output =
        Command::new("promtool").args(["check", "rules"]).arg(file.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

fn recipes() -> impl Iterator<Item = &'static str> {
    let (block, _) = MANUAL.split_once("```promql").unwrap().1.split_once("```").unwrap();
    block.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}
