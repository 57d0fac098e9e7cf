//! The `alerts` table of `[defaults]`, a pool, a limiter or a job queue.

use std::time::Duration;

use super::{Field, Reader};
use crate::config::alerts::Tuning;
use crate::config::syntax::Node;
use crate::config::{Resource, Rule, Threshold, Tunings, duration, number, suggest, value};

/// Whose table it is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Owner {
    Defaults,
    Section(Resource),
    JobQueue,
}

pub(super) fn table(reader: &mut Reader, table: &Field<'_>, owner: Owner) -> Tunings {
    let fits = |rule: Rule| match owner {
        Owner::Defaults => true,
        Owner::Section(resource) => rule.applies_to(resource),
        Owner::JobQueue => rule.is_for_jobs(),
    };
    let known: Vec<_> = Rule::ALL.iter().filter(|(r, _)| fits(*r)).map(|(_, key)| *key).collect();
    let mut tunings = Tunings::new();
    for field in reader.table(table) {
        match Rule::ALL.iter().find(|(_, key)| *key == field.key).map(|(rule, _)| *rule) {
            None => reader.unknown(&field, |key| suggest::among(key, &known)),
            Some(rule) if fits(rule) => {
                tunings.insert(rule, tuning(reader, &field, rule));
            }
            Some(rule) if rule.is_for_registry() => {
                reader.refuse(&field, "this rule is for the whole config; use [defaults.alerts]");
            }
            Some(rule) if rule.is_for_jobs() => {
                reader.refuse(&field, "this is a job queue's rule; use [jobs.NAME.alerts]");
            }
            Some(_) => {
                let it = if owner == Owner::JobQueue { "job queue" } else { "limiter" };
                let known = known.join(", ");
                reader.refuse(&field, format!("this is a pool's rule; a {it} has {known}"));
            }
        }
    }
    tunings
}

fn tuning(reader: &mut Reader, rule_field: &Field<'_>, rule: Rule) -> Tuning {
    let keys: &[&str] = match rule.usual().threshold {
        Some(_) => &["threshold", "hold", "silence"],
        None => &["hold", "silence"],
    };
    let mut tuning = Tuning { enabled: true, ..Tuning::default() };
    if !matches!(rule_field.node, Node::Table(_)) {
        let flag = |text: &str| match value::flag(text) {
            Err(why) if !rule.is_event() => {
                Err(format!("{why}, or a table of {}", keys.join(", ")))
            }
            flag => flag,
        };
        tuning.enabled = reader.value(rule_field, flag).unwrap_or_default();
        return tuning;
    }
    if rule.is_event() {
        reader.refuse(rule_field, "an event has nothing to tune; write true or false");
        return tuning;
    }
    for field in reader.table(rule_field) {
        match field.key {
            "threshold" if keys.contains(&"threshold") => {
                tuning.threshold = reader.optional(&field, |text| threshold(rule, text));
            }
            "threshold" => reader.refuse(&field, "this rule has no threshold; set its `hold`"),
            "hold" => tuning.hold = reader.optional(&field, duration::parse),
            "silence" => tuning.silence = reader.optional(&field, silence),
            "enabled" => reader.refuse(&field, format!("to turn it off, write {rule} = false")),
            _ => reader.unknown(&field, |key| suggest::among(key, keys)),
        }
    }
    tuning
}

fn threshold(rule: Rule, text: &str) -> Result<Threshold, String> {
    number::refuse_comma(text)?;
    match number::percentage(text) {
        _ if matches!(rule.usual().threshold, Some(Threshold::Time(_))) => {
            match duration::parse(text)? {
                Duration::ZERO => Err("expected a time above 0, as in \"30s\"".into()),
                time => Ok(Threshold::Time(time)),
            }
        }
        _ if rule.is_for_jobs() => match number::count(text) {
            Ok(jobs @ 1..millpond::UNBOUNDED) => Ok(Threshold::Tasks(jobs)),
            _ => Err("expected a number of jobs from 1".into()),
        },
        Some(part) => part.map(Threshold::Share),
        None if rule == Rule::QueueHigh => match number::count(text) {
            Ok(tasks @ 1..millpond::UNBOUNDED) => Ok(Threshold::Tasks(tasks)),
            _ => Err("expected a percentage, as in \"80%\", or a number of tasks from 1".into()),
        },
        None => Err("expected a percentage with its sign, as in \"5%\"".into()),
    }
}

fn silence(text: &str) -> Result<Duration, String> {
    let silence = duration::parse(text)?;
    if silence < Duration::from_secs(1) {
        return Err("it is the time between reminders, so it is at least 1s".into());
    }
    Ok(silence)
}
