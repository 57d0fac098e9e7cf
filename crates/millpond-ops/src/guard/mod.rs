//! Whether a change did harm: a pure function of the windows before and after it.
//!
//! Every test needs a large relative change and an absolute one that chance cannot explain, so that
//! noise on a healthy pool very seldom reverts a change.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::text::{percent, rate, seconds};
use crate::window::{Counts, Summary, Window};

/// Fewer tasks than this in a window prove nothing.
const ENOUGH_TASKS: u64 = 20;
/// Samples are a second apart. One that is this long has a stop of the whole process in it.
const STOPPED: f64 = 3.0;

/// A guard's progress, and then its verdict.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct GuardReport {
    /// Where it stands.
    pub verdict: Verdict,
    /// How long it watches.
    pub seconds: f64,
    /// How much of that has passed.
    pub watched_seconds: f64,
    /// The reasons for the verdict, with their figures.
    pub findings: Vec<String>,
    /// What it compared.
    pub evidence: Option<Evidence>,
}

impl GuardReport {
    pub(crate) fn watching(length: Duration) -> Self {
        let (verdict, seconds) = (Verdict::Watching, length.as_secs_f64());
        Self { verdict, seconds, watched_seconds: 0.0, findings: Vec::new(), evidence: None }
    }
}

/// What a guard made of a change.
///
/// # Findings
///
/// A guard compares whole one-second samples from before and after the change. A change that is
/// made during trouble is compared with the trouble alone.
///
/// | Finding | Rule |
/// |---|---|
/// | Goodput | Goodput fell by over 20% and by over three standard errors, while demand held: tasks or jobs waited in 80% of the samples, or arrivals kept 80% of their rate and over 10% of them got no result |
/// | Failures | The share of tasks that failed or panicked rose by over half, by over one point, and by over three standard errors |
/// | Rejections, timeouts, cancellations | The same, for each of these; rejections include tasks that are discarded or expire |
/// | Wait | The p95 queue wait, or the oldest queued task's if longer, is over three times what it was, plus three mean run times (at least 20 ms) |
/// | CPU | The pool's CPU rose by 0.1 core beyond the larger of 30% and three standard errors |
/// | Limiter wait | The wait on a limiter, for each task, is over 1.5 times what it was, plus 10 ms |
/// | Gauge | A [downstream gauge](crate::DownstreamGauge) averages at least its `saturated_at`, and over 1.5 times what it did |
///
/// An overloaded pool loses tasks whatever is set. So if over 4% of the arrivals went unanswered
/// before the change, failures, rejections, timeouts and cancellations count only if goodput also
/// fell by over 10%. Cancellations do not count in a pool that has a job worker.
///
/// # From findings to a verdict
///
/// The first two findings are harm. The rest are costs, which a pool that does more work may well
/// have. The first row that fits decides, and a revert is a new revision.
///
/// | Case | Verdict | The change |
/// |---|---|---|
/// | Later changes set all of its keys again | `superseded` | stays |
/// | The process restarted first | `reverted` | is undone |
/// | Under 20 tasks before; or under 20 after, with no lasting backlog | `inconclusive` | stays |
/// | A new or lower `deadline`, after which runs are longer, as many threads are busy, and little is wasted: callers had been leaving in the middle | `kept` | stays |
/// | Harm | `reverted` | is undone |
/// | Goodput fell by over a third, and either demand did too or the tasks were too few to rule out chance | `inconclusive` | stays |
/// | No costs, or goodput rose by over 10% | `kept`, but `inconclusive` if the process was stopped for 2 s or more | stays |
/// | Costs, but arrivals rose by over 25% | `inconclusive` | stays |
/// | Costs | `reverted` | is undone |
///
/// # Other changes meanwhile
///
/// A guard continues through other changes, reloads and expiries, and reverts only the keys that
/// its own change set. A pause stops the guard's clock until the backlog from the pause has gone.
///
/// When two guarded changes overlap and there is harm, the earlier is reverted, unless it had shown
/// itself harmless before the later came. After a revert, the other guard starts over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Verdict {
    /// Its window is not over.
    Watching,
    /// Nothing got clearly worse.
    Kept,
    /// It did harm, and was undone.
    Reverted,
    /// There was too little traffic to judge, or too different, or the process was stopped. The
    /// change stays.
    Inconclusive,
    /// Another change of the same keys came before the verdict.
    Superseded,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The two periods that a guard compared.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Evidence {
    /// Up to the change.
    pub before: Summary,
    /// From the change.
    pub after: Summary,
}

/// Whether a longer wait in the queue can be the change's doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Waits {
    Count,
    /// Something else has left a backlog.
    Inherited,
}

