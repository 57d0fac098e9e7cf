//! Coarse tuning: doubles or halves the limit until throughput stops following it.
//!
//! Below the backend's knee, throughput is in proportion to the threads. So from one level that is
//! below it and the best throughput seen, Little's law gives the knee itself.

use std::ops::RangeInclusive;

use super::pairs::Direction;
use super::tally::{Comparison, Level, Tally};

/// From this elasticity, two levels are mostly below the knee.
const RISING: f64 = 0.6;
/// A level is measured for this many runs and run times.
const RUNS: f64 = 16.0;
const RUN_TIMES: f64 = 3.0;
/// A level that has run this many times longer than expected is given up on.
const PATIENCE: f64 = 30.0;

pub(super) enum Progress {
    Measuring,
    /// The best limit, as nearly as it can tell.
    Found(f64),
}

#[derive(Clone, Debug)]
pub(super) struct Search {
    direction: Direction,
    /// The level before this one. After a jump, it is filled by the runs that are still finishing.
    previous: Level,
    is_previous_open: bool,
    /// The logarithm of the previous level's throughput, less that of the best level so far.
    shortfall: f64,
    limit: usize,
    began: f64,
    /// When the first of this level's runs started, with the busy time by the next look.
    first_start: Option<f64>,
    busy_from: Option<(f64, f64)>,
    tally: Tally,
    /// The runs that began at the previous level and ended in this one.
    leftovers: Tally,
}

impl Search {
    /// Starts with a step from `from` to `limit`. With `has_jumped`, the run times of `from` are
    /// partly from before a change in the backend.
    pub(super) fn new(from: Level, limit: usize, has_jumped: bool, now: f64) -> Self {
        Self {
            direction: if limit > from.limit { Direction::Up } else { Direction::Down },
            previous: from,
            is_previous_open: has_jumped,
            shortfall: 0.0,
            limit,
            began: now,
            first_start: None,
            busy_from: None,
            tally: Tally::default(),
            leftovers: Tally::default(),
        }
    }

    pub(super) fn limit(&self) -> usize {
        self.limit
    }

    pub(super) fn run_time(&self) -> Option<f64> {
        self.tally.mean().or(self.previous.tally.mean())
    }

    pub(super) fn record(&mut self, kind: usize, seconds: f64, now: f64) {
        let started = now - seconds;
        if started < self.began {
            return self.leftovers.add(kind, seconds);
        }
        self.first_start = Some(self.first_start.map_or(started, |first| first.min(started)));
        self.tally.add(kind, seconds);
    }

    /// `busy_seconds` is the thread time since the start, and `bounds` holds the limit in.
    pub(super) fn look(
        &mut self,
        now: f64,
        busy_seconds: f64,
        bounds: &RangeInclusive<usize>,
    ) -> Progress {
        let expected = self.run_time().unwrap_or(0.0) * (RUNS / self.limit as f64).max(1.0);
        let Some(level) = self.level(now, busy_seconds) else {
            let is_hopeless = now - self.began > (PATIENCE * expected).max(2.0);
            return if is_hopeless {
                Progress::Found(self.previous.limit as f64)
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
        match self.direction {
            Direction::Up => self.climb(level, now, *bounds.end()),
            Direction::Down => self.descend(level, now, bounds),
        }
    }

    /// What this level gives, once it has been measured for long enough.
    fn level(&mut self, now: f64, busy_seconds: f64) -> Option<Level> {
        let measured = now - self.first_start?;
        let (since, busy_before) = *self.busy_from.get_or_insert((now, busy_seconds));
        let is_enough = self.tally.count() >= RUNS && measured >= RUN_TIMES * self.tally.mean()?;
        (is_enough && now > since).then(|| Level {
            limit: self.limit,
            busy: ((busy_seconds - busy_before) / (now - since)).min(self.limit as f64),
            tally: self.tally.clone(),
        })
    }

    fn climb(&mut self, level: Level, now: f64, most: usize) -> Progress {
        let Some(step) = Comparison::of(&self.previous, &level) else {
            return Progress::Found(self.previous.limit as f64);
        };
        if step.elasticity() < RISING {
            return Progress::Found(self.previous.busy * step.throughput.max(0.0).exp());
        }
        if !level.was_full() || level.limit >= most {
            return Progress::Found(level.limit as f64);
        }
        let next = (2 * level.limit).min(most);
        *self = Self::new(level, next, false, now);
        Progress::Measuring
    }

    fn descend(&mut self, level: Level, now: f64, bounds: &RangeInclusive<usize>) -> Progress {
        let Some(step) = Comparison::of(&level, &self.previous) else {
            return Progress::Found(self.previous.limit as f64);
        };
        let shortfall = (self.shortfall - step.throughput).min(0.0);
        if step.elasticity() >= RISING && self.is_previous_open {
            // Fewer threads cost as much as ever, so the backend has only become slower.
            let next = (2 * self.previous.limit).min(*bounds.end());
            if step.elasticity() > 0.8 && next > self.previous.limit {
                *self = Self::new(
                    Level { tally: level.tally, ..self.previous.clone() },
                    next,
                    false,
                    now,
                );
                return Progress::Measuring;
            }
        }
        let knee = level.busy * (-shortfall).exp();
        if step.elasticity() >= RISING || level.limit <= *bounds.start() || !level.was_full() {
            return Progress::Found(knee.min(self.previous.limit as f64 * 1.5));
        }
        let next = (level.limit / 2).max(*bounds.start());
        *self = Self { shortfall, ..Self::new(level, next, false, now) };
        Progress::Measuring
    }
}
