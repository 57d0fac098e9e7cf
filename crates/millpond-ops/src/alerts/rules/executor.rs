//! The rule for an executor that is not Millpond's, such as a Tokio runtime.

use std::time::Duration;

use super::{Account, Level};
use crate::ExecutorStatus;
use crate::config::{Policy, Threshold};
use crate::text::seconds;

fn threshold(policy: Policy) -> f64 {
    match policy.threshold {
        Some(Threshold::Time(time)) => time.as_secs_f64(),
        _ => Duration::MAX.as_secs_f64(),
    }
}

/// One probe a second catches short blocks only now and then, so a quick one does not clear it.
pub(crate) fn level(executor: &ExecutorStatus, policy: Policy) -> Level {
    let is_over = |delay: Option<f64>| delay.is_some_and(|delay| delay >= threshold(policy));
    Level::of(is_over(executor.scheduling_delay_seconds), !is_over(executor.worst_delay_seconds))
}

pub(crate) fn account(executor: &ExecutorStatus, policy: Policy) -> Account {
    let delay = executor.scheduling_delay_seconds.unwrap_or(0.0);
    let worst = executor.worst_delay_seconds.unwrap_or(0.0);
    let mut summary = format!("A new task waits up to {} before it is first run.", seconds(worst));
    if level(executor, policy) != Level::Clear {
        summary += " Its threads are blocked or overloaded: move blocking calls to a pool.";
    }
    let figures = vec![
        ("scheduling_delay_seconds", delay),
        ("worst_delay_seconds", worst),
        ("threshold_seconds", threshold(policy)),
        ("hold_seconds", policy.hold.as_secs_f64()),
    ];
    (summary, figures)
}
