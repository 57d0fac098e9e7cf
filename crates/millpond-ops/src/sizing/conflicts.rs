//! Where one figure rules out another.

use super::advice::{figure, snap, time};
use super::{Advice, Sizing, Workload};

impl Sizing {
    pub(super) fn find_conflicts(&self, advice: &mut Advice) {
        let found = [
            self.too_few_threads(),
            self.too_little_cpu(advice),
            self.more_threads_than_cpu(advice),
            self.connections_oversubscribed(),
            self.too_few_connections(advice),
            self.more_threads_than_connections(advice),
            self.never_drains(),
            self.drain_out_of_reach(),
            self.burst_overflows(advice),
            self.outlasts_deadline(),
            self.misses_deadline("a full queue", self.queue.filter(|_| !advice.keeps_queue)),
            self.misses_deadline("the burst's queue", advice.burst_queue),
        ];
        advice.warnings.extend(found.into_iter().flatten());
    }

    /// The most threads that the CPUs can feed.
    pub(super) fn cpu_ceiling(&self, advice: &Advice) -> Option<u64> {
        let computes = self.workload == Some(Workload::Cpu);
        advice.cpu_threads.or(advice.starting_threads.filter(|_| computes))
    }

    /// The longest queue whose last task finishes by the deadline.
    fn queue_ceiling(&self) -> Option<u64> {
        Some(snap(self.drain_rate? * self.time_to_wait()?.as_secs_f64()) as u64)
    }

    fn too_few_threads(&self) -> Option<String> {
        let (threads, load) = (self.threads?, self.load()?);
        (threads as f64 <= load).then(|| {
            let load = figure(load);
            format!("the traffic keeps {load} threads busy, so with {threads} the queue will grow")
        })
    }

    fn too_little_cpu(&self, advice: &Advice) -> Option<String> {
        let (needed, fed) = (advice.concurrency?, self.cpu_ceiling(advice)?);
        (needed > fed).then(|| {
            format!(
                "the traffic needs {needed} threads, but the CPUs can feed only {fed}; add CPUs \
                 or instances, or compute less"
            )
        })
    }

    fn more_threads_than_cpu(&self, advice: &Advice) -> Option<String> {
        let (threads, fed) = (self.threads?, self.cpu_ceiling(advice)?);
        (threads > fed)
            .then(|| format!("{threads} threads are too many: the CPUs can feed only {fed}"))
    }

    fn connections_oversubscribed(&self) -> Option<String> {
        let (instances, each, all) = (self.instances?, self.connections?, self.downstream?);
        (each > all / instances).then(|| {
            format!(
                "{instances} instances of {each} connections exceed the {all} that the downstream \
                 accepts; each may have {}",
                all / instances
            )
        })
    }

    fn too_few_connections(&self, advice: &Advice) -> Option<String> {
        match (advice.downstream_threads?, advice.concurrency) {
            (0, _) => Some("no connection is left for this pool, so even one thread waits".into()),
            (share, Some(needed)) if needed > share => Some(format!(
                "the traffic needs {needed} threads, but an instance has connections for only \
                 {share}; raise the downstream's limit, or hold connections for less time"
            )),
            _ => None,
        }
    }

    fn more_threads_than_connections(&self, advice: &Advice) -> Option<String> {
        let (threads, share) = (self.threads?, advice.downstream_threads?);
        (threads > share).then(|| {
            format!(
                "{threads} threads are too many: an instance has connections for {share}, and the \
                 rest would only wait for one"
            )
        })
    }

    fn never_drains(&self) -> Option<String> {
        let (rate, drain) = (self.rate?, self.drain_rate?);
        (rate >= drain).then(|| {
            let (rate, drain) = (figure(rate), figure(drain));
            format!("tasks arrive at {rate}/s and drain at {drain}/s, so no queue is long enough")
        })
    }

    fn drain_out_of_reach(&self) -> Option<String> {
        let (threads, each, drain) = (self.threads?, self.task_time?, self.drain_rate?);
        (snap(drain * each.as_secs_f64()) > threads as f64).then(|| {
            let most = figure(threads as f64 / each.as_secs_f64());
            format!("{threads} threads drain at most {most}/s, not {}/s", figure(drain))
        })
    }

    fn burst_overflows(&self, advice: &Advice) -> Option<String> {
        let (queue, burst) = (self.queue?, advice.burst_queue?);
        (burst > queue)
            .then(|| format!("a queue of {queue} turns away {} tasks of the burst", burst - queue))
    }

    fn outlasts_deadline(&self) -> Option<String> {
        let (run, deadline) = (self.task_time?, self.deadline?);
        (run >= deadline).then(|| {
            let (run, deadline) = (time(run.as_secs_f64()), time(deadline.as_secs_f64()));
            format!("a task of {run} misses the {deadline} deadline with no wait; no setting helps")
        })
    }

    fn misses_deadline(&self, what: &str, tasks: Option<u64>) -> Option<String> {
        let (tasks, most, drain) = (tasks?, self.queue_ceiling()?, self.drain_rate?);
        let (wait, deadline) = (time(tasks as f64 / drain), time(self.deadline?.as_secs_f64()));
        (tasks > most).then(|| {
            format!(
                "the last task in {what} of {tasks} waits {wait}, so it cannot finish within \
                 the {deadline} deadline; queue at most {most}, or drain faster"
            )
        })
    }
}
