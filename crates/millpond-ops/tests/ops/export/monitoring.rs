//! The alert rules and the dashboard that come with the manual.

use std::io::Write;
use std::process::Command;

use serde_json::{Value as Json, json};

use super::{Page, everything};

const RULES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/prometheus-rules.yml");
const CASES: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/prometheus-rules-test.yml");
const DASHBOARD: &str = include_str!("../../../../../docs/grafana-dashboard.json");

/// An expression, and the labels that are taken from its result.
struct Query {
    expr: String,
    labels: Vec<String>,
}

/// Every query in a document, at any depth.
fn queries(json: &Json) -> Vec<Query> {
    if let Some(expr) = json["expr"].as_str() {
        let texts = ["legendFormat", "titleFormat", "annotations"].map(|key| json[key].to_string());
        let texts = texts.concat().replace("{{ $labels.", "{{");
        let labels = between(&texts, "{{", "}}").filter(|field| !field.contains("$value"));
        let labels = labels.map(|label| label.trim().to_owned()).collect();
        return vec![Query { expr: expr.to_owned(), labels }];
    }
    if let Some(call) = json["query"].as_str().and_then(|it| it.strip_prefix("label_values(")) {
        let (expr, label) = call.trim_end_matches(')').rsplit_once(", ").unwrap();
        return vec![Query { expr: expr.to_owned(), labels: vec![label.to_owned()] }];
    }
    match json {
        Json::Array(items) => items.iter().flat_map(queries).collect(),
        Json::Object(fields) => fields.values().flat_map(queries).collect(),
        _ => Vec::new(),
    }
}

fn between<'a>(text: &'a str, open: &'a str, close: &'a str) -> impl Iterator<Item = &'a str> {
    text.split(open).skip(1).map(move |rest| rest.split_once(close).unwrap().0)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

fn dashboard() -> Json {
    serde_json::from_str(DASHBOARD).unwrap()
}

/// The one block of that language in the manual's page on metrics.
fn snippet(language: &str) -> &'static str {
    let manual = include_str!("../../../../../docs/metrics.md");
    manual.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0
}

fn examples() -> Json {
    let lines = snippet("promql").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.map(|expr| json!({ "expr": expr })).collect()
}

#[test]
#[cfg_attr(any(not(target_os = "linux"), millpond_portable), ignore = "needs Linux's CPU figures")]
fn every_metric_label_and_outcome_that_they_name_is_exported() {
    let page = Page::parse(&everything().prometheus());
    let rules: Json = serde_saphyr::from_str(&std::fs::read_to_string(RULES).unwrap()).unwrap();
    let documents = [rules, dashboard(), examples()].map(|document| queries(&document));
    assert!(documents.iter().all(|queries| !queries.is_empty()));

    for Query { expr, labels } in documents.iter().flatten() {
        let mut series = Vec::new();
        for metric in words(expr).filter(|word| word.starts_with("millpond_")) {
            assert!(page.named(metric).next().is_some(), "no {metric} for {expr}");
            series.extend(page.named(metric).map(|(labels, _)| labels));
        }
        let mut named: Vec<_> = labels.iter().map(String::as_str).collect();
        named.extend(
            ["by (", "without ("].iter().flat_map(|by| between(expr, by, ")")).flat_map(words),
        );
        for matcher in between(expr, "{", "}").flat_map(|matchers| matchers.split(", ")) {
            let mut words = words(matcher);
            let label = words.next().unwrap();
            named.push(label);
            for value in words.filter(|_| !matcher.contains('$')) {
                let exists = series.iter().any(|it| it.get(label).is_some_and(|it| it == value));
                assert!(exists, "no {label}={value} for {expr}");
            }
        }
        // Prometheus adds these two.
        for label in named.into_iter().filter(|label| !["job", "instance"].contains(label)) {
            assert!(series.iter().any(|it| it.contains_key(label)), "no {label} for {expr}");
        }
    }
}

#[test]
fn the_dashboard_defines_each_variable_that_it_uses() {
    let dashboard = dashboard();
    let defined = dashboard["templating"]["list"].as_array().unwrap();
    for name in DASHBOARD.split('$').skip(1).flat_map(|rest| words(rest).next()) {
        assert!(name.starts_with("__") || defined.iter().any(|it| it["name"] == name), "{name}");
    }
}

#[track_caller]
fn promtool<const N: usize>(args: [&str; N]) {
    let output = Command::new("promtool").args(args).output().unwrap();
    let said = [output.stdout, output.stderr].concat();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&said));
}

#[test]
#[ignore = "needs promtool"]
fn the_rules_fire_when_they_should_and_only_then() {
    promtool(["check", "rules", RULES]);
    promtool(["test", "rules", CASES]);
}

#[test]
#[ignore = "needs promtool"]
fn the_other_queries_are_valid_promql() {
    let rules = queries(&json!([dashboard(), examples()])).into_iter().enumerate().map(|(n, query)| {
        json!({ "record": format!("r{n}"), "expr": query.expr.replace("$__rate_interval", "1m") })
    });
    let mut file = tempfile::NamedTempFile::new().unwrap();
    let groups = json!({ "groups": [{ "name": "g", "rules": rules.collect::<Vec<_>>() }] });
    write!(file, "{groups}").unwrap();
    promtool(["check", "rules", file.path().to_str().unwrap()]);
}

#[test]
#[ignore = "needs promtool"]
fn the_scrape_config_is_valid() {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    write!(file, "{}", snippet("yaml")).unwrap();
    promtool(["check", "config", "--syntax-only", file.path().to_str().unwrap()]);
}
