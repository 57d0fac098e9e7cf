//! One limiter's share of a budget, as its own instance sees it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use millpond::{Histogram, Limiter, Quota};

use super::ledger::BudgetSummary;
use crate::config::{FleetConfig, MAX_BUDGET};
use crate::fleet::store::{ShareAnswer, ShareRequest};

/// The part of a lease that is used. The rest is for running work to end in.
const USED: f64 = 0.8;
/// How long a peak of demand counts, so that quick heartbeats do not see mere gaps in it.
const MEMORY: Duration = Duration::from_millis(800);
/// For how long a long hold of a permit lengthens the lease, and by how much at most.
const HOLD_MEMORY: Duration = Duration::from_secs(3600);
const LONGEST_HOLD: Duration = Duration::from_secs(300);

pub(in crate::fleet) struct BudgetLease {
    limiter: Limiter,
    configured: u32,
    lease: Duration,
    floor_life: Duration,
    quota: Arc<Quota>,
    peaks: VecDeque<(Instant, u32)>,
    /// All holds of a permit as of the last request.
    holds: Histogram,
    /// Recent holds that no later one has exceeded, so the longest is first.
    long_holds: VecDeque<(Instant, Duration)>,
    share: Allowance,
    floor: Allowance,
    /// When the last request was made, on the limiter's clock.
    asked: Duration,
    /// What that request said.
    demand: u32,
    held: u32,
    summary: Option<BudgetSummary>,
    /// The first and the last time that callers came, since it last had a share.
    refusing: Option<(Instant, Instant)>,
}

#[derive(Clone, Copy, Default)]
struct Allowance {
    permits: u32,
    /// On the limiter's clock.
    until: Duration,
}

impl Allowance {
    fn at(self, now: Duration) -> u32 {
        if now < self.until { self.permits } else { 0 }
    }
}

impl BudgetLease {
    pub(in crate::fleet) fn new(limiter: Limiter, config: &FleetConfig, quota: Arc<Quota>) -> Self {
        Self {
            configured: config.budgets[limiter.name()],
            limiter,
            lease: config.lease,
            floor_life: config.floor_life,
            quota,
            peaks: VecDeque::new(),
            holds: Histogram::default(),
            long_holds: VecDeque::new(),
            share: Allowance::default(),
            floor: Allowance::default(),
            asked: Duration::ZERO,
            demand: 0,
            held: 0,
            summary: None,
            refusing: None,
        }
    }

    pub(in crate::fleet) fn name(&self) -> &str {
        self.limiter.name()
    }

    /// What the next renewal says.
    pub(in crate::fleet) fn request(&mut self, now: Instant) -> ShareRequest {
        self.peaks.retain(|&(at, _)| now - at < MEMORY);
        self.peaks.push_back((now, narrow(self.quota.take_demand())));
        self.demand = self.peaks.iter().map(|&(_, peak)| peak).max().unwrap_or(0);
        self.note_holds(now);
        self.asked = self.quota.now();
        let floor = self.floor.at(self.asked);
        self.held = self.enforce().max(self.share.at(self.asked)).max(floor);
        self.to_request(floor)
    }

    fn note_holds(&mut self, now: Instant) {
        let holds = self.limiter.snapshot().hold_time;
        let longest = holds.since(&self.holds).buckets().last().map(|(bound, _)| bound);
        self.holds = holds;
        self.long_holds.retain(|&(at, hold)| now - at < HOLD_MEMORY && Some(hold) > longest);
        self.long_holds.extend(longest.map(|hold| (now, hold)));
    }

    /// How long the store must keep its share: until work that starts at the last moment has ended.
    pub(in crate::fleet) fn reservation(&self) -> Duration {
        let longest = self.long_holds.front().map_or(Duration::ZERO, |&(_, hold)| hold);
        self.lease.max(self.lease.mul_f64(USED) + longest.min(LONGEST_HOLD))
    }

    /// Refuses all callers from now on, and says how many permits are still out.
    pub(in crate::fleet) fn farewell(&mut self) -> ShareRequest {
        self.share = Allowance::default();
        self.floor = Allowance::default();
        self.demand = 0;
        self.held = narrow(self.quota.close("has left its fleet"));
        self.to_request(0)
    }

    fn to_request(&self, floor: u32) -> ShareRequest {
        let Self { configured, demand, held, .. } = *self;
        ShareRequest { budget: self.name().to_owned(), configured, demand, held, floor }
    }

    /// Puts the answer to the last request in force.
    pub(in crate::fleet) fn accept(&mut self, answer: ShareAnswer, now: Instant) {
        let share_ends = self.asked + self.lease.mul_f64(USED);
        self.share = Allowance { permits: answer.share, until: share_ends };
        self.floor = Allowance { permits: answer.floor, until: self.asked + self.floor_life };
        self.enforce();
        self.summary = answer.summary;
        self.refusing = match self.refusing {
            _ if answer.share > 0 => None,
            earlier if self.demand > 0 => Some((earlier.map_or(now, |(first, _)| first), now)),
            earlier => earlier.filter(|&(_, last)| now - last < self.lease),
        };
    }

    /// Gives the permits that are out.
    fn enforce(&self) -> u32 {
        narrow(self.quota.grant([self.share, self.floor].map(|it| (it.permits as usize, it.until))))
    }

    pub(in crate::fleet) fn summary(&self) -> Option<&BudgetSummary> {
        self.summary.as_ref()
    }

    /// Whether it has a share, or the budget is 0.
    pub(in crate::fleet) fn is_served(&self) -> bool {
        self.share.permits > 0 || self.summary().is_some_and(|summary| summary.permits == 0)
    }

    /// Whether it wants more than its share, or has permits to give back.
    pub(in crate::fleet) fn is_unsettled(&self) -> bool {
        !self.is_served() || self.demand.max(self.held) > self.share.permits
    }

    /// What to say if its callers have had no permit for a whole lease.
    pub(in crate::fleet) fn starvation(&self, now: Instant) -> Option<String> {
        self.refusing.filter(|&(first, _)| now - first >= self.lease)?;
        let BudgetSummary { permits, instances, .. } = self.summary()?;
        Some(format!(
            "limiter {:?} has callers, but no share of its budget of {permits} for {instances} \
             instances; see who holds it with `millpond fleet budget`",
            self.name()
        ))
    }

    /// What to say if the instance is cut off, and its share and its floor have both ended.
    pub(in crate::fleet) fn exhaustion(&self) -> Option<String> {
        let now = self.quota.now();
        (self.share.at(now) == 0 && self.floor.at(now) == 0).then(|| {
            format!("limiter {:?} gives no permits until the fleet's database answers", self.name())
        })
    }

    /// What becomes of it while the instance is cut off.
    pub(in crate::fleet) fn outlook(&self) -> String {
        let (name, now) = (self.name(), self.quota.now());
        match (self.share.at(now), self.floor.at(now)) {
            (0, 0) => format!("limiter {name:?} has no permits"),
            (0, floor) => format!("limiter {name:?} is down to its floor of {floor}"),
            (share, floor) => format!("limiter {name:?} will fall from {share} permits to {floor}"),
        }
    }
}

fn narrow(permits: usize) -> u32 {
    permits.min(MAX_BUDGET as usize) as u32
}
