//! `[defaults]`, `[pools.NAME]` and `[limiters.NAME]`.

use std::collections::BTreeMap;

use millpond::{Shape, UNBOUNDED};

use super::alerts::{self, Owner};
use super::{Field, Reader};
use crate::config::problem::is_hidden;
use crate::config::suggest::{self, LIMITER_ONLY, POOL_ONLY};
use crate::config::syntax::Node;
use crate::config::{Bound, Config, Key, Resource, Section, Values};
use crate::config::{check, limits, number, value};

const TWICE: &str = "`threads` sets both core_threads and max_threads; give it or them, not both";

pub(super) fn defaults(reader: &mut Reader, table: &Field<'_>, config: &mut Config) {
    for field in reader.table(table) {
        match field.key {
            "alerts" => config.alerts = alerts::table(reader, &field, Owner::Defaults),
            _ => setting(reader, &field, Resource::Pool, &["alerts"], &mut config.defaults),
        }
    }
}

pub(super) fn pools(reader: &mut Reader, table: &Field<'_>, config: &mut Config) {
    named(reader, table, Resource::Pool, config);
}

pub(super) fn limiters(reader: &mut Reader, table: &Field<'_>, config: &mut Config) {
    named(reader, table, Resource::Limiter, config);
}

fn named(reader: &mut Reader, table: &Field<'_>, resource: Resource, config: &mut Config) {
    let example = format!("as in [{resource}s.NAME]");
    if matches!(table.node, Node::List(_)) {
        let message = format!("this is a list; put each {resource} under its name, {example}");
        return reader.refuse(table, message);
    }
    let fields = reader.table(table);
    if config.sections.len() + fields.len() > limits::SECTIONS {
        let most = limits::SECTIONS;
        return reader.refuse(table, format!("more pools and limiters than the limit of {most}"));
    }
    for mut field in fields {
        if let Some(fault) = fault_in_name(field.key) {
            reader.refuse(&field, fault);
            continue;
        }
        if matches!(field.node, Node::Scalar(text) if !text.is_empty()) {
            reader.refuse(&field, format!("settings go under the {resource}'s name, {example}"));
            continue;
        }
        // A name is public: it labels threads and metrics.
        field.path = format!("{}.{}", table.path, field.key);
        let section = section(reader, &field, resource, &config.defaults);
        if config.sections.insert(field.key.into(), section).is_some() {
            reader.refuse(&field, "a pool has this name too; rename one of them");
        }
    }
}

pub(super) fn fault_in_name(name: &str) -> Option<String> {
    Some(if name.is_empty() {
        "the name is empty".into()
    } else if name.chars().count() > limits::NAME {
        format!("the name is longer than the limit of {} characters", limits::NAME)
    } else if name.contains(is_hidden) {
        "the name has a control or invisible character; remove it".into()
    } else if name.trim() != name {
        "the name starts or ends with a space; remove it".into()
    } else {
        return None;
    })
}

fn section(
    reader: &mut Reader,
    table: &Field<'_>,
    resource: Resource,
    defaults: &Values,
) -> Section {
    let before = reader.count();
    let mut section = Section { resource, line: Some(table.line), ..Section::default() };
    let is_pool = resource == Resource::Pool;
    let further = if is_pool { POOL_ONLY } else { LIMITER_ONLY };
    let fields = reader.table(table);
    for field in &fields {
        let mut flag = || reader.optional(field, value::flag).unwrap_or_default();
        match field.key {
            "critical" if is_pool => section.critical = flag(),
            "serial" if is_pool => section.serial = flag(),
            "stack_size" if is_pool => section.stack_size = reader.optional(field, stack_size),
            "alerts" => section.alerts = alerts::table(reader, field, Owner::Section(resource)),
            "bounds" => section.bounds = bounds(reader, field, resource),
            _ => setting(reader, field, resource, further, &mut section.values),
        }
    }
    // With a value missing, the rest would be judged against a default that was not meant.
    if reader.count() == before {
        judge(reader, table, &fields, &section, defaults);
    }
    section
}

