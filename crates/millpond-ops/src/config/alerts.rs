//! The alert rules by name, their defaults, and what a document may change in them.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Resource, Section};

/// The rules. Each is a key under `alerts` in the config.
///
/// `docs/alerts.md` has each rule's default threshold and hold. These are the finer conditions.
///
/// - Rates, ratios and percentiles cover the last 10 s, or 4 s for `wasted_work` and
///   `callers_waiting`.
/// - `all_busy` needs every live thread busy for 95% of each second, with no backlog draining. It
///   ignores a lone thread with nothing waiting, and a pool that would start a thread for its next
///   task.
/// - `callers_waiting` is for callers who leave without saying so. It needs more arrivals than
///   answers, a wait of five run times, a caller on 80% of the tasks that queue, and no `deadline`.
/// - `stall` needs work waiting or every thread busy, and also waits for three times the pool's p99
///   run time. A lone thread with nothing waiting gets a minute, unless its pool is `critical`.
/// - `quiet` needs earlier traffic that lasted twice the hold, with no gap above a quarter of the
///   hold, so it never fires for a periodic or unused pool. A hold above 5 minutes counts as 5
///   here.
/// - `fleet_no_permits` fires when a limiter with a budget has had no share for a lease, its floor
///   has ended in an outage, or the program has not joined.
/// - The default `silence` is 5 minutes, or an hour for `quiet`, `config_source` and `jobs_dead`.
/// - Key by key, a pool's own table beats what `critical` implies, which beats `[defaults.alerts]`.
///
/// # When a rule is clear
///
/// Seconds between the threshold and the clear level neither count towards the hold nor restart it,
/// so trouble that comes with every burst adds up. Removing a pool or turning a rule off resolves
/// its alerts. If a warning comes and goes within its silence, one resolved message tells of it.
///
/// | Rule | Clear when |
/// |---|---|
/// | `queue_high` | Below ¾ of the threshold |
/// | `falling_behind` | Below half of the threshold |
/// | `wait_near_timeout` | Below ¾ of the threshold |
/// | `all_busy` | A thread is free, or below 90% |
/// | `stall` | A task returns |
/// | `quiet` | A task arrives |
/// | `failures` | Below half of the threshold, over 20 s |
/// | `timeouts` | Below half of the threshold, over 20 s |
/// | `rejections` | Below half of the threshold, over 20 s |
/// | `wasted_work` | Below half of the threshold, or nothing waits and most tasks meet their deadline |
/// | `callers_waiting` | Below ¾ of the threshold |
/// | `paused` | The pool is resumed |
/// | `executor_blocked` | No task has waited that long for 10 s |
/// | `config_source` | The config is good again |
/// | `fleet_cut_off` | The database answers again |
/// | `fleet_no_permits` | The limiter has a share |
/// | `jobs_late` | Below ¾ of the threshold |
/// | `jobs_backlog` | Below ¾ of the threshold |
/// | `jobs_dead` | Below the threshold |
/// | `jobs_unreadable` | A read succeeds |
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Rule {
    /// The queue is high, and not draining.
    QueueHigh,
    /// Completions are behind arrivals.
    FallingBehind,
    /// The 99th percentile of the queue wait is near the queue timeout.
    WaitNearTimeout,
    /// Every live thread is busy.
    AllBusy,
    /// Threads are busy, and nothing finishes.
    Stall,
    /// A pool that had traffic has none.
    Quiet,
    /// Tasks fail or panic, or a limiter's permits report overloads.
    Failures,
    /// Tasks expire or time out.
    Timeouts,
    /// Tasks are rejected or discarded.
    Rejections,
    /// Work waits while the threads run tasks whose callers have left.
    WastedWork,
    /// More arrives than is answered, and callers wait a long time.
    CallersWaiting,
    /// A pool is paused, and its tasks wait or are turned away.
    Paused,
    /// The settings changed.
    Change,
    /// A guard reverted a change.
    Revert,
    /// The config source is missing, broken or refused.
    ConfigSource,
    /// A durable job has waited too long for a worker.
    JobsLate,
    /// Too many durable jobs are waiting.
    JobsBacklog,
    /// Durable jobs have failed for good.
    JobsDead,
    /// A job queue cannot be read.
    JobsUnreadable,
    /// The instance cannot use its fleet's database.
    FleetCutOff,
    /// A limiter gets no share of its budget, as when the program has not joined its fleet.
    FleetNoPermits,
    /// New tasks wait long in a watched executor, as when a Tokio runtime is blocked.
    ExecutorBlocked,
}

