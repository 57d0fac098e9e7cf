//! The metrics of pools, and of the kinds of task in them.

use std::time::Duration;

use millpond::{Settings, Snapshot, State, TaskStats};

use super::Peaks;
use super::family::{Family, Table};

pub(crate) struct PoolView {
    pub(crate) name: String,
    pub(crate) now: Snapshot,
    pub(crate) settings: Settings,
    pub(crate) peaks: Peaks,
    pub(crate) revision: u64,
    pub(crate) reverts: u64,
    pub(crate) critical: bool,
}

pub(super) fn describe(pools: &[PoolView], out: &mut Vec<Family>) {
    let mut all = Table::of(pools, out);
    let mut pools = all.by("pool", |pools| pools.iter().map(|pool| (&pool.name, pool)));
    state(&mut pools);
    settings(&mut pools);
    totals(&mut pools);
    kinds(&mut pools.by("kind", |p| p.now.kinds.iter().map(|(kind, tasks)| (kind, tasks))));
}

fn state(pools: &mut Table<'_, &PoolView>) {
    pools.gauge("millpond_pool_threads", "Threads alive.", |p| p.now.threads);
    pools.gauge(
        "millpond_pool_busy_threads",
        "Threads that are in a task, or in an observer or destructor after one.",
        |p| p.now.busy_threads,
    );
    pools.gauge("millpond_pool_running_tasks", "Tasks on a thread and not yet settled.", |p| {
        p.now.running
    });
    pools.gauge(
        "millpond_pool_lingering_tasks",
        "Cancelled or timed-out tasks that still hold a thread.",
        |p| p.now.lingering,
    );
    pools.gauge(
        "millpond_pool_queued_tasks",
        "Tasks waiting for a thread, for their key or for their tenant's limit.",
        |p| p.now.queued,
    );
    pools.gauge(
        "millpond_pool_blocked_tasks",
        "Queued tasks that wait for their key or for their tenant's limit.",
        |p| p.now.waiting_for_key + p.now.held_back,
    );
    pools.gauge("millpond_pool_tenants", "Tenants that have a task queued or running.", |p| {
        p.now.active_tenants
    });
    pools.gauge(
        "millpond_pool_jobs_waiting",
        "Durable jobs that wait in their store for the pool.",
        |p| p.now.jobs_waiting,
    );
    pools.gauge(
        "millpond_pool_queued_bytes",
        "The declared size of the tasks that are queued or wait for room.",
        |p| p.now.queued_bytes,
    );
    pools.gauge("millpond_pool_scheduled_tasks", "Timers and steps not yet due.", |p| {
        p.now.scheduled
    });
    pools.gauge(
        "millpond_pool_reserved_slots",
        "Places in the queue that are reserved and not yet used.",
        |p| p.now.reserved,
    );
    pools.gauge("millpond_pool_waiters", "Callers waiting for room in the queue.", |p| {
        p.now.waiters
    });
    pools.gauge(
        "millpond_pool_oldest_wait_seconds",
        "How long the oldest queued task has waited.",
        |p| p.now.oldest_wait,
    );
    pools.gauge(
        "millpond_pool_adaptive_limit",
        "How many threads an adaptive pool lets work now.",
        |p| p.now.tuning.as_ref().map(|tuning| tuning.limit),
    );
    pools.counter(
        "millpond_pool_adaptive_moves_total",
        "Settled moves of an adaptive pool's limit.",
        |p| p.now.tuning.as_ref().map(|tuning| tuning.move_count),
    );
    pools.gauge("millpond_pool_paused", "1 while the pool is paused.", |p| p.now.paused);
    pools.gauge("millpond_pool_shut_down", "1 once the pool has been shut down.", |p| {
        p.now.state != State::Running
    });
    pools.gauge(
        "millpond_pool_peak_busy_threads",
        "The most busy threads seen in the last minute.",
        |p| p.peaks.busy.max(p.now.busy_threads),
    );
    pools.gauge(
        "millpond_pool_peak_queued_tasks",
        "The most queued tasks seen in the last minute.",
        |p| p.peaks.queued.max(p.now.queued),
    );
    pools.gauge(
        "millpond_pool_peak_oldest_wait_seconds",
        "The longest wait seen in the queue in the last minute.",
        |p| p.peaks.oldest_wait_seconds.max(p.now.oldest_wait.as_secs_f64()),
    );
}

fn settings(pools: &mut Table<'_, &PoolView>) {
    let timeout = |limit: Option<Duration>| limit.map_or(f64::INFINITY, |time| time.as_secs_f64());
    pools.gauge("millpond_pool_core_threads", "The core_threads setting.", |p| {
        p.settings.core_threads
    });
    pools
        .gauge("millpond_pool_max_threads", "The max_threads setting.", |p| p.settings.max_threads);
    pools.gauge("millpond_pool_queue_capacity", "The queue_capacity setting.", |p| {
        p.settings.queue_capacity
    });
    pools
        .gauge("millpond_pool_queue_bytes", "The queue_bytes setting.", |p| p.settings.queue_bytes);
    pools.gauge("millpond_pool_scheduled_capacity", "The scheduled_capacity setting.", |p| {
        p.settings.scheduled_capacity
    });
    pools
        .gauge("millpond_pool_max_waiters", "The max_waiters setting.", |p| p.settings.max_waiters);
    pools.gauge("millpond_pool_queue_timeout_seconds", "The queue_timeout setting.", |p| {
        timeout(p.settings.queue_timeout)
    });
    pools.gauge("millpond_pool_run_timeout_seconds", "The run_timeout setting.", |p| {
        timeout(p.settings.run_timeout)
    });
    pools.gauge("millpond_pool_deadline_seconds", "The deadline setting.", |p| {
        timeout(p.settings.deadline)
    });
    pools.gauge("millpond_pool_tenant_threads", "The tenant_threads setting.", |p| {
        p.settings.tenant_threads
    });
    pools.gauge("millpond_pool_critical", "1 if the config marks the pool critical.", |p| {
        p.critical
    });
    pools.gauge("millpond_pool_revision", "The revision of the settings in force.", |p| p.revision);
    pools.counter("millpond_pool_reverts_total", "Changes that a guard undid.", |p| p.reverts);
}

