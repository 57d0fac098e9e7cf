//! Every pool, limiter, job queue and executor, a line each.

use millpond_ops::{ExecutorStatus, Layer, Overview, Process, Resource, Status, Verdict};

use crate::show::figures::{
    bytes, count, goodput, number, optional, out_of, percent, rate, seconds,
};
use crate::show::{Page, Table, jobs, words};

const POOL: &[&str] = &[
    "POOL",
    ">BUSY",
    ">QUEUED",
    ">IN",
    ">GOODPUT",
    ">WASTED",
    ">WAIT p99",
    ">RUN p99",
    ">REFUSED",
    ">CANCELLED",
    ">FAILED",
    "NOTES",
];
const LIMITER: &[&str] = &[
    "LIMITER",
    ">HELD",
    ">WAITING",
    ">IN",
    ">GOODPUT",
    ">WASTED",
    ">WAIT p99",
    ">HOLD p99",
    ">REFUSED",
    ">CANCELLED",
    "",
    "NOTES",
];

pub(super) fn describe(all: &Overview) -> Page {
    let mut page = Page::default();
    page.section(table(POOL, &all.pools));
    page.section(table(LIMITER, &all.limiters));
    page.section(jobs::queues(&all.jobs));
    page.section(executors(&all.executors));

    let mut gauges = Table::new(&["DOWNSTREAM", ">NOW", ">SATURATED AT", "NOTES"]);
    for gauge in &all.downstream {
        let note = if gauge.value >= gauge.saturated_at { "SATURATED" } else { "" };
        gauges.row([&*gauge.name, &number(gauge.value), &number(gauge.saturated_at), note]);
    }
    page.section(gauges);

    let statuses = || all.pools.iter().chain(&all.limiters);
    let mut notes = Page::default();
    notes.line(match statuses().map(|status| status.recent.seconds.round()).reduce(f64::max) {
        None => words::NO_POOLS.to_owned(),
        Some(0.0) => "The service has just started, and has no rates yet.".to_owned(),
        Some(period) => format!("Rates, times and counts are of the last {}.", seconds(period)),
    });
    notes.lines("", all.jobs.iter().filter_map(jobs::unreadable));
    notes.lines("Process: ", process(&all.process));
    notes.append(super::health(&all.health));
    notes.lines("", statuses().flat_map(words::warnings));
    page.section(notes);
    page
}

fn table(headings: &[&'static str], statuses: &[Status]) -> Table {
    let mut table = Table::new(headings);
    for status in statuses {
        let Status { gauges, recent, .. } = status;
        let can_fail = status.resource == Resource::Pool;
        table.row([
            status.name.clone(),
            out_of(gauges.busy_threads, gauges.limit()),
            out_of(gauges.queued, gauges.queue_capacity),
            rate(recent.arrival_rate),
            rate(goodput(recent)),
            percent(recent.wasted_share()),
            optional(recent.queue_wait_seconds.map(|wait| wait.p99), seconds),
            optional(recent.run_time_seconds.map(|run| run.p99), seconds),
            recent.counts.turned_away().to_string(),
            recent.counts.given_up().to_string(),
            if can_fail { recent.counts.failures().to_string() } else { String::new() },
            notes(status).join("; "),
        ]);
    }
    table
}

/// What the figures do not show. A stuck pool has no percentiles, but it has an oldest wait.
fn notes(status: &Status) -> Vec<String> {
    let (oldest, jobs) = (status.gauges.longest_wait_seconds(), status.gauges.jobs_waiting);
    let overrides =
        status.origins.values().filter(|origin| origin.layer == Layer::Override).count();
    let guard = status.guard.as_ref().filter(|guard| guard.verdict == Verdict::Watching);
    let notes = [
        (status.state != "running").then(|| status.state.to_uppercase()),
        (jobs > 0).then(|| format!("{} waiting", count(jobs, "job"))),
        (oldest >= 1.0).then(|| format!("oldest has waited {}", seconds(oldest))),
        (overrides > 0).then(|| count(overrides, "override")),
        guard.map(|guard| format!("guard {}", words::standing(guard))),
    ];
    notes.into_iter().flatten().collect()
}

fn executors(executors: &[ExecutorStatus]) -> Table {
    let mut table =
        Table::new(&["EXECUTOR", ">THREADS", ">MEAN BUSY", ">QUEUED", ">TASKS", ">DELAY"]);
    for executor in executors {
        let ExecutorStatus { name, threads, mean_busy_threads, queued, tasks, .. } = executor;
        let delay = executor.worst_delay_seconds.map(seconds).unwrap_or_default();
        let busy = number(*mean_busy_threads);
        table.row([
            name,
            &threads.to_string(),
            &busy,
            &queued.to_string(),
            &tasks.to_string(),
            &delay,
        ]);
    }
    table
}

fn process(process: &Process) -> Option<String> {
    let parts = [
        words::cores(process),
        process.memory_bytes.map(|memory| format!("{} of memory", bytes(memory))),
        process
            .context_switch_rate
            .map(|switches| format!("{} context switches/s", number(switches))),
    ];
    parts.into_iter().flatten().reduce(|all, part| format!("{all}, {part}")).map(|all| all + ".")
}
