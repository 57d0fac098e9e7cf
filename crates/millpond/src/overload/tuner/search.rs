//! Coarse tuning: doubles or halves the limit until throughput stops following it.
//!
//! Below the backend's knee, throughput is in proportion to the threads. So from one level that is
//! below it and the best throughput seen, Little's law gives the knee itself.

use std::ops::RangeInclusive;

use super::input::{Ending, Run, Situation};
use super::measurement::Measurement;
use super::pairs::Direction;
use super::story::{Finding, Reason};
use super::tally::{Comparison, Level, Tally};

/// From this elasticity, two levels are mostly below the knee.
const RISING: f64 = 0.6;
/// Below this one, both are probably above it.
const FALLING: f64 = -0.1;
/// A level is measured for this many runs and run times.
const RUNS: f64 = 16.0;
const RUN_TIMES: f64 = 3.0;
/// A level that has run this many times longer than expected is given up on.
const PATIENCE: f64 = 30.0;

/// What sets a search off.
#[derive(Clone, Copy, Debug)]
pub(super) enum Cause {
    /// Work waits, and nothing is known yet.
    Cold,
    /// The run time has doubled, so those of the first level are partly from before that.
    Jump,
    /// Most runs are late. They may have been cut short, so their times tell nothing.
    Late,
    /// Several steps in a row have gone the same way.
    Steps(Finding),
}

pub(super) enum Progress {
    Measuring,
    /// It has gone on to another limit.
    Stepped,
    /// The best limit, as nearly as it can tell, and what is known of going above it.
    Found(f64, Reason, Option<Finding>),
    /// This level has told it nothing. This is the limit to go back to, and what had led there.
    GaveUp(usize, Option<Reason>),
}

#[derive(Clone, Debug)]
pub(super) struct Search {
    direction: Direction,
    /// The level before this one. After a jump, it is filled by the runs that are still finishing.
    previous: Level,
    is_previous_open: bool,
    was_previous_late: bool,
    /// The logarithm of the previous level's throughput, less that of the best level so far.
    shortfall: f64,
    /// Why the first level has been left behind.
    reason: Option<Reason>,
    /// The latest comparison that has kept the search going.
    finding: Option<Finding>,
    limit: usize,
    began: f64,
    /// When the first of this level's runs started, with the busy time by the next look.
    first_start: Option<f64>,
    busy_from: Option<(f64, f64)>,
    tally: Tally,
    late: f64,
    /// The runs that began at the previous level and ended in this one.
    leftovers: Tally,
}

impl Search {
    /// Starts with a step from `from` to `limit`.
    pub(super) fn new(from: Level, limit: usize, cause: Cause, now: f64) -> Self {
        let (reason, finding) = match cause {
            Cause::Cold | Cause::Jump => (None, None),
            Cause::Late => (Some(Reason::Late(from.limit)), None),
            Cause::Steps(finding) => (Some(Reason::Found(finding)), Some(finding)),
        };
        Self {
            direction: if limit > from.limit { Direction::Up } else { Direction::Down },
            previous: from,
            is_previous_open: matches!(cause, Cause::Jump),
            was_previous_late: matches!(cause, Cause::Late),
            shortfall: 0.0,
            reason,
            finding,
            limit,
            began: now,
            first_start: None,
            busy_from: None,
            tally: Tally::default(),
            late: 0.0,
            leftovers: Tally::default(),
        }
    }

    pub(super) fn limit(&self) -> usize {
        self.limit
    }

    pub(super) fn run_time(&self) -> Option<f64> {
        self.tally.mean().or(self.previous.tally.mean())
    }

    pub(super) fn record(&mut self, Run { kind, seconds, ending, count, .. }: Run, now: f64) {
        let (started, count) = (now - seconds, f64::from(count));
        if started < self.began {
            return self.leftovers.add(kind, seconds, count);
        }
        self.first_start = Some(self.first_start.map_or(started, |first| first.min(started)));
        self.tally.add(kind, seconds, count);
        if ending == Ending::Late {
            self.late += count;
        }
    }

    /// `measurement` began with this level, and `bounds` holds the limit in.
    pub(super) fn look(
        &mut self,
        pool: &Situation<'_>,
        measurement: &Measurement,
        bounds: &RangeInclusive<usize>,
    ) -> Progress {
        let now = pool.now;
        let expected = self.run_time().unwrap_or(0.0) * (RUNS / self.limit as f64).max(1.0);
        let Some(level) = self.level(pool, measurement) else {
            let is_hopeless = now - self.began > (PATIENCE * expected).max(2.0);
            return if is_hopeless {
                Progress::GaveUp(self.previous.limit, self.reason)
            } else {
                Progress::Measuring
            };
        };
        if self.is_previous_open
            && self.leftovers.mean() > self.previous.tally.mean()
            && self.leftovers.count() >= 4.0
        {
            self.previous.tally = self.leftovers.clone();
        }
        let is_late = self.late > self.tally.count() / 2.0;
        match self.direction {
            Direction::Up if is_late => {
                Progress::Found(self.previous.limit as f64, Reason::Late(level.limit), None)
            }
            Direction::Up => self.climb(level, now, bounds),
            Direction::Down if is_late => self.flee(level, now, *bounds.start()),
            Direction::Down => self.descend(level, now, bounds),
        }
    }

