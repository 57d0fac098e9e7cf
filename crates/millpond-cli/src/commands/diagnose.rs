//! `millpond diagnose [POOL]`

use clap::Args;
use millpond_ops::{Cause, Diagnosis, Summary};

use crate::client::{Client, pool_route};
use crate::failure::Failure;
use crate::options::Options;
use crate::report::Report;
use crate::show::figures::{goodput, moment, number, optional, percent, rate, seconds};
use crate::show::{Page, Table, tasks};

#[derive(Debug, Args)]
pub(crate) struct Diagnose {
    /// The pool or limiter [default: all of them, those in trouble first]
    #[arg(value_parser = super::name)]
    pool: Option<String>,
}

impl Diagnose {
    pub(super) fn run(self, options: &Options) -> Result<Report, Failure> {
        let client = Client::new(options)?;
        if let Some(name) = &self.pool {
            let one = client.get::<Diagnosis>(&pool_route(name, "/diagnosis"))?;
            return Ok(Report::new(describe(&one.value, options), one.json));
        }
        let all = client.get::<Vec<Diagnosis>>("/api/diagnoses")?;
        let (healthy, troubled): (Vec<_>, Vec<_>) =
            all.value.iter().partition(|diagnosis| diagnosis.cause == Cause::Healthy);
        let (mut page, mut rest) = (Page::default(), Page::default());
        troubled.into_iter().for_each(|diagnosis| page.section(describe(diagnosis, options)));
        for Diagnosis { name, summary, findings, .. } in healthy {
            rest.line(format!("{name}: healthy. {summary}"));
            rest.lines("  - ", findings);
        }
        if all.value.is_empty() {
            rest.line("There are no pools or limiters.");
        }
        page.section(rest);
        Ok(Report::new(page, all.json))
    }
}

pub(super) fn describe(diagnosis: &Diagnosis, options: &Options) -> Page {
    let mut page = Page::default();
    let since = diagnosis.since.map(|time| format!(", since {}", moment(time)));
    page.line(format!("{}: {}{}", diagnosis.name, diagnosis.cause, since.unwrap_or_default()));
    page.line(format!("  {}", diagnosis.summary));
    page.lines("  - ", &diagnosis.findings);

    if diagnosis.cause != Cause::Healthy {
        let mut advice = Page::default();
        advice.line(format!("What to do:    {}", diagnosis.advice));
        let command = diagnosis.command.as_deref().map(|command| options.aim(command));
        advice.lines("Run:           ", command);
        advice.line(match (diagnosis.more_threads_would_help, diagnosis.suggested_threads) {
            (true, Some(threads)) => format!("More threads:  would help; try {threads}"),
            (true, None) if diagnosis.recent.gauges.adaptive_limit.is_some() => {
                "More threads:  would help; it takes them by itself, as far as it may".to_owned()
            }
            (true, None) => "More threads:  would help, but are not allowed".to_owned(),
            (false, _) if diagnosis.cause == Cause::Unknown => "More threads:  cannot tell".into(),
            (false, _) => "More threads:  would not help".to_owned(),
        });
        if !diagnosis.kinds.is_empty() {
            advice.line(format!("Task kinds:    {}", diagnosis.kinds.join(", ")));
        }
        page.section(advice);
    }
    page.section(figures(diagnosis));
    page.section(tasks::table("STUCK TASK", &diagnosis.stuck));
    page
}

fn figures(diagnosis: &Diagnosis) -> Table {
    let mut table = Table::new(&[
        "PERIOD",
        ">ARRIVALS",
        ">GOODPUT",
        ">WASTED",
        ">WAIT P95",
        ">MEAN RUN",
        ">BUSY",
        ">WAITING",
        ">CPU CORES",
    ]);
    let mut row = |label: &str, period: &Summary| {
        table.row([
            format!("{label} ({})", seconds(period.seconds.round())),
            rate(period.arrival_rate),
            rate(goodput(period)),
            percent(period.wasted_share()),
            optional(period.queue_wait_seconds.map(|wait| wait.p95), seconds),
            optional(period.run_time_seconds.map(|run| run.mean), seconds),
            number(period.mean_busy_threads),
            number(period.mean_backlog),
            optional(period.cpu_cores, number),
        ]);
    };
    row("now", &diagnosis.recent);
    diagnosis.baseline.iter().for_each(|baseline| row("usual", baseline));
    table
}
