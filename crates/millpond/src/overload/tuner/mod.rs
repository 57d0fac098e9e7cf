//! Chooses how many tasks run at once, by experiment. It reads no clock and takes no lock, so it
//! runs as well in virtual time.
//!
//! While work waits, it alternates a slightly higher and a slightly lower limit (`phases.rs`),
//! compares their run times (`tally.rs`), and steps when the answer is clear (`pairs.rs`). When the
//! best limit seems far off, it doubles or halves instead (`search.rs`). It remembers no baseline,
//! so there is none to drift.

mod input;
mod measurement;
mod memory;
mod pairs;
mod phases;
mod refusals;
mod search;
mod story;
mod stuck;
mod tally;
#[cfg(test)]
mod tests;

use std::mem;
use std::ops::RangeInclusive;

pub use input::{Ending, Run, Situation};
use measurement::Measurement;
use memory::Memory;
use pairs::{Direction, Pairs, Verdict};
use phases::{Phase, Phases};
use refusals::Refusals;
use search::{Cause, Progress, Search};
pub use story::{Experiment, Move, Tuning};
use story::{Reason, Story};
use stuck::Stuck;
use tally::{Comparison, Level};

/// A settled limit is tested in only one pair of this many.
const SETTLED_PAIRS: u64 = 4;
/// One phase is proof of a jump in the run time if this many runs have ended in it.
const JUMP_RUNS: f64 = 10.0;
/// How long a limit that was found too high is remembered.
const KNEE_LIFE: f64 = 30.0;
/// How often a limit that is not used comes down.
const IDLE_REVIEW: f64 = 10.0;
/// A limit that does little harm if it is too high, and leaves room for a burst. One that is not
/// used comes down no further.
pub(crate) const MODEST_LIMIT: usize = 20;
/// The shares by which a limit must have changed to count as a move: once it has come to rest, and
/// while it is still on its way.
const SETTLED_MOVE: f64 = 0.15;
const DRIFT: f64 = 0.3;

#[derive(Clone, Debug)]
enum Stage {
    Starting,
    /// The phase ends at that moment.
    Settling(Phase, f64),
    Measuring(Phase),
    Searching(Box<Search>),
}

/// The state of one pool's or limiter's tuning.
#[derive(Clone, Debug)]
pub struct Tuner {
    bounds: RangeInclusive<usize>,
    /// The best limit, as far as is known. Phases lie on either side of it.
    centre: f64,
    /// What that was before the bounds last changed.
    cut_from: f64,
    /// This phase's limit, before stuck tasks are made up for.
    wanted: usize,
    stuck: Stuck,
    /// The smoothed mean run time, and what that was a phase earlier.
    run_time: Option<f64>,
    earlier_run_time: Option<f64>,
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
    /// The run time before a jump that too few runs have shown to be sure of it.
    jumped_from: Option<f64>,
    refusals: Refusals,
    /// The limit above which more threads gave nothing.
    knee: Memory,
    /// The run time with threads to spare.
    calm: Memory,
    /// The most that have run at once since the last review of an unused limit.
    peak: Memory,
    story: Story,
}

impl Tuner {
    /// Instances with the same `name` experiment in step. `unit` is what the limit counts, in the
    /// plural, and `bounds` must start at 1 or more.
    pub fn new(
        name: &str,
        unit: &'static str,
        bounds: RangeInclusive<usize>,
        start: usize,
    ) -> Self {
        let wanted = start.clamp(*bounds.start(), *bounds.end());
        Self {
            bounds,
            centre: wanted as f64,
            cut_from: 0.0,
            wanted,
            stuck: Stuck::default(),
            run_time: None,
            earlier_run_time: None,
            stage: Stage::Starting,
            phases: Phases::new(name),
            measurement: Measurement::default(),
            first_of_pair: None,
            pairs: Pairs::new(),
            is_saturated: false,
            is_probing: false,
            has_searched: false,
            settled_at: None,
            jumped_from: None,
            refusals: Refusals::default(),
            knee: Memory::default(),
            calm: Memory::default(),
            peak: Memory::default(),
            story: Story::new(unit, wanted),
        }
    }

