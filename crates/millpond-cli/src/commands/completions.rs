//! `millpond completions SHELL`

use clap::{Args, Command};
use clap_complete::Shell;
use serde_json::json;

use crate::report::Report;
use crate::show::Page;

#[derive(Debug, Args)]
pub(crate) struct Completions {
    /// The shell to complete for
    shell: Shell,
}

impl Completions {
    pub(super) fn run(self, mut command_line: Command) -> Report {
        // The generator panics if it cannot write, as to a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command_line, "millpond", &mut script);
        let script = String::from_utf8_lossy(&script);
        let json = json!({ "shell": self.shell.to_string(), "script": script });
        Report::new(Page::verbatim(script), json)
    }
}
