//! Sentences that several commands say, so that they say them alike.

use millpond_ops::{Alert, GuardReport, Health, Process, Revision, Status, Trigger, Verdict};

use super::figures::{moment, number, percent, seconds, utc};

pub(crate) const NO_POOLS: &str = "The service has no pool and no limiter.";

pub(crate) fn alert(Alert { name, rule, severity, summary, recovering, .. }: &Alert) -> String {
    let subject = name.as_ref().map(|name| format!(" on {name}")).unwrap_or_default();
    let course = if *recovering { ", recovering" } else { "" };
    format!("ALERT ({severity}{course}) {rule}{subject}: {summary}")
}

/// `0.4 of 2 cores`.
pub(crate) fn cores(process: &Process) -> Option<String> {
    let quota = process.cpu_quota_cores.map(|cores| format!(" of {}", number(cores)));
    let throttled = process.cpu_throttled_share.filter(|share| *share > 0.0);
    let throttled = throttled.map(|share| format!(" ({} throttled)", percent(share)));
    let (quota, throttled) = (quota.unwrap_or_default(), throttled.unwrap_or_default());
    Some(format!("{}{quota} cores{throttled}", number(process.cpu_cores?)))
}

/// That the config is followed, if there is one and it is.
pub(crate) fn config_in_force(health: &Health) -> Option<String> {
    let source = health.source.as_ref().filter(|source| source.error.is_none())?;
    Some(format!("Config: {} is in force.", source.name))
}

/// The lines about each part of the registry that is failing.
pub(crate) fn failing(health: &Health) -> Vec<Vec<String>> {
    let source = health.source.as_ref().and_then(|source| {
        let heading = format!("Config: {} is FAILING; the last good settings hold.", source.name);
        let causes = source.error.as_ref()?.lines().map(|cause| format!("  {cause}"));
        let since = source.failing_since.map(|time| format!("  It began {}.", moment(time)));
        Some([heading].into_iter().chain(causes).chain(since).collect())
    });
    let history = health.history_file_error.iter();
    let history = history.map(|error| format!("The history file is FAILING: {error}"));
    let notifiers = health.notifiers.iter().filter_map(|notifier| {
        Some(format!("Notifier {:?} is FAILING: {}", notifier.name, notifier.error.as_ref()?))
    });
    let others = health.problems.iter().map(|problem| format!("FAILING: {problem}"));
    source
        .into_iter()
        .chain(history.chain(others).chain(notifiers).map(|line| vec![line]))
        .collect()
}

pub(crate) fn warnings(status: &Status) -> impl Iterator<Item = String> {
    let unused = (!status.in_use).then(|| {
        format!("{} {:?}: the program has not asked for it yet", status.resource, status.name)
    });
    status.warnings.iter().cloned().chain(unused).map(|warning| format!("warning: {warning}"))
}

/// `watching, 12s of 30s`, or the verdict and what it means.
pub(crate) fn standing(guard: &GuardReport) -> String {
    let (watched, length) = (seconds(guard.watched_seconds.round()), seconds(guard.seconds));
    match guard.verdict {
        Verdict::Watching => format!("watching, {watched} of {length}"),
        Verdict::Kept => "kept the change".to_owned(),
        Verdict::Reverted => "REVERTED the change".to_owned(),
        Verdict::Inconclusive => "inconclusive, so the change stays".to_owned(),
        other => other.to_string(),
    }
}

/// The standing, and then the findings.
pub(crate) fn guard(guard: &GuardReport) -> impl Iterator<Item = String> {
    let findings = guard.findings.iter().map(|finding| format!("  {finding}"));
    [format!("Guard: {}.", standing(guard))].into_iter().chain(findings)
}

/// What a revision changed, why, until when, and what its guard made of it.
pub(crate) fn revision(record: &Revision) -> Vec<String> {
    let mut lines: Vec<_> = record.differences.iter().map(ToString::to_string).collect();
    if let Some(reason) = &record.reason {
        // A guard's reason is all of its findings, which are too long for one line.
        let reason = format!("reason: {reason}");
        match record.trigger {
            Trigger::Guard => lines.extend(reason.replace("; ", "\n  ").lines().map(str::to_owned)),
            _ => lines.push(reason),
        }
    }
    lines.extend(record.expires.map(|end| format!("until: {} UTC", utc(end))));
    if let Some(guard) = &record.guard {
        lines.push(format!("guard: {}", standing(guard)));
        lines.extend(guard.findings.iter().map(|finding| format!("  {finding}")));
    }
    lines
}
