//! One pool or limiter: how it is doing, what it is doing, and how it is set.

use millpond_ops::text::show_setting;
use millpond_ops::{Counts, Layer, Occupant, Percentiles, Permits, Resource, RunningTask, Status};

use crate::show::figures::{goodput, moment, number, out_of, percent, rate, seconds};
use crate::show::{Page, Table, stacks, tasks, words};

/// The most kinds, running tasks and moves that are listed.
const SHOWN: usize = 5;

pub(super) fn describe(status: &Status, running: &[RunningTask], permits: &Permits) -> Page {
    let Status { name, resource, state, revision, .. } = status;
    let state = if state == "running" { state.clone() } else { state.to_uppercase() };
    let critical = if status.critical { "critical " } else { "" };
    let mut page = Page::default();
    page.line(format!("{name}: {critical}{resource}, {state}, revision {revision}"));
    page.lines("", status.guard.iter().flat_map(words::guard));
    page.lines("", words::warnings(status));
    page.section(figures(status));
    page.section(moves(status));
    page.section(tasks::kinds(&status.recent, SHOWN));
    page.section(tasks::oldest(running, SHOWN));
    page.section(stacks::permits(permits));
    page.section(settings(status));
    page
}

fn figures(status: &Status) -> Table {
    let Status { gauges, recent, .. } = status;
    let is_pool = status.resource == Resource::Pool;
    let busy = out_of(gauges.busy_threads, gauges.limit());
    let mut queue = format!("{} waiting", out_of(gauges.queued, gauges.queue_capacity));
    if gauges.queued > 0 {
        queue += &format!(", the oldest for {}", seconds(gauges.oldest_wait_seconds));
    }
    let any = |n: usize, what: &str| if n > 0 { format!("; {n} {what}") } else { String::new() };

    let mut table = Table::new(&["", ""]);
    if is_pool {
        let lingering = any(gauges.lingering, "held by cancelled or timed-out tasks");
        table.row(["Threads", &format!("{busy} busy, {} alive{lingering}", gauges.threads)]);
    } else {
        let concurrency = status.settings.get("concurrency").and_then(|it| it.as_u64());
        let share = gauges.max_threads.filter(|most| Some(*most as u64) != concurrency);
        let share = share.map(|share| format!("; its share of the fleet's budget is {share}"));
        table.row(["Permits", &format!("{busy} held{}", share.unwrap_or_default())]);
    }
    if let Some(tuning) = &status.tuning {
        let most = gauges.max_threads.map(|most| format!(" of at most {most}")).unwrap_or_default();
        let held = if tuning.held { ", and held still" } else { "" };
        let stuck = any(tuning.stuck, "make up for stuck work");
        table.row(["  adaptive", &format!("the limit is {}{most}{held}{stuck}", tuning.limit)]);
        if let Some(evidence) = &tuning.evidence {
            let age =
                tuning.evidence_age_seconds.map(|age| format!(", {} ago", seconds(age.ceil())));
            table.row(["  evidence", &format!("{evidence}{}", age.unwrap_or_default())]);
        }
    }
    queue += &(any(gauges.waiters, "waiting for room") + &any(gauges.scheduled, "not yet due"));
    queue += &any(gauges.waiting_for_key, "wait for their key");
    queue += &any(gauges.held_back, "are held back by tenant_threads");
    queue += &any(gauges.jobs_waiting, "jobs wait in their store");
    table.row(["Queue", &queue]);
    if let Some(key) = &recent.hot_key {
        table.row(["  top key", &format!("{:?}, with {} in line", key.name, key.queued)]);
    }
    if let Some(Occupant { name, queued, running, .. }) = &recent.heaviest_tenant {
        let heaviest =
            format!("the heaviest is {name:?}, with {running} running and {queued} queued");
        table.row(["Tenants", &format!("{} active; {heaviest}", gauges.tenants)]);
    }
    if recent.seconds > 0.0 {
        let (arrivals, done) = (rate(recent.arrival_rate), rate(recent.completion_rate));
        let period = format!("Last {}", seconds(recent.seconds.round()));
        table.row([period, format!("{arrivals} in, {done} done{}", mishaps(&recent.counts))]);
        let (goodput, wasted) = (rate(goodput(recent)), percent(recent.wasted_share()));
        table.row(["  goodput", &format!("{goodput}, and {wasted} of the busy time wasted")]);
    }
    let run = if is_pool { "  run" } else { "  hold" };
    let spreads = [
        ("  wait", recent.queue_wait_seconds),
        (run, recent.run_time_seconds),
        ("  gave up", recent.patience_seconds),
    ];
    for (label, times) in spreads {
        if let Some(Percentiles { p50, p95, p99, .. }) = times {
            let [p50, p95, p99] = [p50, p95, p99].map(seconds);
            table.row([label, &format!("p50 {p50}, p95 {p95}, p99 {p99}")]);
        }
    }
    if let Some(cores) = recent.cpu_cores {
        table.row(["  CPU", &format!("{} cores", number(cores))]);
    }
    for (limiter, waiters) in recent.limiter_waiters.iter().filter(|(_, waiters)| **waiters > 0.0) {
        table.row(["  limiter", &format!("{} waiting on {limiter}, on average", number(*waiters))]);
    }
    let totals = &status.totals;
    let (arrived, succeeded, mishaps) = (totals.submitted, totals.succeeded, mishaps(totals));
    table.row(["Since start", &format!("{arrived} in, {succeeded} succeeded{mishaps}")]);
    table
}

/// The latest moves of an adaptive limit.
fn moves(status: &Status) -> Table {
    let mut table = Table::new(&["LIMIT MOVED", ">FROM", ">TO", "EVIDENCE"]);
    for made in status.tuning.iter().flat_map(|tuning| tuning.moves.iter().rev().take(SHOWN)) {
        table.row([
            moment(made.time),
            made.from.to_string(),
            made.to.to_string(),
            made.evidence.clone(),
        ]);
    }
    table
}

/// `, 3 rejected` and the like, for each count that is not zero.
fn mishaps(counts: &Counts) -> String {
    let all = [
        (counts.failed, "failed"),
        (counts.panicked, "panicked"),
        (counts.timed_out, "timed out"),
        (counts.rejected, "rejected"),
        (counts.discarded, "discarded"),
        (counts.expired, "expired"),
        (counts.cancelled, "cancelled"),
        (counts.unwanted, "unwanted"),
        (counts.abandoned, "abandoned"),
        (counts.forwarded, "forwarded"),
        (counts.ran_in_caller, "ran in the caller"),
    ];
    all.iter().filter(|(n, _)| *n > 0).map(|(n, what)| format!(", {n} {what}")).collect()
}

/// Those that somebody chose come first.
fn settings(status: &Status) -> Table {
    let mut settings: Vec<_> = status.settings.iter().collect();
    settings.sort_by_key(|(key, _)| status.origins.get(*key).map(|o| o.layer == Layer::BuiltIn));
    let mut table = Table::new(&["SETTING", "VALUE", "FROM", "BOUNDS", "EXPIRES"]);
    for (key, value) in settings {
        let (origin, bounds) = (status.origins.get(key), status.bounds.get(key));
        let cells = [
            Some(key.clone()),
            Some(show_setting(key, value)),
            origin.map(|origin| origin.layer.to_string()),
            bounds.map(|[least, most]| {
                format!("{} to {}", show_setting(key, least), show_setting(key, most))
            }),
            origin.and_then(|origin| origin.expires).map(moment),
        ];
        table.row(cells.map(Option::unwrap_or_default));
    }
    table
}
