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
    ///
    /// A NOTES column appears for a pause, waiting jobs, a task that has waited a second or more,
    /// overrides or a guard.
    ///
    /// With --json, it prints the admin API's overview, or one pool's status with its settings
    /// keyed as in the config file.
    Status(status::Status),
    /// Watch every pool and limiter, or one in detail, live in the terminal
    ///
    /// Up and Down (or k and j), PgUp, PgDn, Home and End select or scroll. Enter opens the detail,
    /// Esc goes back, and q or Ctrl-C quits.
    ///
    /// If the first request fails, top exits as status would. After that it keeps trying, and marks
    /// the last figures STALE. It honours NO_COLOR. Without a terminal, or with --json, it exits
    /// with 2; use status there.
    Top(top::Top),
    /// Say why a pool is backed up, and what to do
    Diagnose(diagnose::Diagnose),
    /// Show where each of a pool's running tasks is now
    ///
    /// Each thread shows how long it has waited for a core over its life. If that figure grows
    /// between two looks, the machine or the container is short of CPU.
    Stacks(stacks::Stacks),
    /// List the alerts that are firing, with their current figures
    Alerts,
    /// List the recorded incidents, or tell the story of one with no service running
    Incidents(incidents::Incidents),
    /// Change the settings of a running pool or limiter
    ///
    /// --wait gives up if the guard shows no progress for a minute.
    ///
    /// With --json, set, rollback, pause and resume print the receipt. After --wait, its guard has
    /// the verdict and the evidence.
    Set(set::Set),
    /// List who changed what, when and why
    ///
    /// With --json, it prints an array of revisions, oldest first.
    History(history::History),
    /// Go back to earlier settings, as a new revision
    Rollback(rollback::Rollback),
    /// Stop a pool from starting tasks; running ones finish, and new ones queue
    Pause(pause::Switch),
    /// Let a paused pool start tasks again
    Resume(pause::Switch),
    /// Look into a store of durable jobs, and retry, cancel, delete or pause them
    ///
    /// It refuses a store that an earlier version wrote, until a service of this version has
    /// started on it. retry --dead and delete --state commit a thousand jobs at a time.
    ///
    /// With --json, stats, list and schedules print arrays, and show prints one job. retry, cancel,
    /// run-now and delete ID print {"done", "refused"}: an array of ids, and one of {"id",
    /// "message"}. delete --state prints the counts {"total", "deleted", "skipped"}. pause and
    /// resume print {"kind", "paused", "warnings"}, and schedules --delete prints {"deleted"}.
    Jobs(jobs::Command),
    /// See and change all the instances of a service, through their database
    ///
    /// With --json, status prints a FleetStatus, history an array of FleetRevision, budget an array
    /// of Budget, and forget {"instance", "freed"}. A change prints {"revision", "behind"}, or
    /// {"revision", "end", "verdict", "findings"} for a rollout that has a verdict.
    Fleet(fleet::Command),
    /// Run a small order service under faults, and watch Millpond explain them
    ///
    /// Every run begins with 15 s of usual traffic, which is fitted to this machine's CPUs. The
    /// config file is in a temporary folder, which is removed at the end. At exit, accepted tasks
    /// get 2 s to finish, and 1 s more once told to stop.
    ///
    /// With --json, standard output has only the final report. Its keys are seconds; clean, which
    /// says whether shutdown left nothing behind; scenarios, each with its scenario, diagnosis and
    /// guard; and pools, each with its name, ledger, unstarted, interrupted and still_running.
    #[cfg(feature = "demo")]
    Demo(demo::Demo),
    /// Work out threads and queue capacity, from figures or from a running pool
    ///
    /// Flags override what is measured of a running pool. Its waits for a limiter are not task
    /// time, and cap the threads. The advice never shortens a running pool's queue, nor takes
    /// threads from one whose bursts already wait.
    ///
    /// Warnings do not change the exit code. With --json, it prints each figure whose flags were
    /// given, with working, warnings, config, and the advised threads, queue_capacity and
    /// deadline_seconds.
    Size(Box<size::Size>),
    /// Load-test pools of several sizes on this machine, and find the knee
    ///
    /// With no flags it tries seven thread counts in 21 seconds, with tasks that compute for 1ms
    /// and wait for 19ms. A task may compute and wait for at most a minute each.
    ///
    /// Each step starts empty and ends on time. EXPIRED counts tasks that were shed or overtaken by
    /// the deadline, and LEFT those still queued or running. Percentiles are within 7%. CORES and
    /// SWITCHES/S are of the whole process, on Linux only.
    Load(load::Load),
    /// Check a config file, with no service running
    ///
    /// With --json, it prints {"file", "pools", "limiters", "warnings"}.
    Check(check::Check),
    /// Print the config file's JSON Schema, for editors
    Schema,
    /// Print a completion script for a shell
    ///
    /// With --json, it prints {"shell", "script"}.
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
