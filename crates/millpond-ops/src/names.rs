//! What may be a name, and what is said of one that is unknown.

use std::collections::BTreeSet;

use crate::config::closest;
use crate::{Error, ErrorKind};

/// The most gauges, the most executors and the most job queues in one registry.
const MAX_EACH: usize = 256;
/// The most names that a message lists.
const LISTED: usize = 12;

pub(crate) fn check_name(name: &str) -> Result<(), Error> {
    if name.is_empty() || name.contains(char::is_control) {
        let message = format!("{name:?} cannot be a name; use one of printable characters");
        return Err(Error::new(ErrorKind::Invalid, message));
    }
    Ok(())
}

pub(crate) fn check_room(what: &str, name: &str, taken: bool, count: usize) -> Result<(), Error> {
    check_name(name)?;
    let problem = match count {
        _ if taken => "the name is taken, and a name is created only once".to_owned(),
        MAX_EACH.. => format!("a registry holds at most {MAX_EACH}"),
        _ => return Ok(()),
    };
    Err(Error::new(ErrorKind::Conflict, format!("{what} {name:?}: {problem}")))
}

/// What to say after "there is no such thing", given the names that there are.
#[cfg_attr(not(feature = "fleet"), expect(unreachable_pub, reason = "the fleet exports it"))]
pub fn suggest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: BTreeSet<&str> = known.into_iter().collect();
    match closest(name, known.iter().copied()) {
        Some(similar) => format!("did you mean {similar:?}?"),
        None if known.is_empty() => "there are none".to_owned(),
        None => {
            let names: Vec<_> = known.iter().take(LISTED).map(|name| format!("{name:?}")).collect();
            let more = if known.len() > LISTED { " and more" } else { "" };
            format!("the names are {}{more}", names.join(", "))
        }
    }
}

/// The first few of many instances' names, and a count of the rest.
#[cfg(feature = "fleet")]
pub(crate) fn some_of(names: &BTreeSet<&str>) -> String {
    const NAMED: usize = 3;

    let first: Vec<&str> = names.iter().take(NAMED).copied().collect();
    match names.len() - first.len() {
        0 => first.join(", "),
        rest => format!("{} and {rest} more", first.join(", ")),
    }
}
