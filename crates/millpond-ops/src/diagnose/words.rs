//! A diagnosis in plain words, each with its figures.

use super::episode::Course;
use super::evidence::{Evidence, task_seconds};
use super::remedy::kind_in;
use super::{Cause, Facts};
use crate::Resource;
use crate::text::{number, percent, rate, seconds};

pub(super) struct Words<'a> {
    pub(super) evidence: &'a Evidence,
    pub(super) facts: &'a Facts<'a>,
    pub(super) cause: Cause,
    pub(super) kinds: &'a [String],
}

fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

impl Words<'_> {
    fn is_pool(&self) -> bool {
        self.facts.resource == Resource::Pool
    }

    fn threads(&self, n: usize) -> String {
        count(n, if self.is_pool() { "thread" } else { "permit" })
    }

    fn culprit(&self) -> String {
        self.kinds.first().map_or("the tasks".to_owned(), |kind| format!("{kind:?} tasks"))
    }

    pub(super) fn summary(&self) -> String {
        let Evidence { now, episode, .. } = self.evidence;
        let (threads, backlog) = (self.threads(now.gauges.threads), now.gauges.backlog());
        let known = |words: Option<String>| words.unwrap_or_default();
        match self.cause {
            Cause::Healthy => match episode.course {
                Course::Calm => "There is no lasting backlog.".into(),
                Course::Draining => format!("A backlog of {backlog} is draining."),
                Course::Brief => format!("A backlog of {backlog} is only seconds old."),
                Course::Troubled => "It is busy, but nothing waits for long.".into(),
            },
            Cause::Stalled => known(self.stall()),
            Cause::DownstreamWait => known(self.downstream().into_iter().next()),
            Cause::CpuSaturated => known(self.cpu()),
            Cause::SlowTasks => known(self.slowdown()),
            Cause::TrafficSurge => known(self.surge()),
            Cause::PastDeadline => known(self.deadline()),
            Cause::Undersized => format!(
                "With {threads} it finishes {} of the {} that arrive, which is its usual traffic.",
                rate(now.completion_rate),
                rate(now.arrival_rate)
            ),
            Cause::Unknown if episode.recent.len() == 0 => "There are no samples yet.".into(),
            Cause::Unknown if now.gauges.paused => format!("It is paused, with {backlog} waiting."),
            Cause::Unknown if !self.evidence.lacks_threads() => format!(
                "{backlog} tasks wait although only {} of {threads} are busy, as behind one key.",
                number(now.mean_busy_threads)
            ),
            Cause::Unknown => "It is backed up, and there are too few samples to say why.".into(),
        }
    }

    /// Everything else that is worth knowing.
    pub(super) fn findings(&self, summary: &str) -> Vec<String> {
        let mut findings = Vec::new();
        if self.evidence.is_in_trouble() {
            findings.extend([self.backlog(), self.refusals()].into_iter().flatten());
            findings.extend(self.downstream());
            findings.extend([self.cpu(), self.slowdown(), self.surge()].into_iter().flatten());
            findings.extend([self.deadline(), self.unused_max()].into_iter().flatten());
            if !self.evidence.episode.was_healthy {
                findings.push(
                    "It has not been seen healthy, so \"usual\" is only how it began.".into(),
                );
            }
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
                seconds(now.gauges.oldest_wait_seconds),
                seconds(episode.whole.seconds().round())
            )
        })
    }

    fn refusals(&self) -> Option<String> {
        let counts = &self.evidence.now.counts;
        let share = (counts.rejected + counts.discarded) as f64 / counts.submitted.max(1) as f64;
        (share > 0.0).then(|| format!("{} of arrivals are turned away.", percent(share)))
    }

    fn failures(&self) -> Option<String> {
        let counts = &self.evidence.now.counts;
        let share = counts.failures() as f64 / counts.completions().max(1) as f64;
        (share >= 0.05).then(|| format!("{} of tasks fail, panic or time out.", percent(share)))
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

    fn cpu(&self) -> Option<String> {
        let now = &self.evidence.now;
        let (used, quota) = (now.process.cpu_cores?, now.process.cpu_quota_cores?);
        let own = now.cpu_cores.map(|own| format!(", {} of them in this pool", number(own)));
        self.evidence.cpu_is_full().then(|| {
            let (used, quota, own) = (number(used), number(quota), own.unwrap_or_default());
            format!("There is no CPU to spare: the process uses {used} of {quota} cores{own}.")
        })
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
            "Tasks".into(),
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
        let now = &self.evidence.now;
        let late = now.counts.expired + now.counts.timed_out + now.counts.cancelled;
        let share = percent((late as f64 / now.counts.submitted.max(1) as f64).min(1.0));
        let wait = now.queue_wait_seconds.map_or(0.0, |wait| wait.p95);
        let wait = seconds(wait.max(now.gauges.oldest_wait_seconds));
        self.evidence
            .is_past_deadline()
            .then(|| format!("Tasks wait {wait}, and {share} run out of time or are given up on."))
    }

    fn unused_max(&self) -> Option<String> {
        let gauges = &self.evidence.now.gauges;
        let max = gauges.max_threads.filter(|max| *max > gauges.threads)?;
        (self.is_pool() && self.evidence.lacks_threads() && !gauges.paused).then(|| {
            let threads = gauges.threads;
            format!("It has {threads} of {max} threads: it only grows once the queue is full.")
        })
    }

    pub(super) fn advice(&self, needed: Option<usize>, suggested: Option<usize>) -> String {
        let (now, culprit) = (&self.evidence.now, self.culprit());
        let advice = match self.cause {
            Cause::Healthy => return "Nothing to do.".into(),
            Cause::Stalled => format!(
                "Find what {culprit} are blocked on, and give that call a timeout. More would get \
                 stuck the same way."
            ),
            Cause::DownstreamWait => "Relieve what it waits for: send it less, or re-divide its \
                budget among its users. More threads would only wait too."
                .into(),
            Cause::CpuSaturated => {
                "Do less work, or add machines. More threads would only share the same CPU.".into()
            }
            Cause::SlowTasks => format!(
                "Find what made {culprit} slow: their code or a dependency. More at once would \
                 press on it harder."
            ),
            Cause::TrafficSurge => {
                format!("Limit the rate of {culprit}, scale out, or store the work to do later.")
            }
            Cause::PastDeadline => {
                let wait = now.queue_wait_seconds.map(|wait| wait.p50);
                let time = now.gauges.queue_timeout_seconds.or(wait).unwrap_or(0.0);
                let fits = (now.completion_rate * time / 2.0).max(1.0) as usize;
                let key = if self.is_pool() { "queue_capacity" } else { "max_waiters" };
                format!(
                    "Fail fast: shorten the queue to what can start in time, about {key}={fits}."
                )
            }
            Cause::Undersized => String::new(),
            Cause::Unknown if now.gauges.paused => "Resume it.".into(),
            Cause::Unknown if !self.evidence.lacks_threads() => {
                "Look for a key that many tasks share. More threads would stay idle.".into()
            }
            Cause::Unknown => "Ask again in a few seconds.".into(),
        };
        format!("{advice} {}", self.resize(needed, suggested)).trim().to_owned()
    }

    fn resize(&self, needed: Option<usize>, suggested: Option<usize>) -> String {
        let Some(needed) = needed else { return String::new() };
        if self.facts.held_by_budget {
            return format!(
                "It needs {}, more than its share of the fleet's budget. If the resource can take \
                 it, raise that with `millpond fleet budget`.",
                self.threads(needed)
            );
        }
        let most = self.facts.most_threads.unwrap_or(needed);
        let Some(n) = suggested else {
            return format!("It needs {}, but may have only {most}.", self.threads(needed));
        };
        let short = if n < needed {
            format!(" It needs {needed}, above its bounds.")
        } else {
            String::new()
        };
        match self.evidence.now.gauges.max_threads {
            _ if !self.is_pool() => {
                format!("If the resource can take it, set concurrency={n}.{short}")
            }
            Some(max) if max < n => format!("There is CPU to spare, so set threads={n}.{short}"),
            _ => format!("There is CPU to spare, so set core_threads={n}.{short}"),
        }
    }
}
