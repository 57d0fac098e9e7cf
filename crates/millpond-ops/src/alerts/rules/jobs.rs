//! Rules about a job queue, which has a status in place of a window and no diagnosis. So each
//! sentence carries its own advice.

use super::backlog::CLEAR;
use super::{Account, Level};
use crate::config::{Policy, Threshold};
use crate::text::seconds;
use crate::{JobCounts, JobQueueStatus, Rule};

pub(crate) const RULES: [Rule; 4] =
    [Rule::JobsLate, Rule::JobsBacklog, Rule::JobsDead, Rule::JobsUnreadable];

pub(crate) fn level(rule: Rule, queue: &JobQueueStatus, policy: Policy) -> Level {
    let (figure, limit) = (figure(rule, &queue.counts), limit(policy));
    match rule {
        Rule::JobsUnreadable => Level::of(queue.error.is_some(), true),
        // With no figures, nothing has been shown to be over.
        _ if queue.error.is_some() => Level::Between,
        Rule::JobsDead => Level::of(figure >= limit, true),
        _ => Level::of(figure >= limit, figure < CLEAR * limit),
    }
}

pub(crate) fn account(rule: Rule, queue: &JobQueueStatus, policy: Policy) -> Account {
    let hold = ("hold_seconds", policy.hold.as_secs_f64());
    let summary = match (&queue.error, rule) {
        (Some(error), Rule::JobsUnreadable) => {
            format!("The job queue cannot be read: {error}. Check its database; jobs may be stuck.")
        }
        (None, Rule::JobsUnreadable) => "The job queue can be read.".to_owned(),
        (Some(_), _) => "The job queue cannot be read, so this may still be so.".to_owned(),
        (None, _) => {
            let JobCounts { waiting, running, dead, oldest_wait, .. } = queue.counts;
            let figures = vec![
                ("waiting", waiting as f64),
                ("running", running as f64),
                ("dead", dead as f64),
                ("oldest_wait_seconds", oldest_wait.as_secs_f64()),
                ("threshold", limit(policy)),
                hold,
            ];
            return (sentence(rule, queue, policy), figures);
        }
    };
    (summary, vec![hold])
}

fn sentence(rule: Rule, queue: &JobQueueStatus, policy: Policy) -> String {
    let (value, limit) = (figure(rule, &queue.counts), limit(policy));
    let fact = match rule {
        Rule::JobsLate => {
            format!("The oldest job has waited {} (threshold {}).", seconds(value), seconds(limit))
        }
        Rule::JobsBacklog => format!("Jobs waiting: {value} (threshold {limit})."),
        _ => format!("Dead jobs: {value} (threshold {limit})."),
    };
    let kinds = queue.kinds.iter().filter(|_| level(rule, queue, policy) != Level::Clear);
    let worst = kinds.max_by(|a, b| figure(rule, &a.counts).total_cmp(&figure(rule, &b.counts)));
    let Some(worst) = worst else { return fact };
    let advice = match (rule, worst.counts.running) {
        (Rule::JobsDead, _) => {
            "`millpond jobs list --state dead` shows why; mend the cause, then `millpond jobs retry`."
        }
        _ if queue.paused_kinds.contains(&worst.kind) => {
            "That kind is paused, so none of its jobs starts until `millpond jobs resume`."
        }
        (Rule::JobsLate, _) if worst.counts.is_slot_oldest => {
            "Its schedule waits for the last run, which `millpond jobs schedules` names. If that \
             hangs, end it with `millpond jobs cancel`."
        }
        (_, 0) => "None of those is running: check that a worker handles that kind, and has room.",
        _ => "The workers are behind: diagnose their pool or limiter, or start more of them.",
    };
    format!("{fact} The worst kind is {:?}. {advice}{}", worst.kind, paused(rule, queue))
}

/// Names the paused kinds, because their jobs are part of the backlog even where another is worse.
fn paused(rule: Rule, queue: &JobQueueStatus) -> String {
    const NAMED: usize = 5;

    if rule == Rule::JobsDead || queue.paused_kinds.is_empty() {
        return String::new();
    }
    let names: Vec<String> =
        queue.paused_kinds.iter().take(NAMED).map(|kind| format!("{kind:?}")).collect();
    let more = if queue.paused_kinds.len() > NAMED { " and others" } else { "" };
    format!(" Paused: {}{more}.", names.join(", "))
}

/// What the rule compares with its threshold.
fn figure(rule: Rule, counts: &JobCounts) -> f64 {
    match rule {
        Rule::JobsLate => counts.oldest_wait.as_secs_f64(),
        Rule::JobsBacklog => counts.waiting as f64,
        _ => counts.dead as f64,
    }
}

fn limit(policy: Policy) -> f64 {
    match policy.threshold {
        Some(Threshold::Time(time)) => time.as_secs_f64(),
        Some(Threshold::Tasks(jobs)) => jobs as f64,
        Some(Threshold::Share(_)) | None => f64::INFINITY,
    }
}
