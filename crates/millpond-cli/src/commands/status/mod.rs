//! `millpond status [POOL]`

mod detail;
mod overview;

use clap::Args;
use millpond_ops::{Alert, Health, Overview, Permits, Resource, RunningTask};

use crate::client::{Client, pool_route};
use crate::failure::Failure;
use crate::options::Options;
use crate::report::Report;
use crate::show::{Page, words};

#[derive(Debug, Args)]
pub(crate) struct Status {
    /// The pool or limiter to show in detail, with its settings
    #[arg(value_parser = super::name)]
    pool: Option<String>,
}

impl Status {
    pub(super) fn run(self, options: &Options) -> Result<Report, Failure> {
        let client = Client::new(options)?;
        let Some(name) = &self.pool else {
            let all = client.get::<Overview>("/api/overview")?;
            let mut page = overview::describe(&all.value);
            if !options.json {
                page.section(alerts(&client, None)?);
            }
            return Ok(Report::new(page, all.json));
        };
        let status = client.get::<millpond_ops::Status>(&pool_route(name, ""))?;
        let mut page = Page::default();
        if !options.json {
            let running: Vec<RunningTask> = client.get(&pool_route(name, "/running"))?.value;
            // A service of an earlier release does not have that route.
            let is_limiter = status.value.resource == Resource::Limiter;
            let permits = is_limiter.then(|| client.get::<Permits>(&pool_route(name, "/permits")));
            let permits = permits.and_then(Result::ok).map(|it| it.value).unwrap_or_default();
            page = detail::describe(&status.value, &running, &permits);
            page.section(alerts(&client, Some(name))?);
            page.section(health(&client.get::<Overview>("/api/overview")?.value.health));
        }
        Ok(Report::new(page, status.json))
    }
}

/// Those that are firing, for one name or for all.
fn alerts(client: &Client, only: Option<&str>) -> Result<Page, Failure> {
    let firing: Vec<Alert> = client.get("/api/alerts")?.value;
    let wanted = firing.iter().filter(|alert| only.is_none() || only == alert.name.as_deref());
    Ok(wanted.map(words::alert).collect::<Vec<_>>().into())
}

fn health(health: &Health) -> Page {
    let mut page = Page::default();
    page.lines("", words::config_in_force(health));
    page.lines("", words::failing(health).concat());
    page.lines("warning: ", &health.warnings);
    page
}
