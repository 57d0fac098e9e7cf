//! From the figures to one number of threads and one queue.

use super::advice::{figure, snap, time, whole};
use super::{Advice, Sizing};
use crate::Error;

/// The share of their time that threads should be busy. Waits climb steeply above it.
pub(super) const BUSY: f64 = 0.8;
const MANY_THREADS: u64 = 10_000;

impl Sizing {
    pub(super) fn choose_settings(&self, advice: &mut Advice) -> Result<(), Error> {
        self.choose_threads(advice)?;
        self.choose_queue(advice);
        advice.deadline = self.time_to_wait().and(self.deadline);
        advice.deadline_seconds = advice.deadline.map(|time| time.as_secs_f64());
        // With no queue, a limit of no bytes would refuse every task that declares a size.
        if let (Some(tasks @ 1..), Some(each)) = (advice.queue_capacity, self.task_bytes) {
            advice.byte_limit = Some(whole("queue_bytes", tasks as f64 * each as f64)?);
        }
        Ok(())
    }

    fn choose_threads(&self, advice: &mut Advice) -> Result<(), Error> {
        let for_traffic = self.load().map(|load| whole("threads", load / BUSY)).transpose()?;
        // The drain rate of the present threads is a wish only if the burst's queue counts on it.
        let wished = self.threads.is_none() || advice.burst_queue.is_some();
        let for_drain = self.drain_rate.zip(self.task_time).filter(|_| wished);
        let for_drain = for_drain.map(|(rate, each)| whole("threads", rate * each.as_secs_f64()));
        let for_drain = for_drain.transpose()?.filter(|n| Some(*n) > for_traffic);
        let wishes = [
            (for_drain, "to reach the drain rate"),
            (for_traffic, "for the traffic to keep them at most 80% busy"),
            (self.threads, "as given"),
            (advice.cpu_threads, "to fill the CPUs"),
            (advice.starting_threads, "as a first guess"),
            (advice.downstream_threads, "for as many connections"),
        ];
        let by_formula = wishes.into_iter().find_map(|(n, why)| Some((n?, why)));
        let Some((wish, why)) = advice.measured_threads.or(by_formula) else {
            return Ok(());
        };
        let ceilings =
            [(self.cpu_ceiling(advice), "the CPUs"), (advice.downstream_threads, "the downstream")];
        let ceiling = ceilings.into_iter().filter_map(|(n, what)| Some((n?.max(1), what)));
        let ceiling = ceiling.chain(advice.measured_ceiling).min();
        let wish = wish.max(1);
        let (threads, line) = match ceiling {
            Some((most, what)) if most < wish => {
                (most, format!("threads = {wish} {why}, cut to {most} by {what}"))
            }
            _ => (wish, format!("threads = {wish} {why}")),
        };
        advice.threads = Some(threads);
        advice.working.push(line);
        if threads > MANY_THREADS {
            advice.warnings.push(format!(
                "{threads} threads are more than one process should have; add instances, or wait \
                 in async code"
            ));
        }
        Ok(())
    }

    fn choose_queue(&self, advice: &mut Advice) {
        // A burst that leaves nothing waiting is no reason to have no queue.
        let for_burst = advice.burst_queue.filter(|n| *n > self.queue.unwrap_or(0));
        let wish = match (for_burst, self.queue) {
            (Some(tasks), _) => Some((tasks, "to hold the burst")),
            (None, tasks) => tasks.map(|tasks| (tasks, "as it is")),
        };
        let (capacity, line) = match (wish, self.queue_that_is_in_time(advice)) {
            (Some((wish, why)), Some((most, sum))) if most < wish && !advice.keeps_queue => {
                (most, format!("{wish} {why}, cut to {most} by the deadline: {sum}"))
            }
            (Some((wish, why)), _) => (wish, format!("{wish} {why}")),
            (None, Some((most, sum))) => (most, format!("{most} that can finish in time: {sum}")),
            (None, None) => return,
        };
        advice.queue_capacity = Some(capacity);
        advice.working.push(format!("queue_capacity = {line}"));
    }

    /// The longest queue whose last task finishes by the deadline, and how that was worked out.
    fn queue_that_is_in_time(&self, advice: &Advice) -> Option<(u64, String)> {
        // The chosen threads may be fewer than those that the drain rate came from.
        let reach = advice.threads.zip(self.task_time).map(|(n, run)| n as f64 / run.as_secs_f64());
        let drain = self.drain_rate.into_iter().chain(reach).reduce(f64::min)?;
        let deadline = time(self.deadline?.as_secs_f64());
        let wait = match self.task_time {
            Some(run) => format!("({deadline} − {} to run)", time(run.as_secs_f64())),
            None => deadline,
        };
        let tasks = snap(drain * self.time_to_wait()?.as_secs_f64()) as u64;
        Some((tasks, format!("{}/s × {wait}", figure(drain))))
    }
}