    /// How many tasks may run now.
    pub fn limit(&self) -> usize {
        self.unbraked_limit().min(self.refusals.brake().unwrap_or(usize::MAX))
    }

    fn unbraked_limit(&self) -> usize {
        self.wanted.saturating_add(self.stuck.extra()).min(*self.bounds.end())
    }

    /// The highest limit that its experiments would try if the upper bound were lifted.
    pub(crate) fn appetite(&self) -> usize {
        ((1.3 * self.wished()).ceil() as usize).max(self.wanted).saturating_add(self.stuck.extra())
    }

    /// `now` is by the clock of [`Situation::now`].
    pub fn read(&self, is_held: bool, now: f64) -> Tuning {
        self.story.read(self.limit(), self.stuck.extra(), is_held, now)
    }

    /// The last move, with the number of moves so far.
    pub(crate) fn last_move(&self) -> Option<(u64, &Move)> {
        Some((self.story.move_count(), self.story.last_move()?))
    }

    /// Drops the experiment that is under way, and goes back to the best limit. The next tick
    /// starts afresh.
    pub(crate) fn interrupt(&mut self) {
        self.stage = Stage::Starting;
        self.first_of_pair = None;
        self.refusals.release_brake();
        self.wanted = self.bounded(self.centre);
    }

    pub(crate) fn bounds(&self) -> &RangeInclusive<usize> {
        &self.bounds
    }

    /// True if that has interrupted it.
    pub(crate) fn set_bounds(&mut self, bounds: RangeInclusive<usize>, wall: f64) -> bool {
        let was_at_top = self.is_at_top();
        let (wished, before) = (self.wished(), self.centre);
        self.bounds = bounds;
        self.centre = self.clamped(wished);
        self.cut_from = wished;
        self.story.forget_above(*self.bounds.end());
        if was_at_top && !self.is_at_top() {
            self.has_searched = false;
        }
        // A fleet's share changes all the time, which must not keep experiments from ending.
        let has_moved = self.centre != before
            || !self.bounds.contains(&self.wanted)
            || self.limit() < *self.bounds.start();
        if has_moved {
            self.interrupt();
            self.note_move(SETTLED_MOVE, Reason::Bounds, wall);
        }
        has_moved
    }

    fn is_at_top(&self) -> bool {
        1.1 * self.centre >= *self.bounds.end() as f64
    }

    /// Where the limit would be, had the upper bound not come down on it.
    fn wished(&self) -> f64 {
        if self.is_at_top() { self.centre.max(self.cut_from) } else { self.centre }
    }

    /// Lets one more task run than the `running` ones, all of which wait for it.
    pub(crate) fn make_room(&mut self, running: usize, wall: f64) {
        self.move_to((running + 1).saturating_sub(self.stuck.extra()) as f64);
        self.interrupt();
        // An experiment's lower phase would take that room away again.
        self.is_saturated = false;
        self.note_move(0.0, Reason::Join, wall);
    }

    /// Takes in a run that ended at `now`. One that was refused may lower the limit at once.
    #[inline]
    pub fn record(&mut self, run: Run, now: f64) {
        if run.running as f64 > self.peak.value {
            self.peak.value = run.running as f64;
        }
        if run.ending != Ending::Overloaded {
            self.refusals.note_success();
        } else if !matches!(self.stage, Stage::Starting) {
            // A tuner that is being held gets no tick, which alone would release the brake.
            self.refusals.note_refusal(run.running, *self.bounds.start());
        }
        let is_late = run.ending == Ending::Late;
        let was_stuck = is_late && self.run_time.is_some_and(|usual| run.seconds > 100.0 * usual);
        self.measurement.record(run, !was_stuck);
        if let Stage::Searching(search) = &mut self.stage
            && !was_stuck
            && run.ending != Ending::Overloaded
        {
            search.record(run, now);
        }
    }

