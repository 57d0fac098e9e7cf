//! `millpond stacks POOL`

use clap::Args;

use crate::client::{Client, pool_route};
use crate::failure::Failure;
use crate::options::Options;
use crate::report::Report;
use crate::show::figures::{count, utc};
use crate::show::{Page, stacks};

#[derive(Debug, Args)]
pub(crate) struct Stacks {
    /// The pool
    #[arg(value_parser = super::name)]
    pool: String,
    /// Show every thread, and the frames of the standard library and the system
    #[arg(long)]
    all: bool,
}

impl Stacks {
    pub(super) fn run(self, options: &Options) -> Result<Report, Failure> {
        let route = pool_route(&self.pool, "/stacks");
        let answer = Client::new(options)?.get::<millpond_ops::Stacks>(&route)?;
        let found = &answer.value;
        let tasks = found.left_out + found.groups.iter().map(|it| it.threads.len()).sum::<usize>();
        let mut page = Page::default();
        let (name, running, time) = (&found.name, count(tasks, "running task"), utc(found.time));
        page.line(format!("{name}: {running} at {time} UTC"));
        page.section(stacks::stacks(found, self.all));
        Ok(Report::new(page, answer.json))
    }
}
