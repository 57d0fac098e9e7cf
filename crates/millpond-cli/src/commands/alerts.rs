//! `millpond alerts`

use millpond_ops::{Alert, Cause};

use crate::client::Client;
use crate::failure::Failure;
use crate::options::Options;
use crate::report::Report;
use crate::show::figures::{moment, utc};
use crate::show::{Page, words};

pub(super) fn run(options: &Options) -> Result<Report, Failure> {
    let firing = Client::new(options)?.get::<Vec<Alert>>("/api/alerts")?;
    let mut page = Page::default();
    for alert in &firing.value {
        page.section(describe(alert, options));
    }
    if firing.value.is_empty() {
        page.line("No alert is firing.");
    }
    Ok(Report::new(page, firing.json))
}

fn describe(alert: &Alert, options: &Options) -> Page {
    let mut page = Page::default();
    page.line(words::alert(alert));
    page.line(format!("  Fired:   {}", moment(alert.since)));
    page.line(format!("  Figures: as of {} UTC", utc(alert.time)));
    if let Some(found) = alert.diagnosis.as_ref().filter(|found| found.cause != Cause::Healthy) {
        page.line(format!("  Cause:   {}", found.cause));
        page.line(format!("  Advice:  {}", found.advice));
        page.lines("  Run:     ", found.command.as_deref().map(|command| options.aim(command)));
    }
    page
}
