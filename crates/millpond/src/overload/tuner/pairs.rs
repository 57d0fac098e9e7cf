//! Fine tuning: adds up what pairs of nearby limits say, until it is clear which way to step.

use super::tally::Comparison;

/// Threads are worth having while each percent more gives this many percent more throughput.
const WORTHWHILE: f64 = 0.3;
/// The standard errors by which the estimate must differ from that.
const CONFIDENCE: f64 = 1.5;
/// The weight that earlier pairs keep with each new one.
const MEMORY: f64 = 0.85;
/// They keep none if it differs from them by this many standard errors.
const SURPRISE: f64 = 2.5;
/// With a smaller standard error and no verdict, the limit is where it should be.
const CERTAIN: f64 = 0.12;
/// A pair whose own elasticity is further than this from the worthwhile one is odd.
const ODD: f64 = 0.4;
/// How far the two phases lie from the limit, as logarithms. Noisy run times need the wider one.
const SPREADS: [f64; 2] = [0.10, 0.25];
/// The smallest and the largest step, as logarithms.
const STEPS: [f64; 2] = [0.06, 0.25];
/// A step scores a point, or two if its evidence is clear. This many one way mean a long way to go.
const FAR: u32 = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Direction {
    Up,
    Down,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Verdict {
    Undecided,
    /// Nothing is to be gained either way.
    Settled,
    /// A logarithm to add to the limit. `turned` says that it undoes a step of the smallest size.
    Step {
        size: f64,
        turned: bool,
    },
    /// The answer has been the same and clear several times, so the best limit is far off.
    Far(Direction),
}

#[derive(Clone, Debug)]
pub(super) struct Pairs {
    /// The two sums of a weighted regression of throughput on threads.
    gain: f64,
    weight: f64,
    spread: f64,
    step: f64,
    /// The last step's direction, and the points of the steps in a row that went that way.
    streak: Option<(Direction, u32)>,
}

impl Pairs {
    pub(super) fn new() -> Self {
        Self { gain: 0.0, weight: 0.0, spread: SPREADS[0], step: STEPS[0], streak: None }
    }

    pub(super) fn spread(&self) -> f64 {
        self.spread
    }

    /// Whether a pair is so far from those before it that the backend has probably changed.
    fn is_surprise(&self, pair: Comparison) -> bool {
        let variance = pair.variance / (pair.threads * pair.threads) + self.weight.recip();
        (pair.elasticity() - self.gain / self.weight).abs() > SURPRISE * variance.sqrt()
    }

    /// It also gives the elasticity that the verdict rests on.
    pub(super) fn judge(&mut self, pair: Comparison) -> (Verdict, f64) {
        let wanted = 2.0 * pair.variance.sqrt();
        self.spread = (0.7 * self.spread + 0.3 * wanted).clamp(SPREADS[0], SPREADS[1]);
        if self.is_surprise(pair) {
            self.gain = 0.0;
            self.weight = 0.0;
        }
        self.gain = MEMORY * self.gain + pair.throughput * pair.threads / pair.variance;
        self.weight = MEMORY * self.weight + pair.threads * pair.threads / pair.variance;
        let (elasticity, error) = (self.gain / self.weight, self.weight.sqrt().recip());
        let (direction, is_clear) = if elasticity - CONFIDENCE * error > WORTHWHILE {
            (Direction::Up, elasticity > 0.7)
        } else if elasticity + CONFIDENCE * error < WORTHWHILE {
            (Direction::Down, elasticity < 0.1)
        } else {
            // One pair that points far off is no proof, but is worth a second look without delay.
            let is_odd = (pair.elasticity() - WORTHWHILE).abs() > ODD;
            return (
                if error < CERTAIN && !is_odd { Verdict::Settled } else { Verdict::Undecided },
                elasticity,
            );
        };

        let earlier = self.streak.filter(|(way, _)| *way == direction).map(|(_, points)| points);
        let turned = self.streak.is_some() && earlier.is_none() && self.step == STEPS[0];
        let points = earlier.unwrap_or(0) + if is_clear { 2 } else { 1 };
        let step =
            if is_clear && earlier.is_some() { (3.0 * self.step).min(STEPS[1]) } else { STEPS[0] };
        *self =
            Self { step, streak: Some((direction, points)), spread: self.spread, ..Self::new() };
        let verdict = match direction {
            _ if is_clear && points >= FAR => Verdict::Far(direction),
            Direction::Up => Verdict::Step { size: step, turned },
            Direction::Down => Verdict::Step { size: -step, turned },
        };
        (verdict, elasticity)
    }
}