    /// Moves on, and says in how many seconds it is next to be called.
    pub fn tick(&mut self, pool: &Situation<'_>) -> f64 {
        match self.stage {
            Stage::Starting => {}
            // A tick that comes so late has only the whole phase to go by.
            Stage::Settling(phase, end) if pool.now >= end => self.end_phase(phase, pool),
            Stage::Settling(phase, end) => {
                self.measurement = Measurement::begin(pool);
                self.stage = Stage::Measuring(phase);
                return end - pool.now;
            }
            Stage::Measuring(phase) => self.end_phase(phase, pool),
            Stage::Searching(_) => self.go_on_searching(pool),
        }
        self.refusals.release_brake();
        let Stage::Searching(search) = &self.stage else { return self.begin_phase(pool) };
        self.wanted = search.limit();
        (search.run_time().unwrap_or(0.0) / 2.0).clamp(0.02, 1.0)
    }

    fn begin_phase(&mut self, pool: &Situation<'_>) -> f64 {
        let phase = self.phases.at(pool.wall);
        self.first_of_pair.take_if(|(first, _)| first.pair != phase.pair);
        if self.first_of_pair.is_none() {
            let is_due = self.settled_at.is_none() || phase.pair.is_multiple_of(SETTLED_PAIRS);
            self.is_probing = self.is_saturated && is_due && !self.refusals.has_roof(pool.now);
        }
        let low = self.bounded(self.centre * (-self.pairs.spread()).exp());
        let high = self.bounded((self.centre * self.pairs.spread().exp()).max(low as f64 + 1.0));
        self.wanted = match (self.is_probing, phase.is_high) {
            (true, true) => high,
            (true, false) => low,
            (false, _) => self.bounded(self.centre),
        };
        self.measurement = Measurement::begin(pool);
        self.stage = Stage::Settling(phase, pool.now + phase.seconds_left);
        (1.5 * self.run_time.unwrap_or(0.0)).min(0.4 * phase.seconds_left)
    }

    fn end_phase(&mut self, phase: Phase, pool: &Situation<'_>) {
        let Some(level) = self.measurement.level(self.wanted, self.stuck.extra(), pool) else {
            return;
        };
        // While nothing ends, an experiment could tell nothing.
        self.is_saturated = level.was_saturated() && level.tally.count() > 0.0;
        let is_overloaded = self.back_off_if_overloaded(pool);
        let is_pressed = pool.has_backlog || level.has_refused;
        let Some(mean) = level.tally.mean() else {
            if is_pressed && self.limit() < *self.bounds.end() {
                self.stuck.probe(self.limit(), self.run_time.unwrap_or(0.0), pool);
            }
            // If only runs that seem stuck are ending, they are the usual ones now.
            let growth = if self.measurement.has_late_runs() { 4.0 } else { 1.0 };
            self.run_time = self.run_time.map(|usual| growth * usual);
            return;
        };

        // A change in the middle of a phase shows partly in that one, and partly in the next.
        let usual = self.run_time.unwrap_or(mean);
        let before = self.earlier_run_time.map_or(usual, |earlier| earlier.min(usual));
        self.earlier_run_time = self.run_time.replace((usual + mean) / 2.0);

        let (busy, count, longest) = (level.busy, level.tally.count(), self.measurement.longest());
        let has_slowed = self.confirm_slowdown(before, mean, count);
        if has_slowed || !is_overloaded && level.was_full() && self.refusals.lift_roof(level.limit)
        {
            self.has_searched = false;
        }
        let is_late = self.measurement.is_mostly_late();
        let is_known = self.earlier_run_time.is_some() && self.measurement.is_representative(pool);
        if is_overloaded {
            // The limit has been lowered already.
        } else if is_pressed && (is_late || count >= JUMP_RUNS && mean > 2.0 * before) {
            self.story.forget_finding();
            let lower = level.limit as f64 * (before / mean).clamp(0.125, 0.5);
            self.search(level, lower, if is_late { Cause::Late } else { Cause::Jump }, pool);
        } else if !self.has_searched && level.was_full() && is_pressed && is_known && count >= 6.0 {
            let higher = 2.0 * level.limit as f64;
            self.search(level, higher, Cause::Cold, pool);
        } else {
            self.complete_pair(phase, level, pool);
        }
        self.note_run_time(busy, longest, pool);
    }

