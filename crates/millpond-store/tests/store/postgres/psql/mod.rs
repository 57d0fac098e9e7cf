//! Runs each row of `table.txt` through `psql` and through Millpond.
//!
//! Set `MILLPOND_TEST_PROGRAMS` to the `bin` folder of a newer PostgreSQL to check the rows that
//! the installed one cannot.

mod certificates;
mod servers;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

use millpond_store::Jobs;

use self::servers::Servers;
use crate::support::child::{self, Child};
use crate::support::postgres::{output, program};
use crate::support::work;

const TEST: &str = "postgres::psql::millpond_connects_as_psql_does";

/// How many rows run at once.
const SIDE_BY_SIDE: usize = 6;

#[test]
#[ignore = "needs PostgreSQL, PgBouncer and openssl"]
fn millpond_connects_as_psql_does() {
    if let Some(url) = child::argument() {
        let error = Jobs::open(url).and_then(|jobs| jobs.enqueue(&work(""))).unwrap_err();
        return child::say(&format!("{:?} {error}", error.kind()));
    }
    let (servers, psql) = (&Servers::start(), &Psql::find());
    let mut failures: Vec<String> = Vec::new();
    let mut rows: usize = 0;
    for section in include_str!("table.txt").split("\ncertificate ").skip(1) {
        let mut lines = section.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
        servers.present(lines.next().unwrap());
        for lines in Vec::from_iter(lines).chunks(SIDE_BY_SIDE) {
            rows += lines.len();
            thread::scope(|scope| {
                let check = |line| scope.spawn(move || Row::parse(line).check(servers, psql));
                let checks = Vec::from_iter(lines.iter().copied().map(check));
                failures.extend(checks.into_iter().flat_map(|check| check.join().unwrap()));
            });
        }
    }
    assert!(rows > 100, "only {rows} rows were read");
    assert!(failures.is_empty(), "{} of {rows} rows:\n{}", failures.len(), failures.join("\n"));
}

struct Row {
    line: &'static str,
    setup: &'static str,
    url: &'static str,
    expected: &'static str,
    expected_of_psql: &'static str,
    /// The first version of `psql` that knows the row's options.
    since: u32,
    /// The first version of the server that can do what the row asks.
    server: u32,
}

impl Row {
    fn parse(line: &'static str) -> Self {
        let (given, outcomes) = line.split_once(" => ").expect(line);
        let (setup, url) = given.rsplit_once(' ').unwrap_or(("", given));
        let (outcomes, server) = outcomes.split_once(" | server ").unwrap_or((outcomes, "0"));
        let (outcomes, since) = outcomes.split_once(" | since ").unwrap_or((outcomes, "0"));
        let (expected, expected_of_psql) = match outcomes.split_once(" | psql: ") {
            Some((ours, theirs)) => (ours, theirs.split_once(", but ").expect("a reason").0),
            None => (outcomes, outcomes),
        };
        let [since, server] = [since, server].map(|version| version.parse().expect(line));
        Self { line, setup, url, expected, expected_of_psql, since, server }
    }

    /// Says what went wrong, if anything did.
    fn check(&self, servers: &Servers, psql: &Psql) -> Option<String> {
        // The server comes from the same release as `psql`.
        if psql.version < self.server {
            return None;
        }
        let home = tempfile::tempdir().unwrap();
        let variables = self.prepare(servers, home.path());
        let url = servers.fill(self.url).replace('~', home.path().to_str().unwrap());
        let isolate = |command: &mut Command| {
            command.env_clear().env("HOME", home.path()).envs(variables.iter().cloned());
        };

        if psql.version >= self.since {
            let mut command = Command::new(&psql.program);
            isolate(&mut command);
            command.args(["-Xwc", "INSERT INTO millpond.jobs DEFAULT VALUES", &url]);
            let said = String::from_utf8_lossy(&command.output().unwrap().stderr).into_owned();
            let is_right = match session(&said) {
                Some(session) => has_words(session, self.expected_of_psql),
                None => {
                    self.expected_of_psql.starts_with(char::is_uppercase)
                        && said.contains("psql: error")
                }
            };
            if !is_right {
                return Some(format!("{}\n    psql: {said}", self.line));
            }
        }

        let said = Child::start_with(TEST, &url, isolate).hear().unwrap_or_default();
        let is_right = match (session(&said), self.expected.split_once(": ")) {
            (Some(session), _) => has_words(session, self.expected),
            (None, Some((kind, words))) => said.starts_with(kind) && said.contains(words),
            (None, None) => false,
        };
        (!is_right || said.contains("secret")).then(|| format!("{}\n    ours: {said}", self.line))
    }

    /// Copies the row's files into `home`, and gives its variables.
    fn prepare(&self, servers: &Servers, home: &Path) -> Vec<(&'static str, String)> {
        let mut variables = Vec::new();
        for word in self.setup.split_whitespace() {
            let (name, value) = word.split_once('=').expect(self.line);
            let Some(file) = name.strip_prefix("~/").map(|file| home.join(file)) else {
                variables.push((name, servers.fill(value).replace('~', home.to_str().unwrap())));
                continue;
            };
            let (source, mode) = value.split_once(':').unwrap_or((value, "600"));
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::copy(servers.folder.path().join(source), &file).expect(self.line);
            let mode = Permissions::from_mode(u32::from_str_radix(mode, 8).unwrap());
            fs::set_permissions(file, mode).unwrap();
        }
        variables
    }
}

/// The server's description of the session, if the client got that far.
fn session(said: &str) -> Option<&str> {
    if said.contains("in a read-only transaction") {
        return Some("standby");
    }
    Some(said.split_once("<<")?.1.split_once(">>")?.0)
}

fn has_words(session: &str, expected: &str) -> bool {
    expected.split(' ').all(|word| session.split(' ').any(|found| found == word))
}

struct Psql {
    program: PathBuf,
    version: u32,
}

impl Psql {
    fn find() -> Self {
        let program = program("psql");
        let version = output(Command::new(&program).arg("--version"));
        let mut numbers = version.split(|c: char| !c.is_ascii_digit()).flat_map(str::parse);
        Self { program, version: numbers.next().unwrap() }
    }
}
