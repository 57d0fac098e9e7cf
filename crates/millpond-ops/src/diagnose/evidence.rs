//! The measures that tell one cause from another.

use super::Cause;
use super::episode::{Course, Episode};
use crate::window::{Downstream, Summary, Window};

/// Nothing has finished for at least this long in a stall.
const STALL: f64 = 4.5;
/// From this share of its quota, a process has no CPU to spare.
pub(super) const CPU_FULL: f64 = 0.85;

#[derive(Debug)]
pub(super) struct Evidence {
    pub(super) episode: Episode,
    pub(super) now: Summary,
    pub(super) usual: Option<Summary>,
    /// For how long no closure has returned, with threads in tasks.
    pub(super) silent_seconds: f64,
}

/// The thread time that a task takes. Unlike the run times, it includes tasks that have not ended.
pub(super) fn task_seconds(period: &Summary) -> Option<f64> {
    let ended = period.run_time_seconds?.mean;
    let done = period.counts.completions().saturating_sub(period.counts.ran_in_caller) as f64;
    Some(ended.max(period.mean_busy_threads * period.seconds / (done + 1.0)))
}

impl Evidence {
    pub(super) fn of(window: &Window) -> Self {
        let episode = Episode::of(window);
        let silent = window.samples().rev();
        let silent =
            silent.take_while(|s| s.run_time.least().is_none() && s.gauges.busy_threads > 0);
        Self {
            now: episode.recent.summary(),
            usual: episode.baseline.as_ref().map(Window::summary),
            silent_seconds: silent.map(|sample| sample.seconds).sum(),
            episode,
        }
    }

    /// The first cause that fits.
    pub(super) fn cause(&self) -> Cause {
        let (slower, busier) = (self.slowdown(), self.surge());
        if self.episode.recent.len() == 0 {
            Cause::Unknown
        } else if !self.is_in_trouble() {
            Cause::Healthy
        } else if self.is_stalled() {
            Cause::Stalled
        } else if self.now.gauges.paused {
            Cause::Unknown
        } else if self.limiter_share() >= 0.5 || self.waits_on_gauge() {
            Cause::DownstreamWait
        } else if self.threads_are_busy() && self.cpu_is_full() {
            Cause::CpuSaturated
        } else if slower.is_some() && slower >= busier {
            Cause::SlowTasks
        } else if busier.is_some() {
            Cause::TrafficSurge
        } else if self.is_past_deadline() {
            Cause::PastDeadline
        } else if !self.downstream_to_spare() {
            Cause::DownstreamWait
        } else if self.lacks_threads() && self.usual.is_some() {
            Cause::Undersized
        } else {
            Cause::Unknown
        }
    }

    /// A few tasks that wait about as long as one runs are what a busy pool looks like.
    pub(super) fn is_in_trouble(&self) -> bool {
        let run = self.usual.iter().chain([&self.now]).find_map(|period| period.run_time_seconds);
        let bearable = run.map_or(0.0, |run| 2.0 * run.mean).max(0.05);
        self.episode.course == Course::Troubled
            && self.episode.recent.samples().any(|sample| {
                let gauges = &sample.gauges;
                gauges.oldest_wait_seconds > bearable || gauges.waiters > 0 || sample.shed() > 0
            })
    }

    /// A task that has run for longer than this is stuck.
    pub(super) fn stuck_after(&self) -> f64 {
        let usual = self.usual.as_ref().and_then(|usual| usual.run_time_seconds);
        usual.map_or(0.0, |run| 3.0 * run.p99).max(STALL)
    }

    pub(super) fn is_stalled(&self) -> bool {
        self.silent_seconds >= self.stuck_after()
    }

    fn threads_are_busy(&self) -> bool {
        let threads = self.episode.recent.mean(|sample| Some(sample.gauges.threads as f64));
        self.now.mean_busy_threads >= 0.7 * threads.unwrap_or(0.0)
    }

    /// A backlog beside idle threads is waiting for something else, such as a key.
    pub(super) fn lacks_threads(&self) -> bool {
        self.threads_are_busy() || self.episode.recent.share(|s| s.has_standing_backlog()) < 0.5
    }

    /// The share of the threads' time that goes on waiting for limiters.
    pub(super) fn limiter_share(&self) -> f64 {
        let waiting: f64 = self.now.limiter_waiters.values().sum();
        (waiting / self.now.mean_busy_threads.max(1.0)).min(1.0)
    }

    pub(super) fn saturated_gauges(&self) -> impl Iterator<Item = &Downstream> {
        self.now.downstream.iter().filter(|gauge| is_saturated(&self.episode.recent, gauge))
    }

