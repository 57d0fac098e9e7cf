//! The measures that tell one cause from another.

use super::crowding::{self, LeadingTenant};
use super::episode::{Course, Episode, FAILING, WASTING};
use super::tried::Tried;
use super::{Cause, Facts};
use crate::window::progress::{LONE_STALL, stall_seconds, still_seconds};
use crate::window::{Downstream, NOTICEABLE, Occupant, Percentiles, Sample, Summary, Window};
use crate::{Resource, RunningTask};

/// Nothing has finished for at least this long in a stall.
const STALL: f64 = 4.5;
/// The same where nothing waits, and so there is less hurry.
const UNQUEUED_STALL: f64 = 10.0;
/// From this share of wasted time, callers are leaving before their results come.
const MUCH_WASTE: f64 = 0.25;
/// From this share of its quota, a process has no CPU to spare.
pub(super) const CPU_FULL: f64 = 0.85;
/// A tuner stops adding threads a little before that.
const CPU_FULL_WHEN_TUNED: f64 = 0.7;
/// Nor has one whose cgroup is throttled in this share of its periods, whatever its mean use.
const THROTTLED: f64 = 0.25;

#[derive(Debug)]
pub(super) struct Evidence {
    pub(super) episode: Episode,
    pub(super) now: Summary,
    pub(super) usual: Option<Summary>,
    /// For how long no closure has returned, with threads in tasks.
    pub(super) silent_seconds: f64,
    pub(super) hot_key: Option<Occupant>,
    pub(super) tenant: Option<LeadingTenant>,
    pub(super) tried: Option<Tried>,
    critical: bool,
    pub(super) is_limiter: bool,
}

/// The thread time that a task takes. Unlike the run times, it includes tasks that have not ended.
pub(super) fn task_seconds(period: &Summary) -> Option<f64> {
    let ended = period.run_time_seconds?.mean;
    // A stored window may have no count of `returned`.
    let outcomes = period.counts.succeeded + period.counts.errors();
    let runs = period.counts.returned.max(outcomes.saturating_sub(period.counts.ran_async));
    let on_threads = runs.saturating_sub(period.counts.ran_in_caller) as f64;
    Some(ended.max(period.mean_busy_threads * period.seconds / (on_threads + 1.0)))
}

fn share_of_arrivals(period: &Summary, tasks: u64) -> f64 {
    tasks as f64 / period.counts.submitted.max(1) as f64
}

impl Evidence {
    pub(super) fn of(window: &Window, facts: &Facts<'_>) -> Self {
        let episode = Episode::of(window);
        let now = episode.recent.summary();
        Self {
            tried: facts.tuning.as_ref().and_then(|tuning| Tried::of(tuning, &now.gauges)),
            now,
            usual: episode.baseline.as_ref().map(Window::summary),
            silent_seconds: still_seconds(window.samples()),
            hot_key: crowding::hot_key(&episode.recent),
            tenant: LeadingTenant::of(&episode),
            episode,
            critical: facts.critical,
            is_limiter: facts.resource == Resource::Limiter,
        }
    }

    /// The first cause that fits.
    pub(super) fn cause(&self) -> Cause {
        if self.episode.recent.len() == 0 {
            Cause::Unknown
        } else if self.is_stalled() {
            Cause::Stalled
        } else if self.outlasts_deadline() && self.slowdown().is_none() {
            Cause::PastDeadline
        } else if self.is_backed_up() {
            self.cause_of_backlog()
        } else if !self.runs_end_badly() {
            Cause::Healthy
        } else if self.mostly_fails() || self.slowdown().is_none() {
            Cause::Failing
        } else {
            Cause::SlowTasks
        }
    }

    fn cause_of_backlog(&self) -> Cause {
        let (slower, busier) = (self.slowdown(), self.surge());
        if self.now.gauges.paused {
            Cause::Unknown
        } else if self.hot_key.is_some() {
            Cause::HotKey
        } else if self.limiter_share() >= 0.5 || self.waits_on_gauge() {
            Cause::DownstreamWait
        } else if self.is_limiter && self.mostly_fails() && self.is_at_its_best() {
            // Its failures are the refusals that its tuner is answering already.
            Cause::DownstreamWait
        } else if self.mostly_fails() {
            Cause::Failing
        } else if self.tenant.as_ref().is_some_and(|tenant| tenant.is_noisy) {
            Cause::NoisyTenant
        } else if self.threads_are_busy() && self.cpu_is_full() {
            Cause::CpuSaturated
        } else if self.is_at_its_best() && self.lacks_threads() {
            Cause::DownstreamWait
        } else if slower.is_some() && slower >= busier {
            Cause::SlowTasks
        } else if self.is_held_at_core() && self.downstream_to_spare() {
            Cause::Undersized
        } else if busier.is_some() {
            Cause::TrafficSurge
        } else if self.is_past_deadline() {
            Cause::PastDeadline
        } else if !self.downstream_to_spare() {
            Cause::DownstreamWait
        } else if self.waits_for_keys() {
            Cause::HotKey
        } else if self.lacks_threads() && (self.usual.is_some() || self.tried.is_some()) {
            Cause::Undersized
        } else {
            Cause::Unknown
        }
    }

