//! A fleet as tables and as JSON.

use std::collections::BTreeMap;

use millpond_ops::{Percentiles, Verdict};
use millpond_store::{Budget, FleetPool, FleetRevision, FleetStatus, Instance, Rollout};
use serde_json::json;

use crate::report::Report;
use crate::show::figures::{count, number, optional, rate, seconds, utc};
use crate::show::{Page, Table};

/// Names that are spelt out before the rest are counted.
const NAMED: usize = 5;

pub(super) fn status(status: &FleetStatus) -> Report {
    let FleetStatus { name, last, instances, pools, .. } = status;
    let live = count(instances.iter().filter(|instance| instance.live).count(), "live instance");
    let mut page = Page::default();
    page.line(format!("Fleet {name} is at revision {}, with {live}.", last.revision));
    for (pool, keys) in &last.settings {
        page.lines(
            &format!("  {pool}: "),
            keys.iter().map(|(key, value)| format!("{key} = {value}")),
        );
    }
    if let Some(rollout) = &last.rollout {
        let mut section = Page::default();
        section.line(format!("Revision {} is being rolled out.", rollout.revision));
        section.lines("  ", &rollout.changes);
        section.line(plan(rollout));
        section.append(standing(status));
        page.section(section);
    }
    page.section(instance_table(instances));
    page.section(pool_table(pools));
    let drift = pools.iter().flat_map(|pool| pool.drift.iter().map(move |key| (&pool.name, key)));
    page.section(Vec::from_iter(drift.map(|(pool, (key, values))| {
        let each = values.iter().map(|(value, names)| format!("{value} on {}", some_of(names)));
        format!("drift: {pool} has {key} {}", Vec::from_iter(each).join("; "))
    })));
    page.section(shares(&status.budgets));
    page.section(Vec::from_iter(
        status.warnings.iter().map(|warning| format!("warning: {warning}")),
    ));
    Report::new(page, json!(status))
}

fn some_of<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    let mut names = Vec::from_iter(names.into_iter().map(String::as_str));
    names.sort_unstable();
    match names.split_at(names.len().min(NAMED)) {
        (all, []) => all.join(", "),
        (first, rest) => format!("{} and {} more", first.join(", "), rest.len()),
    }
}

pub(super) fn plan(rollout: &Rollout) -> String {
    let (names, length) = (some_of(rollout.canaries.values()), seconds(rollout.guard_seconds));
    let then = if rollout.hold { "held" } else { "promoted" };
    format!(
        "It is watched on {names} for {length}, and then {then}, or rolled back if it does harm."
    )
}

pub(super) fn standing(status: &FleetStatus) -> Page {
    let mut page = Page::default();
    page.line(match status.verdict {
        Some(Verdict::Kept) => "The canaries did well. Next: millpond fleet promote",
        Some(Verdict::Reverted) => "It did harm, and is being rolled back.",
        Some(Verdict::Inconclusive) => {
            "It could not be judged, and stays on the canaries. Next: millpond fleet promote, or rollback"
        }
        _ => "There is no verdict yet.",
    });
    page.lines("  ", &status.findings);
    page
}

fn instance_table(instances: &[Instance]) -> Table {
    let mut table =
        Table::new(&["INSTANCE", "STATE", ">REVISION", "LABELS", "OVERRIDES", "REFUSAL"]);
    for instance in instances {
        let labels = instance.labels.iter().map(|(label, value)| format!("{label}={value}"));
        let overrides =
            instance.overridden.iter().map(|(pool, keys)| format!("{pool}: {}", keys.join(", ")));
        table.row([
            instance.name.clone(),
            match (instance.live, instance.canary) {
                (false, _) => format!("silent for {}", seconds(instance.silent_seconds.round())),
                (true, true) => "canary".to_owned(),
                (true, false) => "live".to_owned(),
            },
            instance.revision.to_string(),
            Vec::from_iter(labels).join(" "),
            Vec::from_iter(overrides).join("; "),
            instance.refusal.clone().unwrap_or_default(),
        ]);
    }
    table
}

fn pool_table(pools: &[FleetPool]) -> Table {
    let mut table = Table::new(&[
        "NAME",
        "KIND",
        ">INSTANCES",
        ">BUSY",
        ">BACKLOG",
        ">GOODPUT",
        ">WAIT P99",
        ">RUN P99",
    ]);
    let p99 = |spread: Option<Percentiles>| optional(spread.map(|spread| spread.p99), seconds);
    for pool in pools {
        table.row([
            pool.name.clone(),
            pool.resource.to_string(),
            pool.instances.to_string(),
            number(pool.mean_busy_threads),
            number(pool.mean_backlog),
            rate(pool.goodput_rate),
            p99(pool.queue_wait_seconds),
            p99(pool.run_time_seconds),
        ]);
    }
    table
}

fn shares(budgets: &[Budget]) -> Page {
    let mut page = Page::default();
    for Budget { name, permits, shares, .. } in budgets {
        let mut table = Table::new(&["INSTANCE", ">SHARE", ">DEMAND", ">FLOOR", ""]);
        for share in shares {
            let [permits, demand, floor] =
                [share.permits, share.demand, share.floor].map(|n| n.to_string());
            table.row([
                share.instance.as_str(),
                &permits,
                &demand,
                &floor,
                if share.live { "" } else { "silent" },
            ]);
        }
        let mut section = Page::default();
        section.line(format!("The budget of {name} is {permits}."));
        section.lines("  ", table.lines());
        page.section(section);
    }
    page
}

pub(super) fn budgets(budgets: &[Budget]) -> Report {
    let mut page = shares(budgets);
    page.lines("", budgets.is_empty().then_some("No instance has `budgets` in its [fleet]."));
    Report::new(page, json!(budgets))
}

pub(super) fn forgotten(instance: &str, freed: &BTreeMap<String, u32>) -> Report {
    let mut page = Page::default();
    page.line(format!("Forgot the silent processes of {instance}."));
    let each = freed
        .iter()
        .map(|(name, &permits)| format!("{name}: {} freed", count(permits as usize, "permit")));
    page.lines("  ", each);
    Report::new(page, json!({ "instance": instance, "freed": freed }))
}

pub(super) fn history(revisions: &[FleetRevision]) -> Report {
    let mut page = Page::default();
    for FleetRevision { revision, time, action, author, reason, changes, .. } in revisions {
        let by = author.as_ref().map_or(String::new(), |author| format!(" by {author}"));
        page.line(format!("{revision}  {} UTC  {action}{by}", utc(*time)));
        page.lines("    ", changes);
        page.lines("    why: ", reason);
    }
    page.lines("", revisions.is_empty().then_some("The fleet has no revisions."));
    Report::new(page, json!(revisions))
}
