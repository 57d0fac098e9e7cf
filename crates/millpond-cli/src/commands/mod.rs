//! One module a subcommand, and [`change`] for what those that change a pool have in common.

mod alerts;
mod change;
mod check;
mod completions;
#[cfg(feature = "demo")]
mod demo;
mod diagnose;
mod fleet;
mod history;
mod incidents;
mod jobs;
mod load;
mod pause;
mod rollback;
mod schema;
mod set;
mod size;
mod stacks;
mod status;
mod top;

use clap::Subcommand;

use crate::failure::Failure;
use crate::options::Options;
use crate::report::Report;

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Show every pool and limiter, or one in detail
    Status(status::Status),
    /// Watch every pool and limiter, or one in detail, live in the terminal
    Top(top::Top),
    /// Say why a pool is backed up, and what to do
    Diagnose(diagnose::Diagnose),
    /// Show where each of a pool's running tasks is now
    Stacks(stacks::Stacks),
    /// List the alerts that are firing, with their current figures
    Alerts,
    /// List the recorded incidents, or tell the story of one with no service running
    Incidents(incidents::Incidents),
    /// Change the settings of a running pool or limiter
    Set(set::Set),
    /// List who changed what, when and why
    History(history::History),
    /// Go back to earlier settings, as a new revision
    Rollback(rollback::Rollback),
    /// Stop a pool from starting tasks; running ones finish, and new ones queue
    Pause(pause::Switch),
    /// Let a paused pool start tasks again
    Resume(pause::Switch),
    /// Look into a store of durable jobs, and retry, cancel, delete or pause them
    Jobs(jobs::Command),
    /// See and change all the instances of a service, through their database
    Fleet(fleet::Command),
    /// Run a small order service under faults, and watch Millpond explain them
    #[cfg(feature = "demo")]
    Demo(demo::Demo),
    /// Work out threads and queue capacity, from figures or from a running pool
    Size(Box<size::Size>),
    /// Load-test pools of several sizes on this machine, and find the knee
    Load(load::Load),
    /// Check a config file, with no service running
    Check(check::Check),
    /// Print the config file's JSON Schema, for editors
    Schema,
    /// Print a completion script for a shell
    Completions(completions::Completions),
}

impl Command {
    /// `command_line` describes the whole command, for its completions.
    pub(crate) fn run(
        self,
        options: &Options,
        command_line: fn() -> clap::Command,
    ) -> Result<Report, Failure> {
        match self {
            Self::Status(status) => status.run(options),
            Self::Top(top) => top.run(options),
            Self::Diagnose(diagnose) => diagnose.run(options),
            Self::Stacks(stacks) => stacks.run(options),
            Self::Alerts => alerts::run(options),
            Self::Incidents(incidents) => incidents.run(options),
            Self::Set(set) => set.run(options),
            Self::History(history) => history.run(options),
            Self::Rollback(rollback) => rollback.run(options),
            Self::Pause(switch) => switch.pause(options),
            Self::Resume(switch) => switch.resume(options),
            Self::Jobs(jobs) => jobs.run(options),
            Self::Fleet(fleet) => fleet.run(options),
            #[cfg(feature = "demo")]
            Self::Demo(demo) => demo.run(options),
            Self::Size(size) => size.run(options),
            Self::Load(load) => load.run(),
            Self::Check(check) => check.run(),
            Self::Schema => Ok(schema::run()),
            Self::Completions(completions) => Ok(completions.run(command_line())),
        }
    }
}

/// An empty name, as from a shell variable that is not set, would ask for another route.
fn name(text: &str) -> Result<String, &'static str> {
    if text.is_empty() { Err("the name is empty") } else { Ok(text.to_owned()) }
}
