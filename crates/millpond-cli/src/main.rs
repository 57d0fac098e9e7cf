//! The `millpond` command.
//!
//! Each subcommand is a module of [`commands`] that returns a [`report::Report`] or a [`Failure`]. Printing
//! them is left to `main`, so that `--json` gives exactly one value however a command ends.

// The demo alone uses a little of what the commands share.
#![cfg_attr(not(feature = "demo"), allow(dead_code))]

mod args;
mod client;
mod commands;
mod failure;
mod options;
mod report;
mod show;
mod streams;

use std::env;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use args::Cli;
use failure::Failure;

fn main() -> ExitCode {
    // To clap, MILLPOND_URL counts as an argument, and a bare `millpond` would get no help.
    let bare = env::args_os().len() <= 1;
    let parsed = if bare { Cli::try_parse_from(["millpond", "--help"]) } else { Cli::try_parse() };
    let (outcome, json) = match parsed {
        Ok(Cli { options, command }) => (command.run(&options, Cli::command), options.json),
        Err(help) if !help.use_stderr() => help.exit(),
        Err(error) => (Err(Failure::from(error)), env::args_os().any(|arg| arg == "--json")),
    };
    match outcome.and_then(|report| report.print(json)) {
        Ok(exit) => exit.into(),
        Err(failure) => failure.print(json).into(),
    }
}
