//! `millpond history [POOL]`

use clap::Args;
use millpond_ops::{Overview, Revision};
use serde_json::Value as Json;

use crate::client::{Client, pool_route};
use crate::failure::Failure;
use crate::options::Options;
use crate::report::Report;
use crate::show::figures::{MISSING, count, utc};
use crate::show::{Page, Table, words};

/// About a screenful.
const SHOWN: usize = 20;

#[derive(Debug, Args)]
pub(crate) struct History {
    /// The pool or limiter [default: all of them]
    #[arg(value_parser = super::name)]
    pool: Option<String>,
    /// Show only the latest N revisions [default: 20, or all with --json]
    #[arg(long, value_name = "N")]
    last: Option<usize>,
}

impl History {
    pub(super) fn run(self, options: &Options) -> Result<Report, Failure> {
        let mut records = self.fetch(&Client::new(options)?)?;
        let total = records.len();
        let wanted = self.last.unwrap_or(if options.json { total } else { SHOWN });
        let left_out = total.saturating_sub(wanted);
        let (records, json): (Vec<_>, Vec<_>) = records.drain(left_out..).unzip();

        let mut page = Page::from(self.table(&records));
        if total == 0 {
            page.line("There are no revisions.");
        } else if left_out > 0 {
            let left_out = count(left_out, "earlier revision");
            page.line(format!("({left_out} left out; --last {total} shows all)"));
        }
        Ok(Report::new(page, Json::from(json)))
    }

    /// Oldest first, each with its JSON, which may have fields that this version does not know.
    fn fetch(&self, client: &Client) -> Result<Vec<(Revision, Json)>, Failure> {
        let of = |name: &str| {
            let answer = client.get::<Vec<Revision>>(&pool_route(name, "/history"))?;
            let json: Vec<Json> = serde_json::from_str(&answer.json).unwrap_or_default();
            Ok(answer.value.into_iter().zip(json).collect::<Vec<_>>())
        };
        if let Some(name) = &self.pool {
            return of(name);
        }
        let Overview { pools, limiters, .. } = client.get("/api/overview")?.value;
        let mut records = Vec::new();
        for status in pools.iter().chain(&limiters) {
            records.extend(of(&status.name)?);
        }
        records.sort_by_key(|(record, _)| record.time);
        Ok(records)
    }

    fn table(&self, records: &[Revision]) -> Table {
        let mut table = Table::new(&["TIME (UTC)", "NAME", ">REV", "WHAT", "BY", "DETAILS"]);
        for record in records {
            let mut details = words::revision(record).into_iter();
            table.row([
                utc(record.time),
                if self.pool.is_some() { String::new() } else { record.name.clone() },
                record.revision.to_string(),
                record.redoes.map_or(record.trigger.to_string(), |it| format!("redo of {it}")),
                record.author.clone().unwrap_or_else(|| MISSING.to_owned()),
                details.next().unwrap_or_else(|| MISSING.to_owned()),
            ]);
            details.for_each(|line| table.row(["", "", "", "", "", &line]));
        }
        table
    }
}