    /// A small pool ends too few runs in one phase to show a jump. This is true if the run time has
    /// stayed doubled for a second phase.
    fn confirm_slowdown(&mut self, before: f64, mean: f64, count: f64) -> bool {
        let is_confirmed = self.jumped_from.take().is_some_and(|then| mean > 2.0 * then);
        if !is_confirmed && count < JUMP_RUNS && mean > 2.0 * before {
            self.jumped_from = Some(before);
        }
        is_confirmed
    }

    /// Harm needs no experiment. It is true if the dependency has often answered "too many".
    fn back_off_if_overloaded(&mut self, pool: &Situation<'_>) -> bool {
        let (limit, brake) = (self.unbraked_limit(), self.refusals.brake());
        let Some(accepted) = self.measurement.accepted(limit, brake, pool) else { return false };
        self.move_to(accepted.saturating_sub(self.stuck.extra()).min(self.wanted - 1) as f64);
        self.refusals.set_roof(self.centre, pool.now);
        self.knee = Memory { value: self.centre, until: pool.now + KNEE_LIFE };
        self.has_searched = true;
        self.story.note_overload(self.wanted, pool.now);
        let least = if self.bounded(self.centre) < self.story.limit() { 0.0 } else { SETTLED_MOVE };
        self.note_move(least, Reason::Overloaded(self.wanted), pool.wall);
        true
    }

    fn note_run_time(&mut self, busy: f64, longest: f64, pool: &Situation<'_>) {
        let Some(run_time) = self.run_time else { return };
        if busy < 0.5 * self.centre {
            self.calm = Memory { value: run_time, until: pool.now + KNEE_LIFE };
        }
        self.settled_at.take_if(|then| !(0.75..1.33).contains(&(run_time / *then)));
        self.stuck.replace_all(run_time, longest, pool);
        self.phases.fit(run_time, self.centre);
    }

    fn complete_pair(&mut self, phase: Phase, level: Level, pool: &Situation<'_>) {
        let Some((first, other)) = self.first_of_pair.take() else {
            self.first_of_pair = Some((phase, level));
            return;
        };
        let (low, high) = if first.is_high { (level, other) } else { (other, level) };
        if self.is_probing && low.was_full() && high.was_full() && high.limit > low.limit {
            self.judge(low, high, pool);
        } else if self.settled_at.is_none() || !self.is_saturated {
            self.keep_headroom((low.busy + high.busy) / 2.0, pool);
        }
    }

    fn judge(&mut self, low: Level, high: Level, pool: &Situation<'_>) {
        let Some(comparison) = Comparison::of(&low, &high) else { return };
        let (verdict, elasticity) = self.pairs.judge(comparison);
        let helped =
            matches!(verdict, Verdict::Step { size: 0.0.., .. } | Verdict::Far(Direction::Up));
        let finding = low.finding(&high, elasticity, helped);
        match verdict {
            Verdict::Undecided => return self.settled_at = None,
            Verdict::Settled => self.settled_at = self.run_time,
            Verdict::Step { size, turned } => {
                self.settled_at = self.run_time.filter(|_| turned);
                // A small limit would otherwise take many steps to gain one thread.
                let nudge = if helped { 0.25 } else { 0.0 };
                self.centre = self.clamped(self.centre * size.exp() + nudge);
                if !helped {
                    self.knee = Memory { value: self.centre, until: pool.now + KNEE_LIFE };
                }
            }
            Verdict::Far(Direction::Up) => {
                let higher = 2.0 * high.limit as f64;
                self.search(high, higher, Cause::Steps(finding), pool);
            }
            Verdict::Far(Direction::Down) => {
                let lower = low.limit as f64 / 2.0;
                self.search(low, lower, Cause::Steps(finding), pool);
            }
        }
        self.story.note_finding(finding, pool.now);
        // A finding is evidence only for a move in its own direction.
        if helped == (self.bounded(self.centre) > self.story.limit()) || verdict == Verdict::Settled
        {
            let least = if self.settled_at.is_some() { SETTLED_MOVE } else { DRIFT };
            self.note_move(least, Reason::Found(finding), pool.wall);
        }
    }

