//! A load test's figures as a table.

use millpond_ops::{LoadReport, Percentiles, Sweep};

use crate::show::figures::{number, optional, percent, seconds};
use crate::show::{Page, Table};

const HEADINGS: [&str; 16] = [
    ">THREADS",
    ">QUEUE",
    ">GOODPUT/S",
    ">WASTED",
    ">WAIT P50",
    ">P95",
    ">P99",
    ">RUN P50",
    ">P95",
    ">P99",
    ">REJECTED",
    ">EXPIRED",
    ">LEFT",
    ">CORES",
    ">SWITCHES/S",
    "",
];

fn spread(times: Option<Percentiles>) -> [String; 3] {
    [times.map(|t| t.p50), times.map(|t| t.p95), times.map(|t| t.p99)].map(|t| optional(t, seconds))
}

pub(super) fn page(report: &LoadReport, title: &str) -> Page {
    let mut table = Table::new(&HEADINGS);
    for step in &report.steps {
        let mut row = vec![
            step.threads.to_string(),
            step.queue_capacity.to_string(),
            number(step.goodput),
            percent(step.wasted_share),
        ];
        row.extend(spread(step.queue_wait_seconds));
        row.extend(spread(step.run_time_seconds));
        row.extend([step.rejected, step.out_of_time, step.unfinished].map(|n| n.to_string()));
        row.extend([step.cpu_cores, step.context_switch_rate].map(|n| optional(n, number)));
        row.extend((report.knee == Some(report.sweep.of(step))).then(|| "← knee".to_owned()));
        table.row(row);
    }

    let mut verdict = Page::default();
    if let Some(knee) = report.knee {
        let key = if report.sweep == Sweep::Threads { "threads" } else { "queue_capacity" };
        verdict.line(format!(
            "The knee is {key} = {knee}: the smallest within 5% of the best goodput, and then \
             25% of the best latency."
        ));
    }
    verdict.lines("warning: ", &report.warnings);

    let mut page = Page::default();
    page.line(title);
    page.section(table);
    page.section(verdict);
    page
}
