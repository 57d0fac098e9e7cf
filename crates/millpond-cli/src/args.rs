//! The command line, and the options that every subcommand shares.

use std::env;
use std::time::Duration;

use clap::{Args, Parser};
use millpond_ops::parse_duration;

use crate::commands::Command;
use crate::show::text::shell_word;

const DEFAULT_URL: &str = "http://127.0.0.1:7878";
const URL_VARIABLE: &str = "MILLPOND_URL";
const MAX_TIMEOUT: Duration = Duration::from_secs(3600);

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

#[derive(Debug, Args)]
#[command(next_help_heading = "Global options")]
pub(crate) struct Options {
    /// The service's admin API: a URL, with its mount prefix if any, or HOST:PORT
    #[arg(long, global = true, env = URL_VARIABLE, hide_env_values = true)]
    #[arg(default_value = DEFAULT_URL)]
    pub(crate) url: String,
    /// Print one JSON value, for errors too
    #[arg(long, global = true)]
    pub(crate) json: bool,
    /// Who makes a change, for the history [default: the login name]
    #[arg(long, global = true, value_name = "NAME")]
    author: Option<String>,
    /// How long to wait for each answer
    #[arg(long, global = true, value_name = "TIME", default_value = "10s", value_parser = timeout)]
    pub(crate) timeout: Duration,
}

impl Options {
    pub(crate) fn author(&self) -> Option<String> {
        let login = |variable| env::var(variable).ok().filter(|name| !name.is_empty());
        let variables = ["SUDO_USER", "USER", "LOGNAME", "USERNAME"];
        self.author.clone().or_else(|| variables.into_iter().find_map(login))
    }

    /// A command to suggest. Pasted into the same shell, it reaches the same service.
    pub(crate) fn suggest(&self, words: &[&str]) -> String {
        let words = words.iter().copied().map(shell_word).chain(self.url_flag());
        format!("millpond {}", words.collect::<Vec<_>>().join(" "))
    }

    /// The same for a whole command that the service has advised.
    pub(crate) fn aim(&self, command: &str) -> String {
        match self.url_flag() {
            Some(flag) => command.replacen("millpond", &format!("millpond {flag}"), 1),
            None => command.to_owned(),
        }
    }

    /// `None` if the shell implies this URL anyway.
    fn url_flag(&self) -> Option<String> {
        let implied = env::var(URL_VARIABLE).unwrap_or_else(|_| DEFAULT_URL.to_owned());
        // A URL copied from a browser may have anything after its `#`.
        let url = self.url.split('#').next().filter(|_| self.url != implied)?;
        Some(format!("--url {}", shell_word(url)))
    }
}

fn timeout(text: &str) -> Result<Duration, String> {
    match parse_duration(text).map_err(|error| error.to_string())? {
        time if time.is_zero() || time > MAX_TIMEOUT => Err("it must be above 0, up to 1h".into()),
        time => Ok(time),
    }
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
        let commands: Vec<_> = lines.filter(|line| line.starts_with("millpond ")).collect();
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
