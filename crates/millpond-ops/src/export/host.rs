//! The metrics of what surrounds the pools: other executors, gauges, the process and the config.

use std::time::Duration;

use super::family::{Family, Table};
use crate::probe::Usage;
use crate::window::{Downstream, Process};
use crate::{Alert, NotifierHealth};

pub(crate) struct HostView {
    pub(crate) executors: Vec<ExecutorView>,
    pub(crate) downstream: Vec<Downstream>,
    pub(crate) process: Process,
    pub(crate) usage: Option<Usage>,
    pub(crate) alerts: Vec<Alert>,
    pub(crate) config_healthy: bool,
    pub(crate) config_warnings: usize,
    pub(crate) history_file_healthy: bool,
    pub(crate) notifiers: Vec<NotifierHealth>,
}

pub(crate) struct ExecutorView {
    pub(crate) name: String,
    pub(crate) threads: usize,
    pub(crate) queued: usize,
    pub(crate) tasks: usize,
    pub(crate) busy_time: Duration,
    pub(crate) delay: Option<Duration>,
}

pub(super) fn describe(host: &HostView, out: &mut Vec<Family>) {
    let mut host = Table::of(host, out);

    let mut executors = host.by("executor", |h| h.executors.iter().map(|e| (&e.name, e)));
    executors.gauge("millpond_executor_threads", "The executor's threads.", |e| e.threads);
    executors.gauge("millpond_executor_queued_tasks", "Tasks waiting for a thread.", |e| e.queued);
    executors.gauge("millpond_executor_tasks", "Tasks that exist, whatever they are doing.", |e| {
        e.tasks
    });
    executors.counter(
        "millpond_executor_busy_seconds_total",
        "Time that its threads have worked.",
        |e| e.busy_time,
    );
    executors.gauge(
        "millpond_executor_scheduling_delay_seconds",
        "How long the latest probe waited to be run, or has waited so far.",
        |e| e.delay,
    );

    let mut gauges = host.by("gauge", |h| h.downstream.iter().map(|g| (&g.name, g)));
    gauges.gauge("millpond_downstream_value", "What the gauge last read.", |g| g.value);
    gauges.gauge(
        "millpond_downstream_saturated_at",
        "The value from which the resource has nothing to spare.",
        |g| g.saturated_at,
    );

    host.by("name", |h| h.alerts.iter().map(|a| (a.name.as_deref().unwrap_or_default(), a)))
        .by("rule", |alert| [(alert.rule.to_string(), alert)])
        .by("severity", |alert| [(alert.severity.to_string(), ())])
        .gauge("millpond_alert_firing", "1 for each alert that is firing.", |()| true);

    host.counter("millpond_process_cpu_seconds_total", "CPU time of the whole process.", |h| {
        h.usage.map(|used| used.cpu_time)
    });
    host.counter(
        "millpond_process_context_switches_total",
        "Context switches of all threads, voluntary or not.",
        |h| h.usage.map(|used| used.context_switches),
    );
    host.gauge(
        "millpond_process_cpu_quota_cores",
        "The cores that the process may use: its cgroup's quota, or else its CPUs.",
        |h| h.process.cpu_quota_cores,
    );
    host.gauge(
        "millpond_process_cpu_throttled_ratio",
        "The share of the last second's periods in which the cgroup's quota ran out.",
        |h| h.process.cpu_throttled_share,
    );
    host.gauge("millpond_process_resident_memory_bytes", "Resident memory.", |h| {
        h.process.memory_bytes
    });
    host.gauge(
        "millpond_config_healthy",
        "0 while the config is missing, broken or refused.",
        |h| h.config_healthy,
    );
    host.gauge("millpond_config_warnings", "Warnings about the config in force.", |h| {
        h.config_warnings
    });
    host.gauge(
        "millpond_history_file_healthy",
        "0 while the history file cannot be written.",
        |h| h.history_file_healthy,
    );

    let mut notifiers = host.by("notifier", |h| h.notifiers.iter().map(|n| (&n.name, n)));
    notifiers.counter("millpond_notifier_sent_total", "Alerts delivered.", |n| n.sent);
    notifiers.counter(
        "millpond_notifier_failed_total",
        "Alerts refused, or given up on after the last attempt.",
        |n| n.failed,
    );
    notifiers.counter(
        "millpond_notifier_dropped_total",
        "Alerts pushed out of a full queue.",
        |n| n.dropped,
    );
    notifiers.gauge(
        "millpond_notifier_queued_alerts",
        "Alerts waiting, or being delivered.",
        |n| n.queued,
    );
    notifiers.gauge("millpond_notifier_healthy", "0 if its latest attempt failed.", |n| {
        n.error.is_none()
    });
}
