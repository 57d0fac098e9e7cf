//! Puts a fleet's change through the check that each instance would make, before it is stored.

use std::collections::BTreeMap;

use millpond::{Growth, Shape};

use crate::config::{self, Bound, Key, Value, Values};
use crate::fleet::roster::{PoolReport, RosterEntry};
use crate::settings::read_values;
use crate::{Error, ErrorKind, Resource};

/// Checks all that the fleet would set for the pool or limiter `name`.
pub(super) fn check_section(
    name: &str,
    section: &BTreeMap<String, String>,
    owners: &[&RosterEntry],
) -> Result<(), Error> {
    for owner in owners {
        let pool: &PoolReport = &owner.report.pools[name];
        if let Some((kind, problem)) = problem(section, pool) {
            let (instance, resource) = (&owner.report.name, pool.resource);
            let message = format!("{instance} would refuse it: {resource} {name:?}: {problem}");
            return Err(Error::new(kind, message));
        }
    }
    Ok(())
}

/// As `check_section`, where no instance can be asked. It finds what is wrong in any config.
pub(super) fn check_alone(
    name: &str,
    section: &BTreeMap<String, String>,
    resource: Resource,
) -> Result<(), Error> {
    let values = read_values(resource, section).map(|given| config::complete(resource, &given));
    let problem =
        values.ok().and_then(|values| config::problem(resource, Shape::default(), &values));
    problem.map_or(Ok(()), |problem| {
        Err(Error::new(ErrorKind::Invalid, format!("{resource} {name:?}: {}", problem.message)))
    })
}

fn problem(section: &BTreeMap<String, String>, pool: &PoolReport) -> Option<(ErrorKind, String)> {
    if let Some(key) = section.keys().find(|key| !pool.settings.contains_key(*key)) {
        let problem = format!("its version of Millpond has no `{key}`; upgrade it first");
        return Some((ErrorKind::Invalid, problem));
    }
    // What a later version has and this one cannot read is left for the instance to check.
    let key_of = |name: &str| Key::lookup(pool.resource, name).ok()?.first().copied();
    let typed = pool.own_settings().iter().chain(section);
    let read = typed.filter_map(|(name, text)| {
        let key = key_of(name)?;
        Some((key, key.parse(text).ok()?))
    });
    let mut given = Values::new();
    given.extend(read);
    let bounds = pool.bounds.iter().filter_map(|(name, [least, most])| {
        let key = key_of(name)?;
        Some((
            key,
            Bound { least: key.parse_bound(least).ok()?, most: key.parse_bound(most).ok()? },
        ))
    });

    let values = config::complete(pool.resource, &given);
    if let Some(problem) = config::out_of_bounds(&bounds.collect(), &values) {
        return Some((ErrorKind::OutOfBounds, problem));
    }
    // The release that lacks `deadline` has the key `growth`, but not this value of it.
    let is_adaptive = values.get(&Key::Growth) == Some(&Value::Growth(Growth::Adaptive));
    if is_adaptive && !pool.settings.contains_key(Key::Deadline.name()) {
        let problem = "its version of Millpond has no adaptive growth; upgrade it first";
        return Some((ErrorKind::Invalid, problem.to_owned()));
    }
    let mut shape = Shape::default();
    shape.serial = pool.serial;
    shape.fixed_threads = pool.fixed_threads;
    Some((ErrorKind::Invalid, config::problem(pool.resource, shape, &values)?.message))
}
