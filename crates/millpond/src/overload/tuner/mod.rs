//! Chooses how many tasks run at once, by experiment. It reads no clock and takes no lock, so it
//! runs as well in virtual time.
//!
//! While work waits, it alternates a slightly higher and a slightly lower limit (`phases.rs`),
//! compares their run times (`tally.rs`), and steps when the answer is clear (`pairs.rs`). When the
//! best limit seems far off, it doubles or halves instead (`search.rs`). It remembers no baseline,
//! so there is none to drift.

#![allow(clippy::exhaustive_structs, reason = "a simulation fills in these records")]

mod pairs;
mod phases;
mod search;
mod tally;
#[cfg(test)]
mod tests;

use std::ops::RangeInclusive;
use std::{fmt, mem};

use pairs::{Direction, Pairs, Verdict};
use phases::{Phase, Phases};
use search::{Progress, Search};
use tally::{Comparison, Level, Tally};

/// A settled limit is tested in only one pair of this many.
const SETTLED_PAIRS: u64 = 4;
/// How long a limit that was refused, or found too high, is remembered, in seconds.
const ROOF_LIFE: f64 = 5.0;
const KNEE_LIFE: f64 = 30.0;
/// How often a limit that is not used comes down.
const IDLE_REVIEW: f64 = 10.0;

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ending {
    /// It did its work.
    InTime,
    /// It did its work, but took longer than the whole deadline.
    Late,
    /// Its dependency answered "too many".
    Overloaded,
}

/// A run that has ended. One that failed for another reason says nothing, and is not reported.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    /// The row of its kind.
    pub kind: usize,
    /// How long it ran.
    pub seconds: f64,
    /// How many were running once it had started.
    pub running: usize,
    /// How it ended.
    pub ending: Ending,
}

/// The pool at one moment. Times are in seconds.
pub struct Situation<'a> {
    /// By a clock that never steps.
    pub now: f64,
    /// Since the epoch.
    pub wall: f64,
    /// The thread time since the start, that of unfinished runs included.
    pub busy_seconds: f64,
    /// Whether any work waits.
    pub has_backlog: bool,
    /// Counts the stuck tasks: those that have run for longer than this, and than twice any deadline.
    pub count_stuck: &'a dyn Fn(f64) -> usize,
}

impl fmt::Debug for Situation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Situation").field("now", &self.now).finish_non_exhaustive()
    }
}

/// The part of a phase that is measured, after the runs of the phase before have had time to end.
#[derive(Clone, Debug, Default)]
struct Measurement {
    began: f64,
    busy_before: f64,
    tally: Tally,
    overloaded: u32,
    late: u32,
    /// The most that were running when a run started that then succeeded.
    most_running: usize,
}

#[derive(Clone, Debug)]
enum Stage {
    Starting,
    /// The phase ends at that moment.
    Settling(Phase, f64),
    Measuring(Phase),
    Searching(Box<Search>),
}

/// A value that holds until some moment.
#[derive(Clone, Copy, Debug, Default)]
struct Memory {
    value: f64,
    until: f64,
}

impl Memory {
    fn at(self, now: f64) -> Option<f64> {
        (now < self.until).then_some(self.value)
    }
}

/// The state of one pool's or limiter's tuning.
#[derive(Clone, Debug)]
pub struct Tuner {
    bounds: RangeInclusive<usize>,
    /// The best limit, as far as is known. Phases lie on either side of it.
    centre: f64,
    /// This phase's limit, before stuck tasks are made up for.
    wanted: usize,
    stuck: usize,
    /// The smoothed mean run time.
    run_time: Option<f64>,
    stage: Stage,
    phases: Phases,
    measurement: Measurement,
    /// The other phase of this pair, if it was the first.
    first_of_pair: Option<(Phase, Level)>,
    pairs: Pairs,
    is_saturated: bool,
    is_probing: bool,
    has_searched: bool,
    /// The run time at which the limit was found to be right.
    settled_at: Option<f64>,
    /// The most that the dependency accepts.
    roof: Memory,
    /// The limit above which more threads gave nothing.
    knee: Memory,
    /// The run time with threads to spare.
    calm: Memory,
    /// The most that have run at once since the last review of an unused limit.
    peak: Memory,
}

impl Tuner {
    /// Instances with the same `name` experiment in step. `bounds` must start at 1 or more.
    pub fn new(name: &str, bounds: RangeInclusive<usize>, start: usize) -> Self {
        let wanted = start.clamp(*bounds.start(), *bounds.end());
        Self {
            bounds,
            centre: wanted as f64,
            wanted,
            stuck: 0,
            run_time: None,
            stage: Stage::Starting,
            phases: Phases::new(name),
            measurement: Measurement::default(),
            first_of_pair: None,
            pairs: Pairs::new(),
            is_saturated: false,
            is_probing: false,
            has_searched: false,
            settled_at: None,
            roof: Memory::default(),
            knee: Memory::default(),
            calm: Memory::default(),
            peak: Memory::default(),
        }
    }