impl Rule {
    /// Each with its key.
    pub(crate) const ALL: [(Self, &'static str); 22] = [
        (Self::QueueHigh, "queue_high"),
        (Self::FallingBehind, "falling_behind"),
        (Self::WaitNearTimeout, "wait_near_timeout"),
        (Self::AllBusy, "all_busy"),
        (Self::Stall, "stall"),
        (Self::Quiet, "quiet"),
        (Self::Failures, "failures"),
        (Self::Timeouts, "timeouts"),
        (Self::Rejections, "rejections"),
        (Self::WastedWork, "wasted_work"),
        (Self::CallersWaiting, "callers_waiting"),
        (Self::Paused, "paused"),
        (Self::Change, "change"),
        (Self::Revert, "revert"),
        (Self::ConfigSource, "config_source"),
        (Self::JobsLate, "jobs_late"),
        (Self::JobsBacklog, "jobs_backlog"),
        (Self::JobsDead, "jobs_dead"),
        (Self::JobsUnreadable, "jobs_unreadable"),
        (Self::FleetCutOff, "fleet_cut_off"),
        (Self::FleetNoPermits, "fleet_no_permits"),
        (Self::ExecutorBlocked, "executor_blocked"),
    ];

    pub(crate) fn is_event(self) -> bool {
        matches!(self, Self::Change | Self::Revert)
    }

    /// Whether it means that callers get nothing, and so is critical in any pool.
    pub(crate) fn is_critical(self) -> bool {
        matches!(
            self,
            Self::Stall | Self::WastedWork | Self::CallersWaiting | Self::ExecutorBlocked
        )
    }

    /// Whether only `[defaults.alerts]` can tune it, since it is about no section of the config.
    pub(super) fn is_for_registry(self) -> bool {
        matches!(
            self,
            Self::ConfigSource | Self::FleetCutOff | Self::FleetNoPermits | Self::ExecutorBlocked
        )
    }

    pub(crate) fn is_for_jobs(self) -> bool {
        matches!(self, Self::JobsLate | Self::JobsBacklog | Self::JobsDead | Self::JobsUnreadable)
    }

    /// A limiter that is full and has waiters is doing its job, so it has fewer rules.
    pub(super) fn applies_to(self, resource: Resource) -> bool {
        match self {
            _ if self.is_for_registry() || self.is_for_jobs() => false,
            Self::QueueHigh
            | Self::FallingBehind
            | Self::Stall
            | Self::Failures
            | Self::Rejections
            | Self::WastedWork => true,
            _ => self.is_event() || resource == Resource::Pool,
        }
    }

    pub(super) fn usual(self) -> Policy {
        let share = |share| Some(Threshold::Share(share));
        let (threshold, hold) = match self {
            Self::QueueHigh => (share(0.8), 10),
            Self::FallingBehind => (share(0.1), 20),
            Self::WaitNearTimeout => (share(0.8), 15),
            Self::AllBusy => (None, 30),
            Self::Stall => (None, 15),
            Self::Quiet => (None, 60),
            Self::Failures => (share(0.1), 15),
            Self::Timeouts => (share(0.05), 15),
            Self::Rejections => (share(0.01), 15),
            Self::WastedWork => (share(0.25), 5),
            Self::CallersWaiting => (Some(Threshold::Time(Duration::from_secs(2))), 5),
            Self::Paused => (None, 60),
            Self::Change | Self::Revert => (None, 0),
            Self::ConfigSource => (None, 10),
            Self::JobsLate => (Some(Threshold::Time(Duration::from_secs(300))), 30),
            Self::JobsBacklog => (Some(Threshold::Tasks(10_000)), 60),
            Self::JobsDead => (Some(Threshold::Tasks(1)), 0),
            Self::JobsUnreadable => (None, 30),
            Self::FleetCutOff => (None, 2),
            Self::FleetNoPermits => (None, 10),
            Self::ExecutorBlocked => (Some(Threshold::Time(Duration::from_millis(500))), 5),
        };
        let lasting = matches!(self, Self::Quiet | Self::ConfigSource | Self::JobsDead);
        let minutes = if lasting { 60 } else { 5 };
        Policy {
            enabled: true,
            threshold,
            hold: Duration::from_secs(hold),
            silence: Duration::from_secs(60 * minutes),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Threshold {
    /// From 0 to 1.
    Share(f64),
    /// Or jobs, for a queue of either.
    Tasks(usize),
    /// For a wait.
    Time(Duration),
}

/// How one rule is set for one pool.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Policy {
    pub(crate) enabled: bool,
    pub(crate) threshold: Option<Threshold>,
    pub(crate) hold: Duration,
    pub(crate) silence: Duration,
}

/// What one table says of one rule. The rest is inherited.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Tuning {
    pub(super) enabled: bool,
    pub(super) threshold: Option<Threshold>,
    pub(super) hold: Option<Duration>,
    pub(super) silence: Option<Duration>,
}

pub(crate) type Tunings = BTreeMap<Rule, Tuning>;

impl Policy {
    /// The built-in default, under `[defaults.alerts]`.
    pub(crate) fn shared(rule: Rule, defaults: &Tunings) -> Self {
        rule.usual().tuned(defaults.get(&rule))
    }

    /// For a pool: the shared policy, under what `critical` implies, under its own table.
    pub(crate) fn of(rule: Rule, defaults: &Tunings, section: &Section) -> Self {
        let mut policy = Self::shared(rule, defaults);
        if rule == Rule::Rejections && section.critical {
            let threshold = Some(Threshold::Share(0.0));
            policy = Self { enabled: true, threshold, hold: Duration::ZERO, ..policy };
        }
        policy.enabled &= rule.applies_to(section.resource);
        policy.tuned(section.alerts.get(&rule))
    }

    pub(crate) fn tuned(self, tuning: Option<&Tuning>) -> Self {
        tuning.map_or(self, |tuning| Self {
            enabled: tuning.enabled,
            threshold: tuning.threshold.or(self.threshold),
            hold: tuning.hold.unwrap_or(self.hold),
            silence: tuning.silence.unwrap_or(self.silence),
        })
    }
}
