//! A fleet's settings as text, which is how they travel.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::settings::read_edits;
use crate::{Change, Error, ErrorKind, Resource};

/// By pool or limiter and then by key, each value as it would be typed.
pub type Settings = BTreeMap<String, BTreeMap<String, String>>;

/// One revision of a fleet's settings, as an instance needs it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    /// The fleet's number for it. Revision 0 sets nothing.
    pub revision: u64,
    /// All that the fleet sets.
    pub settings: Settings,
    /// Who made it.
    pub author: Option<String>,
    /// Why.
    pub reason: Option<String>,
}

/// What is wrong with `change`, whatever it is applied to.
pub fn check(change: &Change) -> Result<(), Error> {
    change.check()
}

/// Makes the edits of `change` in `settings`, with each key and value in its usual spelling.
pub fn edit(settings: &mut Settings, change: &Change, resource: Resource) -> Result<(), Error> {
    change.check()?;
    let edits = read_edits(resource, &change.edits).map_err(|problem| {
        Error::new(ErrorKind::Invalid, format!("{resource} {:?}: {problem}", change.name))
    })?;
    let section = settings.entry(change.name.clone()).or_default();
    for (key, value) in edits {
        match value {
            Some(value) => section.insert(key.name().to_owned(), value.to_string()),
            None => section.remove(key.name()),
        };
    }
    settings.retain(|_, section| !section.is_empty());
    Ok(())
}