pub(crate) fn judge(
    before: &Window,
    after: &Window,
    waits: Waits,
) -> (Verdict, Vec<String>, Evidence) {
    // Callers who wait for their tasks slow down with the pool, so demand also shows as a backlog.
    let pressed = after.share(|sample| sample.gauges.backlog() > 0);
    // Evidence goes into the history file, which is no place for the names of customers.
    let figures = |it: &Window| Summary { hot_key: None, heaviest_tenant: None, ..it.summary() };
    // A change that is made in trouble is compared with the trouble, not with the calm before it.
    let trouble = crate::diagnose::present_trouble(before);
    let evidence =
        Evidence { before: figures(trouble.as_ref().unwrap_or(before)), after: figures(after) };
    let longest = before.samples().chain(after.samples()).map(|it| it.seconds).fold(0.0, f64::max);
    match evidence.verdict(pressed, waits) {
        (Verdict::Kept, _) if longest >= STOPPED => {
            let stop = format!("the process was stopped for about {}", seconds(longest.round()));
            (Verdict::Inconclusive, vec![stop], evidence)
        }
        (verdict, findings) => (verdict, findings, evidence),
    }
}

fn tasks(period: &Summary) -> u64 {
    period.counts.submitted.max(period.counts.completions()) + period.gauges.backlog() as u64
}

impl Evidence {
    /// `pressed` is the share of the later period that had a backlog.
    pub(crate) fn verdict(&self, pressed: f64, waits: Waits) -> (Verdict, Vec<String>) {
        let (Self { before, after }, pressed) = (self, pressed >= 0.8);
        if tasks(before) < ENOUGH_TASKS || (tasks(after) < ENOUGH_TASKS && !pressed) {
            let finding = format!(
                "too little traffic to judge: {} tasks before and {} after, where each needs \
                 {ENOUGH_TASKS}",
                tasks(before),
                tasks(after)
            );
            return (Verdict::Inconclusive, vec![finding]);
        }
        if let Some(finding) = self.work_is_no_longer_cut_short() {
            return (Verdict::Kept, std::iter::once(finding).chain(self.shorter_wait()).collect());
        }
        let gained = after.goodput_rate > 1.1 * before.goodput_rate;
        let surged = after.arrival_rate > 1.25 * before.arrival_rate;
        let errors = self.more_lost("failures", Counts::errors);
        let mut harm: Vec<_> = [self.less_goodput(pressed), errors].into_iter().flatten().collect();
        // A pool that gets more done may well cost more, and queue more, for it.
        let costs = [
            self.longer_wait().filter(|_| waits == Waits::Count),
            self.more_lost("rejections", Counts::turned_away),
            self.more_lost("timeouts", |counts| counts.timed_out),
            // A job worker cancels the jobs that it hands back, and none is lost by that.
            self.more_lost("cancellations", Counts::given_up)
                .filter(|_| after.gauges.job_workers == 0),
            self.more_cpu(),
        ];
        let mut costs: Vec<_> = costs.into_iter().flatten().chain(self.downstream()).collect();
        if !gained && (!surged || !harm.is_empty()) {
            harm.append(&mut costs);
        }
        let (old, new) = (rate(before.arrival_rate), rate(after.arrival_rate));
        let (good_before, good_after) = (rate(before.goodput_rate), rate(after.goodput_rate));
        if !harm.is_empty() {
            (Verdict::Reverted, harm)
        } else if self.goodput_fell_below(2.0 / 3.0) {
            // Demand that fell with it may be a cause, or callers who have gone elsewhere.
            let fall = format!(
                "goodput fell from {good_before} to {good_after}, but arrivals went from {old} to \
                 {new}, which may be why"
            );
            (Verdict::Inconclusive, vec![fall])
        } else if after.goodput_rate < before.goodput_rate * 2.0 / 3.0 {
            let fall = format!(
                "goodput fell from {good_before} to {good_after}, but with so few tasks that may be \
                 chance; use a longer guard"
            );
            (Verdict::Inconclusive, vec![fall])
        } else if !gained && !costs.is_empty() {
            costs.push(format!("but arrivals rose from {old} to {new}, which may be why"));
            (Verdict::Inconclusive, costs)
        } else {
            let summary =
                format!("goodput {good_before} → {good_after}, with arrivals {old} → {new}");
            let all = std::iter::once(summary)
                .chain(self.shorter_wait())
                .chain(self.shedding())
                .chain(costs);
            (Verdict::Kept, all.collect())
        }
    }

    /// A caller who gives up while it holds a permit returns that early, which looks like a success.
    /// So the cure can look like a fall in goodput. But a deadline cannot make work slower: if as much
    /// is busy as before, and little of it is late, the runs are longer because they now finish.
    fn work_is_no_longer_cut_short(&self) -> Option<String> {
        let Self { before, after } = self;
        let deadline = after.gauges.deadline_seconds?;
        let (old, new) = (before.run_time_seconds?.mean, after.run_time_seconds?.mean);
        let is_cure = before.gauges.deadline_seconds.is_none_or(|old| deadline < old)
            && before.gauges.max_threads == after.gauges.max_threads
            && before.queue_wait_seconds?.p50 > deadline / 2.0
            && after.mean_busy_threads >= 0.9 * before.mean_busy_threads
            && after.wasted_share() < 0.1
            && after.counts.errors() <= before.counts.errors();
        (is_cure && new > 1.1 * old && self.goodput_fell_below(0.9)).then(|| {
            let (old, new) = (seconds(old), seconds(new));
            format!("runs take {new}, where they took {old}: callers no longer leave in the middle")
        })
    }