    /// A few tasks that wait about as long as one runs are what a busy pool looks like.
    pub(super) fn is_backed_up(&self) -> bool {
        let run = self.usual.iter().chain([&self.now]).find_map(|period| period.run_time_seconds);
        let bearable = run.map_or(0.0, |run| 2.0 * run.mean).max(NOTICEABLE);
        let is_felt = |sample: &Sample| {
            let gauges = &sample.gauges;
            gauges.longest_wait_seconds() > bearable || gauges.waiters > 0 || sample.unplaced() > 0
        };
        let has_lasted = match self.episode.course {
            Course::Troubled => true,
            // It would have drained long ago with the threads that it was meant to have.
            Course::Draining => self.is_held_at_core(),
            Course::Calm | Course::Brief => false,
        };
        has_lasted && (self.episode.recent.samples().any(is_felt) || self.patience().is_some())
    }

    /// Whether more runs go wrong than chance explains, or nearly all the work is wasted.
    fn runs_end_badly(&self) -> bool {
        let counts = &self.now.counts;
        let bearable = FAILING * counts.completions() as f64;
        let fails = counts.failures() as f64 > bearable + 2.0 * bearable.sqrt();
        self.episode.spoiled_seconds > 0.0 && (fails || self.now.wasted_share() > WASTING)
    }

    /// Most of the work is wasted because a task needs more than the whole `deadline`, queue or none.
    pub(super) fn outlasts_deadline(&self) -> bool {
        let run = self.own_run_time().map_or(0.0, |run| run.mean);
        let is_too_short = self.now.gauges.deadline_seconds.is_some_and(|it| run >= 0.9 * it);
        is_too_short
            && self.now.wasted_share() >= 0.5
            && (self.is_backed_up() || self.runs_end_badly())
    }

    /// Permits come back much sooner than they used to, after a long wait. A limiter has no other
    /// sign of callers who give up while they hold one.
    pub(super) fn holds_are_cut_short(&self) -> bool {
        let usual = self.usual.as_ref().and_then(|usual| usual.run_time_seconds);
        usual.zip(self.now.run_time_seconds).is_some_and(|(usual, now)| {
            self.is_limiter
                && self.now.gauges.deadline_seconds.is_none()
                && now.mean < 0.8 * usual.mean
                && self.queue_wait() > 2.0 * usual.mean
        })
    }

    /// Most tasks that run return an error of their own, or panic.
    fn mostly_fails(&self) -> bool {
        self.runs_end_badly() && 2 * self.now.counts.errors() > self.now.counts.completions()
    }

    pub(super) fn trouble_seconds(&self) -> f64 {
        let stalled = if self.is_stalled() { self.silent_seconds } else { 0.0 };
        let spoiled = if self.is_backed_up() { 0.0 } else { self.episode.spoiled_seconds };
        self.episode.whole.seconds().max(stalled).max(spoiled)
    }

    /// A task that has run for longer than this is stuck.
    pub(super) fn stuck_after(&self) -> f64 {
        let usual = self.usual.as_ref().and_then(|usual| usual.run_time_seconds);
        stall_seconds(usual).max(STALL)
    }

