//! `millpond pause POOL` and `millpond resume POOL`

use clap::Args;

use super::change::Terms;
use crate::failure::Failure;
use crate::options::Options;
use crate::report::Report;
use crate::show::Page;

#[derive(Debug, Args)]
pub(crate) struct Switch {
    /// The pool
    #[arg(value_parser = super::name)]
    pool: String,
    #[command(flatten)]
    terms: Terms,
}

impl Switch {
    pub(super) fn pause(self, options: &Options) -> Result<Report, Failure> {
        let resume = options.suggest(&["resume", &self.pool]);
        let notes = [
            "Running tasks finish. New ones queue until the queue is full, and timeouts go on.",
            &format!("Resume it with: {resume}"),
        ];
        self.flip(options, "/pause", "paused", &notes)
    }

    pub(super) fn resume(self, options: &Options) -> Result<Report, Failure> {
        self.flip(options, "/resume", "running", &[])
    }

    fn flip(
        &self,
        options: &Options,
        action: &str,
        state: &str,
        notes: &[&str],
    ) -> Result<Report, Failure> {
        let answer = self.terms.send(options, &self.pool, action, [])?;
        let (name, revision) = (&answer.value.name, answer.value.revision);
        let mut page = Page::default();
        if answer.value.differences.is_empty() {
            page.line(format!("Nothing to change: {name} is already {state}."));
        } else if self.terms.dry_run {
            page.line(format!("Dry run: {name} would be {state}."));
        } else {
            page.line(format!("{name} is now {state}, at revision {revision}."));
            page.lines("", notes);
        }
        page.lines("warning: ", &answer.value.warnings);
        Ok(Report::new(page, answer.json))
    }
}