/// Checks the section as a whole, and blames the line that is most at fault.
fn judge(
    reader: &mut Reader,
    table: &Field<'_>,
    fields: &[Field<'_>],
    section: &Section,
    defaults: &Values,
) {
    let resource = section.resource;
    let setter = |key: Key| {
        fields.iter().find(|field| resource.find(field.key).is_some_and(|keys| keys.contains(&key)))
    };
    let inherits = |key: &Key| {
        resource == Resource::Pool && defaults.contains_key(key) && setter(*key).is_none()
    };
    let values = section.over(defaults);
    let mut shape = Shape::default();
    shape.serial = section.serial;
    if let Some(problem) = check::problem(resource, shape, &values) {
        let keys = problem.keys.iter().filter_map(|name| resource.find(name));
        let named: Vec<Key> = keys.flatten().copied().collect();
        let mut why = problem.message;
        if let Some(key) = named.iter().find(|key| inherits(key)) {
            why += &format!(" ({} is set in [defaults])", key.name());
        }
        reader.refuse(named.into_iter().find_map(setter).unwrap_or(table), why);
    }
    for (key, value) in values {
        if let Some(Bound { least, most }) = section.bounds.get(&key).filter(|b| !b.contains(value))
        {
            let [least, most, value] = [*least, *most, value].map(|value| value.shown());
            let what = match setter(key) {
                Some(_) => value.to_string(),
                None if inherits(&key) => format!("{} from [defaults], {value},", key.name()),
                None => format!("the default {}, {value},", key.name()),
            };
            let fix = "set it within them, or widen them";
            let message = format!("{what} is outside the bounds [{least}, {most}]; {fix}");
            reader.refuse(setter(key).unwrap_or(table), message);
        }
    }
}

fn setting(
    reader: &mut Reader,
    field: &Field<'_>,
    resource: Resource,
    further: &[&'static str],
    values: &mut Values,
) {
    let Some(keys) = resource.find(field.key) else {
        return reader.unknown(field, |key| suggest::setting(resource, key, further));
    };
    let value = match (keys[0], field.node) {
        (Key::WhenFull, Node::Table(entries)) => match reader.table(field).as_slice() {
            [wait] if entries.len() == 1 && wait.key == "wait" => {
                reader.value(wait, |time| Key::WhenFull.parse(&format!("wait {time}")))
            }
            _ => return reader.refuse(field, "the only table here is { wait = \"500ms\" }"),
        },
        (key, _) => reader.value(field, |text| key.parse(text)),
    };
    if let Some(value) = value {
        insert(reader, field, keys, value, values);
    }
}

fn insert<T: Copy>(
    reader: &mut Reader,
    field: &Field<'_>,
    keys: &[Key],
    value: T,
    into: &mut BTreeMap<Key, T>,
) {
    if keys.iter().any(|key| into.contains_key(key)) {
        reader.refuse(field, TWICE);
    }
    into.extend(keys.iter().map(|key| (*key, value)));
}

fn bounds(reader: &mut Reader, table: &Field<'_>, resource: Resource) -> BTreeMap<Key, Bound> {
    let mut bounds = BTreeMap::new();
    for field in reader.table(table) {
        match resource.find(field.key) {
            None => reader.unknown(&field, |key| suggest::setting(resource, key, &[])),
            Some(keys) => {
                if let Some(bound) = bound(reader, &field, keys[0]) {
                    insert(reader, &field, keys, bound, &mut bounds);
                }
            }
        }
    }
    bounds
}

fn bound(reader: &mut Reader, field: &Field<'_>, key: Key) -> Option<Bound> {
    let fault = match reader.list(field).as_slice() {
        _ if !key.is_ordered() => "its values have no order, so it cannot have bounds".into(),
        [least, most] => {
            let least = reader.value(least, |text| key.parse_bound(text))?;
            let most = reader.value(most, |text| key.parse(text))?;
            let bound = Bound { least, most };
            if bound.contains(least) {
                return Some(bound);
            }
            format!("{least} is above {most}; write the least first")
        }
        _ => "expected the least and the most, as in [4, 64]".into(),
    };
    reader.refuse(field, fault);
    None
}

fn stack_size(text: &str) -> Result<usize, String> {
    match number::bytes(text)? {
        UNBOUNDED => Err("a stack has a size, such as \"2MiB\"".into()),
        n if n < 16 << 10 => {
            Err(format!("{n} bytes is too small a stack; give a unit, as in \"512KiB\""))
        }
        n => Ok(n),
    }
}