    /// How many tasks may run now.
    pub fn limit(&self) -> usize {
        (self.wanted + self.stuck).min(*self.bounds.end())
    }

    /// Takes in a run that ended at `now`.
    pub fn record(&mut self, Run { kind, seconds, running, ending }: Run, now: f64) {
        let measurement = &mut self.measurement;
        self.peak.value = self.peak.value.max(running as f64);
        if ending == Ending::Overloaded {
            measurement.overloaded += 1;
            return;
        }
        measurement.late += u32::from(ending == Ending::Late);
        measurement.most_running = measurement.most_running.max(running);
        // One that was stuck says nothing of this limit.
        if self.run_time.is_some_and(|usual| seconds > 100.0 * usual) {
            return;
        }
        measurement.tally.add(kind, seconds);
        if let Stage::Searching(search) = &mut self.stage {
            search.record(kind, seconds, now);
        }
    }

    /// Moves on, and says in how many seconds it is next to be called.
    pub fn tick(&mut self, pool: &Situation<'_>) -> f64 {
        match self.stage {
            Stage::Starting => {}
            Stage::Settling(phase, end) => {
                self.begin_measuring(pool);
                self.stage = Stage::Measuring(phase);
                return (end - pool.now).max(0.0);
            }
            Stage::Measuring(phase) => self.end_phase(phase, pool),
            Stage::Searching(_) => self.go_on_searching(pool),
        }
        let Stage::Searching(search) = &self.stage else { return self.begin_phase(pool) };
        self.wanted = search.limit();
        (search.run_time().unwrap_or(0.0) / 2.0).clamp(0.02, 1.0)
    }

    fn begin_measuring(&mut self, pool: &Situation<'_>) {
        let busy_before = pool.busy_seconds;
        self.measurement = Measurement { began: pool.now, busy_before, ..Measurement::default() };
    }

    fn begin_phase(&mut self, pool: &Situation<'_>) -> f64 {
        let phase = self.phases.at(pool.wall);
        self.first_of_pair.take_if(|(first, _)| first.pair != phase.pair);
        if self.first_of_pair.is_none() {
            let is_due = self.settled_at.is_none() || phase.pair.is_multiple_of(SETTLED_PAIRS);
            self.is_probing = self.is_saturated && is_due;
        }
        let low = self.bounded(self.centre * (-self.pairs.spread()).exp());
        let high = self.bounded((self.centre * self.pairs.spread().exp()).max(low as f64 + 1.0));
        let wanted = match (self.is_probing, phase.is_high) {
            (true, true) => high,
            (true, false) => low,
            (false, _) => self.bounded(self.centre),
        };
        self.wanted = self.roof.at(pool.now).map_or(wanted, |roof| wanted.min(self.bounded(roof)));
        self.stage = Stage::Settling(phase, pool.now + phase.seconds_left);
        (1.5 * self.run_time.unwrap_or(0.0)).min(0.4 * phase.seconds_left)
    }

    fn end_phase(&mut self, phase: Phase, pool: &Situation<'_>) {
        let now = pool.now;
        let Measurement { began, busy_before, .. } = self.measurement;
        if now <= began {
            return;
        }
        let busy = (pool.busy_seconds - busy_before) / (now - began) - self.stuck as f64;
        let level = Level { limit: self.wanted, busy, tally: self.measurement.tally.clone() };
        self.is_saturated = busy >= 0.9 * self.wanted as f64;
        let is_refused = self.back_off_if_refused(now);
        let Some(mean) = level.tally.mean() else { return };

        let usual = self.run_time.unwrap_or(mean);
        self.run_time = Some((usual + mean) / 2.0);
        let count = level.tally.count();
        let is_late = self.measurement.late >= 3 && f64::from(self.measurement.late) > count / 2.0;
        if is_refused {
            return self.note_run_time(busy, pool);
        } else if pool.has_backlog && (is_late || count >= 10.0 && mean > 2.0 * usual) {
            let lower = level.limit as f64 * (usual / mean).clamp(0.125, 0.5);
            self.search(level, lower, true, pool);
        } else if !self.has_searched && level.was_full() && pool.has_backlog && count >= 6.0 {
            let higher = 2.0 * level.limit as f64;
            self.search(level, higher, false, pool);
        } else {
            self.complete_pair(phase, level, pool);
        }
        self.note_run_time(busy, pool);
    }

