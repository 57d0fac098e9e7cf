//! `millpond jobs`, which goes to the store itself and needs no running service.

mod bulk;
mod change;
mod schedules;
mod view;

use std::ffi::OsString;

use clap::{Args, Subcommand};
use millpond_store::{ErrorKind, JobFilter, JobId, JobState, Jobs};

use self::change::each;
use crate::failure::Failure;
use crate::options::Options;
use crate::report::Report;

#[derive(Debug, Args)]
pub(crate) struct Command {
    /// The SQLite file, or a postgres:// URL
    #[arg(long, global = true, env = "MILLPOND_JOBS", hide_env_values = true)]
    store: Option<OsString>,
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, Subcommand)]
enum Action {
    /// Count the jobs of each kind
    Stats,
    /// List jobs, newest first
    List(List),
    /// Show one job, with its payload, result and errors
    Show { id: JobId },
    /// Give dead or cancelled jobs a fresh set of attempts
    #[command(
        override_usage = "millpond jobs retry <ID>...\n       millpond jobs retry --dead [--kind <KIND>]"
    )]
    Retry(Retry),
    /// Cancel jobs; running ones are signalled
    Cancel {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<JobId>,
    },
    /// Make jobs that are delayed, or backing off between attempts, due now
    RunNow {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<JobId>,
    },
    /// Delete jobs that are not running, for good
    Delete(Delete),
    /// Stop every worker from starting jobs of one kind; running ones finish
    Pause { kind: String },
    /// Let workers start jobs of a paused kind again
    Resume { kind: String },
    /// List the schedules, with their last and next runs
    Schedules {
        /// Forget this schedule, which no worker has any longer
        #[arg(long, value_name = "NAME")]
        delete: Option<String>,
    },
}

#[derive(Debug, Args)]
struct List {
    /// Only those that are scheduled, waiting, running, succeeded, dead or cancelled
    #[arg(long)]
    state: Option<JobState>,
    /// Only those of this kind
    #[arg(long)]
    kind: Option<String>,
    /// Only those older than this job, for the next page
    #[arg(long, value_name = "ID")]
    before: Option<JobId>,
    /// How many, up to 1000
    #[arg(long, value_name = "N", default_value_t = 20)]
    limit: usize,
}

#[derive(Debug, Args)]
struct Retry {
    #[arg(value_name = "ID", required_unless_present = "dead", conflicts_with = "dead")]
    ids: Vec<JobId>,
    /// Every dead job
    #[arg(long)]
    dead: bool,
    /// With --dead, only those of this kind
    #[arg(long, requires = "dead", conflicts_with = "ids")]
    kind: Option<String>,
}

#[derive(Debug, Args)]
struct Delete {
    #[arg(value_name = "ID", required_unless_present = "state", conflicts_with = "state")]
    ids: Vec<JobId>,
    /// Every job that is scheduled, waiting, succeeded, dead or cancelled
    #[arg(long)]
    state: Option<JobState>,
    /// With --state, only those of this kind
    #[arg(long, requires = "state", conflicts_with = "ids")]
    kind: Option<String>,
    /// With --state, delete them; without this it only says how many there are
    #[arg(long)]
    yes: bool,
}

impl Command {
    pub(super) fn run(self, options: &Options) -> Result<Report, Failure> {
        let jobs = &open(self.store)?;
        match self.action {
            Action::Stats => Ok(view::stats(&jobs.stats()?)),
            Action::List(list) => list.run(jobs, options),
            Action::Show { id } => Ok(view::job(&jobs.status(id)?)),
            Action::Retry(Retry { dead: true, kind, .. }) => {
                bulk::retry_dead(jobs, kind.as_deref(), options)
            }
            Action::Retry(Retry { ids, .. }) => each(ids, "Retried", |id| jobs.retry(id)),
            Action::Cancel { ids } => each(ids, "Cancelled", |id| jobs.cancel(id)),
            Action::RunNow { ids } => each(ids, "Brought forward", |id| jobs.run_now(id)),
            Action::Delete(Delete { state: Some(state), kind, yes, .. }) => {
                bulk::delete(jobs, state, kind.as_deref(), yes, options)
            }
            Action::Delete(Delete { ids, .. }) => each(ids, "Deleted", |id| jobs.delete(id)),
            Action::Pause { kind } => change::pause(jobs, &kind),
            Action::Resume { kind } => change::resume(jobs, &kind),
            Action::Schedules { delete: None } => schedules::list(jobs),
            Action::Schedules { delete: Some(name) } => schedules::delete(jobs, &name),
        }
    }
}

/// It never migrates the store, because a service of the older version could not open it again.
fn open(store: Option<OsString>) -> Result<Jobs, Failure> {
    let store = store.filter(|store| !store.is_empty()).ok_or_else(|| {
        Failure::usage("no job store is named")
            .hint("give its file or postgres:// URL with --store, or in MILLPOND_JOBS")
    })?;
    Jobs::builder(store).must_exist().without_migrating().open().map_err(|error| {
        match error.kind() {
            ErrorKind::OlderSchema => Failure::from(error).hint(
                "this command never migrates a store, because an older service could not open it again",
            ),
            _ => error.into(),
        }
    })
}

impl List {
    fn run(self, jobs: &Jobs, options: &Options) -> Result<Report, Failure> {
        let mut filter = JobFilter::default().limit(self.limit);
        if let Some(state) = self.state {
            filter = filter.state(state);
        }
        if let Some(kind) = self.kind {
            filter = filter.kind(kind);
        }
        if let Some(id) = self.before {
            filter = filter.before(id);
        }
        // Only the JSON has the payloads, which may be large.
        if !options.json {
            filter = filter.without_payloads();
        }
        Ok(view::list(&jobs.list(&filter)?, self.limit))
    }
}
