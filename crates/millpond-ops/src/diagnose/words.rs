//! What a diagnosis found, in plain words, each with its figures.

use super::episode::Course;
use super::evidence::{Evidence, task_seconds};
use super::remedy::kind_in;
use super::tried::Tried;
use super::{Cause, Facts};
use crate::Resource;
use crate::text::{count, number, percent, rate, seconds};

pub(super) struct Words<'a> {
    pub(super) evidence: &'a Evidence,
    pub(super) facts: &'a Facts<'a>,
    pub(super) cause: Cause,
    pub(super) kinds: &'a [String],
}

impl Words<'_> {
    pub(super) fn is_pool(&self) -> bool {
        self.facts.resource == Resource::Pool
    }

    pub(super) fn threads(&self, n: usize) -> String {
        count(n, if self.is_pool() { "thread" } else { "permit" })
    }

    pub(super) fn culprit(&self) -> String {
        self.kinds.first().map_or("the tasks".to_owned(), |kind| format!("{kind:?} tasks"))
    }

    pub(super) fn summary(&self) -> String {
        let Evidence { now, episode, .. } = self.evidence;
        let (threads, backlog) = (self.threads(now.gauges.usable_threads()), now.gauges.backlog());
        let known = |words: Option<String>| words.unwrap_or_default();
        match self.cause {
            Cause::Healthy => match episode.course {
                Course::Calm => "There is no lasting backlog.".into(),
                Course::Draining => format!("A backlog of {backlog} is draining."),
                Course::Brief => format!("A backlog of {backlog} is only seconds old."),
                Course::Troubled => "It is busy, but nothing waits for long.".into(),
            },
            Cause::Stalled => known(self.stall()),
            Cause::DownstreamWait => {
                known(self.downstream().into_iter().next().or_else(|| self.tuner()))
            }
            Cause::CpuSaturated => known(self.cpu()),
            Cause::SlowTasks => known(self.slowdown()),
            Cause::TrafficSurge => known(self.surge()),
            Cause::PastDeadline => known(self.deadline()),
            Cause::Failing => known(self.failures().or_else(|| self.waste())),
            Cause::HotKey => self.hot_key().unwrap_or_else(|| {
                format!("A backlog of {backlog} waits for a few keys, which each run one task at a time.")
            }),
            Cause::NoisyTenant => known(self.noisy_tenant()),
            Cause::Undersized => self.unused_max().unwrap_or_else(|| self.shortfall()),
            Cause::Unknown if episode.recent.len() == 0 => "There are no samples yet.".into(),
            Cause::Unknown if now.gauges.paused => format!("It is paused, with {backlog} waiting."),
            Cause::Unknown if !self.evidence.lacks_threads() => format!(
                "Work has had to wait, although only {} of {threads} are busy.",
                number(now.mean_busy_threads)
            ),
            Cause::Unknown => "It is backed up, and there are too few samples to say why.".into(),
        }
    }

    /// Everything else that is worth knowing.
    pub(super) fn findings(&self, summary: &str) -> Vec<String> {
        let mut findings = Vec::new();
        if self.evidence.is_backed_up() {
            findings.extend([self.waste(), self.backlog(), self.refusals()].into_iter().flatten());
            findings.extend([self.hot_key(), self.noisy_tenant()].into_iter().flatten());
            findings.extend(self.downstream());
            findings.extend([self.cpu(), self.slowdown(), self.surge()].into_iter().flatten());
            findings.extend(
                [self.deadline(), self.unused_max(), self.tuner(), self.hold()]
                    .into_iter()
                    .flatten(),
            );
            if !self.evidence.episode.was_healthy {
                findings.push(
                    "It has not been seen healthy, so \"usual\" is only how it began.".into(),
                );
            }
        } else if self.cause != Cause::Healthy {
            findings.extend([self.waste(), self.slowdown()].into_iter().flatten());
        }
        findings.extend([self.stall(), self.stuck(), self.failures()].into_iter().flatten());
        findings.retain(|finding| finding != summary);
        findings
    }

    fn backlog(&self) -> Option<String> {
        let Evidence { now, episode, .. } = self.evidence;
        (now.gauges.backlog() > 0).then(|| {
            format!(
                "{} waiting, the oldest for {}; the trouble has lasted {}.",
                now.gauges.backlog(),
                seconds(now.gauges.longest_wait_seconds()),
                seconds(episode.whole.seconds().round())
            )
        })
    }

    fn shortfall(&self) -> String {
        let now = &self.evidence.now;
        let (threads, done) =
            (self.threads(now.gauges.usable_threads()), rate(now.completion_rate));
        match now.gauges.jobs_waiting {
            0 if now.gauges.waiters > 0 => {
                format!("With {threads} it finishes {done}, and holds its submitters to that pace.")
            }
            0 => format!(
                "With {threads} it finishes {done} of the {} that arrive, which is its usual traffic.",
                rate(now.arrival_rate)
            ),
            jobs => format!("With {threads} it finishes {done}, and {jobs} jobs wait for it."),
        }
    }

    fn waste(&self) -> Option<String> {
        let now = &self.evidence.now;
        (now.wasted_share() >= 0.05).then(|| {
            format!(
                "Goodput is {}: {} of the work is for callers who have left.",
                rate(now.goodput_rate),
                percent(now.wasted_share())
            )
        })
    }

    fn hot_key(&self) -> Option<String> {
        let key = self.evidence.hot_key.as_ref()?;
        let waiting = count(key.queued, "task");
        Some(format!("Key {:?} has {waiting} in line, and runs one at a time.", key.name))
    }

    fn noisy_tenant(&self) -> Option<String> {
        let (tenant, gauges) = (&self.evidence.tenant.as_ref()?.load, &self.evidence.now.gauges);
        Some(format!(
            "Tenant {:?} has {} of the {} queued tasks, and {} of {}.",
            tenant.name,
            tenant.queued,
            gauges.queued.max(tenant.queued),
            tenant.running,
            self.threads(gauges.usable_threads())
        ))
    }

    fn refusals(&self) -> Option<String> {
        let counts = &self.evidence.now.counts;
        let share = (counts.rejected + counts.discarded) as f64 / counts.submitted.max(1) as f64;
        (share > 0.0).then(|| format!("{} of arrivals are turned away.", percent(share)))
    }

    fn failures(&self) -> Option<String> {
        let counts = &self.evidence.now.counts;
        let share = counts.failures() as f64 / counts.completions().max(1) as f64;
        let fate = if self.is_pool() {
            "tasks fail, panic or time out"
        } else {
            "its permits report an answer of \"too many\""
        };
        (share >= 0.05).then(|| format!("{} of {fate}.", percent(share)))
    }

    fn stall(&self) -> Option<String> {
        let (time, busy) = (self.evidence.silent_seconds, self.evidence.now.gauges.busy_threads);
        self.evidence.is_stalled().then(|| {
            format!(
                "Nothing has finished for {}, with {} taken.",
                seconds(time.round()),
                self.threads(busy)
            )
        })
    }

    fn stuck(&self) -> Option<String> {
        let oldest = self.evidence.stuck(self.facts).next()?;
        let id = oldest.id.as_ref().map(|id| format!(" (id {id:?})")).unwrap_or_default();
        Some(format!(
            "{} running far longer than usual; the oldest is {:?}{id}, for {}, from {}.",
            count(self.evidence.stuck(self.facts).count(), "task"),
            oldest.kind,
            seconds(oldest.run_time_seconds),
            oldest.location
        ))
    }

    fn downstream(&self) -> Vec<String> {
        let now = &self.evidence.now;
        let busiest = now.limiter_waiters.iter().max_by(|a, b| a.1.total_cmp(b.1));
        let limiter = busiest.filter(|_| self.evidence.limiter_share() >= 0.15).map(|(name, _)| {
            let share = percent(self.evidence.limiter_share());
            format!("Its threads spend {share} of their time waiting for limiter {name:?}.")
        });
        let gauges = self.evidence.saturated_gauges().map(|gauge| {
            let (name, value, full) =
                (&gauge.name, number(gauge.value), number(gauge.saturated_at));
            format!("Downstream, {name:?} is saturated: it reads {value}, and is full from {full}.")
        });
        limiter.into_iter().chain(gauges).collect()
    }

    fn tuner(&self) -> Option<String> {
        let tried = self.evidence.tried?;
        let (limit, words) = (self.evidence.now.gauges.adaptive_limit?, tried.words());
        let subject = if self.is_pool() { "What its tasks call" } else { "Its resource" };
        Some(match tried {
            Tried::Saturated(_) if self.cause != Cause::DownstreamWait => {
                format!("Its adaptive limit stays near {limit}, because {words}.")
            }
            Tried::Saturated(_) | Tried::Refused(_) => format!("{subject} is saturated: {words}."),
            Tried::Rising(_) | Tried::AtMost(_) => {
                format!("{subject} can take more at once: {words}.")
            }
        })
    }

    fn hold(&self) -> Option<String> {
        let tuning = self.facts.tuning.as_ref().filter(|tuning| tuning.is_held)?;
        Some(format!(
            "Its adaptive limit is being held at {}, as by a guard or a pause.",
            tuning.limit
        ))
    }

    fn cpu(&self) -> Option<String> {
        let now = &self.evidence.now;
        let (used, quota) = (now.process.cpu_cores?, now.process.cpu_quota_cores?);
        let own = now.cpu_cores.map(|own| format!(", {} of them in this pool", number(own)));
        let throttled = now.process.cpu_throttled_share.filter(|share| *share >= 0.05);
        let throttled = throttled.map(|share| {
            format!("Its container runs out of its CPU quota in {} of the periods.", percent(share))
        });
        if !self.evidence.cpu_is_full() {
            return throttled;
        }
        let (used, quota, own) = (number(used), number(quota), own.unwrap_or_default());
        let full =
            format!("There is no CPU to spare: the process uses {used} of {quota} cores{own}.");
        Some([Some(full), throttled].into_iter().flatten().collect::<Vec<_>>().join(" "))
    }

    fn slowdown(&self) -> Option<String> {
        let (evidence, ratio) = (self.evidence, self.evidence.slowdown()?);
        let usual = task_seconds(evidence.usual.as_ref()?)?;
        let of_kind =
            self.kinds.first().filter(|_| self.cause == Cause::SlowTasks).and_then(|kind| {
                let time = |period| kind_in(period, kind)?.mean_run_time_seconds;
                Some((self.culprit(), time(evidence.usual.as_ref())?, time(Some(&evidence.now))?))
            });
        let (who, old, new) = of_kind.filter(|(_, old, new)| *new > 1.3 * old).unwrap_or((
            if self.is_pool() { "Tasks" } else { "Holders of its permits" }.into(),
            usual,
            usual * ratio,
        ));
        (!evidence.is_stalled())
            .then(|| format!("{who} take {}, up from {}.", seconds(new), seconds(old)))
    }

    fn surge(&self) -> Option<String> {
        let (now, usual) = (&self.evidence.now, self.evidence.usual.as_ref()?);
        self.evidence.surge().map(|_| {
            let (new, old) = (rate(now.arrival_rate), rate(usual.arrival_rate));
            format!(
                "Arrivals are at {new}, up from {old}; it finishes {}.",
                rate(now.completion_rate)
            )
        })
    }

    fn deadline(&self) -> Option<String> {
        let (evidence, counts) = (self.evidence, &self.evidence.now.counts);
        let share = |tasks: u64| percent((tasks as f64 / counts.submitted.max(1) as f64).min(1.0));
        let wait = seconds(evidence.queue_wait());
        if evidence.outlasts_deadline() {
            let (run, deadline) =
                (evidence.own_run_time()?.mean, evidence.now.gauges.deadline_seconds?);
            return Some(format!(
                "Tasks take {}, and the deadline is {}.",
                seconds(run),
                seconds(deadline)
            ));
        }
        if evidence.holds_are_cut_short() {
            return Some(format!(
                "Callers wait {wait}, and then return their permits early, as if they had given up. \
                 The real goodput is then far lower than it looks."
            ));
        }
        if let Some(patience) = evidence.patience() {
            let (gone, patience) = (share(counts.given_up()), seconds(patience));
            return Some(format!(
                "Tasks wait {wait}, and {gone} of callers give up, after about {patience}."
            ));
        }
        let has_no_limit =
            evidence.now.gauges.deadline_seconds.is_none() && !evidence.runs_out_of_time();
        if has_no_limit && evidence.now.serves_callers() && evidence.queue_wait() >= 1.0 {
            return Some(format!(
                "Callers wait {wait} for a thread. If they leave by then without saying so, the real \
                 goodput is far lower than it looks."
            ));
        }
        let late = share(counts.expired + counts.timed_out);
        evidence
            .runs_out_of_time()
            .then(|| format!("Tasks wait {wait}, and {late} are shed or run out of time."))
    }

    fn unused_max(&self) -> Option<String> {
        let gauges = &self.evidence.now.gauges;
        let most = gauges.max_threads.map_or("unbounded".to_owned(), |most| most.to_string());
        self.evidence.is_held_at_core().then(|| {
            format!(
                "It has only {}, although max_threads is {most}: without growth=threads-first, it \
                 grows only once its queue is full.",
                self.threads(gauges.usable_threads())
            )
        })
    }
}
