//! An instance's calls to the store. They follow one another, so it needs one connection.

use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use super::host::Host;
use super::presence::{Presence, Progress, Stage};
use crate::Verdict;
use crate::fleet::budget::{BudgetLease, BudgetSummary, divide};
use crate::fleet::identity::Identity;
use crate::fleet::judge::verdict_so_far;
use crate::fleet::revision::{FleetAction, FleetRevision};
use crate::fleet::roster::Report;
use crate::fleet::store::{FleetStore, Neighbour, Renewal, ShareRequest};
use crate::model::FleetHealth;

const BEAT: Duration = Duration::from_secs(1);
/// While permits are on their way from one instance to another.
const QUICK_BEAT: Duration = Duration::from_millis(250);
/// Quick heartbeats slow down as the fleet grows, so that all make about 200 calls a second.
const QUICK_BEAT_PER_INSTANCE: Duration = Duration::from_millis(5);
/// The least wait after a call has failed.
const RETRY: Duration = Duration::from_millis(400);
/// How long the permits of a process that is exiting stay reserved.
const EXIT_LEASE: Duration = Duration::from_secs(1);

pub(in crate::fleet) struct Heartbeat<S> {
    store: Arc<S>,
    me: Arc<Identity>,
    host: Host,
    presence: Arc<Presence>,
    leases: Vec<BudgetLease>,
    turn: u64,
    /// The last revision, with what the store called it when it was fetched.
    last: Option<(Option<(u64, SystemTime)>, FleetRevision)>,
    progress: Progress,
    reported: Option<Instant>,
    judged: Option<Instant>,
    /// It is the one that ends rollouts. Two that think so do no harm, as only one revision wins.
    is_first: bool,
    /// A warning, if its neighbour looks like another service.
    stranger: Option<String>,
    /// When the calls began to fail, if the last one did.
    failing_since: Option<Instant>,
    last_failure: Option<Instant>,
    /// When the store last heard that it is leaving, and how many permits were then out.
    last_farewell: Option<(Instant, u32)>,
}

impl<S: FleetStore> Heartbeat<S> {
    pub(super) fn new(
        store: Arc<S>,
        me: Arc<Identity>,
        host: Host,
        presence: Arc<Presence>,
        leases: Vec<BudgetLease>,
    ) -> Self {
        let heartbeat = Self {
            store,
            me,
            host,
            presence,
            leases,
            turn: 0,
            last: None,
            progress: Progress::default(),
            reported: None,
            judged: None,
            is_first: false,
            stranger: None,
            failing_since: None,
            last_failure: None,
            last_farewell: None,
        };
        let cut_off = heartbeat.cut_off("its database has not answered yet");
        heartbeat.presence.lock().health.cut_off = Some(cut_off);
        heartbeat
    }

    /// Whether the instance has the fleet's settings and its first shares.
    pub(in crate::fleet) fn is_ready(&self) -> bool {
        self.progress.has_followed && self.leases.iter().all(BudgetLease::is_served)
    }

    /// Does one round of calls, and says how long to wait before the next.
    pub(in crate::fleet) fn beat(&mut self, now: Instant) -> Result<Duration, S::Error> {
        let mut state = self.presence.lock();
        if mem::take(&mut state.has_news) {
            self.progress = state.progress.clone();
            self.reported = None;
        }
        drop(state);
        let beaten = self.call_store(now);
        self.note_outcome(beaten.as_ref().err(), now);
        beaten
    }

    /// How long to wait after a round that failed. A new connection costs the database more than a
    /// heartbeat, so a large fleet that tried again at once would keep a slow database down.
    pub(in crate::fleet) fn retry_pause(&self, now: Instant) -> Duration {
        let sizes = self.leases.iter().filter_map(|lease| Some(lease.summary()?.instances));
        let spread = QUICK_BEAT_PER_INSTANCE.saturating_mul(sizes.max().unwrap_or(0));
        let longest = spread.max(BEAT).min(self.me.config.lease / 3);
        let failing = self.failing_since.map_or(Duration::ZERO, |since| now - since);
        failing.min(longest).max(RETRY)
    }

