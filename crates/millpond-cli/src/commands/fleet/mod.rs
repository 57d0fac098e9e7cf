//! `millpond fleet`, which goes to the fleet's database and needs no admin server.

mod change;
mod view;

use clap::{Args, Subcommand};
use millpond_store::{Fleet, FleetChange};

use super::change::Terms;
use crate::failure::Failure;
use crate::options::Options;
use crate::report::Report;

#[derive(Debug, Args)]
pub(crate) struct Command {
    /// The fleet's postgres:// URL
    #[arg(long, global = true, env = "MILLPOND_FLEET_URL", hide_env_values = true)]
    store: Option<String>,
    /// The fleet's name, if the database has several
    #[arg(long, global = true, env = "MILLPOND_FLEET", value_name = "NAME")]
    fleet: Option<String>,
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, Subcommand)]
enum Action {
    /// Show the instances, their pools, drift, budgets and the rollout in progress
    Status,
    /// Change a pool or limiter on every instance, or first on canaries
    Set(change::Set),
    /// Give the rollout in progress to every instance
    Promote(Terms),
    /// Give up the rollout in progress, or else undo the last change
    Rollback {
        /// Go back to the settings and budgets of this revision
        #[arg(long, value_name = "N")]
        to: Option<u64>,
        #[command(flatten)]
        terms: Terms,
    },
    /// List who changed what, when and why
    History {
        /// How many revisions, up to 1000
        #[arg(long, value_name = "N", default_value_t = 20)]
        last: usize,
    },
    /// Show the budgets and their shares, or change one
    Budget(Budget),
    /// Free the permits that a dead instance holds; one that is only cut off would go on using them
    Forget {
        /// Its name, or its id from `status --json`
        #[arg(value_parser = crate::commands::name)]
        instance: String,
    },
}

#[derive(Debug, Args)]
struct Budget {
    /// The limiter whose budget is to change
    #[arg(requires = "size")]
    limiter: Option<String>,
    /// The permits that all instances share
    #[arg(group = "size")]
    permits: Option<u32>,
    /// Let the config decide again
    #[arg(long, group = "size", requires = "limiter")]
    unset: bool,
    #[command(flatten)]
    terms: Terms,
}

impl Command {
    pub(super) fn run(self, options: &Options) -> Result<Report, Failure> {
        let fleet = self.open()?;
        let apply = |change: FleetChange, terms: &Terms| {
            change::apply(&fleet, options, change, terms, false)
        };
        match self.action {
            Action::Status => Ok(view::status(&fleet.status()?)),
            Action::Set(set) => set.run(&fleet, options),
            Action::Promote(terms) => apply(FleetChange::promote(), &terms),
            Action::Rollback { to, terms } => apply(FleetChange::rollback(to), &terms),
            Action::Forget { instance } => {
                Ok(view::forgotten(&instance, &fleet.forget(&instance)?))
            }
            Action::History { last } => Ok(view::history(&fleet.history(last)?)),
            Action::Budget(Budget { limiter: None, .. }) => {
                Ok(view::budgets(&fleet.status()?.budgets))
            }
            Action::Budget(Budget { limiter: Some(name), permits, terms, .. }) => {
                apply(FleetChange::budget(name, permits), &terms)
            }
        }
    }

    fn open(&self) -> Result<Fleet, Failure> {
        let url = self.store.as_deref().filter(|url| !url.is_empty()).ok_or_else(|| {
            Failure::usage("the fleet's database is not named")
                .hint("give its postgres:// URL with --store, or in MILLPOND_FLEET_URL")
        })?;
        if let Some(name) = self.fleet.as_deref().filter(|name| !name.is_empty()) {
            return Ok(Fleet::open(url, name)?);
        }
        match &Fleet::names(url)?[..] {
            [only] => Ok(Fleet::open(url, only)?),
            [] => Err(Failure::usage("no instance has joined a fleet in this database")),
            names => {
                Err(Failure::usage(format!("the database has the fleets {}", names.join(", ")))
                    .hint("choose one with --fleet, or in MILLPOND_FLEET"))
            }
        }
    }
}
