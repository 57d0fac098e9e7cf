//! The metrics of limiters.

use millpond::{LimiterSettings, LimiterSnapshot, UNBOUNDED};

use super::Peaks;
use super::family::{Family, Table};

pub(crate) struct LimiterView {
    pub(crate) name: String,
    pub(crate) now: LimiterSnapshot,
    pub(crate) settings: LimiterSettings,
    pub(crate) peaks: Peaks,
    pub(crate) revision: u64,
    pub(crate) reverts: u64,
}

pub(super) fn describe(limiters: &[LimiterView], out: &mut Vec<Family>) {
    let mut all = Table::of(limiters, out);
    let mut limiters = all.by("limiter", |limiters| limiters.iter().map(|l| (&l.name, l)));
    limiters.gauge("millpond_limiter_permits_in_use", "Permits that are out.", |l| l.now.in_use);
    limiters.gauge("millpond_limiter_waiters", "Callers waiting for a permit.", |l| l.now.waiters);
    limiters.gauge(
        "millpond_limiter_oldest_wait_seconds",
        "How long the first waiter has waited.",
        |l| l.now.oldest_wait,
    );
    limiters.gauge(
        "millpond_limiter_peak_permits_in_use",
        "The most permits seen out in the last minute.",
        |l| l.peaks.busy.max(l.now.in_use),
    );
    limiters.gauge(
        "millpond_limiter_peak_waiters",
        "The most waiters seen in the last minute.",
        |l| l.peaks.queued.max(l.now.waiters),
    );
    limiters.gauge(
        "millpond_limiter_peak_oldest_wait_seconds",
        "The longest wait seen among the waiters in the last minute.",
        |l| l.peaks.oldest_wait_seconds.max(l.now.oldest_wait.as_secs_f64()),
    );
    limiters.gauge(
        "millpond_limiter_jobs_waiting",
        "Durable jobs that wait in their store for a permit.",
        |l| l.now.jobs_waiting,
    );
    limiters.gauge("millpond_limiter_concurrency", "The concurrency setting.", |l| {
        l.settings.concurrency
    });
    limiters.gauge(
        "millpond_limiter_share",
        "Its share of a fleet-wide budget; +Inf if it draws on none.",
        |l| l.now.share.unwrap_or(UNBOUNDED),
    );
    limiters.gauge(
        "millpond_limiter_adaptive_limit",
        "How many permits an adaptive limiter lets out now.",
        |l| l.now.tuning.as_ref().map(|tuning| tuning.limit),
    );
    limiters.counter(
        "millpond_limiter_adaptive_moves_total",
        "Settled moves of an adaptive limiter's limit.",
        |l| l.now.tuning.as_ref().map(|tuning| tuning.move_count),
    );
    limiters.gauge("millpond_limiter_rate", "The rate setting, in permits a second.", |l| {
        l.settings.rate.unwrap_or(f64::INFINITY)
    });
    limiters.gauge("millpond_limiter_burst", "The burst setting.", |l| l.settings.burst);
    limiters.gauge("millpond_limiter_max_waiters", "The max_waiters setting.", |l| {
        l.settings.max_waiters
    });
    limiters.gauge("millpond_limiter_deadline_seconds", "The deadline setting.", |l| {
        l.settings.deadline.map_or(f64::INFINITY, |time| time.as_secs_f64())
    });
    limiters.gauge("millpond_limiter_revision", "The revision of the settings in force.", |l| {
        l.revision
    });
    limiters
        .counter("millpond_limiter_reverts_total", "Changes that a guard undid.", |l| l.reverts);
    limiters.by("outcome", |l| outcomes(&l.now)).counter(
        "millpond_limiter_outcomes_total",
        "Requests for a permit that ended, each under one outcome.",
        |n| n,
    );
    limiters.counter("millpond_limiter_goodput_total", "Permits that came back in time.", |l| {
        l.now.goodput()
    });
    limiters.counter(
        "millpond_limiter_overloads_total",
        "Permits whose holder reported an overload, which are no goodput.",
        |l| l.now.overloaded,
    );
    limiters.counter(
        "millpond_limiter_busy_seconds_total",
        "Time that permits have been held, those still out included.",
        |l| l.now.busy_time,
    );
    limiters.counter(
        "millpond_limiter_wasted_seconds_total",
        "Time held by permits that came back after their caller's time was up.",
        |l| l.now.wasted_time,
    );
    limiters.histogram(
        "millpond_limiter_wait_time_seconds",
        "From asking for a permit to getting it.",
        |l| &l.now.wait_time,
    );
    limiters.histogram(
        "millpond_limiter_hold_time_seconds",
        "From getting a permit to returning it.",
        |l| &l.now.hold_time,
    );
}

fn outcomes(now: &LimiterSnapshot) -> [(&'static str, u64); 4] {
    [
        ("acquired", now.acquired),
        ("rejected", now.rejected),
        ("cancelled", now.cancelled),
        ("expired", now.expired),
    ]
}
