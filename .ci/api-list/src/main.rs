//! Lists and compares promises for `.ci/promises`, whose header gives the rules.

mod changelog;
mod manual;
mod promise;
mod rustdoc;

use std::collections::HashSet;
use std::error::Error;
use std::process::ExitCode;
use std::{env, fs};

use promise::Promise;

const USAGE: &str = "usage: api-list list JSON... | api-list compare OLD NEW CHANGELOG PAGE...";

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    match arguments.as_slice() {
        [command, files @ ..] if command == "list" => {
            rustdoc::print_all(files)?;
            Ok(ExitCode::SUCCESS)
        }
        [command, old, new, changelog, pages @ ..] if command == "compare" && !pages.is_empty() => {
            let pages: Vec<String> =
                pages.iter().map(|page| read(page)).collect::<Result<_, _>>()?;
            Ok(compare(&read(old)?, &read(new)?, &read(changelog)?, &pages))
        }
        _ => Err(USAGE.into()),
    }
}

fn read(file: &str) -> Result<String, String> {
    fs::read_to_string(file).map_err(|error| format!("cannot read {file}: {error}"))
}

/// Reports the protected lines of `old` that `new` lacks, and fails unless all are in the changelog.
fn compare(old: &str, new: &str, changelog: &str, pages: &[String]) -> ExitCode {
    let old: Vec<Promise> = old.lines().map(Promise::parse).collect();
    let kept: HashSet<&str> = new.lines().collect();
    let remaining: HashSet<String> = new.lines().map(|line| Promise::parse(line).name).collect();
    let listed: HashSet<String> = changelog::listed_names(changelog);

    let protected: Vec<&Promise> = manual::protected(&old, pages);
    let (excused, broken): (Vec<&Promise>, Vec<&Promise>) = protected
        .iter()
        .filter(|promise| !kept.contains(promise.line))
        .partition(|promise| changelog::excuses(&listed, promise, &remaining));
    if broken.is_empty() {
        let (total, excused): (usize, usize) = (protected.len(), excused.len());
        println!(
            "of {total} promises, {} are kept and the changelog lists {excused}",
            total - excused
        );
        return ExitCode::SUCCESS;
    }
    eprintln!("These promises of the release are gone or changed:");
    for promise in broken {
        eprintln!("  `{}`: {}", promise.name, promise.line);
    }
    eprintln!(
        "Restore each, or list it in CHANGELOG.md under \"{}\" of the coming release, as:\n  \
         - `name`: the step that upgrades a program.",
        changelog::HEADING,
    );
    ExitCode::FAILURE
}
