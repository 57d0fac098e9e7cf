//! The metrics of job queues.

use super::family::{Family, Table};
use crate::{JobCounts, JobQueueStatus};

pub(super) fn describe(queues: &[JobQueueStatus], out: &mut Vec<Family>) {
    let mut all = Table::of(queues, out);
    all.by("queue", |queues| queues.iter().map(|q| (&q.name, q))).gauge(
        "millpond_job_queue_readable",
        "0 while there are no fresh figures, and so no other series of the queue.",
        |q| q.error.is_none(),
    );

    let mut queues =
        all.by("queue", |queues| queues.iter().filter(|q| q.error.is_none()).map(|q| (&q.name, q)));
    queues.by("state", |q| states(q.counts)).gauge(
        "millpond_job_queue_jobs",
        "Jobs in each state.",
        |n| n,
    );
    queues.gauge(
        "millpond_job_queue_oldest_wait_seconds",
        "How long the oldest waiting job has been due.",
        |q| q.counts.oldest_wait,
    );
    queues.gauge(
        "millpond_job_queue_paused_kinds",
        "Kinds of job that are paused, counted up to 63.",
        |q| q.paused_kinds.len(),
    );

    let mut kinds = queues.by("kind", |q| q.kinds.iter().map(|k| (&k.kind, k.counts)));
    kinds.by("state", states).gauge(
        "millpond_job_kind_jobs",
        "Jobs of one kind in each state.",
        |n| n,
    );
    kinds.gauge(
        "millpond_job_kind_oldest_wait_seconds",
        "How long the oldest waiting job of one kind has been due.",
        |counts| counts.oldest_wait,
    );
    kinds.gauge(
        "millpond_job_kind_paused",
        "1 while the kind is paused, so that no worker starts its jobs.",
        |counts| counts.paused,
    );
}

fn states(jobs: JobCounts) -> [(&'static str, u64); 4] {
    let JobCounts { waiting, scheduled, running, dead, .. } = jobs;
    [("waiting", waiting), ("scheduled", scheduled), ("running", running), ("dead", dead)]
}