/// The ledger is here as well as by kind, because a kind's series begin only with its first task.
/// If that is rejected, `rate()` has no zero to start from.
fn totals(pools: &mut Table<'_, &PoolView>) {
    pools.counter("millpond_pool_submitted_total", "Tasks admitted or refused.", |p| {
        p.now.tasks.submitted
    });
    pools.counter("millpond_pool_started_total", "Tasks that began to run.", |p| {
        p.now.tasks.started
    });
    pools.by("outcome", |p| outcomes(&p.now.tasks)).counter(
        "millpond_pool_outcomes_total",
        "Tasks that ended, each under one outcome.",
        |n| n,
    );
    pools.counter(
        "millpond_pool_goodput_total",
        "Results that reached a caller who still wanted them.",
        |p| p.now.tasks.goodput(),
    );
    pools.counter("millpond_pool_overloads_total", "Tasks that reported an overload.", |p| {
        p.now.tasks.overloaded
    });
    pools.counter(
        "millpond_pool_shed_total",
        "Expired tasks that were shed before their time was up.",
        |p| p.now.tasks.shed,
    );
    pools.counter(
        "millpond_pool_awaited_total",
        "Tasks that started while a caller was waiting for their result.",
        |p| p.now.tasks.awaited,
    );
    pools.counter("millpond_pool_ran_in_caller_total", "Tasks run by their submitter.", |p| {
        p.now.tasks.ran_in_caller
    });
    pools.counter(
        "millpond_pool_busy_seconds_total",
        "Time that threads spent in tasks, running ones included.",
        |p| p.now.busy_time,
    );
    pools.counter(
        "millpond_pool_wasted_seconds_total",
        "Time that threads spent in tasks that were cancelled, timed out or unwanted.",
        |p| p.now.tasks.wasted_time,
    );
    pools.counter("millpond_pool_cpu_seconds_total", "CPU time of the pool's threads.", |p| {
        p.now.cpu_time
    });
    pools.by("limiter", |p| p.now.limiter_waits.iter().map(|(name, time)| (name, *time))).counter(
        "millpond_pool_limiter_wait_seconds_total",
        "Time that tasks waited on a limiter, waits in progress included.",
        |time| time,
    );
    pools.histogram(
        "millpond_pool_queue_wait_seconds",
        "From when a task was admitted or fell due to when it started.",
        |p| &p.now.tasks.queue_wait,
    );
    pools.histogram(
        "millpond_pool_run_time_seconds",
        "From a task's start until it returned.",
        |p| &p.now.tasks.run_time,
    );
}

fn kinds(kinds: &mut Table<'_, &TaskStats>) {
    kinds.counter("millpond_kind_submitted_total", "Tasks admitted or refused.", |k| k.submitted);
    kinds.counter("millpond_kind_started_total", "Tasks that began to run.", |k| k.started);
    kinds.counter(
        "millpond_kind_returned_total",
        "Runs that came to an end, whatever their outcome.",
        |k| k.run_time.count(),
    );
    kinds.by("outcome", outcomes).counter(
        "millpond_kind_outcomes_total",
        "Tasks that ended, each under one outcome.",
        |n| n,
    );
    kinds.counter(
        "millpond_kind_goodput_total",
        "Results that reached a caller who still wanted them.",
        |k| k.goodput(),
    );
    kinds.counter(
        "millpond_kind_busy_seconds_total",
        "Time spent in these tasks, running ones included.",
        |k| k.busy_time,
    );
    kinds.counter("millpond_kind_ran_in_caller_total", "Tasks run by their submitter.", |k| {
        k.ran_in_caller
    });
    kinds.counter(
        "millpond_kind_queue_wait_seconds_total",
        "The waits of the tasks that started.",
        |k| k.queue_wait.sum(),
    );
    kinds.counter(
        "millpond_kind_run_time_seconds_total",
        "The length of the runs that came to an end.",
        |k| k.run_time.sum(),
    );
}

fn outcomes(tasks: &TaskStats) -> [(&'static str, u64); 10] {
    [
        ("succeeded", tasks.succeeded),
        ("failed", tasks.failed),
        ("panicked", tasks.panicked),
        ("cancelled", tasks.cancelled),
        ("expired", tasks.expired),
        ("timed_out", tasks.timed_out),
        ("discarded", tasks.discarded),
        ("rejected", tasks.rejected),
        ("abandoned", tasks.abandoned),
        ("forwarded", tasks.forwarded),
    ]
}
