//! The inputs that a running pool can supply.

use std::time::Duration;

use super::advice::{figure, time};
use super::settings::BUSY;
use super::{Advice, Sizing, invalid};
use crate::window::NOTICEABLE;
use crate::{Cause, Diagnosis, Error, Summary, parse_duration};

/// With fewer tasks than this, an average is easily a fifth off.
const FEW_TASKS: u64 = 100;
/// The share of the CPU quota from which threads queue for a core.
const CPU_FULL: f64 = 0.9;
/// The share of their time on a limiter from which more threads would only wait too.
const LIMITED: f64 = 0.15;

struct Notes<'a>(&'a mut Vec<String>);

impl Notes<'_> {
    /// Fills in an input that was not given, and says so.
    fn fill<T: Copy>(
        &mut self,
        input: &mut Option<T>,
        measured: Option<T>,
        note: impl FnOnce(T) -> String,
    ) {
        if input.is_none() {
            *input = measured;
            self.0.extend(measured.map(note));
        }
    }
}

fn duration(seconds: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(seconds).ok().filter(|time| !time.is_zero())
}

fn shown(duration: Duration) -> String {
    time(duration.as_secs_f64())
}

impl Sizing {
    pub(super) fn heeding(&self, found: &Diagnosis, advice: &mut Advice) -> Result<Self, Error> {
        let (mut all, mut notes) = (self.clone(), Notes(&mut advice.measured));
        let deadline = found.change.get("deadline").map(|time| parse_duration(time)).transpose()?;
        notes.fill(&mut all.deadline, deadline, |t| {
            format!(
                "deadline = {}, as the diagnosis advises; check that callers wait so long",
                shown(t)
            )
        });
        if found.cause == Cause::Healthy {
            return Ok(all);
        }
        advice.warnings.push(format!("the diagnosis is {}: {}", found.cause, found.summary));
        // With a rate or a task time of their own, callers ask about other traffic than it saw.
        if self.rate.is_none() && self.task_time.is_none() {
            advice.measured_threads =
                found.suggested_threads.map(|n| (n as u64, "as the diagnosis advises"));
        }
        if !found.more_threads_would_help {
            let gauges = &found.recent.gauges;
            let present = gauges.limit().unwrap_or(gauges.threads) as u64;
            advice.limit_threads(present, "the diagnosis, which says that more would not help");
        }
        Ok(all)
    }

    pub(super) fn completed_by(&self, pool: &Summary, advice: &mut Advice) -> Result<Self, Error> {
        let (mut all, mut notes) = (self.clone(), Notes(&mut advice.measured));
        let (gauges, period) = (&pool.gauges, time(pool.seconds));

        let rate = Some(pool.thread_arrival_rate()).filter(|rate| *rate > 0.0);
        notes.fill(&mut all.rate, rate, |n| {
            format!("rate = {}/s over {period}, refused tasks included", figure(n))
        });
        // A wait for a limiter is a queue like the pool's own, and grows with every thread added.
        let own_share = 1.0 - pool.limiter_share();
        let run = pool.run_time_seconds.and_then(|run| duration(run.mean * own_share));
        let less = if own_share < 0.99 { ", without its wait for limiters" } else { "" };
        notes.fill(&mut all.task_time, run, |t| format!("task time = {}{less}", shown(t)));
        let (Some(_), Some(task_time)) = (all.rate, all.task_time) else {
            return Err(invalid(format!(
                "the pool has had no traffic to measure in {period}; try again under load, or \
                 give `rate` and `task_time`"
            )));
        };

        let quota = pool.process.cpu_quota_cores;
        notes.fill(&mut all.cpus, quota, |n| format!("CPUs = {}", figure(n)));
        let busy = pool.mean_busy_threads * own_share;
        let computing = pool.cpu_cores.filter(|_| busy > 0.0).map(|cpu| (cpu / busy).min(1.0));
        let compute =
            computing.zip(run).and_then(|(share, run)| duration(share * run.as_secs_f64()));
        notes.fill(&mut all.compute, compute, |t| format!("compute = {}", shown(t)));
        let wait = all.compute.map(|compute| task_time.saturating_sub(compute));
        notes.fill(&mut all.wait, wait, |t| format!("wait = {}, the rest of a task", shown(t)));
        notes.fill(&mut all.utilization, wait.map(|_| 1.0), |_| "utilization = 1, assumed".into());

        let threads = gauges.limit().map(|n| n as u64);
        let source = if gauges.adaptive_limit.is_some() { "adaptive limit" } else { "max_threads" };
        notes.fill(&mut all.threads, threads, |n| format!("threads = {n}, its {source}"));
        let is_limited = pool.limiter_share() >= LIMITED;
        let working = all.threads.map(|n| if is_limited { busy } else { n as f64 });
        let drain = working.map(|threads| threads / task_time.as_secs_f64());
        notes.fill(&mut all.drain_rate, drain.filter(|rate| *rate > 0.0), |n| {
            format!("drain rate = working threads ÷ task time = {}/s", figure(n))
        });
        let queue = gauges.queue_capacity.map(|n| n as u64);
        notes.fill(&mut all.queue, queue, |n| format!("queue = {n}, its queue_capacity"));
        let deadline = gauges.deadline_seconds.and_then(duration);
        notes.fill(&mut all.deadline, deadline, |t| {
            format!("deadline = {}, as it is set", shown(t))
        });

        advice.keeps_queue = self.queue.is_none();
        // An average hides bursts, and they show as long waits in a pool that keeps up.
        let wait = pool.queue_wait_seconds.map_or(0.0, |wait| wait.p95);
        let is_bursty =
            wait > (2.0 * task_time.as_secs_f64()).max(NOTICEABLE) && !pool.is_overloaded();
        let would_shrink =
            |present: &u64| all.load().is_some_and(|load| load / BUSY < *present as f64);
        if let Some(present) = threads.filter(|n| is_bursty && would_shrink(n)) {
            advice
                .measured_threads
                .get_or_insert((present, "as it is, since bursts queue already"));
        }
        if is_limited {
            let working = (busy / BUSY).ceil().min(gauges.threads as f64);
            advice.limit_threads(working as u64, "the limiter that they wait for");
        }
        if gauges.adaptive_limit.is_some() {
            advice.warnings.push(
                "it is adaptive, so it finds its own size, and `threads` would pin it".into(),
            );
        }
        if self.task_time.is_none() {
            advice.warnings.extend(doubts(pool));
        }
        Ok(all)
    }
}

/// Why the measured task time may mislead.
fn doubts(pool: &Summary) -> impl Iterator<Item = String> {
    let tasks = pool.counts.runs();
    let cpu = pool.process.cpu_cores.zip(pool.process.cpu_quota_cores);
    let doubts = [
        (tasks < FEW_TASKS).then(|| format!("the task time is an average of only {tasks}")),
        cpu.is_some_and(|(used, quota)| used >= CPU_FULL * quota).then(|| {
            "the CPUs are used up, so the task time includes waiting for one; more threads would \
             not help"
                .into()
        }),
        (pool.limiter_share() >= LIMITED).then(|| {
            "tasks spend much of their time waiting on a limiter; more threads would only wait too".into()
        }),
        (pool.wasted_share() >= 0.25).then(|| {
            "many tasks are cancelled or time out; if they stop early, the task time is too low".into()
        }),
    ];
    doubts.into_iter().flatten()
}