    /// What a change that is kept under overload has cost.
    fn shedding(&self) -> Option<String> {
        let [old, new] = [&self.before, &self.after]
            .map(|it| it.counts.turned_away() as f64 / it.counts.submitted.max(1) as f64);
        (new > old + 0.01 && self.before.is_overloaded())
            .then(|| format!("it is overloaded, and now turns away {} of tasks", percent(new)))
    }

    /// Whether goodput is below this share of what it was, by more than chance.
    fn goodput_fell_below(&self, share: f64) -> bool {
        let Self { before, after } = self;
        let (old, new) = (before.goodput_rate, after.goodput_rate);
        let noise = (old / before.seconds + new / after.seconds).sqrt();
        new < share * old && old - new > 3.0 * noise
    }

    fn less_goodput(&self, pressed: bool) -> Option<String> {
        let Self { before, after } = self;
        let (old, new) = (before.goodput_rate, after.goodput_rate);
        let unmet =
            after.arrival_rate >= 0.8 * before.arrival_rate && new < 0.9 * after.arrival_rate;
        ((pressed || unmet) && self.goodput_fell_below(0.8)).then(|| {
            format!("goodput fell from {} to {} under the same demand", rate(old), rate(new))
        })
    }

    /// The queue waits before and after. A task that never starts is in no percentile.
    fn waits(&self) -> [f64; 2] {
        [&self.before, &self.after].map(|period| {
            let started = period.queue_wait_seconds.map_or(0.0, |wait| wait.p95);
            started.max(period.gauges.oldest_wait_seconds)
        })
    }

    fn shorter_wait(&self) -> Option<String> {
        let [old, new] = self.waits();
        (old > 2.0 * new + 0.02)
            .then(|| format!("queue wait (p95) fell from {} to {}", seconds(old), seconds(new)))
    }

    fn longer_wait(&self) -> Option<String> {
        let [old, new] = self.waits();
        let run = self.before.run_time_seconds.map_or(0.0, |run| run.mean);
        (new > 3.0 * old + (3.0 * run).max(0.02))
            .then(|| format!("queue wait (p95) rose from {} to {}", seconds(old), seconds(new)))
    }

    /// Whether a larger share of the tasks is lost in one way.
    fn more_lost(&self, what: &str, lost: fn(&Counts) -> u64) -> Option<String> {
        // Under overload some tasks are lost whatever is set, if only by waiting without end. To
        // lose them sooner, or in another way, is no harm while as many are served.
        if self.before.is_overloaded() && !self.goodput_fell_below(0.9) {
            return None;
        }
        let [(old, old_all), (new, new_all)] = [&self.before, &self.after].map(|period| {
            let part = lost(&period.counts);
            (part as f64, period.counts.submitted.max(part).max(1) as f64)
        });
        let pooled = (old + new) / (old_all + new_all);
        let noise = (pooled * (1.0 - pooled) * (1.0 / old_all + 1.0 / new_all)).sqrt();
        let (old, new) = (old / old_all, new / new_all);
        (new > 1.5 * old && new - old > (3.0 * noise).max(0.01))
            .then(|| format!("{what} rose from {} to {} of tasks", percent(old), percent(new)))
    }

    fn more_cpu(&self) -> Option<String> {
        let (old, new) = (self.before.cpu_cores?, self.after.cpu_cores?);
        // Both the number of tasks and their lengths vary by chance.
        let variance = |period: &Summary| 2.0 / period.counts.returned.max(1) as f64;
        let noise = (variance(&self.before) + variance(&self.after)).sqrt();
        (new > old * (1.0 + (3.0 * noise).max(0.3)) + 0.1)
            .then(|| format!("CPU rose from {old:.2} to {new:.2} cores"))
    }

    fn downstream(&self) -> Vec<String> {
        let Self { before, after } = self;
        let each = |period: &Summary, limiter: &str| {
            let waiters = period.limiter_waiters.get(limiter).unwrap_or(&0.0);
            waiters * period.seconds / period.counts.started.max(1) as f64
        };
        let limiters = after.limiter_waiters.keys().filter_map(|name| {
            let (old, new) = (each(before, name), each(after, name));
            (new > 1.5 * old + 0.01).then(|| {
                let (old, new) = (seconds(old), seconds(new));
                format!("the wait on limiter {name:?} rose from {old} to {new} a task")
            })
        });
        let gauges = after.downstream.iter().filter_map(|gauge| {
            let (name, new) = (&gauge.name, gauge.value);
            let old = before.downstream.iter().find(|other| other.name == *name)?.value;
            (new >= gauge.saturated_at && new > 1.5 * old)
                .then(|| format!("downstream gauge {name:?} rose from {old:.1} to {new:.1}"))
        });
        limiters.chain(gauges).collect()
    }
}

#[cfg(test)]
mod tests;
