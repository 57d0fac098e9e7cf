//! The schema and the manual say what the reader does.

use std::collections::BTreeSet;
use std::fs;

use millpond_ops::{Config, Format};
use serde_json::{Value, json};

use super::{parse, refusal};

const MANUAL: &str = include_str!("../../../../../docs/config.md");

#[test]
fn the_schema_the_manual_and_the_reader_agree_on_every_key() {
    let schema: Value = serde_json::from_str(Config::schema()).unwrap();
    for (pointer, table) in [
        ("", ""),
        ("/properties/defaults", "[defaults]"),
        ("/properties/admin", "[admin]"),
        ("/properties/fleet", "[fleet]"),
        ("/properties/history", "[history]"),
        ("/$defs/pool", "[pools.a]"),
        ("/$defs/job_queue", "[jobs.a]"),
        ("/$defs/limiter", "[limiters.a]"),
    ] {
        let error = refusal(&format!("{table}\nzzz = 1"), Format::Toml);
        let read: BTreeSet<&str> = error.split_once("are ").unwrap().1.split(", ").collect();
        let described = schema.pointer(pointer).unwrap()["properties"].as_object().unwrap();
        assert_eq!(read, described.keys().map(String::as_str).collect(), "{table}");
        for key in read {
            assert!(MANUAL.contains(&format!("`{key}`")), "{key} is not in the manual");
        }
    }
    for (key, definition) in schema["$defs"].as_object().unwrap() {
        if let Some(default) = definition.get("default") {
            let is_pools = schema["$defs"]["pool"]["properties"].get(key).is_some();
            let table = if is_pools { "pools" } else { "limiters" };
            parse(&json!({table: {"a": {key: default}}}).to_string(), Format::Json);
        }
    }
}

#[test]
fn the_snippets_of_the_manual_are_valid() {
    let pages = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs")).unwrap();
    let pages = pages.map(|page| page.unwrap().path());
    let pages = pages.filter(|page| page.extension().is_some_and(|it| it == "md"));
    let manual: String = pages.map(|page| fs::read_to_string(page).unwrap()).collect();
    for (fence, format) in [("```toml\n", Format::Toml), ("```yaml\n", Format::Yaml)] {
        assert!(manual.contains(fence));
        for rest in manual.split(fence).skip(1) {
            // Those are Cargo's and Prometheus's.
            if !rest.starts_with("[dependencies]") && !rest.starts_with("scrape_configs") {
                assert!(parse(rest.split_once("```").unwrap().0, format).warnings().is_empty());
            }
        }
    }
}
