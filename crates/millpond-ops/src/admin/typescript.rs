//! Holds the console's types to the Rust types that the API answers with.

use std::collections::BTreeMap;
use std::{env, fs};

use ts_rs::{Config, TS, TypeVisitor};

use super::jobs::change::JobOutcome;
use super::jobs::read::{JobPage, JobTotals};
use crate::fleet::FleetStatus;
use crate::{Alert, Assessment, Incident, IncidentList, Overview, Receipt, Revision};

const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/console/answers.d.ts");
const HEADER: &str = "\
// The admin API's JSON, made from the Rust types. To make it again:
// MILLPOND_REWRITE=1 cargo test --workspace --lib typescript

export type Value = string | number | boolean;
";

/// The declaration of each type that has been visited, and of those within it, by name.
struct Declarations(Config, BTreeMap<String, String>);

impl TypeVisitor for Declarations {
    fn visit<T: TS + ?Sized + 'static>(&mut self) {
        let is_ours = T::output_path().is_some();
        if is_ours && self.1.insert(T::ident(&self.0), T::decl(&self.0)).is_none() {
            T::visit_dependencies(self);
        }
    }
}

/// Leaves out the comments, which are in the Rust source.
fn bare(declaration: &str) -> String {
    let code = declaration.split("/**").map(|part| part.split_once("*/").map_or(part, |it| it.1));
    code.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
}

#[test]
fn the_console_has_the_types_of_the_answers() {
    let mut all = Declarations(Config::new().with_large_int("number"), BTreeMap::new());
    all.visit::<Overview>();
    all.visit::<Alert>();
    all.visit::<Assessment>();
    all.visit::<Incident>();
    all.visit::<IncidentList>();
    all.visit::<Revision>();
    all.visit::<Receipt>();
    all.visit::<FleetStatus>();
    all.visit::<JobTotals<'static>>();
    all.visit::<JobPage>();
    all.visit::<JobOutcome>();
    let lines = all.1.values().map(|declaration| format!("export {}\n", bare(declaration)));
    let text = HEADER.to_owned() + &String::from_iter(lines);
    if env::var_os("MILLPOND_REWRITE").is_some() {
        fs::write(FILE, &text).unwrap();
    }
    assert!(fs::read_to_string(FILE).unwrap() == text, "see the first lines of {FILE}");
}