    pub(super) fn stuck<'a>(&self, facts: &Facts<'a>) -> impl Iterator<Item = &'a RunningTask> {
        let limit = self.stuck_after();
        facts.running.iter().filter(move |task| task.run_time_seconds >= limit)
    }

    /// Nothing finishes, and either work waits or the next task would.
    pub(super) fn is_stalled(&self) -> bool {
        let is_full = self.episode.recent.samples().last().is_some_and(Sample::has_no_free_thread);
        let is_lone = self.now.gauges.usable_threads() == 1 && !self.critical;
        let unqueued = if is_lone { LONE_STALL } else { UNQUEUED_STALL };
        self.silent_seconds >= self.stuck_after()
            && (self.is_backed_up() || is_full && self.silent_seconds >= unqueued)
    }

    /// It may have more threads, and starts none because its queue is not full.
    pub(super) fn is_held_at_core(&self) -> bool {
        let is_held = |sample: &Sample| {
            let gauges = &sample.gauges;
            let may_grow = gauges.max_threads.is_none_or(|most| most > gauges.usable_threads());
            let has_ready_work = gauges.backlog() > gauges.waiting_for_key + gauges.held_back;
            may_grow
                && gauges.adaptive_limit.is_none()
                && has_ready_work
                && sample.has_no_free_thread()
        };
        self.episode.recent.share(is_held) >= 0.7
    }

    /// Its tuner has tried more threads, and they did not help.
    pub(super) fn is_at_its_best(&self) -> bool {
        self.tried.is_some_and(|tried| !tried.more_would_help())
    }

    fn threads_are_busy(&self) -> bool {
        let threads =
            self.episode.recent.mean(|sample| Some(sample.gauges.usable_threads() as f64));
        self.now.mean_busy_threads >= 0.7 * threads.unwrap_or(0.0)
    }

    /// A backlog beside idle threads is waiting for something else, such as a key.
    pub(super) fn lacks_threads(&self) -> bool {
        !self.waits_for_keys()
            && (self.threads_are_busy()
                || self.episode.recent.share(|s| s.has_standing_backlog()) < 0.5)
    }

    /// Every queued task is behind a running one with the same key, so none could take a new thread.
    pub(super) fn waits_for_keys(&self) -> bool {
        let waits = |Sample { gauges, .. }: &Sample| {
            gauges.queued > 0 && gauges.waiting_for_key == gauges.queued
        };
        self.episode.recent.share(waits) >= 0.7
    }

    /// The share of the threads' time that goes on waiting for limiters.
    pub(super) fn limiter_share(&self) -> f64 {
        let waiting: f64 = self.now.limiter_waiters.values().sum();
        // A pool that is nearly idle is not held up by the little that it waits.
        self.now.limiter_share().min(waiting)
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
        let is_tuned = matches!(self.tried, Some(Tried::Saturated(_)));
        let full = if is_tuned { CPU_FULL_WHEN_TUNED } else { CPU_FULL };
        self.cpu_share().is_some_and(|share| share >= full)
            || self.now.process.cpu_throttled_share.is_some_and(|share| share >= THROTTLED)
            || self.is_starved() == Some(true)
    }

    /// Tasks that only compute, on more threads than cores, have all the CPU that there is, even if
    /// other processes keep that below the quota.
    fn is_starved(&self) -> Option<bool> {
        let usual = self.usual.as_ref().filter(|usual| usual.mean_busy_threads > 0.0)?;
        let computing = usual.cpu_cores? / usual.mean_busy_threads;
        let runs = self.now.counts.runs().max(1);
        let cpu_each = self.now.cpu_cores? * self.now.seconds / runs as f64;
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
        let [old, new] = [usual, &self.now].map(|period| period.counts.runs().max(1) as f64);
        let noise = variation * (1.0 / old + 1.0 / new).sqrt();
        self.time_ratio().filter(|ratio| *ratio > 1.3 && ratio.ln() > 2.5 * noise)
    }

    /// How many times more tasks arrive than used to, if that is more than chance or a burst.
    pub(super) fn surge(&self) -> Option<f64> {
        let (before, usual) = (self.episode.baseline.as_ref()?, self.usual.as_ref()?);
        let (old, new) = (usual.arrival_rate, self.now.arrival_rate);
        let variance = before.mean(|s| Some((s.arrivals() / s.seconds - old).powi(2)))?;
        let noise = (variance * (1.0 / usual.seconds + 1.0 / self.now.seconds)).sqrt();
        (new > 1.25 * old && new - old > 2.5 * noise).then(|| new / old.max(1.0 / usual.seconds))
    }

    /// Time that runs out in the queue is the trouble, and not just how a `deadline` sheds load.
    fn is_past_deadline(&self) -> bool {
        let is_handled =
            self.now.gauges.deadline_seconds.is_some() && self.now.wasted_share() < MUCH_WASTE;
        !is_handled && (self.runs_out_of_time() || self.patience().is_some())
    }

    pub(super) fn runs_out_of_time(&self) -> bool {
        share_of_arrivals(&self.now, self.now.counts.expired + self.late_timeouts()) >= 0.01
    }

    /// How long callers wait, if clearly more of them give up than used to.
    pub(super) fn patience(&self) -> Option<f64> {
        let given_up = |period: &Summary| share_of_arrivals(period, period.counts.given_up());
        let usual = self.usual.as_ref().filter(|_| self.episode.was_healthy).map_or(0.0, given_up);
        // A job worker cancels the jobs that it hands back.
        let are_leaving =
            self.now.gauges.job_workers == 0 && given_up(&self.now) >= 0.05 + 2.0 * usual;
        // A high percentile, since a deadline also fails the callers who would have waited longer.
        self.now.patience_seconds.filter(|_| are_leaving).map(|patience| patience.p95)
    }

    /// How long tasks wait for a thread, whether or not they get one.
    pub(super) fn queue_wait(&self) -> f64 {
        let started = self.now.queue_wait_seconds.map_or(0.0, |wait| wait.p95);
        started.max(self.now.gauges.oldest_wait_seconds)
    }

    /// How long a task takes if it is left to finish, and does not have to wait for a limiter.
    pub(super) fn own_run_time(&self) -> Option<Percentiles> {
        let usual = self.usual.as_ref().and_then(|usual| usual.run_time_seconds);
        let Some(now) = self.now.run_time_seconds else { return usual };
        // Tasks that stop when they are cancelled look shorter than they are.
        let is_cut_short = self.now.wasted_share() >= MUCH_WASTE || self.holds_are_cut_short();
        let scale = 1.0 - self.limiter_share();
        let [mean, p50, p95, p99] = [now.mean, now.p50, now.p95, now.p99].map(|it| it * scale);
        let longer = usual.filter(|usual| is_cut_short && usual.mean > mean);
        longer.or(Some(Percentiles { mean, p50, p95, p99 }))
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
