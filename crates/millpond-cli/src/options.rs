//! The options that every subcommand shares.

use std::env;
use std::time::Duration;

use clap::Args;
use millpond_ops::parse_duration;

use crate::show::text::shell_word;

const DEFAULT_URL: &str = "http://127.0.0.1:7878";
const URL_VARIABLE: &str = "MILLPOND_URL";
const MAX_TIMEOUT: Duration = Duration::from_secs(3600);

#[derive(Debug, Args)]
#[command(next_help_heading = "Global options")]
pub(crate) struct Options {
    /// The service's admin API: a URL, with its mount prefix if any, or HOST:PORT
    #[arg(long, global = true, env = URL_VARIABLE, hide_env_values = true)]
    #[arg(default_value = DEFAULT_URL)]
    pub(crate) url: String,
    /// Print one JSON value, for errors too
    ///
    /// An error is {"error": {"kind", "message"}}, sometimes with a hint. Its kind is one of the
    /// admin API's, or usage, config, source, store, denied, unreachable, timeout, redirect or
    /// not-millpond.
    #[arg(long, global = true)]
    pub(crate) json: bool,
    /// Who makes a change, for the history [default: the login name]
    #[arg(long, global = true, value_name = "NAME")]
    author: Option<String>,
    /// How long to wait for each answer of the admin API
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
