//! Reads the breaks that the changelog announces.

use std::collections::HashSet;

use regex_lite::Regex;

use crate::promise::Promise;
use crate::rustdoc::without_private_modules;

pub const HEADING: &str = "### Removed or changed";

/// The names that stand before an upgrade step, in the lists of breaks. `changelog` has only the
/// sections that are newer than the release.
pub fn listed_names(changelog: &str) -> HashSet<String> {
    let entry: Regex =
        Regex::new(r"^- (`[^`]+`(?:,\s+`[^`]+`)*):\s+\S").expect("the pattern is valid");
    let mut names: HashSet<String> = HashSet::new();
    for text in entries(changelog) {
        let Some(found) = entry.captures(&text) else { continue };
        for name in found[1].split('`').skip(1).step_by(2) {
            // The core crate's name may be left off a path.
            for spelling in [name.to_owned(), format!("millpond::{name}")] {
                names.insert(without_private_modules(&spelling).into_owned());
            }
        }
    }
    names
}

/// The unindented lines under the heading, each joined to the indented lines that continue it.
fn entries(changelog: &str) -> Vec<String> {
    let mut entries: Vec<String> = Vec::new();
    let mut is_listing: bool = false;
    for line in changelog.lines().map(str::trim_end) {
        if line.starts_with('#') {
            is_listing = line == HEADING;
        }
        if !is_listing {
            continue;
        }
        match entries.last_mut() {
            Some(entry) if line.starts_with(' ') => entry.push_str(line),
            _ => entries.push(line.to_owned()),
        }
    }
    entries
}

/// Whether `listed` names the promise, or a type or module around it that is no longer there.
pub fn excuses(listed: &HashSet<String>, promise: &Promise, remaining: &HashSet<String>) -> bool {
    listed.contains(&promise.name)
        || promise.owners().any(|owner| listed.contains(owner) && !remaining.contains(owner))
}

#[cfg(test)]
mod tests {
    use super::*;

    const CHANGELOG: &str = "\
## Unreleased
### Added
- `Added`: is new.
### Removed or changed
- `Pool::pause`,
  `Slot`: call `Step` instead.
- `Stepless`:
- We removed `Prose`: do without.
### Fixed
- `Fixed`: works.
";

    #[test]
    fn only_names_before_a_step_in_a_list_of_breaks_count() {
        let mut names: Vec<String> = listed_names(CHANGELOG).into_iter().collect();
        names.sort();
        assert_eq!(names, ["Pool::pause", "Slot", "millpond::Pool::pause", "millpond::Slot"]);
    }

    #[test]
    fn a_type_covers_its_members_only_when_it_is_gone() {
        let listed: HashSet<String> = listed_names(CHANGELOG);
        let method: Promise = Promise::parse("pub fn millpond::Slot::execute(self)");
        assert!(excuses(&listed, &method, &HashSet::new()));
        assert!(!excuses(&listed, &method, &HashSet::from(["millpond::Slot".to_owned()])));
    }
}