    fn call_store(&mut self, now: Instant) -> Result<Duration, S::Error> {
        let requests = self.leases.iter_mut().map(|lease| lease.request(now)).collect();
        let renewal = self.renewal(requests);
        let renewed = self.store.renew(&renewal)?;
        let mut since_divisions: Vec<Duration> = Vec::new();
        for (lease, answer) in self.leases.iter_mut().zip(renewed.shares) {
            since_divisions.push(answer.as_ref().map_or(Duration::ZERO, |it| it.since_division));
            if let Some(answer) = answer {
                lease.accept(answer, now);
            }
        }

        let mut pause = BEAT;
        for (lease, since_division) in self.leases.iter().zip(since_divisions) {
            let pace = if lease.is_unsettled() { quick_beat(lease.summary()) } else { BEAT };
            // It is a little shorter, so that an instance which is alone divides at each heartbeat.
            let gap = pace.mul_f64(0.8);
            let has_new_grant = since_division >= gap && self.divide(lease, gap)?;
            pause = pause.min(if has_new_grant { Duration::ZERO } else { pace });
        }
        if self.last.as_ref().is_none_or(|(stamp, _)| *stamp != renewed.revision) {
            let last = self.store.last_revision()?;
            self.presence.update(|state| state.revision = Some(last.clone()));
            self.last = Some((renewed.revision, last));
        }
        self.report(now)?;
        self.end_rollout(now)?;
        Ok(pause)
    }

    fn renewal(&mut self, shares: Vec<ShareRequest>) -> Renewal {
        let config = &self.me.config;
        let lease =
            self.leases.iter().map(BudgetLease::reservation).fold(config.lease, Duration::max);
        self.turn += 1;
        Renewal {
            id: self.me.id.clone(),
            instance: self.me.instance.clone(),
            turn: self.turn,
            lease,
            // The margin is for running work, and for clocks that run at different speeds.
            floor_lease: config.floor_life.mul_f64(1.01) + lease,
            floor_part: config.floor_part,
            is_leaving: false,
            shares,
        }
    }

    /// Divides a budget, unless another instance just has. It is true if its own grant changed.
    fn divide(&self, lease: &BudgetLease, gap: Duration) -> Result<bool, S::Error> {
        let Some(ledger) = self.store.begin_division(lease.name(), gap)? else { return Ok(false) };
        let division = divide(lease.name(), &ledger);
        if !division.grants.is_empty() || lease.summary() != Some(&division.summary) {
            self.store.finish_division(lease.name(), &division)?;
        }
        Ok(division.grants.iter().any(|grant| grant.id == self.me.id))
    }

    fn report(&mut self, now: Instant) -> Result<(), S::Error> {
        let is_fresh = |at: Instant| now - at + BEAT < self.me.period();
        // Until the follower has had a revision, there is nothing true to say of it.
        if !self.progress.has_followed || self.reported.is_some_and(is_fresh) {
            return Ok(());
        }
        let Progress { applied, refusal, mut warnings, outcome, .. } = self.progress.clone();
        warnings.extend(self.stranger.clone());
        let report = Report {
            name: self.me.instance.clone(),
            program: self.me.program.clone(),
            labels: self.me.labels.clone(),
            revision: applied,
            refusal,
            warnings,
            pools: self.host.pool_reports(),
        };
        let lease = self.me.config.lease;
        let neighbour = self.store.report(&self.me.id, lease, &report, outcome.as_ref())?;
        self.is_first = neighbour.as_ref().is_none_or(|neighbour| neighbour.is_last);
        self.stranger =
            neighbour.and_then(|Neighbour { report: other, .. }| stranger(&report, &other));
        self.reported = Some(now);
        Ok(())
    }

    /// Promotes or rolls back the rollout in progress, if it has a verdict.
    fn end_rollout(&mut self, now: Instant) -> Result<(), S::Error> {
        // If the database was down, the canaries are silent through no fault of theirs.
        let was_cut_off = self.last_failure.is_some_and(|at| now - at < self.me.config.lease);
        let has_just_judged = self.judged.is_some_and(|at| now - at < BEAT - QUICK_BEAT);
        if !self.is_first || was_cut_off || has_just_judged {
            return Ok(());
        }
        let Some((_, last @ FleetRevision { rollout: Some(rollout), .. })) = &self.last else {
            return Ok(());
        };
        self.judged = Some(now);
        let (verdict, findings) = verdict_so_far(&*self.store, rollout, &self.store.roster()?)?;
        let end = match verdict {
            Verdict::Reverted => last.end_rollout(FleetAction::Rollback),
            Verdict::Kept if !rollout.hold => last.end_rollout(FleetAction::Promote),
            _ => None,
        };
        let Some(mut next) = end else { return Ok(()) };
        next.reason = Some(findings.join("; "));
        self.store.append(&next).map(drop)
    }