    /// Harm needs no experiment. It is true if the dependency refused too many.
    fn back_off_if_refused(&mut self, now: f64) -> bool {
        let Measurement { overloaded, most_running, ref tally, .. } = self.measurement;
        let is_refused = overloaded >= 3 && f64::from(overloaded) > 0.05 * tally.count();
        if is_refused {
            let worked = most_running.saturating_sub(self.stuck).min(self.wanted - 1);
            self.move_to(worked as f64);
            self.roof = Memory { value: self.centre, until: now + ROOF_LIFE };
            self.knee = Memory { value: self.centre, until: now + KNEE_LIFE };
            self.has_searched = true;
        }
        is_refused
    }

    fn note_run_time(&mut self, busy: f64, pool: &Situation<'_>) {
        let Some(run_time) = self.run_time else { return };
        if busy < 0.5 * self.centre {
            self.calm = Memory { value: run_time, until: pool.now + KNEE_LIFE };
        }
        self.settled_at.take_if(|then| !(0.75..1.33).contains(&(run_time / *then)));
        // This is reached only when some run has ended, so a backend that hangs gets no more threads.
        self.stuck = (pool.count_stuck)(10.0 * run_time);
        self.phases.fit(run_time, self.centre);
    }

    fn complete_pair(&mut self, phase: Phase, level: Level, pool: &Situation<'_>) {
        let Some((first, other)) = self.first_of_pair.take() else {
            self.first_of_pair = Some((phase, level));
            return;
        };
        let (low, high) = if first.is_high { (level, other) } else { (other, level) };
        let is_experiment =
            self.is_probing && low.was_full() && high.was_full() && high.limit > low.limit;
        if !is_experiment {
            if self.settled_at.is_none() || !self.is_saturated {
                self.keep_headroom((low.busy + high.busy) / 2.0, pool.now);
            }
            return;
        }
        match Comparison::of(&low, &high).map_or(Verdict::Undecided, |it| self.pairs.judge(it)) {
            Verdict::Undecided => {}
            Verdict::Settled => self.settled_at = self.run_time,
            Verdict::Step { size, turned } => {
                self.settled_at = self.run_time.filter(|_| turned);
                // A small limit would otherwise take many steps to gain one thread.
                let nudge = if size > 0.0 { 0.25 } else { 0.0 };
                self.centre = self.clamped(self.centre * size.exp() + nudge);
                if size < 0.0 {
                    self.knee = Memory { value: self.centre, until: pool.now + KNEE_LIFE };
                }
            }
            Verdict::Far(Direction::Up) => {
                self.search(high.clone(), 2.0 * high.limit as f64, false, pool)
            }
            Verdict::Far(Direction::Down) => {
                self.search(low.clone(), low.limit as f64 / 2.0, false, pool)
            }
        }
    }

    /// The demand is met. This keeps room above it, but not beyond a recent knee or twice the peak.
    fn keep_headroom(&mut self, busy: f64, now: f64) {
        let is_slower =
            self.calm.at(now).zip(self.run_time).is_some_and(|(calm, it)| it > 1.15 * calm);
        let is_below_knee = self.knee.at(now).is_none_or(|knee| self.centre < knee);
        if busy > 0.75 * self.centre && !is_slower && is_below_knee {
            self.centre = self.clamped(1.05 * self.centre);
        }
        if now >= self.peak.until {
            let peak =
                mem::replace(&mut self.peak, Memory { value: 0.0, until: now + IDLE_REVIEW });
            self.centre = self.clamped(self.centre.min((2.0 * peak.value).max(0.7 * self.centre)));
        }
    }

    fn search(&mut self, from: Level, limit: f64, has_jumped: bool, pool: &Situation<'_>) {
        self.has_searched = true;
        let limit = self.bounded(limit);
        if limit != from.limit {
            self.stage = Stage::Searching(Box::new(Search::new(from, limit, has_jumped, pool.now)));
            self.begin_measuring(pool);
        }
    }

    fn go_on_searching(&mut self, pool: &Situation<'_>) {
        if self.back_off_if_refused(pool.now) {
            self.stage = Stage::Starting;
        }
        let Stage::Searching(search) = &mut self.stage else { return };
        let progress = search.look(pool.now, pool.busy_seconds, &self.bounds);
        self.run_time = search.run_time().or(self.run_time);
        if let Progress::Found(limit) = progress {
            self.move_to(limit);
            self.knee = Memory { value: self.centre, until: pool.now + KNEE_LIFE };
            self.phases.fit(self.run_time.unwrap_or(0.0), self.centre);
            self.stage = Stage::Starting;
        }
    }

    /// Starts afresh at a limit that was not reached by steps.
    fn move_to(&mut self, limit: f64) {
        self.centre = self.clamped(limit);
        self.pairs = Pairs::new();
        self.first_of_pair = None;
        self.settled_at = None;
    }

    fn clamped(&self, limit: f64) -> f64 {
        limit.clamp(*self.bounds.start() as f64, *self.bounds.end() as f64)
    }

    fn bounded(&self, limit: f64) -> usize {
        self.clamped(limit).round() as usize
    }
}
