//! `millpond rollback POOL`

use clap::Args;

use super::change::Terms;
use crate::failure::Failure;
use crate::options::Options;
use crate::report::Report;

#[derive(Debug, Args)]
pub(crate) struct Rollback {
    /// The pool or limiter
    #[arg(value_parser = super::name)]
    pool: String,
    /// The revision to go back to [default: the settings before their last change]
    #[arg(long, value_name = "N")]
    to: Option<u64>,
    #[command(flatten)]
    terms: Terms,
}

impl Rollback {
    pub(super) fn run(self, options: &Options) -> Result<Report, Failure> {
        let answer = self.terms.send(options, &self.pool, "/rollback", [("to", self.to.into())])?;
        let done = match answer.value.redoes {
            Some(revision) => format!("Redid revision {revision} of"),
            None => "Rolled back".to_owned(),
        };
        Ok(Report::new(self.terms.describe(&answer.value, &done), answer.json))
    }
}
