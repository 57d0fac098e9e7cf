//! `[fleet]`.

use std::collections::BTreeMap;
use std::time::Duration;

use super::admin::{path, variable};
use super::notify::{labels, short_text};
use super::section::fault_in_name;
use super::{Field, Reader};
use crate::config::suggest::{among, fold};
use crate::config::{Config, FleetConfig, Given, MAX_BUDGET, number, parse_duration};

const KEYS: &[&str] = &[
    "name",
    "url",
    "url_env",
    "instance",
    "instance_env",
    "labels",
    "labels_env",
    "budgets",
    "lease",
    "floor",
    "floor_life",
    "cache",
];
const URL_VARIABLE: &str = "MILLPOND_FLEET_URL";
const MOST_BUDGETS: usize = 16;
const LEASE: Duration = Duration::from_secs(15);
const FLOOR_PART: f64 = 0.1;
const FLOOR_LIFE: Duration = Duration::from_secs(3600);

pub(super) fn fleet(reader: &mut Reader, table: &Field<'_>, config: &mut Config) {
    let before = reader.count();
    let (mut name, mut url, mut instance, mut lease, mut cache) = (None, None, None, None, None);
    let (mut all_labels, mut all_budgets) = (BTreeMap::new(), BTreeMap::new());
    let (mut floor_part, mut floor_life) = (None, None);
    for field in &reader.table(table) {
        match field.key {
            "name" => name = reader.optional(field, fleet_name),
            "url" | "url_env" => either(reader, field, database, &mut url),
            "instance" | "instance_env" => either(reader, field, instance_name, &mut instance),
            "labels" | "labels_env" => add_labels(reader, field, &mut all_labels),
            "budgets" => all_budgets = budgets(reader, field, config),
            "lease" => lease = reader.optional(field, lease_length),
            "floor" => floor_part = reader.optional(field, floor_size),
            "floor_life" => floor_life = reader.optional(field, floor_length),
            "cache" => cache = reader.optional(field, path),
            _ => reader.unknown(field, advice),
        }
    }
    match name {
        Some(name) => {
            config.fleet = Some(FleetConfig {
                url: url.unwrap_or_else(|| Given::Variable(URL_VARIABLE.into())),
                instance,
                labels: all_labels,
                budgets: all_budgets,
                lease: lease.unwrap_or(LEASE),
                floor_part: floor_part.unwrap_or(FLOOR_PART),
                floor_life: floor_life.unwrap_or(FLOOR_LIFE),
                cache: cache.unwrap_or_else(|| format!("{name}.fleet.json").into()),
                name,
            });
        }
        None if reader.count() > before => {}
        None => {
            reader.refuse(table, "`name` is missing; give every instance of a service the same")
        }
    }
}

type Parse = fn(&str) -> Result<String, String>;

/// How to read `field`, which names a variable if its key ends in `_env`.
fn form(field: &Field<'_>, plain: Parse) -> (Parse, fn(String) -> Given) {
    if field.key.ends_with("_env") { (variable, Given::Variable) } else { (plain, Given::Text) }
}

fn either(reader: &mut Reader, field: &Field<'_>, plain: Parse, slot: &mut Option<Given>) {
    let (parse, given) = form(field, plain);
    if reader.optional(field, parse).and_then(|text| slot.replace(given(text))).is_some() {
        let key = field.key.trim_end_matches("_env");
        reader.refuse(field, format!("both `{key}` and `{key}_env` are given; keep one"));
    }
}

fn add_labels(reader: &mut Reader, field: &Field<'_>, all: &mut BTreeMap<String, Given>) {
    let (parse, given) = form(field, short_text);
    for (label, text) in labels(reader, field, parse, &[]) {
        if all.insert(label, given(text)).is_some() {
            reader.refuse(field, "a label is in both `labels` and `labels_env`; keep one");
        }
    }
}

fn budgets(reader: &mut Reader, table: &Field<'_>, config: &Config) -> BTreeMap<String, u32> {
    let permits = |text: &str| {
        let permits = u32::try_from(number::count(text)?).ok();
        let permits = permits.filter(|permits| (1..=MAX_BUDGET).contains(permits));
        permits.ok_or_else(|| format!("expected a whole number of permits, from 1 to {MAX_BUDGET}"))
    };
    let fields = reader.table(table);
    if fields.len() > MOST_BUDGETS {
        reader.refuse(table, format!("more budgets than the limit of {MOST_BUDGETS}"));
    }
    let budget = |field: &Field<'_>| match fault_in_name(field.key) {
        Some(fault) => {
            reader.refuse(field, fault);
            None
        }
        None if config.pools().any(|pool| pool == field.key) => {
            reader.refuse(field, "that is a pool, and only a limiter can have a budget");
            None
        }
        None => Some((field.key.to_owned(), reader.value(field, permits)?)),
    };
    fields.iter().take(MOST_BUDGETS).filter_map(budget).collect()
}

fn advice(key: &str) -> String {
    match fold(key).as_str() {
        "password" | "user" | "host" | "port" | "database" | "databaseurl" | "dsn" => {
            "unknown key; give the whole URL in `url`, or its variable in `url_env`".into()
        }
        "service" | "app" | "application" => "unknown key; Millpond calls this `name`".into(),
        "tags" => "unknown key; Millpond calls this `labels`".into(),
        _ => among(key, KEYS),
    }
}

/// It is part of a file's name.
fn fleet_name(text: &str) -> Result<String, String> {
    let is_name = text.starts_with(char::is_alphanumeric)
        && text.chars().count() <= 60
        && text.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
    is_name.then(|| text.into()).ok_or_else(|| {
        "expected up to 60 letters, digits, `-`, `_` or `.`, starting with a letter or digit".into()
    })
}

fn no_placeholder(text: &str, key: &str) -> Result<(), String> {
    if text.starts_with('$') || text.contains("${") {
        return Err(format!("placeholders are not expanded; name the variable in `{key}_env`"));
    }
    Ok(())
}

fn database(text: &str) -> Result<String, String> {
    no_placeholder(text, "url")?;
    let is_postgres = ["postgres://", "postgresql://"].iter().any(|start| text.starts_with(start));
    is_postgres.then(|| text.into()).ok_or_else(|| {
        "a fleet needs PostgreSQL; expected a URL such as \"postgres://app@db/shop\"".into()
    })
}

fn instance_name(text: &str) -> Result<String, String> {
    no_placeholder(text, "instance").and_then(|()| short_text(text))
}

fn lease_length(text: &str) -> Result<Duration, String> {
    let lease = parse_duration(text).map_err(|error| error.to_string())?;
    let is_sane = (Duration::from_secs(3)..=Duration::from_secs(300)).contains(&lease);
    is_sane.then_some(lease).ok_or_else(|| "expected from 3s to 5m".into())
}

fn floor_size(text: &str) -> Result<f64, String> {
    let part = if text == "0" { Some(0.0) } else { number::percentage(text).transpose()? };
    part.filter(|part| *part <= 0.5).ok_or_else(|| {
        "expected a percentage of the budget with its sign, from 0% to 50%, as in \"10%\"".into()
    })
}

fn floor_length(text: &str) -> Result<Duration, String> {
    let life = parse_duration(text).map_err(|error| error.to_string())?;
    let is_sane = (Duration::from_secs(1)..=Duration::from_secs(24 * 3600)).contains(&life);
    is_sane
        .then_some(life)
        .ok_or_else(|| "expected from 1s to 24h; for no floor, set `floor` to 0%".into())
}