    /// A gauge may be another pool's trouble, so this pool's tasks must show the wait too.
    fn waits_on_gauge(&self) -> bool {
        let on_cpu = self.now.cpu_cores.is_some_and(|cpu| cpu > 0.5 * self.now.mean_busy_threads);
        let felt = |gauge| {
            self.episode.baseline.as_ref().is_none_or(|before| is_saturated(before, gauge))
                || self.time_ratio().is_some_and(|ratio| ratio > 1.2)
        };
        !on_cpu && self.saturated_gauges().any(felt)
    }

    pub(super) fn downstream_to_spare(&self) -> bool {
        self.limiter_share() < 0.15 && self.saturated_gauges().next().is_none()
    }

    /// The process's CPU as a share of its quota.
    pub(super) fn cpu_share(&self) -> Option<f64> {
        Some(self.now.process.cpu_cores? / self.now.process.cpu_quota_cores?)
    }

    pub(super) fn cpu_is_full(&self) -> bool {
        self.cpu_share().is_some_and(|share| share >= CPU_FULL) || self.is_starved() == Some(true)
    }

    /// Tasks that only compute, on more threads than cores, have all the CPU that there is, even if
    /// other processes keep that below the quota.
    fn is_starved(&self) -> Option<bool> {
        let usual = self.usual.as_ref().filter(|usual| usual.mean_busy_threads > 0.0)?;
        let computing = usual.cpu_cores? / usual.mean_busy_threads;
        let cpu_each = self.now.cpu_cores? / self.now.completion_rate.max(f64::MIN_POSITIVE);
        let cores = self.now.process.cpu_quota_cores?;
        let stretched = self.now.cpu_cores? > 0.3 * cores && cpu_each > 0.7 * task_seconds(usual)?;
        Some(computing > 0.7 && stretched && self.now.mean_busy_threads >= 0.95 * cores)
    }

    fn time_ratio(&self) -> Option<f64> {
        let usual = task_seconds(self.usual.as_ref()?).filter(|usual| *usual > 0.0)?;
        let now = task_seconds(&self.now).unwrap_or(self.silent_seconds);
        Some(now / usual)
    }

    /// How many times longer a task takes than it used to, if that is more than chance.
    pub(super) fn slowdown(&self) -> Option<f64> {
        let usual = self.usual.as_ref()?;
        let run = usual.run_time_seconds?;
        let variation = ((run.p95 / run.mean - 1.0) / 2.0).clamp(0.2, 3.0);
        let [old, new] = [usual, &self.now].map(|period| period.counts.completions().max(1) as f64);
        let noise = variation * (1.0 / old + 1.0 / new).sqrt();
        self.time_ratio().filter(|ratio| *ratio > 1.3 && ratio.ln() > 2.5 * noise)
    }

    /// How many times more tasks arrive than used to, if that is more than chance or a burst.
    pub(super) fn surge(&self) -> Option<f64> {
        let (before, usual) = (self.episode.baseline.as_ref()?, self.usual.as_ref()?);
        let (old, new) = (usual.arrival_rate, self.now.arrival_rate);
        let variance =
            before.mean(|s| Some((s.counts.submitted as f64 / s.seconds - old).powi(2)))?;
        let noise = (variance * (1.0 / usual.seconds + 1.0 / self.now.seconds)).sqrt();
        (new > 1.25 * old && new - old > 2.5 * noise).then(|| new / old.max(1.0 / usual.seconds))
    }

    /// Tasks run out of time in the queue, or their callers give up on them.
    pub(super) fn is_past_deadline(&self) -> bool {
        let share =
            |period: &Summary, tasks: u64| tasks as f64 / period.counts.submitted.max(1) as f64;
        let cancelled = |period: &Summary| share(period, period.counts.cancelled);
        let late = self.now.counts.expired + self.late_timeouts();
        share(&self.now, late) >= 0.01
            || cancelled(&self.now) >= 0.1 + 2.0 * self.usual.as_ref().map_or(0.0, cancelled)
    }

    /// Tasks that timed out while running, having spent most of their time in the queue.
    fn late_timeouts(&self) -> u64 {
        let times = self.now.queue_wait_seconds.zip(self.now.run_time_seconds);
        if times.is_some_and(|(wait, run)| wait.p50 > run.p95) {
            self.now.counts.timed_out
        } else {
            0
        }
    }
}

fn is_saturated(period: &Window, gauge: &Downstream) -> bool {
    let full = |other: &Downstream| other.name == gauge.name && other.value >= other.saturated_at;
    period.share(|sample| sample.downstream.iter().any(full)) >= 0.7
}
