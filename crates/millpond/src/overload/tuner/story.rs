//! What the tuner has found and done, for people to read.

use std::collections::VecDeque;
use std::fmt;
use std::time::{Duration, SystemTime};

/// How many moves are kept.
const MOVES_KEPT: usize = 16;
/// For how many seconds a reason not to go higher is taken to hold.
const CEILING_LIFE: f64 = 60.0;

/// What an [adaptive](crate::Growth::Adaptive) pool or limiter has chosen, and why.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Tuning {
    /// How many tasks may run, or permits may be out, now. While work waits, it swings by 10% or
    /// more around the best figure, because that is how the figure is found.
    pub limit: usize,
    /// How much of `limit` makes up for work that is stuck.
    pub stuck: usize,
    /// The limit is being held still: by a pause, a guarded change, or a share of no permits.
    pub is_held: bool,
    /// What is known of whether a higher limit would help. `None` until work has had to wait.
    pub experiment: Option<Experiment>,
    /// The limit at which the dependency answered "too many", if it has within the last minute.
    pub overloaded_at: Option<usize>,
    /// The last 16 moves, oldest first.
    pub moves: Vec<Move>,
    /// All moves since it became adaptive.
    pub move_count: u64,
}

/// The throughput at two limits. It displays as "19 threads gave 1% more than 15".
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Experiment {
    /// The lower limit.
    pub lower: usize,
    /// The higher limit.
    pub higher: usize,
    /// The throughput that the higher one added: 0.01 is 1% more, and -0.1 is 10% less.
    pub gain: f64,
    /// Whether that is enough to be worth the threads or permits.
    pub helped: bool,
    /// How long ago it ended.
    pub age: Duration,
    unit: &'static str,
}

impl fmt::Display for Experiment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { lower, higher, unit, .. } = self;
        match (100.0 * self.gain).round() {
            0.0 => write!(f, "{higher} {unit} gave no more than {lower}"),
            more @ 5.0.. if !self.helped => {
                write!(f, "{higher} {unit} gave only {more}% more than {lower}")
            }
            more @ 0.0.. => write!(f, "{higher} {unit} gave {more}% more than {lower}"),
            less => write!(f, "{higher} {unit} gave {}% less than {lower}", -less),
        }
    }
}

/// A change of the limit that has settled. The small steps on the way to it are not listed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Move {
    /// When it settled.
    pub time: SystemTime,
    /// The limit before.
    pub from: usize,
    /// The limit after.
    pub to: usize,
    /// Why, in words, such as "19 threads gave 1% more than 15".
    pub evidence: String,
}

/// An [`Experiment`] as it is made.
#[derive(Clone, Copy, Debug)]
pub(super) struct Finding {
    pub(super) lower: usize,
    pub(super) higher: usize,
    pub(super) gain: f64,
    pub(super) helped: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Reason {
    Found(Finding),
    /// More helped, and then yet more did not.
    Climbed(Finding, Finding),
    /// The dependency answered "too many" at this limit.
    Overloaded(usize),
    /// Most runs were late at this limit.
    Late(usize),
    /// This many were in use on average, which left little room.
    Headroom(f64),
    /// No more than this many were in use at once.
    Unused(f64),
    Bounds,
    Join,
}

#[derive(Clone, Debug)]
pub(super) struct Story {
    unit: &'static str,
    limit: usize,
    /// With the moment at which it was made.
    finding: Option<(Finding, f64)>,
    overloaded_at: Option<(usize, f64)>,
    moves: VecDeque<Move>,
    move_count: u64,
}

impl Story {
    pub(super) fn new(unit: &'static str, limit: usize) -> Self {
        Self {
            unit,
            limit,
            finding: None,
            overloaded_at: None,
            moves: VecDeque::new(),
            move_count: 0,
        }
    }

    /// Around the best limit, findings go both ways. The one that says why the limit is no higher
    /// is kept until the limit has passed it.
    pub(super) fn note_finding(&mut self, new: Finding, now: f64) {
        let is_outranked = self.finding.is_some_and(|(old, made)| {
            new.helped && !old.helped && new.lower < old.higher && now - made < CEILING_LIFE
        });
        if !is_outranked {
            self.finding = Some((new, now));
        }
    }

    /// The backend has changed, so what was found no longer holds.
    pub(super) fn forget_finding(&mut self) {
        self.finding = None;
    }

    /// What was found above the `most` that it may now have does not say why the limit is no higher.
    pub(super) fn forget_above(&mut self, most: usize) {
        self.finding.take_if(|(finding, _)| finding.lower >= most);
        self.overloaded_at.take_if(|(limit, _)| *limit > most.saturating_add(1));
    }

    pub(super) fn note_overload(&mut self, limit: usize, now: f64) {
        self.overloaded_at = Some((limit, now));
    }

    /// Records a move, if `to` differs from where the last one ended by more than the share `least`.
    /// Unless that is 0, it must also differ by more than one, as small limits waver by that much.
    pub(super) fn note_move(&mut self, to: usize, least: f64, reason: Reason, wall: f64) {
        let from = self.limit;
        if from.abs_diff(to) as f64 <= (least * from.min(to) as f64).max(least.ceil()) {
            return;
        }
        if self.moves.len() == MOVES_KEPT {
            self.moves.pop_front();
        }
        let time = SystemTime::UNIX_EPOCH + Duration::from_secs_f64(wall);
        self.moves.push_back(Move { time, from, to, evidence: self.words_for(reason) });
        self.move_count += 1;
        self.limit = to;
    }

    fn words_for(&self, reason: Reason) -> String {
        let unit = self.unit;
        match reason {
            Reason::Found(finding) => self.experiment(finding, 0.0).to_string(),
            Reason::Climbed(rise, end) => {
                format!("{}, but {}", self.experiment(rise, 0.0), self.experiment(end, 0.0))
            }
            Reason::Overloaded(limit) => {
                format!("the dependency answered \"too many\" at {limit} {unit}")
            }
            Reason::Late(limit) => {
                format!("most runs took too long for their callers at {limit} {unit}")
            }
            Reason::Headroom(busy) => {
                format!("{busy:.1} {unit} were in use, which left little room")
            }
            Reason::Unused(peak) => format!("the most {unit} in use at once was {peak:.0}"),
            Reason::Bounds => "its bounds or its share of a budget changed".to_owned(),
            Reason::Join => "a join could not go on without one more thread".to_owned(),
        }
    }

    fn experiment(&self, Finding { lower, higher, gain, helped }: Finding, age: f64) -> Experiment {
        let age = Duration::from_secs_f64(age.max(0.0));
        Experiment { lower, higher, gain, helped, age, unit: self.unit }
    }

    /// Where the last move ended.
    pub(super) fn limit(&self) -> usize {
        self.limit
    }

    pub(super) fn move_count(&self) -> u64 {
        self.move_count
    }

    pub(super) fn last_move(&self) -> Option<&Move> {
        self.moves.back()
    }

    pub(super) fn read(&self, limit: usize, stuck: usize, is_held: bool, now: f64) -> Tuning {
        let overloaded_at = self.overloaded_at.filter(|(_, then)| now - then < CEILING_LIFE);
        Tuning {
            limit,
            stuck,
            is_held,
            experiment: self.finding.map(|(finding, made)| self.experiment(finding, now - made)),
            overloaded_at: overloaded_at.map(|(limit, _)| limit),
            moves: self.moves.iter().cloned().collect(),
            move_count: self.move_count,
        }
    }
}