    /// What this level gives, once it has been measured for long enough.
    fn level(&mut self, pool: &Situation<'_>, measurement: &Measurement) -> Option<Level> {
        let measured = pool.now - self.first_start?;
        let (since, busy_before) = *self.busy_from.get_or_insert((pool.now, pool.busy_seconds));
        let is_enough = self.tally.count() >= RUNS && measured >= RUN_TIMES * self.tally.mean()?;
        (is_enough && pool.now > since).then(|| Level {
            limit: self.limit,
            busy: ((pool.busy_seconds - busy_before) / (pool.now - since)).min(self.limit as f64),
            has_refused: measurement.has_refused(pool),
            tally: self.tally.clone(),
        })
    }

    fn climb(&mut self, level: Level, now: f64, bounds: &RangeInclusive<usize>) -> Progress {
        let (lower, most) = ((self.previous.limit / 2).max(*bounds.start()), *bounds.end());
        let Some(step) = Comparison::of(&self.previous, &level) else {
            return Progress::GaveUp(self.previous.limit, self.reason);
        };
        let is_rising = step.elasticity() >= RISING;
        let finding = self.previous.finding(&level, step.elasticity(), is_rising);
        if self.finding.is_none() && step.elasticity() < FALLING && lower < self.previous.limit {
            // The very first step has done harm, so the knee may be far below where it began.
            *self = Self::new(self.previous.clone(), lower, Cause::Steps(finding), now);
            return Progress::Stepped;
        }
        if !is_rising {
            let knee = self.previous.limit as f64 * step.throughput.max(0.0).exp();
            let reason =
                self.finding.map_or(Reason::Found(finding), |rise| Reason::Climbed(rise, finding));
            return Progress::Found(knee, reason, Some(finding));
        }
        if !level.was_full() || level.limit >= most {
            // If the demand has been met, this leaves room above it.
            let enough = (1.4 * level.busy).clamp(self.previous.limit as f64, level.limit as f64);
            let limit = if level.was_full() { level.limit as f64 } else { enough };
            return Progress::Found(limit, Reason::Found(finding), Some(finding));
        }
        let next = level.limit.saturating_mul(2).min(most);
        *self = Self::new(level, next, Cause::Steps(finding), now);
        Progress::Stepped
    }

    /// Halves a limit at which most runs are late, whatever its throughput.
    fn flee(&mut self, level: Level, now: f64, least: usize) -> Progress {
        let reason = self.reason.unwrap_or(Reason::Late(self.previous.limit));
        if level.limit <= least {
            return Progress::Found(least as f64, reason, None);
        }
        let next = (level.limit / 2).max(least);
        *self = Self { reason: Some(reason), ..Self::new(level, next, Cause::Late, now) };
        Progress::Stepped
    }

    fn descend(&mut self, level: Level, now: f64, bounds: &RangeInclusive<usize>) -> Progress {
        let Some(step) = Comparison::of(&level, &self.previous) else {
            return Progress::GaveUp(self.previous.limit, self.reason);
        };
        let is_rising = step.elasticity() >= RISING && !self.was_previous_late;
        let finding = level.finding(&self.previous, step.elasticity(), is_rising);
        let higher = self.previous.limit.saturating_mul(2).min(*bounds.end());
        if self.is_previous_open && is_rising && higher > self.previous.limit {
            // Fewer threads cost as much as ever, so the backend has only become slower.
            let from = Level { tally: level.tally, ..self.previous.clone() };
            *self = Self::new(from, higher, Cause::Steps(finding), now);
            return Progress::Stepped;
        }

        let reason = self.reason.unwrap_or(Reason::Found(finding));
        let (shortfall, latest) = if self.was_previous_late {
            (0.0, None)
        } else {
            let latest = self.finding.filter(|_| is_rising).or(Some(finding));
            ((self.shortfall - step.throughput).min(0.0), latest)
        };
        if is_rising || level.limit <= *bounds.start() || !level.was_full() {
            let used = if level.was_full() { level.limit as f64 } else { level.busy };
            let knee = (used * (-shortfall).exp()).min(self.previous.limit as f64 * 1.5);
            return Progress::Found(knee, reason, latest);
        }
        let next = (level.limit / 2).max(*bounds.start());
        let fresh = Self::new(level, next, Cause::Cold, now);
        *self = Self { shortfall, reason: Some(reason), finding: latest, ..fresh };
        Progress::Stepped
    }
}