    /// The demand is met. This keeps room above it, but not beyond a recent knee or twice the peak.
    fn keep_headroom(&mut self, busy: f64, pool: &Situation<'_>) {
        let now = pool.now;
        let is_slower =
            self.calm.at(now).zip(self.run_time).is_some_and(|(calm, it)| it > 1.15 * calm);
        let is_below_knee = self.knee.at(now).is_none_or(|knee| self.centre < knee);
        if busy > 0.75 * self.centre && !is_slower && is_below_knee {
            self.centre = self.clamped(1.05 * self.centre);
            self.note_move(DRIFT, Reason::Headroom(busy), pool.wall);
        }
        if now >= self.peak.until {
            let peak =
                mem::replace(&mut self.peak, Memory { value: 0.0, until: now + IDLE_REVIEW });
            let enough = (2.0 * peak.value).max(0.7 * self.centre).max(MODEST_LIMIT as f64);
            if enough < self.centre {
                self.centre = self.clamped(enough);
                self.note_move(SETTLED_MOVE, Reason::Unused(peak.value), pool.wall);
            }
        }
    }

    fn search(&mut self, from: Level, limit: f64, cause: Cause, pool: &Situation<'_>) {
        let limit = self.bounded(limit);
        if limit != from.limit {
            self.has_searched = true;
            self.stage = Stage::Searching(Box::new(Search::new(from, limit, cause, pool.now)));
            self.measurement = Measurement::begin(pool);
        }
    }

    fn go_on_searching(&mut self, pool: &Situation<'_>) {
        if self.back_off_if_overloaded(pool) {
            self.stage = Stage::Starting;
        }
        let Stage::Searching(search) = &mut self.stage else { return };
        let progress = search.look(pool, &self.measurement, &self.bounds);
        self.run_time = search.run_time().or(self.run_time);
        self.earlier_run_time = self.run_time;
        match progress {
            Progress::Measuring => return,
            Progress::Stepped => return self.measurement = Measurement::begin(pool),
            Progress::GaveUp(limit, reason) => {
                self.move_to(limit as f64);
                if let Some(reason) = reason {
                    self.note_move(SETTLED_MOVE, reason, pool.wall);
                }
            }
            Progress::Found(limit, reason, finding) => {
                self.move_to(limit);
                self.note_move(SETTLED_MOVE, reason, pool.wall);
                match finding {
                    Some(finding) => self.story.note_finding(finding, pool.now),
                    // Where runs are late at any limit, the way back is long once they are not.
                    None => self.has_searched = limit > *self.bounds.start() as f64,
                }
            }
        }
        self.knee = Memory { value: self.centre, until: pool.now + KNEE_LIFE };
        self.phases.fit(self.run_time.unwrap_or(0.0), self.centre);
        self.stage = Stage::Starting;
    }

    fn note_move(&mut self, least: f64, reason: Reason, wall: f64) {
        self.story.note_move(self.bounded(self.centre), least, reason, wall);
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

    /// A ratio of runs that took no time is NaN, which gives the lower bound.
    fn bounded(&self, limit: f64) -> usize {
        (self.clamped(limit).round() as usize).max(*self.bounds.start())
    }
}
