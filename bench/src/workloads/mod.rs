//! The workloads. A module holds one method, with its parameters and targets.

mod allocations;
mod async_run;
mod batch;
mod cold_start;
mod contention;
mod execute;
mod fork_join;
mod idle_heap;
mod idle_wakeups;
mod permit;
mod round_trip;
mod sample_memory;
mod sampling;
mod scaling;
mod service;
mod short_tasks;
mod sleepers;
mod stacks;
mod timer_cancel;
mod timer_lateness;
mod timer_memory;
mod trickle;

use crate::workload::Workload;

/// Every workload, in the order of the report.
pub fn all() -> Vec<Workload> {
    vec![
        execute::one_producer(),
        execute::four_producers(),
        execute::many_workers(),
        contention::workload(),
        service::plain(),
        service::pool_timeouts(),
        service::deadline(),
        service::adaptive(),
        service::in_a_span(),
        service::own_timeout(),
        service::priorities(),
        service::keys(),
        service::tenants(),
        service::awaited(),
        service::joined(),
        batch::workload(),
        round_trip::alone(),
        cold_start::workload(),
        trickle::workload(),
        short_tasks::workload(),
        sleepers::workload(),
        allocations::of_execute(),
        allocations::of_submit(),
        round_trip::on_one_core(),
        round_trip::beside_busy_threads(),
        idle_wakeups::workload(),
        idle_heap::workload(),
        timer_cancel::workload(),
        timer_lateness::workload(),
        timer_memory::workload(),
        fork_join::workload(),
        async_run::workload(),
        permit::workload(),
        scaling::keys(),
        scaling::priorities(),
        scaling::timers(),
        sampling::workload(),
        sample_memory::workload(),
        stacks::capture(),
        stacks::stuck_read(),
    ]
}
