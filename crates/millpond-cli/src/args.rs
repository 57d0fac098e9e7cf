//! The command line.

use clap::Parser;

use crate::commands::Command;
use crate::options::Options;

const AFTER_HELP: &str = "\
The admin token is read from MILLPOND_TOKEN.

Examples:
  millpond check millpond.toml
  millpond status orders
  millpond set orders max_threads=32 --guard 30s --for 1h --reason 'sale at noon'
  millpond rollback orders";

/// Check a Millpond config file, and watch and retune the pools of a running service
#[derive(Debug, Parser)]
#[command(name = "millpond", version, after_help = AFTER_HELP)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    #[command(flatten)]
    pub(crate) options: Options,
}

#[cfg(test)]
mod tests {
    use std::fs;

    use clap::{Command, CommandFactory, Parser};

    /// A line for what each command requires, and one for each way to write each of its arguments.
    fn list(command: &Command, path: &str) -> Vec<String> {
        let path = format!("{path}{}", command.get_name());
        let required = command.get_arguments().filter(|arg| arg.is_required_set()).count();
        let mut lines = vec![format!("{path} requires {required}")];
        for (place, arg) in command.get_positionals().enumerate() {
            lines.push(format!("{path} argument {place}: {}", arg.get_id()));
        }
        for arg in command.get_arguments() {
            let value = if arg.get_action().takes_values() { " VALUE" } else { "" };
            lines.extend(arg.get_long().map(|long| format!("{path} --{long}{value}")));
            lines.extend(arg.get_short().map(|short| format!("{path} -{short}{value}")));
        }
        lines.extend(command.get_subcommands().flat_map(|sub| list(sub, &format!("{path} "))));
        lines
    }

    #[test]
    fn every_command_in_the_manual_parses() {
        let pages = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs")).unwrap();
        let pages = pages.map(|page| page.unwrap().path());
        let pages = pages.filter(|page| page.extension().is_some_and(|it| it == "md"));
        let manual: String = pages.map(|page| fs::read_to_string(page).unwrap()).collect();
        let lines = manual.lines().map(|line| line.trim_start_matches("$ "));
        // A line of `Cargo.toml` starts the same way.
        let is_command = |line: &&str| line.starts_with("millpond ") && !line.contains(" = {");
        let commands: Vec<&str> = lines.filter(is_command).collect();
        assert!(commands.len() > 10);
        for command in commands {
            let parsed = super::Cli::try_parse_from(shlex::split(command).unwrap());
            assert!(parsed.is_ok(), "{command}: {parsed:?}");
        }
    }

    /// `.ci/promises` compares that file with the last release's.
    #[test]
    fn every_flag_is_on_record() {
        let flags = list(&super::Cli::command(), "").join("\n");
        let recorded = include_str!("../tests/fixtures/flags.txt");
        assert!(flags.lines().eq(recorded.lines()), "flags.txt should be:\n{flags}\n");
    }
}