    /// Updates the health, and logs the start and the end of an outage.
    fn note_outcome(&mut self, failure: Option<&S::Error>, now: Instant) {
        match (failure, self.failing_since) {
            (Some(error), None) => {
                millpond::report!(warn, target: "millpond", %error, "cannot reach the fleet, and will keep trying");
            }
            (None, Some(since)) => {
                tracing::info!(target: "millpond", after = ?(now - since), "can reach the fleet again");
            }
            _ => {}
        }
        self.failing_since = failure.map(|_| self.failing_since.unwrap_or(now));
        self.last_failure = failure.map(|_| now).or(self.last_failure);

        let disagreements = self.leases.iter().filter_map(|it| it.summary()?.disagreement.clone());
        let lack = |lease: &BudgetLease| match failure {
            Some(_) => lease.exhaustion(),
            None => lease.starvation(now),
        };
        let health = FleetHealth {
            cut_off: failure.map(|error| self.cut_off(&error.to_string())),
            no_permits: self.leases.iter().filter_map(lack).collect(),
            is_leaving: false,
            warnings: disagreements.chain(self.stranger.clone()).collect(),
        };
        let before = mem::replace(&mut self.presence.lock().health, health.clone());
        for warning in health.warnings.iter().filter(|it| !before.warnings.contains(it)) {
            millpond::report!(warn, target: "millpond", warning, "the fleet's instances differ");
        }
    }

    fn cut_off(&self, why: &str) -> String {
        let outlooks = self.leases.iter().map(|lease| format!("; {}", lease.outlook()));
        format!("this instance is cut off from its fleet: {why}{}", String::from_iter(outlooks))
    }

    /// Stops taking permits, and frees those that are back. It is true once there is no more to do.
    pub(in crate::fleet) fn farewell(&mut self, now: Instant, is_exiting: bool) -> bool {
        let requests: Vec<ShareRequest> =
            self.leases.iter_mut().map(BudgetLease::farewell).collect();
        let still_out: u32 = requests.iter().map(|request| request.held).sum();
        let is_known =
            self.last_farewell.is_some_and(|(at, out)| out == still_out && now - at < BEAT);
        if is_known && !is_exiting {
            return false;
        }
        let usual = self.renewal(requests);
        let renewal = Renewal {
            lease: match still_out {
                0 => Duration::ZERO,
                _ if is_exiting => EXIT_LEASE,
                _ => usual.lease,
            },
            // The row stays for a while, so that a renewal that was delayed cannot make it anew.
            floor_lease: usual.lease,
            is_leaving: true,
            ..usual
        };
        let is_told = self.tell_of_leaving(&renewal).is_ok();
        self.last_farewell = is_told.then_some((now, still_out));
        self.failing_since = (!is_told).then(|| self.failing_since.unwrap_or(now));
        let has_left = is_told && still_out == 0;
        self.presence.update(|state| {
            state.attempted = if is_exiting { Stage::Exiting } else { Stage::Leaving };
            state.has_left = has_left;
        });
        let has_given_up =
            self.failing_since.is_some_and(|since| now - since >= self.me.config.lease);
        has_left || is_exiting || has_given_up
    }

    fn tell_of_leaving(&self, renewal: &Renewal) -> Result<(), S::Error> {
        self.store.renew(renewal)?;
        if self.last_farewell.is_none() {
            self.store.leave_roster(&self.me.id)?;
        }
        for lease in &self.leases {
            self.divide(lease, quick_beat(lease.summary()) / 2)?;
        }
        Ok(())
    }
}

/// However its thread ends, nobody must go on waiting for it.
impl<S> Drop for Heartbeat<S> {
    fn drop(&mut self) {
        let cut_off = "this instance is cut off from its fleet: its heartbeat has stopped";
        self.presence.update(|state| {
            state.has_ended = true;
            state.health.cut_off = Some(cut_off.to_owned());
        });
    }
}

fn quick_beat(summary: Option<&BudgetSummary>) -> Duration {
    let instances = summary.map_or(0, |summary| summary.instances);
    QUICK_BEAT_PER_INSTANCE.saturating_mul(instances).clamp(QUICK_BEAT, BEAT)
}

/// A warning, if another program would get the same settings.
fn stranger(mine: &Report, other: &Report) -> Option<String> {
    let mut programs = [mine.program.as_ref()?, other.program.as_ref()?];
    programs.sort_unstable();
    let [first, second] = programs;
    let shared = mine.pools.keys().find(|name| other.pools.contains_key(*name))?;
    (first != second).then(|| {
        format!(
            "the programs {first:?} and {second:?} are in one fleet, so its settings for \
             {shared:?} reach both; if these are different services, give each its own `name` in \
             [fleet]"
        )
    })
}
